//! Runs rules side by side, and says how far they have come.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use ocfkit_driver::Transcript;
use ocfkit_findings::UnjudgedCause;
use ocfkit_sandbox::interruption;

use super::tally::Tally;
use crate::context::{CheckContext, Markers, RuleContext, RuleRun};
use crate::disturbance::{InvariantJudge, Listener, Planner, PlayedDisturbances, search};
use crate::experiment::{Experiment, Recording};
use crate::outcome::{AttemptResult, Failure, NotPassed, RuleResult};
use crate::reporting::{FinishedRule, basic_failures};
use crate::rule::{Check, LEFT_OUT_BY_QUICK, Rule};

/// What has come before the rules that are to be run.
#[derive(Clone, Copy, Default)]
pub struct Earlier<'a> {
    pub transcripts: &'a [&'a Transcript],
    pub finished_rules: &'a [FinishedRule],
    pub played: Option<&'a RuleResult<PlayedDisturbances>>,
}

/// The disturbances, and what the invariants have made of them.
pub struct JudgedDisturbances {
    pub played: RuleRun<RuleResult<PlayedDisturbances>>,
    pub invariants: Vec<FinishedRule>,
}

pub struct Runner<'a> {
    pub check: &'a CheckContext<'a>,
    pub planner: &'a Planner,
    pub tally: Tally<'a>,
    pub call_count: AtomicUsize,
}

impl Runner<'_> {
    /// Those that have failed before begin first.
    pub fn in_starting_order(&self, rules: &[&'static Rule]) -> Vec<&'static Rule> {
        let known_ids = &self.check.options.known_ids;
        let mut ordered = rules.to_vec();
        ordered.sort_by_key(|rule| !known_ids.names_rule(rule.name));
        ordered
    }

    pub fn run_rules(
        &self,
        rules: &[&'static Rule],
        earlier: Earlier,
    ) -> Result<Vec<FinishedRule>> {
        let ordered = self.in_starting_order(rules);
        self.check
            .workers
            .map(ordered, |rule| self.run_rule(rule, earlier))
    }

    pub fn run_rule(&self, rule: &'static Rule, earlier: Earlier) -> FinishedRule {
        let context = RuleContext::new(self.check, earlier.transcripts);
        self.finish(rule, &context, |context| self.apply(rule, context, earlier))
    }

    /// Does the rest of a rule's work, and collects all that its context has recorded.
    fn finish(
        &self,
        rule: &'static Rule,
        context: &RuleContext,
        work: impl FnOnce(&RuleContext) -> RuleResult,
    ) -> FinishedRule {
        self.tally.begin(rule);
        let started_at = Instant::now();
        let mut run = self.credit_to(rule.name, context.run(work));
        // What was cut off may look like a pass, or like an action that does not work.
        if let Err(why) = interruption::check()
            && !matches!(run.result, Err(NotPassed::Failed(_)))
        {
            run.result = Err(NotPassed::Unjudged(why));
        }
        log::debug!(
            "rule {} ends as {:?} after {} calls and {} ms",
            rule.name,
            AttemptResult::from(&run.result),
            run.call_count(),
            started_at.elapsed().as_millis()
        );
        let finished = FinishedRule { rule, run };
        self.tally.end(&finished);
        finished
    }

    fn credit_to<T>(&self, maker: &'static str, mut run: RuleRun<T>) -> RuleRun<T> {
        for transcript in &mut run.transcripts {
            transcript.made_by_rule = maker;
        }
        self.call_count
            .fetch_add(run.call_count(), Ordering::Relaxed);
        run
    }

    fn apply(&self, rule: &Rule, context: &RuleContext, earlier: Earlier) -> RuleResult {
        match rule.check {
            Check::Stress(_) | Check::StressWhileStopped(_) | Check::Exploration(_)
                if context.options.quick =>
            {
                NotPassed::left_out(LEFT_OUT_BY_QUICK)
            }
            Check::Stress(_) | Check::StressWhileStopped(_) => {
                context.with_trial(Markers::Allowed, |trial| rule.run(trial))
            }
            Check::LifeCycle(_) | Check::EvenIfStartFails(_) => {
                context.with_trial(Markers::Forbidden, |trial| rule.run(trial))
            }
            Check::Invariant(invariant) => match earlier.played {
                Some(Ok(played)) => {
                    let plan = self.planner.plan(context)?;
                    played.judge(context, &InvariantJudge::new(context, invariant, &plan))
                }
                Some(Err(error)) => Err(error.clone()),
                None => NotPassed::left_out(LEFT_OUT_BY_QUICK),
            },
            Check::Exploration(_) => explore(rule, context, earlier.finished_rules),
            _ => rule.run(context),
        }
    }

    /// Makes the calls of a transcript again, with the agent as it is written.
    pub fn repeat_exactly(&self, transcript: &Transcript, maker: Option<&Rule>) -> Vec<Transcript> {
        // Only the calls matter here, and not how the work ends.
        let run = RuleContext::new(self.check, &[]).run(|context| match maker {
            // Only the rule itself knows what it did between the calls.
            Some(rule) if Experiment::from_replayable(transcript).is_none() => rule.run(context),
            _ => context.replay(transcript),
        });
        self.credit_to(transcript.made_by_rule, run).transcripts
    }

    /// Plays the disturbances once for all invariants. Each is judged as soon as it has been played,
    /// so that none waits for a slow one.
    pub fn judge_disturbances(&self, rules: &[&'static Rule]) -> Result<JudgedDisturbances> {
        let player = RuleContext::new(self.check, &[]);
        let plan = match self.planner.plan(&player) {
            Ok(plan) => plan,
            Err(error) => {
                let played = self.credit_to("", player.run(|_| Err(error)));
                let earlier = Earlier {
                    played: Some(&played.result),
                    ..Earlier::default()
                };
                let invariants = self.run_rules(rules, earlier)?;
                return Ok(JudgedDisturbances { played, invariants });
            }
        };
        let contexts: Vec<RuleContext> = rules
            .iter()
            .map(|_| RuleContext::new(self.check, &[]))
            .collect();
        let mut judges = Vec::new();
        for (&rule, context) in rules.iter().zip(&contexts) {
            if let Check::Invariant(invariant) = rule.check {
                judges.push((
                    rule,
                    context,
                    InvariantJudge::new(context, invariant, &plan),
                ));
            }
        }

        let judge_recording = |recording: &Recording| {
            for (rule, _, judge) in &judges {
                self.tally.announce(rule, &judge.judge(recording));
            }
        };
        let listener = Listener {
            count: &|count| self.tally.note_disturbances(count),
            judge: &judge_recording,
        };
        let play = |player: &RuleContext| search(player, &plan, listener);
        let judge_undisturbed = || {
            for (rule, _, judge) in &judges {
                self.tally.announce(rule, &judge.judge_undisturbed());
            }
        };
        let ((), played) = self
            .check
            .workers
            .join(judge_undisturbed, || player.run(play))?;
        let played = self.credit_to("", played);

        let mut invariants = Vec::new();
        for (rule, context, judge) in &judges {
            invariants.push(self.finish(rule, context, |context| match &played.result {
                Ok(played) => played.judge(context, judge),
                Err(error) => Err(error.clone()),
            }));
        }
        Ok(JudgedDisturbances { played, invariants })
    }
}

/// Looks past the failures of more basic rules, as far as those let it.
fn explore(rule: &Rule, context: &RuleContext, finished_rules: &[FinishedRule]) -> RuleResult {
    let known: Vec<Failure> = basic_failures(rule, finished_rules).cloned().collect();
    if known.iter().any(Failure::involves_timeout) {
        return NotPassed::left_out("each sequence would wait for the action that times out");
    }
    match context.knowing(&known, |context| rule.run(context)) {
        // Such a failure can lead to a state that ocfkit cannot take further.
        Err(NotPassed::Unjudged(why)) if !known.is_empty() && why.cause != UnjudgedCause::Host => {
            NotPassed::left_out(format!("a more basic rule fails, and then {}", why.reason))
        }
        result => result,
    }
}
