//! One step of a scenario, as written.

use std::collections::BTreeMap;

use ocfkit_ocf::Fault;
use ocfkit_source::toml_file::{OneOrMany, Scalar, TomlDuration};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

pub type Name = Spanned<String>;
pub type Names = Spanned<OneOrMany>;
pub type Attributes = BTreeMap<Name, Scalar>;

/// The name that stands for every member.
pub const ALL_NODES: &str = "all";

/// The first part of a node name such as `promoted:db`.
pub enum NodeRole {
    Running,
    Promoted,
    Unpromoted,
    /// The instance that Pacemaker would promote next.
    Successor,
}

impl NodeRole {
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "running" => Some(Self::Running),
            "promoted" => Some(Self::Promoted),
            "unpromoted" => Some(Self::Unpromoted),
            "successor" => Some(Self::Successor),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Step {
    pub title: Option<String>,
    /// Gives names to nodes, for later steps and for commands.
    pub remember: BTreeMap<String, Names>,
    pub action: Option<ClusterAction>,
    /// The nodes on which the action happens.
    pub on: Option<Names>,
    pub expect: Option<Spanned<Expectation>>,
}

impl Step {
    pub fn expectation(&self) -> Option<&Expectation> {
        self.expect.as_ref().map(Spanned::get_ref)
    }
}

/// The one thing that a step does.
pub enum ClusterAction {
    Fault(Fault, Name),
    Force(Force),
    Unforce(Name),
    PowerOn(Names),
    PowerOff(Names),
    /// With no groups, the network is healed.
    Partition(Vec<Names>),
    Lag(Names),
    Move(Relocation),
    Clear(Name),
    Cleanup(Name),
    Standby(Names),
    Unstandby(Names),
    Set(Change),
    Run(String),
    /// A command that the step does not wait for.
    Background(String),
}

impl ClusterAction {
    /// Whether a step with this action may have the key `on`.
    pub fn takes_on(&self) -> bool {
        matches!(
            self,
            Self::Fault(..) | Self::Force(_) | Self::Lag(_) | Self::Run(_) | Self::Background(_)
        )
    }
}

/// The keys of a step, besides the names of faults.
const STEP_KEYS: [&str; 19] = [
    "title",
    "remember",
    "on",
    "expect",
    "force",
    "unforce",
    "power-off",
    "power-on",
    "partition",
    "lag",
    "heal",
    "move",
    "clear",
    "cleanup",
    "standby",
    "unstandby",
    "set",
    "run",
    "background",
];

/// A known key. An unknown one is refused as it is read, so that the error points at it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct StepKey(String);

impl TryFrom<String> for StepKey {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        let mut known = STEP_KEYS.to_vec();
        known.extend(Fault::NAMES.map(|(name, _)| name));
        if !known.contains(&key.as_str()) {
            let known = known.join("`, `");
            return Err(format!("unknown field `{key}`, expected one of `{known}`"));
        }
        Ok(Self(key))
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor)
    }
}

struct StepVisitor;

impl<'de> Visitor<'de> for StepVisitor {
    type Value = Step;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a step")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Step, A::Error> {
        let mut step = Step::default();
        let mut actions = Vec::new();
        while let Some(StepKey(key)) = map.next_key()? {
            match key.as_str() {
                "title" => step.title = map.next_value()?,
                "remember" => step.remember = map.next_value()?,
                "on" => step.on = map.next_value()?,
                "expect" => step.expect = map.next_value()?,
                _ => actions.extend(read_action(&key, &mut map)?),
            }
        }
        if actions.len() > 1 {
            let message = "a step does one thing; begin another [[step]]";
            return Err(A::Error::custom(message));
        }
        step.action = actions.pop();
        Ok(step)
    }
}

/// Reads the value of an action's key. `heal = false` is no action.
fn read_action<'de, A: MapAccess<'de>>(
    key: &str,
    map: &mut A,
) -> Result<Option<ClusterAction>, A::Error> {
    if let Some(fault) = Fault::from_name(key) {
        return Ok(Some(ClusterAction::Fault(fault, map.next_value()?)));
    }
    Ok(Some(match key {
        "force" => ClusterAction::Force(map.next_value()?),
        "unforce" => ClusterAction::Unforce(map.next_value()?),
        "power-on" => ClusterAction::PowerOn(map.next_value()?),
        "power-off" => ClusterAction::PowerOff(map.next_value()?),
        "partition" => ClusterAction::Partition(map.next_value()?),
        "lag" => ClusterAction::Lag(map.next_value()?),
        "heal" => {
            let heals: bool = map.next_value()?;
            return Ok(heals.then_some(ClusterAction::Partition(Vec::new())));
        }
        "move" => ClusterAction::Move(map.next_value()?),
        "clear" => ClusterAction::Clear(map.next_value()?),
        "cleanup" => ClusterAction::Cleanup(map.next_value()?),
        "standby" => ClusterAction::Standby(map.next_value()?),
        "unstandby" => ClusterAction::Unstandby(map.next_value()?),
        "set" => ClusterAction::Set(map.next_value()?),
        "run" => ClusterAction::Run(map.next_value()?),
        _ => ClusterAction::Background(map.next_value()?),
    }))
}

/// The value of `force`: an exit code that Pacemaker is given without the agent being run.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Force {
    pub resource: Name,
    pub action: Name,
    pub code: u8,
    pub times: Option<usize>,
}

/// The value of `move`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relocation {
    pub resource: Name,
    pub to: Names,
}

/// The value of `set`: new values for a resource's parameters.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub resource: Name,
    pub parameters: Attributes,
}

/// How many nodes, or exactly which.
#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number of nodes, a node or a list of nodes"
)]
pub enum ExpectedNodes {
    Count(usize),
    Names(OneOrMany),
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, \"INFINITY\", or a table of those by node"
)]
pub enum FailCounts {
    ByNode(BTreeMap<String, Scalar>),
    Total(Scalar),
}

/// The value of `expect`. All of its parts must hold at once.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Expectation {
    pub within: Option<TomlDuration>,
    #[serde(rename = "for")]
    pub lasting: Option<TomlDuration>,
    pub settled: Option<bool>,
    pub running: BTreeMap<Name, ExpectedNodes>,
    pub promoted: BTreeMap<Name, ExpectedNodes>,
    pub together: Vec<Name>,
    pub apart: Vec<Name>,
    pub calls: BTreeMap<Name, Vec<Name>>,
    pub fail_counts: BTreeMap<Name, FailCounts>,
    pub online: Option<Spanned<ExpectedNodes>>,
    pub unclean: Option<Spanned<ExpectedNodes>>,
    pub fenced: Option<Spanned<ExpectedNodes>>,
    pub gives_up: bool,
    pub command: Option<String>,
    pub on: Option<Names>,
    pub output: Option<String>,
}
