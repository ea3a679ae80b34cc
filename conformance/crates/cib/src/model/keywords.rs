//! The values of a configuration that come from a fixed set.
//!
//! Each `parse` takes the lower-case spelling, and returns `None` for any other word.

/// The roles that Pacemaker's schema allows, in its spelling.
pub const ROLE_NAMES: &[&str] = &[
    "Started",
    "Stopped",
    "Promoted",
    "Unpromoted",
    "Master",
    "Slave",
];

/// The role in which a constraint means a resource.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// Running, whether promoted or not.
    Started,
    Promoted,
    Unpromoted,
}

impl Role {
    /// Takes the current and the older names in any case. Every other word counts as `Started`.
    pub(crate) fn from_name(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "promoted" | "master" => Self::Promoted,
            "unpromoted" | "slave" => Self::Unpromoted,
            _ => Self::Started,
        }
    }
}

/// Whether it names the role `Stopped`, which the model has no [`Role`] for.
pub(crate) fn is_stopped_role(name: &str) -> bool {
    name.eq_ignore_ascii_case("stopped")
}

/// The standard that an agent follows, which is the first part of its name.
#[derive(Clone, Copy, PartialEq)]
pub enum AgentClass {
    Ocf,
    Stonith,
    Systemd,
    Service,
    Lsb,
    Upstart,
    Nagios,
}

impl AgentClass {
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "ocf" => Some(Self::Ocf),
            "stonith" => Some(Self::Stonith),
            "systemd" => Some(Self::Systemd),
            "service" => Some(Self::Service),
            "lsb" => Some(Self::Lsb),
            "upstart" => Some(Self::Upstart),
            "nagios" => Some(Self::Nagios),
            _ => None,
        }
    }

    pub(crate) fn is_system_service(self) -> bool {
        matches!(
            self,
            Self::Systemd | Self::Service | Self::Lsb | Self::Upstart
        )
    }
}

/// An operation's `on-fail`: what Pacemaker does when the operation fails.
#[derive(Clone, Copy, PartialEq)]
pub enum OnFail {
    Ignore,
    Block,
    Stop,
    Restart,
    RestartContainer,
    Standby,
    Fence,
    Demote,
}

impl OnFail {
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "ignore" => Some(Self::Ignore),
            "block" => Some(Self::Block),
            "stop" => Some(Self::Stop),
            "restart" => Some(Self::Restart),
            "restart-container" => Some(Self::RestartContainer),
            "standby" => Some(Self::Standby),
            "fence" => Some(Self::Fence),
            "demote" => Some(Self::Demote),
            _ => None,
        }
    }
}

/// The property `no-quorum-policy`: what nodes do when they have lost quorum.
#[derive(Clone, Copy, PartialEq)]
pub enum NoQuorumPolicy {
    Stop,
    Freeze,
    Ignore,
    Demote,
    Fence,
}

impl NoQuorumPolicy {
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "stop" => Some(Self::Stop),
            "freeze" => Some(Self::Freeze),
            "ignore" => Some(Self::Ignore),
            "demote" => Some(Self::Demote),
            "fence" | "suicide" => Some(Self::Fence),
            _ => None,
        }
    }
}

/// The meta-attribute `requires`: what must hold before a resource may start.
#[derive(Clone, Copy, PartialEq)]
pub enum Requires {
    Nothing,
    Quorum,
    Fencing,
    Unfencing,
}

impl Requires {
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "nothing" => Some(Self::Nothing),
            "quorum" => Some(Self::Quorum),
            "fencing" => Some(Self::Fencing),
            "unfencing" => Some(Self::Unfencing),
            _ => None,
        }
    }

    /// Whether the resource starts elsewhere only once its lost node is fenced.
    pub fn waits_for_fencing(self) -> bool {
        matches!(self, Self::Fencing | Self::Unfencing)
    }
}

/// The property `placement-strategy`: how utilization bears on where resources run.
#[derive(Clone, Copy, PartialEq)]
pub enum PlacementStrategy {
    Default,
    Utilization,
    Minimal,
    Balanced,
}

impl PlacementStrategy {
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "default" => Some(Self::Default),
            "utilization" => Some(Self::Utilization),
            "minimal" => Some(Self::Minimal),
            "balanced" => Some(Self::Balanced),
            _ => None,
        }
    }

    pub fn respects_capacity(self) -> bool {
        self != Self::Default
    }
}

#[cfg(test)]
mod tests {
    use super::OnFail;

    #[test]
    fn every_on_fail_of_the_schema_has_a_variant() {
        for word in ocfkit_ocf::ON_FAIL {
            assert!(OnFail::parse(word).is_some(), "{word}");
        }
    }
}
