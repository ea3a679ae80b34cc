//! The standard stories of `ocfkit check --cluster`.

use std::time::Duration;

use anyhow::Result;
use ocfkit_discovery::Agent;
use ocfkit_driver::{Fixture, ResourceKind, SessionOptions, discover_nature, metadata_of};
use ocfkit_findings::{Finding, Outcome, Selection, Subject};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{CloneMode, Op, duration};
use ocfkit_sandbox::scratch::DIR;
use ocfkit_settings::{DataCommands, Settings, SettingsOrigin};
use ocfkit_source::document::Document;
use serde_json::{Value, json};

use crate::data_rules::DATA;
use crate::model::{Part, Scenario};
use crate::observer::Audience;
use crate::plot::{self, Beat, merged};
use crate::rules::{EXPECTATION, FOUND_STOPPED, REJOIN, START, STORIES};
use crate::runner::Audit;
use crate::{load, runner};

pub fn check(
    agent: &Agent,
    settings: &Settings,
    audience: &Audience,
    selection: &Selection,
) -> Result<Subject> {
    anyhow::ensure!(
        settings.mocks.is_empty(),
        "the nodes of --cluster have no mocks; check this agent without it"
    );
    let metadata = metadata_of(agent, settings)?;
    let volatile = with_volatile_state(agent, settings)?;
    let played = volatile.as_ref().unwrap_or(settings);
    let promotable = metadata.has_roles() && !settings.plain;
    let within = patience(settings, &metadata);
    let data = played.data();
    let beats = plot::beats(played, promotable, within, selection);
    let audit = data.as_ref().map(|data| Audit {
        data,
        resource: settings.instance(),
        within,
        beats: &beats,
    });
    let subject = runner::play(
        &scenario(agent, played, promotable, &beats)?,
        audience,
        audit,
    )?;
    let mut subject = retell(
        subject,
        if promotable {
            DataCommands::ABSENT
        } else {
            "it has no roles"
        },
    );
    subject.results.extend(
        DATA.iter()
            .filter(|_| data.is_none())
            .map(|rule| rule.inapplicable(DataCommands::ABSENT)),
    );
    subject
        .notes
        .extend(volatile.map(|_| {
            "the resource is only files, so {dir} is /run, which a reboot empties".into()
        }));
    for finding in subject
        .results
        .iter_mut()
        .filter(|finding| finding.outcome == Outcome::Fail)
    {
        let command = settings.origin.as_ref().map_or_else(
            || settings.check_command(agent),
            SettingsOrigin::check_command,
        );
        finding.repeat = Some(format!("{command} --cluster"));
    }
    Ok(Subject {
        file: Some(agent.source.to_string_lossy().into()),
        ..runner::select(subject, selection)
    })
}

/// Settings with `{dir}` in /run, if the resource is only files there. On a disk, it would outlive its node.
fn with_volatile_state(agent: &Agent, settings: &Settings) -> Result<Option<Settings>> {
    if settings.has_setup()
        || !settings
            .parameters
            .values()
            .any(|value| value.contains(DIR))
    {
        return Ok(None);
    }
    let (rig, _) = Fixture::new(agent.clone(), settings.clone())?;
    let nature = discover_nature(
        &rig,
        SessionOptions {
            mode: CloneMode::natural(&rig.metadata, settings.plain),
            ..SessionOptions::default()
        },
    )?;
    let mut volatile = settings.clone();
    let Settings {
        parameters,
        crash,
        serves,
        write,
        read,
        ..
    } = &mut volatile;
    let texts = parameters
        .values_mut()
        .chain([crash, serves, write, read].into_iter().flatten());
    texts.for_each(|text| *text = text.replace(DIR, "/run"));
    Ok((nature == ResourceKind::Files).then_some(volatile))
}

/// How long each story may take to come to its end.
fn patience(settings: &Settings, metadata: &Metadata) -> Duration {
    let slowest = metadata
        .actions
        .iter()
        .filter_map(|action| action.timeout)
        .max()
        .unwrap_or_default();
    settings
        .max_wait
        .unwrap_or((slowest * 2).clamp(Duration::from_secs(60), Duration::from_secs(180)))
}

fn scenario(
    agent: &Agent,
    settings: &Settings,
    promotable: bool,
    beats: &[Beat],
) -> Result<Scenario> {
    let actions = Op::ALL
        .map(Op::action)
        .into_iter()
        .filter(|action| promotable || !action.changes_role());
    let timed = actions.filter_map(|it| {
        Some(json!({ "name": it.name(), "timeout": duration::show(settings.timeout(it)?) }))
    });
    let operations: Vec<Value> = timed.collect();
    let name = format!("ocf:{}:{}", agent.provider, agent.kind);
    let id = settings.instance();
    let parameters = &settings.parameters;
    let resource =
        json!({ "id": id, "agent": name, "parameters": parameters, "operations": operations });
    let setup = settings
        .setup
        .iter()
        .chain(&settings.setup_each)
        .map(|command| json!({ "run": command }));
    let parameters = settings
        .parameters
        .iter()
        .map(|(name, value)| (format!("OCF_RESKEY_{name}"), value.clone()));
    let file = json!({
        "version": 1,
        "agents": { name: agent.path },
        "env": parameters.chain(settings.env.clone()).collect::<std::collections::BTreeMap<_, _>>(),
        "resource-defaults": { "resource-stickiness": 1 },
        "setup": setup.collect::<Vec<_>>(),
        "resource": [merged(resource, if promotable { json!({ "promotable": {} }) } else { json!({}) })],
        "step": Vec::from_iter(beats.iter().map(|beat| &beat.step)),
    });
    let path = settings.cwd.clone().unwrap_or_default().join("stories");
    let document = Document::new(path.to_string_lossy().into(), toml::to_string(&file)?, true);
    let file = ocfkit_source::toml_file::parse(&document)?;
    load::assemble(
        agent.name(),
        vec![Part { document, file }],
        agent.chosen_root.as_deref(),
    )
}

/// Turns the steps' results into one for each story. `lack` is why some may not apply.
fn retell(mut subject: Subject, lack: &str) -> Subject {
    let (steps, watches): (Vec<Finding>, Vec<Finding>) = subject
        .results
        .drain(..)
        .partition(|finding| finding.rule == EXPECTATION.name);
    let mut current = START.name;
    for step in steps {
        let is_story = STORIES
            .iter()
            .find(|rule| rule.name == step.key)
            .inspect(|rule| current = rule.name)
            .is_some();
        let message = step
            .message
            .strip_prefix(&format!("{}: ", step.key))
            .unwrap_or(&step.message)
            .to_owned();
        let finding = Finding {
            id: current.into(),
            rule: current.into(),
            key: String::new(),
            place: None,
            message,
            ..step
        };
        match subject
            .results
            .last_mut()
            .filter(|last| last.rule == current)
        {
            Some(last)
                if last.outcome == Outcome::Pass
                    && finding.outcome != Outcome::Pass
                    && (is_story
                        || finding.outcome == Outcome::Fail
                        || finding.unjudged.is_some()) =>
            {
                *last = finding
            }
            Some(_) => {}
            None => subject.results.push(finding),
        }
    }
    let untold = STORIES
        .iter()
        .filter(|rule| !subject.results.iter().any(|it| it.rule == rule.name));
    let untold: Vec<Finding> = untold
        .map(|rule| {
            if rule.name == REJOIN.name {
                rule.skip("no node was lost")
            } else {
                rule.inapplicable(lack)
            }
        })
        .collect();
    let remarks = subject
        .results
        .iter()
        .filter(|it| it.rule == FOUND_STOPPED.name && it.outcome == Outcome::Pass)
        .map(|it| format!("with the promoted instance found stopped, {}", it.message));
    subject.notes.extend(remarks.collect::<Vec<_>>());
    subject.results.extend(untold.into_iter().chain(watches));
    // The step that ended it now goes by its story's name.
    if subject
        .results
        .iter()
        .any(|finding| !finding.blocked_by.is_empty())
    {
        subject.blame_skips_on_failures();
    }
    subject
}
