use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "interpreter-errors",
    level: Level::Should,
    summary: "the agent's interpreter reports no error",
    source: "Good practice",
    explanation: "A command that is not found, a bad test, an unbound variable, a traceback or a panic means that a \
                  line did not do what it says, even if the action gives 0. What may follow from a wrong value or a \
                  fault is advice, as is a shell's complaint about a file in an ordinary call.",
    needs: "",
    check: Check::Watch(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    lab.note_attempt(ANYTHING, Fate::Passed);
    let found =
        NotPassed::failures(lab.watch_each(|transcript, call| errors(lab, transcript, call)));
    NotPassed::gravest(
        lab.map(found, |failure| confirm(lab, failure))?
            .into_iter()
            .chain([Ok(())]),
    )
}

fn errors(lab: &RuleContext, transcript: &Transcript, call: &Call) -> Vec<Failure> {
    let is_ordinary = call.ordinary && !call.state.is_failed();
    let sabotage = transcript.moves.iter().find_map(|(_, made)| {
        if let Step::Sabotage(it) = made {
            Some(it)
        } else {
            None
        }
    });
    let failure = |found: Diagnostic| {
        let level = match found.gravity {
            Gravity::Mistake => Level::Should,
            Gravity::Lookup | Gravity::Value if is_ordinary => Level::Should,
            Gravity::World if is_ordinary => Level::Advice,
            // A parameter may have named the command.
            Gravity::Lookup if sabotage.is_none() && !found.gist.contains('/') => Level::Advice,
            // Stumbling over a wrong value is one way to refuse it.
            Gravity::Value if call.action == Action::ValidateAll && !call.succeeded() => {
                return None;
            }
            Gravity::Value if sabotage.is_none_or(|it| !it.is_of_plumbing()) => Level::Advice,
            Gravity::Lookup | Gravity::Value | Gravity::World => return None,
        };
        let message = format!(
            "{} runs into an error{}: {}",
            call.action,
            found.whereabouts(),
            found.text
        );
        let failure = Failure::new(
            transcript,
            message,
            "no complaint from the interpreter",
            &found.text,
        );
        let varied = [without_secret(lab, &found.gist), found.line_digest()]
            .into_iter()
            .filter(|it| !it.is_empty())
            .collect();
        Some(Failure {
            varied,
            place: found.place(&lab.secrets()),
            replayable: true,
            ..failure.only(level)
        })
    };
    diagnostics_among(
        &format!("{}\n{}", call.outcome.stderr, call.outcome.printed()),
        lab.agent_source(),
    )
    .into_iter()
    .filter_map(failure)
    .collect()
}

/// A secret that is not quoted may end up as the name of a command.
fn without_secret(lab: &RuleContext, gist: &str) -> String {
    gist.split_once(':').map_or(gist.into(), |(kind, command)| {
        format!("{kind}:{}", lab.secrets().mask(command))
    })
}

/// An error that `ocfkit run` has the words for counts only if they bring it back.
fn confirm(lab: &RuleContext, failure: Failure) -> RuleResult {
    if failure
        .transcript
        .words(failure.transcript.entries.len())
        .is_none()
        || !lab.is_confined()
    {
        return Err(failure.into());
    }
    for moves in scripts_for(&failure) {
        let mut case = if failure.transcript.is_unprepared {
            lab.unprepared_case()
        } else {
            lab.case(State::Stopped)
        }?;
        case.expect_trouble();
        let played = moves.iter().try_for_each(|made| case.make(made).map(drop));
        let is_same = |it: &Failure| (&it.varied, it.level) == (&failure.varied, failure.level);
        let again = |(at, call): (usize, &Call)| {
            Some(
                errors(lab, &case.transcript, call)
                    .into_iter()
                    .find(is_same)?
                    .up_to(at),
            )
        };
        if let Some(again) = case.transcript.calls().find_map(again) {
            return Err(again.into());
        }
        played?;
    }
    Ok(())
}
