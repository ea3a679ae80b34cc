//! The helper program that stands where Pacemaker expects an agent. It runs the real one
//! unchanged, and reports each call.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use ocfkit_ocf::{Action, Pacemaker, exit_reason, role_is_promoted};
use ocfkit_sandbox::{Collect, Supervisor, SupervisorOptions, Termination};
use procfs::process::Process;
use rustix::fs::{FlockOperation, flock};
use rustix::process::{getpid, set_child_subreaper};

use crate::events::{self, AgentCall, CallResult, HelperRequest};
use crate::layout::{BROKEN_TOOLS_DIR, MUTED_TOOLS_DIR};

pub const NAME: &str = "ocfkit-spy";
/// With this flag and a resource, the wrapper stops it without telling the cluster.
pub(crate) const UNREPORTED_STOP_FLAG: &str = "--secret-stop";

const OCF_ERR_GENERIC: i32 = 1;
const OCF_ERR_UNIMPLEMENTED: u8 = 3;
const OCF_ERR_INSTALLED: i32 = 5;
const OCF_NOT_RUNNING: i32 = 7;
const OCF_RUNNING_PROMOTED: i32 = 8;

type Environment = BTreeMap<String, String>;

/// The files that the wrapper keeps on a node for each resource.
#[derive(Clone, Copy)]
pub(crate) enum StateFile {
    /// Pacemaker's calls share this lock, and an unreported stop holds it alone.
    Lock,
    /// The agent's path, and the environment of its last start or probe.
    LastCall,
    /// While this exists, the agent gets the broken attribute tools.
    BrokenTools,
    /// A line for each process that the agent left running: its pid and its start time.
    LeftProcesses,
}

impl StateFile {
    pub(crate) fn path(self, resource: &str) -> PathBuf {
        let extension = match self {
            Self::Lock => "lock",
            Self::LastCall => "call",
            Self::BrokenTools => "broken",
            Self::LeftProcesses => "left",
        };
        format!("/run/{NAME}.{resource}.{extension}").into()
    }
}

/// The script that takes an agent's place. The wrapper is its interpreter.
pub(crate) fn stub_script(agent: &Path, ocf_root: &Path) -> Result<String> {
    let paths = serde_json::to_string(&(agent, ocf_root))?;
    Ok(format!("#!/ocfkit/bin/{NAME}\n{paths}\n"))
}

pub fn main(args: &[String]) -> Result<u8> {
    match args {
        [flag, resource, ..] if flag == UNREPORTED_STOP_FLAG => stop_unreported(resource),
        [stub, agent_args @ ..] if !agent_args.is_empty() => wrap_call(stub, agent_args),
        _ => Ok(OCF_ERR_UNIMPLEMENTED),
    }
}

fn wrap_call(stub_path: &str, agent_args: &[String]) -> Result<u8> {
    let stub = fs::read_to_string(stub_path)?;
    let paths = stub.lines().nth(1).unwrap_or_default();
    let (agent, ocf_root): (PathBuf, PathBuf) = serde_json::from_str(paths)?;
    let mut env = current_environment();
    env.insert("OCF_ROOT".into(), ocf_root.to_string_lossy().into());
    let mut command = Command::new(&agent);
    command.args(agent_args).env("OCF_ROOT", ocf_root);

    let action = Action::from_name(&agent_args[0]);
    // Only Pacemaker's executor names a node. Any other caller gets the agent itself.
    let Some(call) = describe_call(action.clone(), &env) else {
        return Err(command.exec().into());
    };
    let resource = call.resource.clone();
    let lock = File::create(StateFile::Lock.path(&resource))?;
    flock(&lock, FlockOperation::LockShared)?;
    if action == Action::Start || is_probe(&action, &env) {
        let last_call = serde_json::to_string(&(&agent, &env))?;
        fs::write(StateFile::LastCall.path(&resource), last_call)?;
    }
    if StateFile::BrokenTools.path(&resource).exists() {
        command.envs(variables_for_tools(BROKEN_TOOLS_DIR, &env));
    }

    let mut channel = events::connect()?;
    channel.send(&HelperRequest::Call(call))?;
    let result = match channel.receive()? {
        Some(forced_code) => CallResult {
            code: forced_code,
            exit_reason: None,
            is_forced: true,
        },
        None => run_agent(command, &resource)?,
    };
    channel.send(&result)?;
    // The server closes the channel once it has queued the result.
    let _ = channel.receive::<()>();
    Ok(result.code as u8)
}

fn current_environment() -> Environment {
    let mut env = Environment::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy().into();
        env.insert(name, value.to_string_lossy().into());
    }
    env
}

fn meta_attribute<'a>(env: &'a Environment, name: &str) -> Option<&'a str> {
    let value = env.get(&format!("OCF_RESKEY_CRM_meta_{name}"))?;
    Some(value)
}

fn is_probe(action: &Action, env: &Environment) -> bool {
    *action == Action::Monitor
        && meta_attribute(env, "interval").is_none_or(|interval| interval == "0")
}

/// `None` if the environment names no node or no resource.
fn describe_call(action: Action, env: &Environment) -> Option<AgentCall> {
    let meta = |name: &str| meta_attribute(env, name);
    let node = meta("on_node")?;
    let instance = env.get("OCF_RESOURCE_INSTANCE")?;
    let is_probe = is_probe(&action, env);
    let expected_code = if meta("role").and_then(role_is_promoted) == Some(true) {
        OCF_RUNNING_PROMOTED
    } else if is_probe {
        OCF_NOT_RUNNING
    } else {
        0
    };
    let timeout_ms = meta("timeout").and_then(|text| text.parse().ok());
    let notification = meta("notify_type")
        .zip(meta("notify_operation"))
        .map(|(phase, operation)| format!("{phase}-{operation}"));
    Some(AgentCall {
        node: node.into(),
        resource: instance.split(':').next().unwrap_or_default().into(),
        action: if is_probe { Action::Probe } else { action },
        expected_code,
        timeout: Duration::from_millis(timeout_ms.unwrap_or(0)),
        notification,
    })
}

/// The variables that make an agent look for Pacemaker's tools in `dir` first.
fn variables_for_tools(dir: &str, env: &Environment) -> Environment {
    let path = env.get("PATH").map_or("", String::as_str);
    Environment::from([
        ("HA_SBIN_DIR".into(), dir.into()),
        ("PATH".into(), format!("{dir}:{path}")),
    ])
}

fn run_agent(command: Command, resource: &str) -> Result<CallResult> {
    // Whatever the agent leaves running becomes our child, and so is known to be this resource's.
    set_child_subreaper(Some(getpid()))?;
    // The agent stays in our process group, which Pacemaker kills when the time is up.
    let options = SupervisorOptions {
        idle_limit: None,
        collect: Collect::Stderr,
        timeout: Duration::MAX,
        keep_bytes: 1 << 19,
        interrupt: None,
    };
    let result = Supervisor::for_this_process()?.run(command, options)?;
    let code = match result.termination {
        Termination::Exited(code) => code,
        Termination::NotStarted(reason) => {
            return Ok(CallResult {
                code: OCF_ERR_INSTALLED,
                exit_reason: Some(reason),
                is_forced: false,
            });
        }
        _ => OCF_ERR_GENERIC,
    };
    record_left_processes(resource)?;
    let _ = std::io::stderr().write_all(result.stderr.as_bytes());
    Ok(CallResult {
        code,
        exit_reason: exit_reason(&result.stderr, Pacemaker::NEWEST),
        is_forced: false,
    })
}

fn record_left_processes(resource: &str) -> Result<()> {
    let children = Process::myself()?.task_main_thread()?.children()?;
    let mut file = File::options()
        .append(true)
        .create(true)
        .open(StateFile::LeftProcesses.path(resource))?;
    let mut lines = String::new();
    for pid in children {
        if let Ok(stat) = Process::new(pid as i32).and_then(|process| process.stat()) {
            lines += &format!("{pid} {}\n", stat.starttime);
        }
    }
    Ok(file.write_all(lines.as_bytes())?)
}

fn stop_unreported(resource: &str) -> Result<u8> {
    let last_call = fs::read_to_string(StateFile::LastCall.path(resource))
        .with_context(|| format!("{resource} has not run on this node"))?;
    let (agent, mut env): (PathBuf, Environment) = serde_json::from_str(&last_call)?;
    env.retain(|name, _| !name.starts_with("OCF_RESKEY_CRM_meta_notify_"));
    env.extend(variables_for_tools(MUTED_TOOLS_DIR, &env));
    // No monitor may see the service halfway down.
    let lock = File::create(StateFile::Lock.path(resource))?;
    flock(&lock, FlockOperation::LockExclusive)?;
    let call = |action: Action| duct::cmd!(&agent, action.name()).full_env(&env).run();
    if call(Action::Stop).is_ok() {
        return Ok(0);
    }
    // Some agents refuse to stop a promoted instance.
    let _ = call(Action::Demote);
    Ok(u8::from(call(Action::Stop).is_err()))
}
