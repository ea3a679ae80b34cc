//! Splits pasted text into statements and words, without the prompts and comments around them.

use std::sync::LazyLock;

use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::{Flaw, Span};
use ocfkit_source::text::compile_regex;
use regex_lite::Regex;

/// `[root@n1 ~]#`, `root@n1:~#`, `n1:~ #`, `crm(live/n1)configure#` or `$`.
static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r"^\s*(\[[^\]]*\]\s?[#$]|[\w.@-]+:[~/]\S*\s?[#$]|crm\(\S*\)\w*#|\$)(\s+|$)")
});
/// The command that printed the rest of the text.
static SHOW_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(
        r"^(sudo\s+)?((crm\s+)?(conf\w*\s+)?show|pcs(\s+(resource|stonith|constraint|property|tag))?\s+config)(\s|$)",
    )
});
/// A name and its equals sign.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"([\w.-]+)\s*="));

/// One line, with those that continue it.
pub struct Statement {
    pub text: String,
    pub span: Span,
    pub is_indented: bool,
}

impl Statement {
    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw::at(&self.span, message)
    }

    pub fn first_word(&self) -> Option<&str> {
        self.text.split_whitespace().find(|word| *word != "sudo")
    }

    /// Its words as crmsh splits them. That is as a shell does, except that `#uname` begins no
    /// comment.
    pub fn words(&self) -> Result<Vec<String>, Flaw> {
        // No text has a NUL, so that can stand in for the `#`.
        let words = self.split(&self.text.replace('#', "\0"))?;
        Ok(words
            .into_iter()
            .map(|word| word.replace('\0', "#"))
            .collect())
    }

    /// The words of a shell command, without `sudo`.
    pub fn command(&self) -> Result<Vec<String>, Flaw> {
        self.require_no_shell_syntax()?;
        let words = self.split(&self.text)?;
        Ok(words
            .into_iter()
            .skip_while(|word| word == "sudo")
            .collect())
    }

    fn split(&self, text: &str) -> Result<Vec<String>, Flaw> {
        shlex::split(text).ok_or_else(|| self.flaw("a quote in this statement is never closed"))
    }

    /// Refuses a command that only a shell could make sense of, such as one with a variable or a
    /// pipe.
    fn require_no_shell_syntax(&self) -> Result<(), Flaw> {
        let mut quote = None;
        let mut characters = self.text.chars();
        while let Some(character) = characters.next() {
            match (quote, character) {
                (None, '\'' | '"') => quote = Some(character),
                (Some(open), _) if open == character => quote = None,
                (None | Some('"'), '\\') => {
                    // The next character is escaped.
                    characters.next();
                }
                (None | Some('"'), '$' | '`') | (None, '|' | '&' | ';' | '<' | '>') => {
                    return Err(self.flaw(format!(
                        "this command needs a shell for its {character}, and ocfkit runs none"
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn split(text: &str) -> Vec<Statement> {
    let mut statements: Vec<Statement> = Vec::new();
    let mut is_continued = false;
    let mut offset = 0;
    for raw in text.split_inclusive(['\n', '\r']) {
        let span = offset..offset + raw.trim_end().len();
        offset += raw.len();
        let line = clean_line(raw);
        if line.is_empty() || (!is_continued && is_commentary(&line)) {
            continue;
        }
        let content = line
            .strip_suffix('\\')
            .unwrap_or_else(|| line.trim_end_matches(';'));
        if is_continued && let Some(statement) = statements.last_mut() {
            statement.text.push(' ');
            statement.text.push_str(content);
            statement.span.end = span.end;
        } else {
            statements.push(Statement {
                text: content.into(),
                span,
                is_indented: raw.starts_with(char::is_whitespace),
            });
        }
        is_continued = line.ends_with('\\');
    }
    statements
}

/// Removes a terminal's colours and prompt, and the no-break spaces with which web pages indent.
fn clean_line(raw: &str) -> String {
    let plain = anstream::adapter::strip_str(raw).to_string();
    let plain = plain.replace('\u{a0}', " ");
    PROMPT.replace(plain.trim(), "").into_owned()
}

/// Whether the line is a comment, a Markdown fence, or the command that printed the text.
fn is_commentary(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("```") || SHOW_COMMAND.is_match(line)
}

/// The values of the password-like parameters, for messages that quote a statement.
pub fn secrets(statements: &[Statement]) -> Secrets {
    let mut assignments: Vec<(String, String)> = Vec::new();
    for statement in statements {
        for word in statement.words().unwrap_or_default() {
            if let Some((name, value)) = word.split_once('=') {
                assignments.push((name.into(), value.into()));
            }
        }
    }
    Secrets::from_pairs(assignments.iter().map(|(name, value)| (name, value)))
}

/// Blanks each line from its first secret on, since a value can be quoted in many ways. Every other
/// byte keeps its offset.
pub fn blank_secrets(text: &str) -> String {
    text.split_inclusive('\n').map(blank_line).collect()
}

fn blank_line(line: &str) -> String {
    let assignment = ASSIGNMENT
        .captures_iter(line)
        .find(|captures| ocfkit_ocf::is_secret_name(&captures[1]))
        .and_then(|captures| captures.get(0));
    let mut blanked = line.to_owned();
    if let Some(assignment) = assignment {
        let rest = assignment.end()..line.trim_end().len();
        blanked.replace_range(rest.clone(), &"*".repeat(rest.len()));
    }
    blanked
}
