//! A rough reading of a script, which must also work on one with syntax errors.

use std::path::Path;
use std::sync::LazyLock;

use ocfkit_source::files;
use ocfkit_source::text::compile_regex;
use regex_lite::Regex;

pub const MAX_SCRIPT_BYTES: usize = 4 << 20;
/// What a compiled program begins with.
pub const ELF_MAGIC: &[u8] = b"\x7fELF";

/// Empty if the file cannot be read.
pub fn read_first_line(path: &Path) -> Vec<u8> {
    let head = files::read_head(path);
    head.into_iter().take_while(|byte| *byte != b'\n').collect()
}

/// Empty if the file cannot be read, or is larger than `max_bytes`.
pub fn read_text(path: &Path, max_bytes: usize) -> String {
    let bytes = files::read(path, max_bytes).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The `#!` line, even if a byte order mark or empty lines keep the kernel from seeing it.
pub fn interpreter_line(text: &str) -> Option<&str> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let interpreter = text.lines().next()?.strip_prefix("#!")?;
    let is_rust_attribute = interpreter.starts_with('[');
    (!is_rust_attribute).then_some(interpreter)
}

/// The lines that are run: no comments, here-documents, Python's long strings or Perl's
/// documentation.
pub fn code_lines(text: &str) -> Vec<&str> {
    let mut code = Vec::new();
    let mut lines = text.lines();
    let mut has_unclosed_block = false;
    while let Some(line) = lines.next() {
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            continue;
        }
        code.push(line);
        // Searching to the end again for each later opening would take quadratic time.
        if has_unclosed_block {
            continue;
        }
        if let Some(block) = TextBlock::opened_by(line) {
            let mut lookahead = lines.clone();
            if lookahead.any(|line| block.is_closed_by(line)) {
                lines = lookahead;
            } else {
                has_unclosed_block = true;
            }
        }
    }
    code
}

/// Text that runs over several lines, and is no code.
enum TextBlock<'a> {
    HereDocument { delimiter: &'a str },
    LongString { quotes: &'static str },
    PerlDocumentation,
}

impl<'a> TextBlock<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        static HERE_DOCUMENT: LazyLock<Regex> =
            LazyLock::new(|| compile_regex(r#"(?:^|[^<])<<[-~]?\s*["'\\]?([A-Za-z_!][\w!-]*)"#));
        // In arithmetic, `<<` shifts.
        if line.contains("<<") && !line.contains("((") {
            let delimiter = HERE_DOCUMENT.captures(line)?.get(1)?.as_str();
            return Some(Self::HereDocument { delimiter });
        }
        if line.starts_with("=head") || line.starts_with("=pod") || line.starts_with("=item") {
            return Some(Self::PerlDocumentation);
        }
        let quotes = ["\"\"\"", "'''"]
            .into_iter()
            .find(|quotes| line.matches(quotes).count() % 2 == 1)?;
        Some(Self::LongString { quotes })
    }

    fn is_closed_by(&self, line: &str) -> bool {
        match self {
            Self::HereDocument { delimiter } => line.trim() == *delimiter,
            Self::LongString { quotes } => line.contains(quotes),
            Self::PerlDocumentation => line.starts_with("=cut"),
        }
    }
}

/// The commands on a line of shell, without the keywords before them.
pub fn split_commands(line: &str) -> impl Iterator<Item = &str> {
    line.split(';')
        .flat_map(|part| part.split("&&"))
        .flat_map(|part| part.split("||"))
        .map(strip_keywords)
        .filter(|command| !command.is_empty())
}

fn strip_keywords(command: &str) -> &str {
    let mut command = command.trim();
    while let Some((word, rest)) = command.split_once([' ', '\t'])
        && (matches!(word, "if" | "then" | "else" | "elif" | "do" | "!" | "{")
            || is_case_pattern(word))
    {
        command = rest.trim_start();
    }
    command
}

fn is_case_pattern(word: &str) -> bool {
    word.ends_with(')') && !word.contains('(')
}

/// The word that names the file, if the command reads one with `.` or `source`.
pub fn sourced_file(command: &str) -> Option<&str> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"^(?:\$\([^)]*\)+|`[^`]*`|\S)+"));
    let (name, arguments) = command.split_once([' ', '\t'])?;
    if name != "." && name != "source" {
        return None;
    }
    Some(WORD.find(arguments.trim_start())?.as_str())
}

/// The name in `name() {` or `function name`.
fn defined_function(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let after_keyword = line.strip_prefix("function ").map(str::trim_start);
    let text = after_keyword.unwrap_or(line);
    let ends_name = |c: char| !c.is_alphanumeric() && !"_:.-".contains(c);
    let (name, rest) = text.split_at(text.find(ends_name).unwrap_or(text.len()));
    let has_brackets = rest
        .trim_start()
        .strip_prefix('(')
        .is_some_and(|inside| inside.trim_start().starts_with(')'));
    let is_definition = after_keyword.is_some() || has_brackets;
    (is_definition && !name.is_empty()).then_some(name)
}

/// A shell script, parted into its functions and the rest.
#[derive(Default)]
pub struct ShellOutline<'a> {
    pub functions: Vec<&'a str>,
    /// The commands outside of functions.
    pub top_level_commands: Vec<&'a str>,
}

impl<'a> ShellOutline<'a> {
    pub fn parse(code: &[&'a str]) -> Self {
        let mut outline = Self::default();
        // The index of the first line of the function that is being read.
        let mut open_function: Option<usize> = None;
        for (index, line) in code.iter().enumerate() {
            if let Some(start) = open_function {
                let is_closing_line = line.trim_start().starts_with(['}', ')']);
                if is_closing_line && indentation(line) <= indentation(code[start]) {
                    open_function = None;
                }
            } else if let Some(name) = defined_function(line) {
                outline.functions.push(name);
                if let Some((_, after_body)) = line.rsplit_once("; }") {
                    outline.add_commands(after_body);
                } else if !line.trim_end().ends_with('}') {
                    open_function = Some(index);
                }
            } else {
                outline.add_commands(line);
            }
        }
        // Where a function seems to have no end, any later line may lie outside of it.
        if let Some(start) = open_function {
            for line in &code[start + 1..] {
                outline.add_commands(line);
            }
        }
        outline
    }

    fn add_commands(&mut self, line: &'a str) {
        self.top_level_commands.extend(split_commands(line));
    }

    /// What the script does last, apart from exiting. Empty if it does nothing.
    pub fn last_command(&self) -> &'a str {
        let mut commands = self.top_level_commands.iter().copied();
        commands
            .rfind(|command| !command.starts_with("exit"))
            .unwrap_or_default()
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
