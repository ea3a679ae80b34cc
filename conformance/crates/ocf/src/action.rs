//! What an agent can be asked to do.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::State;

/// An action of an agent. They are in the order in which reports list them.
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

    /// The action of this name in metadata or a configuration, where `probe` means nothing.
    pub fn from_name(name: &str) -> Self {
        match Self::from_word(name) {
            Self::Probe => Self::Other(name.into()),
            action => action,
        }
    }

    /// The action that a user means by this word.
    pub fn from_word(word: &str) -> Self {
        match Self::STANDARD.into_iter().find(|(name, _)| *name == word) {
            Some((_, action)) => action,
            None => Self::Other(word.into()),
        }
    }

    pub fn name(&self) -> &str {
        if let Self::Other(name) = self {
            return name;
        }
        let standard = Self::STANDARD
            .into_iter()
            .find(|(_, action)| action == self);
        standard.map_or("", |(name, _)| name)
    }

    /// The action that the agent sees.
    pub fn as_sent(&self) -> &Self {
        if *self == Self::Probe {
            &Self::Monitor
        } else {
            self
        }
    }

    /// Whether it is a monitor, be that a probe or a recurring one.
    pub fn is_monitor(&self) -> bool {
        matches!(self, Self::Probe | Self::Monitor)
    }

    pub fn changes_role(&self) -> bool {
        matches!(self, Self::Promote | Self::Demote)
    }

    /// `None` unless it changes the state.
    pub fn op(&self) -> Option<Op> {
        Op::ALL.into_iter().find(|op| op.action() == self)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        match self {
            Self::Demote => &Action::Demote,
            Self::Stop => &Action::Stop,
            Self::Start => &Action::Start,
            Self::Promote => &Action::Promote,
        }
    }

    /// The state in which Pacemaker takes a resource to be when it sends this.
    pub fn state_before(self) -> State {
        match self {
            Self::Demote => State::Promoted,
            Self::Stop | Self::Promote => State::Running,
            Self::Start => State::Stopped,
        }
    }

    /// The state that it leads to.
    pub fn state_after(self) -> State {
        match self {
            Self::Demote | Self::Start => State::Running,
            Self::Stop => State::Stopped,
            Self::Promote => State::Promoted,
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.action().fmt(f)
    }
}
