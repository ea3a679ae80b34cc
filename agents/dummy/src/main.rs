//! ocf:ocfkit:dummy.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use ocf_sdk::{Agent, Context, Definition, Explain, Parameters, Result, State};

/// A resource that does nothing but remember that it is running.
///
/// Use it to try out constraints and failures. Remove the state file to make it fail.
#[derive(Parameters)]
struct Dummy {
    /// The file that exists while the resource is running.
    #[ocf(unique, default = "/run/resource-agents/dummy-{instance}.state")]
    state: PathBuf,
    /// A value with no effect, to try out a change that needs no restart.
    #[ocf(reloadable, default = "dummy")]
    fake: String,
}

impl Dummy {
    fn create_state_file(&self) -> io::Result<()> {
        if let Some(dir) = self.state.parent() {
            fs::create_dir_all(dir)?;
        }
        fs::write(&self.state, "")
    }

    fn reload(&self, cx: &Context) -> Result {
        cx.info(format_args!("fake is now {}", self.fake));
        Ok(())
    }
}

impl Agent for Dummy {
    fn observe(&self, _: &Context) -> Result<State> {
        Ok(if self.state.exists() {
            State::Running
        } else {
            State::Stopped
        })
    }

    fn start(&self, _: &Context) -> Result {
        self.create_state_file()
            .explain(format_args!("cannot write {}", self.state.display()))
    }

    fn stop(&self, _: &Context) -> Result {
        fs::remove_file(&self.state).explain(format_args!("cannot remove {}", self.state.display()))
    }
}

fn main() -> ExitCode {
    Definition::<Dummy>::new("dummy")
        .version(env!("CARGO_PKG_VERSION"))
        .reload_agent(Dummy::reload)
        .migration(Dummy::stop, Dummy::start)
        .run()
}
