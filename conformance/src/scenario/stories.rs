//! The standard stories of `ocfkit check --cluster`.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{EXPECTATION, Part, Scenario, load, rule};
use crate::driver::{Agent, DIR, Nature, Rig, Settings};
use crate::finding::{Document, Finding, Outcome, RuleInfo, Subject};
use crate::metadata::Metadata;
use crate::ocf::duration;

const START: RuleInfo = rule(
    "cluster-start",
    "the resource starts in a cluster with no failure",
    "Three nodes probe it and start it. A promotable clone must run everywhere, with one instance promoted.",
);
const CRASH: RuleInfo = rule(
    "cluster-crash",
    "the cluster recovers a service that was killed",
    "The service gets SIGKILL, or the --crash command. A monitor must notice, and recovery must end without fencing.",
);
const MOVE: RuleInfo = rule(
    "cluster-move",
    "the resource leaves a node that goes on standby",
    "It must stop there and run elsewhere with no failure, and a clone must come back afterwards.",
);
const SWITCHOVER: RuleInfo = rule(
    "cluster-switchover",
    "the promoted role moves on request",
    "The old instance is demoted and another promoted, with no failure and with all instances running.",
);
const FOUND_STOPPED: RuleInfo = rule(
    "cluster-found-stopped",
    "the cluster recovers a promoted instance that it finds stopped",
    "Pacemaker then sends demote to a stopped resource. The result names the calls that followed.",
);
const NODE_LOSS: RuleInfo = rule(
    "cluster-node-loss",
    "the resource survives the loss of its node",
    "The node loses power and is fenced. The resource must then run, or be promoted, on another.",
);
const REJOIN: RuleInfo = rule(
    "cluster-rejoin",
    "a node that lost power rejoins unaided",
    "It comes back with the disk that it had. Its probe must not get it fenced again, and a clone must run on it.",
);
pub const RULES: [&RuleInfo; 7] = [&START, &CRASH, &MOVE, &SWITCHOVER, &FOUND_STOPPED, &NODE_LOSS, &REJOIN];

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
        merged(
            merged(
                json!({ "within": duration::show(within), "running": { id: instances } }),
                json!({ role: { id: place } }),
            ),
            serving,
        )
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
pub fn with_volatile_state(agent: &Agent, settings: &Settings, metadata: &Metadata) -> Result<Option<Settings>> {
    let is_prepared = !settings.setup.is_empty() || !settings.setup_each.is_empty();
    if is_prepared || !settings.parameters.values().any(|value| value.contains(DIR)) {
        return Ok(None);
    }
    let mut rig = Rig::new(agent.clone(), settings.clone())?;
    rig.metadata = metadata.clone();
    rig.mode = rig.natural_mode();
    let mut volatile = settings.clone();
    let texts = volatile.parameters.values_mut().chain(&mut volatile.crash).chain(&mut volatile.serves);
    texts.for_each(|text| *text = text.replace(DIR, "/run"));
    Ok((rig.nature() == Nature::Files).then_some(volatile))
}

pub fn scenario(agent: &Agent, settings: &Settings, metadata: &Metadata) -> Result<Scenario> {
    let promotable = metadata.advertises("promote") && !settings.plain;
    let slowest = metadata.actions.iter().filter_map(|action| action.timeout).max().unwrap_or_default();
    let within = settings.max_wait.unwrap_or((slowest * 2).clamp(Duration::from_secs(60), Duration::from_secs(180)));
    let timeout =
        |action: &str| settings.timeouts.get(action).or(settings.timeouts.get("")).map(|time| duration::show(*time));
    let actions =
        ["start", "stop", "promote", "demote"].into_iter().filter(|action| promotable || !action.ends_with("mote"));
    let operations: Vec<Value> =
        actions.filter_map(|action| Some(json!({ "name": action, "timeout": timeout(action)? }))).collect();
    let name = format!("ocf:{}:{}", agent.provider, agent.kind);
    let resource = json!({
        "id": settings.instance(),
        "agent": name,
        "parameters": settings.parameters,
        "operations": operations,
    });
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
    let document = Document::new(
        settings.cwd.clone().unwrap_or_default().join("stories").to_string_lossy().into(),
        toml::to_string(&file)?,
        true,
    );
    let file = crate::toml_file::parse(&document)?;
    load::assemble(agent.name(), vec![Part { document, file }], agent.chosen_root.as_deref())
}

/// Turns the steps' results into one for each story.
pub fn retell(mut subject: Subject) -> Subject {
    let (steps, watches): (Vec<Finding>, Vec<Finding>) =
        subject.results.drain(..).partition(|finding| finding.rule == EXPECTATION.name);
    let mut current = START.name;
    for step in steps {
        let is_story = RULES.iter().find(|rule| rule.name == step.key).inspect(|rule| current = rule.name).is_some();
        let message = step.message.strip_prefix(&format!("{}: ", step.key)).unwrap_or(&step.message).to_owned();
        let finding = Finding { rule: current.into(), key: String::new(), place: None, message, ..step };
        match subject.results.last_mut().filter(|last| last.rule == current) {
            Some(last)
                if last.outcome == Outcome::Pass
                    && finding.outcome != Outcome::Pass
                    && (is_story || finding.outcome == Outcome::Fail) =>
            {
                *last = finding
            }
            Some(_) => {}
            None => subject.results.push(finding),
        }
    }
    let untold: Vec<Finding> = RULES
        .iter()
        .filter(|rule| !subject.results.iter().any(|it| it.rule == rule.name))
        .map(|rule| rule.inapplicable("it has no roles"))
        .collect();
    let remarks = subject
        .results
        .iter()
        .filter(|it| it.rule == FOUND_STOPPED.name && it.outcome == Outcome::Pass)
        .map(|it| format!("with the promoted instance found stopped, {}", it.message));
    subject.notes.extend(remarks.collect::<Vec<_>>());
    subject.results.extend(untold.into_iter().chain(watches));
    subject
}
