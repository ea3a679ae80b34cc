//! Where things are on a node, and short commands there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use ocfkit_sandbox::{Exec, SHARED_DIR, Sandbox, Termination};
use ocfkit_source::text::printable;

pub const TEMPLATE: &str = "template";
pub const CLIENT_PROGRAM: &str = "ocfkit-client";
pub const COROSYNC_CONF: &str = "/ocfkit/corosync.conf";
/// Stands in for the tools that set attributes, so that the cluster learns nothing from an action behind its back.
pub const MUTED_TOOLS: &str = "/ocfkit/muted";
/// The same tools, failing as when the cluster does not answer.
pub const BROKEN_TOOLS: &str = "/ocfkit/broken";
const TOOL_LIMIT: Duration = Duration::from_secs(20);

pub fn log_dir(node: &str) -> PathBuf {
    Path::new(SHARED_DIR).join("logs").join(node)
}

pub fn mount_accounts(sandbox: &mut Sandbox) -> Result<()> {
    run(
        sandbox,
        "sh",
        &[
            "-ec",
            "for file in passwd group; do mount -n --bind /ocfkit/$file /etc/$file; done",
        ],
    )
    .map(drop)
}

/// Runs a short command, and returns what it printed.
pub fn run(sandbox: &mut Sandbox, program: &str, args: &[&str]) -> Result<String> {
    let mut exec = Exec {
        keep_bytes: 8 << 20,
        ..Exec::new(program, args, TOOL_LIMIT)
    };
    // Without CHARSET the tools refuse arguments that are not ASCII, in any locale.
    exec.env.extend([
        ("LC_ALL".into(), "C.UTF-8".into()),
        ("CHARSET".into(), "UTF-8".into()),
    ]);
    let outcome = sandbox.exec(exec)?;
    match &outcome.ending {
        Termination::Exited(0) => Ok(outcome.printed().into_owned() + &outcome.stderr),
        ending => bail!(
            "{program} ended with {ending:?}: {}",
            printable(format!("{}{}", outcome.stderr, outcome.printed()).trim())
        ),
    }
}
