//! What an agent can be asked to do.

use serde::{Deserialize, Serialize};

use crate::State;

/// In the order in which reports list them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Action {
    /// A monitor with no interval.
    Probe,
    Monitor,
    Start,
    Stop,
    Promote,
    Demote,
    Notify,
    ValidateAll,
    Reload,
    ReloadAgent,
    MigrateTo,
    MigrateFrom,
    MetaData,
    /// One that OCF does not define.
    Other(String),
}

impl Action {
    /// Those that OCF and Pacemaker define.
    pub const STANDARD: [(&str, Self); 13] = [
        ("probe", Self::Probe),
        ("monitor", Self::Monitor),
        ("start", Self::Start),
        ("stop", Self::Stop),
        ("promote", Self::Promote),
        ("demote", Self::Demote),
        ("notify", Self::Notify),
        ("validate-all", Self::ValidateAll),
        ("reload", Self::Reload),
        ("reload-agent", Self::ReloadAgent),
        ("migrate_to", Self::MigrateTo),
        ("migrate_from", Self::MigrateFrom),
        ("meta-data", Self::MetaData),
    ];

    /// The action of this name in metadata or in a configuration, neither of which has a name for a probe.
    pub fn named(name: &str) -> Self {
        Self::STANDARD
            .into_iter()
            .skip(1)
            .find(|it| it.0 == name)
            .map_or_else(|| Self::Other(name.into()), |it| it.1)
    }

    /// The action that a user means by this word.
    pub fn from_word(word: &str) -> Self {
        if word == Self::Probe.name() {
            Self::Probe
        } else {
            Self::named(word)
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Other(name) => name,
            _ => Self::STANDARD
                .into_iter()
                .find(|(_, action)| action == self)
                .map_or("", |(name, _)| name),
        }
    }

    /// The action that the agent sees.
    pub fn as_sent(&self) -> &Self {
        if *self == Self::Probe {
            &Self::Monitor
        } else {
            self
        }
    }

    pub fn observes(&self) -> bool {
        matches!(self, Self::Probe | Self::Monitor)
    }

    pub fn changes_role(&self) -> bool {
        matches!(self, Self::Promote | Self::Demote)
    }

    pub fn op(&self) -> Option<Op> {
        Op::ALL.into_iter().find(|op| op.action() == self)
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

/// An action that changes the state, and that clones are notified of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Op {
    Demote,
    Stop,
    Start,
    Promote,
}

impl Op {
    /// In the order in which one transition runs them.
    pub const ALL: [Self; 4] = [Self::Demote, Self::Stop, Self::Start, Self::Promote];

    pub fn action(self) -> &'static Action {
        [
            &Action::Demote,
            &Action::Stop,
            &Action::Start,
            &Action::Promote,
        ][self as usize]
    }

    /// The state in which Pacemaker takes a resource to be when it sends this.
    pub fn origin(self) -> State {
        [
            State::Promoted,
            State::Running,
            State::Stopped,
            State::Running,
        ][self as usize]
    }

    pub fn goal(self) -> State {
        [
            State::Running,
            State::Stopped,
            State::Running,
            State::Promoted,
        ][self as usize]
    }
}

impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.action().fmt(f)
    }
}
