use crate::invariants::harms_nothing_else;
use crate::prelude::*;
use crate::support::twins::{Twin, naming_parameters};
use crate::varied_input::{instances_independent, near_twins};

pub static RULE: Rule = Rule {
    name: "siblings-survive",
    level: Level::Should,
    summary: "start and stop leave another resource's address, route or mount in place",
    source: "Good practice",
    explanation: "A node often has several resources of one agent. The agent starts a second one \
                  that differs in the parameter which names what the kernel holds, and the first \
                  then stops and starts beside it. Remove exactly what start has added, and never \
                  by link, network or label. With the first IPv4 address of a network, the kernel \
                  removes all the later ones, unless the link has promote_secondaries set or \
                  each address has the prefix length 32.",
    builds_on: &[
        &instances_independent::RULE,
        &near_twins::RULE,
        &harms_nothing_else::RULE,
    ],
    check: Check::Stress(check),
};

/// A resource that has been started, with what the witness saw it add.
struct Sibling<'a> {
    name: &'a str,
    objects: Vec<HostObject>,
}

fn check(context: &RuleContext) -> RuleResult {
    context.need_sandbox()?;
    context.need_kernel_state()?;
    let twins = naming_parameters(context)
        .into_iter()
        .map(|(parameter, value)| Twin::far(parameter, value));
    context.for_each(twins, |twin| judge(context, &twin))
}

fn judge(context: &RuleContext, twin: &Twin) -> RuleResult {
    let parameter = &twin.parameter.name;
    let own_value = context.agent.given_value(parameter).unwrap_or_default();
    let mut case = context.case(State::Stopped)?;
    case.begin_witness(Vec::new())?;
    case.arrange(Op::Start)?;
    let first = Sibling {
        name: context.agent.settings.instance(),
        objects: objects_named(context, &mut case, own_value)?,
    };

    case.take_steps(&twin.introduction(context).steps)?;
    let start = Twin::start(context, &mut case)?;
    let second = Sibling {
        name: &twin.resource,
        objects: objects_named(context, &mut case, &twin.value)?,
    };

    let circumstances = format!(
        "with one resource for {parameter}={own_value} and one for {parameter}={}",
        twin.value
    );
    expect_survival(&mut case, &start, &first).in_circumstances(&circumstances)?;
    // The first resource stops once as the elder of the two, and once as the younger.
    case.take_steps(&[Step::Resource(first.name.into())])?;
    for op in [Op::Stop, Op::Start, Op::Stop] {
        let call = case.call(op)?;
        expect_survival(&mut case, &call, &second).in_circumstances(&circumstances)?;
    }
    Ok(())
}

/// What the kernel holds under a name that has the value in it. Two resources may share the rest.
fn objects_named(
    context: &RuleContext,
    case: &mut Case,
    value: &str,
) -> RuleResult<Vec<HostObject>> {
    let value = context.agent.expand(value);
    let is_value = |word: &str| word == value || word.starts_with(&format!("{value}/"));
    let mut objects = Vec::from_iter(case.observe_host()?.added);
    objects.retain(|object| {
        object.kind.is_kernel_state() && object.name.split([' ', '`']).any(is_value)
    });
    if objects.is_empty() {
        return NotPassed::inapplicable("no parameter names what the kernel holds for it");
    }
    Ok(objects)
}

fn expect_survival(case: &mut Case, call: &Call, sibling: &Sibling) -> RuleResult {
    let held = case.observe_host()?.added;
    let is_gone = |object: &&HostObject| !held.iter().any(|other| other.is_same_object(object));
    let Some(lost) = sibling.objects.iter().find(is_gone) else {
        return Ok(());
    };
    // This lets the repeat command show what the cluster will make of it.
    case.take_steps(&[Step::Resource(sibling.name.into())])?;
    case.try_call(Action::Monitor)?;
    let message = format!(
        "the {} of one removes {lost}, which is the other's",
        call.action
    );
    let mut failure = case
        .failure(
            message,
            "all else stays as it was",
            format!("{lost} is gone"),
        )
        .blaming(call)
        .with_consequence("the other resource is down until its monitor fails and it is recovered");
    failure.cell = None;
    Err(failure.into())
}
