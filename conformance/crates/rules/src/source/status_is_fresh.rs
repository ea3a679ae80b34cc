use ocfkit_script::{Expansion, ShellScript, SimpleCommand};

use crate::prelude::*;
use crate::support::source_flaws::flaw_in_line;

pub static RULE: Rule = Rule {
    name: "status-is-fresh",
    level: Level::Should,
    summary: "`$?` is read right after the command whose result matters",
    source: "POSIX, Shell Command Language: Special Parameters",
    explanation: "`$?` is 0 after `local x=$(command)`, after a message or a plain assignment, \
                  and after a pipeline that ends in `cut`, `awk` or the like, whatever the \
                  command before did. In an `elif`, it is the result of the test before. The \
                  failure that the script means to catch then goes by.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

const MESSAGES: [&str; 4] = ["ocf_log", "ocf_exit_reason", "ha_log", "sleep"];
/// These succeed on any input, unless their program says `exit` or `q`.
const FILTERS: [&str; 10] = [
    "awk", "cat", "cut", "head", "sed", "sort", "tail", "tr", "uniq", "wc",
];

fn check(source: &ShellSource, _: &Metadata) -> Vec<Flaw> {
    let script = &source.script;
    let statuses = script
        .expansions
        .iter()
        .filter(|expansion| expansion.name == "?");
    let mut flaws = Vec::new();
    for status in statuses {
        if let Some(origin) = find_stale_origin(script, status) {
            let message = format!("this `$?` is the result of {origin}");
            let flaw = flaw_in_line(&script.text, &status.span, "stale", message);
            flaws.push(
                flaw.with_consequence("a failure of the command that is meant goes unnoticed"),
            );
        }
    }
    flaws
}

/// What gave the status, if that cannot be what is meant.
fn find_stale_origin(script: &ShellScript, status: &Expansion) -> Option<String> {
    let reader = script.command_around(&status.span);
    if status.is_in_here_document
        || reader
            .is_some_and(|reader| reader.is_in_substitution || MESSAGES.contains(&reader.name()))
    {
        return None;
    }
    let start = reader.map_or(status.span.start, |reader| reader.span.start);
    let mut earlier = script.commands_in(&(0..start)).iter().rev();
    let previous = earlier.find(|command| !command.is_in_substitution)?;
    let between = words_between(script.text.get(previous.span.end..start)?);
    match between[..] {
        [] | ["if" | "case"] | ["if", "[["] => describe_if_always_zero(script, previous),
        _ if between.ends_with(&["elif"]) => {
            follows_test_of_status(script, start).then(|| "the test before it".into())
        }
        _ => None,
    }
}

fn words_between(text: &str) -> Vec<&str> {
    let code = text.lines().filter_map(|line| line.split('#').next());
    let words = code.flat_map(|line| line.split([' ', '\t', ';', '"']));
    words.filter(|word| !word.is_empty()).collect()
}

/// Whether the nearest `if` before an `elif` tests `$?` too.
fn follows_test_of_status(script: &ShellScript, elif: usize) -> bool {
    let mut depth = 0;
    for line in script.text[..elif].lines().rev().skip(1).map(str::trim) {
        let is_opening = line.starts_with("if ");
        if line == "fi" || line.ends_with(" fi") {
            depth += 1;
        }
        if is_opening && depth == 0 {
            return line.starts_with("if [") && line.contains("$?");
        }
        if is_opening {
            depth -= 1;
        }
    }
    false
}

fn describe_if_always_zero(script: &ShellScript, command: &SimpleCommand) -> Option<String> {
    let before = script.text[..command.span.start].trim_end();
    // Then it may not have run at all.
    if before.ends_with("||") || before.ends_with("&&") {
        return None;
    }
    let name = command.name();
    if command.is_declaration() || MESSAGES.contains(&name) {
        return Some(format!("`{name}`, which is 0"));
    }
    if !name.is_empty() {
        return describe_if_filter(script, command);
    }
    let inner = script
        .commands_in(&command.span)
        .iter()
        .filter(|inner| inner.is_in_substitution);
    match inner.max_by_key(|inner| inner.span.end) {
        Some(last) => describe_if_filter(script, last),
        None if script.text[command.span.clone()].contains(['<', '>', '`', '(']) => None,
        None => Some("an assignment, which is 0".into()),
    }
}

fn describe_if_filter(script: &ShellScript, command: &SimpleCommand) -> Option<String> {
    let before = script.text[..command.span.start].trim_end_matches([' ', '\t', '\n', '\\']);
    let follows_pipe = before.ends_with('|') && !before.ends_with("||");
    let text = &script.text[command.span.clone()];
    let may_fail = text.contains("exit") || text.contains("q1") || text.contains('>');
    let is_blind = follows_pipe
        && FILTERS.contains(&command.name())
        && !may_fail
        && !script.text.contains("pipefail");
    is_blind.then(|| {
        format!(
            "`{}` at the end of the pipeline, which is 0",
            command.name()
        )
    })
}
