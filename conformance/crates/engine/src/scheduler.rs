//! Runs the rules that call the agent, in stages, and those with a doubtful result again.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use ocfkit_driver::{SessionOptions, Transcript};
use ocfkit_findings::{Obstacle, Subject, Unjudged, UnjudgedCause};

use crate::context::{CheckContext, RuleContext, RuleRun};
use crate::disturbance::{Planner, PlayedDisturbances};
use crate::outcome::{AttemptResult, Failure, NotPassed, RuleResult};
use crate::reporting::{FinishedRule, basic_failures, blocking_rules, findings, matrix};
use crate::rule::{Check, Rule};
use crate::rule_set::RuleSet;

const LEFT_OUT_BY_QUICK: &str = "--quick leaves it out";

/// Is told what is going on.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// The rules of one stage run side by side, after those of the stages before.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    OwnCalls,
    Invariants,
    EarlierCalls,
    Exploration,
}

impl Stage {
    const ALL: [Self; 4] = [
        Self::OwnCalls,
        Self::Invariants,
        Self::EarlierCalls,
        Self::Exploration,
    ];

    fn from_rule(rule: &Rule) -> Self {
        match rule.check {
            Check::Invariant(_) => Self::Invariants,
            Check::EarlierCalls(_) => Self::EarlierCalls,
            Check::Exploration(_) => Self::Exploration,
            _ => Self::OwnCalls,
        }
    }

    fn select(self, rules: &[&'static Rule]) -> Vec<&'static Rule> {
        rules
            .iter()
            .copied()
            .filter(|rule| Self::from_rule(rule) == self)
            .collect()
    }
}

pub struct Scheduler<'a> {
    rule_set: &'a RuleSet,
    pub check: &'a CheckContext<'a>,
    planner: &'a Planner,
    progress: Progress<'a>,
    /// In the order of the rules.
    finished_rules: Vec<FinishedRule>,
    /// Those of the disturbances, and of rules that ran only so that there are calls to judge.
    other_transcripts: Vec<Transcript>,
    played: Option<RuleResult<PlayedDisturbances>>,
    call_count: AtomicUsize,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        rule_set: &'a RuleSet,
        check: &'a CheckContext<'a>,
        planner: &'a Planner,
        progress: Progress<'a>,
    ) -> Self {
        Self {
            rule_set,
            check,
            planner,
            progress,
            finished_rules: Vec::new(),
            other_transcripts: Vec::new(),
            played: None,
            call_count: AtomicUsize::new(0),
        }
    }

    pub fn finished_rules(&self) -> &[FinishedRule] {
        &self.finished_rules
    }

    pub fn transcripts(&self) -> Vec<&Transcript> {
        let mut all = vec![&self.check.first_life_cycle.transcript];
        for finished in &self.finished_rules {
            all.extend(&finished.run.transcripts);
        }
        all.extend(&self.other_transcripts);
        all
    }

    pub fn run(&mut self, rules: &[&'static Rule]) -> Result<()> {
        let has_rules_in = |stage: Stage| !stage.select(rules).is_empty();
        if has_rules_in(Stage::EarlierCalls) && !has_rules_in(Stage::OwnCalls) {
            self.make_calls_to_judge()?;
        }
        let needs_disturbances = has_rules_in(Stage::Invariants) && !self.check.options.quick;
        for stage in Stage::ALL {
            let stage_rules = stage.select(rules);
            let finished_rules = if stage == Stage::OwnCalls && needs_disturbances {
                self.run_beside_disturbances(&stage_rules)?
            } else {
                self.run_in_parallel(&stage_rules)?
            };
            self.finished_rules.extend(finished_rules);
            self.repeat_doubtful(stage_rules)?;
            self.finished_rules.sort_by_key(|finished| {
                rules
                    .iter()
                    .position(|rule| rule.name == finished.rule.name)
            });
        }
        Ok(())
    }

    /// Runs the rules about the life cycle, and keeps only their calls.
    fn make_calls_to_judge(&mut self) -> Result<()> {
        let rules: Vec<&Rule> = self
            .rule_set
            .rules()
            .filter(|rule| matches!(rule.check, Check::LifeCycle(_)))
            .collect();
        for finished in self.run_in_parallel(&rules)? {
            self.other_transcripts.extend(finished.run.transcripts);
        }
        Ok(())
    }

    /// A doubtful result counts only if it comes again when our own cases no longer crowd the
    /// machine.
    fn repeat_doubtful(&mut self, mut rules: Vec<&'static Rule>) -> Result<()> {
        rules.retain(|rule| {
            self.finished_rules
                .iter()
                .any(|finished| finished.rule.name == rule.name && self.is_doubtful(finished))
        });
        for rule in &rules {
            log::debug!(
                "rule {} runs again, since a busy host may explain its result",
                rule.name
            );
        }
        let repeated = self.run_in_parallel(&rules)?;
        self.finished_rules
            .retain(|finished| rules.iter().all(|rule| rule.name != finished.rule.name));
        self.finished_rules.extend(repeated);
        Ok(())
    }

    fn is_doubtful(&self, finished: &FinishedRule) -> bool {
        match &finished.run.result {
            Err(NotPassed::Failed(failures)) => {
                let was_crowded = failures
                    .unjudged
                    .as_ref()
                    .is_some_and(|why| why.cause == UnjudgedCause::Host);
                let timed_out = failures.all().iter().any(Failure::involves_timeout);
                // Where a more basic rule has confirmed a timeout, the host is not to blame for one
                // more.
                let is_confirmed = basic_failures(finished.rule, &self.finished_rules)
                    .any(Failure::involves_timeout);
                was_crowded || (timed_out && !is_confirmed)
            }
            Err(NotPassed::Blocked { by, .. }) => {
                !self.check.first_life_cycle.hanging.contains(by)
                    && blocking_rules(finished.rule, by, &self.finished_rules).is_empty()
            }
            Err(other) => other.is_unjudged_for(UnjudgedCause::Host),
            Ok(()) => false,
        }
    }

    /// Gives `work` a context of its own. `maker` is the rule that its transcripts are credited to.
    fn run_in_context<T>(
        &self,
        earlier: &[&Transcript],
        maker: &'static str,
        work: impl FnOnce(&RuleContext) -> T,
    ) -> RuleRun<T> {
        let mut run = RuleContext::new(self.check, earlier).run(work);
        for transcript in &mut run.transcripts {
            transcript.made_by_rule = maker;
        }
        self.call_count
            .fetch_add(run.call_count(), Ordering::Relaxed);
        run
    }

    fn run_in_parallel(&self, rules: &[&'static Rule]) -> Result<Vec<FinishedRule>> {
        let earlier = self.transcripts();
        let next_number = AtomicUsize::new(1);
        self.check.workers.map(rules, |&rule| {
            log::debug!("rule {} begins", rule.name);
            let started_at = Instant::now();
            let run =
                self.run_in_context(&earlier, rule.name, |context| self.run_rule(rule, context));
            log::debug!(
                "rule {} ends as {:?} after {} calls and {} ms",
                rule.name,
                AttemptResult::from(&run.result),
                run.call_count(),
                started_at.elapsed().as_millis()
            );
            let number = next_number.fetch_add(1, Ordering::Relaxed);
            (self.progress)(&format!("{number}/{} {}", rules.len(), rule.name));
            FinishedRule { rule, run }
        })
    }

    /// The disturbances are played once for all invariants, in the time that other rules spend
    /// waiting.
    fn run_beside_disturbances(&mut self, rules: &[&'static Rule]) -> Result<Vec<FinishedRule>> {
        let play_disturbances = |context: &RuleContext| {
            let plan = self.planner.plan(context)?;
            PlayedDisturbances::play_budget(context, plan, self.progress)
        };
        let (finished_rules, played) = self.check.workers.join(
            || self.run_in_parallel(rules),
            || self.run_in_context(&[], "", play_disturbances),
        )?;
        self.played = Some(played.result);
        self.other_transcripts.extend(played.transcripts);
        finished_rules
    }

    fn run_rule(&self, rule: &Rule, context: &RuleContext) -> RuleResult {
        match rule.check {
            Check::Stress(_) | Check::Exploration(_) if context.options.quick => {
                NotPassed::left_out(LEFT_OUT_BY_QUICK)
            }
            Check::Invariant(invariant) => match &self.played {
                Some(Ok(played)) => played.judge(context, invariant),
                Some(Err(error)) => Err(error.clone()),
                None => NotPassed::left_out(LEFT_OUT_BY_QUICK),
            },
            Check::Exploration(_) => self.explore(rule, context),
            _ => rule.run(context),
        }
    }

    /// Looks past the failures of more basic rules, as far as those let it.
    fn explore(&self, rule: &Rule, context: &RuleContext) -> RuleResult {
        let known = self.check.basic_failures.get_or_init(|| {
            basic_failures(rule, &self.finished_rules)
                .cloned()
                .collect()
        });
        if known.iter().any(Failure::involves_timeout) {
            return NotPassed::left_out("each sequence would wait for the action that times out");
        }
        match rule.run(context) {
            // Such a failure can lead to a state that ocfkit cannot take further.
            Err(NotPassed::Unjudged(why))
                if !known.is_empty() && why.cause != UnjudgedCause::Host =>
            {
                NotPassed::left_out(format!("a more basic rule fails, and then {}", why.reason))
            }
            result => result,
        }
    }

    /// Enters all that the rules have found.
    pub fn report(&self, subject: &mut Subject) -> Result<()> {
        let first_life_cycle = self.check.first_life_cycle;
        let findings = findings::from_finished_rules(&self.finished_rules, self.check)?;
        subject.results.extend(findings.all);
        subject.calls = self.call_count.load(Ordering::Relaxed) + first_life_cycle.calls().count();
        for finished in &self.finished_rules {
            if let Some(remark) = &finished.run.remark
                && finished.run.result.is_ok()
            {
                subject.notes.push(remark.clone());
            }
        }
        subject.notes.extend_from_slice(&first_life_cycle.notes);
        if let Some(Ok(played)) = &self.played {
            let notes = played.notes(self.check.options.deep, &subject.results);
            subject.notes.extend(notes);
            subject.agent.disturbances = played.names_played();
        }
        match &first_life_cycle.obstacle {
            Some(why) => subject.obstacle = Some(self.describe_obstacle(why)),
            None => {
                subject.agent.matrix = matrix::build(&self.transcripts(), &findings.blamed_cells)
            }
        }
        Ok(())
    }

    fn describe_obstacle(&self, why: &Unjudged) -> Obstacle {
        let fixture = self.check.fixture;
        let mut transcript = self.check.first_life_cycle.transcript.clone();
        // A host that is overloaded, or a wait that ran out, would only take as long again.
        if why.cause == UnjudgedCause::Subject {
            let options = SessionOptions {
                hanging_actions: &[],
                ..self.check.session_options()
            };
            transcript.find_lines(fixture, options);
        }
        let last_call = transcript.calls().next_back();
        Obstacle {
            message: why.reason.clone(),
            calls: transcript.reported_steps(transcript.entries.len(), &fixture.settings.secrets()),
            location: last_call.and_then(|(_, call)| fixture.locate_call(call)),
            cause: Some(why.cause),
        }
    }
}
