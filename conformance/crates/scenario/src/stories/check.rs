//! Builds the scenario of the standard stories, and runs it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_driver::{Fixture, ResourceKind, SessionOptions, detect_resource_kind, load_metadata};
use ocfkit_findings::{Outcome, Selection, Subject};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{CloneMode, Op, duration};
use ocfkit_sandbox::scratch::DIR;
use ocfkit_settings::{DataCommands, Settings};
use ocfkit_source::document::{Document, TextOrigin};
use ocfkit_source::toml_file;
use serde_json::{Value, json};

use super::findings::group_by_story;
use super::steps::{StoryStep, story_steps};
use crate::data::checker::{DataPlan, StepPlan};
use crate::data::rules::DATA_RULES;
use crate::load::assemble;
use crate::options::RunOptions;
use crate::run::{apply_selection, run_unfiltered};
use crate::scenario::{ParsedFile, Scenario};

const MIN_STORY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_STORY_TIMEOUT: Duration = Duration::from_secs(180);

/// Runs the standard stories for one agent, and returns a finding for each.
pub fn check(
    agent: &Agent,
    settings: &Settings,
    options: &RunOptions,
    selection: &Selection,
) -> Result<Subject> {
    ensure!(
        settings.mocks.is_empty(),
        "the nodes of --cluster have no mocks; check this agent without it"
    );
    let metadata = load_metadata(agent, settings)?;
    let volatile_settings = with_volatile_state(agent, settings)?;
    let effective = volatile_settings.as_ref().unwrap_or(settings);
    let is_promotable = metadata.has_roles() && !settings.plain;
    let timeout = story_timeout(settings, &metadata);
    let steps = story_steps(effective, is_promotable, timeout, selection);
    let data_commands = effective.data_commands();
    let data_plan = data_commands.as_ref().map(|commands| DataPlan {
        commands,
        resource: settings.instance(),
        timeout,
        steps: steps.iter().map(step_plan).collect(),
    });
    let scenario = build_scenario(agent, effective, is_promotable, &steps)?;
    let mut subject = run_unfiltered(&scenario, options, data_plan)?;

    let why_inapplicable = if is_promotable {
        DataCommands::NOT_GIVEN
    } else {
        "it has no roles"
    };
    group_by_story(&mut subject, why_inapplicable);
    if data_commands.is_none() {
        for rule in &DATA_RULES {
            let finding = rule.inapplicable(DataCommands::NOT_GIVEN);
            subject.results.push(finding);
        }
    }
    if volatile_settings.is_some() {
        let note = "the resource is only files, so {dir} is /run, which a reboot empties";
        subject.notes.push(note.into());
    }
    for finding in &mut subject.results {
        if finding.outcome == Outcome::Fail {
            finding.repeat_command = Some(repeat_command(agent, settings));
        }
    }
    apply_selection(&mut subject, selection);
    subject.file = Some(agent.source.to_string_lossy().into());
    Ok(subject)
}

fn step_plan(step: &StoryStep) -> StepPlan {
    StepPlan {
        story: step.story,
        check: step.data_check,
    }
}

fn repeat_command(agent: &Agent, settings: &Settings) -> String {
    let command = match &settings.origin {
        Some(origin) => origin.check_command(),
        None => settings.check_command(agent),
    };
    format!("{command} --cluster")
}

/// Settings with `{dir}` in /run, if the resource is only files there. On a disk, it would still
/// seem to run after its node has lost power.
fn with_volatile_state(agent: &Agent, settings: &Settings) -> Result<Option<Settings>> {
    let mut values = settings.parameters.values();
    if settings.has_setup() || !values.any(|value| value.contains(DIR)) {
        return Ok(None);
    }
    let (fixture, _) = Fixture::start(agent.clone(), settings.clone())?;
    let options = SessionOptions {
        mode: CloneMode::from_metadata(&fixture.metadata, settings.plain),
        ..SessionOptions::default()
    };
    if detect_resource_kind(&fixture, options)? != ResourceKind::Files {
        return Ok(None);
    }
    let mut volatile = settings.clone();
    let commands = [
        &mut volatile.crash,
        &mut volatile.serves,
        &mut volatile.write,
        &mut volatile.read,
    ];
    let commands = commands.into_iter().flatten();
    for text in volatile.parameters.values_mut().chain(commands) {
        *text = text.replace(DIR, "/run");
    }
    Ok(Some(volatile))
}

/// How long each story may take to come to its end.
fn story_timeout(settings: &Settings, metadata: &Metadata) -> Duration {
    let timeouts = metadata.actions.iter().filter_map(|action| action.timeout);
    let slowest = timeouts.max().unwrap_or_default();
    let default = (slowest * 2).clamp(MIN_STORY_TIMEOUT, MAX_STORY_TIMEOUT);
    settings.max_wait.unwrap_or(default)
}

/// Writes a scenario file in memory, and loads it like any other.
fn build_scenario(
    agent: &Agent,
    settings: &Settings,
    is_promotable: bool,
    steps: &[StoryStep],
) -> Result<Scenario> {
    let agent_name = format!("ocf:{}:{}", agent.provider, agent.type_name);
    let resource = resource_table(&agent_name, settings, is_promotable);
    let setup: Vec<Value> = (settings.setup.iter())
        .chain(&settings.setup_each)
        .map(|command| json!({ "run": command }))
        .collect();
    let mut env = BTreeMap::new();
    for (name, value) in &settings.parameters {
        env.insert(format!("OCF_RESKEY_{name}"), value.clone());
    }
    env.extend(settings.env.clone());
    let steps: Vec<&Value> = steps.iter().map(|step| &step.table).collect();
    let file = json!({
        "version": 1,
        "agents": { agent_name: agent.path },
        "env": env,
        "resource-defaults": { "resource-stickiness": 1 },
        "setup": setup,
        "resource": [resource],
        "step": steps,
    });
    let path = settings.cwd.clone().unwrap_or_default().join("stories");
    let document = Document::new(
        path.to_string_lossy().into(),
        toml::to_string(&file)?,
        TextOrigin::Generated,
    );
    let content = toml_file::parse(&document)?;
    let files = vec![ParsedFile { document, content }];
    assemble(agent.name(), files, agent.chosen_root.as_deref())
}

fn resource_table(agent_name: &str, settings: &Settings, is_promotable: bool) -> Value {
    let mut operations = Vec::new();
    for action in Op::ALL.map(Op::action) {
        if (is_promotable || !action.changes_role())
            && let Some(timeout) = settings.timeout(action)
        {
            operations.push(json!({ "name": action.name(), "timeout": duration::format(timeout) }));
        }
    }
    let mut table = json!({
        "id": settings.instance(),
        "agent": agent_name,
        "parameters": settings.parameters,
        "operations": operations,
    });
    if is_promotable {
        table["promotable"] = json!({});
    }
    table
}
