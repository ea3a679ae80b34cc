//! Runs a scenario from power-on to its findings.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ocfkit_cluster::Cluster;
use ocfkit_findings::{EventKind, Finding, Obstacle, Outcome, Scrubber, Selection, Subject};
use ocfkit_settings::installed;
use ocfkit_source::text::{count, list};
use toml::Spanned;

use crate::data::checker::{DataChecker, DataPlan};
use crate::data::rules::NON_ABORTING_RULES;
use crate::data::workload::Workload;
use crate::observer::{ClusterObserver, RecentActivity};
use crate::options::{HoldCallback, NodeShell, RunOptions};
use crate::rules::{CLUSTER_INVARIANTS, STEP_RULE};
use crate::scenario::{ParsedFile, Scenario};
use crate::step::Step;
use crate::step_runner::{Abort, StepRunner};
use crate::timeline::NO_NODE;

/// Runs the scenario, and returns the findings that the selection keeps.
pub fn run(scenario: &Scenario, options: &RunOptions, selection: &Selection) -> Result<Subject> {
    let mut subject = run_unfiltered(scenario, options, None)?;
    apply_selection(&mut subject, selection);
    Ok(subject)
}

/// If the selection hides the failure that ended the scenario, the subject still does not pass.
pub(crate) fn apply_selection(subject: &mut Subject, selection: &Selection) {
    let hidden_failure = subject.results_with(Outcome::Fail).find(|failure| {
        !selection.runs(&failure.rule) && !NON_ABORTING_RULES.contains(&&*failure.rule)
    });
    if subject.obstacle.is_none() {
        subject.obstacle = hidden_failure.map(|failure| Obstacle {
            message: format!("the scenario ended early: {}", failure.message),
            ..Obstacle::default()
        });
    }
    selection.apply(subject);
}

pub(crate) fn run_unfiltered(
    scenario: &Scenario,
    options: &RunOptions,
    data_plan: Option<DataPlan>,
) -> Result<Subject> {
    let started_at = Instant::now();
    let cluster = Cluster::boot(
        &scenario.nodes,
        &scenario.agents,
        scenario.token_timeout,
        &scenario.dir,
    )?;
    let observer = ClusterObserver::new(cluster, started_at, &scenario.cib, options);
    let mut runner = StepRunner::new(scenario, observer);
    run_setup(&mut runner)?;
    let mut data_checker = None;
    if let Some(plan) = data_plan {
        let workload = Workload::new(scenario.is_promotable(plan.resource), started_at);
        runner.observer.workload = Some(workload.clone());
        data_checker = Some(DataChecker::new(plan, workload));
    }
    start_cluster(&mut runner)?;

    let mut subject = empty_subject(scenario);
    let abort = run_steps(&mut runner, data_checker.as_mut(), &mut subject.results);
    for rule in &CLUSTER_INVARIANTS {
        subject.results.push(match &abort {
            Some(Abort::Violation(violation)) if violation.breaks(rule) => {
                rule.fail(&violation.message)
            }
            _ => rule.pass(),
        });
    }
    if let Some(checker) = data_checker {
        checker.report(&mut subject, abort.as_ref());
    }
    if abort.is_some() {
        subject.blame_skips_on_failures();
    }
    if abort.is_some() || subject.results_with(Outcome::Fail).next().is_some() {
        let dir = save_logs(&mut runner)?;
        let note = format!("the nodes' logs are in {}", dir.display());
        subject.notes.push(note);
    }
    subject.seconds = started_at.elapsed().as_secs_f64();
    if let Some(callback) = options.hold {
        hold_cluster(&mut runner, callback)?;
    }
    subject.calls = runner.observer.call_count;
    subject.cluster.timeline = std::mem::take(&mut runner.observer.timeline.events);
    Scrubber::new(&scenario.secrets()).scrub(&mut subject);
    Ok(subject)
}

fn run_setup(runner: &mut StepRunner) -> Result<()> {
    let scenario = runner.scenario;
    for setup in scenario.files.iter().flat_map(|file| &file.content.setup) {
        let nodes = match &setup.on {
            Some(names) => runner.resolve(&names.get_ref().0),
            None => scenario.nodes.clone(),
        };
        let message = match runner.run_command(&nodes, &setup.run) {
            Ok(()) => continue,
            Err(Abort::StepFailed(message)) => message,
            Err(Abort::Violation(violation)) => violation.message,
            Err(Abort::Unjudged(unjudged)) => unjudged.reason,
        };
        let message = scenario.secrets().mask(&message);
        bail!("{}: in the set-up, {message}", scenario.name);
    }
    Ok(())
}

fn start_cluster(runner: &mut StepRunner) -> Result<()> {
    let scenario = runner.scenario;
    let ClusterObserver {
        cluster, timeline, ..
    } = &mut runner.observer;
    cluster
        .start(&scenario.configuration_xml)
        .with_context(|| scenario.name.clone())?;
    let text = format!("{} joined", count(scenario.nodes.len(), "node"));
    timeline.record(Instant::now(), NO_NODE, EventKind::Membership, text);
    Ok(())
}

fn empty_subject(scenario: &Scenario) -> Subject {
    let mut subject = Subject::new(&scenario.name);
    subject.file = Some(scenario.name.clone());
    if let Some(description) = &scenario.description {
        let words: Vec<&str> = description.split_whitespace().collect();
        subject.notes.push(words.join(" "));
    }
    let version = installed::version();
    subject.pacemaker = version.map(String::from).into_iter().collect();
    subject
}

/// Adds a finding for each step that has an expectation or fails. Returns what ended them early.
fn run_steps(
    runner: &mut StepRunner,
    mut data_checker: Option<&mut DataChecker>,
    findings: &mut Vec<Finding>,
) -> Option<Abort> {
    let mut steps: Vec<(&ParsedFile, &Spanned<Step>)> = Vec::new();
    for file in &runner.scenario.files {
        steps.extend(file.content.step.iter().map(|step| (file, step)));
    }
    let mut abort = None;
    for (index, (file, written)) in steps.iter().enumerate() {
        let step = written.get_ref();
        let title = step.title.clone().unwrap_or(format!("step {}", index + 1));
        let mut finding = STEP_RULE.skip("an earlier step failed");
        if abort.is_none() {
            log::debug!("step {} of {} begins", index + 1, steps.len());
            runner.next_expectation = steps[index..]
                .iter()
                .find_map(|(_, later)| later.get_ref().expectation());
            match run_step(runner, step, index, data_checker.as_deref_mut()) {
                Ok(None) => continue,
                Ok(Some(summary)) => finding = STEP_RULE.pass_with(format!("{title}: {summary}")),
                Err(cause) => {
                    finding = aborted_step_finding(&cause, &title, file, written);
                    abort = Some(cause);
                }
            }
        } else if step.expect.is_none() {
            continue;
        }
        findings.push(Finding {
            key: title.clone(),
            ..finding.with_id_parts([title.replace(' ', "-")])
        });
    }
    abort
}

fn aborted_step_finding(
    abort: &Abort,
    title: &str,
    file: &ParsedFile,
    step: &Spanned<Step>,
) -> Finding {
    match abort {
        Abort::StepFailed(message) => {
            let expect = step.get_ref().expect.as_ref();
            let span = expect.map_or(step.span(), Spanned::span);
            Finding {
                location: Some(file.document.locate(&span)),
                ..STEP_RULE.fail(format!("{title}: {message}"))
            }
        }
        Abort::Violation(violation) => {
            STEP_RULE.skip(format!("{} ended the scenario", violation.rule.name))
        }
        Abort::Unjudged(unjudged) => STEP_RULE.unjudged(unjudged.clone()),
    }
}

/// If the step has an expectation, returns a summary of what the cluster did to meet it.
fn run_step(
    runner: &mut StepRunner,
    step: &Step,
    index: usize,
    mut data_checker: Option<&mut DataChecker>,
) -> Result<Option<String>, Abort> {
    if let Some(checker) = &mut data_checker {
        checker.before_step(index, runner)?;
    }
    runner.perform(step)?;
    if let Some(checker) = &mut data_checker {
        checker.start_missing_clients(runner)?;
    }
    let mut summary = None;
    if let Some(expect) = step.expectation() {
        runner.await_expectation(expect)?;
        let recent = std::mem::take(&mut runner.observer.recent);
        summary = Some(summarize(&recent));
    }
    if let Some(checker) = &mut data_checker {
        checker.after_step(index, runner)?;
    }
    Ok(summary)
}

fn summarize(recent: &RecentActivity) -> String {
    let mut parts = Vec::new();
    for (node, calls) in &recent.calls {
        parts.push(format!("{node} ran {}", calls.join(", ")));
    }
    if !recent.fenced.is_empty() {
        parts.push(format!("{} fenced", list(&recent.fenced)));
    }
    if !recent.command_output.is_empty() {
        parts.push(format!("the command printed: {}", recent.command_output));
    }
    if parts.is_empty() {
        return "the cluster did nothing".into();
    }
    parts.join("; ")
}

/// Returns the new private directory that holds them.
fn save_logs(runner: &mut StepRunner) -> Result<PathBuf> {
    let dir = tempfile::Builder::new()
        .prefix("ocfkit-logs-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()?
        .keep();
    let cluster = &mut runner.observer.cluster;
    cluster
        .save_logs(&dir, &runner.scenario.secrets())
        .context("cannot keep the logs")?;
    Ok(dir)
}

/// Keeps the cluster working until the callback returns.
fn hold_cluster(runner: &mut StepRunner, callback: HoldCallback) -> Result<()> {
    let mut shells = Vec::new();
    for node in runner.all_machines() {
        if let Ok(command) = runner.observer.cluster.shell_command(node) {
            shells.push(NodeShell {
                node: node.to_owned(),
                command,
            });
        }
    }
    std::thread::scope(|scope| {
        let callback_thread = scope.spawn(|| callback(&shells));
        // Agents and fencing go on working only while someone answers them.
        while !callback_thread.is_finished() {
            runner.observer.handle_events(Duration::from_millis(100))?;
        }
        Ok(())
    })
}
