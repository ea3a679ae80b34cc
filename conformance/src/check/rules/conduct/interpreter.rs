use crate::check::diagnostics::{self, Diagnostic, Gravity};
use crate::check::prelude::*;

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

fn check(lab: &Lab) -> Judged {
    lab.watch_each(|transcript, call| {
        let is_ordinary = call.ordinary && !call.state.is_failed();
        let hides_commands = transcript.moves.iter().any(|(_, made)| matches!(made, Move::Sabotage(_)));
        let failure = |found: Diagnostic| {
            let level = match found.gravity {
                // Stumbling over a wrong value is one way to refuse it.
                Gravity::Value if !is_ordinary && call.action == Action::ValidateAll && !call.succeeded() => {
                    return None;
                }
                Gravity::Mistake => Level::Should,
                Gravity::Lookup | Gravity::Value if is_ordinary => Level::Should,
                // A parameter may have named the command.
                Gravity::Lookup if hides_commands || found.gist.contains('/') => return None,
                Gravity::Lookup | Gravity::Value => Level::Advice,
                Gravity::World if is_ordinary => Level::Advice,
                Gravity::World => return None,
            };
            let message = format!("{} runs into an error{}: {}", call.action, found.whereabouts(), found.text);
            let failure = Failure::new(transcript, message, "no complaint from the interpreter", &found.text);
            let place = found.place(&lab.secrets());
            let varied =
                vec![found.gist.clone(), found.line_digest()].into_iter().filter(|it| !it.is_empty()).collect();
            Some(Failure { varied, place, replayable: true, ..failure.only(level) })
        };
        diagnostics::among(&call.outcome.stderr, lab.agent_path()).into_iter().filter_map(failure).collect()
    })
}
