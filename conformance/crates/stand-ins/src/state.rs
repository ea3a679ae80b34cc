//! What the stand-ins know: the cluster as the driver describes it. And what they tell it in return.

use std::collections::BTreeMap;

use ocfkit_ocf::{CloneMode, Pacemaker, State};
use serde::{Deserialize, Serialize};

use crate::reply::Refusal;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct SimulatedCluster {
    pub pacemaker: Pacemaker,
    /// Ours first.
    pub nodes: Vec<String>,
    pub resource: String,
    pub provider: String,
    pub kind: String,
    pub parameters: BTreeMap<String, String>,
    pub mode: CloneMode,
    pub notify: bool,
    /// What Pacemaker believes; `None` while there is no cluster.
    pub state: Option<State>,
    pub failing: bool,
}

/// Whether the caller has been told its node, as in any action.
pub fn is_in_agent() -> bool {
    std::env::var_os("OCF_RESKEY_CRM_meta_on_node").is_some()
}

impl SimulatedCluster {
    pub fn agent(&self) -> String {
        format!("ocf:{}:{}", self.provider, self.kind)
    }

    pub fn node_id(&self, node: &str) -> Option<usize> {
        self.nodes
            .iter()
            .position(|known| known.eq_ignore_ascii_case(node))
            .map(|index| index + 1)
    }

    /// The node's own spelling of its name, or ours for none.
    pub(super) fn node(&self, name: Option<&str>) -> Result<&str, Refusal> {
        let is_here = |name: &str| {
            is_in_agent() && matches!(&*name.to_ascii_lowercase(), "auto" | "localhost")
        };
        let name = name.filter(|name| !is_here(name)).unwrap_or(&self.nodes[0]);
        let id = self.node_id(name).ok_or_else(|| {
            Refusal::no_such_object(format!("Could not map name={name} to a UUID"))
        })?;
        Ok(&self.nodes[id - 1])
    }

    pub fn role(&self) -> &'static str {
        match self.state {
            None | Some(State::Stopped) => "Stopped",
            Some(state) if state.is_promoted() => "Promoted",
            _ if self.mode == CloneMode::Promotable => "Unpromoted",
            _ => "Started",
        }
    }

    pub fn clone_id(&self) -> Option<String> {
        (self.mode != CloneMode::Plain).then(|| format!("{}-clone", self.resource))
    }

    pub fn clone_meta(&self) -> Vec<(&'static str, &'static str)> {
        let settings = [
            ("promotable", self.mode == CloneMode::Promotable),
            ("notify", self.notify),
        ];
        settings
            .into_iter()
            .filter(|(_, on)| *on)
            .map(|(name, _)| (name, "true"))
            .collect()
    }
}

/// One call of a stand-in.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub command: Vec<String>,
    pub code: u8,
    /// What the stand-in could not do.
    pub unsupported: Option<String>,
    /// Why this release refuses what others take.
    pub lack: Option<String>,
}
