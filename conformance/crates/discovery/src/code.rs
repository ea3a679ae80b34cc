//! A rough reading of a script, which must also work on one with syntax errors.

use std::sync::LazyLock;

use ocfkit_source::text::pattern;
use regex_lite::Regex;

pub const MAX_SCRIPT_BYTES: usize = 4 << 20;

/// The `#!` line, even if a byte order mark or empty lines keep the kernel from seeing it.
pub fn interpreter_line(text: &str) -> Option<&str> {
    let first = text
        .trim_start_matches('\u{feff}')
        .trim_start()
        .lines()
        .next()?;
    // Rust's inner attributes begin alike.
    first
        .strip_prefix("#!")
        .filter(|rest| !rest.starts_with('['))
}

/// The lines that are run: no comments, here-documents, Python's long strings or Perl's documentation.
pub fn lines(text: &str) -> Vec<&str> {
    let mut code = Vec::new();
    let mut rest = text.lines();
    let mut ends_are_lost = false;
    while let Some(line) = rest.next() {
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            continue;
        }
        code.push(line);
        let Some(end) = Quotation::opened_by(line).filter(|_| !ends_are_lost) else {
            continue;
        };
        let mut after = rest.clone();
        if after.any(|line| end.is_closed_by(line)) {
            rest = after;
        } else {
            // Searching again for each opening would take quadratic time.
            ends_are_lost = true;
        }
    }
    code
}

/// Text that runs over several lines.
enum Quotation<'a> {
    HereDocument(&'a str),
    LongString(&'static str),
    PerlDocumentation,
}

impl<'a> Quotation<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        static HERE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:^|[^<])<<[-~]?\s*["'\\]?([A-Za-z_!][\w!-]*)"#));
        if line.contains("<<") && !line.contains("((") {
            return Some(Self::HereDocument(HERE.captures(line)?.get(1)?.as_str()));
        }
        if line.starts_with("=head") || line.starts_with("=pod") || line.starts_with("=item") {
            return Some(Self::PerlDocumentation);
        }
        ["\"\"\"", "'''"]
            .into_iter()
            .find(|quotes| line.matches(quotes).count() % 2 == 1)
            .map(Self::LongString)
    }

    fn is_closed_by(&self, line: &str) -> bool {
        match self {
            Self::HereDocument(word) => line.trim() == *word,
            Self::LongString(quotes) => line.contains(quotes),
            Self::PerlDocumentation => line.starts_with("=cut"),
        }
    }
}

/// The commands on a line of shell, without the keywords before them.
pub fn commands(line: &str) -> impl Iterator<Item = &str> {
    let parts = line
        .split(';')
        .flat_map(|part| part.split("&&"))
        .flat_map(|part| part.split("||"));
    parts
        .map(without_keywords)
        .filter(|command| !command.is_empty())
}

fn without_keywords(command: &str) -> &str {
    let mut command = command.trim();
    while let Some(("if" | "then" | "else" | "elif" | "do" | "!" | "{", rest)) =
        command.split_once([' ', '\t'])
    {
        command = rest.trim_start();
    }
    command
}

/// The word that names the file, if the command reads one with `.` or `source`.
pub fn loaded_by(command: &str) -> Option<&str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\$\([^)]*\)+|`[^`]*`|\S)+"));
    let (name, rest) = command.split_once([' ', '\t'])?;
    if name != "." && name != "source" {
        return None;
    }
    Some(WORD.find(rest.trim_start())?.as_str())
}

/// The name in `name() {` or `function name`.
fn function_defined_by(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let after_keyword = line.strip_prefix("function ").map(str::trim_start);
    let text = after_keyword.unwrap_or(line);
    let (name, rest) = text.split_at(
        text.find(|c: char| !c.is_alphanumeric() && !"_:.-".contains(c))
            .unwrap_or(text.len()),
    );
    let has_brackets = rest
        .trim_start()
        .strip_prefix('(')
        .is_some_and(|rest| rest.trim_start().starts_with(')'));
    (!name.is_empty() && (after_keyword.is_some() || has_brackets)).then_some(name)
}

/// A shell script, parted into its functions and the rest.
pub struct Outline<'a> {
    pub functions: Vec<&'a str>,
    /// The commands outside of functions.
    pub commands: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    pub fn read(code: &[&'a str]) -> Self {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let mut outline = Self {
            functions: Vec::new(),
            commands: Vec::new(),
        };
        let mut open_function: Option<usize> = None;
        for (index, line) in code.iter().enumerate() {
            if let Some(start) = open_function {
                if line.trim_start().starts_with(['}', ')']) && indent(line) <= indent(code[start])
                {
                    open_function = None;
                }
            } else if let Some(name) = function_defined_by(line) {
                outline.functions.push(name);
                match line.rsplit_once("; }") {
                    Some((_, after)) => outline.commands.extend(commands(after)),
                    None if line.trim_end().ends_with('}') => {}
                    None => open_function = Some(index),
                }
            } else {
                outline.commands.extend(commands(line));
            }
        }
        // Where a function seems to have no end, any later line may lie outside of it.
        if let Some(start) = open_function {
            outline
                .commands
                .extend(code[start + 1..].iter().flat_map(|line| commands(line)));
        }
        outline
    }
}
