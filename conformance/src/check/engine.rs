//! Runs the chosen rules on one agent, in stages.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, ensure};

use super::campaign::{Campaign, Planner};
use super::failure::{Halt, Judged};
use super::findings::{self, Trial, follows_from, is_explained};
use super::lab::{Bench, Lab, Options};
use super::own::{Player, Test};
use super::rule::{Check, Rule};
use super::survey::Survey;
use super::{description, matrix, rules};
use crate::driver::{Agent, Description, Rig, Settings, Transcript};
use crate::finding::{Hindrance, Interface, Level, OWN_TEST, Obstacle, Outcome, Subject, Unjudged};

const QUICK: &str = "--quick leaves it out";

/// Is told what is going on.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

pub fn check(
    agent: Agent,
    settings: Settings,
    options: &Options,
    tests: &[Test],
    earlier: Option<Interface>,
    progress: Progress,
) -> Result<Subject> {
    let (began, selection, name) = (Instant::now(), &options.selection, agent.name());
    progress("meta-data");
    let (rig, description) = Rig::new(agent, settings)?;
    let (all, description) = (Vec::from_iter(rules::all()), Description { earlier, ..description });
    let mut subject = description::judge(name.clone(), &description, &all, selection);
    let (driven, skipped): (Vec<&Rule>, Vec<&Rule>) = rules::all()
        .filter(|rule| subject.results.iter().all(|settled| settled.rule != rule.name))
        .partition(|rule| selection.runs(rule.name));
    subject.results.extend(skipped.iter().map(|rule| rule.info().skip("")));
    if subject.interface.is_some() {
        ensure!(!rig.metadata.is_fence_agent(), "{name} is a fence agent, which only `ocfkit lint` checks");
        rig.settings.refuse_unknown(&rig.agent, &rig.metadata, &[])?;
    }
    let tests = if selection.runs(OWN_TEST.name) { tests } else { &[] };
    let needs_survey = !driven.is_empty() || tests.iter().any(Test::needs_survey);
    progress("a first life cycle");
    let (survey, planner) = (needs_survey.then(|| Survey::take(&rig)).transpose()?, Planner::default());
    let bench = survey.as_ref().map(|survey| Bench::new(&rig, options, survey));
    if let Some(bench) = bench.as_ref().filter(|_| !driven.is_empty()) {
        let (trials, unreported, campaign, calls) = Default::default();
        Engine { bench, planner: &planner, progress, trials, unreported, campaign, calls }
            .drive(&driven, &mut subject)?;
    }
    subject.results.sort_by_cached_key(|finding| all.iter().position(|rule| rule.name == finding.rule));
    for finding in subject.results.iter_mut().filter(|finding| finding.outcome == Outcome::Fail) {
        let command = rig.settings.check_command(&rig.agent);
        finding.repeat.get_or_insert_with(|| format!("{command} --only {}", finding.rule));
    }
    let player = Player::new(&rig, &description, bench.as_ref(), &planner);
    let own_crew = options.crew(&rig);
    let crew = bench.as_ref().map_or(&own_crew, |bench| &bench.crew);
    subject.results.extend(crew.map(tests, |test| {
        progress(&test.name);
        player.play(test)
    })?);
    subject.calls += player.calls.into_inner();
    if !driven.is_empty() || !tests.is_empty() {
        rig.tell_circumstances(&mut subject);
        subject.coverage = (!options.skips_coverage).then(|| rig.coverage()).transpose()?.flatten();
    }
    selection.apply(&mut subject);
    if !rig.facts().confined {
        subject.notes.push("run without a sandbox, one case at a time".into());
    } else if !rig.facts().many_users {
        subject.notes.push("run without root: the sandbox has one user, so su, runuser and chown fail in it".into());
    }
    (subject.calls, subject.seconds) = (subject.calls + 1, began.elapsed().as_secs_f64());
    rig.settings.secrets().scrub(&mut subject);
    Ok(subject)
}

struct Engine<'a> {
    bench: &'a Bench<'a>,
    planner: &'a Planner,
    progress: Progress<'a>,
    /// In the order of the rules.
    trials: Vec<Trial>,
    /// Of the campaign, or of rules that ran only to give the watches something to read.
    unreported: Vec<Transcript>,
    campaign: Option<Judged<Campaign>>,
    calls: AtomicUsize,
}

impl Engine<'_> {
    fn drive(mut self, rules: &[&'static Rule], subject: &mut Subject) -> Result<()> {
        let stage_of = |rule: &Rule| match rule.check {
            Check::Invariant(_) => 1,
            Check::Watch(_) => 2,
            Check::Explore(_) => 3,
            _ => 0,
        };
        let stages =
            [0, 1, 2, 3].map(|stage| Vec::from_iter(rules.iter().copied().filter(|rule| stage_of(rule) == stage)));
        if stages[0].is_empty() && !stages[2].is_empty() {
            let trials = self.run(rules::all().filter(|rule| matches!(rule.check, Check::LifeCycle(_))).collect())?;
            self.unreported.extend(trials.into_iter().flat_map(|trial| trial.transcripts));
        }
        let mut disturbs = !stages[1].is_empty() && !self.bench.options.quick;
        for stage in stages {
            let first = if std::mem::take(&mut disturbs) {
                self.run_beside_campaign(&stage)?
            } else {
                self.run(stage.clone())?
            };
            self.trials.extend(first);
            // These count only if they come again when the machine is no longer crowded by our own cases.
            let is_doubtful =
                |rule: &&Rule| self.trials.iter().any(|it| it.rule.name == rule.name && self.is_doubtful(it));
            let again = self.run(stage.into_iter().filter(is_doubtful).collect())?;
            self.trials.retain(|old| again.iter().all(|new| new.rule.name != old.rule.name));
            self.trials.extend(again);
            self.trials.sort_by_key(|trial| rules.iter().position(|rule| rule.name == trial.rule.name));
        }
        self.summarise(subject);
        Ok(())
    }

    fn is_doubtful(&self, trial: &Trial) -> bool {
        match (trial.failure(), &trial.judged) {
            (Some((failure, level)), _) => {
                failure.involves_timeout() && follows_from(trial.rule, level, &self.trials).is_none()
            }
            (_, Err(Halt::Unjudged(Unjudged { hindrance: Hindrance::Host, .. }))) => true,
            (_, Err(Halt::Blocked(action, _))) => {
                !self.bench.survey.hanging.contains(action) && !is_explained(trial.rule, action, &self.trials)
            }
            _ => false,
        }
    }

    fn transcripts(&self) -> Vec<&Transcript> {
        let of_rules = self.trials.iter().flat_map(|trial| &trial.transcripts);
        [&self.bench.survey.transcript].into_iter().chain(of_rules).chain(&self.unreported).collect()
    }

    /// Gives `work` a lab, and returns the transcripts of its cases with its result.
    fn in_lab<T>(
        &self,
        earlier: &[&Transcript],
        maker: &'static str,
        work: impl FnOnce(&Lab) -> T,
    ) -> (T, Vec<Transcript>) {
        let (result, mut transcripts) = self.bench.run(earlier, work);
        transcripts.iter_mut().for_each(|transcript| transcript.maker = maker);
        self.calls.fetch_add(transcripts.iter().flat_map(Transcript::calls).count(), Ordering::Relaxed);
        (result, transcripts)
    }

    fn run(&self, rules: Vec<&'static Rule>) -> Result<Vec<Trial>> {
        let (earlier, done, total) = (self.transcripts(), AtomicUsize::new(1), rules.len());
        self.bench.crew.map(rules, |rule| {
            let (judged, transcripts) = self.in_lab(&earlier, rule.name, |lab| self.judge(rule, lab));
            (self.progress)(&format!("{}/{total} {}", done.fetch_add(1, Ordering::Relaxed), rule.name));
            Trial { rule, judged, transcripts }
        })
    }

    /// The experiments are made once for all invariants, in the time that other rules spend waiting.
    fn run_beside_campaign(&mut self, rules: &[&'static Rule]) -> Result<Vec<Trial>> {
        let disturb = |lab: &Lab| Campaign::run(lab, self.planner.plan(lab)?, self.progress);
        let (trials, (campaign, transcripts)) =
            self.bench.crew.join(|| self.run(rules.to_vec()), || self.in_lab(&[], "", disturb))?;
        self.campaign = Some(campaign);
        self.unreported.extend(transcripts);
        trials
    }

    fn judge(&self, rule: &Rule, lab: &Lab) -> Judged {
        match rule.check {
            Check::Stress(_) | Check::Explore(_) if lab.options.quick => Halt::left_out(QUICK),
            Check::Invariant(invariant) => match &self.campaign {
                Some(campaign) => campaign.as_ref().map_err(Halt::clone)?.hold(lab, invariant),
                None => Halt::left_out(QUICK),
            },
            Check::Explore(_) if let Some(other) = follows_from(rule, Level::Should, &self.trials) => {
                Halt::left_out(format!("{other} must pass first"))
            }
            _ => rule.judge(lab),
        }
    }

    fn summarise(&self, subject: &mut Subject) {
        let (survey, transcripts) = (self.bench.survey, self.transcripts());
        let (findings, blamed) = findings::of(&self.trials, self.bench);
        subject.results.extend(findings);
        subject.calls = self.calls.load(Ordering::Relaxed) + survey.calls().count();
        for trial in &self.trials {
            if let Err(Halt::Remark(remark)) = &trial.judged {
                subject.notes.push(remark.clone());
            }
        }
        subject.notes.extend(survey.notes.iter().cloned());
        if let Some(Ok(campaign)) = &self.campaign {
            subject.notes.extend(campaign.notes(self.bench.options.deep, &subject.results));
            subject.disturbances = campaign.tried();
        }
        let calls = survey.transcript.steps(survey.transcript.entries.len(), &self.bench.rig.settings.secrets());
        match &survey.obstacle {
            Some(obstacle) => {
                let place = survey.calls().last().and_then(|call| self.bench.rig.place_of(call));
                let (message, hindrance) = (obstacle.reason.clone(), Some(obstacle.hindrance));
                subject.obstacle = Some(Obstacle { message, calls, place, hindrance });
            }
            None => subject.matrix = matrix::build(&transcripts, &blamed),
        }
    }
}
