//! A systemd and a podman that exist only in memory.

use std::collections::BTreeSet;

use super::Harness;
use crate::Agent;
use crate::backend::Shared;
use crate::fakes::{Answer, CommandCall};

/// The kernel's pids are smaller, so this is no real process.
const FAKE_PID: u32 = 1 << 23;

/// The units of a faked systemd, or the containers of a faked podman, by the agent's names for
/// them.
///
/// Every unit and image exists, starts at once and stops at once. To have a command fail instead,
/// add a [fake](Harness::fake) for it, such as `systemctl start` or `podman run`.
#[derive(Clone, Default)]
pub struct FakeServices {
    running: Shared<BTreeSet<String>>,
}

impl FakeServices {
    /// Whether the unit or the container runs.
    pub fn is_running(&self, name: &str) -> bool {
        self.running.lock().contains(name)
    }

    /// Starts it behind the agent's back.
    pub fn start(&self, name: &str) {
        self.running.lock().insert(name.into());
    }

    /// Ends it behind the agent's back.
    pub fn crash(&self, name: &str) {
        self.running.lock().remove(name);
    }

    fn answer_systemctl(&self, call: &CommandCall) -> Answer {
        let name = call.args.last().map_or("", String::as_str);
        if call.matches("systemctl show") {
            let state = if self.is_running(name) {
                "active"
            } else {
                "inactive"
            };
            let properties = format!("Id={name}\nLoadState=loaded\nActiveState={state}\n");
            return Answer::success(properties);
        }
        if call.matches("systemctl start") {
            self.start(name);
        }
        if call.matches("systemctl stop") {
            self.crash(name);
        }
        Answer::success("")
    }

    /// A container's id is its name.
    fn answer_podman(&self, call: &CommandCall) -> Answer {
        if call.matches("podman ps") {
            let running = self.running.lock();
            let to_line = |name: &String| format!("{name} {name} {FAKE_PID} 0 running\n");
            return Answer::success(running.iter().map(to_line).collect::<String>());
        }
        if call.matches("podman run")
            && let Some(name) = call.args.iter().skip_while(|arg| *arg != "--name").nth(1)
        {
            self.start(name);
        }
        if (call.matches("podman stop") || call.matches("podman rm"))
            && let Some(id) = call.args.last()
        {
            self.crash(id);
        }
        Answer::success("")
    }
}

impl<A: Agent> Harness<A> {
    /// [Fakes](Self::fake) `systemctl`, as far as a [`Unit`](crate::Unit) uses it.
    pub fn fake_systemd(&self) -> FakeServices {
        let units = FakeServices::default();
        let systemd = units.clone();
        self.fake_with("systemctl", move |call| systemd.answer_systemctl(call));
        units
    }

    /// [Fakes](Self::fake) `podman`, as far as a [`Container`](crate::Container) uses it.
    pub fn fake_podman(&self) -> FakeServices {
        let containers = FakeServices::default();
        let podman = containers.clone();
        self.fake_with("podman", move |call| podman.answer_podman(call));
        containers
    }
}
