//! Where things are on a node, and how to run a short command there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use ocfkit_sandbox::{Exec, SHARED_DIR, Sandbox, Termination};
use ocfkit_source::text::printable;

/// The disk that every node's own disk starts from.
pub const TEMPLATE_DISK: &str = "template";
pub const CLIENT_PROGRAM: &str = "ocfkit-client";
pub const COROSYNC_CONF: &str = "/ocfkit/corosync.conf";
/// What `{dir}` stands for.
pub const NODE_DIR: &str = "/ocfkit/dir";
/// Attribute tools that do nothing, for an action that the cluster must not learn of.
pub const MUTED_TOOLS_DIR: &str = "/ocfkit/muted";
/// Attribute tools that fail, as when the cluster does not answer.
pub const BROKEN_TOOLS_DIR: &str = "/ocfkit/broken";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(20);

/// Replaces `{dir}`, which each node has for itself, and `{shared}`, which all have in common.
pub fn expand_placeholders(text: &str) -> String {
    text.replace("{dir}", NODE_DIR)
        .replace("{shared}", &format!("{SHARED_DIR}/files"))
}

pub fn log_dir(node: &str) -> PathBuf {
    Path::new(SHARED_DIR).join("logs").join(node)
}

/// Covers the host's `/etc/passwd` and `/etc/group` with those of the template.
pub fn mount_accounts(sandbox: &mut Sandbox) -> Result<()> {
    let script = "for file in passwd group; do mount -n --bind /ocfkit/$file /etc/$file; done";
    run(sandbox, "sh", &["-ec", script])?;
    Ok(())
}

/// Runs a short command, and returns what it printed.
pub fn run(sandbox: &mut Sandbox, program: &str, args: &[&str]) -> Result<String> {
    let mut exec = Exec {
        keep_bytes: 8 << 20,
        ..Exec::new(program, args, COMMAND_TIMEOUT)
    };
    exec.env.insert("LC_ALL".into(), "C.UTF-8".into());
    // Without CHARSET the tools refuse arguments that are not ASCII, in any locale.
    exec.env.insert("CHARSET".into(), "UTF-8".into());
    let result = sandbox.exec(exec)?;
    match &result.termination {
        Termination::Exited(0) => Ok(result.stdout_text().into_owned() + &result.stderr),
        termination => {
            let output = format!("{}{}", result.stderr, result.stdout_text());
            let output = printable(output.trim());
            bail!("{program} ended with {termination:?}: {output}")
        }
    }
}
