//! Stands where Pacemaker expects an agent, runs the real one unchanged, and reports each call.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ocfkit_ocf::Action;
use ocfkit_sandbox::{Collect, Supervisor, SupervisorOptions};
use rustix::process::{getpid, set_child_subreaper};

use crate::layout::{BROKEN_TOOLS, MUTED_TOOLS};
use crate::switchboard::{Ending, Invocation, Request, dial};

pub const NAME: &str = "ocfkit-spy";
pub const SECRET_STOP: &str = "--secret-stop";

type Variables = BTreeMap<String, String>;

/// The file that takes an agent's place.
pub fn stub(real: &Path, root: &Path) -> Result<String> {
    Ok(format!(
        "#!/ocfkit/bin/{NAME}\n{}\n",
        serde_json::to_string(&(real, root))?
    ))
}

/// A file on the node in which the spy notes something about a resource.
pub fn note_path(resource: &str, what: &str) -> PathBuf {
    format!("/run/{NAME}.{resource}.{what}").into()
}

pub fn main(args: &[String]) -> Result<u8> {
    let [stub, action, ..] = args else {
        return Ok(3);
    };
    if stub == SECRET_STOP {
        return secret_stop(action);
    }
    let (real, root): (PathBuf, PathBuf) =
        serde_json::from_str(fs::read_to_string(stub)?.lines().nth(1).unwrap_or_default())?;
    let mut variables: Variables = std::env::vars_os()
        .map(|(name, value)| {
            (
                name.to_string_lossy().into(),
                value.to_string_lossy().into(),
            )
        })
        .collect();
    variables.insert("OCF_ROOT".into(), root.to_string_lossy().into());
    let mut command = Command::new(&real);
    command.args(&args[1..]).env("OCF_ROOT", root);
    let meta = |name: &str| {
        variables
            .get(&format!("OCF_RESKEY_CRM_meta_{name}"))
            .map(String::as_str)
    };
    // Only the executor names a node. Anyone else gets the agent itself.
    let (Some(node), Some(instance)) = (meta("on_node"), variables.get("OCF_RESOURCE_INSTANCE"))
    else {
        return Err(command.exec().into());
    };
    let action = Action::named(action);
    let is_probe =
        action == Action::Monitor && meta("interval").is_none_or(|interval| interval == "0");
    let resource = instance.split(':').next().unwrap_or_default();
    let invocation = Invocation {
        node: node.into(),
        resource: resource.into(),
        action: if is_probe {
            Action::Probe
        } else {
            action.clone()
        },
        expected: if meta("role").and_then(ocfkit_ocf::role_is_promoted) == Some(true) {
            8
        } else {
            7 * i32::from(is_probe)
        },
        timeout: std::time::Duration::from_millis(
            meta("timeout")
                .and_then(|time| time.parse().ok())
                .unwrap_or(0),
        ),
        notification: meta("notify_type")
            .zip(meta("notify_operation"))
            .map(|(phase, operation)| format!("{phase}-{operation}")),
    };
    let lock = File::create(note_path(resource, "lock"))?;
    lock.lock_shared()?;
    if action == Action::Start || is_probe {
        fs::write(
            note_path(resource, "call"),
            serde_json::to_string(&(&real, &variables))?,
        )?;
    }
    if note_path(resource, "broken").exists() {
        command.envs(using_tools(BROKEN_TOOLS, &variables));
    }
    let mut line = dial()?;
    line.send(&Request::Call(invocation))?;
    let ending = match line.receive()? {
        Some(code) => Ending {
            code,
            reason: None,
            forced: true,
        },
        None => supervise(command, resource)?,
    };
    line.send(&ending)?;
    let _ = line.receive::<()>();
    Ok(ending.code as u8)
}

fn using_tools(dir: &str, variables: &Variables) -> [(String, String); 2] {
    [
        ("HA_SBIN_DIR".into(), dir.into()),
        (
            "PATH".into(),
            format!("{dir}:{}", variables.get("PATH").map_or("", |it| it)),
        ),
    ]
}

fn supervise(command: Command, resource: &str) -> Result<Ending> {
    // Whatever the agent leaves running becomes our child, and so is known to be this resource's.
    set_child_subreaper(Some(getpid()))?;
    // The agent stays in our process group, which Pacemaker kills when the time is up.
    let terms = SupervisorOptions {
        collect: Collect::Stderr,
        timeout: std::time::Duration::MAX,
        keep_bytes: 1 << 19,
        interrupt: None,
    };
    let outcome = Supervisor::here()?.run(command, terms)?;
    let code = match outcome.ending {
        ocfkit_sandbox::Termination::Exited(code) => code,
        ocfkit_sandbox::Termination::NotStarted(reason) => {
            return Ok(Ending {
                code: 5,
                reason: Some(reason),
                forced: false,
            });
        }
        _ => 1,
    };
    let children = procfs::process::Process::myself()?
        .task_main_thread()?
        .children()?;
    let identity = |pid: u32| {
        Some(format!(
            "{pid} {}\n",
            procfs::process::Process::new(pid as i32)
                .ok()?
                .stat()
                .ok()?
                .starttime
        ))
    };
    let mut left = File::options()
        .append(true)
        .create(true)
        .open(note_path(resource, "left"))?;
    left.write_all(
        children
            .into_iter()
            .filter_map(identity)
            .collect::<String>()
            .as_bytes(),
    )?;
    let _ = std::io::stderr().write_all(outcome.stderr.as_bytes());
    Ok(Ending {
        code,
        reason: ocfkit_ocf::exit_reason(&outcome.stderr, ocfkit_ocf::Pacemaker::NEWEST),
        forced: false,
    })
}

fn secret_stop(resource: &str) -> Result<u8> {
    let noted = fs::read_to_string(note_path(resource, "call"))
        .with_context(|| format!("{resource} has not run on this node"))?;
    let (real, mut variables): (PathBuf, Variables) = serde_json::from_str(&noted)?;
    variables.retain(|name, _| !name.starts_with("OCF_RESKEY_CRM_meta_notify_"));
    variables.extend(using_tools(MUTED_TOOLS, &variables));
    // No monitor may see the service halfway down.
    let lock = File::create(note_path(resource, "lock"))?;
    lock.lock()?;
    let call = |action: Action| {
        duct::cmd!(&real, action.name())
            .full_env(&variables)
            .run()
            .is_ok()
    };
    // Some agents refuse to stop a promoted instance.
    let is_stopped = call(Action::Stop) || {
        call(Action::Demote);
        call(Action::Stop)
    };
    Ok(u8::from(!is_stopped))
}
