//! Tries a piece of work the cheap way, and repeats exactly only what did not pass.
//!
//! A trial may take shortcuts, and waits for no call for long. No failure rests on one.

use ocfkit_findings::UnjudgedCause;

use super::rule_context::{RuleContext, RuleRun};
use super::run_mode::RunMode;
use crate::outcome::{NotPassed, RuleResult};

/// Which work may run with line markers on trial.
#[derive(Clone, Copy, PartialEq)]
pub enum Markers {
    Allowed,
    Forbidden,
}

impl RuleContext<'_> {
    /// Does the work on trial. Unless that passes, or was exact after all, does it again exactly.
    pub fn with_trial<T: Send>(
        &self,
        markers: Markers,
        work: impl Fn(&RuleContext) -> RuleResult<T> + Sync,
    ) -> RuleResult<T> {
        // On the real host, a call must not be cut short.
        if !self.agent.is_sandboxed() {
            return work(self);
        }
        let follows_lines =
            markers == Markers::Allowed && self.first_life_cycle.shortcuts.follows_lines;
        let mut trial = self.with_mode(RunMode::Trial { follows_lines }).run(&work);
        let was_cut_short = trial.was_cut_short();
        if !was_cut_short && (is_settled(&trial.result) || !trial.took_shortcuts()) {
            return self.absorb(trial);
        }
        log::debug!("a trial is repeated exactly");
        for transcript in &mut trial.transcripts {
            transcript.is_doubted = true;
        }
        self.keep_transcripts(std::mem::take(&mut trial.transcripts));

        let repeat = |mode| {
            let context = self.with_mode(mode);
            context.skipping(&trial.outer_variations).run(&work)
        };
        if !was_cut_short || self.check.fixture.script().is_none() {
            return self.absorb(repeat(RunMode::Exact));
        }
        // A long wait would take as long again in the second pass, so that runs at the same time.
        let workers = &self.check.workers;
        let (exact, _) = workers.join(|| repeat(RunMode::Exact), || repeat(RunMode::ForLines))?;
        self.absorb(exact)
    }
}

/// Whether the result accuses nobody.
fn is_settled<T>(result: &RuleResult<T>) -> bool {
    match result {
        Ok(_) | Err(NotPassed::Inapplicable(_) | NotPassed::LeftOut(_)) => true,
        // In real time, the same limit on waiting would run out.
        Err(other) => other.is_unjudged_for(UnjudgedCause::Time),
    }
}

impl<T> RuleRun<T> {
    fn was_cut_short(&self) -> bool {
        self.transcripts
            .iter()
            .any(|transcript| transcript.was_cut_short)
    }

    fn took_shortcuts(&self) -> bool {
        self.transcripts
            .iter()
            .any(|transcript| transcript.took_shortcuts())
    }
}
