//! An agent whose faults are chosen by a parameter.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ocf_sdk::testing::Harness;
use ocf_sdk::*;

/// A file with a role.
#[derive(Parameters)]
pub struct FaultyAgent {
    /// The file.
    #[ocf(unique)]
    file: PathBuf,
    /// What goes wrong.
    faults: Vec<String>,
    /// A number.
    #[ocf(default = 1)]
    number: u8,
}

impl FaultyAgent {
    fn has_fault(&self, fault: &str) -> bool {
        self.faults.iter().any(|chosen| chosen == fault)
    }

    /// Leaves the file with this role, or removes it.
    fn act(&self, cx: &Context, action: &str, role: Option<&str>) -> Result {
        cx.info(format!("{action} with {}", self.number));
        assert!(!self.has_fault(&format!("{action}-panics")), "boom");
        if self.has_fault(&format!("{action}-fails")) {
            return Err(Error::attempt("it went wrong"));
        }
        if self.has_fault(&format!("{action}-idles")) {
            return Ok(());
        }
        match role {
            Some(role) => Ok(fs::write(&self.file, role)?),
            None => Ok(fs::remove_file(&self.file)?),
        }
    }
}

impl Agent for FaultyAgent {
    fn observe(&self, cx: &Context) -> Result<State> {
        assert!(!self.has_fault("observe-panics"), "boom");
        let role = fs::read_to_string(&self.file);
        if self.has_fault("no-token") {
            fs::read("/no/such/token")?;
            return Ok(State::Running);
        }
        if self.has_fault("observe-times-out") {
            cx.wait_until("an answer", || Ok(false))?;
            return Ok(State::Running);
        }
        if self.has_fault("refused") && matches!(role.as_deref(), Ok("running")) {
            let _ = cx
                .within(Duration::from_millis(50))
                .wait_until("", || Ok(false));
            if cx.remaining().is_zero() {
                return Err(Error::attempt("no answer"));
            }
            return Err(Error::host("access denied"));
        }
        if self.has_fault("blind") {
            return Err(Error::host("the tool is missing"));
        }
        match role.as_deref() {
            Ok("hung") => loop {
                std::thread::park();
            },
            Ok("promoted") => Ok(State::Promoted),
            Ok("running") => Ok(State::Running),
            Ok("slow") => Ok(State::Degraded("slow".into())),
            Ok(other) => Ok(State::Failed(other.into())),
            Err(_) => Ok(State::Stopped),
        }
    }

    fn start(&self, cx: &Context) -> Result {
        self.act(cx, "start", Some("running"))
    }

    fn stop(&self, cx: &Context) -> Result {
        self.act(cx, "stop", None)
    }

    fn check_host(&self, _: &Context) -> Result {
        if self.has_fault("bare-host") {
            Err(Error::attempt("not installed"))
        } else {
            Ok(())
        }
    }
}

impl Promotable for FaultyAgent {
    fn promote(&self, cx: &Context) -> Result {
        self.act(cx, "promote", Some("promoted"))
    }

    fn demote(&self, cx: &Context) -> Result {
        self.act(cx, "demote", Some("running"))
    }
}

pub fn harness(definition: Definition<FaultyAgent>, faults: &str) -> Harness<FaultyAgent> {
    Harness::new(definition)
        .parameter("file", "{dir}/file")
        .parameter("faults", faults)
        .timeout(Duration::from_secs(1))
}

pub fn subject(faults: &str) -> Harness<FaultyAgent> {
    harness(Definition::promotable("subject"), faults)
}

pub fn write_role(subject: &Harness<FaultyAgent>, role: &str) {
    fs::write(subject.dir().join("file"), role).unwrap();
}
