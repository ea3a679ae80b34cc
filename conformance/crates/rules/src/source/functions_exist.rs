use std::collections::HashSet;
use std::path::Path;

use ocfkit_sandbox::Exec;
use ocfkit_script::is_name_character;
use ocfkit_source::text::{correct_typo, suggest_identifier};

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "functions-exist",
    level: Level::Should,
    summary: "each function that a script calls is defined",
    source: "Good practice",
    explanation: "A misspelt call prints \"not found\" and gives 127, mostly on a path for errors \
                  that nobody has run. A name is taken for a function's if it is one typing \
                  mistake from a function or a word of the shell, or begins like two functions \
                  up to an underscore, and no such program is installed.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

const SHELL_WORDS: [&str; 8] = [
    "return", "local", "export", "break", "continue", "shift", "printf", "unset",
];
/// One typing mistake turns a shorter name into that of some other program.
const MIN_LENGTH: usize = 5;

fn check(source: &ShellSource, _: &Metadata) -> Vec<Flaw> {
    if source.lacks_library {
        return Vec::new();
    }
    let mut known = Vec::from_iter(source.function_names());
    known.extend(SHELL_WORDS);
    known.sort_unstable();

    let mut seen = HashSet::new();
    let mut flaws = Vec::new();
    for command in &source.script.commands {
        let name = command.name();
        let is_plain = name.len() >= MIN_LENGTH && name.chars().all(is_name_character);
        if !is_plain || !seen.insert(name) || known.binary_search(&name).is_ok() {
            continue;
        }
        if is_program(source, name) || !looks_like_function(source, name, &known) {
            continue;
        }
        let hint = suggest_identifier(name, known.iter().copied());
        let flaw = Flaw::at(
            &command.call()[0].span,
            format!("there is no function {name}{hint}"),
        );
        flaws.push(
            flaw.with_name(name)
                .with_kind(name)
                .with_consequence("the call does nothing, and gives 127"),
        );
    }
    flaws
}

/// The script itself may say so, as in `check_binary NAME`.
fn is_program(source: &ShellSource, name: &str) -> bool {
    let mut arguments = source
        .script
        .commands
        .iter()
        .flat_map(|command| command.arguments());
    let is_installed = |dir: &str| Path::new(dir).join(name).exists();
    Exec::PATH.split(':').any(is_installed)
        || arguments.any(|word| word.text.trim_matches('"') == name)
}

fn looks_like_function(source: &ShellSource, name: &str, known: &[&str]) -> bool {
    if correct_typo(name, known).is_some() {
        return true;
    }
    let Some((first_word, _)) = name.split_once('_') else {
        return false;
    };
    let prefix = format!("{first_word}_");
    let relatives = known
        .iter()
        .filter(|function| function.starts_with(&prefix));
    relatives.count() >= 2 && (prefix == "ocf_" || !source.loads_settings)
}
