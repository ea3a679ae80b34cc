use std::collections::HashSet;

use ocfkit_script::{ShellScript, SimpleCommand, Word};

use crate::prelude::*;
use crate::support::source_flaws::flaw_in_line;

pub static RULE: Rule = Rule {
    name: "patterns-match-whole",
    level: Level::Advice,
    summary: "a search for a parameter's value does not find a longer one too",
    source: "Good practice",
    explanation: "`grep \"$ip\"` also finds 192.0.2.100 when it looks for 192.0.2.10. This reports \
                  a pattern of `grep` or `pgrep` that ends with the value of a required or unique \
                  parameter, without `-w` or `-x`. Where the agent can be run, near-twins shows \
                  whether that does harm.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

const SEARCHERS: [&str; 6] = ["grep", "egrep", "fgrep", "pgrep", "$EGREP", "$FGREP"];

fn check(source: &ShellSource, metadata: &Metadata) -> Vec<Flaw> {
    let naming = metadata
        .parameters
        .iter()
        .filter(|parameter| parameter.required || parameter.is_unique());
    let variables: HashSet<String> = naming
        .flat_map(|parameter| source.variables_holding(&parameter.name))
        .collect();
    let script = &source.script;
    let mut flaws = Vec::new();
    for command in script
        .commands
        .iter()
        .filter(|command| SEARCHERS.contains(&command.name()))
    {
        let Some(pattern) = loose_pattern(command) else {
            continue;
        };
        if let Some(variable) =
            final_variable(script, pattern).filter(|name| variables.contains(*name))
        {
            let message =
                format!("this search for {variable} also finds a longer value that begins with it");
            let flaw = flaw_in_line(&script.text, &pattern.span, "open-end", message);
            flaws.push(flaw.with_consequence("another resource may be taken for this one"));
        }
    }
    flaws
}

/// `None` if the command matches only whole words or lines.
fn loose_pattern(command: &SimpleCommand) -> Option<&Word> {
    let is_option = |word: &&Word| word.text.starts_with('-');
    let mut options = command.arguments().iter().filter(is_option);
    if options.any(|option| option.text.contains(['w', 'x'])) {
        return None;
    }
    command.arguments().iter().find(|word| !is_option(word))
}

fn final_variable<'a>(script: &'a ShellScript, pattern: &Word) -> Option<&'a str> {
    let last = script.expansions_in(&pattern.span).last()?;
    let rest = script.text.get(last.span.end..pattern.span.end)?;
    matches!(rest, "" | "\"").then_some(&last.name)
}
