//! One run of a stand-in.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::arguments::Refusal;
use super::state::{Attributes, Cluster, ToolCall};
use super::{attrd_updater, cibadmin, crm_attribute, crm_mon, crm_node, crm_resource};
use crate::sandbox::WORK_DIR;

pub const NAMES: [&str; 7] =
    ["crm_attribute", "crm_master", "attrd_updater", "crm_node", "crm_resource", "crm_mon", "cibadmin"];
/// Tells a stand-in outside a sandbox where its state is.
pub const STATE_VARIABLE: &str = "OCFKIT_CLUSTER";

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
        "crm_mon" => crm_mon::run(args, &cluster, &attributes),
        _ => cibadmin::run(args, &cluster, &attributes),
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
