//! The driver's side: installing the stand-ins in a sandbox, and reading and writing their state.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ocfkit_ocf::Pacemaker;
use ocfkit_sandbox::{Exec, Sandbox, SandboxFacts};
use serde::Serialize;

use crate::attributes::Attributes;
use crate::cluster::{SimulatedCluster, ToolCall};
use crate::program::tool_names;
use crate::state_dir::{self, ATTRIBUTES_FILE, CALLS_FILE, CLUSTER_FILE};

const MAX_STATE_BYTES: u64 = 16 << 20;
const MAX_CALLS_KEPT: usize = 200;
/// An agent may call the tools as any user.
const STATE_FILE_MODE: u32 = 0o666;

fn write_json(sandbox: &mut Sandbox, path: &Path, value: &impl Serialize) -> Result<()> {
    sandbox.write(path, &serde_json::to_string(value)?, STATE_FILE_MODE)
}

/// Creates the stand-ins' state, and links their names to ocfkit.
pub fn install(sandbox: &mut Sandbox, facts: &SandboxFacts, pacemaker: Pacemaker) -> Result<()> {
    let state = facts.work_dir.join(state_dir::NAME);
    let cluster = SimulatedCluster {
        pacemaker,
        ..SimulatedCluster::default()
    };
    write_json(
        sandbox,
        &state.join(ATTRIBUTES_FILE),
        &Attributes::default(),
    )?;
    write_json(sandbox, &state.join(CLUSTER_FILE), &cluster)?;
    sandbox.write(&state.join(CALLS_FILE), "", STATE_FILE_MODE)?;

    let bin = facts.work_dir.join("bin");
    let links = tool_names().map(|name| bin.join(name)).collect();
    sandbox.symlinks("ocfkit".as_ref(), links)?;
    if !facts.confined {
        return Ok(());
    }
    // Agents also call the tools by their full paths.
    let mut usual_paths = Vec::new();
    for name in tool_names() {
        for dir in Exec::PATH.split(':') {
            let path = Path::new(dir).join(name);
            if path.starts_with("/usr/sbin") || path.exists() {
                usual_paths.push(path);
            }
        }
    }
    sandbox.symlinks(&bin.join("ocfkit"), usual_paths)
}

/// Outside a sandbox the real paths cannot be covered, so variables must lead to the stand-ins.
pub fn point_at_stand_ins(env: &mut BTreeMap<String, String>, facts: &SandboxFacts) {
    if facts.confined {
        return;
    }
    let work = facts.work_dir.display();
    let path = env.get("PATH").map_or(Exec::PATH, String::as_str);
    env.insert("PATH".into(), format!("{work}/bin:{path}"));
    env.insert("HA_SBIN_DIR".into(), format!("{work}/bin"));
    env.insert("HA_RSCTMP".into(), format!("{work}/run"));
    let state = format!("{work}/{}", state_dir::NAME);
    env.insert(state_dir::VARIABLE.into(), state);
}

/// A handle on the stand-ins of one sandbox.
pub struct StandIns {
    /// Whether they fail as if they could not connect, from the next [`Self::publish`] on.
    pub failing: bool,
    state_dir: PathBuf,
    published: SimulatedCluster,
}

impl StandIns {
    pub fn new(facts: &SandboxFacts) -> Self {
        Self {
            failing: false,
            state_dir: facts.work_dir.join(state_dir::NAME),
            published: SimulatedCluster::default(),
        }
    }

    /// Tells the stand-ins which cluster to answer for.
    pub fn publish(&mut self, sandbox: &mut Sandbox, mut cluster: SimulatedCluster) -> Result<()> {
        cluster.failing = self.failing;
        if cluster != self.published {
            write_json(sandbox, &self.state_dir.join(CLUSTER_FILE), &cluster)?;
            self.published = cluster;
        }
        Ok(())
    }

    /// The calls since the last time. Past a limit, only the first unsupported one is kept.
    pub fn take_calls(&self, sandbox: &mut Sandbox) -> Result<Vec<ToolCall>> {
        let text = sandbox.drain(&self.state_dir.join(CALLS_FILE), MAX_STATE_BYTES)?;
        let mut calls = text
            .lines()
            .filter_map(|line| serde_json::from_str::<ToolCall>(line).ok());
        let mut kept: Vec<ToolCall> = calls.by_ref().take(MAX_CALLS_KEPT).collect();
        kept.extend(calls.find(|call| call.unsupported.is_some()));
        Ok(kept)
    }

    pub fn attributes(&self, sandbox: &mut Sandbox) -> Result<Attributes> {
        let text = sandbox.read(&self.state_dir.join(ATTRIBUTES_FILE), 0, MAX_STATE_BYTES)?;
        let dir = self.state_dir.display();
        serde_json::from_str(&text)
            .with_context(|| format!("something has damaged ocfkit's files in {dir}"))
    }

    pub fn edit_attributes(
        &self,
        sandbox: &mut Sandbox,
        change: impl FnOnce(&mut Attributes),
    ) -> Result<()> {
        let mut attributes = self.attributes(sandbox)?;
        change(&mut attributes);
        write_json(sandbox, &self.state_dir.join(ATTRIBUTES_FILE), &attributes)
    }
}
