//! The sequences that Pacemaker can produce, and what each step of one must give.

use ocfkit_driver::NotifyPhase;

use crate::prelude::*;

/// What is true of the resource, and so what may come next.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Healthy(State),
    Crashed {
        was_promoted: bool,
    },
    /// Demoted with a stop announced, in whatever state that left.
    Stopping,
    /// Not yet probed.
    Rebooted,
}

const FIRST_PHASE: Phase = Phase::Healthy(State::Stopped);

/// Something that can happen next.
#[derive(Clone)]
struct Choice {
    step: Step,
    next: Phase,
    /// How likely a random sequence is to take it.
    weight: usize,
}

impl Choice {
    fn new(step: impl Into<Step>, next: Phase, weight: usize) -> Self {
        Self {
            step: step.into(),
            next,
            weight,
        }
    }

    fn op(op: Op, weight: usize) -> Self {
        Self::new(op, Phase::Healthy(op.state_after()), weight)
    }

    fn demote_for_stop() -> Self {
        Self::new(Step::Ops(vec![Op::Demote, Op::Stop]), Phase::Stopping, 2)
    }
}

/// What can happen to one agent's resource.
pub struct SequenceModel {
    promotes: bool,
    can_crash: bool,
    can_reboot: bool,
    is_notified: bool,
    reload: Option<Action>,
}

impl SequenceModel {
    pub fn learn(context: &RuleContext) -> RuleResult<Self> {
        let can_crash = context.can_crash()?;
        let reload = find_reload_action(context)?;
        // A reboot would end the processes of the set-up.
        let can_reboot = can_crash
            && context.agent.is_sandboxed()
            && context
                .case(State::Stopped)?
                .machine
                .foreign_processes()
                .is_empty();
        Ok(Self {
            promotes: context.first_life_cycle.promotes,
            can_crash,
            can_reboot,
            is_notified: context.is_notified(),
            reload,
        })
    }

    fn choices(&self, phase: Phase) -> Vec<Choice> {
        match phase {
            Phase::Healthy(State::Stopped) => vec![
                Choice::op(Op::Start, 8),
                Choice::op(Op::Stop, 1),
                Choice::new(Step::Probe, phase, 2),
            ],
            Phase::Healthy(state) => self.choices_while_active(state),
            Phase::Crashed { was_promoted } => {
                let recovery = if was_promoted {
                    Choice::demote_for_stop()
                } else {
                    Choice::op(Op::Stop, 2)
                };
                vec![recovery, Choice::new(Action::Monitor, phase, 1)]
            }
            Phase::Stopping => vec![Choice::op(Op::Stop, 1)],
            Phase::Rebooted => vec![Choice::new(Step::Probe, FIRST_PHASE, 1)],
        }
    }

    fn choices_while_active(&self, state: State) -> Vec<Choice> {
        let unchanged = Phase::Healthy(state);
        let was_promoted = state.is_promoted();
        let mut choices = Vec::new();
        if was_promoted {
            choices.push(Choice::op(Op::Demote, 5));
            choices.push(Choice::demote_for_stop());
        } else {
            choices.push(Choice::op(Op::Stop, 3));
            if self.promotes {
                choices.push(Choice::op(Op::Promote, 6));
            }
        }
        choices.push(Choice::new(Action::Monitor, unchanged, 5));
        choices.push(Choice::new(Step::Probe, unchanged, 1));
        if self.is_notified {
            let peer_has_stopped = Step::Notify {
                phase: NotifyPhase::Post,
                op: Op::Stop,
            };
            choices.push(Choice::new(peer_has_stopped, unchanged, 1));
        }
        if self.can_crash {
            choices.push(Choice::new(
                Fault::Crash,
                Phase::Crashed { was_promoted },
                2,
            ));
        }
        if self.can_reboot {
            choices.push(Choice::new(Fault::Reboot, Phase::Rebooted, 1));
        }
        if let Some(reload) = &self.reload {
            choices.push(Choice::new(reload.clone(), unchanged, 1));
        }
        choices
    }

    fn phase_after(&self, phase: Phase, step: &Step) -> Option<Phase> {
        let choice = self
            .choices(phase)
            .into_iter()
            .find(|choice| choice.step == *step)?;
        Some(choice.next)
    }

    /// Whether Pacemaker could produce it.
    pub fn allows(&self, sequence: &Experiment) -> bool {
        let last_phase = sequence
            .steps
            .iter()
            .try_fold(FIRST_PHASE, |phase, step| self.phase_after(phase, step));
        last_phase.is_some()
    }

    pub fn generate(&self, seed: u64, length: usize) -> Experiment {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut sequence = Experiment::default();
        let mut phase = FIRST_PHASE;
        for _ in 0..length {
            let mut weighted = Vec::new();
            for choice in self.choices(phase) {
                weighted.extend(vec![choice.clone(); choice.weight]);
            }
            let Some(choice) = random.choice(weighted) else {
                break;
            };
            sequence = sequence.step(choice.step);
            phase = choice.next;
        }
        sequence
    }

    pub fn judge(&self, context: &RuleContext, sequence: &Experiment) -> RuleResult {
        let mut case = context.case_for(sequence)?;
        let mut phase = FIRST_PHASE;
        for step in &sequence.steps {
            let Some(next) = self.phase_after(phase, step) else {
                break;
            };
            judge_step(&mut case, step.clone(), phase, next)?;
            phase = next;
        }
        if let Phase::Healthy(state) = phase {
            case.expect_report(Action::Monitor, state)?;
        }
        Ok(())
    }
}

fn find_reload_action(context: &RuleContext) -> RuleResult<Option<Action>> {
    let metadata = context.agent.metadata;
    let action = if metadata.is_ocf_1_1() {
        Action::ReloadAgent
    } else {
        Action::Reload
    };
    if !metadata.advertises(&action) {
        return Ok(None);
    }
    let call = context.case(State::Running)?.call(action.clone())?;
    Ok((!call.gave(Code::UNIMPLEMENTED)).then_some(action))
}

fn judge_step(case: &mut Case, step: Step, phase: Phase, next: Phase) -> RuleResult {
    let demotes_after_crash = matches!(phase, Phase::Crashed { .. }) && next == Phase::Stopping;
    match step {
        Step::Fault(fault) => case.inject_fault(fault)?,
        Step::Probe | Step::Monitor(_) => judge_monitor(case, step, phase)?,
        // Pacemaker goes on whatever these give.
        _ if demotes_after_crash || matches!(step, Step::Notify { .. }) => {
            case.call(step)?;
        }
        _ => {
            case.expect_success(step)?;
        }
    }
    Ok(())
}

fn judge_monitor(case: &mut Case, step: Step, phase: Phase) -> RuleResult {
    if let Phase::Healthy(state) = phase {
        case.expect_report(step, state)?;
        return Ok(());
    }
    let call = case.call(step)?;
    if matches!(
        call.reported_state(),
        Some(State::Running | State::Promoted)
    ) {
        return Err(case.wrong_result(&call, NOT_RUNNING_OR_ERROR).into());
    }
    if phase == Phase::Rebooted {
        if call.reported_state().is_some() {
            case.instance.state = State::Stopped;
        } else {
            // A probe that fails is followed by a stop.
            case.expect_shutdown()?;
        }
    }
    Ok(())
}
