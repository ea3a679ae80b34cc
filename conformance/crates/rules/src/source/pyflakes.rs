use ocfkit_driver::AgentSource;

use crate::prelude::*;
use crate::support::linters::run_linter;
use crate::support::source_flaws::flaw_in_line;

pub static RULE: Rule = Rule {
    name: "pyflakes",
    level: Level::Should,
    summary: "pyflakes finds no line that raises an exception whenever it runs",
    source: "pyflakes, at https://github.com/PyCQA/pyflakes",
    explanation: "Only a name that is not defined and a format that does not fit its values \
                  count. They tend to hide on the paths for errors. The rule is skipped where \
                  pyflakes is not installed.",
    builds_on: &[],
    check: Check::Linter(check),
};

/// Words of the messages that count, each with its part of an id.
const MISTAKES: [(&str, &str); 5] = [
    ("undefined name '", "undefined-name"),
    ("referenced before assignment", "undefined-name"),
    ("'...' % ... ", "format"),
    ("is missing argument", "format"),
    ("has invalid format string", "format"),
];
/// A script that also runs under Python 2 names these on purpose.
const NAMES_OF_PYTHON_2: [&str; 5] = [
    "'unicode'",
    "'basestring'",
    "'long'",
    "'xrange'",
    "'raw_input'",
];

fn check(source: &AgentSource) -> RuleResult<Vec<Flaw>> {
    if source.shell.is_some() {
        return NotPassed::inapplicable("it is no Python script");
    }
    let document = &source.document;
    let printed = run_linter(&["pyflakes3", "pyflakes"], &[], &document.text)?;
    let mut flaws = Vec::new();
    for (line, message) in printed.lines().filter_map(parse_message) {
        let Some((_, kind)) = MISTAKES.iter().find(|(words, _)| message.contains(words)) else {
            continue;
        };
        if NAMES_OF_PYTHON_2.iter().any(|name| message.ends_with(name)) {
            continue;
        }
        let flaw = flaw_in_line(&document.text, &document.span_of_line(line), kind, message);
        flaws.push(flaw.with_consequence("the action ends with a traceback when it comes here"));
    }
    Ok(flaws)
}

/// Reads `<stdin>:LINE:COLUMN: MESSAGE`.
fn parse_message(text: &str) -> Option<(usize, &str)> {
    let (place, message) = text.split_once(' ')?;
    let line = place.split(':').nth(1)?.parse().ok()?;
    Some((line, message))
}
