//! Checks the data between the steps of the standard stories, and reports on it at the end.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ocfkit_cluster::{ClusterStatus, DataOperation};
use ocfkit_findings::history::{History, StoryWrites};
use ocfkit_findings::{EventKind, Finding, RuleInfo, Subject, UnjudgedCause};
use ocfkit_ocf::duration;
use ocfkit_settings::DataCommands;

use super::analysis::{check_single_writer, compare_copies, explain_losses, find_no_op_writer};
use super::log::DataLog;
use super::rules::{
    DATA_RULES, NO_LOSS, ONE_WRITER, REPLICA_RULES, REQUIRED_STORIES, TAKES_WRITES,
};
use super::workload::Workload;
use crate::rules::Violation;
use crate::step_runner::{Abort, StepRunner};
use crate::timeline::NO_NODE;

/// Enough for a start, a few monitors, and a promotion that follows from their scores.
const GRACE_PERIOD: Duration = Duration::from_secs(4);

/// What is done about the data after a step.
#[derive(Clone, Copy)]
pub enum DataCheck {
    Skip,
    /// Wait for the copies to agree, and look for lost writes. A planned change may lose none.
    Compare {
        is_planned: bool,
    },
    /// Let the writes go on for this long, and then read each copy.
    KeepWriting(Duration),
    /// Give the cluster time to act or not. An instance that refuses to start is no failure.
    WaitForQuiet,
}

/// The story that a step belongs to, and the check that follows it.
pub struct StepPlan {
    pub story: &'static str,
    pub check: DataCheck,
}

/// How the data of a scenario is to be checked.
pub struct DataPlan<'a> {
    pub commands: &'a DataCommands,
    pub resource: &'a str,
    /// How long the copies may take to agree.
    pub timeout: Duration,
    /// One for each step of the scenario.
    pub steps: Vec<StepPlan>,
}

struct StoryViolation {
    story: String,
    violation: Violation,
}

/// Carries out a [`DataPlan`], and collects the violations.
pub struct DataChecker<'a> {
    plan: DataPlan<'a>,
    workload: Workload,
    nodes_with_clients: BTreeSet<String>,
    /// The stories so far, with their figures for the report.
    stories: Vec<StoryWrites>,
    violations: Vec<StoryViolation>,
    /// Until a comparison has succeeded, a failure may be the fault of the user's commands.
    have_commands_worked: bool,
}

impl<'a> DataChecker<'a> {
    pub fn new(plan: DataPlan<'a>, workload: Workload) -> Self {
        Self {
            plan,
            workload,
            nodes_with_clients: BTreeSet::new(),
            stories: Vec::new(),
            violations: Vec::new(),
            have_commands_worked: false,
        }
    }

    pub fn before_step(&mut self, index: usize, runner: &mut StepRunner) -> Result<(), Abort> {
        let story = self.plan.steps[index].story;
        if self.stories.last().is_none_or(|last| last.name != story) {
            let now = self.workload.now();
            self.end_story(now);
            self.stories.push(StoryWrites {
                name: story.into(),
                from: now,
                to: now,
                acknowledged: 0,
                lost: None,
                outage: 0.0,
            });
        }
        self.start_missing_clients(runner)
    }

    fn end_story(&mut self, at: f64) {
        if let Some(story) = self.stories.last_mut() {
            story.to = at;
        }
    }

    /// Starts a writer and a reader on each member that has power and lacks them.
    pub fn start_missing_clients(&mut self, runner: &mut StepRunner) -> Result<(), Abort> {
        let commands = self.plan.commands;
        let variables = &runner.scenario.variables;
        let cluster = &mut runner.observer.cluster;
        self.nodes_with_clients.retain(|node| cluster.is_on(node));
        for node in &runner.scenario.nodes {
            if cluster.is_on(node) && self.nodes_with_clients.insert(node.clone()) {
                cluster.spawn_client(node, DataOperation::Write, &commands.write, variables)?;
                cluster.spawn_client(node, DataOperation::Read, &commands.read, variables)?;
            }
        }
        Ok(())
    }

    pub fn after_step(&mut self, index: usize, runner: &mut StepRunner) -> Result<(), Abort> {
        let StepPlan { story, check } = self.plan.steps[index];
        match check {
            DataCheck::Skip => Ok(()),
            DataCheck::Compare { is_planned } => self.look_for_losses(story, is_planned, runner),
            DataCheck::KeepWriting(time) => self.keep_writing(time, runner),
            DataCheck::WaitForQuiet => self.wait_for_quiet(runner),
        }
    }

    fn keep_writing(&self, time: Duration, runner: &mut StepRunner) -> Result<(), Abort> {
        let started_at = Instant::now();
        let end = self.workload.now() + time.as_secs_f64();
        let has_been_read = |node: &String| self.workload.log().last_read(node, end).is_some();
        while !self.nodes_with_clients.iter().all(has_been_read)
            && started_at.elapsed() < time + GRACE_PERIOD
        {
            runner.observer.poll()?;
            runner.check_invariants()?;
        }
        Ok(())
    }

    fn wait_for_quiet(&self, runner: &mut StepRunner) -> Result<(), Abort> {
        let started_at = Instant::now();
        loop {
            let observer = &mut runner.observer;
            let is_quiet =
                !observer.is_busy() && observer.last_activity.elapsed() >= GRACE_PERIOD / 2;
            let waited = started_at.elapsed();
            if waited >= GRACE_PERIOD && (is_quiet || waited >= self.plan.timeout) {
                return Ok(());
            }
            observer.poll()?;
            observer.recent.give_up_reason = None;
            runner.check_invariants()?;
        }
    }

    fn compare_now(&self, since: f64, status: &ClusterStatus) -> Result<Vec<u32>, Violation> {
        let resource = self.plan.resource;
        let log = self.workload.log();
        let primaries = if log.has_roles {
            status.promoted.get(resource)
        } else {
            status.running.get(resource)
        };
        let Some(primary) = primaries.and_then(BTreeSet::first) else {
            let message = "no instance is promoted".into();
            return Err(Violation::new(&TAKES_WRITES, message));
        };
        let running = status.running.get(resource).into_iter().flatten();
        let replicas: Vec<String> = running.filter(|node| *node != primary).cloned().collect();
        compare_copies(&log, since, primary, &replicas)
    }

    /// Waits until the copies agree, and returns the acknowledged values that they newly lack.
    fn await_agreement(&mut self, story: &str, runner: &mut StepRunner) -> Result<Vec<u32>, Abort> {
        let started_at = Instant::now();
        let since = self.workload.now();
        let mut violation = loop {
            runner.observer.poll()?;
            runner.check_invariants()?;
            match self.compare_now(since, &runner.observer.status) {
                Ok(lost) => return Ok(lost),
                Err(violation) if started_at.elapsed() >= self.plan.timeout => break violation,
                Err(_) => {}
            }
        };
        if !self.have_commands_worked && violation.breaks(&TAKES_WRITES) {
            let unjudged = UnjudgedCause::Settings.because(violation.message);
            return Err(Abort::Unjudged(unjudged));
        }
        let timeout = duration::format(self.plan.timeout);
        violation.message = format!("after {timeout}, {}", violation.message);
        self.violations.push(StoryViolation {
            story: story.into(),
            violation: violation.clone(),
        });
        Err(Abort::Violation(violation))
    }

    fn look_for_losses(
        &mut self,
        story: &str,
        is_planned: bool,
        runner: &mut StepRunner,
    ) -> Result<(), Abort> {
        let lost = self.await_agreement(story, runner)?;
        let mut log = self.workload.log();
        if !self.have_commands_worked
            && let Some(node) = find_no_op_writer(&log)
        {
            let unjudged =
                UnjudgedCause::Settings.because(DataCommands::explain_write_stores_nothing(node));
            return Err(Abort::Unjudged(unjudged));
        }
        self.have_commands_worked = true;
        for violation in explain_losses(&log, &lost, is_planned) {
            let text = violation.message.clone();
            let timeline = &mut runner.observer.timeline;
            timeline.record_failure(Instant::now(), NO_NODE, EventKind::Data, text);
            self.violations.push(StoryViolation {
                story: story.into(),
                violation,
            });
        }
        if let Some(current) = self.stories.last_mut() {
            *current.lost.get_or_insert(0) += lost.len();
        }
        log.lost.extend(lost);
        Ok(())
    }

    /// Adds the history to the subject, and the findings of each data rule.
    pub fn report(mut self, subject: &mut Subject, abort: Option<&Abort>) {
        let end = self.workload.now();
        self.end_story(end);
        let log = self.workload.log();
        let acknowledgements = log.acknowledgement_times();
        let are_writes_trusted =
            self.have_commands_worked || !matches!(abort, Some(Abort::Unjudged(_)));
        for story in &mut self.stories {
            measure_availability(story, &acknowledgements);
            if are_writes_trusted
                && let Some(violation) = check_single_writer(&log, story.from..story.to)
            {
                self.violations.push(StoryViolation {
                    story: story.name.clone(),
                    violation,
                });
            }
        }
        for rule in &DATA_RULES {
            subject.results.extend(self.findings_for(rule, &log, abort));
        }
        if !log.lost.is_empty() {
            let note = self.loss_note(log.lost.len(), acknowledgements.len());
            subject.notes.push(note);
        }
        subject.cluster.history = Some(History {
            stories: self.stories,
            roles: log.role_history(end),
            writes: log.bursts(),
        });
    }

    fn findings_for(&self, rule: &RuleInfo, log: &DataLog, abort: Option<&Abort>) -> Vec<Finding> {
        if rule.name == NO_LOSS.name && !self.plan.commands.promises_no_loss {
            return vec![rule.inapplicable("--no-loss is not given")];
        }
        let failures = self.failures_of(rule);
        if !failures.is_empty() {
            return failures;
        }
        if !log.has_roles && REPLICA_RULES.contains(&rule.name) {
            return vec![rule.inapplicable("it has no roles")];
        }
        vec![match abort {
            None if log.has_roles && self.lacks_required_story(rule) => {
                rule.skip("the story that tests it is left out")
            }
            None => rule.pass(),
            Some(Abort::Unjudged(unjudged)) => rule.unjudged(unjudged.clone()),
            Some(_) => rule.skip("an earlier step failed"),
        }]
    }

    fn failures_of(&self, rule: &RuleInfo) -> Vec<Finding> {
        let mut failures: Vec<Finding> = Vec::new();
        for StoryViolation { story, violation } in &self.violations {
            if !violation.breaks(rule) {
                continue;
            }
            let message = format!("in {story}, {}", violation.message);
            let mut failure = rule.fail(message).with_id_parts([story]);
            failure.key = story.clone();
            // An instance that wrongly takes writes does so in story after story.
            if rule.name == ONE_WRITER.name
                && let Some(first) = failures.first()
            {
                failure.same_cause_as = Some(first.id.clone());
            }
            failures.push(failure);
        }
        failures
    }

    fn lacks_required_story(&self, rule: &RuleInfo) -> bool {
        let has_run = |name: &str| self.stories.iter().any(|story| story.name == name);
        REQUIRED_STORIES
            .iter()
            .any(|(rule_name, story)| *rule_name == rule.name && !has_run(story))
    }

    fn loss_note(&self, lost: usize, acknowledged: usize) -> String {
        let mut note = format!("it lost {lost} of {acknowledged} acknowledged writes");
        let mut violations = self.violations.iter().map(|found| &found.violation);
        if !self.plan.commands.promises_no_loss
            && violations.all(|violation| violation.breaks(&NO_LOSS))
        {
            note += ", as asynchronous replication allows";
        }
        note
    }
}

/// Sets how many writes a story saw acknowledged, and its longest time without one.
fn measure_availability(story: &mut StoryWrites, acknowledgements: &[f64]) {
    let first = acknowledgements.partition_point(|time| *time < story.from);
    let end = acknowledgements.partition_point(|time| *time < story.to);
    // An outage may begin before the story, or last to its end.
    let mut times = acknowledgements[first.saturating_sub(1)..end].to_vec();
    times.push(story.to);
    let gaps = times.windows(2).map(|pair| pair[1] - pair[0]);
    let longest_gap = gaps.fold(0.0, f64::max);
    story.acknowledged = end - first;
    story.outage = (longest_gap * 1000.0).round() / 1000.0;
}
