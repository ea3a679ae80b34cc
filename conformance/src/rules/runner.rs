//! Runs every rule on one agent, and makes one finding of each cause.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, bail};

use super::failure::{Failure, Halt, Judged};
use super::lab::{Lab, Options};
use super::survey::Survey;
use super::{Check, Description, Rule, matrix};
use crate::driver::{Agent, Rig, Settings};
use crate::finding::{Finding, Interface, Obstacle, Outcome, Subject};
use crate::text::{list, quote};

/// Is told how many rules are done, of how many, and which was the last.
pub type Progress<'a> = &'a (dyn Fn(usize, usize, &str) + Sync);

pub fn check(
    agent: Agent,
    settings: Settings,
    options: &Options,
    earlier: Option<Interface>,
    progress: Progress,
) -> Result<Subject> {
    let began = Instant::now();
    let mut rig = Rig::new(agent, settings)?;
    let rules: Vec<&Rule> = super::all().filter(|rule| options.selection.picks(rule.info.name)).collect();
    progress(0, rules.len(), "meta-data");
    let description = Description { earlier, ..rig.describe()? };
    let mut subject = Subject {
        interface: description.interface(),
        file: Some(description.document.file.clone()),
        calls: 1,
        ..Subject::named(rig.agent.name())
    };
    let mut results: HashMap<&str, Vec<Finding>> = rules
        .iter()
        .filter_map(|rule| Some((rule.info.name, super::description::judge(&description, rule)?)))
        .collect();
    let driven: Vec<&Rule> = rules
        .iter()
        .copied()
        .filter(|rule| !results.contains_key(rule.info.name) && !options.selection.skips(rule.info.name))
        .collect();

    match description.usable() {
        Some(metadata) if metadata.is_fence_agent() => {
            bail!("{} is a fence agent, which only `ocfkit lint` checks", rig.agent.name())
        }
        Some(metadata) => {
            rig.settings.refuse_unknown_parameters(&rig.agent, metadata)?;
            rig.metadata = metadata.clone();
            if !driven.is_empty() {
                progress(0, driven.len(), "set-up");
                rig.set_up()?;
                progress(0, driven.len(), "a first life cycle");
                let survey = Survey::take(&mut rig)?;
                results.extend(drive(&Lab::new(&rig, options, &survey), &driven, &mut subject, progress));
            }
        }
        None if results
            .values()
            .flatten()
            .any(|finding| finding.outcome == Outcome::Fail && !options.selection.skips(&finding.rule)) => {}
        None => subject.obstacle = description.trouble().map(|message| Obstacle { message, calls: Vec::new() }),
    }
    let of = |rule: &&Rule| {
        results.remove(rule.info.name).unwrap_or_else(|| vec![rule.info.skip("there is no metadata to go by")])
    };
    subject.results = rules.iter().flat_map(of).collect();
    for finding in subject.results.iter_mut().filter(|finding| finding.outcome == Outcome::Fail) {
        let arguments = rig.settings.arguments(&rig.agent);
        finding.repeat.get_or_insert_with(|| format!("ocfkit check {arguments} --only {}", finding.rule));
    }
    options.selection.apply(&mut subject);
    subject.notes.extend(match rig.facts() {
        facts if !facts.confined => Some("run without a sandbox, one case at a time".into()),
        facts if !facts.many_users => {
            Some("run without root: the sandbox has one user, so su, runuser and chown fail in it".into())
        }
        _ => None,
    });
    subject.seconds = began.elapsed().as_secs_f64();
    rig.settings.secrets().scrub(&mut subject);
    Ok(subject)
}

fn run(lab: &Lab, rule: &Rule) -> Judged {
    match rule.check {
        Check::Stress(_) | Check::Explore(_) if lab.options.quick => Err(Halt::Skipped("--quick leaves it out".into())),
        Check::Static(check) | Check::Watch(check) => check(lab),
        _ if lab.survey.obstacle.is_some() => Err(Halt::Skipped("the resource cannot be started".into())),
        Check::LifeCycle(check) if rule.info.name == super::life_cycle::start_when_stopped::RULE.info.name => {
            check(lab)
        }
        _ if !lab.survey.runs() => Err(Halt::Skipped("start does not leave the resource running".into())),
        Check::LifeCycle(check) | Check::Stress(check) | Check::Explore(check) => check(lab),
        Check::Description(_) | Check::Document(_) | Check::AnyDocument(_) => Ok(()),
    }
}

fn drive(
    lab: &Lab,
    rules: &[&'static Rule],
    subject: &mut Subject,
    progress: Progress,
) -> Vec<(&'static str, Vec<Finding>)> {
    let done = AtomicUsize::new(0);
    let stage = |chosen: Vec<&'static Rule>| -> Vec<(&'static str, Judged)> {
        lab.map(chosen, |rule| {
            let judged = run(lab, rule);
            progress(rules.len().min(done.fetch_add(1, Ordering::Relaxed) + 1), rules.len(), rule.info.name);
            (rule.info.name, judged)
        })
    };
    let among = |wanted: &dyn Fn(&Rule) -> bool| rules.iter().copied().filter(|rule| wanted(rule)).collect::<Vec<_>>();
    let watches = among(&|rule| matches!(rule.check, Check::Watch(_)));
    let mut cases = among(&|rule| !matches!(rule.check, Check::Watch(_) | Check::Explore(_)));
    if cases.is_empty() && !watches.is_empty() {
        cases = super::all().filter(|rule| matches!(rule.check, Check::LifeCycle(_))).collect();
    }
    let mut judged: HashMap<&str, Judged> = stage(cases).into_iter().collect();

    // A timeout counts only if it comes again when the machine is no longer crowded by our own cases.
    let doubtful = among(&|rule| {
        matches!(judged.get(rule.info.name), Some(Err(Halt::Failed(failure))) if failure.involves_timeout())
            && follows_from(rule, &judged).is_none()
    });
    judged.extend(stage(doubtful));
    judged.extend(stage(watches));
    for rule in among(&|rule| matches!(rule.check, Check::Explore(_))) {
        match follows_from(rule, &judged) {
            Some(other) => drop(judged.insert(rule.info.name, Err(Halt::Skipped(format!("{other} must pass first"))))),
            None => judged.extend(stage(vec![rule])),
        }
    }

    let (mut causes, mut blamed) = (HashMap::new(), Vec::new());
    let mut by_gravity = rules.to_vec();
    by_gravity.sort_by_key(|rule| level_of(rule, &judged));
    let mut findings = Vec::new();
    for rule in by_gravity {
        let info = &rule.info;
        let finding = match &judged[info.name] {
            Ok(()) => info.pass(),
            Err(Halt::Remark(remark)) => {
                subject.notes.push(remark.clone());
                info.pass_with(remark)
            }
            Err(Halt::Skipped(reason)) => info.skip(reason),
            Err(Halt::Inapplicable(reason)) => info.inapplicable(reason),
            Err(Halt::Failed(failure)) => {
                let same_cause = || {
                    failure
                        .cause
                        .as_ref()
                        .map(|cause| *causes.entry(cause).or_insert(info.name))
                        .filter(|first| *first != info.name)
                };
                match follows_from(rule, &judged).or_else(same_cause) {
                    Some(other) => info.skip(format!("its failure follows from that of {other}")),
                    None => {
                        blamed.extend(failure.cell.clone().map(|cell| (cell, failure.level.unwrap_or(info.level))));
                        report(lab, rule, failure)
                    }
                }
            }
        };
        findings.push((info.name, vec![finding]));
    }
    summarise(lab, subject);
    subject.matrix =
        if lab.survey.obstacle.is_none() { matrix::build(&lab.transcripts(), &blamed) } else { Vec::new() };
    findings
}

fn level_of(rule: &Rule, judged: &HashMap<&str, Judged>) -> Option<crate::finding::Level> {
    match judged.get(rule.info.name)? {
        Err(Halt::Failed(failure)) => Some(failure.level.unwrap_or(rule.info.level)),
        _ => None,
    }
}

/// A needed rule that failed, unless that was milder than this rule's failure.
fn follows_from(rule: &Rule, judged: &HashMap<&str, Judged>) -> Option<&'static str> {
    let own = level_of(rule, judged).unwrap_or(crate::finding::Level::Should);
    let needed = super::all().filter(|other| rule.needs.contains(&other.info.name));
    needed.filter(|other| level_of(other, judged).is_some_and(|level| level <= own)).map(|other| other.info.name).next()
}

fn report(lab: &Lab, rule: &Rule, failure: &Failure) -> Finding {
    let (settings, length) = (&lab.rig.settings, failure.transcript.entries.len());
    let replay = failure.transcript.words(length).filter(|_| failure.replayable).map(|words| {
        let plain = lab.rig.mode == crate::driver::Mode::Plain && lab.rig.mode != lab.rig.natural_mode();
        let arguments = Settings { plain: plain || settings.plain, ..settings.clone() }.arguments(&lab.rig.agent);
        format!("ocfkit run {arguments} {}", words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
    });
    Finding {
        level: failure.level.unwrap_or(rule.info.level),
        expected: Some(failure.expected.clone()),
        seen: Some(failure.seen.clone()),
        consequence: failure.consequence.clone(),
        calls: failure.transcript.steps(length, &settings.secrets()),
        repeat: replay,
        ..rule.info.fail(&failure.message)
    }
}

fn summarise(lab: &Lab, subject: &mut Subject) {
    let (survey, transcripts) = (lab.survey, lab.transcripts());
    let calls = || transcripts.iter().flat_map(|transcript| transcript.calls()).map(|(_, call)| call);
    subject.calls += calls().count();
    subject.notes.extend(survey.notes.iter().cloned());
    let steps = survey.transcript.steps(survey.transcript.entries.len(), &lab.rig.settings.secrets());
    subject.obstacle = survey.obstacle.clone().map(|message| Obstacle { message, calls: steps });
    let unsupported = calls()
        .flat_map(|call| &call.tool_calls)
        .filter_map(|call| Some(format!("{} of {}", call.unsupported.as_ref()?, call.command[0])));
    let unsupported: std::collections::BTreeSet<String> = unsupported.collect();
    if !unsupported.is_empty() {
        subject.notes.push(format!(
            "the stand-ins refused {}, so results may differ in a cluster; try --cluster",
            list(unsupported)
        ));
    }
}
