//! Tells the processes of a service from those that merely pass by, such as the `sleep` of a shell
//! loop.

use std::ffi::OsStr;
use std::path::Path;

use ocfkit_driver::{Call, MAX_HELPER_LIFETIME};
use ocfkit_findings::UnjudgedCause;
use ocfkit_ocf::{Action, Op, State};
use ocfkit_sandbox::Process;

use super::check_context::KnownCommands;
use super::rule_context::RuleContext;
use super::trial::Markers;
use crate::outcome::{NotPassed, RuleResult, RuleResultExt};

impl RuleContext<'_> {
    /// Those of the processes after a call whose command line a running resource keeps.
    ///
    /// No case may be open in this thread.
    pub fn lasting_processes(
        &self,
        call: &Call,
        processes: &[Process],
    ) -> RuleResult<Vec<Process>> {
        self.select(processes, |known, process| {
            known
                .lasting
                .contains(&call.mask_volatile(&process.command))
        })
    }

    /// The same by the program alone, for a case in which the parameters, and so the arguments, may
    /// be others. A known helper does not count, even if it runs the service's program.
    pub fn processes_of_lasting_programs(&self, processes: &[Process]) -> RuleResult<Vec<Process>> {
        self.select(processes, |known, process| {
            let program = program_of(&process.command);
            let is_lasting_program = known
                .lasting
                .iter()
                .any(|lasting| program_of(lasting) == program);
            is_lasting_program && !known.passing.contains(&process.command)
        })
    }

    pub fn has_processes(&self) -> RuleResult<bool> {
        if self.first_life_cycle.starts {
            return self.need_processes().worked();
        }
        let start = self.first_life_cycle.first_call(&Action::Start);
        let processes = start.map_or(&[][..], |call| &call.live_processes);
        Ok(!self.processes_of_lasting_programs(processes)?.is_empty())
    }

    fn select(
        &self,
        processes: &[Process],
        is_selected: impl Fn(&KnownCommands, &Process) -> bool,
    ) -> RuleResult<Vec<Process>> {
        if processes.is_empty() || self.first_life_cycle.obstacle.is_some() {
            return Ok(Vec::new());
        }
        let learn =
            || RuleContext::new(self.check, &[]).with_trial(Markers::Forbidden, learn_commands);
        let known = self
            .check
            .known_commands
            .get_or_init(learn)
            .as_ref()
            .map_err(Clone::clone)?;
        let mut selected = processes.to_vec();
        selected.retain(|process| is_selected(known, process));
        Ok(selected)
    }
}

fn program_of(command: &str) -> Option<&OsStr> {
    let first_word = command.split([' ', ':']).next()?;
    Path::new(first_word).file_name()
}

fn learn_commands(context: &RuleContext) -> RuleResult<KnownCommands> {
    let mut case;
    let mut seen = Vec::new();
    if context.first_life_cycle.starts {
        case = context.case(State::Running)?;
        for state in context.first_life_cycle.active_states() {
            case.reach(state)?;
            seen.extend(case.machine.settled_processes()?);
        }
    } else {
        // Monitor would never agree, and it may be the one that is wrong.
        case = context.case(State::Stopped)?;
        case.call(Op::Start)?;
        seen = case.machine.settled_processes()?;
    }
    let monitor = case.call(Action::Monitor)?;
    let wait = case
        .machine
        .sandbox
        .wait_for_exit(&seen, MAX_HELPER_LIFETIME)?;
    // Failures rest on this list, so the trial is repeated if the fast clock may have changed it.
    if wait.has_hurried_a_timer && !wait.survivors.is_empty() {
        let why = UnjudgedCause::Checker.because("a trial cannot tell which processes last");
        return Err(NotPassed::Unjudged(why));
    }

    let mut known = KnownCommands::default();
    for process in &wait.survivors {
        known.lasting.push(monitor.mask_volatile(&process.command));
    }
    for (_, call) in case.transcript.calls() {
        for process in &call.live_processes {
            let is_like_service = known
                .lasting
                .contains(&call.mask_volatile(&process.command));
            if !is_like_service && !wait.survivors.contains(process) {
                known.passing.push(process.command.clone());
            }
        }
    }
    Ok(known)
}
