use ocfkit_ocf::secrets::secrets_in;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "secrets-kept",
    level: Level::Should,
    summary: "a password reaches no command line and no log",
    source: "Good practice",
    explanation: "Any local user can read command lines, and logs travel. Hand a secret over in the environment, on \
                  standard input or in a protected file. ocfkit looks for the value, also quoted or encoded, in every \
                  call of every rule. It also gives each password-like parameter a marked value, in a whole life and \
                  with wrong parameters.",
    needs: "",
    check: Check::Watch(check),
};

const MARKED: &str = "Marked7Secret4Value";
const MAX_AGENT_BYTES: usize = 1 << 30;
/// How many wrong configurations a marked value is tried with.
const MAX_MISTAKES: usize = 4;

fn check(lab: &RuleContext) -> RuleResult {
    let names: Vec<&str> = lab
        .metadata
        .parameters
        .iter()
        .filter(|it| it.is_secret())
        .map(|it| &*it.name)
        .collect();
    let has_secret = lab
        .parameters
        .iter()
        .any(|(name, value)| !secrets_in(name, value).is_empty());
    if names.is_empty() && !has_secret {
        return NotPassed::inapplicable("it has no password-like parameter");
    }
    for name in names
        .iter()
        .copied()
        .chain(lab.parameters.keys().map(String::as_str))
    {
        lab.note_attempt(name, Fate::Passed);
    }
    let mistakable = if has_secret {
        with_words_of_the_agent(lab)?
    } else {
        Vec::new()
    };
    let as_given = lab.watch_each(|transcript, call| {
        leaks(transcript, call)
            .into_iter()
            .filter(|failure| !mistakable.contains(&failure.varied[0]))
            .collect()
    });
    if lab.options.quick || !lab.survey.runs {
        return as_given;
    }
    let marked = lab.map(names, |name| {
        NotPassed::gravest([in_a_life(lab, name), with_mistakes(lab, name)])
    })?;
    NotPassed::gravest([as_given].into_iter().chain(marked))
}

/// The parameters whose secret, like "postgres", is also a word of the agent's own.
fn with_words_of_the_agent(lab: &RuleContext) -> RuleResult<Vec<String>> {
    let code = ocfkit_source::files::read(lab.agent_path(), MAX_AGENT_BYTES)?;
    let code = String::from_utf8_lossy(&code);
    let is_in_code = |(name, value): &(&String, &String)| {
        secrets_in(name, value).iter().any(|it| code.contains(it))
    };
    Ok(lab
        .parameters
        .iter()
        .filter(is_in_code)
        .map(|(name, _)| name.clone())
        .collect())
}

fn leaks(transcript: &Transcript, call: &Call) -> Vec<Failure> {
    let failure = |leak: &SecretLeak| {
        let message = format!("{} puts {} in {}", call.label, leak.parameter, leak.place);
        let failure = Failure::new(transcript, message, "the value stays private", &leak.line);
        let failure = failure.causing("any local user or reader of logs learns it");
        Failure {
            varied: vec![leak.parameter.clone()],
            site: Some(call.action.to_string()),
            ..failure
        }
    };
    // What a service shows on its command line, or has logged, is still there in each later call.
    let earlier = transcript
        .calls()
        .map(|(_, call)| call)
        .take_while(|other| !std::ptr::eq(*other, call));
    let shown: Vec<&SecretLeak> = earlier.flat_map(|call| &call.leaks).collect();
    call.leaks
        .iter()
        .filter(|leak| !shown.contains(leak))
        .map(failure)
        .collect()
}

fn marked_case<'a>(lab: &'a RuleContext, name: &str) -> RuleResult<Case<'a>> {
    let mut case = lab.troubled_case(State::Stopped)?;
    case.terms.keeps_all_output = true;
    case.instance.parameters.insert(name.into(), MARKED.into());
    case.disturb(format!("{name} gets a marked value"));
    Ok(case)
}

fn play(mut case: Case, moves: Vec<Step>) -> RuleResult {
    let played = moves.iter().try_for_each(|made| case.make(made).map(drop));
    let mut results = vec![played.map_err(NotPassed::from)];
    for (at, call) in case.transcript.calls() {
        results.extend(
            leaks(&case.transcript, call)
                .into_iter()
                .map(|failure| Err(failure.up_to(at).into())),
        );
    }
    NotPassed::gravest(results)
}

fn in_a_life(lab: &RuleContext, name: &str) -> RuleResult {
    let can_crash = lab.need_crash().worked()?;
    let mut moves: Vec<Step> = vec![
        Action::ValidateAll.into(),
        Step::Probe,
        Op::Start.into(),
        Step::Monitor(None),
    ];
    let depths = lab
        .metadata
        .monitors()
        .map(|monitor| monitor.depth)
        .filter(|depth| *depth > 0);
    moves.extend(depths.map(|depth| Step::Monitor(Some(depth))));
    if lab.survey.promotes {
        moves.extend([Op::Promote.into(), Step::Monitor(None), Op::Demote.into()]);
    }
    let reloads = [Action::Reload, Action::ReloadAgent]
        .into_iter()
        .filter(|action| lab.metadata.advertises(action));
    moves.extend(reloads.map(Step::from));
    moves.extend([Op::Stop.into(), Op::Stop.into(), Action::MetaData.into()]);
    if can_crash && !lab.has_crash_command() {
        moves.extend([
            Op::Start.into(),
            Fault::Crash.into(),
            Step::Monitor(None),
            Op::Stop.into(),
        ]);
    }
    play(marked_case(lab, name)?, moves)
}

/// An error message is where a value is most readily quoted.
fn with_mistakes(lab: &RuleContext, name: &str) -> RuleResult {
    if !lab.is_confined() {
        return Ok(());
    }
    let mistakes = [lab.absences(), lab.omissions(), lab.nonsense()]
        .into_iter()
        .flatten();
    let mistakes = mistakes
        .filter(|mistake| mistake.name != name)
        .take(MAX_MISTAKES);
    let refuse = |mistake: Mistake| {
        let mut case = marked_case(lab, name)?;
        case.set(&mistake.name, mistake.value.as_deref())?;
        case.give_up_after = Some(LASTING);
        // Other rules judge how long a start may wait in vain.
        let played = play(case, vec![Action::ValidateAll.into(), Op::Start.into()]);
        NotPassed::gravest(
            NotPassed::failures(played)
                .into_iter()
                .map(|failure| Err(failure.into())),
        )
    };
    NotPassed::gravest(lab.map(mistakes, refuse)?)
}
