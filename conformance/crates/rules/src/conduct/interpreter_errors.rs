use ocfkit_driver::Sabotage;
use ocfkit_engine::ANY_VARIATION;
use ocfkit_engine::diagnostics::{Diagnostic, PossibleCause, find_diagnostics};

use crate::prelude::*;
use crate::support::configurations::{has_sound_configuration, has_value_of_wrong_type};

pub static RULE: Rule = Rule {
    name: "interpreter-errors",
    level: Level::Should,
    summary: "the agent's interpreter reports no error",
    source: "Good practice",
    explanation: "A command that is not found, a bad test, an unbound variable, a traceback or a \
                  panic means that a line did not do what it says, even if the action gives 0. \
                  What may follow from a wrong value or a fault is advice, as is a shell's \
                  complaint about a file in an ordinary call. What follows from a value that does \
                  not fit its parameter's type is left to validate-rejects-bad.",
    builds_on: &[],
    check: Check::EarlierCalls(check),
};

fn check(context: &RuleContext) -> RuleResult {
    context.note_attempt(ANY_VARIATION, AttemptResult::Passed);
    let found =
        context.find_in_earlier_calls(|transcript, call| errors_in(context, transcript, call));
    let mut results =
        context.in_parallel(failures_in(found), |failure| confirm(context, failure))?;
    results.push(Ok(()));
    combine(results)
}

fn errors_in(context: &RuleContext, transcript: &Transcript, call: &Call) -> Vec<Failure> {
    let output = format!(
        "{}\n{}",
        call.execution.stderr,
        call.execution.stdout_text()
    );
    let mut failures = Vec::new();
    for mut diagnostic in find_diagnostics(&output, context.agent.source_path()) {
        let Some(level) = level_of(context, &diagnostic, transcript, call) else {
            continue;
        };
        // Stored ids go by the line of the script itself.
        let digest = diagnostic.line_digest();
        if let Some(shell) = context
            .agent
            .source()
            .and_then(|source| source.shell.as_ref())
        {
            diagnostic.place_among(shell);
        }
        let secrets = context.agent.settings.secrets();
        let message = format!(
            "{} runs into an error{}: {}",
            call.action,
            diagnostic.describe_origin(),
            diagnostic.text
        );
        let expected = "no complaint from the interpreter";
        let mut failure = Failure::new(transcript, message, expected, &diagnostic.text);
        failure.location = diagnostic.location(&secrets);
        if !diagnostic.kind.is_empty() {
            failure.variation.push(diagnostic.kind.clone());
        }
        if let Some(command) = &diagnostic.missing_command {
            // A secret that is not quoted may end up as the name of a command.
            failure.variation.push(secrets.mask(command));
        }
        failure.variation.extend(digest);
        failures.push(failure.lowered_to(level).shown_by_run());
    }
    failures
}

fn first_sabotage(transcript: &Transcript) -> Option<&Sabotage> {
    transcript
        .steps
        .iter()
        .find_map(|recorded| match &recorded.step {
            Step::Sabotage(sabotage) => Some(sabotage),
            _ => None,
        })
}

/// `None` if what ocfkit did to the agent excuses the complaint.
fn level_of(
    context: &RuleContext,
    diagnostic: &Diagnostic,
    transcript: &Transcript,
    call: &Call,
) -> Option<Level> {
    let sabotage = first_sabotage(transcript);
    let is_ordinary = call.is_ordinary && !call.state.is_failed();
    let is_offered = !call.state.is_failed() && has_sound_configuration(context.agent, transcript);
    match diagnostic.cause {
        PossibleCause::OnlyScript => Some(Level::Should),
        PossibleCause::MissingProgram | PossibleCause::UnexpectedValue if is_ordinary => {
            Some(Level::Should)
        }
        PossibleCause::UnexpectedValue if is_offered => Some(Level::Should),
        PossibleCause::UnexpectedFile => is_ordinary.then_some(Level::Advice),
        PossibleCause::MissingProgram => {
            // A parameter may have named the command.
            let is_path = diagnostic
                .missing_command
                .as_ref()
                .is_some_and(|command| command.contains('/'));
            (sabotage.is_none() && !is_path).then_some(Level::Advice)
        }
        PossibleCause::UnexpectedValue => {
            // Stumbling over a wrong value is one way to refuse it.
            let is_refusal = call.action == Action::ValidateAll && !call.succeeded();
            let is_excused = is_refusal
                || has_value_of_wrong_type(context.agent, transcript)
                || sabotage.is_some_and(Sabotage::targets_basic_utility);
            (!is_excused).then_some(Level::Advice)
        }
    }
}

/// An error that can quickly be played again counts only if that brings it back.
fn confirm(context: &RuleContext, failure: Failure) -> RuleResult {
    if failure.transcript.is_exact_with_long_wait() {
        return Err(failure.into());
    }
    let experiment = match Experiment::from_replayable(&failure.transcript) {
        Some(experiment) if context.agent.is_sandboxed() => experiment,
        _ => return Err(failure.into()),
    };
    for candidate in experiment.shrunk_then_whole() {
        let mut case = context.case_for(&candidate)?;
        case.shorten_waits();
        // The error counts even if a later step cannot be taken.
        let played = case.take_steps(&candidate.steps);
        for (index, call) in case.transcript.calls() {
            for again in errors_in(context, &case.transcript, call) {
                if again.variation == failure.variation && again.level == failure.level {
                    return Err(again.ending_at(index).into());
                }
            }
        }
        played?;
    }
    Ok(())
}
