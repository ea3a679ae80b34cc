//! Tells the processes of a service from those that merely pass by, such as the `sleep` of a shell
//! loop.

use std::ffi::OsStr;
use std::path::Path;

use ocfkit_driver::{Call, MAX_HELPER_LIFETIME};
use ocfkit_findings::UnjudgedCause;
use ocfkit_ocf::{Action, State};
use ocfkit_sandbox::Process;

use super::rule_context::RuleContext;
use super::trial::Markers;
use crate::outcome::{NotPassed, RuleResult};

impl RuleContext<'_> {
    /// Those of the processes after a call whose command line a running resource keeps.
    ///
    /// No case may be open in this thread.
    pub fn lasting_processes(
        &self,
        call: &Call,
        processes: &[Process],
    ) -> RuleResult<Vec<Process>> {
        self.select_lasting(processes, |lasting, process| {
            lasting == call.mask_volatile(&process.command)
        })
    }

    /// The same by the program alone, for a case in which the parameters, and so the arguments, may
    /// be others.
    pub fn processes_of_lasting_programs(&self, processes: &[Process]) -> RuleResult<Vec<Process>> {
        self.select_lasting(processes, |lasting, process| {
            program_of(lasting) == program_of(&process.command)
        })
    }

    fn select_lasting(
        &self,
        processes: &[Process],
        is_like: impl Fn(&str, &Process) -> bool,
    ) -> RuleResult<Vec<Process>> {
        if processes.is_empty() || !self.first_life_cycle.starts {
            return Ok(Vec::new());
        }
        let learn = || {
            RuleContext::new(self.check, &[]).with_trial(Markers::Forbidden, find_lasting_commands)
        };
        let commands = self
            .check
            .lasting_commands
            .get_or_init(learn)
            .as_ref()
            .map_err(Clone::clone)?;
        let mut lasting = processes.to_vec();
        lasting.retain(|process| commands.iter().any(|command| is_like(command, process)));
        Ok(lasting)
    }
}

fn program_of(command: &str) -> Option<&OsStr> {
    let first_word = command.split([' ', ':']).next()?;
    Path::new(first_word).file_name()
}

fn find_lasting_commands(context: &RuleContext) -> RuleResult<Vec<String>> {
    let mut case = context.case(State::Running)?;
    let mut seen = Vec::new();
    for state in context.first_life_cycle.active_states() {
        case.reach(state)?;
        seen.extend(case.machine.settled_processes()?);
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
    Ok(wait
        .survivors
        .iter()
        .map(|process| monitor.mask_volatile(&process.command))
        .collect())
}
