//! Stand-ins for the cluster tools that agents call. ocfkit acts as one when run under its name.
//!
//! They answer as Pacemaker 2.1.5 does in a cluster of two nodes, of which only ours runs the resource.

mod arguments;
mod attrd_updater;
mod crm_attribute;
mod crm_node;
mod crm_resource;
mod state;
mod status;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::sandbox::{Exec, Facts, Sandbox, WORK_DIR};
pub use state::{Attributes, Cluster};

pub const NAMES: [&str; 7] =
    ["crm_attribute", "crm_master", "attrd_updater", "crm_node", "crm_resource", "crm_mon", "cibadmin"];
/// Tells a stand-in outside a sandbox where its state is.
const STATE_VARIABLE: &str = "OCFKIT_CLUSTER";
const MAX_STATE_BYTES: u64 = 16 << 20;
const MAX_CALLS_KEPT: usize = 200;

/// One call of a stand-in.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub command: Vec<String>,
    pub code: u8,
    /// What the stand-in could not do.
    pub unsupported: Option<String>,
}

/// Why a stand-in gives no answer.
enum Refusal {
    /// The real tool fails too, with this exit code and message.
    Error(u8, String),
    Unsupported(String),
}

type Answer = Result<String, Refusal>;

impl Refusal {
    fn usage(message: impl Into<String>) -> Self {
        Self::Error(64, message.into())
    }

    fn no_such_object(message: impl Into<String>) -> Self {
        Self::Error(105, message.into())
    }
}

pub fn main(name: &str, args: &[String]) -> Result<u8> {
    let dir = std::env::var_os(STATE_VARIABLE).map_or_else(|| Path::new(WORK_DIR).join("cluster"), PathBuf::from);
    let mut store = File::options().read(true).write(true).open(dir.join("attributes"))?;
    store.lock()?;
    let cluster: Cluster = serde_json::from_str(&std::fs::read_to_string(dir.join("cluster"))?)?;
    let before = std::io::read_to_string(&store)?;
    let mut attributes: Attributes = serde_json::from_str(&before)?;
    let answer = match name {
        _ if args.iter().any(|arg| arg == "--version" || arg == "-$") => {
            Ok("Pacemaker 2.1.5\nStand-in written for ocfkit\n".into())
        }
        _ if cluster.failing || cluster.state.is_none() => {
            Err(Refusal::Error(102, "Could not connect to the cluster: Transport endpoint is not connected".into()))
        }
        "crm_attribute" | "crm_master" => crm_attribute::run(name == "crm_master", args, &cluster, &mut attributes),
        "attrd_updater" => attrd_updater::run(args, &cluster, &mut attributes),
        "crm_node" => crm_node::run(args, &cluster),
        "crm_resource" => crm_resource::run(args, &cluster),
        "crm_mon" => status::crm_mon(args, &cluster, &attributes),
        _ => status::cibadmin(args, &cluster, &attributes),
    };
    let after = serde_json::to_string(&attributes)?;
    if after != before.trim_end() {
        // One write, padded rather than truncated, so that a kill cannot leave half a state.
        store.rewind()?;
        store.write_all((after.clone() + &" ".repeat(before.len().saturating_sub(after.len()))).as_bytes())?;
    }
    let (code, complaint, unsupported) = match &answer {
        Ok(_) => (0, None, None),
        Err(Refusal::Error(code, message)) => (*code, Some(message.clone()), None),
        Err(Refusal::Unsupported(what)) => {
            (3, Some(format!("ocfkit's stand-in does not support {what}")), Some(what.clone()))
        }
    };
    let call =
        ToolCall { command: [name.to_owned()].into_iter().chain(args.iter().cloned()).collect(), code, unsupported };
    File::options()
        .append(true)
        .open(dir.join("calls"))?
        .write_all((serde_json::to_string(&call)? + "\n").as_bytes())?;
    drop(store);
    // A reader that has seen enough may have closed the pipe.
    let _ = std::io::stdout().write_all(answer.unwrap_or_default().as_bytes());
    let _ = complaint.map(|message| writeln!(std::io::stderr(), "{name}: {message}"));
    Ok(code)
}

pub(super) fn install(sandbox: &mut Sandbox, facts: &Facts) -> Result<()> {
    let (bin, state) = (facts.work_dir.join("bin"), facts.work_dir.join("cluster"));
    sandbox.write(&state.join("attributes"), &serde_json::to_string(&Attributes::default())?, 0o666)?;
    sandbox.write(&state.join("cluster"), &serde_json::to_string(&Cluster::default())?, 0o666)?;
    sandbox.write(&state.join("calls"), "", 0o666)?;
    for name in NAMES {
        sandbox.symlink("ocfkit".as_ref(), &bin.join(name))?;
        for path in Exec::PATH.split(':').map(|dir| Path::new(dir).join(name)).filter(|_| facts.confined) {
            if path.starts_with("/usr/sbin") || path.exists() {
                sandbox.symlink(&bin.join("ocfkit"), &path)?;
            }
        }
    }
    Ok(())
}

/// Outside a sandbox the real paths cannot be covered, so variables must lead to the stand-ins.
pub(super) fn point_at_stand_ins(env: &mut BTreeMap<String, String>, facts: &Facts) {
    if !facts.confined {
        let work = facts.work_dir.display();
        let path = env.get("PATH").map_or(Exec::PATH, String::as_str);
        env.insert("PATH".into(), format!("{work}/bin:{path}"));
        env.insert("HA_SBIN_DIR".into(), format!("{work}/bin"));
        env.insert("HA_RSCTMP".into(), format!("{work}/run"));
        env.insert(STATE_VARIABLE.into(), format!("{work}/cluster"));
    }
}

/// The driver's end of the stand-ins in one sandbox.
pub struct StandIns {
    pub failing: bool,
    dir: PathBuf,
    published: Cluster,
    calls_read: u64,
}

impl StandIns {
    pub fn new(facts: &Facts) -> Self {
        Self { failing: false, dir: facts.work_dir.join("cluster"), published: Cluster::default(), calls_read: 0 }
    }

    pub fn publish(&mut self, sandbox: &mut Sandbox, cluster: Cluster) -> Result<()> {
        if cluster != self.published {
            sandbox.write(&self.dir.join("cluster"), &serde_json::to_string(&cluster)?, 0o666)?;
            self.published = cluster;
        }
        Ok(())
    }

    pub fn new_calls(&mut self, sandbox: &mut Sandbox) -> Result<Vec<ToolCall>> {
        let text = sandbox.read(&self.dir.join("calls"), self.calls_read, MAX_STATE_BYTES)?;
        self.calls_read += text.len() as u64;
        Ok(text.lines().filter_map(|line| serde_json::from_str(line).ok()).take(MAX_CALLS_KEPT).collect())
    }

    pub fn attributes(&self, sandbox: &mut Sandbox) -> Result<Attributes> {
        Ok(serde_json::from_str(&sandbox.read(&self.dir.join("attributes"), 0, MAX_STATE_BYTES)?)?)
    }

    pub fn edit(&self, sandbox: &mut Sandbox, change: impl FnOnce(&mut Attributes)) -> Result<()> {
        let mut attributes = self.attributes(sandbox)?;
        change(&mut attributes);
        sandbox.write(&self.dir.join("attributes"), &serde_json::to_string(&attributes)?, 0o666)
    }
}
