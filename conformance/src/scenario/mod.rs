//! Failure stories on a real cluster.

mod configuration;
mod expect;
mod file;
mod load;
mod observer;
mod runner;
mod steps;
pub mod stories;
mod vocabulary;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use load::load;
pub use runner::{Audience, Holder, run};

use crate::cib::Cib;
use crate::driver::Agent;
use crate::finding::{Document, Level, RuleInfo};
use crate::metadata::Metadata;

/// A scenario whose references have all been checked.
pub struct Scenario {
    pub name: String,
    description: Option<String>,
    /// The scenario's file, after those that it extends.
    parts: Vec<Part>,
    /// The text that the spans of `cib` point into.
    pub source: Document,
    pub cib: Cib,
    configuration: String,
    nodes: Vec<String>,
    agents: BTreeMap<String, Agent>,
    pub metadata: BTreeMap<String, Metadata>,
    variables: BTreeMap<String, String>,
    token: Duration,
    dir: PathBuf,
}

struct Part {
    document: Document,
    file: file::File,
}

const fn rule(name: &'static str, summary: &'static str, explanation: &'static str) -> RuleInfo {
    RuleInfo { name, level: Level::Must, summary, source: "A real Pacemaker cluster", explanation }
}

const EXPECTATION: RuleInfo = rule(
    "scenario-step",
    "a scenario's step works, and its expectation comes true in time",
    "All parts of an expectation must hold at once, with the cluster at rest. The first step that fails ends the \
     scenario.",
);
const PROMOTED_TWICE: RuleInfo = rule(
    "too-many-promoted",
    "no more instances are promoted than the clone allows",
    "This goes by what the agent itself reports on each node that has power, not by what Pacemaker believes.",
);
const ACTIVE_TWICE: RuleInfo = rule(
    "active-twice",
    "a resource that is not cloned is never active on two nodes",
    "This goes by what the agent itself reports on each node that has power. A live migration does not count.",
);
const UNEXPECTED_FENCING: RuleInfo = rule(
    "unexpected-fencing",
    "no running node is fenced unless the scenario expects that",
    "A node that the scenario switched off may be fenced. Any other must be covered by `fenced` in the next \
     expectation.",
);
const RECOVERY_ENDS: RuleInfo = rule(
    "recovery-ends",
    "recovery neither loops nor gives up",
    "It loops when one resource fails more than ten times in one step. It gives up when a resource is blocked, when \
     its failures ban it from every node, or when Pacemaker stops trying to fence. `gives-up` in the next expectation \
     allows the latter three.",
);
const WATCHES: [&RuleInfo; 4] = [&PROMOTED_TWICE, &ACTIVE_TWICE, &UNEXPECTED_FENCING, &RECOVERY_ENDS];

pub const RULES: [&RuleInfo; 12] = {
    let [start, crash, relocate, switchover, found_stopped, node_loss, rejoin] = stories::RULES;
    [
        start,
        crash,
        relocate,
        switchover,
        found_stopped,
        node_loss,
        rejoin,
        &EXPECTATION,
        &PROMOTED_TWICE,
        &ACTIVE_TWICE,
        &UNEXPECTED_FENCING,
        &RECOVERY_ENDS,
    ]
};
