//! Chooses what to try next from what the experiments so far have reached.

use std::collections::BTreeSet;

use ocfkit_driver::Step;
use ocfkit_ocf::Op;
use ocfkit_sandbox::Tracing;
use ocfkit_source::document::Document;
use ocfkit_source::text::file_name;

use super::branch::take_turns;
use super::plan::DisturbancePlan;
use crate::context::{Markers, RuleContext};
use crate::experiment::{Experiment, Priority, Reach, Recording, Sign};
use crate::outcome::RuleResult;

/// An outcome alone says least, and a changed line is what the user has asked about.
const WEIGHT_OF_OUTCOME: usize = 1;
const WEIGHT_OF_LINE: usize = 2;
const WEIGHT_OF_COMMAND: usize = 6;
const WEIGHT_OF_CHANGED_LINE: usize = 100;

/// A configuration that reached something new.
struct Lead {
    experiment: Experiment,
    reach: Reach,
    /// Whether the resource started in it.
    has_started: bool,
}

/// A lead, with what no lead before it had reached.
struct ChosenLead {
    lead: Lead,
    news: Reach,
}

pub struct Feedback<'a> {
    context: &'a RuleContext<'a>,
    plan: &'a DisturbancePlan,
    /// What the user's configuration, and each lead that was followed, reaches.
    explored: Reach,
    leads: Vec<Lead>,
}

impl<'a> Feedback<'a> {
    pub fn new(context: &'a RuleContext<'a>, plan: &'a DisturbancePlan) -> Self {
        Self {
            context,
            plan,
            explored: usual_reach(context, plan),
            leads: Vec::new(),
        }
    }

    /// Takes the recording of a configuration.
    pub fn learn_from(&mut self, recording: &Recording) {
        let mut calls = recording.calls.iter();
        self.leads.push(Lead {
            experiment: recording.experiment.clone(),
            reach: recording.reach.clone(),
            has_started: calls.any(|observed| observed.is_successful(Op::Start)),
        });
    }

    /// Builds on so many leads. The experiments that are likeliest to show more come first.
    pub fn follow_leads(&mut self, count: usize) -> RuleResult<Vec<Experiment>> {
        let chosen: Vec<ChosenLead> = (0..count).map_while(|_| self.take_best_lead()).collect();
        let lists = self
            .context
            .in_parallel(&chosen, |chosen| self.build_on(chosen))?;
        Ok(take_turns(lists))
    }

    fn take_best_lead(&mut self) -> Option<ChosenLead> {
        self.leads
            .retain(|lead| lead.reach.beyond(&self.explored).signs().next().is_some());
        let worth = |lead: &Lead| self.worth(&lead.reach.beyond(&self.explored));
        // Of equals, the earlier one had the higher priority.
        let (index, _) = self
            .leads
            .iter()
            .enumerate()
            .rev()
            .max_by_key(|(_, lead)| worth(lead))?;
        let lead = self.leads.remove(index);
        let news = lead.reach.beyond(&self.explored);
        self.explored.extend(&lead.reach);
        Some(ChosenLead { lead, news })
    }

    fn worth(&self, news: &Reach) -> usize {
        let changed_lines = &self.context.options.changed_lines;
        let weight = |sign: &Sign| match sign {
            Sign::Line(line) if changed_lines.contains(line) => WEIGHT_OF_CHANGED_LINE,
            Sign::Line(_) => WEIGHT_OF_LINE,
            Sign::Command(_) => WEIGHT_OF_COMMAND,
            Sign::Outcome(_) => WEIGHT_OF_OUTCOME,
        };
        news.signs().map(weight).sum()
    }

    fn build_on(&self, ChosenLead { lead, news }: &ChosenLead) -> Vec<Experiment> {
        let outer = &lead.experiment;
        let mut faults = Vec::new();
        if lead.has_started {
            faults = self.plan.faults_within(self.context, outer);
        }
        for fault in &mut faults {
            // The user's configuration meets it too, so it is less likely to show anything here.
            let inner_name = fault.parents.last().map_or("", String::as_str);
            if self.plan.trunk.disturbance(inner_name).is_some() {
                fault.priority = Priority::Low;
            }
        }

        let newly_read = parameters_in_lines(self.context, &news.lines().collect());
        let mut settings = self.plan.settings_within(outer);
        for setting in &mut settings {
            let is_newly_read = newly_read
                .iter()
                .any(|name| setting.varies(name) && !outer.varies(name));
            if !is_newly_read {
                setting.priority = Priority::Low;
            }
        }
        take_turns(vec![faults, settings])
    }
}

/// The undisturbed life cycle is exact, so its lines take a trial.
fn usual_reach(context: &RuleContext, plan: &DisturbancePlan) -> Reach {
    let undisturbed = &plan.trunk.undisturbed;
    let mut reach = undisturbed.reach.clone();
    let experiment = undisturbed.experiment.clone().traced(Tracing::Commands);
    if let Ok(recording) = context.with_trial(Markers::Allowed, |trial| trial.record(&experiment)) {
        reach.extend(&recording.reach);
    }
    reach
}

/// Gives the highest priority, and the first places, to what the changed lines name.
pub fn put_changes_first(context: &RuleContext, experiments: &mut [Experiment]) {
    let changed_lines = &context.options.changed_lines;
    let Some(source) = context.agent.source() else {
        return;
    };
    let parameters = parameters_in_lines(context, changed_lines);
    let words = words_in_lines(&source.document, changed_lines);
    // A variable such as `$IP` mostly holds the program of its name.
    let is_in_changed_line = |program: &str| {
        words_of(program).all(|part| words.iter().any(|word| word.eq_ignore_ascii_case(part)))
    };
    let is_concerned = |experiment: &Experiment| {
        let breaks_changed_command = experiment.steps.iter().any(|step| match step {
            Step::Sabotage(sabotage) => is_in_changed_line(file_name(&sabotage.program)),
            _ => false,
        });
        breaks_changed_command || parameters.iter().any(|name| experiment.varies(name))
    };
    for experiment in experiments
        .iter_mut()
        .filter(|experiment| is_concerned(experiment))
    {
        experiment.priority = Priority::High;
    }
    experiments.sort_by_cached_key(|experiment| !is_concerned(experiment));
}

/// The parameters that these lines of a script read, under whatever name.
fn parameters_in_lines<'a>(context: &RuleContext<'a>, lines: &BTreeSet<usize>) -> Vec<&'a str> {
    let Some(source) = context.agent.source() else {
        return Vec::new();
    };
    let words = words_in_lines(&source.document, lines);
    let mut names = Vec::new();
    for parameter in &context.agent.metadata.parameters {
        let name = parameter.name.as_str();
        let is_read = match &source.shell {
            Some(shell) => shell
                .variables_holding(name)
                .iter()
                .any(|variable| words.contains(variable.as_str())),
            None => words.contains(name) || words.contains(format!("OCF_RESKEY_{name}").as_str()),
        };
        if is_read {
            names.push(name);
        }
    }
    names
}

fn words_in_lines<'a>(document: &'a Document, lines: &BTreeSet<usize>) -> BTreeSet<&'a str> {
    let mut words = BTreeSet::new();
    for line in lines {
        let text = &document.text[document.span_of_line(*line)];
        words.extend(words_of(text));
    }
    words
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}
