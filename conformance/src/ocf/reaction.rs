//! What Pacemaker, with default settings, does about an action's result.

use super::{Code, State};

/// The consequence of `action` giving `code` (`None` for a timeout or a signal) on a resource that
/// Pacemaker believes to be in state `believed`. A one-off monitor is the action `probe`.
pub fn to(action: &str, code: Option<Code>, believed: State) -> &'static str {
    let code = code.unwrap_or(Code::GENERIC);
    let succeeded = matches!(code, Code::SUCCESS | Code::DEGRADED);
    match action {
        "probe" => probe(code),
        "monitor" => monitor(code, believed),
        "stop" if succeeded => "takes the resource as stopped, and may start it elsewhere",
        "stop" => "fences the node; without fencing, the resource is blocked",
        "start" | "migrate_from" if succeeded => "takes the resource as running, and starts what depends on it",
        "start" if code == Code::CONFIGURED => FATAL,
        "start" if matches!(code, Code::PROMOTED | Code::FAILED_PROMOTED) => {
            "demotes and stops it, and bans it from this node"
        }
        "start" => "stops it, bans it from this node and starts it elsewhere",
        "promote" if succeeded => "takes the instance as promoted, and starts what depends on that",
        "promote" => severe(code).unwrap_or("demotes, stops and starts the instance, and may try to promote it again"),
        "demote" if succeeded => "takes the instance as running unpromoted, and may promote it or another",
        "demote" => {
            severe(code).unwrap_or("counts a failure and restarts the instance; with on-fail=fence it fences the node")
        }
        "migrate_to" if succeeded => "runs migrate_from on the target node, then stop on this one",
        "migrate_to" | "migrate_from" => "stops the resource on both nodes and starts it afresh",
        "reload" | "reload-agent" if succeeded => "takes the new parameters as applied",
        "reload" | "reload-agent" => "counts a failure and restarts the resource",
        "notify" if succeeded => "goes on with the transition",
        "notify" => "logs the failure and goes on as if the instance had been told",
        "meta-data" if succeeded => "reads the description to learn what can be reloaded",
        "meta-data" => "logs a warning and never reloads the resource; pcs and crmsh refuse to create it",
        "validate-all" if succeeded => "never calls this; its configuration tools accept the parameters",
        "validate-all" => "never calls this; its configuration tools reject the parameters",
        _ => "never calls this",
    }
}

const FATAL: &str = "stops the resource on every node, and runs it nowhere until someone cleans up";
const HARD: &str = "stops it and bans it from this node";

fn severe(code: Code) -> Option<&'static str> {
    match code {
        Code::CONFIGURED => Some(FATAL),
        Code::ARGS | Code::UNIMPLEMENTED | Code::PERMISSION | Code::INSTALLED => Some(HARD),
        _ => None,
    }
}

fn probe(code: Code) -> &'static str {
    match State::reported_by(code) {
        Some(State::Stopped) => "takes the resource as stopped here, sends no stop, and may start it anywhere",
        Some(State::Promoted) => "takes the instance as promoted here",
        Some(_) => "takes the resource as running here, unpromoted",
        None if code.masks_probe() => "takes the resource as stopped, sends no stop, and bans it from this node",
        None if code == Code::FAILED_PROMOTED => "demotes and restarts the instance",
        None => severe(code).unwrap_or("shows a failed action and stops the resource here"),
    }
}

fn monitor(code: Code, believed: State) -> &'static str {
    let expected = if believed.is_promoted() { State::Promoted } else { State::Running };
    if believed == State::Stopped {
        return probe(code);
    } else if State::reported_by(code) == Some(expected) {
        return "takes the resource as healthy, and does nothing";
    }
    let demotes =
        believed.is_promoted() || matches!(code, Code::PROMOTED | Code::FAILED_PROMOTED | Code::DEGRADED_PROMOTED);
    match severe(code) {
        Some(reaction) if code != Code::UNIMPLEMENTED => reaction,
        _ if demotes => "counts a failure, then demotes, stops and starts the instance",
        _ => "counts a failure and restarts the resource",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_code_means_different_things() {
        assert!(to("stop", Some(Code::NOT_RUNNING), State::Stopped).contains("fences"));
        assert!(to("stop", None, State::Running).contains("fences"));
        assert!(to("probe", Some(Code::INSTALLED), State::Stopped).contains("no stop"));
        assert_eq!(to("monitor", Some(Code::INSTALLED), State::Running), HARD);
        assert!(to("monitor", Some(Code::UNIMPLEMENTED), State::Running).contains("restarts"));
        assert!(to("monitor", Some(Code::DEGRADED), State::Running).contains("healthy"));
        assert!(to("monitor", Some(Code::DEGRADED), State::Promoted).contains("demotes"));
    }
}
