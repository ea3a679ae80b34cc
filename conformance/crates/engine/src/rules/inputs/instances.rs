use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "instances-independent",
    level: Level::Must,
    summary: "two resources of one agent do not share state",
    source: "OCF 1.1, Resource Agent Meta-Data: unique",
    explanation: "Resources that differ in name and in every unique parameter must be able to run on one node, each in \
                  a role of its own. The second gets a scratch directory of its own, and the next number for a port. \
                  An agent with nothing to vary may stand for one service of the host, so a clash is then advice. A \
                  clash of two that share a prepared file is reported as should.",
    needs: "probe-when-stopped start-when-stopped stop-when-running probe-when-running promote-when-running",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.need_sandbox()?;
    let Second { changes, shared } = second_parameters(lab)?;
    let mut case = lab.troubled_case(State::Stopped)?;
    let home = std::path::PathBuf::from(lab.expand(DIR)).join("second");
    case.machine.sandbox.make_dir(&home, 0o777)?;
    for dir in lab
        .survey
        .paths
        .iter()
        .filter(|input| input.path.starts_with(DIR))
    {
        let path = home.join(dir.path[DIR.len()..].trim_start_matches('/'));
        case.machine.sandbox.make_dir(
            if dir.leads == Leads::Dir {
                &path
            } else {
                path.parent().unwrap_or(&path)
            },
            0o777,
        )?;
    }
    let first = (case.instance.name.clone(), case.instance.parameters.clone());
    let second = (
        "other".to_owned(),
        first
            .1
            .clone()
            .into_iter()
            .chain(changes.iter().cloned())
            .collect(),
    );
    let turn_to = |case: &mut Case, (name, parameters): &(String, _), state: State| {
        case.disturb(format!("now the resource {name}"));
        (
            case.instance.name,
            case.instance.parameters,
            case.instance.state,
        ) = (name.clone(), Clone::clone(parameters), state);
    };
    // Alone, the second must be as sound as the first, or our choice of parameters is to blame.
    turn_to(&mut case, &second, State::Stopped);
    if !case
        .arrange(Op::Start)
        .and_then(|()| case.arrange(Op::Stop))
        .worked()?
    {
        return NotPassed::inapplicable("ocfkit finds no parameters for a second resource");
    }
    let promotes = lab.survey.promotes;
    let role = if promotes {
        State::Promoted
    } else {
        State::Running
    };
    let mut side_by_side = || -> RuleResult {
        turn_to(&mut case, &first, State::Stopped);
        case.reach(role)?;
        turn_to(&mut case, &second, State::Stopped);
        case.observe(Step::Probe, State::Stopped)?;
        // They may compete for something that the metadata does not show, which is no shared state.
        if case.call(Op::Start)?.succeeded() && promotes {
            let monitor = case.call(Step::Monitor(None))?;
            if monitor.reports() == Some(State::Promoted) {
                return Err(case
                    .wrong(&monitor, State::Running.code().to_string())
                    .into());
            }
        }
        case.succeed(Op::Stop)?;
        turn_to(&mut case, &first, role);
        case.observe(Step::Monitor(None), role).map(drop)
    };
    let sharing = shared.map(|name| format!(" with the same {name}, which is not marked unique"));
    let circumstances = format!(
        "beside a second resource{}",
        sharing.as_deref().unwrap_or_default()
    );
    let milder = |failure: Failure| {
        failure
            .only_if(sharing.is_some(), Level::Should)
            .only_if(changes.is_empty(), Level::Advice)
    };
    side_by_side().given(&circumstances).amend(milder)
}

struct Second {
    changes: Vec<(String, String)>,
    /// A parameter that names a prepared file, which both resources then use.
    shared: Option<String>,
}

fn second_parameters(lab: &RuleContext) -> RuleResult<Second> {
    let mut changes = Vec::new();
    let mut shared = None;
    let declares_unique = lab
        .metadata
        .parameters
        .iter()
        .any(|it| it.is_unique() && lab.given(&it.name).is_some());
    for parameter in &lab.metadata.parameters {
        let name = &parameter.name;
        let given = lab.given(&parameter.name);
        let Some(value) = lab.value(parameter) else {
            continue;
        };
        let leads = lab
            .survey
            .paths
            .iter()
            .find(|input| input.name == *name)
            .map(|input| input.leads);
        let has_content = || lab.has_setup() || !value.starts_with(DIR);
        let other = match (leads, value.parse::<u32>()) {
            (Some(Leads::Program), _) if !value.contains(' ') => continue,
            // Its content may name ports and paths, which cannot be varied from outside.
            (Some(Leads::File | Leads::Dir), _)
                if (given.is_some() && value.starts_with(DIR) || parameter.is_unique())
                    && has_content() =>
            {
                if leads == Some(Leads::Dir) || parameter.is_unique() || !declares_unique {
                    return NotPassed::inapplicable(format!(
                        "ocfkit cannot make a second of what {name} names"
                    ));
                }
                shared = Some(name.clone());
                continue;
            }
            (Some(Leads::Program), _) => format!(
                "{} {}",
                value.split(' ').next().unwrap_or(value),
                value
                    .split_once(' ')
                    .map_or("", |(_, rest)| rest)
                    .replace(DIR, &format!("{DIR}/second"))
            ),
            _ if value.contains(DIR) => value.replace(DIR, &format!("{DIR}/second")),
            (Some(Leads::Nowhere), _)
                if given.is_some()
                    || parameter.is_unique()
                        && !value.contains(lab.resource_name())
                        && !value.contains("RESOURCE_ID") =>
            {
                format!("{DIR}/second/{name}")
            }
            (_, Ok(number)) if parameter.is_unique() || name.contains("port") => {
                number.saturating_add(1).to_string()
            }
            (None, _) if parameter.is_unique() && given.is_some() => format!("{value}2"),
            _ => continue,
        };
        if other != value {
            changes.push((name.clone(), other));
        }
    }
    Ok(Second { changes, shared })
}
