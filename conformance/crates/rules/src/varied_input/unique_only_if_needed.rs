use ocfkit_engine::ANY_VARIATION;

use crate::prelude::*;
use crate::support::twins::{Twin, naming_parameters};

pub static RULE: Rule = Rule {
    name: "unique-only-if-needed",
    level: Level::Should,
    summary: "a parameter is not marked unique if two resources can share its value",
    source: "OCF 1.1, Resource Agent Meta-Data: unique",
    explanation: "pcs refuses a second resource with the same value of any one parameter that has \
                  `unique=\"1\"`. This is reported if two resources that differ in another \
                  parameter, and share this one, run side by side. Where only the combination \
                  must differ, put the parameters in one `unique-group`.",
    builds_on: &[],
    check: Check::Stress(check),
};

fn check(context: &RuleContext) -> RuleResult {
    let mut suspects: Vec<&Parameter> = context.agent.metadata.parameters.iter().collect();
    suspects.retain(|parameter| {
        parameter.is_unique_by_itself() && is_shared_with_twins(context, parameter)
    });
    context.note_attempt(ANY_VARIATION, AttemptResult::Passed);
    if suspects.is_empty() {
        return Ok(());
    }
    let mut twins: Vec<Twin> = naming_parameters(context)
        .into_iter()
        .map(|(parameter, value)| Twin::far(parameter, value))
        .collect();
    twins.retain(|twin| {
        suspects
            .iter()
            .any(|suspect| suspect.name != twin.parameter.name)
    });
    if twins.is_empty() {
        return NotPassed::inapplicable("two resources have no unique parameter to share");
    }
    context.need_sandbox()?;
    let outcomes = context.in_parallel(&twins, |twin| twin.expect_independence(context))?;
    let independent: Vec<&Twin> = twins
        .iter()
        .zip(outcomes)
        .filter_map(|(twin, outcome)| outcome.is_ok().then_some(twin))
        .collect();

    let judge = |suspect: &Parameter| -> RuleResult {
        let name = &suspect.name;
        let Some(twin) = independent.iter().find(|twin| twin.parameter.name != *name) else {
            return Ok(());
        };
        let message = format!(
            "{name} is marked unique, though two resources that share it and differ in {} run side by side",
            twin.parameter.name
        );
        let failure = Failure::new(
            &Transcript::default(),
            message,
            "unique=\"0\", or a unique-group",
            "unique=\"1\"",
        );
        Err(failure
            .with_consequence("pcs refuses the second resource unless it is forced")
            .into())
    };
    combine(
        suspects
            .iter()
            .map(|suspect| context.variation(&suspect.name, judge(suspect))),
    )
}

/// A twin gets files of its own.
fn is_shared_with_twins(context: &RuleContext, parameter: &Parameter) -> bool {
    let path = context.first_life_cycle.path_parameter(&parameter.name);
    context.agent.is_given(parameter) && path.is_none_or(|path| path.kind != PathKind::Absent)
}
