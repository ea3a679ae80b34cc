use crate::life_cycle::start_when_stopped;
use crate::prelude::*;
use crate::support::effects::{self, Aspect, Comparison, Difference, Effect, Effects};

pub static RULE: Rule = Rule {
    name: "boolean-spellings",
    level: Level::Should,
    summary: "yes, on, 1 and True mean the same as true",
    source: "Good practice",
    explanation: "People write booleans in all the ways that Pacemaker takes. An agent that knows \
                  only one leaves a setting silently off. A spelling that is refused with an \
                  error is advice. A setting that leaves no trace outside the agent cannot be \
                  checked.",
    builds_on: &[&start_when_stopped::RULE],
    check: Check::Stress(check),
};

const SPELLINGS_OF_TRUE: [&str; 4] = ["yes", "on", "1", "True"];

fn check(context: &RuleContext) -> RuleResult {
    let booleans = context
        .agent
        .metadata
        .parameters
        .iter()
        .filter(|parameter| {
            parameter.value_type == ParameterType::Boolean && !parameter.is_deprecated()
        })
        .map(|parameter| parameter.name.as_str());
    let names = context
        .options
        .known_ids
        .within_budget(booleans, |name| name);
    if names.is_empty() {
        return NotPassed::inapplicable("it has no boolean parameter");
    }
    context.need_sandbox()?;
    context.for_each(names, |name| check_parameter(context, name))
}

fn setting(name: &str, value: &str) -> Experiment {
    Experiment::default().set(name, value)
}

fn check_parameter(context: &RuleContext, name: &str) -> RuleResult {
    let off = setting(name, "false");
    let on = setting(name, "true");
    let mut comparison = Comparison::begin(context, &off, &on)?;
    let at_first = comparison.difference();
    // Unless an exit code differs, most of what one round shows is chance.
    if !at_first.is_empty() && result_of_true(&at_first).is_none() {
        comparison.add_rounds(context, 1)?;
    }
    let so_far = comparison.difference();
    if so_far.is_empty() || all_spellings_act_like_true(context, name, &so_far) {
        return Ok(());
    }
    let difference = comparison.finish(context)?;
    if difference.is_empty() {
        return Ok(());
    }
    context.for_each(SPELLINGS_OF_TRUE, |spelling| {
        // One run can be unlucky, so it takes two.
        if judge(context, name, spelling, &difference).worked()? {
            return Ok(());
        }
        judge(context, name, spelling, &difference)
    })
}

fn result_of_true(difference: &Difference) -> Option<&Effect> {
    let mut signs = difference.only_second.iter();
    signs.find(|effect| effect.aspect == Aspect::Result)
}

/// Whether every spelling changes an exit code as true does, or else does all that true does. That
/// takes no further rounds to believe.
fn all_spellings_act_like_true(context: &RuleContext, name: &str, difference: &Difference) -> bool {
    let acts_like_true = |spelling: &str, seen: &Effects| {
        if let Some(result) = result_of_true(difference) {
            return seen.contains(result);
        }
        let signs_of_true = without_echoes(&difference.only_second, "true", spelling, seen);
        let signs_of_false = without_echoes(&difference.only_first, "false", spelling, seen);
        signs_of_true.iter().all(|sign| seen.contains(sign))
            && !signs_of_false.iter().any(|sign| seen.contains(sign))
    };
    let shown = context.in_parallel(SPELLINGS_OF_TRUE, |spelling| {
        let life_cycle = effects::observe(context, &setting(name, spelling));
        life_cycle.is_ok_and(|life_cycle| acts_like_true(spelling, &life_cycle.effects))
    });
    shown.is_ok_and(|shown| !shown.contains(&false))
}

/// `difference` is between false and true.
fn judge(context: &RuleContext, name: &str, spelling: &str, difference: &Difference) -> RuleResult {
    let life_cycle = effects::observe(context, &setting(name, spelling))?;
    let seen = &life_cycle.effects;
    let signs_of_false = without_echoes(&difference.only_first, "false", spelling, seen);
    let signs_of_true = without_echoes(&difference.only_second, "true", spelling, seen);
    let has_no_signs = signs_of_true.is_empty() && signs_of_false.is_empty();
    if has_no_signs || signs_of_true.iter().any(|sign| seen.contains(sign)) {
        return Ok(());
    }
    if let Some(refusal) = refusal_of_start(seen) {
        let message = format!("{name}={spelling} is refused");
        let failure = Failure::new(
            &life_cycle.transcript,
            message,
            "the same as with true",
            refusal.to_string(),
        );
        return Err(failure.lowered_to(Level::Advice).into());
    }
    if !signs_of_false.iter().all(|sign| seen.contains(sign)) {
        return Ok(());
    }
    let message = format!("{name}={spelling} is taken for false");
    let failure = Failure::new(
        &life_cycle.transcript,
        message,
        describe("true", &signs_of_true),
        describe("false", &signs_of_false),
    );
    Err(failure
        .with_consequence("the setting is silently off")
        .into())
}

/// Where the value is merely passed on, whoever gets it decides what it means.
fn without_echoes<'a>(
    signs: &'a Effects,
    word: &str,
    spelling: &str,
    seen: &Effects,
) -> Vec<&'a Effect> {
    let is_echo = |sign: &Effect| {
        let respelled = Effect {
            value: sign.value.replace(word, spelling),
            ..sign.clone()
        };
        sign.value.contains(word) && seen.contains(&respelled) && !seen.contains(sign)
    };
    signs.iter().filter(|sign| !is_echo(sign)).collect()
}

fn refusal_of_start(effects: &Effects) -> Option<&Effect> {
    let start = effects
        .iter()
        .find(|effect| effect.aspect == Aspect::Result && effect.place == "start")?;
    let refusals = [Code::CONFIGURED.to_string(), Code::ARGS.to_string()];
    refusals.contains(&start.value).then_some(start)
}

fn describe(word: &str, signs: &[&Effect]) -> String {
    match signs.first() {
        Some(sign) => format!("as with {word}: {sign}"),
        None => format!("the same as with {word}"),
    }
}
