//! The helper program that runs the user's write or read command on a node, whenever ocfkit asks.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use ocfkit_sandbox::{Channel, Collect, ExecResult, Supervisor, SupervisorOptions, Termination};
use ocfkit_source::text::{parse_number_lines, quote, shorten};
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::events::{self, DataOperation, HelperRequest};
pub use crate::layout::CLIENT_PROGRAM as NAME;

const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// The numbers that the command printed, or why it failed.
pub type CommandResult = Result<Vec<u32>, String>;

#[derive(Serialize, Deserialize)]
struct RunRequest {
    /// What a write command gets as `$VALUE`.
    value: Option<u32>,
    timeout: Duration,
}

/// The connection to a client on a node. It breaks when the node loses power.
pub struct DataClient(pub Channel);

impl DataClient {
    pub fn run(&mut self, value: Option<u32>, timeout: Duration) -> Result<CommandResult> {
        self.0.send(&RunRequest { value, timeout })?;
        self.0.receive()
    }
}

impl Cluster {
    /// Starts a client, which announces itself with [`crate::NodeEvent::ClientConnected`].
    pub fn spawn_client(
        &mut self,
        node: &str,
        operation: DataOperation,
        command: &str,
        variables: &BTreeMap<String, String>,
    ) -> Result<()> {
        let operation = serde_json::to_string(&operation)?;
        let command_line = format!(
            "exec /ocfkit/bin/{NAME} {} {} {}",
            quote(node),
            quote(&operation),
            quote(command)
        );
        self.spawn_job(node, &command_line, variables)?;
        Ok(())
    }
}

pub fn main(args: &[String]) -> Result<u8> {
    let [node, operation, script] = args else {
        bail!("it takes a node, an errand and a command")
    };
    let mut channel = events::connect()?;
    let mut supervisor = Supervisor::for_this_process()?;
    channel.send(&HelperRequest::Client {
        node: node.clone(),
        operation: serde_json::from_str(operation)?,
    })?;
    while let Ok(RunRequest { value, timeout }) = channel.receive() {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .stdin(Stdio::null())
            .process_group(0);
        if let Some(value) = value {
            command.env("VALUE", value.to_string());
        }
        let options = SupervisorOptions {
            idle_limit: None,
            collect: Collect::Both,
            timeout,
            keep_bytes: MAX_OUTPUT_BYTES,
            interrupt: None,
        };
        let result = supervisor.run(command, options)?;
        channel.send(&interpret(&result, timeout))?;
    }
    Ok(0)
}

fn interpret(result: &ExecResult, timeout: Duration) -> CommandResult {
    match result.termination {
        Termination::Exited(0) if result.truncated => {
            Err(format!("printed over {} MiB", MAX_OUTPUT_BYTES >> 19))
        }
        Termination::Exited(0) => Ok(parse_number_lines(&result.stdout_text()).collect()),
        Termination::Exited(code) => {
            let output = format!("{} {}", result.stdout_text().trim(), result.stderr);
            let message = format!("exited with {code}: {}", shorten(output.trim(), 200));
            Err(message.trim_end_matches(": ").into())
        }
        Termination::TimedOut => Err(format!("did not end within {}s", timeout.as_secs())),
        _ => Err("was killed".into()),
    }
}
