//! The driver's end of the stand-ins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ocfkit_ocf::Pacemaker;
use ocfkit_sandbox::{Exec, Sandbox, SandboxFacts};

use crate::attributes::Attributes;
use crate::program::{STATE_VARIABLE, names};
use crate::state::{SimulatedCluster, ToolCall};

const MAX_STATE_BYTES: u64 = 16 << 20;
const MAX_CALLS_KEPT: usize = 200;

pub fn install(sandbox: &mut Sandbox, facts: &SandboxFacts, pacemaker: Pacemaker) -> Result<()> {
    let bin = facts.work_dir.join("bin");
    let state = facts.work_dir.join("cluster");
    sandbox.write(
        &state.join("attributes"),
        &serde_json::to_string(&Attributes::default())?,
        0o666,
    )?;
    sandbox.write(
        &state.join("cluster"),
        &serde_json::to_string(&SimulatedCluster {
            pacemaker,
            ..SimulatedCluster::default()
        })?,
        0o666,
    )?;
    sandbox.write(&state.join("calls"), "", 0o666)?;
    for name in names() {
        sandbox.symlink("ocfkit".as_ref(), &bin.join(name))?;
        for path in Exec::PATH
            .split(':')
            .map(|dir| Path::new(dir).join(name))
            .filter(|_| facts.confined)
        {
            if path.starts_with("/usr/sbin") || path.exists() {
                sandbox.symlink(&bin.join("ocfkit"), &path)?;
            }
        }
    }
    Ok(())
}

/// Outside a sandbox the real paths cannot be covered, so variables must lead to the stand-ins.
pub fn point_at_stand_ins(env: &mut BTreeMap<String, String>, facts: &SandboxFacts) {
    if !facts.confined {
        let work = facts.work_dir.display();
        let path = env.get("PATH").map_or(Exec::PATH, String::as_str);
        env.insert("PATH".into(), format!("{work}/bin:{path}"));
        env.insert("HA_SBIN_DIR".into(), format!("{work}/bin"));
        env.insert("HA_RSCTMP".into(), format!("{work}/run"));
        env.insert(STATE_VARIABLE.into(), format!("{work}/cluster"));
    }
}

pub struct StandIns {
    pub failing: bool,
    dir: PathBuf,
    published: SimulatedCluster,
}

impl StandIns {
    pub fn new(facts: &SandboxFacts) -> Self {
        Self {
            failing: false,
            dir: facts.work_dir.join("cluster"),
            published: SimulatedCluster::default(),
        }
    }

    pub fn publish(&mut self, sandbox: &mut Sandbox, cluster: SimulatedCluster) -> Result<()> {
        let cluster = SimulatedCluster {
            failing: self.failing,
            ..cluster
        };
        if cluster != self.published {
            sandbox.write(
                &self.dir.join("cluster"),
                &serde_json::to_string(&cluster)?,
                0o666,
            )?;
            self.published = cluster;
        }
        Ok(())
    }

    pub fn new_calls(&self, sandbox: &mut Sandbox) -> Result<Vec<ToolCall>> {
        let text = sandbox.drain(&self.dir.join("calls"), MAX_STATE_BYTES)?;
        let mut calls = text
            .lines()
            .filter_map(|line| serde_json::from_str::<ToolCall>(line).ok());
        let first = Vec::from_iter(calls.by_ref().take(MAX_CALLS_KEPT));
        Ok(first
            .into_iter()
            .chain(calls.find(|it| it.unsupported.is_some()))
            .collect())
    }

    pub fn attributes(&self, sandbox: &mut Sandbox) -> Result<Attributes> {
        let text = sandbox.read(&self.dir.join("attributes"), 0, MAX_STATE_BYTES)?;
        serde_json::from_str(&text).with_context(|| {
            format!(
                "something has damaged ocfkit's files in {}",
                self.dir.display()
            )
        })
    }

    pub fn edit(&self, sandbox: &mut Sandbox, change: impl FnOnce(&mut Attributes)) -> Result<()> {
        let mut attributes = self.attributes(sandbox)?;
        change(&mut attributes);
        sandbox.write(
            &self.dir.join("attributes"),
            &serde_json::to_string(&attributes)?,
            0o666,
        )
    }
}
