use ocfkit_script::{ShellScript, SimpleCommand, literal_text, sole_variable};
use ocfkit_source::document::Span;

use crate::prelude::*;
use crate::support::source_flaws::flaw_in_line;

pub static RULE: Rule = Rule {
    name: "codes-fit-actions",
    level: Level::Should,
    summary: "start and stop do not end with a code that only monitor has",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "7 is monitor's answer for a stopped resource. From stop it is a failure, for \
                  which Pacemaker fences the node. From start it is a failure too, which the \
                  cluster's status then calls \"not running\"; that is advice.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

fn check(source: &ShellSource, _: &Metadata) -> Vec<Flaw> {
    let script = &source.script;
    let mut flaws = Vec::new();
    for action in [Action::Start, Action::Stop] {
        for body in bodies_of(script, &action) {
            for command in script
                .commands_in(body)
                .iter()
                .filter(|command| gives_not_running(command))
            {
                let message = format!("{action} ends with {} here", Code::NOT_RUNNING);
                let reaction = ocfkit_ocf::reaction::describe(
                    &action,
                    Some(Code::NOT_RUNNING),
                    State::Running,
                );
                let flaw = flaw_in_line(&script.text, &command.span, action.name(), message);
                flaws.push(
                    flaw.with_consequence(format!("Pacemaker {reaction}"))
                        .tolerated_if(action == Action::Start),
                );
            }
        }
    }
    flaws
}

/// The branch that the action alone takes, and the function whose result it ends with.
fn bodies_of<'a>(script: &'a ShellScript, action: &Action) -> Vec<&'a Span> {
    let mut bodies = Vec::new();
    for branch in &script.case_branches {
        let [pattern] = &branch.patterns[..] else {
            continue;
        };
        if literal_text(&pattern.text).as_deref() != Some(action.name()) {
            continue;
        }
        let commands = script.commands_in(&branch.body);
        let Some(deciding) = commands.iter().rfind(|command| !passes_status_on(command)) else {
            continue;
        };
        let is_in_function = script
            .functions
            .iter()
            .any(|function| function.body.contains(&branch.body.start));
        match script.function(deciding.name()) {
            Some(function) => bodies.push(&function.body),
            None if !is_in_function => bodies.push(&branch.body),
            None => {}
        }
    }
    bodies.dedup();
    bodies
}

fn passes_status_on(command: &SimpleCommand) -> bool {
    command.name() == "exit"
        && command
            .arguments()
            .iter()
            .all(|word| word.text.contains("$?"))
}

fn gives_not_running(command: &SimpleCommand) -> bool {
    let code = command
        .arguments()
        .first()
        .and_then(|word| sole_variable(&word.text));
    matches!(command.name(), "exit" | "return") && code == Some("OCF_NOT_RUNNING")
}
