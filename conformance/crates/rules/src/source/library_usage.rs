use ocfkit_script::{SimpleCommand, literal_text};

use crate::prelude::*;
use crate::support::source_flaws::flaw_in_line;

pub static RULE: Rule = Rule {
    name: "library-usage",
    level: Level::Should,
    summary: "the functions of OCF's shell library get the arguments that they take",
    source: "ocf-shellfuncs",
    explanation: "`ocf_log` takes a level and then a message. `ocf_exit_reason` takes one \
                  message, or a format and its values. `ocf_is_true`, `ocf_is_decimal`, `exit` and \
                  `return` take a value, and not the name of a variable. A function inside `[ ]` \
                  is not called.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

const TAKE_A_VALUE: [&str; 6] = [
    "ocf_is_true",
    "ocf_is_decimal",
    "check_binary",
    "have_binary",
    "exit",
    "return",
];

struct Misuse {
    kind: &'static str,
    message: String,
    consequence: &'static str,
}

fn check(source: &ShellSource, _: &Metadata) -> Vec<Flaw> {
    let script = &source.script;
    let mut flaws = Vec::new();
    for command in &script.commands {
        // The script's own function of that name may take anything.
        if script.function(command.name()).is_some() {
            continue;
        }
        let misuse = match command.name() {
            "ocf_log" => log_without_level(command),
            "ocf_exit_reason" => reason_without_format(command),
            "[" | "test" => function_in_test(source, command),
            name if TAKE_A_VALUE.contains(&name) => name_for_value(command),
            _ => None,
        };
        if let Some(misuse) = misuse {
            let flaw = flaw_in_line(&script.text, &command.span, misuse.kind, misuse.message);
            flaws.push(flaw.with_consequence(misuse.consequence));
        }
    }
    flaws
}

/// An unquoted variable, and `"$@"`, may stand for several words.
fn is_one_word(word: &str) -> bool {
    let is_quoted = word.starts_with('"') && word.ends_with('"');
    !word.contains(['$', '`']) || (is_quoted && !word.contains('@'))
}

fn log_without_level(command: &SimpleCommand) -> Option<Misuse> {
    let [only] = command.arguments() else {
        return None;
    };
    is_one_word(&only.text).then(|| Misuse {
        kind: "log-level",
        message: "ocf_log gets one argument, and takes a level and a message".into(),
        consequence: "it logs an error of its own, and takes the message for the level",
    })
}

fn reason_without_format(command: &SimpleCommand) -> Option<Misuse> {
    let [format, _, ..] = command.arguments() else {
        return None;
    };
    let may_be_format =
        format.text.contains('%') || format.text.trim_start_matches('"').starts_with('$');
    (!may_be_format).then(|| Misuse {
        kind: "exit-reason",
        message: "ocf_exit_reason gets several arguments, and the first is no format".into(),
        consequence: "the cluster's status shows only the first",
    })
}

fn name_for_value(command: &SimpleCommand) -> Option<Misuse> {
    let name = literal_text(&command.arguments().first()?.text)?;
    let takes_number = matches!(command.name(), "exit" | "return");
    let is_name =
        name.starts_with("OCF_") || (takes_number && name.starts_with(char::is_alphabetic));
    is_name.then(|| Misuse {
        kind: "missing-dollar",
        message: format!(
            "{} gets the word {name}, where a value is due",
            command.name()
        ),
        consequence: "the result is the same whatever the variable holds",
    })
}

fn function_in_test(source: &ShellSource, command: &SimpleCommand) -> Option<Misuse> {
    let mut words = command.arguments().iter().map(|word| word.text.as_str());
    let first = words.find(|word| *word != "!")?;
    let is_compared = words.next().is_some_and(|next| next.ends_with('='));
    let is_function = first.contains('_')
        && source
            .all_scripts()
            .any(|script| script.function(first).is_some());
    (is_function && !is_compared).then(|| Misuse {
        kind: "not-called",
        message: format!("{first} is a mere word inside a test, and is not called"),
        consequence: "the condition does not depend on it",
    })
}
