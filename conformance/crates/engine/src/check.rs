//! One check of one agent, from its metadata to the finished subject.

use std::panic::resume_unwind;
use std::time::Instant;

use anyhow::{Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_driver::{Fixture, MetadataCall, Step};
use ocfkit_findings::{AgentInterface, Finding, OWN_TEST, Outcome, Scrubber, Subject};
use ocfkit_settings::Settings;

use crate::context::{CheckContext, CheckOptions};
use crate::disturbance::Planner;
use crate::first_life_cycle::{FirstLifeCycle, Shortcuts};
use crate::own_tests::{Recheck, Test, TestPlayer};
use crate::progress::{Progress, ProgressEvent};
use crate::reporting::{grouping, lines, untried};
use crate::rule::{LEFT_OUT_BY_QUICK, Rule};
use crate::rule_set::RuleSet;
use crate::scheduler::Scheduler;

impl RuleSet {
    /// Applies the selected rules and the author's tests to an agent. No secret is left in the
    /// result.
    ///
    /// `earlier_interface` is what the agent's metadata declared in the baseline.
    pub fn check(
        &self,
        agent: Agent,
        mut settings: Settings,
        options: &CheckOptions,
        tests: &[Test],
        earlier_interface: Option<AgentInterface>,
        progress: Progress,
    ) -> Result<Subject> {
        let started_at = Instant::now();
        let test_steps = tests.iter().flat_map(Test::driver_steps);
        settings
            .values_from_steps
            .extend(test_steps.filter_map(Step::assignment));
        let secrets = settings.secrets();
        let masked_progress = |event: ProgressEvent| event.send_masked(&secrets, progress);
        let options = with_known_ids(options, tests);

        masked_progress(ProgressEvent::Activity("meta-data"));
        let (fixture, mut metadata_call) = Fixture::start(agent, settings)?;
        metadata_call.baseline_interface = earlier_interface;
        let runs_tests = options.selection.runs(OWN_TEST.name);
        let check = AgentCheck {
            rule_set: self,
            fixture: &fixture,
            metadata_call: &metadata_call,
            options: &options,
            tests: if runs_tests { tests } else { &[] },
            planner: Planner::new(self.generators),
            progress: &masked_progress,
        };
        let mut subject = check.run()?;
        subject.seconds = started_at.elapsed().as_secs_f64();
        Scrubber::new(&secrets).scrub(&mut subject);
        Ok(subject)
    }
}

fn with_known_ids(options: &CheckOptions, tests: &[Test]) -> CheckOptions {
    let mut extended = options.clone();
    extended.known_ids.add(tests.iter().flat_map(Test::ids));
    if let Some(baseline) = &options.baseline {
        for failure in baseline.results_with(Outcome::Fail) {
            extended.known_ids.insert(failure.id.without_twin());
        }
    }
    extended
}

struct AgentCheck<'a> {
    rule_set: &'a RuleSet,
    fixture: &'a Fixture,
    metadata_call: &'a MetadataCall,
    options: &'a CheckOptions,
    tests: &'a [Test],
    planner: Planner,
    progress: Progress<'a>,
}

impl AgentCheck<'_> {
    fn run(&self) -> Result<Subject> {
        let subject = self.judge_metadata()?;
        // A linter takes a second or more, and until then the first life cycle leaves a core idle.
        std::thread::scope(|scope| {
            let linting = scope.spawn(|| self.run_linters());
            let linted = || linting.join().unwrap_or_else(|panic| resume_unwind(panic));
            self.call_agent(subject, linted)
        })
    }

    fn run_linters(&self) -> Vec<Finding> {
        let linters: Vec<&Rule> = self.rule_set.linters().collect();
        if self.options.quick {
            let left_out = |rule: &&Rule| rule.info().skip(LEFT_OUT_BY_QUICK);
            return linters.iter().map(left_out).collect();
        }
        let selection = &self.options.selection;
        self.rule_set
            .judge_metadata(String::new(), self.metadata_call, &linters, selection)
            .results
    }

    fn call_agent(
        &self,
        mut subject: Subject,
        linted: impl FnOnce() -> Vec<Finding>,
    ) -> Result<Subject> {
        let rules = self.select_remaining_rules(&mut subject);

        self.show("a first life cycle");
        let first_life_cycle = self.learn_how_to_run(&rules)?;
        let context = first_life_cycle.as_ref().map(|first_life_cycle| {
            CheckContext::new(self.fixture, self.options, first_life_cycle)
        });
        let mut scheduler = None;
        if let Some(context) = &context
            && !rules.is_empty()
        {
            let scheduler = scheduler.insert(Scheduler::new(
                self.rule_set,
                &rules,
                context,
                &self.planner,
                self.progress,
            ));
            scheduler.run()?;
            scheduler.report(&mut subject)?;
        }
        subject.results.extend(linted());
        grouping::group_by_origin(&mut subject.results);
        self.sort_and_add_repeat_commands(&mut subject);
        self.play_own_tests(context.as_ref(), &mut subject)?;

        if let Some(baseline) = &self.options.baseline {
            let finished_rules = scheduler
                .as_ref()
                .map(Scheduler::finished_rules)
                .unwrap_or_default();
            let untried = untried::find(self.rule_set, baseline, &subject, finished_rules);
            subject.results.extend(untried);
        }
        if !rules.is_empty() || !self.tests.is_empty() {
            self.fixture.report_circumstances(&mut subject);
            self.add_coverage(scheduler.as_ref(), &mut subject);
        }
        self.options.selection.apply(&mut subject);
        self.note_limits_of_sandbox(&mut subject);
        // The call for the metadata.
        subject.calls += 1;
        subject.lists_every_failure = true;
        Ok(subject)
    }

    fn show(&self, activity: &str) {
        (self.progress)(ProgressEvent::Activity(activity));
    }

    fn judge_metadata(&self) -> Result<Subject> {
        let fixture = self.fixture;
        let name = fixture.agent.name();
        let mut rules: Vec<&Rule> = self.rule_set.rules().collect();
        rules.retain(|rule| !rule.runs_a_linter());
        let subject = self.rule_set.judge_metadata(
            name.clone(),
            self.metadata_call,
            &rules,
            &self.options.selection,
        );
        if subject.agent.interface.is_some() {
            ensure!(
                !fixture.metadata.is_fence_agent(),
                "{name} is a fence agent, which only `ocfkit lint` checks"
            );
            fixture
                .settings
                .refuse_unknown(&fixture.agent, &fixture.metadata, &[])?;
        }
        Ok(subject)
    }

    /// The rules that are still to be run. Those that the user has left out get their result here.
    fn select_remaining_rules(&self, subject: &mut Subject) -> Vec<&'static Rule> {
        let mut selected = Vec::new();
        for rule in self.rule_set.rules().filter(|rule| !rule.runs_a_linter()) {
            if subject
                .results
                .iter()
                .any(|finding| finding.rule == rule.name)
            {
                continue;
            }
            if self.options.selection.runs(rule.name) {
                selected.push(rule);
            } else {
                subject.results.push(rule.info().skip(""));
            }
        }
        selected
    }

    /// Takes the first life cycle, and beside it one with shortcuts, to see whether those do harm.
    fn learn_how_to_run(&self, rules: &[&Rule]) -> Result<Option<FirstLifeCycle>> {
        if rules.is_empty() || !self.fixture.facts().confined {
            return self.run_first_life_cycle(rules);
        }
        // A quick check takes no markers, and what a fast clock spoils in it is repeated exactly.
        if self.options.quick {
            let mut first = self.run_first_life_cycle(rules)?;
            if let Some(first) = &mut first {
                first.shortcuts.skips_time = first.has_waited() && !first.has_network;
            }
            return Ok(first);
        }
        // The search goes by the lines that it reaches.
        let needs_lines =
            !self.options.skips_coverage || rules.iter().any(|rule| rule.is_invariant());
        let shortcuts = Shortcuts {
            follows_lines: needs_lines && self.fixture.script().is_some(),
            skips_time: true,
        };
        let (first, with_shortcuts) = self.options.workers(self.fixture).join(
            || self.run_first_life_cycle(rules),
            || FirstLifeCycle::take_with(self.fixture, shortcuts),
        )?;
        let mut first = first?;
        if let Some(first) = &mut first
            && with_shortcuts.is_some_and(|other| other.went_like(first))
        {
            first.shortcuts = shortcuts;
            first.shortcuts.skips_time = !first.has_network;
        }
        Ok(first)
    }

    fn run_first_life_cycle(&self, rules: &[&Rule]) -> Result<Option<FirstLifeCycle>> {
        if rules.is_empty() && !self.tests.iter().any(Test::needs_first_life_cycle) {
            return Ok(None);
        }
        log::debug!("the first life cycle begins");
        let first_life_cycle = FirstLifeCycle::take(self.fixture, &self.options.known_ids)?;
        log::debug!(
            "the first life cycle is done: mode {:?}, starts {}, promotes {}",
            first_life_cycle.mode,
            first_life_cycle.starts,
            first_life_cycle.promotes
        );
        Ok(Some(first_life_cycle))
    }

    fn sort_and_add_repeat_commands(&self, subject: &mut Subject) {
        subject.results.sort_by_cached_key(|finding| {
            self.rule_set
                .rules()
                .position(|rule| rule.name == finding.rule)
        });
        let command = self.fixture.settings.check_command(&self.fixture.agent);
        for finding in &mut subject.results {
            if finding.outcome == Outcome::Fail && finding.repeat_command.is_none() {
                finding.repeat_command = Some(format!("{command} --only {}", finding.rule));
            }
        }
    }

    fn play_own_tests(&self, context: Option<&CheckContext>, subject: &mut Subject) -> Result<()> {
        let workers = match context {
            Some(context) => context.workers.clone(),
            None => self.options.workers(self.fixture),
        };
        // A test's rule runs whole, even in a quick check.
        let thorough_options = CheckOptions {
            quick: false,
            shared_workers: Some(workers.clone()),
            ..self.options.clone()
        };
        let thorough_context = match context {
            Some(context) if self.options.quick => Some(CheckContext::new(
                self.fixture,
                &thorough_options,
                context.first_life_cycle,
            )),
            _ => None,
        };
        let recheck = thorough_context.as_ref().or(context).map(|check| Recheck {
            rule_set: self.rule_set,
            check,
            metadata_call: self.metadata_call,
            planner: &self.planner,
        });
        let player = TestPlayer::new(self.fixture, recheck, !self.options.skips_coverage);
        let results = workers.map(self.tests, |test| {
            self.show(&test.name);
            player.play(test)
        })?;
        subject.results.extend(results);
        subject.calls += player.call_count();
        Ok(())
    }

    fn add_coverage(&self, scheduler: Option<&Scheduler>, subject: &mut Subject) {
        if self.options.skips_coverage || self.fixture.script().is_none() {
            return;
        }
        self.show("coverage");
        log::debug!("the pass for coverage begins");
        let replayed = match scheduler {
            Some(scheduler) => {
                lines::replay_for_coverage(scheduler.check, &scheduler.transcripts())
            }
            None => Ok(()),
        };
        match replayed.and_then(|()| self.fixture.measure_coverage()) {
            Ok(coverage) => subject.agent.coverage = coverage,
            Err(error) => subject
                .notes
                .push(format!("its lines are not followed: {error:#}")),
        }
    }

    fn note_limits_of_sandbox(&self, subject: &mut Subject) {
        let facts = self.fixture.facts();
        if !facts.confined {
            subject
                .notes
                .push("run without a sandbox, one case at a time".into());
        } else if !facts.can_switch_users {
            let note =
                "run without root: the sandbox has one user, so su, runuser and chown fail in it";
            subject.notes.push(note.into());
        }
    }
}
