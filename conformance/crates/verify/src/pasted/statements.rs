//! Splits pasted text into statements and words, without the prompts and comments around them.

use std::sync::LazyLock;

use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::{Flaw, Span};
use ocfkit_source::text::pattern;
use regex_lite::{Captures, Regex};

/// `[root@n1 ~]#`, `root@n1:~#`, `n1:~ #`, `crm(live/n1)configure#` or `$`.
static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*(\[[^\]]*\]\s?[#$]|[\w.@-]+:[~/]\S*\s?[#$]|crm\(\S*\)\w*#|\$)(\s+|$)")
});
/// The command that printed the rest of the text.
static DISPLAY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(sudo\s+)?((crm\s+)?(conf\w*\s+)?show|pcs(\s+(resource|stonith|constraint|property|tag))?\s+config)(\s|$)",
    )
});
/// A name and its equals sign.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\w.-]+)\s*="));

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

    /// Its words as crmsh splits them. That is as a shell does, except that `#uname` begins no comment.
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

    /// Refuses a command that only a shell could make sense of, such as one with a variable or a pipe.
    fn require_no_shell_syntax(&self) -> Result<(), Flaw> {
        let mut quote = None;
        let mut characters = self.text.chars();
        while let Some(character) = characters.next() {
            match (quote, character) {
                (None, '\'' | '"') => quote = Some(character),
                (Some(open), _) if open == character => quote = None,
                (None | Some('"'), '\\') => _ = characters.next(),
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
        // A terminal's log has colours, and web pages indent with no-break spaces.
        let line = anstream::adapter::strip_str(raw)
            .to_string()
            .replace('\u{a0}', " ");
        let line = PROMPT.replace(line.trim(), "");
        if line.is_empty() {
            continue;
        }
        let content = line
            .strip_suffix('\\')
            .unwrap_or_else(|| line.trim_end_matches(';'));
        match statements.last_mut().filter(|_| is_continued) {
            Some(statement) => {
                statement.text.extend([" ", content]);
                statement.span.end = span.end;
            }
            None if line.starts_with('#') || line.starts_with("```") || DISPLAY.is_match(&line) => {
                continue;
            }
            None => statements.push(Statement {
                text: content.into(),
                span,
                is_indented: raw.starts_with(char::is_whitespace),
            }),
        }
        is_continued = line.ends_with('\\');
    }
    statements
}

/// The values of the password-like parameters, for messages that quote a statement.
pub fn secrets(statements: &[Statement]) -> Secrets {
    let words = statements
        .iter()
        .flat_map(|statement| statement.words().unwrap_or_default());
    let assignment = |word: String| {
        word.split_once('=')
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    let pairs: Vec<(String, String)> = words.filter_map(assignment).collect();
    Secrets::among(pairs.iter().map(|(name, value)| (name, value)))
}

/// Blanks each line from its first secret on, since a value can be quoted in many ways. Nothing moves.
pub fn blank_secrets(text: &str) -> String {
    let blank = |line: &str| {
        let is_secret = |found: &Captures| ocfkit_ocf::is_secret_name(&found[1]);
        let secret = ASSIGNMENT
            .captures_iter(line)
            .find(is_secret)
            .and_then(|found| found.get(0));
        let Some(secret) = secret else {
            return line.to_owned();
        };
        let start = secret.end();
        let end = line.trim_end().len();
        format!(
            "{}{}{}",
            &line[..start],
            "*".repeat(end - start),
            &line[end..]
        )
    };
    text.split_inclusive('\n').map(blank).collect()
}
