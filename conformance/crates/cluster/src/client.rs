//! Runs one of the user's commands on a node, again and again, whenever ocfkit asks.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use ocfkit_sandbox::{Channel, Collect, Supervisor, SupervisorOptions, Termination};
use ocfkit_source::text::{quote, shorten};
use serde::{Deserialize, Serialize};

use crate::Cluster;
pub use crate::layout::CLIENT_PROGRAM as NAME;
use crate::switchboard::{Errand, Request, dial};

const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// The numbers that the command printed, or why it failed.
pub type Answer = Result<Vec<u32>, String>;

#[derive(Serialize, Deserialize)]
struct Order {
    value: Option<u32>,
    limit: Duration,
}

/// The way to a client. It ends when the node loses power.
pub struct Client(pub Channel);

impl Client {
    pub fn run(&mut self, value: Option<u32>, limit: Duration) -> Result<Answer> {
        self.0.send(&Order { value, limit })?;
        self.0.receive()
    }
}

impl Cluster {
    /// The client announces itself through the switchboard.
    pub fn begin_client(
        &mut self,
        node: &str,
        errand: Errand,
        command: &str,
        variables: &BTreeMap<String, String>,
    ) -> Result<()> {
        let errand = serde_json::to_string(&errand)?;
        let line = format!(
            "exec /ocfkit/bin/{NAME} {} {} {}",
            quote(node),
            quote(&errand),
            quote(command)
        );
        self.begin(node, &line, variables).map(drop)
    }
}

pub fn main(args: &[String]) -> Result<u8> {
    let [node, errand, script] = args else {
        bail!("it takes a node, an errand and a command")
    };
    let mut line = dial()?;
    let mut supervisor = Supervisor::here()?;
    line.send(&Request::Client {
        node: node.clone(),
        errand: serde_json::from_str(errand)?,
    })?;
    while let Ok(Order { value, limit }) = line.receive() {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .envs(value.map(|value| ("VALUE", value.to_string())))
            .stdin(Stdio::null());
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let terms = SupervisorOptions {
            collect: Collect::Both,
            timeout: limit,
            keep_bytes: MAX_OUTPUT_BYTES,
            interrupt: None,
        };
        let outcome = supervisor.run(command, terms)?;
        let said = || {
            shorten(
                format!("{} {}", outcome.printed().trim(), outcome.stderr).trim(),
                200,
            )
        };
        line.send(&match outcome.ending {
            Termination::Exited(0) if outcome.truncated => {
                Err(format!("printed over {} MiB", MAX_OUTPUT_BYTES >> 19))
            }
            Termination::Exited(0) => {
                Answer::Ok(ocfkit_source::text::numbers(&outcome.printed()).collect())
            }
            Termination::Exited(code) => Err(format!("exited with {code}: {}", said())
                .trim_end_matches(": ")
                .into()),
            Termination::TimedOut => Err(format!("did not end within {}s", limit.as_secs())),
            _ => Err("was killed".into()),
        })?;
    }
    Ok(0)
}
