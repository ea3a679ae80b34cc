//! Picks the complaints of shells, Python, Perl and Rust out of what an agent printed.

use std::path::Path;
use std::sync::LazyLock;

use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::{Document, SourceLocation};
use ocfkit_source::text::{file_name, pattern, printable, shorten};
use regex_lite::Regex;

const MAX_SCRIPT_BYTES: usize = 4 << 20;

/// What can bring a complaint about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gravity {
    /// Only a mistake in the script.
    Mistake,
    /// Also a program that is not installed.
    Lookup,
    /// Also a value that the line did not expect.
    Value,
    /// Also a file that is not as the line expected.
    World,
}

/// What a shell may say, and the name for it.
const SHELL: [(&str, Gravity, &str); 8] = [
    (
        "[Bb]ad substitution|Bad fd number|syntax error near|Syntax error: ",
        Gravity::Mistake,
        "bad-syntax",
    ),
    (
        r"^(\[\[|function|source|declare|typeset|let): not found$",
        Gravity::Mistake,
        "bad-syntax",
    ),
    (
        "parameter not set$|unbound variable$",
        Gravity::Mistake,
        "unbound-variable",
    ),
    (
        "arithmetic|error token|Illegal number|numeric argument required|integer exp",
        Gravity::Value,
        "bad-number",
    ),
    (r"^(\[\[?|test): ", Gravity::Value, "bad-test"),
    (
        "bad variable name|not a valid identifier|can't shift|ambiguous redirect|Usage: |usage: ",
        Gravity::Value,
        "bad-usage",
    ),
    (
        "^[^:]*: (command )?not found$",
        Gravity::Lookup,
        "not-found",
    ),
    (
        "^cannot (open|create) |No such file or directory$|Is a directory$|can't cd",
        Gravity::World,
        "bad-file",
    ),
];

#[derive(Debug)]
pub struct Diagnostic {
    pub gravity: Gravity,
    /// Its kind, in a word or two that stay the same from run to run.
    pub gist: String,
    pub text: String,
    /// The script and the line.
    origin: Option<(String, usize)>,
}

fn of_shell(line: &str) -> Option<Diagnostic> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(/[^:]+|-?(?:ba|da)?sh): (?:line )?(\d+): (?:/[^:]+: )??(eval: |)(.+)$")
    });
    static KINDS: LazyLock<[Regex; 8]> = LazyLock::new(|| SHELL.map(|(text, ..)| pattern(text)));
    let (_, [file, number, eval, text]) = LINE.captures(line)?.extract();
    let (_, gravity, name) = SHELL[KINDS.iter().position(|kind| kind.is_match(text))?];
    let command = text
        .split(':')
        .next()
        .filter(|_| gravity == Gravity::Lookup);
    let gist = command.map_or(name.into(), |command| format!("{name}:{command}"));
    // In evaluated text, lines are counted from its own beginning.
    let origin = Some((file.into(), number.parse().ok()?)).filter(|_| eval.is_empty());
    Some(Diagnostic {
        gravity,
        gist,
        text: text.into(),
        origin,
    })
}

/// Those that take one line and are not a shell's.
fn of_others(line: &str) -> Option<Diagnostic> {
    static PERL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^((?:Use of uninitialized|Undefined subroutine|Can't (?:locate|call|use)|Argument ".*" isn't).*) at (/\S+) line (\d+)"#,
        )
    });
    static PANIC: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^thread '.*panicked at (\S+?):(\d+):\d+"));
    static FILTER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(sed|[gm]?awk|expr): (-e expression|.*syntax error|non-integer argument)")
    });
    let (gist, text, origin) = match line {
        _ if let Some((_, [text, file, number])) = PERL.captures(line).map(|it| it.extract()) => {
            ("perl", text, Some((file, number)))
        }
        _ if let Some((_, [file, number])) = PANIC.captures(line).map(|it| it.extract()) => {
            ("panic", "a panic", Some((file, number)))
        }
        _ if line.starts_with("panic: ") => ("panic", line, None),
        _ => (FILTER.captures(line)?.get(1)?.as_str(), line, None),
    };
    let origin = origin.and_then(|(file, number)| Some((file.into(), number.parse().ok()?)));
    Some(Diagnostic {
        gravity: Gravity::Value,
        gist: gist.into(),
        text: text.into(),
        origin,
    })
}

/// `lines` follow its heading. It is placed at the agent's own innermost frame.
fn of_traceback(lines: &[&str], agent: &Path) -> Option<Diagnostic> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^  File "(.+)", line (\d+)"#));
    let (frames, rest) = lines.split_at(lines.iter().position(|line| !line.starts_with(' '))?);
    let frames = frames
        .iter()
        .filter_map(|line| Some(FRAME.captures(line)?.extract().1));
    let [file, number] = frames.max_by_key(|[file, _]| Path::new(file) == agent)?;
    let exception = rest[0].split(':').next()?;
    let is_mistake = [
        "NameError",
        "UnboundLocalError",
        "ImportError",
        "SyntaxError",
        "IndentationError",
    ]
    .contains(&exception);
    let gravity = if is_mistake {
        Gravity::Mistake
    } else {
        Gravity::Value
    };
    Some(Diagnostic {
        gravity,
        gist: exception.into(),
        text: rest[0].into(),
        origin: Some((file.into(), number.parse().ok()?)),
    })
}

pub fn among(stderr: &str, agent: &Path) -> Vec<Diagnostic> {
    let lines: Vec<&str> = stderr.lines().collect();
    let found = |(index, line): (usize, &&str)| match *line {
        "Traceback (most recent call last):" => of_traceback(&lines[index + 1..], agent),
        // A script that does not parse has no traceback, only its place.
        line if index == 0 && line.starts_with("  File \"") => of_traceback(&lines, agent),
        line => of_shell(line).or_else(|| of_others(line)),
    };
    let shown = |it: Diagnostic| Diagnostic {
        text: printable(&shorten(&it.text, 300)),
        gist: printable(&it.gist),
        ..it
    };
    lines
        .iter()
        .enumerate()
        .filter_map(found)
        .map(shown)
        .collect()
}

impl Diagnostic {
    pub fn whereabouts(&self) -> String {
        self.origin
            .as_ref()
            .map(|(file, line)| format!(" at line {line} of {}", printable(file_name(file))))
            .unwrap_or_default()
    }

    /// For a function from a sourced file, dash gives that file's line under the script's name. So the line must fit.
    pub fn place(&self, secrets: &Secrets) -> Option<SourceLocation> {
        let (file, number) = self
            .origin
            .as_ref()
            .filter(|(file, _)| file.starts_with('/') && Path::new(file).is_file())?;
        let text = secrets.blank(&Document::read(file.as_ref(), MAX_SCRIPT_BYTES).ok()?.text);
        let line = text.lines().nth(number.checked_sub(1)?)?;
        let command = self
            .text
            .split(':')
            .next()
            .filter(|it| ["[", "[[", "test"].contains(it) || self.gravity == Gravity::Lookup);
        let fits = command.is_none_or(|it| {
            line.contains(it) || (self.gravity == Gravity::Lookup && line.contains('$'))
        });
        (fits && !line.trim().is_empty())
            .then(|| Document::new(file.clone(), text, false).place_of_line(*number))
    }

    /// Tells one line from another by its text, so that edits elsewhere do not change an id.
    pub fn line_digest(&self) -> String {
        let Some(place) = self.place(&Secrets::among([])) else {
            return String::new();
        };
        let mut digest = flate2::Crc::new();
        place
            .excerpt
            .split_whitespace()
            .for_each(|word| digest.update(word.as_bytes()));
        format!("{:04x}", digest.sum() & 0xffff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gists(stderr: &str) -> Vec<String> {
        among(stderr, "/a".as_ref())
            .iter()
            .map(|it| format!("{}{}", it.gist, it.whereabouts()))
            .collect()
    }

    #[test]
    fn each_interpreter_is_understood_in_its_own_words() {
        let scripts = [
            ("dash", "\n[ $unset -gt 0 ]", "bad-test at line 2 of script"),
            ("bash", "[ x -gt 0 ]", "bad-number at line 1 of script"),
            ("dash", "misspelt", "not-found:misspelt at line 1 of script"),
            ("bash", "misspelt", "not-found:misspelt at line 1 of script"),
            ("dash", "\neval misspelt", "not-found:misspelt"),
            ("dash", "[[ a ]]", "bad-syntax at line 1 of script"),
            ("dash", "echo ${a/b}", "bad-syntax at line 1 of script"),
            (
                "dash",
                "set -u; echo $a",
                "unbound-variable at line 1 of script",
            ),
            (
                "bash",
                "set -u; echo $a",
                "unbound-variable at line 1 of script",
            ),
            ("dash", "echo $((1 / ))", "bad-number at line 1 of script"),
            ("bash", "echo $((1 / ))", "bad-number at line 1 of script"),
            ("dash", "echo | sed s/a/b", "sed"),
            (
                "python3",
                "def f():\n    g()\nf()",
                "NameError at line 2 of script",
            ),
            ("python3", "\nif then", "SyntaxError at line 2 of script"),
            (
                "perl",
                "use warnings; my $a; print $a + 1;",
                "perl at line 1 of script",
            ),
        ];
        let dir = tempfile::tempdir().unwrap();
        for (interpreter, script, wanted) in scripts {
            std::fs::write(dir.path().join("script"), script).unwrap();
            let run = duct::cmd!(interpreter, dir.path().join("script"))
                .env("LC_ALL", "C")
                .stderr_to_stdout()
                .unchecked();
            assert_eq!(
                gists(&run.read().unwrap()),
                [wanted],
                "{interpreter}: {script}"
            );
        }
        assert_eq!(
            gists("thread 'main' (7) panicked at src/main.rs:3:5:\noops"),
            ["panic at line 3 of main.rs"]
        );
    }

    #[test]
    fn what_a_script_means_to_say_is_no_complaint() {
        let said = "/a: 3: kill: No such process\n/a: line 4: 20017 Killed sleep 9\nERROR: /etc/x: not found\n\
                    /a: 5: name: parameter not set or null";
        assert_eq!(gists(said), [""; 0]);
    }
}
