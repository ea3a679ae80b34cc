//! The life cycle as a pure table: what to do for each request in each state.

use crate::{Result, State};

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
pub enum Seen {
    Stopped,
    Running,
    Promoted,
    Failed,
    /// Observation itself failed.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Start,
    Stop,
    Promote,
    Demote,
    /// A demote that gets part of the time, and whose failure does not matter.
    TryDemote,
}

#[derive(Debug, PartialEq)]
pub enum Plan {
    Do(&'static [Step]),
    /// Fail with what was observed.
    Fail,
    NotRunning,
}

impl Seen {
    pub fn of(observation: &Result<State>) -> Self {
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
    /// Whether an observation confirms this step.
    pub fn is_done(self, seen: Seen, stop_follows: bool) -> bool {
        match self {
            Self::Start => seen == Seen::Running,
            Self::Stop => seen == Seen::Stopped,
            Self::Promote => seen == Seen::Promoted,
            Self::Demote | Self::TryDemote => {
                seen == Seen::Running || (stop_follows && seen == Seen::Stopped)
            }
        }
    }
}

pub fn plan(request: Request, seen: Seen) -> Plan {
    use Seen::{Failed, Promoted, Running, Stopped, Unknown};
    Plan::Do(match (request, seen) {
        (Request::Start, Stopped) => &[Step::Start],
        (Request::Start, Running) => &[],
        // The cluster will take it for unpromoted, and may promote another.
        (Request::Start, Promoted) => &[Step::Demote],
        (Request::Start, Failed) => &[Step::Stop, Step::Start],
        (Request::Start, Unknown) => return Plan::Fail,

        (Request::Stop, Stopped) => &[],
        (Request::Stop, Promoted) => &[Step::TryDemote, Step::Stop],
        (Request::Stop, Running | Failed | Unknown) => &[Step::Stop],

        (Request::Promote, Running) => &[Step::Promote],
        (Request::Promote, Promoted) => &[],
        (Request::Promote, Stopped | Failed | Unknown) => return Plan::Fail,

        (Request::Demote { .. }, Promoted) => &[Step::Demote],
        (Request::Demote { .. }, Running) => &[],
        (
            Request::Demote {
                refuse_if_stopped: true,
                ..
            },
            Stopped,
        ) => return Plan::NotRunning,
        (
            Request::Demote {
                stop_follows: true, ..
            },
            Stopped,
        ) => &[],
        (
            Request::Demote {
                stop_follows: false,
                ..
            },
            Stopped,
        ) => &[Step::Start],
        // Only a stop makes sure that a broken instance no longer holds the role.
        (
            Request::Demote {
                stop_follows: true, ..
            },
            Failed | Unknown,
        ) => &[Step::Stop],
        (
            Request::Demote {
                stop_follows: false,
                ..
            },
            Failed | Unknown,
        ) => &[Step::Stop, Step::Start],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL_SEEN: [Seen; 5] = [
        Seen::Stopped,
        Seen::Running,
        Seen::Promoted,
        Seen::Failed,
        Seen::Unknown,
    ];

    fn every_cell() -> impl Iterator<Item = (Request, Seen)> {
        let demotes = [0, 1, 2, 3].map(|bits| Request::Demote {
            stop_follows: bits & 1 != 0,
            refuse_if_stopped: bits & 2 != 0,
        });
        [Request::Start, Request::Stop, Request::Promote]
            .into_iter()
            .chain(demotes)
            .flat_map(|request| ALL_SEEN.map(|seen| (request, seen)))
    }

    /// Follows the steps, and holds each to what its trait method is promised.
    fn end_state(steps: &[Step], from: Seen) -> Seen {
        steps.iter().fold(from, |seen, step| match (step, seen) {
            (Step::Start, Seen::Stopped) | (Step::Demote, Seen::Promoted) => Seen::Running,
            (Step::TryDemote, Seen::Promoted) => Seen::Unknown,
            (Step::Promote, Seen::Running) => Seen::Promoted,
            (Step::Stop, seen) if seen != Seen::Stopped => Seen::Stopped,
            _ => panic!("{step:?} while {seen:?}"),
        })
    }

    #[test]
    fn success_always_means_what_the_cluster_takes_it_to() {
        for (request, seen) in every_cell() {
            let Plan::Do(steps) = plan(request, seen) else {
                continue;
            };
            let allowed: &[Seen] = match request {
                Request::Start
                | Request::Demote {
                    stop_follows: false,
                    ..
                } => &[Seen::Running],
                Request::Demote { .. } => &[Seen::Running, Seen::Stopped],
                Request::Stop => &[Seen::Stopped],
                Request::Promote => &[Seen::Promoted],
            };
            let end = end_state(steps, seen);
            assert!(
                allowed.contains(&end),
                "{request:?} from {seen:?} ends {end:?}"
            );
            assert_eq!(
                steps.is_empty(),
                allowed.contains(&seen),
                "{request:?} from {seen:?} is not idempotent"
            );
        }
    }

    #[test]
    fn only_these_cells_fail() {
        for (request, seen) in every_cell() {
            let expected = match (request, seen) {
                (Request::Start, Seen::Unknown)
                | (Request::Promote, Seen::Stopped | Seen::Failed | Seen::Unknown) => {
                    Some(Plan::Fail)
                }
                (
                    Request::Demote {
                        refuse_if_stopped: true,
                        ..
                    },
                    Seen::Stopped,
                ) => Some(Plan::NotRunning),
                _ => None,
            };
            assert_eq!(
                Some(plan(request, seen)).filter(|plan| !matches!(plan, Plan::Do(_))),
                expected,
                "{request:?} from {seen:?}"
            );
        }
    }

    #[test]
    fn no_start_is_wasted_on_an_announced_stop() {
        for seen in ALL_SEEN {
            let plan = plan(
                Request::Demote {
                    stop_follows: true,
                    refuse_if_stopped: false,
                },
                seen,
            );
            assert!(matches!(plan, Plan::Do(steps) if !steps.contains(&Step::Start)));
        }
    }
}
