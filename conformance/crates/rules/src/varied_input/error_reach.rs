use std::time::Duration;

use ocfkit_ocf::reaction;

use crate::life_cycle::validate_accepts_good;
use crate::prelude::*;
use crate::support::mistakes;

pub static RULE: Rule = Rule {
    name: "error-reach",
    level: Level::Should,
    summary: "an error says whether it concerns this node or all of them",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "6 stops the resource on every node, so it is for a configuration that is wrong \
                  anywhere. A file or program that this node lacks is 5 or 2. Nonsense that is \
                  called \"not installed\" sends the resource from node to node in vain.",
    builds_on: &[&validate_accepts_good::RULE],
    check: Check::StressWhileStopped(check),
};

/// A start that waits in vain for a missing file says nothing about codes.
const MAX_IDLE: Duration = Duration::from_secs(3);

fn check(context: &RuleContext) -> RuleResult {
    let validates = context.agent.metadata.advertises(&Action::ValidateAll);
    let on_this_node = mistakes::judge_each(context, mistakes::absent_paths(context), |case, _| {
        judge_local_fault(case, validates)
    });
    let wrong_configurations = if validates {
        mistakes::wrong_configurations(context)
    } else {
        Vec::new()
    };
    let on_every_node =
        mistakes::judge_each(context, wrong_configurations, judge_wrong_configuration);
    combine([on_this_node, on_every_node])
}

/// What one node lacks must not ban the resource from all.
fn judge_local_fault(case: &mut Case, validates: bool) -> RuleResult {
    case.max_idle = Some(MAX_IDLE);
    let mut steps = Vec::new();
    if validates {
        steps.push(Step::Validate(Some(10)));
    }
    steps.push(Op::Start.into());
    for step in steps {
        if let Some(call) = case.try_call(step)?
            && call.gave(Code::CONFIGURED)
        {
            let reaction = reaction::describe(&Action::Start, call.code(), State::Stopped);
            let failure = case
                .wrong_result(&call, "5 (not installed) or 2 (invalid parameter)")
                .with_consequence(format!("Pacemaker {reaction}"));
            return Err(failure.into());
        }
    }
    Ok(())
}

/// What is wrong everywhere must not be blamed on one node.
fn judge_wrong_configuration(case: &mut Case, mistake: &Experiment) -> RuleResult {
    let call = case.call(Action::ValidateAll)?;
    if !call.gave(Code::INSTALLED) && !call.gave(Code::ARGS) {
        return Ok(());
    }
    // OCF admits 2 for this, and without a path there may really be nothing installed.
    let is_defensible = call.gave(Code::ARGS) || !mistake.sets_a_value();
    let failure = case.wrong_result(&call, Code::CONFIGURED);
    Err(failure.lowered_if(is_defensible, Level::Advice).into())
}
