//! One step of a scenario, as written.

use std::collections::BTreeMap;

use ocfkit_ocf::Fault;
use ocfkit_source::toml_file::{OneOrMany, Scalar, Time};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

pub type Name = Spanned<String>;
pub type Names = Spanned<OneOrMany>;
pub type Attributes = BTreeMap<Name, Scalar>;

#[derive(Default)]
pub struct Step {
    pub title: Option<String>,
    /// Gives names to nodes, for later steps and for commands.
    pub remember: BTreeMap<String, Names>,
    pub deed: Option<ClusterAction>,
    pub on: Option<Names>,
    pub expect: Option<Spanned<Expectation>>,
}

/// The one thing that a step does.
pub enum ClusterAction {
    Fault(Fault, Name),
    Force(Force),
    Unforce(Name),
    Power(bool, Names),
    /// With no groups, the network is healed.
    Partition(Vec<Names>),
    Lag(Names),
    Move(Relocation),
    Clear(Name),
    Cleanup(Name),
    Standby(bool, Names),
    Set(Change),
    Run {
        command: String,
        waits: bool,
    },
}

/// Besides the names of faults.
const KEYS: &str = "title remember on expect force unforce power-off power-on partition lag heal move clear \
                    cleanup standby unstandby set run background";

/// Refused as it is read, so that the error points at it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Key(String);

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        let known: Vec<&str> = KEYS
            .split(' ')
            .chain(Fault::NAMES.map(|(name, _)| name))
            .collect();
        let refusal = format!(
            "unknown field `{key}`, expected one of `{}`",
            known.join("`, `")
        );
        if known.contains(&&*key) {
            Ok(Self(key))
        } else {
            Err(refusal)
        }
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Step {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a step")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut deeds = Vec::new();
        while let Some(Key(key)) = map.next_key()? {
            match key.as_str() {
                name if let Some(fault) = Fault::named(name) => {
                    deeds.push(ClusterAction::Fault(fault, map.next_value()?))
                }
                "title" => self.title = map.next_value()?,
                "remember" => self.remember = map.next_value()?,
                "on" => self.on = map.next_value()?,
                "expect" => self.expect = map.next_value()?,
                "force" => deeds.push(ClusterAction::Force(map.next_value()?)),
                "unforce" => deeds.push(ClusterAction::Unforce(map.next_value()?)),
                "power-on" | "power-off" => {
                    deeds.push(ClusterAction::Power(key == "power-on", map.next_value()?))
                }
                "partition" => deeds.push(ClusterAction::Partition(map.next_value()?)),
                "lag" => deeds.push(ClusterAction::Lag(map.next_value()?)),
                "heal" => deeds.extend(
                    map.next_value::<bool>()?
                        .then_some(ClusterAction::Partition(Vec::new())),
                ),
                "move" => deeds.push(ClusterAction::Move(map.next_value()?)),
                "clear" => deeds.push(ClusterAction::Clear(map.next_value()?)),
                "cleanup" => deeds.push(ClusterAction::Cleanup(map.next_value()?)),
                "standby" | "unstandby" => {
                    deeds.push(ClusterAction::Standby(key == "standby", map.next_value()?))
                }
                "set" => deeds.push(ClusterAction::Set(map.next_value()?)),
                _ => deeds.push(ClusterAction::Run {
                    command: map.next_value()?,
                    waits: key == "run",
                }),
            }
        }
        self.deed = deeds.pop();
        if deeds.is_empty() {
            Ok(self)
        } else {
            Err(A::Error::custom(
                "a step does one thing; begin another [[step]]",
            ))
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Force {
    pub resource: Name,
    pub action: Name,
    pub code: u8,
    pub times: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relocation {
    pub resource: Name,
    pub to: Names,
}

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
pub enum Where {
    Count(usize),
    Nodes(OneOrMany),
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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Expectation {
    pub within: Option<Time>,
    #[serde(rename = "for")]
    pub lasting: Option<Time>,
    pub settled: Option<bool>,
    pub running: BTreeMap<Name, Where>,
    pub promoted: BTreeMap<Name, Where>,
    pub together: Vec<Name>,
    pub apart: Vec<Name>,
    pub calls: BTreeMap<Name, Vec<Name>>,
    pub fail_counts: BTreeMap<Name, FailCounts>,
    pub online: Option<Spanned<Where>>,
    pub unclean: Option<Spanned<Where>>,
    pub fenced: Option<Spanned<Where>>,
    pub gives_up: bool,
    pub command: Option<String>,
    pub on: Option<Names>,
    pub output: Option<String>,
}
