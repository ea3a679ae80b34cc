//! Labels for the directories that the agent creates. Under SELinux the server may use only those
//! of its own types.

use std::path::Path;

use ocf_sdk::{Command, Context};

/// The policy gives this type to /run/redis alone, so restoring the label would not do for another
/// directory.
const RUNDIR_TYPE: &str = "redis_var_run_t";

pub fn label_rundir(cx: &Context, dir: &Path) {
    let options = ["--no-dereference", "--type", RUNDIR_TYPE, "--"];
    label(cx, cx.command("chcon").args(options).arg(dir));
}

pub fn label_data_dir(cx: &Context, dir: &Path) {
    label(cx, cx.command("restorecon").arg("--").arg(dir));
}

/// A policy that does not confine the server needs no label, so a failure is only logged.
fn label(cx: &Context, command: Command) {
    let is_enabled = cx.command("selinuxenabled").run().is_ok();
    if is_enabled && let Err(error) = command.run() {
        cx.warn(format_args!(
            "SELinux may keep the server out of its directory: {error}"
        ));
    }
}
