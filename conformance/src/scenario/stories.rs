//! The standard stories of `ocfkit check --cluster`.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::model::{Part, Scenario};
use super::observer::Audience;
use super::rules::{CRASH, EXPECTATION, FOUND_STOPPED, MOVE, NODE_LOSS, REJOIN, START, STORIES, SWITCHOVER};
use super::{load, runner};
use crate::document::Document;
use crate::driver::{Agent, DIR, Mode, Nature, Rig, Settings, Terms, discover_nature, metadata_of};
use crate::finding::{Finding, Outcome, RuleInfo, Selection, Subject};
use crate::metadata::Metadata;
use crate::ocf::{Op, duration};

pub fn check(agent: &Agent, settings: &Settings, audience: &Audience, selection: &Selection) -> Result<Subject> {
    anyhow::ensure!(settings.mocks.is_empty(), "the nodes of --cluster have no mocks; check this agent without it");
    let metadata = metadata_of(agent, settings)?;
    let volatile = with_volatile_state(agent, settings)?;
    let scenario = scenario(agent, volatile.as_ref().unwrap_or(settings), &metadata)?;
    let mut subject = retell(runner::play(&scenario, audience)?);
    subject
        .notes
        .extend(volatile.map(|_| "the resource is only files, so {dir} is /run, which a reboot empties".into()));
    for finding in subject.results.iter_mut().filter(|finding| finding.outcome == Outcome::Fail) {
        finding.repeat = Some(format!("{} --cluster", settings.check_command(agent)));
    }
    Ok(Subject { file: Some(agent.source.to_string_lossy().into()), ..runner::select(subject, selection) })
}

fn merged(mut table: Value, more: Value) -> Value {
    table.as_object_mut().into_iter().zip(more.as_object()).for_each(|(table, more)| table.extend(more.clone()));
    table
}

fn steps(settings: &Settings, promotable: bool, within: Duration) -> Vec<Value> {
    let id = settings.instance();
    let role = if promotable { "promoted" } else { "running" };
    let lead = format!("{role}:{id}");
    // `place` is where it leads, and `instances` how many of a clone must run.
    let expect = |place: Value, instances: u8| {
        let serving = settings.serves.as_ref().map_or(json!({}), |command| json!({ "command": command, "on": lead }));
        let running = json!({ "within": duration::show(within), "running": { id: instances } });
        merged(merged(running, json!({ role: { id: place } })), serving)
    };
    let clean = |place: Value, instances: u8| merged(expect(place, instances), json!({ "fail-counts": { id: 0 } }));
    let has_failed = "cibadmin --query --xpath '//nvpair[starts-with(@name, \"fail-count-\")]' >/dev/null 2>&1 || { \
                      echo no monitor noticed; exit 1; }";
    let noticed = merged(
        expect(1.into(), 3),
        json!({ "command": format!("{has_failed}\n{}", settings.serves.as_deref().unwrap_or_default()), "on": lead }),
    );
    let story =
        |rule: &RuleInfo, step: Value, expect: Value| merged(step, json!({ "title": rule.name, "expect": expect }));
    let cleanup = json!({ "cleanup": id, "expect": clean(1.into(), 3) });
    let crash = settings.crash.as_ref().map_or(json!({ "kill": id }), |command| json!({ "run": command, "on": lead }));
    let mut steps = vec![
        story(&START, json!({}), clean(1.into(), 3)),
        story(&CRASH, crash, noticed.clone()),
        cleanup.clone(),
        story(&MOVE, json!({ "remember": { "old": lead }, "standby": "old" }), clean("!old".into(), 2)),
        story(&MOVE, json!({ "unstandby": "old" }), clean(1.into(), 3)),
    ];
    if promotable {
        let relocation =
            json!({ "remember": { "new": format!("unpromoted:{id}") }, "move": { "resource": id, "to": "new" } });
        steps.extend([
            story(&SWITCHOVER, relocation, clean("new".into(), 3)),
            json!({ "clear": id, "expect": clean(1.into(), 3) }),
        ]);
        steps.extend([story(&FOUND_STOPPED, json!({ "stop": id }), noticed), cleanup]);
    }
    steps.push(story(&NODE_LOSS, json!({ "remember": { "old": lead }, "power-off": "old" }), expect("!old".into(), 2)));
    steps.push(story(&REJOIN, json!({ "power-on": "old" }), expect(1.into(), 3)));
    steps
}

/// Settings with `{dir}` in /run, if the resource is only files there. On a disk, it would outlive its node.
fn with_volatile_state(agent: &Agent, settings: &Settings) -> Result<Option<Settings>> {
    if settings.has_setup() || !settings.parameters.values().any(|value| value.contains(DIR)) {
        return Ok(None);
    }
    let (rig, _) = Rig::new(agent.clone(), settings.clone())?;
    let nature =
        discover_nature(&rig, Terms { mode: Mode::natural(&rig.metadata, settings.plain), ..Terms::default() })?;
    let mut volatile = settings.clone();
    let texts = volatile.parameters.values_mut().chain(&mut volatile.crash).chain(&mut volatile.serves);
    texts.for_each(|text| *text = text.replace(DIR, "/run"));
    Ok((nature == Nature::Files).then_some(volatile))
}

fn scenario(agent: &Agent, settings: &Settings, metadata: &Metadata) -> Result<Scenario> {
    let promotable = metadata.has_roles() && !settings.plain;
    let slowest = metadata.actions.iter().filter_map(|action| action.timeout).max().unwrap_or_default();
    let within = settings.max_wait.unwrap_or((slowest * 2).clamp(Duration::from_secs(60), Duration::from_secs(180)));
    let actions = Op::ALL.map(Op::action).into_iter().filter(|action| promotable || !action.changes_role());
    let timed =
        actions.filter_map(|it| Some(json!({ "name": it.name(), "timeout": duration::show(settings.timeout(it)?) })));
    let operations: Vec<Value> = timed.collect();
    let name = format!("ocf:{}:{}", agent.provider, agent.kind);
    let (id, parameters) = (settings.instance(), &settings.parameters);
    let resource = json!({ "id": id, "agent": name, "parameters": parameters, "operations": operations });
    let setup = settings.setup.iter().chain(&settings.setup_each).map(|command| json!({ "run": command }));
    let parameters = settings.parameters.iter().map(|(name, value)| (format!("OCF_RESKEY_{name}"), value.clone()));
    let file = json!({
        "version": 1,
        "agents": { name: agent.path },
        "env": parameters.chain(settings.env.clone()).collect::<std::collections::BTreeMap<_, _>>(),
        "resource-defaults": { "resource-stickiness": 1 },
        "setup": setup.collect::<Vec<_>>(),
        "resource": [merged(resource, if promotable { json!({ "promotable": {} }) } else { json!({}) })],
        "step": steps(settings, promotable, within),
    });
    let path = settings.cwd.clone().unwrap_or_default().join("stories");
    let document = Document::new(path.to_string_lossy().into(), toml::to_string(&file)?, true);
    let file = crate::toml_file::parse(&document)?;
    load::assemble(agent.name(), vec![Part { document, file }], agent.chosen_root.as_deref())
}

/// Turns the steps' results into one for each story.
fn retell(mut subject: Subject) -> Subject {
    let (steps, watches): (Vec<Finding>, Vec<Finding>) =
        subject.results.drain(..).partition(|finding| finding.rule == EXPECTATION.name);
    let mut current = START.name;
    for step in steps {
        let is_story = STORIES.iter().find(|rule| rule.name == step.key).inspect(|rule| current = rule.name).is_some();
        let message = step.message.strip_prefix(&format!("{}: ", step.key)).unwrap_or(&step.message).to_owned();
        let finding =
            Finding { id: current.into(), rule: current.into(), key: String::new(), place: None, message, ..step };
        match subject.results.last_mut().filter(|last| last.rule == current) {
            Some(last)
                if last.outcome == Outcome::Pass
                    && finding.outcome != Outcome::Pass
                    && (is_story || finding.outcome == Outcome::Fail || finding.unjudged.is_some()) =>
            {
                *last = finding
            }
            Some(_) => {}
            None => subject.results.push(finding),
        }
    }
    let untold = STORIES.iter().filter(|rule| !subject.results.iter().any(|it| it.rule == rule.name));
    let untold: Vec<Finding> = untold.map(|rule| rule.inapplicable("it has no roles")).collect();
    let remarks = subject
        .results
        .iter()
        .filter(|it| it.rule == FOUND_STOPPED.name && it.outcome == Outcome::Pass)
        .map(|it| format!("with the promoted instance found stopped, {}", it.message));
    subject.notes.extend(remarks.collect::<Vec<_>>());
    subject.results.extend(untold.into_iter().chain(watches));
    subject
}
