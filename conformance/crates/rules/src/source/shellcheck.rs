use std::ops::Range;

use ocfkit_driver::AgentSource;
use serde::Deserialize;

use crate::prelude::*;
use crate::support::linters::run_linter;
use crate::support::source_flaws::flaw_in_line;

pub static RULE: Rule = Rule {
    name: "shellcheck",
    level: Level::Should,
    summary: "ShellCheck finds no line that does something else than it says",
    source: "ShellCheck, at https://www.shellcheck.net/wiki/",
    explanation: "Of ShellCheck's checks, only those count that change what a script does: a \
                  test that is always true, a pattern that the shell expands, a value that is \
                  lost in a subshell, and what dash lacks in a script for `/bin/sh`. Its \
                  directives in the script hold. The rule is skipped where ShellCheck is not installed.",
    builds_on: &[],
    check: Check::Linter(check),
};

/// The checks that count, by what comes of a finding.
const CHECKS: [(&str, &[u32]); 4] = [
    (
        "the condition does not test what it seems to",
        &[
            1020, 1035, 1080, 2050, 2055, 2056, 2057, 2058, 2065, 2070, 2071, 2072, 2074, 2076,
            2077, 2078, 2081, 2107, 2108, 2109, 2110, 2122, 2144, 2157, 2158, 2170, 2171, 2193,
            2194, 2195, 2198, 2221, 2252,
        ],
    ),
    (
        "the result depends on the files in the working directory",
        &[2060, 2061, 2062],
    ),
    (
        "the variable does not get the value",
        &[
            1066, 1067, 1068, 2030, 2036, 2037, 2099, 2100, 2121, 2270, 2275, 2277, 2281, 2282,
            2283,
        ],
    ),
    (
        "the command does not run as it is written",
        &[
            2094, 2104, 2105, 2106, 2151, 2168, 2210, 2215, 2216, 2217, 2218, 2241, 2259, 2260,
            2261,
        ],
    ),
];
/// ShellCheck has a check for each thing that dash lacks.
const BASHISMS: Range<u32> = 3000..4000;
/// These also report some that it has, such as `ulimit -n`.
const DOUBTFUL_BASHISMS: [u32; 3] = [3026, 3043, 3045];
const FUNCTION_KEYWORD: [u32; 2] = [2112, 2113];

#[derive(Deserialize)]
struct Output {
    comments: Vec<Comment>,
}

#[derive(Deserialize)]
struct Comment {
    line: usize,
    code: u32,
    message: String,
}

fn check(source: &AgentSource) -> RuleResult<Vec<Flaw>> {
    let Some(shell) = &source.shell else {
        return NotPassed::inapplicable("it is no shell script");
    };
    let dialect = if shell.is_bash {
        "--shell=bash"
    } else {
        "--shell=dash"
    };
    let document = &source.document;
    let printed = run_linter(
        &["shellcheck"],
        &["--norc", "--format=json1", dialect, "-"],
        &document.text,
    )?;
    let output: Output = serde_json::from_str(&printed).map_err(|error| {
        NotPassed::LeftOut(format!("ocfkit cannot read what ShellCheck says: {error}"))
    })?;

    let mut flaws: Vec<Flaw> = Vec::new();
    for comment in output.comments {
        let Some(consequence) = consequence_of(comment.code) else {
            continue;
        };
        let span = document.span_of_line(comment.line);
        if flaws.last().is_some_and(|last| last.span == span) {
            continue;
        }
        let code = format!("SC{}", comment.code);
        let message = format!("{code}: {}", comment.message.trim_end_matches('.'));
        flaws.push(
            flaw_in_line(&document.text, &span, &code, message).with_consequence(consequence),
        );
    }
    Ok(flaws)
}

/// `None` for a check that does not count.
fn consequence_of(code: u32) -> Option<&'static str> {
    let is_bashism = BASHISMS.contains(&code) && !DOUBTFUL_BASHISMS.contains(&code);
    if is_bashism || FUNCTION_KEYWORD.contains(&code) {
        return Some("it fails where /bin/sh is dash, as on Debian");
    }
    let (consequence, _) = CHECKS.iter().find(|(_, codes)| codes.contains(&code))?;
    Some(consequence)
}
