//! What a resource consists of, as an undisturbed life shows it.

use std::collections::BTreeSet;

use ocfkit_driver::{HostState, name_processes};
use ocfkit_mocks::is_remembered;
use ocfkit_ocf::{Action, Op};
use ocfkit_sandbox::{HostObject, ObjectKind, Process};
use ocfkit_source::text::{file_name, list};

use crate::experiment::ExperimentRun;
use crate::failure::{Amend, NotPassed, RuleResult};
use crate::lab::RuleContext;

pub struct Footprint {
    /// The host after start.
    pub started: HostState,
    /// The same after the first monitor, by when what start only launched is there too.
    pub running: HostState,
    /// The last names of the files and attributes that come with start and go with stop.
    tokens: BTreeSet<String>,
}

/// So much of a resource as is there.
#[derive(Default)]
pub struct Parts {
    pub processes: Vec<Process>,
    pub holdings: Vec<HostObject>,
}

impl Footprint {
    pub fn of(control: &ExperimentRun) -> RuleResult<Self> {
        // A wrong answer to any other call leaves in sight what the resource consists of.
        let essential = [Action::Start, Action::Monitor, Action::Stop];
        let mut steps = essential
            .iter()
            .filter_map(|action| control.steps.iter().find(|it| it.call.action == *action));
        let late = control.steps.iter().find(|step| step.call.timed_out());
        if let Some(step) = late.or(steps.find(|step| !step.call.is_good())) {
            return NotPassed::blocked(
                &step.call.action,
                format!("{} fails in an undisturbed life", step.answered()?.action),
            );
        }
        let after = |action: &Action| {
            control
                .steps
                .iter()
                .find(|it| it.call.action == *action)
                .map(|it| it.sight.clone())
                .unwrap_or_default()
        };
        let [started, running, stopped] =
            [Op::Start.action(), &Action::Monitor, Op::Stop.action()].map(after);
        let passing = running
            .held
            .iter()
            .filter(|it| !stopped.held.iter().any(|left| left.is(it)));
        let tokens = passing
            .filter(|it| matches!(it.sort, ObjectKind::File | ObjectKind::Attribute))
            .map(|it| file_name(&it.name).into())
            .collect();
        Ok(Self {
            started,
            running,
            tokens,
        })
    }

    pub fn is_token(&self, holding: &HostObject) -> bool {
        matches!(holding.sort, ObjectKind::File | ObjectKind::Attribute)
            && self.tokens.contains(file_name(&holding.name))
    }

    /// Whether nothing of the resource is in sight.
    pub fn is_absent(&self, lab: &RuleContext, sight: &HostState) -> RuleResult<bool> {
        let may_run = !sight.processes.is_empty() && lab.need_processes().worked()?;
        Ok(!may_run && self.parts(lab, sight)?.is_empty())
    }

    /// The parts of the resource in a sight. A pid file is none, but for a resource with nothing else a state file is.
    ///
    /// The first call with a process in sight waits to learn which ones last, so invariants ask only on suspicion.
    pub fn parts(&self, lab: &RuleContext, sight: &HostState) -> RuleResult<Parts> {
        let processes = lab.of_lasting_programs(&sight.processes)?;
        let has_only_tokens = || -> RuleResult<bool> {
            Ok(
                !self.running.held.iter().any(|it| it.sort.is_kernel_state())
                    && !lab.need_processes().worked()?,
            )
        };
        let counts_tokens = sight.held.iter().any(|it| self.is_token(it)) && has_only_tokens()?;
        let counts = |it: &&HostObject| match it.sort {
            ObjectKind::Socket => !processes.is_empty(),
            ObjectKind::File | ObjectKind::Attribute => counts_tokens && self.is_token(it),
            _ => true,
        };
        Ok(Parts {
            holdings: sight.held.iter().filter(counts).cloned().collect(),
            processes,
        })
    }
}

impl Parts {
    pub fn is_empty(&self) -> bool {
        self.processes.is_empty() && self.holdings.is_empty()
    }

    /// Whether they serve nobody, and only make the agent think so. What a mock remembers stands for the real thing.
    pub fn are_tokens(&self) -> bool {
        self.processes.is_empty()
            && !self
                .holdings
                .iter()
                .any(|it| it.sort.is_kernel_state() || is_remembered(&it.name))
    }
}

impl std::fmt::Display for Parts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let leader = self
            .processes
            .get(..1)
            .map(|first| format!("the process {}", name_processes(first)));
        f.write_str(&list(
            leader
                .into_iter()
                .chain(self.holdings.iter().map(HostObject::to_string)),
        ))
    }
}
