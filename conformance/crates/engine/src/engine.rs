//! Runs the chosen rules on one agent, in stages.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_driver::{Fixture, MetadataCall, SessionOptions, Transcript};
use ocfkit_findings::{
    AgentInterface, Finding, OWN_TEST, Obstacle, Outcome, Subject, Unjudged, UnjudgedCause,
};
use ocfkit_settings::Settings;

use crate::campaign::{Campaign, Planner};
use crate::failure::{Failure, NotPassed, RuleResult};
use crate::findings::{self, Trial, basic_failures, blockers};
use crate::lab::{CheckContext, CheckOptions, RuleContext};
use crate::own::{Player, Test};
use crate::rule::{Check, Rule};
use crate::survey::Survey;
use crate::{description, lines, matrix, rules, untried};

const QUICK: &str = "--quick leaves it out";

/// Is told what is going on.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

pub fn check(
    agent: Agent,
    mut settings: Settings,
    options: &CheckOptions,
    tests: &[Test],
    earlier: Option<AgentInterface>,
    progress: Progress,
) -> Result<Subject> {
    settings.later_values.extend(
        tests
            .iter()
            .flat_map(Test::moves)
            .filter_map(ocfkit_driver::Step::assignment),
    );
    let mut options = options.clone();
    options.named.add(tests.iter().flat_map(Test::ids));
    let baseline = options.baseline.clone();
    options.named.add(
        baseline
            .iter()
            .flat_map(|it| it.with(Outcome::Fail))
            .map(Finding::unnumbered_id),
    );

    let secrets = settings.secrets();
    let mut subject = judge(agent, settings, &options, tests, earlier, &|what| {
        progress(&secrets.mask(what))
    })?;
    ocfkit_findings::Scrubber(&secrets).scrub(&mut subject);
    Ok(subject)
}

fn judge(
    agent: Agent,
    settings: Settings,
    options: &CheckOptions,
    tests: &[Test],
    earlier: Option<AgentInterface>,
    progress: Progress,
) -> Result<Subject> {
    let began = Instant::now();
    let selection = &options.selection;
    let name = agent.name();
    progress("meta-data");
    let (rig, description) = Fixture::new(agent, settings)?;
    let all = Vec::from_iter(rules::all());
    let description = MetadataCall {
        earlier,
        ..description
    };
    let mut subject = description::judge(name.clone(), &description, &all, selection);
    let (driven, skipped): (Vec<&Rule>, Vec<&Rule>) = rules::all()
        .filter(|rule| {
            subject
                .results
                .iter()
                .all(|settled| settled.rule != rule.name)
        })
        .partition(|rule| selection.runs(rule.name));
    subject
        .results
        .extend(skipped.iter().map(|rule| rule.info().skip("")));
    if subject.interface.is_some() {
        ensure!(
            !rig.metadata.is_fence_agent(),
            "{name} is a fence agent, which only `ocfkit lint` checks"
        );
        rig.settings
            .refuse_unknown(&rig.agent, &rig.metadata, &[])?;
    }
    let tests = if selection.runs(OWN_TEST.name) {
        tests
    } else {
        &[]
    };
    let needs_survey = !driven.is_empty() || tests.iter().any(Test::needs_survey);
    progress("a first life cycle");
    let survey = needs_survey
        .then(|| Survey::take(&rig, &options.named))
        .transpose()?;
    let planner = Planner::default();
    let bench = survey
        .as_ref()
        .map(|survey| CheckContext::new(&rig, options, survey));
    let mut engine = bench
        .as_ref()
        .filter(|_| !driven.is_empty())
        .map(|bench| Engine::new(bench, &planner, progress));
    if let Some(engine) = &mut engine {
        engine.drive(&driven)?;
        engine.summarise(&mut subject)?;
    }
    subject
        .results
        .sort_by_cached_key(|finding| all.iter().position(|rule| rule.name == finding.rule));
    for finding in subject
        .results
        .iter_mut()
        .filter(|finding| finding.outcome == Outcome::Fail)
    {
        let command = rig.settings.check_command(&rig.agent);
        finding
            .repeat
            .get_or_insert_with(|| format!("{command} --only {}", finding.rule));
    }
    // A test's rule runs whole, even in a quick check.
    let thorough = CheckOptions {
        quick: false,
        crew: bench.as_ref().map(|bench| bench.crew.clone()),
        ..options.clone()
    };
    let thorough_bench = survey
        .as_ref()
        .filter(|_| options.quick)
        .map(|survey| CheckContext::new(&rig, &thorough, survey));
    let player = Player::new(
        &rig,
        &description,
        thorough_bench.as_ref().or(bench.as_ref()),
        &planner,
        !options.skips_coverage,
    );
    let own_crew = options.crew(&rig);
    let crew = bench.as_ref().map_or(&own_crew, |bench| &bench.crew);
    subject.results.extend(crew.map(tests, |test| {
        progress(&test.name);
        player.play(test)
    })?);
    subject.calls += player.calls.into_inner();
    if let Some(baseline) = &options.baseline {
        let trials = engine.as_ref().map_or(&[][..], |engine| &engine.trials);
        subject
            .results
            .extend(untried::among(baseline, &subject, trials));
    }
    if !driven.is_empty() || !tests.is_empty() {
        rig.tell_circumstances(&mut subject);
        if !options.skips_coverage && rig.script().is_some() {
            progress("coverage");
            let replayed = engine
                .iter()
                .try_for_each(|it| lines::count_visits(it.bench, &it.transcripts()));
            match replayed.and_then(|()| rig.coverage()) {
                Ok(coverage) => subject.coverage = coverage,
                Err(why) => subject
                    .notes
                    .push(format!("its lines are not followed: {why:#}")),
            }
        }
    }
    selection.apply(&mut subject);
    if !rig.facts().confined {
        subject
            .notes
            .push("run without a sandbox, one case at a time".into());
    } else if !rig.facts().many_users {
        subject.notes.push(
            "run without root: the sandbox has one user, so su, runuser and chown fail in it"
                .into(),
        );
    }
    (subject.calls, subject.seconds) = (subject.calls + 1, began.elapsed().as_secs_f64());
    subject.lists_every_failure = true;
    Ok(subject)
}

struct Engine<'a> {
    bench: &'a CheckContext<'a>,
    planner: &'a Planner,
    progress: Progress<'a>,
    /// In the order of the rules.
    trials: Vec<Trial>,
    /// Of the campaign, or of rules that ran only to give the watches something to read.
    unreported: Vec<Transcript>,
    campaign: Option<RuleResult<Campaign>>,
    calls: AtomicUsize,
}

impl<'a> Engine<'a> {
    fn new(bench: &'a CheckContext<'a>, planner: &'a Planner, progress: Progress<'a>) -> Self {
        let trials = Default::default();
        let unreported = Default::default();
        let campaign = Default::default();
        let calls = Default::default();
        Self {
            bench,
            planner,
            progress,
            trials,
            unreported,
            campaign,
            calls,
        }
    }

    fn drive(&mut self, rules: &[&'static Rule]) -> Result<()> {
        let stage_of = |rule: &Rule| match rule.check {
            Check::Invariant(_) => 1,
            Check::Watch(_) => 2,
            Check::Explore(_) => 3,
            _ => 0,
        };
        let stages = [0, 1, 2, 3].map(|stage| {
            Vec::from_iter(rules.iter().copied().filter(|rule| stage_of(rule) == stage))
        });
        if stages[0].is_empty() && !stages[2].is_empty() {
            let trials = self.run(
                rules::all()
                    .filter(|rule| matches!(rule.check, Check::LifeCycle(_)))
                    .collect(),
            )?;
            self.unreported
                .extend(trials.into_iter().flat_map(|trial| trial.transcripts));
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
            let is_doubtful = |rule: &&Rule| {
                self.trials
                    .iter()
                    .any(|it| it.rule.name == rule.name && self.is_doubtful(it))
            };
            let again = self.run(stage.into_iter().filter(is_doubtful).collect())?;
            self.trials
                .retain(|old| again.iter().all(|new| new.rule.name != old.rule.name));
            self.trials.extend(again);
            self.trials
                .sort_by_key(|trial| rules.iter().position(|rule| rule.name == trial.rule.name));
        }
        Ok(())
    }

    fn is_doubtful(&self, trial: &Trial) -> bool {
        // Where a more basic rule has confirmed a timeout, the host is not to blame for one more.
        let is_confirmed = basic_failures(trial.rule, &self.trials).any(Failure::involves_timeout);
        match &trial.judged {
            Err(NotPassed::Failed(failure)) => {
                let was_crowded = failure
                    .unjudged
                    .as_ref()
                    .is_some_and(|why| why.hindrance == UnjudgedCause::Host);
                was_crowded || (failure.involves_timeout() && !is_confirmed)
            }
            Err(NotPassed::Unjudged(Unjudged {
                hindrance: UnjudgedCause::Host,
                ..
            })) => true,
            Err(NotPassed::Blocked(action, _)) => {
                !self.bench.survey.hanging.contains(action)
                    && blockers(trial.rule, action, &self.trials).is_empty()
            }
            _ => false,
        }
    }

    fn transcripts(&self) -> Vec<&Transcript> {
        let of_rules = self.trials.iter().flat_map(|trial| &trial.transcripts);
        [&self.bench.survey.transcript]
            .into_iter()
            .chain(of_rules)
            .chain(&self.unreported)
            .collect()
    }

    /// Gives `work` a lab, and returns the transcripts of its cases with its result.
    fn in_lab<T>(
        &self,
        earlier: &[&Transcript],
        maker: &'static str,
        work: impl FnOnce(&RuleContext) -> T,
    ) -> (T, Vec<Transcript>) {
        let (result, mut transcripts) = self.bench.run(earlier, work);
        transcripts
            .iter_mut()
            .for_each(|transcript| transcript.maker = maker);
        self.calls.fetch_add(
            transcripts.iter().flat_map(Transcript::calls).count(),
            Ordering::Relaxed,
        );
        (result, transcripts)
    }

    fn run(&self, rules: Vec<&'static Rule>) -> Result<Vec<Trial>> {
        let earlier = self.transcripts();
        let done = AtomicUsize::new(1);
        let total = rules.len();
        self.bench.crew.map(rules, |rule| {
            let ((judged, attempts), transcripts) = self.in_lab(&earlier, rule.name, |lab| {
                (self.judge(rule, lab), lab.attempts())
            });
            (self.progress)(&format!(
                "{}/{total} {}",
                done.fetch_add(1, Ordering::Relaxed),
                rule.name
            ));
            Trial {
                rule,
                judged,
                transcripts,
                attempts,
            }
        })
    }

    /// The experiments are made once for all invariants, in the time that other rules spend waiting.
    fn run_beside_campaign(&mut self, rules: &[&'static Rule]) -> Result<Vec<Trial>> {
        let disturb =
            |lab: &RuleContext| Campaign::run(lab, self.planner.plan(lab)?, self.progress);
        let (trials, (campaign, transcripts)) = self.bench.crew.join(
            || self.run(rules.to_vec()),
            || self.in_lab(&[], "", disturb),
        )?;
        self.campaign = Some(campaign);
        self.unreported.extend(transcripts);
        trials
    }

    fn judge(&self, rule: &Rule, lab: &RuleContext) -> RuleResult {
        match rule.check {
            Check::Stress(_) | Check::Explore(_) if lab.options.quick => NotPassed::left_out(QUICK),
            Check::Invariant(invariant) => match &self.campaign {
                Some(campaign) => campaign
                    .as_ref()
                    .map_err(NotPassed::clone)?
                    .hold(lab, invariant),
                None => NotPassed::left_out(QUICK),
            },
            Check::Explore(_) => self.explore(rule, lab),
            _ => rule.judge(lab),
        }
    }

    /// Looks past the failures of more basic rules, as far as those let it.
    fn explore(&self, rule: &Rule, lab: &RuleContext) -> RuleResult {
        let known = self
            .bench
            .known
            .get_or_init(|| basic_failures(rule, &self.trials).cloned().collect());
        if known.iter().any(Failure::involves_timeout) {
            return NotPassed::left_out("each sequence would wait for the action that times out");
        }
        match rule.judge(lab) {
            // Such a failure can lead to a state that ocfkit cannot take further.
            Err(NotPassed::Unjudged(why))
                if !known.is_empty() && why.hindrance != UnjudgedCause::Host =>
            {
                NotPassed::left_out(format!("a more basic rule fails, and then {}", why.reason))
            }
            judged => judged,
        }
    }

    fn summarise(&self, subject: &mut Subject) -> Result<()> {
        let survey = self.bench.survey;
        let transcripts = self.transcripts();
        let (findings, blamed) = findings::of(&self.trials, self.bench)?;
        subject.results.extend(findings);
        subject.calls = self.calls.load(Ordering::Relaxed) + survey.calls().count();
        for trial in &self.trials {
            if let Err(NotPassed::Remark(remark)) = &trial.judged {
                subject.notes.push(remark.clone());
            }
        }
        subject.notes.extend(survey.notes.iter().cloned());
        if let Some(Ok(campaign)) = &self.campaign {
            subject
                .notes
                .extend(campaign.notes(self.bench.options.deep, &subject.results));
            subject.disturbances = campaign.tried();
        }
        match &survey.obstacle {
            Some(obstacle) => subject.obstacle = Some(self.obstacle(obstacle)),
            None => subject.matrix = matrix::build(&transcripts, &blamed),
        }
        Ok(())
    }

    fn obstacle(&self, why: &Unjudged) -> Obstacle {
        let rig = self.bench.rig;
        let mut transcript = self.bench.survey.transcript.clone();
        // A host that is overloaded, or a wait that ran out, would only take as long again.
        if why.hindrance == UnjudgedCause::Subject {
            transcript.find_lines(
                rig,
                SessionOptions {
                    hanging: &[],
                    ..self.bench.terms()
                },
            );
        }
        Obstacle {
            message: why.reason.clone(),
            calls: transcript.steps(transcript.entries.len(), &rig.settings.secrets()),
            place: transcript
                .calls()
                .next_back()
                .and_then(|(_, call)| rig.place_of(call)),
            hindrance: Some(why.hindrance),
        }
    }
}
