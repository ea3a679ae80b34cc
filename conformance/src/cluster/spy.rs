//! Stands where Pacemaker expects an agent, runs the real one unchanged, and reports each call.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, wait};

use super::disk::MUTED_TOOLS;
use super::switchboard::{Ending, Invocation, Line, Request};
use crate::ocf;

pub const NAME: &str = "ocfkit-spy";
pub const SECRET_STOP: &str = "--secret-stop";

type Variables = BTreeMap<String, String>;

/// The file that takes an agent's place.
pub fn stub(real: &Path, root: &Path) -> Result<String> {
    Ok(format!("#!/ocfkit/bin/{NAME}\n{}\n", serde_json::to_string(&(real, root))?))
}

/// A file on the node in which the spy notes something about a resource.
pub fn note_path(resource: &str, what: &str) -> PathBuf {
    format!("/run/{NAME}.{resource}.{what}").into()
}

pub fn main(args: &[String]) -> Result<u8> {
    let [stub, action, ..] = args else { return Ok(3) };
    if stub == SECRET_STOP {
        return secret_stop(action);
    }
    let (real, root): (PathBuf, PathBuf) =
        serde_json::from_str(fs::read_to_string(stub)?.lines().nth(1).unwrap_or_default())?;
    let mut variables: Variables = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .collect();
    variables.insert("OCF_ROOT".into(), root.to_string_lossy().into());
    let mut command = Command::new(&real);
    command.args(&args[1..]).env("OCF_ROOT", root);
    let meta = |name: &str| variables.get(&format!("OCF_RESKEY_CRM_meta_{name}")).map(String::as_str);
    // Only the executor names a node. Anyone else gets the agent itself.
    let (Some(node), Some(instance)) = (meta("on_node"), variables.get("OCF_RESOURCE_INSTANCE")) else {
        return Err(command.exec().into());
    };
    let is_probe = action == "monitor" && meta("interval").is_none_or(|interval| interval == "0");
    let resource = instance.split(':').next().unwrap_or_default();
    let invocation = Invocation {
        node: node.into(),
        resource: resource.into(),
        action: if is_probe { "probe" } else { action }.into(),
        expected: if meta("role").and_then(ocf::role_is_promoted) == Some(true) { 8 } else { 7 * i32::from(is_probe) },
        timeout: std::time::Duration::from_millis(meta("timeout").and_then(|time| time.parse().ok()).unwrap_or(0)),
        notification: meta("notify_type")
            .zip(meta("notify_operation"))
            .map(|(phase, operation)| format!("{phase}-{operation}")),
    };
    let lock = File::create(note_path(resource, "lock"))?;
    lock.lock_shared()?;
    if action == "start" || is_probe {
        fs::write(note_path(resource, "call"), serde_json::to_string(&(&real, &variables))?)?;
    }
    let mut line = Line::dial()?;
    line.send(&Request::Call(invocation))?;
    let ending = match line.receive()? {
        Some(code) => Ending { code, reason: None, forced: true },
        None => supervise(command, resource)?,
    };
    line.send(&ending)?;
    let _ = line.receive::<()>();
    Ok(ending.code as u8)
}

fn supervise(mut command: Command, resource: &str) -> Result<Ending> {
    // Whatever the agent leaves running becomes our child, and so is known to be this resource's.
    set_child_subreaper(Some(getpid()))?;
    let mut errors = tempfile::tempfile_in("/run")?;
    let agent = match command.stderr(errors.try_clone()?).spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return Ok(Ending { code: 5, reason: Some(error.to_string()), forced: false }),
    };
    let code = loop {
        if let Some((_, status)) = wait(WaitOptions::empty())?.filter(|(pid, _)| *pid == agent) {
            break status.exit_status().unwrap_or(1);
        }
    };
    let children = procfs::process::Process::myself()?.task_main_thread()?.children()?;
    let identity =
        |pid: u32| Some(format!("{pid} {}\n", procfs::process::Process::new(pid as i32).ok()?.stat().ok()?.starttime));
    File::options()
        .append(true)
        .create(true)
        .open(note_path(resource, "left"))?
        .write_all(children.into_iter().filter_map(identity).collect::<String>().as_bytes())?;
    let mut said = Vec::new();
    errors.rewind()?;
    errors.take(1 << 20).read_to_end(&mut said)?;
    let _ = std::io::stderr().write_all(&said);
    Ok(Ending { code, reason: ocf::exit_reason(&String::from_utf8_lossy(&said)), forced: false })
}

fn secret_stop(resource: &str) -> Result<u8> {
    let noted = fs::read_to_string(note_path(resource, "call"))
        .with_context(|| format!("{resource} has not run on this node"))?;
    let (real, mut variables): (PathBuf, Variables) = serde_json::from_str(&noted)?;
    variables.retain(|name, _| !name.starts_with("OCF_RESKEY_CRM_meta_notify_"));
    variables.insert("HA_SBIN_DIR".into(), MUTED_TOOLS.into());
    variables.entry("PATH".into()).and_modify(|path| *path = format!("{MUTED_TOOLS}:{path}"));
    // No monitor may see the service halfway down.
    let lock = File::create(note_path(resource, "lock"))?;
    lock.lock()?;
    let call = |action: &str| {
        Command::new(&real)
            .arg(action)
            .env_clear()
            .envs(&variables)
            .status()
            .map(|status| status.code().unwrap_or(1) as u8)
    };
    // Some agents refuse to stop a promoted instance.
    Ok(if call("stop")? == 0 { 0 } else { call("demote").and_then(|_| call("stop"))? })
}
