use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "parameters-are-read",
    level: Level::Should,
    summary: "a parameter is not ignored",
    source: "Good practice",
    explanation: "If the metadata spells a name differently from the code, the setting is silently lost. This is \
                  reported when the resource creates a file of the same kind elsewhere, and none where the parameter \
                  says. It is also reported when the service still has the default in its command line, its files or \
                  its ports, and another value leaves no trace at all. A default of two characters may be there by \
                  chance, so that is advice.",
    needs: "instances-independent",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    NotPassed::gravest([given_files_appear(lab), defaults_give_way(lab)])
}

fn given_files_appear(lab: &RuleContext) -> RuleResult {
    let outputs = || {
        lab.survey
            .paths
            .iter()
            .filter(|input| input.given && input.leads == Leads::Nowhere)
    };
    if outputs().next().is_none() {
        return NotPassed::inapplicable("no parameter has an effect that shows outside the agent");
    }
    let mut case = lab.case(State::Running)?;
    let written = case.machine.written_files()?;
    let pid_files = case.machine.pid_files()?;
    let claimed = |path: &str| outputs().any(|input| path.starts_with(&lab.expand(&input.path)));
    let mut judge = |input: &PathInput| -> RuleResult {
        let wanted = lab.expand(&input.path);
        if written.iter().any(|(path, _)| path.starts_with(&wanted))
            || case.machine.sandbox.kind(wanted.as_ref())?.is_some()
        {
            return Ok(());
        }
        let default = lab
            .metadata
            .parameter(&input.name)
            .and_then(|parameter| parameter.default.as_deref())
            .map(plain);
        let is_twin = |path: &str| {
            default.as_deref() == Some(path)
                || (input.name.contains("pid")
                    && pid_files.iter().any(|file| file.path.as_os_str() == path))
        };
        let Some((path, _)) = written
            .iter()
            .find(|(path, _)| is_twin(path) && !claimed(path))
        else {
            return Ok(());
        };
        let message = format!("the parameter {} has no effect", input.name);
        let failure = case.failure(
            message,
            format!("a file at {wanted}"),
            format!("one at {path}"),
        );
        Err(failure
            .causing("the setting is silently lost, and two resources share one file")
            .into())
    };
    NotPassed::gravest(outputs().map(|input| lab.variation(input, judge(input))))
}

fn defaults_give_way(lab: &RuleContext) -> RuleResult {
    let mut candidates: Vec<_> = lab
        .metadata
        .parameters
        .iter()
        .filter_map(|it| Some((it, telling_default(lab, it)?)))
        .collect();
    if !candidates.is_empty() {
        lab.need_sandbox()?;
        let usual = lab.trail(&[])?.marks;
        candidates.retain(|(_, default)| trace(&usual, default).is_some());
    }
    if candidates.is_empty() {
        return NotPassed::inapplicable("no parameter has an effect that shows outside the agent");
    }
    let judge = |parameter: &Parameter, default: String| {
        let mut failure = None;
        for value in other_values(lab, parameter, &default) {
            let run = lab.trail(&[(&parameter.name, Some(&value))])?;
            let expanded = lab.expand(&value);
            let is_noticed = run.marks.iter().any(|mark| mark.mentions(&expanded));
            let Some(mark) = trace(&run.marks, &default).filter(|_| run.is_whole && !is_noticed)
            else {
                return Ok(());
            };
            let message = format!("{}={value} has no effect", parameter.name);
            let expected = format!("{value} in place of {default}");
            failure = Some(Failure::new(
                &run.transcript,
                message,
                expected,
                mark.to_string(),
            ));
        }
        failure.map_or(Ok(()), |failure| {
            Err(failure
                .causing("the setting is silently lost")
                .only_if(default.len() == 2, Level::Advice)
                .into())
        })
    };
    NotPassed::gravest(lab.map(candidates, |(parameter, default)| {
        lab.variation(&parameter.name, judge(parameter, default))
    })?)
}

fn plain(path: &str) -> String {
    path.replace("/var/run/", "/run/").replace("//", "/")
}

/// The default, unless there is another reason for the service to show that word.
fn telling_default(lab: &RuleContext, parameter: &Parameter) -> Option<String> {
    let default = plain(parameter.default.as_deref()?);
    let path = lab
        .survey
        .paths
        .iter()
        .find(|input| input.name == parameter.name);
    let others = lab
        .metadata
        .parameters
        .iter()
        .filter(|other| other.name != parameter.name);
    let is_commonplace = default.len() < 2
        || ocfkit_ocf::boolean(&default).is_some()
        || default.parse::<std::net::IpAddr>().is_ok()
        || ["root", "localhost", lab.resource_name()].contains(&&*default)
        || others
            .filter_map(|other| lab.value(other))
            .any(|value| words(value).any(|word| word == default));
    let is_fixed =
        parameter.is_deprecated() || path.is_some_and(|input| input.leads != Leads::Nowhere);
    (!is_commonplace && !is_fixed).then_some(default)
}

/// A number is tried lower and higher, since the default may be at a limit.
fn other_values(lab: &RuleContext, parameter: &Parameter, default: &str) -> Vec<String> {
    match (
        lab.given(&parameter.name)
            .filter(|given| plain(given) != default),
        default.parse::<u32>(),
    ) {
        (Some(given), _) => vec![given.into()],
        _ if parameter.kind == "select" => parameter
            .options
            .iter()
            .filter(|it| *it != default)
            .take(2)
            .cloned()
            .collect(),
        (_, Ok(number)) => [number / 2 + 2, number.saturating_mul(2)]
            .map(|number| number.to_string())
            .into(),
        _ if default.starts_with('/') => vec![format!("{DIR}/other-{}", parameter.name)],
        _ => vec![format!("{default}2")],
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "=\"'".contains(c))
}

/// Where the service itself has a value.
fn trace<'m>(marks: &'m Marks, value: &str) -> Option<&'m Mark> {
    marks.iter().find(|mark| match mark.aspect {
        Aspect::Port => mark.value == value,
        Aspect::Process => words(&mark.value).skip(1).any(|word| word == value),
        Aspect::File => words(&mark.place)
            .skip(1)
            .chain(words(&mark.value))
            .any(|word| word == value),
        Aspect::Result | Aspect::Command | Aspect::Repetition | Aspect::Output => false,
    })
}
