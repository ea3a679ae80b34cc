//! ocf:ocfkit:stateful.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use ocf_sdk::{Agent, Context, Definition, Explain, Parameters, Promotable, Result, State};

/// A promotable resource that does nothing but remember its role.
///
/// Use it to try out promotion and failures. Remove the state file to make it fail.
#[derive(Parameters)]
struct Stateful {
    /// The file that holds the role while the resource is running.
    #[ocf(unique, default = "/run/resource-agents/stateful-{instance}.state")]
    state: PathBuf,
}

impl Stateful {
    fn set_role(&self, role: &str) -> Result {
        self.write_state_file(role)
            .explain(format_args!("cannot write {}", self.state.display()))
    }

    fn write_state_file(&self, role: &str) -> io::Result<()> {
        if let Some(dir) = self.state.parent() {
            fs::create_dir_all(dir)?;
        }
        fs::write(&self.state, format!("{role}\n"))
    }
}

impl Agent for Stateful {
    fn observe(&self, _: &Context) -> Result<State> {
        let role = match fs::read_to_string(&self.state) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(State::Stopped);
            }
            other => other.explain(format_args!("cannot read {}", self.state.display()))?,
        };
        Ok(match role.trim().to_lowercase().as_str() {
            "promoted" | "master" => State::Promoted,
            "unpromoted" | "slave" => State::Running,
            _ => State::Failed(format!("{} names no role", self.state.display())),
        })
    }

    fn start(&self, _: &Context) -> Result {
        self.set_role("Unpromoted")
    }

    fn stop(&self, _: &Context) -> Result {
        fs::remove_file(&self.state).explain(format_args!("cannot remove {}", self.state.display()))
    }
}

impl Promotable for Stateful {
    fn promote(&self, _: &Context) -> Result {
        self.set_role("Promoted")
    }

    fn demote(&self, _: &Context) -> Result {
        self.set_role("Unpromoted")
    }
}

fn main() -> ExitCode {
    Definition::<Stateful>::promotable("stateful")
        .version(env!("CARGO_PKG_VERSION"))
        .run()
}
