//! Puts a marker before each statement of a shell script, on the same line. A shell's own tracing
//! will not do, since Debian's dash has no `$LINENO`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ocfkit_source::text::{compile_regex, quote};
use regex_lite::Regex;

use crate::shell_parser::{Connector, parse};
use crate::statement::{ResultRole, Statement};

/// What would notice the markers, or be changed by any command in between.
const MARKER_SENSITIVE: &str = concat!(
    r"PIPESTATUS|(declare|typeset) -\w*[fF]|trap .*\b(DEBUG|RETURN)\b|ulimit -[SH]?f|set -[a-z]*v\b|",
    r"\bcommand *\(\)|function command\b"
);

/// What could show that a command has run in between: the last argument, and tracing.
const NEEDS_HIDING: &str =
    r"\$\{?_\b|xtrace|[ \t]-[a-zA-Z]*x[a-zA-Z]*\s*($|[;&|#)}\n])|set -[a-zA-Z]*x";

/// The shell functions that markers call.
///
/// `_ocfkit` takes a statement's index and its values. It writes only the first 99 records of
/// each, since a hot loop must not wait for the disk each time round. `_ocfkit_fork` puts a `-`
/// after the pid in the records that follow.
const MARKER_FUNCTIONS: &str = r#"_ocfkit() { _ocfkit_s=$?; command eval "_ocfkit_n=\$((_ocfkit_$1 = \${_ocfkit_$1-0} + 1))";
    case $_ocfkit_n in ???*) ;; *) command printf '\036%s' "$$${_ocfkit_b-} $1${2-}" 2>&- >>TRACE_FILE ;; esac; return "$_ocfkit_s"; };
    _ocfkit_fork() { _ocfkit_s=$? _ocfkit_b=${_ocfkit_b-}-; return "$_ocfkit_s"; }; "#;
const EXPORT_MARKER_FUNCTIONS: &str =
    "[ -z \"${BASH_VERSION-}\" ] || export -f _ocfkit _ocfkit_fork; ";
/// Undoes `_ocfkit_fork` in the parent of a background job.
const AFTER_FORK: &str = " { _ocfkit_b=${_ocfkit_b%-}; } 2>&-; ";

/// A shell script with its markers.
pub struct MarkedScript {
    pub text: Vec<u8>,
    /// A marker's record has an index into these.
    pub statements: Vec<Statement>,
}

/// Text to put into the script.
struct Insertion {
    offset: usize,
    text: String,
}

/// Adds markers that append to `trace_file`, and keep `$?`. With `with_values`, each also writes
/// the variables that its statement names. An error says why the script cannot be marked.
pub fn add_markers(
    script: &[u8],
    trace_file: &str,
    with_values: bool,
) -> Result<MarkedScript, String> {
    let script_text = String::from_utf8_lossy(script);
    if let Some(sensitive) = compile_regex(MARKER_SENSITIVE).find(&script_text) {
        let construct = sensitive.as_str();
        return Err(format!("markers could change what `{construct}` does"));
    }
    let lines = LineIndex::new(script);
    let mut outline = parse(script)
        .map_err(|offset| format!("ocfkit cannot read its line {}", lines.line_at(offset)))?;
    outline.pipelines.sort_by_key(|pipeline| pipeline.start);

    let mut insertions = vec![Insertion {
        offset: outline.first_command_start,
        text: prelude(&script_text, trace_file),
    }];
    let must_hide = with_values || compile_regex(NEEDS_HIDING).is_match(&script_text);
    let mut statements = Vec::new();
    for (index, pipeline) in outline.pipelines.iter().enumerate() {
        let words = pipeline.word_texts(script);
        let values = if with_values {
            variable_dump(&words.join(" "))
        } else {
            String::new()
        };
        let text = if must_hide {
            invisible_command(&format!("_ocfkit {index} \"{values}\""), pipeline.connector)
        } else {
            plain_marker(index, pipeline.connector)
        };
        insertions.push(Insertion {
            offset: pipeline.start,
            text,
        });
        statements.push(to_statement(&words, lines.line_at(pipeline.start)));
    }
    // A job in the background has its parent's `$$`, and must not be taken for it.
    for job in outline.background_jobs {
        insertions.push(Insertion {
            offset: job.start,
            text: invisible_command("_ocfkit_fork", Connector::None),
        });
        insertions.push(Insertion {
            offset: job.end,
            text: AFTER_FORK.into(),
        });
    }
    Ok(MarkedScript {
        text: apply_insertions(script, insertions),
        statements,
    })
}

struct LineIndex {
    newline_offsets: Vec<usize>,
}

impl LineIndex {
    fn new(text: &[u8]) -> Self {
        let newline_offsets = (0..text.len()).filter(|offset| text[*offset] == b'\n');
        Self {
            newline_offsets: newline_offsets.collect(),
        }
    }

    /// Counts from 1.
    fn line_at(&self, offset: usize) -> usize {
        let earlier_lines = self
            .newline_offsets
            .partition_point(|newline| *newline < offset);
        earlier_lines + 1
    }
}

/// Defines the marker functions, on one line so that every line keeps its number.
fn prelude(script: &str, trace_file: &str) -> String {
    let mut prelude = MARKER_FUNCTIONS
        .replace('\n', "")
        .replace("TRACE_FILE", &quote(trace_file));
    // An exported function takes its markers with it into another bash.
    let exports_functions = ["export -f", "set -a", "allexport"]
        .iter()
        .any(|words| script.contains(words));
    if exports_functions {
        prelude += EXPORT_MARKER_FUNCTIONS;
    }
    prelude
}

/// The shell reads the whole script for each call, so a short marker is much the quicker.
fn plain_marker(index: usize, connector: Connector) -> String {
    match connector {
        Connector::None => format!("_ocfkit {index} && :; "),
        Connector::And => format!("_ocfkit {index} && "),
        Connector::Or => format!("_ocfkit {index} || "),
    }
}

/// Wraps a command so that it leaves `$?` and `$_` as they were and shows in no `set -x`, and joins
/// it to what follows.
fn invisible_command(command: &str, connector: Connector) -> String {
    let hide = |command: &str| format!("{{ {command} \"${{_-}}\"; }} 2>&-");
    match connector {
        // In a list that `&&` joins, a failure ends no script under `set -e`.
        Connector::None => format!("{} && {}; ", hide(command), hide(":")),
        Connector::And => format!("{} && ", hide(command)),
        Connector::Or => format!("{} || ", hide(command)),
    }
}

fn apply_insertions(script: &[u8], mut insertions: Vec<Insertion>) -> Vec<u8> {
    insertions.sort_by_key(|insertion| insertion.offset);
    let mut result = Vec::new();
    let mut copied_up_to = 0;
    for insertion in insertions {
        result.extend(&script[copied_up_to..insertion.offset]);
        result.extend(insertion.text.as_bytes());
        copied_up_to = insertion.offset;
    }
    result.extend(&script[copied_up_to..]);
    result
}

fn to_statement(words: &[String], line: usize) -> Statement {
    // So that `"${rc}"` reads as `$rc`.
    let bare_words: Vec<String> = words
        .iter()
        .map(|word| word.replace(['"', '{', '}'], ""))
        .collect();
    let words: Vec<&str> = bare_words.iter().map(String::as_str).collect();
    Statement {
        line,
        role: result_role(&words),
        function: 0,
        exits: words.first() == Some(&"exit"),
    }
}

fn result_role(words: &[&str]) -> ResultRole {
    match words {
        ["exit" | "return"] | ["exit" | "return", "$?"] => ResultRole::PassesStatusOn,
        ["exit" | "return", code] => match code.strip_prefix('$') {
            Some(variable) => ResultRole::ReturnsVariable(variable.into()),
            None => ResultRole::Unrelated,
        },
        ["trap", _, signals @ ..] if signals.contains(&"0") || signals.contains(&"EXIT") => {
            ResultRole::TrapsExit
        }
        [word] | ["local", word] => match word.split_once('=') {
            Some((name, "$?")) if is_variable_name(name) => ResultRole::StoresStatus(name.into()),
            Some((name, _)) if is_variable_name(name) => ResultRole::Assigns(name.into()),
            _ => ResultRole::Unrelated,
        },
        _ => ResultRole::Unrelated,
    }
}

fn is_variable_name(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Text that, inside double quotes, shows the variables that a statement names.
fn variable_dump(statement: &str) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"\$\{?([A-Za-z_]\w*|[1-9?])"));
    let mut names = BTreeSet::new();
    for reference in VARIABLE.captures_iter(statement) {
        let (_, [name]) = reference.extract();
        if !is_exit_code_constant(name) {
            names.insert(name);
        }
    }
    names
        .into_iter()
        .map(|name| format!(" \\${name}=${{{name}-}}"))
        .collect()
}

fn is_exit_code_constant(name: &str) -> bool {
    ["OCF_ERR", "OCF_SUCCESS", "OCF_NOT", "OCF_RUN", "OCF_FAIL"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::NamedTempFile;

    use super::*;

    #[derive(Debug, PartialEq)]
    struct ScriptResult {
        output: String,
        code: Option<i32>,
    }

    fn run(shell: &str, script: &[u8]) -> ScriptResult {
        let output = duct::cmd!(shell, "-s", "one")
            .stdin_bytes(script)
            .stderr_to_stdout()
            .stdout_capture()
            .unchecked()
            .run()
            .unwrap();
        ScriptResult {
            output: String::from_utf8(output.stdout).unwrap(),
            code: output.status.code(),
        }
    }

    /// Also returns the trace.
    fn run_marked(shell: &str, script: &str, with_values: bool) -> (ScriptResult, String) {
        let trace_file = NamedTempFile::new().unwrap();
        let trace_path = trace_file.path().to_str().unwrap();
        let marked = add_markers(script.as_bytes(), trace_path, with_values).expect(script);
        let result = run(shell, &marked.text);
        (result, fs::read_to_string(trace_path).unwrap())
    }

    fn assert_markers_change_nothing(shell: &str, script: &str) {
        for with_values in [false, true] {
            let (result, trace) = run_marked(shell, script, with_values);
            assert_eq!(result, run(shell, script.as_bytes()), "{shell}: {script}");
            assert!(!trace.is_empty(), "{shell}: {script}");
        }
    }

    #[test]
    fn markers_change_nothing_that_a_script_does() {
        let posix_scripts = [
            "printf() { echo own; }; printf; f() { echo a; true && echo b; }; set -x; out=$(f 2>&1); set +x; echo \"$out\"",
            "false; echo $?; (exit 3); echo $?; ! true; echo $?",
            "set -eu; f() { return 4; }; f || echo $?; f && echo no; if f; then :; else echo $?; fi; f; echo no",
            "f() {\n\tfalse\n\treturn\n}\nf; echo $?; false && echo a || echo b; true || echo c && echo d",
            "cat <<E; cat <<-'F' | tr a b\nfi $1 ) \"\nE\n\ta `\n\tF\necho after # done",
            "x=$(case $1 in (one) echo 'a)';; *) echo b;; esac); echo \"$x ${x#'a'} ${y:-\"}\"} `echo \\`echo z\\``\"",
            "for i in do done; do echo $i; done; for i do echo $i; done\nwhile false; do :; done >/dev/null 2>&1",
            "sleep 0 & wait $!; echo $?; case a in a) { exit 5; } & ;; esac; wait $!; echo $? \\\n more",
            "cat <<'E\\F'\nEF\necho body\nE\\F\ncat <<E\nfirst \\\nE\necho inside\nE\necho after",
            "IFS=0; false; echo \"$?\" $((1 << 2)) $# a#b; >/dev/null; echo $?\n\nmisspelt",
        ];
        let bash_scripts = [
            "f() { echo in f; true & }; export -f f; bash -uc f",
            "set -a; f() { echo in f; }; set +a; bash -uc f",
            "echo a b && echo $_; false c; echo ${_:-x}; a=(1 # )\n 2); echo ${a[1]}; cat <(echo x) <<<y",
            "function f { [[ $1 =~ ^(o|p)ne$ && -n a ]] && ((1 < 2)); }; f $1; echo $?; echo $'it\\'s'",
            "f() { echo $[1 << 4]; }\nf",
            "for ((i = 0; i < 2; i++)); do case $i in 0) echo a;& 1) echo b;;& *) echo c;; esac; done &>/dev/stdout",
        ];
        for script in posix_scripts {
            assert_markers_change_nothing("dash", script);
            assert_markers_change_nothing("bash", script);
        }
        for script in bash_scripts {
            assert_markers_change_nothing("bash", script);
        }
    }

    #[test]
    fn every_shell_agent_of_debian_is_read_and_still_parses() {
        let mut agent_count = 0;
        for entry in walkdir::WalkDir::new("/usr/lib/ocf/resource.d") {
            let path = entry.unwrap().into_path();
            let text = fs::read(&path).unwrap_or_default();
            let shell = if text.starts_with(b"#!/bin/sh") {
                "/bin/sh"
            } else if text.starts_with(b"#!/bin/bash") {
                "/bin/bash"
            } else {
                continue;
            };
            let marked = add_markers(&text, "trace", true)
                .unwrap_or_else(|reason| panic!("{path:?}: {reason}"));
            let syntax_check = duct::cmd!(shell, "-n")
                .stdin_bytes(marked.text)
                .unchecked()
                .run()
                .unwrap();
            assert!(syntax_check.status.success(), "{path:?}");
            agent_count += 1;
        }
        assert!(agent_count > 100, "install resource-agents");
    }

    #[test]
    fn a_hot_loop_is_recorded_only_at_first() {
        let script = "i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done; exit 3";
        let (result, trace) = run_marked("dash", script, false);
        assert_eq!(result.code, Some(3));
        assert_eq!(trace.matches('\x1e').count(), 2 * 99 + 2);
    }

    #[test]
    fn a_script_that_would_notice_markers_gets_none() {
        for script in [
            "a | b; f() { echo ${PIPESTATUS[0]}; }",
            "trap 'echo' DEBUG",
            "ulimit -f 1",
            "set -ev",
        ] {
            assert!(
                add_markers(script.as_bytes(), "", false)
                    .is_err_and(|reason| reason.contains("could change")),
                "{script}"
            );
        }
    }

    #[test]
    fn what_cannot_be_read_is_refused_with_its_line() {
        let deep = "( ".repeat(100_000);
        for (script, line) in [
            ("a\nfi", 2),
            ("a\n\n| b", 3),
            ("if a; then\nb", 2),
            (&deep, 1),
        ] {
            assert_eq!(
                add_markers(script.as_bytes(), "", false).err(),
                Some(format!("ocfkit cannot read its line {line}"))
            );
        }
    }
}
