//! The actions with which an agent is called.

/// The action with which the SDK calls the agent for a repair in the background.
pub const REPAIR_ACTION: &str = "ocf-sdk-repair";

/// The action that the command line names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Start,
    Stop,
    Monitor,
    Promote,
    Demote,
    Notify,
    ValidateAll,
    MetaData,
    Reload,
    ReloadAgent,
    MigrateTo,
    MigrateFrom,
    Help,
    /// Any other name, whether or not the agent has such an action.
    Custom,
}

impl Action {
    pub fn from_name(name: &str) -> Self {
        match name {
            "start" => Self::Start,
            "stop" => Self::Stop,
            "monitor" => Self::Monitor,
            "promote" => Self::Promote,
            "demote" => Self::Demote,
            "notify" => Self::Notify,
            "validate-all" => Self::ValidateAll,
            "meta-data" => Self::MetaData,
            "reload" => Self::Reload,
            "reload-agent" => Self::ReloadAgent,
            "migrate_to" => Self::MigrateTo,
            "migrate_from" => Self::MigrateFrom,
            "help" | "usage" | "--help" | "-h" => Self::Help,
            _ => Self::Custom,
        }
    }

    /// Whether the SDK implements it, so that an author cannot give it a handler.
    pub fn is_built_in(self) -> bool {
        matches!(
            self,
            Self::Start
                | Self::Stop
                | Self::Monitor
                | Self::Promote
                | Self::Demote
                | Self::Notify
                | Self::ValidateAll
                | Self::MetaData
        )
    }
}
