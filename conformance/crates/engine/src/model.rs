//! The sequences that Pacemaker can produce, and what each step of one must give.

use ocfkit_driver::Step;
use ocfkit_ocf::{Action, Code, Fault, Op, State};

use crate::case::Case;
use crate::failure::{Amend, RuleResult};
use crate::lab::RuleContext;

/// What is true of the resource, and so what may come next.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Healthy(State),
    Crashed {
        promoted: bool,
    },
    /// Demoted with a stop announced, in whatever state that left.
    Stopping,
    /// Rebooted, and not yet probed.
    Unknown,
}

pub struct Model {
    promotes: bool,
    crashes: bool,
    reboots: bool,
    notifies: bool,
    reloads: Option<Action>,
}

impl Model {
    pub fn of(lab: &RuleContext) -> RuleResult<Self> {
        let crashes = lab.need_crash().worked()?;
        let reload = if lab.metadata.is_ocf_1_1() {
            Action::ReloadAgent
        } else {
            Action::Reload
        };
        let reloads = lab.metadata.advertises(&reload)
            && !lab
                .case(State::Running)?
                .call(reload.clone())?
                .gave(Code::UNIMPLEMENTED);
        let reboots = crashes
            && lab.is_confined()
            && lab.case(State::Stopped)?.machine.strangers().is_empty();
        let promotes = lab.survey.promotes;
        let notifies = lab.is_notified();
        Ok(Self {
            promotes,
            crashes,
            reboots,
            notifies,
            reloads: reloads.then_some(reload),
        })
    }

    /// What can happen next, where it leads, and how likely a walk is to choose it.
    fn choices(&self, phase: Phase) -> Vec<(Step, Phase, usize)> {
        let healthy = |op: Op, weight: usize| (op.into(), Phase::Healthy(op.goal()), weight);
        let demote_and_stop = (Step::Ops(vec![Op::Demote, Op::Stop]), Phase::Stopping, 2);
        let mut choices = match phase {
            Phase::Healthy(State::Stopped) => {
                vec![
                    healthy(Op::Start, 8),
                    healthy(Op::Stop, 1),
                    (Step::Probe, phase, 2),
                ]
            }
            Phase::Healthy(State::Promoted) => vec![healthy(Op::Demote, 5), demote_and_stop],
            Phase::Healthy(_) => vec![
                healthy(Op::Stop, 3),
                healthy(Op::Promote, 6 * usize::from(self.promotes)),
            ],
            Phase::Crashed { promoted: true } => {
                vec![demote_and_stop, (Step::Monitor(None), phase, 1)]
            }
            Phase::Crashed { promoted: false } => {
                vec![healthy(Op::Stop, 2), (Step::Monitor(None), phase, 1)]
            }
            Phase::Stopping => vec![healthy(Op::Stop, 1)],
            Phase::Unknown => vec![(Step::Probe, Phase::Healthy(State::Stopped), 1)],
        };
        if let Phase::Healthy(state @ (State::Running | State::Promoted)) = phase {
            choices.extend([
                (Step::Monitor(None), phase, 5),
                (Step::Probe, phase, 1),
                (
                    Step::Notify {
                        post: true,
                        op: Op::Stop,
                    },
                    phase,
                    usize::from(self.notifies),
                ),
                (
                    Fault::Crash.into(),
                    Phase::Crashed {
                        promoted: state.is_promoted(),
                    },
                    2 * usize::from(self.crashes),
                ),
                (
                    Fault::Reboot.into(),
                    Phase::Unknown,
                    usize::from(self.reboots),
                ),
            ]);
            choices.extend(self.reloads.clone().map(|action| (action.into(), phase, 1)));
        }
        choices.retain(|(_, _, weight)| *weight > 0);
        choices
    }

    fn after(&self, phase: Phase, made: &Step) -> Option<Phase> {
        self.choices(phase)
            .into_iter()
            .find(|(choice, ..)| choice == made)
            .map(|(_, next, _)| next)
    }

    pub fn allows(&self, walk: &[Step]) -> bool {
        walk.iter()
            .try_fold(Phase::Healthy(State::Stopped), |phase, made| {
                self.after(phase, made)
            })
            .is_some()
    }

    pub fn walk(&self, seed: u64, length: usize) -> Vec<Step> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut phase = Phase::Healthy(State::Stopped);
        let mut step = || {
            let repeated = |(made, next, weight)| std::iter::repeat_n((made, next), weight);
            let weighted: Vec<_> = self.choices(phase).into_iter().flat_map(repeated).collect();
            let (made, next) = random.choice(weighted)?;
            phase = next;
            Some(made)
        };
        std::iter::from_fn(&mut step).take(length).collect()
    }

    pub fn judge(&self, lab: &RuleContext, walk: &[Step]) -> RuleResult {
        let mut case = lab.case(State::Stopped)?;
        let mut phase = Phase::Healthy(State::Stopped);
        for made in walk {
            let Some(next) = self.after(phase, made) else {
                break;
            };
            Self::step(&mut case, phase, made, next)?;
            phase = next;
        }
        match phase {
            Phase::Healthy(state) => case.observe(Step::Monitor(None), state).map(drop),
            _ => Ok(()),
        }
    }

    fn step(case: &mut Case, phase: Phase, made: &Step, next: Phase) -> RuleResult {
        match (made, phase) {
            (Step::Fault(fault), _) => case.fault(*fault)?,
            (Step::Probe | Step::Monitor(_), Phase::Healthy(state)) => {
                drop(case.observe(made.clone(), state)?)
            }
            (Step::Probe | Step::Monitor(_), _) => {
                let call = case.call(made.clone())?;
                match call.reports() {
                    Some(State::Running | State::Promoted) => {
                        return Err(case.wrong(&call, "7 (not running), or an error").into());
                    }
                    // A probe that fails is followed by a stop.
                    None if phase == Phase::Unknown => drop(case.shut_down()?),
                    _ if phase == Phase::Unknown => case.instance.state = State::Stopped,
                    _ => {}
                }
            }
            (Step::Notify { .. }, _) => drop(case.call(made.clone())?),
            (_, Phase::Crashed { .. }) if next == Phase::Stopping => drop(case.call(made.clone())?),
            _ => drop(case.succeed(made.clone())?),
        }
        Ok(())
    }
}
