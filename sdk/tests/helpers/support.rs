//! An agent whose every step is a command.

use ocf_sdk::testing::{Answer, Harness};
use ocf_sdk::*;

/// Switches a lamp.
#[derive(Parameters)]
pub struct Lamp {
    /// What the switch asks for.
    token: Option<Secret>,
}

impl Lamp {
    fn switch(&self, cx: &Context, verb: &str) -> Result<String> {
        let mut command = cx.command("switch").arg(verb);
        if let Some(token) = &self.token {
            command = command.arg(cx.secret_file("token", token.expose(), None)?);
        }
        command.run()
    }

    fn describe(&self, cx: &Context) -> Result {
        cx.print("colour", "<red & \"blue\">\n");
        self.switch(cx, "describe").map(drop)
    }
}

impl Agent for Lamp {
    fn observe(&self, cx: &Context) -> Result<State> {
        match self.switch(cx, "state")?.as_str() {
            "on" => Ok(State::Running),
            "off" => Ok(State::Stopped),
            "burnt" => Err(Error::host("the bulb is burnt").into_final()),
            other => Err(Error::attempt(other)),
        }
    }

    fn start(&self, cx: &Context) -> Result {
        self.switch(cx, "on").map(drop)
    }

    fn after_start(&self, cx: &Context) -> Result {
        self.switch(cx, "announce").map(drop)
    }

    fn stop(&self, cx: &Context) -> Result {
        self.switch(cx, "off").map(drop)
    }
}

pub fn lamp() -> Harness<Lamp> {
    let lamp = Harness::new(Definition::new("lamp").action("describe", Lamp::describe));
    lamp.fake("switch", Answer::success(""));
    lamp
}

/// Has `switch state` give these answers in turn, and then the last again.
pub fn set_states(lamp: &Harness<Lamp>, states: &[&'static str]) {
    let states = std::sync::Mutex::new(states.to_vec());
    lamp.fake_with("switch state", move |_| {
        let mut states = states.lock().unwrap();
        let state = states[0];
        if states.len() > 1 {
            states.remove(0);
        }
        Answer::success(state)
    });
}
