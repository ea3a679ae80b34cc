//! The life cycle as a pure table: what to do for each request in each state.

use crate::{Result, State};

/// The change of state that the cluster asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Start,
    Stop,
    Promote,
    Demote {
        stop_follows: bool,
        refuse_if_stopped: bool,
    },
}

/// An observation, without its reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observed {
    Stopped,
    Running,
    Promoted,
    Failed,
    /// Observation itself failed.
    Unknown,
}

/// One call of the agent's code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Start,
    Stop,
    Promote,
    Demote,
    /// A demote that gets part of the time, and whose failure does not matter.
    TryDemote,
}

/// How to answer a request.
#[derive(Debug, PartialEq)]
pub enum Plan {
    Do(&'static [Step]),
    /// Fail with what was observed.
    Fail,
    NotRunning,
}

impl Observed {
    pub fn from_result(observation: &Result<State>) -> Self {
        match observation {
            Ok(State::Stopped) => Self::Stopped,
            Ok(State::Running | State::Degraded(_)) => Self::Running,
            Ok(State::Promoted | State::DegradedPromoted(_)) => Self::Promoted,
            Ok(State::Failed(_) | State::FailedPromoted(_)) => Self::Failed,
            Err(_) => Self::Unknown,
        }
    }
}

impl Step {
    pub fn action_name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Promote => "promote",
            Self::Demote | Self::TryDemote => "demote",
        }
    }

    pub fn is_confirmed_by(self, observed: Observed, stop_follows: bool) -> bool {
        match self {
            Self::Start => observed == Observed::Running,
            Self::Stop => observed == Observed::Stopped,
            Self::Promote => observed == Observed::Promoted,
            Self::Demote | Self::TryDemote => {
                observed == Observed::Running || (stop_follows && observed == Observed::Stopped)
            }
        }
    }
}

pub fn plan(request: Request, observed: Observed) -> Plan {
    match request {
        Request::Start => plan_start(observed),
        Request::Stop => plan_stop(observed),
        Request::Promote => plan_promote(observed),
        Request::Demote {
            refuse_if_stopped: true,
            ..
        } if observed == Observed::Stopped => Plan::NotRunning,
        Request::Demote { stop_follows, .. } => plan_demote(observed, stop_follows),
    }
}

fn plan_start(observed: Observed) -> Plan {
    match observed {
        Observed::Stopped => Plan::Do(&[Step::Start]),
        Observed::Running => Plan::Do(&[]),
        // The cluster will take it for unpromoted, and may promote another.
        Observed::Promoted => Plan::Do(&[Step::Demote]),
        Observed::Failed => Plan::Do(&[Step::Stop, Step::Start]),
        Observed::Unknown => Plan::Fail,
    }
}

fn plan_stop(observed: Observed) -> Plan {
    match observed {
        Observed::Stopped => Plan::Do(&[]),
        Observed::Promoted => Plan::Do(&[Step::TryDemote, Step::Stop]),
        Observed::Running | Observed::Failed | Observed::Unknown => Plan::Do(&[Step::Stop]),
    }
}

fn plan_promote(observed: Observed) -> Plan {
    match observed {
        Observed::Running => Plan::Do(&[Step::Promote]),
        Observed::Promoted => Plan::Do(&[]),
        Observed::Stopped | Observed::Failed | Observed::Unknown => Plan::Fail,
    }
}

fn plan_demote(observed: Observed, stop_follows: bool) -> Plan {
    match observed {
        Observed::Promoted => Plan::Do(&[Step::Demote]),
        Observed::Running => Plan::Do(&[]),
        Observed::Stopped if stop_follows => Plan::Do(&[]),
        Observed::Stopped => Plan::Do(&[Step::Start]),
        // Only a stop makes sure that a broken instance no longer holds the role.
        Observed::Failed | Observed::Unknown if stop_follows => Plan::Do(&[Step::Stop]),
        Observed::Failed | Observed::Unknown => Plan::Do(&[Step::Stop, Step::Start]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL_OBSERVED: [Observed; 5] = [
        Observed::Stopped,
        Observed::Running,
        Observed::Promoted,
        Observed::Failed,
        Observed::Unknown,
    ];

    fn every_cell() -> Vec<(Request, Observed)> {
        let mut requests = vec![Request::Start, Request::Stop, Request::Promote];
        for stop_follows in [false, true] {
            for refuse_if_stopped in [false, true] {
                requests.push(Request::Demote {
                    stop_follows,
                    refuse_if_stopped,
                });
            }
        }
        let row = |request| ALL_OBSERVED.map(|observed| (request, observed));
        requests.into_iter().flat_map(row).collect()
    }

    /// Follows the steps, and holds each to what its trait method is promised.
    fn end_state(steps: &[Step], from: Observed) -> Observed {
        steps
            .iter()
            .fold(from, |observed, step| match (step, observed) {
                (Step::Start, Observed::Stopped) | (Step::Demote, Observed::Promoted) => {
                    Observed::Running
                }
                (Step::TryDemote, Observed::Promoted) => Observed::Unknown,
                (Step::Promote, Observed::Running) => Observed::Promoted,
                (Step::Stop, observed) if observed != Observed::Stopped => Observed::Stopped,
                _ => panic!("{step:?} while {observed:?}"),
            })
    }

    #[test]
    fn success_always_means_what_the_cluster_takes_it_to() {
        for (request, observed) in every_cell() {
            let Plan::Do(steps) = plan(request, observed) else {
                continue;
            };
            let allowed: &[Observed] = match request {
                Request::Start
                | Request::Demote {
                    stop_follows: false,
                    ..
                } => &[Observed::Running],
                Request::Demote { .. } => &[Observed::Running, Observed::Stopped],
                Request::Stop => &[Observed::Stopped],
                Request::Promote => &[Observed::Promoted],
            };
            let end = end_state(steps, observed);
            assert!(
                allowed.contains(&end),
                "{request:?} from {observed:?} ends {end:?}"
            );
            assert_eq!(
                steps.is_empty(),
                allowed.contains(&observed),
                "{request:?} from {observed:?} is not idempotent"
            );
        }
    }

    #[test]
    fn only_these_cells_fail() {
        for (request, observed) in every_cell() {
            let expected = match (request, observed) {
                (Request::Start, Observed::Unknown)
                | (Request::Promote, Observed::Stopped | Observed::Failed | Observed::Unknown) => {
                    Some(Plan::Fail)
                }
                (
                    Request::Demote {
                        refuse_if_stopped: true,
                        ..
                    },
                    Observed::Stopped,
                ) => Some(Plan::NotRunning),
                _ => None,
            };
            assert_eq!(
                Some(plan(request, observed)).filter(|plan| !matches!(plan, Plan::Do(_))),
                expected,
                "{request:?} from {observed:?}"
            );
        }
    }

    #[test]
    fn no_start_is_wasted_on_an_announced_stop() {
        for observed in ALL_OBSERVED {
            let plan = plan(
                Request::Demote {
                    stop_follows: true,
                    refuse_if_stopped: false,
                },
                observed,
            );
            assert!(matches!(plan, Plan::Do(steps) if !steps.contains(&Step::Start)));
        }
    }
}
