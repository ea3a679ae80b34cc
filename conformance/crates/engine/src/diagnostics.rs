//! Picks the complaints of shells, Python, Perl and Rust out of what an agent printed.

use std::path::Path;
use std::sync::LazyLock;

use ocfkit_driver::ShellSource;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_script::ShellScript;
use ocfkit_source::document::{Document, SourceLocation, TextOrigin};
use ocfkit_source::text::{compile_regex, file_name, printable, shorten};
use regex_lite::Regex;

const MAX_SCRIPT_BYTES: usize = 4 << 20;
const MAX_TEXT_LENGTH: usize = 300;

/// The exceptions that no input can bring about in a sound script.
const PYTHON_MISTAKES: [&str; 5] = [
    "NameError",
    "UnboundLocalError",
    "ImportError",
    "SyntaxError",
    "IndentationError",
];

/// How dash's complaints that name no command begin, and what the line then holds.
const SYNTAX_OF_COMPLAINTS: [(&str, &str); 5] = [
    ("arithmetic expression", "$(("),
    ("Illegal number", "$(("),
    ("Bad substitution", "${"),
    ("cannot create", ">"),
    ("cannot open", "<"),
];

/// What can bring a complaint about. A mistake in the script always can.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PossibleCause {
    OnlyScript,
    MissingProgram,
    UnexpectedValue,
    UnexpectedFile,
}

/// One kind of thing that a shell may say.
struct ShellComplaint {
    name: &'static str,
    cause: PossibleCause,
    pattern: Regex,
}

static SHELL_COMPLAINTS: LazyLock<Vec<ShellComplaint>> = LazyLock::new(|| {
    use PossibleCause::{MissingProgram, OnlyScript, UnexpectedFile, UnexpectedValue};
    let complaint = |name, cause, text| ShellComplaint {
        name,
        cause,
        pattern: compile_regex(text),
    };
    vec![
        complaint(
            "bad-syntax",
            OnlyScript,
            "[Bb]ad substitution|Bad fd number|syntax error near|Syntax error: ",
        ),
        complaint(
            "bad-syntax",
            OnlyScript,
            r"^(\[\[|function|source|declare|typeset|let): not found$",
        ),
        complaint(
            "unbound-variable",
            OnlyScript,
            "parameter not set$|unbound variable$",
        ),
        complaint(
            "bad-number",
            UnexpectedValue,
            "arithmetic|error token|Illegal number|numeric argument required|integer exp",
        ),
        complaint("bad-test", UnexpectedValue, r"^(\[\[?|test): "),
        complaint(
            "bad-usage",
            UnexpectedValue,
            "bad variable name|not a valid identifier|can't shift|ambiguous redirect|[Uu]sage: ",
        ),
        complaint("not-found", MissingProgram, "^[^:]*: (command )?not found$"),
        complaint(
            "bad-file",
            UnexpectedFile,
            "^cannot (open|create) |No such file or directory$|Is a directory$|can't cd",
        ),
    ]
});

/// One complaint of an interpreter.
#[derive(Debug)]
pub struct Diagnostic {
    pub cause: PossibleCause,
    /// Its kind, in a word that stays the same from run to run.
    pub kind: String,
    /// The command that was not found, if that is the complaint.
    pub missing_command: Option<String>,
    pub text: String,
    origin: Option<ScriptLine>,
}

#[derive(Debug)]
struct ScriptLine {
    file: String,
    number: usize,
}

impl ScriptLine {
    fn parse(file: &str, number: &str) -> Option<Self> {
        Some(Self {
            file: file.into(),
            number: number.parse().ok()?,
        })
    }
}

pub fn find_diagnostics(stderr: &str, agent: &Path) -> Vec<Diagnostic> {
    let lines: Vec<&str> = stderr.lines().collect();
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let diagnostic = if *line == "Traceback (most recent call last):" {
            parse_traceback(&lines[index + 1..], agent)
        } else if index == 0 && line.starts_with("  File \"") {
            // A script that does not parse has no traceback, only its place.
            parse_traceback(&lines, agent)
        } else {
            parse_shell_complaint(line).or_else(|| parse_other_complaint(line))
        };
        found.extend(diagnostic);
    }
    found
}

fn parse_shell_complaint(line: &str) -> Option<Diagnostic> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"^(/[^:]+|-?(?:ba|da)?sh): (?:line )?(\d+): (?:/[^:]+: )??(eval: |)(.+)$")
    });
    let (_, [file, number, eval, text]) = LINE.captures(line)?.extract();
    let complaint = SHELL_COMPLAINTS
        .iter()
        .find(|complaint| complaint.pattern.is_match(text))?;
    let script_line = ScriptLine::parse(file, number)?;
    // In evaluated text, lines are counted from its own beginning.
    let origin = eval.is_empty().then_some(script_line);
    let mut diagnostic = Diagnostic::new(complaint.cause, complaint.name, text, origin);
    if complaint.cause == PossibleCause::MissingProgram {
        diagnostic.missing_command = text.split(':').next().map(printable);
    }
    Some(diagnostic)
}

/// Those that take one line and are not a shell's.
fn parse_other_complaint(line: &str) -> Option<Diagnostic> {
    static PERL: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r#"^((?:Use of uninitialized|Undefined subroutine|Can't (?:locate|call|use)|Argument ".*" isn't).*) at (/\S+) line (\d+)"#,
        )
    });
    static RUST: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"^thread '.*panicked at (\S+?):(\d+):\d+"));
    static FILTER: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"^(sed|[gm]?awk|expr): (-e expression|.*syntax error|non-integer argument)")
    });

    let cause = PossibleCause::UnexpectedValue;
    if let Some(found) = PERL.captures(line) {
        let (_, [text, file, number]) = found.extract();
        return Some(Diagnostic::new(
            cause,
            "perl",
            text,
            ScriptLine::parse(file, number),
        ));
    }
    if let Some(found) = RUST.captures(line) {
        let (_, [file, number]) = found.extract();
        return Some(Diagnostic::new(
            cause,
            "panic",
            "a panic",
            ScriptLine::parse(file, number),
        ));
    }
    if line.starts_with("panic: ") {
        return Some(Diagnostic::new(cause, "panic", line, None));
    }
    let (_, [program, _]) = FILTER.captures(line)?.extract();
    Some(Diagnostic::new(cause, program, line, None))
}

/// `lines` follow its heading. It is placed at the agent's own innermost frame.
fn parse_traceback(lines: &[&str], agent: &Path) -> Option<Diagnostic> {
    static FRAME: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r#"^  File "(.+)", line (\d+)"#));
    let end = lines.iter().position(|line| !line.starts_with(' '))?;
    let frames = lines[..end].iter().filter_map(|line| {
        let (_, [file, number]) = FRAME.captures(line)?.extract();
        ScriptLine::parse(file, number)
    });
    let frame = frames.max_by_key(|frame| Path::new(&frame.file) == agent)?;
    let text = lines[end];
    let exception = text.split(':').next()?;
    let cause = if PYTHON_MISTAKES.contains(&exception) {
        PossibleCause::OnlyScript
    } else {
        PossibleCause::UnexpectedValue
    };
    Some(Diagnostic::new(cause, exception, text, Some(frame)))
}

impl Diagnostic {
    fn new(cause: PossibleCause, kind: &str, text: &str, origin: Option<ScriptLine>) -> Self {
        Self {
            cause,
            kind: printable(kind),
            missing_command: None,
            text: printable(&shorten(text, MAX_TEXT_LENGTH)),
            origin,
        }
    }

    /// For a function from a sourced file, dash gives that file's line under the script's name. What
    /// stands on that line of each file shows which is meant.
    pub fn place_among(&mut self, shell: &ShellSource) {
        let Some(origin) = self.origin.as_mut().filter(|_| !shell.is_bash) else {
            return;
        };
        let fits = |script: &ShellScript| can_make_dash_say(script, origin.number, &self.text);
        if fits(&shell.script) {
            return;
        }
        if let Some(library) = shell.libraries.iter().find(|library| fits(&library.script)) {
            origin.file = library.file.to_string_lossy().into();
        }
    }

    /// As in " at line 3 of agent", or nothing.
    pub fn describe_origin(&self) -> String {
        match &self.origin {
            Some(origin) => format!(
                " at line {} of {}",
                origin.number,
                printable(file_name(&origin.file))
            ),
            None => String::new(),
        }
    }

    pub fn location(&self, secrets: &Secrets) -> Option<SourceLocation> {
        let ScriptLine { file, number } = self.origin.as_ref()?;
        if !file.starts_with('/') || !Path::new(file).is_file() {
            return None;
        }
        let script = Document::read(file.as_ref(), MAX_SCRIPT_BYTES).ok()?;
        let text = secrets.mask_keeping_offsets(&script.text);
        let line = text.lines().nth(number.checked_sub(1)?)?;
        if !self.can_come_from(line) {
            return None;
        }
        Some(Document::new(file.clone(), text, TextOrigin::FileContent).locate_line(*number))
    }

    /// If not, it comes from a sourced file that is not known.
    fn can_come_from(&self, line: &str) -> bool {
        if line.trim().is_empty() {
            return false;
        }
        let command = self.text.split(':').next().unwrap_or_default();
        if self.cause == PossibleCause::MissingProgram {
            return line.contains(command) || line.contains('$');
        }
        let is_test = ["[", "[[", "test"].contains(&command);
        !is_test || line.contains(command)
    }

    pub fn line_digest(&self) -> Option<String> {
        let location = self.location(&Secrets::from_pairs([]))?;
        Some(digest_of_line(&location.excerpt))
    }
}

fn can_make_dash_say(script: &ShellScript, line_number: usize, complaint: &str) -> bool {
    let syntax = SYNTAX_OF_COMPLAINTS
        .iter()
        .find(|(beginning, _)| complaint.starts_with(beginning));
    match syntax {
        Some((_, syntax)) => {
            let line = script.text.lines().nth(line_number.saturating_sub(1));
            line.is_some_and(|line| line.contains(syntax))
        }
        None => {
            let name = complaint.split(':').next().unwrap_or_default();
            let mut commands = script.commands_on_line(line_number);
            commands.any(|command| command.name() == name)
        }
    }
}

/// Tells one line from another by its text, so that edits elsewhere do not change an id.
pub fn digest_of_line(line: &str) -> String {
    let mut digest = flate2::Crc::new();
    for word in line.split_whitespace() {
        digest.update(word.as_bytes());
    }
    format!("{:04x}", digest.sum() & 0xffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summarise(stderr: &str) -> Vec<String> {
        let mut summaries = Vec::new();
        for diagnostic in find_diagnostics(stderr, "/a".as_ref()) {
            let mut summary = diagnostic.kind.clone();
            if let Some(command) = &diagnostic.missing_command {
                summary += &format!(":{command}");
            }
            summaries.push(summary + &diagnostic.describe_origin());
        }
        summaries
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
                summarise(&run.read().unwrap()),
                [wanted],
                "{interpreter}: {script}"
            );
        }
        assert_eq!(
            summarise("thread 'main' (7) panicked at src/main.rs:3:5:\noops"),
            ["panic at line 3 of main.rs"]
        );
    }

    #[test]
    fn what_a_script_means_to_say_is_no_complaint() {
        let said = "/a: 3: kill: No such process\n/a: line 4: 20017 Killed sleep 9\nERROR: /etc/x: not found\n\
                    /a: 5: name: parameter not set or null";
        assert_eq!(summarise(said), [""; 0]);
    }
}
