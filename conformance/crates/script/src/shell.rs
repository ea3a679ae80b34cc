//! Puts a marker before each statement of a shell script, on the same line. Debian's dash has no `$LINENO`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ocfkit_source::text::quote;
use regex_lite::Regex;

use crate::shell_syntax::{Joint, Pipeline, outline};
use crate::statement::{Role, Statement};

/// What would notice the markers, or be changed by any command in between.
const OBSERVERS: &str = concat!(
    r"PIPESTATUS|(declare|typeset) -\w*[fF]|trap .*\b(DEBUG|RETURN)\b|ulimit -[SH]?f|set -[a-z]*v\b|",
    r"\bcommand *\(\)|function command\b"
);

/// The first takes a statement's count, its record and `$_`. A hot loop must not wait for the disk each time round.
const FUNCTIONS: &str = r#"_ocfkit() { _ocfkit_s=$?;
    case $1 in ???*) ;; *) command printf '\036%s' "$$${_ocfkit_b-} $2" >>TRAIL ;; esac; return "$_ocfkit_s"; };
    _ocfkit_fork() { _ocfkit_s=$? _ocfkit_b=${_ocfkit_b-}-; return "$_ocfkit_s"; }; "#;

/// A command that leaves `$?` and `$_` as they were, and shows in no `set -x`, joined to what follows it.
fn unseen(command: &str, joint: Joint) -> String {
    let hide = |command: &str| format!("{{ {command} \"${{_-}}\"; }} 2>&-");
    match joint {
        // In a list that `&&` joins, a failure ends no script under `set -e`.
        Joint::None => format!("{} && {}; ", hide(command), hide(":")),
        Joint::And => format!("{} && ", hide(command)),
        Joint::Or => format!("{} || ", hide(command)),
    }
}

pub struct Marked {
    pub text: Vec<u8>,
    pub statements: Vec<Statement>,
}

/// Markers append to the file `trail`, and keep `$?`. `with_values` adds the variables that each statement names.
pub fn mark(text: &[u8], trail: &str, with_values: bool) -> Result<Marked, String> {
    let line_ends: Vec<usize> = (0..text.len())
        .filter(|at| text[*at] == b'\n')
        .chain([text.len()])
        .collect();
    let line_of = |offset: usize| line_ends.partition_point(|ends| *ends < offset) + 1;
    let whole = String::from_utf8_lossy(text);
    if let Some(observer) = Regex::new(OBSERVERS)
        .expect("the pattern is a constant")
        .find(&whole)
    {
        return Err(format!(
            "markers could change what `{}` does",
            observer.as_str()
        ));
    }
    let mut found = outline(text)
        .map_err(|offset| format!("ocfkit cannot read its line {}", line_of(offset)))?;
    found.pipelines.sort_by_key(|it| it.at);
    let functions = FUNCTIONS.replace('\n', "").replace("TRAIL", &quote(trail));
    let export = if ["export -f", "set -a", "allexport"]
        .iter()
        .any(|words| whole.contains(words))
    {
        "[ -z \"${BASH_VERSION-}\" ] || export -f _ocfkit _ocfkit_fork; "
    } else {
        ""
    };
    let mut insertions = vec![(found.begins, functions + export)];
    let mut statements = Vec::new();
    for Pipeline { at, joint, words } in &found.pipelines {
        let words = Vec::from_iter(
            words
                .iter()
                .map(|word| String::from_utf8_lossy(&text[word.clone()])),
        );
        let index = statements.len();
        let values = if with_values {
            values(&words.join(" "))
        } else {
            String::new()
        };
        let count = format!("\"$((_ocfkit_{index} = ${{_ocfkit_{index}-0}} + 1))\"");
        insertions.push((
            *at,
            unseen(&format!("_ocfkit {count} \"{index}{values}\""), *joint),
        ));
        let words = Vec::from_iter(words.iter().map(|word| word.replace(['"', '{', '}'], "")));
        let words = Vec::from_iter(words.iter().map(String::as_str));
        statements.push(Statement {
            line: line_of(*at),
            role: role(&words),
            function: 0,
            exits: words.first() == Some(&"exit"),
        });
    }
    // A job in the background has its parent's `$$`, and must not be taken for it.
    for fork in found.forks {
        insertions.push((fork.start, unseen("_ocfkit_fork", Joint::None)));
        insertions.push((fork.end, " { _ocfkit_b=${_ocfkit_b%-}; } 2>&-; ".into()));
    }
    insertions.sort_by_key(|(at, _)| *at);
    let mut marked = Vec::new();
    let mut copied = 0;
    for (at, insertion) in insertions {
        marked.extend([&text[copied..at], insertion.as_bytes()].concat());
        copied = at;
    }
    marked.extend(&text[copied..]);
    Ok(Marked {
        text: marked,
        statements,
    })
}

fn role(words: &[&str]) -> Role {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match words {
        ["exit" | "return"] | ["exit" | "return", "$?"] => Role::Relays,
        ["exit" | "return", code] if let Some(name) = code.strip_prefix('$') => {
            Role::Returns(name.into())
        }
        ["trap", _, signals @ ..] if signals.iter().any(|it| ["0", "EXIT"].contains(it)) => {
            Role::Traps
        }
        [word] | ["local", word] => match word.split_once('=').filter(|(name, _)| is_name(name)) {
            Some((name, "$?")) => Role::Keeps(name.into()),
            Some((name, _)) => Role::Sets(name.into()),
            None => Role::Plain,
        },
        _ => Role::Plain,
    }
}

/// Text for double quotes that shows the variables of a statement, without those of the library's exit codes.
fn values(statement: &str) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$\{?([A-Za-z_]\w*|[1-9?])").expect("the pattern is a constant")
    });
    let is_code = |name: &str| {
        ["OCF_ERR", "OCF_SUCCESS", "OCF_NOT", "OCF_RUN", "OCF_FAIL"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    let names: BTreeSet<&str> = VARIABLE
        .captures_iter(statement)
        .map(|it| it.extract::<1>().1[0])
        .collect();
    names
        .into_iter()
        .filter(|name| !is_code(name))
        .map(|name| format!(" \\${name}=${{{name}-}}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(shell: &str, script: &[u8]) -> (String, Option<i32>) {
        let ran = duct::cmd!(shell, "-s", "one")
            .stdin_bytes(script)
            .stderr_to_stdout()
            .stdout_capture()
            .unchecked();
        let output = ran.run().unwrap();
        (
            String::from_utf8(output.stdout).unwrap(),
            output.status.code(),
        )
    }

    #[test]
    fn markers_change_nothing_that_a_script_does() {
        let posix = [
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
        let bash = [
            "f() { echo in f; true & }; export -f f; bash -uc f",
            "set -a; f() { echo in f; }; set +a; bash -uc f",
            "echo a b && echo $_; false c; echo ${_:-x}; a=(1 # )\n 2); echo ${a[1]}; cat <(echo x) <<<y",
            "function f { [[ $1 =~ ^(o|p)ne$ && -n a ]] && ((1 < 2)); }; f $1; echo $?; echo $'it\\'s'",
            "f() { echo $[1 << 4]; }\nf",
            "for ((i = 0; i < 2; i++)); do case $i in 0) echo a;& 1) echo b;;& *) echo c;; esac; done &>/dev/stdout",
        ];
        let cases = posix
            .iter()
            .flat_map(|it| [("dash", it), ("bash", it)])
            .chain(bash.iter().map(|it| ("bash", it)));
        for ((shell, script), with_values) in cases.flat_map(|case| [(case, false), (case, true)]) {
            let trail = tempfile::NamedTempFile::new().unwrap();
            let marked = mark(
                script.as_bytes(),
                trail.path().to_str().unwrap(),
                with_values,
            )
            .expect(script);
            assert_eq!(
                run(shell, &marked.text),
                run(shell, script.as_bytes()),
                "{shell}: {script}"
            );
            assert!(
                trail.as_file().metadata().unwrap().len() > 0,
                "{shell}: {script}"
            );
        }
    }

    #[test]
    fn every_shell_agent_of_debian_is_read_and_still_parses() {
        let mut read = 0;
        for entry in walkdir::WalkDir::new("/usr/lib/ocf/resource.d")
            .into_iter()
            .map(Result::unwrap)
        {
            let text = std::fs::read(entry.path()).unwrap_or_default();
            let Some(shell) = ["/bin/sh", "/bin/bash"]
                .into_iter()
                .find(|it| text.starts_with(format!("#!{it}").as_bytes()))
            else {
                continue;
            };
            let marked = mark(&text, "trail", true)
                .unwrap_or_else(|why| panic!("{:?}: {why}", entry.path()));
            let parsed = duct::cmd!(shell, "-n")
                .stdin_bytes(marked.text)
                .unchecked()
                .run()
                .unwrap();
            assert!(parsed.status.success(), "{:?}", entry.path());
            read += 1;
        }
        assert!(read > 100, "install resource-agents");
    }

    #[test]
    fn a_hot_loop_is_recorded_only_at_first() {
        let trail = tempfile::NamedTempFile::new().unwrap();
        let script = b"i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done; exit 3";
        assert_eq!(
            run(
                "dash",
                &mark(script, trail.path().to_str().unwrap(), false)
                    .unwrap()
                    .text
            )
            .1,
            Some(3)
        );
        assert_eq!(
            std::fs::read_to_string(trail)
                .unwrap()
                .matches('\x1e')
                .count(),
            2 * 99 + 2
        );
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
                mark(script.as_bytes(), "", false).is_err_and(|why| why.contains("could change")),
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
                mark(script.as_bytes(), "", false).err(),
                Some(format!("ocfkit cannot read its line {line}"))
            );
        }
    }
}
