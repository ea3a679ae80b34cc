//! Decides when each rule that calls the agent runs, and runs those with a doubtful result again.

mod runner;
mod tally;

use std::mem::take;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use ocfkit_driver::{SessionOptions, Transcript};
use ocfkit_findings::{Obstacle, Subject, Unjudged, UnjudgedCause};
use ocfkit_ocf::Action;
use ocfkit_sandbox::interruption;

use self::runner::{Earlier, Runner};
use self::tally::Tally;
use crate::context::CheckContext;
use crate::disturbance::{Planner, PlayedDisturbances};
use crate::outcome::{Failure, NotPassed, RuleResult};
use crate::progress::Progress;
use crate::reporting::{FinishedRule, basic_failures, blocking_rules, findings, matrix};
use crate::rule::{Check, Rule};
use crate::rule_set::RuleSet;

/// The rules of one check, by what they must wait for.
#[derive(Default)]
struct RuleGroups {
    /// Those that make calls of their own, and that an exploring rule builds on.
    basic: Vec<&'static Rule>,
    exploring: Vec<&'static Rule>,
    /// The others that make calls of their own.
    independent: Vec<&'static Rule>,
    invariants: Vec<&'static Rule>,
    /// These wait for all others.
    judging_calls: Vec<&'static Rule>,
}

impl RuleGroups {
    fn new(rules: &[&'static Rule]) -> Self {
        let explores = |rule: &Rule| matches!(rule.check, Check::Exploration(_));
        let is_basic = |rule: &Rule| {
            let mut others = rules.iter();
            others.any(|other| explores(other) && other.builds_on(rule))
        };
        let mut groups = Self::default();
        for &rule in rules {
            let group = match rule.check {
                Check::Invariant(_) => &mut groups.invariants,
                Check::EarlierCalls(_) => &mut groups.judging_calls,
                Check::Exploration(_) => &mut groups.exploring,
                _ if is_basic(rule) => &mut groups.basic,
                _ => &mut groups.independent,
            };
            group.push(rule);
        }
        groups
    }
}

pub struct Scheduler<'a> {
    rule_set: &'a RuleSet,
    rules: &'a [&'static Rule],
    pub check: &'a CheckContext<'a>,
    runner: Runner<'a>,
    /// In the order of the rules.
    finished_rules: Vec<FinishedRule>,
    /// Those of the disturbances, and of cases that ran only so that there are calls to judge.
    other_transcripts: Vec<Transcript>,
    played: Option<RuleResult<PlayedDisturbances>>,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        rule_set: &'a RuleSet,
        rules: &'a [&'static Rule],
        check: &'a CheckContext<'a>,
        planner: &'a Planner,
        progress: Progress<'a>,
    ) -> Self {
        Self {
            rule_set,
            rules,
            check,
            runner: Runner {
                check,
                planner,
                tally: Tally::new(rules, progress),
                call_count: AtomicUsize::new(0),
            },
            finished_rules: Vec::new(),
            other_transcripts: Vec::new(),
            played: None,
        }
    }

    pub fn finished_rules(&self) -> &[FinishedRule] {
        &self.finished_rules
    }

    pub fn transcripts(&self) -> Vec<&Transcript> {
        self.transcripts_of(|_| true)
    }

    /// Those of the first life cycle and the disturbances, and of the chosen rules.
    fn transcripts_of(&self, is_chosen: impl Fn(&Rule) -> bool) -> Vec<&Transcript> {
        let mut all = vec![&self.check.first_life_cycle.transcript];
        for finished in &self.finished_rules {
            if is_chosen(finished.rule) {
                all.extend(&finished.run.transcripts);
            }
        }
        all.extend(&self.other_transcripts);
        all
    }

    pub fn run(&mut self) -> Result<()> {
        let groups = RuleGroups::new(self.rules);
        if !groups.judging_calls.is_empty()
            && groups.basic.is_empty()
            && groups.independent.is_empty()
        {
            self.make_calls_to_judge()?;
        }
        self.run_side_by_side(&groups)?;
        self.repeat_doubtful(&[groups.basic, groups.independent].concat())?;
        self.repeat_doubtful(&groups.invariants)?;

        self.run_rules(&groups.judging_calls)?;
        self.repeat_doubtful(&groups.judging_calls)?;
        self.confirm_exactly(&groups.judging_calls)?;

        let mut postponed = groups.exploring.clone();
        postponed.retain(|rule| self.finished(rule).is_none());
        self.run_rules(&postponed)?;
        self.repeat_doubtful(&groups.exploring)
    }

    fn finished(&self, rule: &Rule) -> Option<&FinishedRule> {
        let mut all = self.finished_rules.iter();
        all.find(|finished| finished.rule.name == rule.name)
    }

    /// A rule's new result replaces its old one.
    fn enter(&mut self, results: Vec<FinishedRule>) {
        for result in results {
            let name = result.rule.name;
            self.finished_rules
                .retain(|finished| finished.rule.name != name);
            self.finished_rules.push(result);
        }
        let rules = self.rules;
        self.finished_rules
            .sort_by_key(|finished| position_among(rules, finished.rule));
    }

    /// All that depends on nothing else runs at once, so that the waits overlap.
    fn run_side_by_side(&mut self, groups: &RuleGroups) -> Result<()> {
        let workers = &self.check.workers;
        let run_own_calls = || self.run_own_calls(groups);
        let needs_disturbances = !groups.invariants.is_empty() && !self.check.options.quick;
        let judge_disturbances =
            || needs_disturbances.then(|| self.runner.judge_disturbances(&groups.invariants));
        let (judged, own_calls) = workers.join(judge_disturbances, run_own_calls)?;

        self.enter(own_calls?);
        let Some(judged) = judged.transpose()? else {
            return self.run_rules(&groups.invariants);
        };
        self.enter(judged.invariants);
        self.played = Some(judged.played.result);
        self.other_transcripts.extend(judged.played.transcripts);
        Ok(())
    }

    /// Whichever basic rule ends last goes on with the exploration, so that it waits for no others.
    fn run_own_calls(&self, groups: &RuleGroups) -> Result<Vec<FinishedRule>> {
        if groups.basic.is_empty() {
            let rules = [&groups.independent[..], &groups.exploring].concat();
            return self.runner.run_rules(&rules, Earlier::default());
        }
        let finished_basic = Mutex::new(Vec::new());
        let rules = [&groups.basic[..], &groups.independent].concat();
        let results = self
            .check
            .workers
            .map(self.runner.in_starting_order(&rules), |rule| {
                let finished = self.runner.run_rule(rule, Earlier::default());
                if groups.basic.iter().all(|basic| basic.name != rule.name) {
                    return Ok(vec![finished]);
                }
                let mut so_far = finished_basic
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner);
                so_far.push(finished);
                if so_far.len() < groups.basic.len() {
                    return Ok(Vec::new());
                }
                self.explore_after(take(&mut *so_far), &groups.exploring)
            })?;
        let mut finished_rules = Vec::new();
        for result in results {
            finished_rules.extend(result?);
        }
        Ok(finished_rules)
    }

    /// Adds the exploration to the basic rules. It is postponed if one of those must run again.
    fn explore_after(
        &self,
        mut finished_rules: Vec<FinishedRule>,
        exploring: &[&'static Rule],
    ) -> Result<Vec<FinishedRule>> {
        let is_doubtful = |finished| self.is_doubtful(finished, &finished_rules);
        if finished_rules.iter().any(is_doubtful) {
            return Ok(finished_rules);
        }
        // They have ended in any order, and the exploration must not depend on that.
        finished_rules.sort_by_key(|finished| position_among(self.rules, finished.rule));
        let earlier = Earlier {
            finished_rules: &finished_rules,
            ..Earlier::default()
        };
        let explored = self.runner.run_rules(exploring, earlier)?;
        finished_rules.extend(explored);
        Ok(finished_rules)
    }

    /// The calls that may be judged. An exploration's are not, since they depend on its time.
    fn transcripts_to_judge(&self) -> Vec<&Transcript> {
        self.transcripts_of(|rule| rule.is_sequence() || rule.is_invariant())
    }

    fn run_rules(&mut self, rules: &[&'static Rule]) -> Result<()> {
        let results = self.run_on(rules, &self.transcripts_to_judge())?;
        self.enter(results);
        Ok(())
    }

    fn run_on(
        &self,
        rules: &[&'static Rule],
        transcripts: &[&Transcript],
    ) -> Result<Vec<FinishedRule>> {
        let earlier = Earlier {
            transcripts,
            finished_rules: &self.finished_rules,
            played: self.played.as_ref(),
        };
        self.runner.run_rules(rules, earlier)
    }

    /// Runs the rules about the life cycle, and keeps only their calls.
    fn make_calls_to_judge(&mut self) -> Result<()> {
        let rules: Vec<&Rule> = self
            .rule_set
            .rules()
            .filter(|rule| matches!(rule.check, Check::LifeCycle(_)))
            .collect();
        for finished in self.run_on(&rules, &[])? {
            self.other_transcripts.extend(finished.run.transcripts);
        }
        Ok(())
    }

    /// Where a rule has found fault with a call that took shortcuts, that call is made again
    /// exactly, and the rule then judges only exact calls.
    fn confirm_exactly(&mut self, rules: &[&'static Rule]) -> Result<()> {
        let mut rules_to_repeat = Vec::new();
        let mut suspects: Vec<&Transcript> = Vec::new();
        for finished in rules.iter().filter_map(|rule| self.finished(rule)) {
            let transcripts = finished
                .failures()
                .iter()
                .map(|failure| &failure.transcript);
            let count_before = suspects.len();
            suspects.extend(transcripts.filter(|transcript| transcript.took_shortcuts()));
            if suspects.len() > count_before {
                rules_to_repeat.push(finished.rule);
            }
        }
        let repeated = self.check.workers.map(suspects, |transcript| {
            let maker = self.rule_set.rule_of(transcript.made_by_rule);
            self.runner.repeat_exactly(transcript, maker)
        })?;
        for transcripts in repeated {
            self.other_transcripts.extend(transcripts);
        }

        let mut exact = self.transcripts_to_judge();
        exact.retain(|transcript| !transcript.took_shortcuts());
        let results = self.run_on(&rules_to_repeat, &exact)?;
        self.enter(results);
        Ok(())
    }

    /// A doubtful result counts only if it comes again when our own cases no longer crowd the
    /// machine.
    fn repeat_doubtful(&mut self, rules: &[&'static Rule]) -> Result<()> {
        let mut doubtful = rules.to_vec();
        doubtful.retain(|rule| {
            self.finished(rule)
                .is_some_and(|finished| self.is_doubtful(finished, &self.finished_rules))
        });
        for rule in &doubtful {
            log::debug!(
                "rule {} runs again, since a busy host may explain its result",
                rule.name
            );
        }
        self.run_rules(&doubtful)
    }

    fn is_doubtful(&self, finished: &FinishedRule, others: &[FinishedRule]) -> bool {
        if interruption::has_happened() {
            return false;
        }
        match &finished.run.result {
            Err(NotPassed::Failed(failures)) => {
                let was_crowded = failures
                    .unjudged
                    .as_ref()
                    .is_some_and(|why| why.cause == UnjudgedCause::Host);
                let timed_out = failures
                    .all()
                    .iter()
                    .any(Failure::involves_doubtful_timeout);
                // Where a more basic rule has confirmed a timeout, the host is not to blame for one
                // more.
                let is_confirmed =
                    basic_failures(finished.rule, others).any(Failure::involves_timeout);
                was_crowded || (timed_out && !is_confirmed)
            }
            Err(NotPassed::Blocked { by, .. }) => {
                !self.check.first_life_cycle.hanging.contains(by)
                    && blocking_rules(finished.rule, by, others).is_empty()
            }
            Err(other) => other.is_unjudged_for(UnjudgedCause::Host),
            Ok(()) => false,
        }
    }

    /// Enters all that the rules have found.
    pub fn report(&self, subject: &mut Subject) -> Result<()> {
        let first_life_cycle = self.check.first_life_cycle;
        let findings = findings::from_finished_rules(&self.finished_rules, self.check)?;
        subject.results.extend(findings.all);
        subject.calls =
            self.runner.call_count.load(Ordering::Relaxed) + first_life_cycle.calls().count();
        for finished in &self.finished_rules {
            if let Some(remark) = &finished.run.remark
                && finished.run.result.is_ok()
            {
                subject.notes.push(remark.clone());
            }
        }
        subject.notes.extend_from_slice(&first_life_cycle.notes);
        if let Some(Ok(played)) = &self.played {
            let notes = played.notes(&subject.results);
            subject.notes.extend(notes);
            subject.agent.disturbances = played.names_played();
        }
        if first_life_cycle.starts && !first_life_cycle.serves {
            self.report_that_it_never_serves(subject);
        }
        match &first_life_cycle.obstacle {
            Some(why) => subject.obstacle = Some(self.describe_obstacle(why)),
            None => {
                subject.agent.matrix = matrix::build(&self.transcripts(), &findings.blamed_cells)
            }
        }
        Ok(())
    }

    /// The rules have gone by monitor alone, which is not green unless one of them says why.
    fn report_that_it_never_serves(&self, subject: &mut Subject) {
        let fact = "start does not leave the resource serving";
        let mut failures = self.finished_rules.iter().flat_map(FinishedRule::failures);
        if failures.any(|failure| failure.blamed_action == Some(Action::Start)) {
            subject.notes.push(format!(
                "{fact}, so the other rules do not ask the --serves command"
            ));
        } else {
            subject.obstacle = Some(Obstacle::new(format!(
                "{fact}, and no rule in this run says why"
            )));
        }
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

fn position_among(rules: &[&Rule], wanted: &Rule) -> Option<usize> {
    rules.iter().position(|rule| rule.name == wanted.name)
}
