//! What Pacemaker, with default settings, does about an action's result.

use crate::Action::{self, *};
use crate::{Code, Pacemaker, ReleaseChange, State};

impl Code {
    /// What Pacemaker takes it for when this action gives it.
    pub fn as_read(self, action: &Action, pacemaker: Pacemaker) -> Self {
        let may_degrade = action.is_monitor() || pacemaker.has(ReleaseChange::DegradedAnywhere);
        match self {
            Self::DEGRADED if may_degrade => Self::SUCCESS,
            Self::DEGRADED_PROMOTED if may_degrade => Self::PROMOTED,
            Self::DEGRADED | Self::DEGRADED_PROMOTED => Self::GENERIC,
            other => other,
        }
    }
}

/// What Pacemaker does when `action` gives `code` on a resource that it believes to be in a state.
///
/// The code is as Pacemaker reads it, and `None` for a timeout or a signal.
pub fn describe(action: &Action, code: Option<Code>, believed: State) -> &'static str {
    let code = code.unwrap_or(Code::GENERIC);
    let succeeded = code == Code::SUCCESS;
    match action {
        Probe => to_probe(code),
        Monitor => to_monitor(code, believed),
        Stop if succeeded => "takes the resource as stopped, and may start it elsewhere",
        Stop => "fences the node; without fencing, the resource is blocked",
        Start | MigrateFrom if succeeded => {
            "takes the resource as running, and starts what depends on it"
        }
        Start if code == Code::CONFIGURED => FATAL,
        Start if matches!(code, Code::PROMOTED | Code::FAILED_PROMOTED) => {
            "demotes and stops it, and bans it from this node"
        }
        Start => "stops it, bans it from this node and starts it elsewhere",
        Promote if succeeded => "takes the instance as promoted, and starts what depends on that",
        Promote => to_hard_or_fatal_error(code)
            .unwrap_or("demotes, stops and starts the instance, and may try to promote it again"),
        Demote if succeeded => {
            "takes the instance as running unpromoted, and may promote it or another"
        }
        Demote => to_hard_or_fatal_error(code).unwrap_or(
            "counts a failure and restarts the instance; with on-fail=fence it fences the node",
        ),
        MigrateTo if succeeded => "runs migrate_from on the target node, then stop on this one",
        MigrateTo | MigrateFrom => "stops the resource on both nodes and starts it afresh",
        Reload | ReloadAgent if succeeded => "takes the new parameters as applied",
        Reload | ReloadAgent => "counts a failure and restarts the resource",
        Notify if succeeded => "goes on with the transition",
        Notify => "logs the failure and goes on as if the instance had been told",
        MetaData if succeeded => "reads the description to learn what can be reloaded",
        MetaData => {
            "logs a warning and never reloads the resource; pcs and crmsh refuse to create it"
        }
        ValidateAll if succeeded => {
            "never calls this; its configuration tools accept the parameters"
        }
        ValidateAll => "never calls this; its configuration tools reject the parameters",
        _ => "never calls this",
    }
}

const FATAL: &str = "stops the resource on every node, and runs it nowhere until someone cleans up";
const HARD: &str = "stops it and bans it from this node";

/// `None` for a soft error, after which the reaction depends on the action.
fn to_hard_or_fatal_error(code: Code) -> Option<&'static str> {
    match code {
        Code::CONFIGURED => Some(FATAL),
        Code::ARGS | Code::UNIMPLEMENTED | Code::PERMISSION | Code::INSTALLED => Some(HARD),
        _ => None,
    }
}

fn to_probe(code: Code) -> &'static str {
    match State::reported_by(code) {
        Some(State::Stopped) => {
            "takes the resource as stopped here, sends no stop, and may start it anywhere"
        }
        Some(State::Promoted) => "takes the instance as promoted here",
        Some(_) => "takes the resource as running here, unpromoted",
        None if code.masks_probe() => {
            "takes the resource as stopped, sends no stop, and bans it from this node"
        }
        None if code == Code::FAILED_PROMOTED => "demotes and restarts the instance",
        None => to_hard_or_fatal_error(code)
            .unwrap_or("shows a failed action and stops the resource here"),
    }
}

fn to_monitor(code: Code, believed: State) -> &'static str {
    if believed == State::Stopped {
        return to_probe(code);
    }
    let expected = if believed.is_promoted() {
        State::Promoted
    } else {
        State::Running
    };
    if State::reported_by(code) == Some(expected) {
        return "takes the resource as healthy, and does nothing";
    }
    let demotes = believed.is_promoted()
        || matches!(
            code,
            Code::PROMOTED | Code::FAILED_PROMOTED | Code::DEGRADED_PROMOTED
        );
    match to_hard_or_fatal_error(code) {
        Some(reaction) if code != Code::UNIMPLEMENTED => reaction,
        _ if demotes => "counts a failure, then demotes, stops and starts the instance",
        _ => "counts a failure and restarts the resource",
    }
}

/// How bad a reaction is, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    SecondCopy,
    Fencing,
    StoppedEverywhere,
    Other,
}

impl Harm {
    /// A stored report has only the words of [`describe`].
    pub fn described_by(reaction: &str) -> Self {
        if reaction.contains("as stopped") && reaction.contains("may start it") {
            Self::SecondCopy
        } else if reaction.contains("fences the node;") {
            Self::Fencing
        } else if reaction.contains("every node") {
            Self::StoppedEverywhere
        } else {
            Self::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_code_means_different_things() {
        assert!(describe(&Stop, Some(Code::NOT_RUNNING), State::Stopped).contains("fences"));
        assert!(describe(&Stop, None, State::Running).contains("fences"));
        assert!(describe(&Probe, Some(Code::INSTALLED), State::Stopped).contains("no stop"));
        assert_eq!(
            describe(&Monitor, Some(Code::INSTALLED), State::Running),
            HARD
        );
        assert!(describe(&Monitor, Some(Code::UNIMPLEMENTED), State::Running).contains("restarts"));
        assert!(describe(&Monitor, Some(Code::DEGRADED), State::Running).contains("healthy"));
        assert!(describe(&Monitor, Some(Code::DEGRADED), State::Promoted).contains("demotes"));
    }
}
