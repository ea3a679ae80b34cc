use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ocfkit_source::text::quote_all;

use crate::life_cycle::{
    probe_when_running, probe_when_stopped, promote_when_running, start_when_stopped,
    stop_when_running,
};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "instances-independent",
    level: Level::Must,
    summary: "two resources of one agent do not share state",
    source: "OCF 1.1, Resource Agent Meta-Data: unique",
    explanation: "Resources that differ in name and in every unique parameter must be able to run \
                  on one node, each in a role of its own. The second gets a scratch directory of \
                  its own, and the next number for a port. An agent with nothing to vary may \
                  stand for one service of the host, so a clash is then advice. A clash of two \
                  that share a prepared file is reported as should.",
    builds_on: &[
        &probe_when_stopped::RULE,
        &start_when_stopped::RULE,
        &stop_when_running::RULE,
        &probe_when_running::RULE,
        &promote_when_running::RULE,
    ],
    check: Check::Stress(check),
};

const SECOND: &str = "other";

/// How the second resource differs from the first.
#[derive(Default)]
struct SecondResource {
    changed_parameters: BTreeMap<String, String>,
    /// A parameter that names a prepared file, which both resources then use.
    shared_parameter: Option<String>,
}

fn check(context: &RuleContext) -> RuleResult {
    context.need_sandbox()?;
    let plan = plan_second_resource(context)?;
    let mut case = context.case_with_short_waits(State::Stopped)?;
    case.take_steps(&[make_second_directories(context)])?;

    // Alone, the second must be as sound as the first, or our choice of parameters is to blame.
    turn_to(&mut case, SECOND)?;
    for (name, value) in &plan.changed_parameters {
        case.set_parameter(name, value)?;
    }
    if !case.arrange(Op::Start).worked()? || !case.arrange(Op::Stop).worked()? {
        return NotPassed::inapplicable("ocfkit finds no parameters for a second resource");
    }

    let mut circumstances = "beside a second resource".to_owned();
    if let Some(name) = &plan.shared_parameter {
        circumstances += &format!(" with the same {name}, which is not marked unique");
    }
    run_side_by_side(context, &mut case)
        .in_circumstances(&circumstances)
        .map_failures(|failure| {
            failure
                .lowered_if(plan.shared_parameter.is_some(), Level::Should)
                .lowered_if(plan.changed_parameters.is_empty(), Level::Advice)
        })
}

fn turn_to(case: &mut Case, resource: &str) -> RuleResult {
    case.take_steps(&[Step::Resource(resource.into())])
}

fn run_side_by_side(context: &RuleContext, case: &mut Case) -> RuleResult {
    let first = context.agent.settings.instance();
    let promotes = context.first_life_cycle.promotes;
    let first_state = if promotes {
        State::Promoted
    } else {
        State::Running
    };
    turn_to(case, first)?;
    case.reach(first_state)?;

    turn_to(case, SECOND)?;
    case.expect_report(Step::Probe, State::Stopped)?;
    // The start may fail: they may compete for something that the metadata does not show, which is
    // no shared state.
    if case.call(Op::Start)?.succeeded() && promotes {
        let monitor = case.call(Action::Monitor)?;
        if monitor.reported_state() == Some(State::Promoted) {
            return Err(case.wrong_result(&monitor, State::Running.code()).into());
        }
    }
    case.expect_success(Op::Stop)?;

    turn_to(case, first)?;
    case.expect_report(Action::Monitor, first_state)?;
    Ok(())
}

fn make_second_directories(context: &RuleContext) -> Step {
    let home = PathBuf::from(context.agent.expand(DIR)).join("second");
    let mut dirs = BTreeSet::from([home.clone()]);
    for parameter in &context.first_life_cycle.paths {
        let Some(relative) = parameter.path.strip_prefix(DIR) else {
            continue;
        };
        let mut dir = home.join(relative.trim_start_matches('/'));
        if parameter.kind != PathKind::Dir {
            dir.pop();
        }
        dirs.insert(dir);
    }
    let words: Vec<String> = dirs
        .iter()
        .map(|dir| dir.to_string_lossy().into())
        .collect();
    Step::Shell(format!("umask 0; mkdir -p {}", quote_all(&words)))
}

fn plan_second_resource(context: &RuleContext) -> RuleResult<SecondResource> {
    let agent = context.agent;
    let has_unique_parameter = agent
        .metadata
        .parameters
        .iter()
        .any(|parameter| parameter.is_unique() && agent.is_given(parameter));
    let mut second = SecondResource::default();
    for parameter in &agent.metadata.parameters {
        let name = &parameter.name;
        let Some(value) = agent.value_in_use(parameter) else {
            continue;
        };
        let path_kind = context
            .first_life_cycle
            .path_parameter(name)
            .map(|path| path.kind);
        if matches!(path_kind, Some(PathKind::File | PathKind::Dir))
            && names_prepared_content(agent, parameter, value)
        {
            if path_kind == Some(PathKind::Dir) || parameter.is_unique() || !has_unique_parameter {
                return NotPassed::inapplicable(format!(
                    "ocfkit cannot make a second of what {name} names"
                ));
            }
            second.shared_parameter = Some(name.clone());
        } else if let Some(other) = second_value(agent, parameter, value, path_kind)
            && other != value
        {
            second.changed_parameters.insert(name.clone(), other);
        }
    }
    Ok(second)
}

/// Such content may name ports and paths, which cannot be varied from outside.
fn names_prepared_content(agent: AgentInfo, parameter: &Parameter, value: &str) -> bool {
    let is_in_scratch = value.starts_with(DIR);
    let is_resources_own = parameter.is_unique() || (agent.is_given(parameter) && is_in_scratch);
    let has_content = agent.settings.has_setup() || !is_in_scratch;
    is_resources_own && has_content
}

/// `None` if both resources can have the same value.
fn second_value(
    agent: AgentInfo,
    parameter: &Parameter,
    value: &str,
    path_kind: Option<PathKind>,
) -> Option<String> {
    let second_dir = format!("{DIR}/second");
    if path_kind == Some(PathKind::Program) {
        let (program, arguments) = value.split_once(' ')?;
        return Some(format!("{program} {}", arguments.replace(DIR, &second_dir)));
    }
    if value.contains(DIR) {
        return Some(value.replace(DIR, &second_dir));
    }
    let is_given = agent.is_given(parameter);
    let is_unique = parameter.is_unique();
    let follows_resource_name =
        value.contains(agent.settings.instance()) || value.contains("RESOURCE_ID");
    if path_kind == Some(PathKind::Absent) && (is_given || (is_unique && !follows_resource_name)) {
        return Some(format!("{second_dir}/{}", parameter.name));
    }
    if let Ok(number) = value.parse::<u32>()
        && (is_unique || parameter.name.contains("port"))
    {
        return Some(number.saturating_add(1).to_string());
    }
    (path_kind.is_none() && is_unique && is_given).then(|| format!("{value}2"))
}
