//! Texts that findings and errors point into.

use std::ops::Range;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Span = Range<usize>;

/// Something wrong at a place in a document.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub span: Span,
    pub message: String,
    /// The names of what it concerns, which make a failure's id.
    pub names: Vec<String>,
    /// Whether the programs that read such a document take it all the same.
    pub is_tolerated: bool,
    /// Flaws of one kind are shown as one.
    pub kind: Option<String>,
}

impl Flaw {
    pub const NOWHERE: Span = usize::MAX..usize::MAX;

    pub fn at(span: &Span, message: impl Into<String>) -> Self {
        Self {
            span: span.clone(),
            message: message.into(),
            names: Vec::new(),
            is_tolerated: false,
            kind: None,
        }
    }

    /// A flaw of the whole, with no place to point at.
    pub fn general(message: impl Into<String>) -> Self {
        Self::at(&Self::NOWHERE, message)
    }

    pub fn about(mut self, name: impl ToString) -> Self {
        self.names.push(name.to_string());
        self
    }

    pub fn tolerated(self) -> Self {
        Self {
            is_tolerated: true,
            ..self
        }
    }

    pub fn of_kind(self, kind: impl Into<String>) -> Self {
        Self {
            kind: Some(kind.into()),
            ..self
        }
    }
}

/// A place in a document.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SourceLocation {
    pub file: String,
    /// Whether the line is one of the file's output, rather than of the file.
    pub generated: bool,
    pub line: usize,
    /// Counted in characters, from 1.
    pub column: usize,
    /// The line, or of a long one the part around the column.
    pub excerpt: String,
    /// The characters of the excerpt that are meant: the first, and the one after the last.
    pub mark: (usize, usize),
    /// What happened there, if the finding's message does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
}

#[derive(Clone)]
pub struct Document {
    pub file: String,
    pub text: String,
    /// Whether the text is the file's output, rather than its content.
    pub generated: bool,
    line_starts: Vec<usize>,
}

impl Document {
    pub fn new(file: String, text: String, generated: bool) -> Self {
        let line_starts = [0]
            .into_iter()
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        Self {
            file,
            text,
            generated,
            line_starts,
        }
    }

    /// Reads a text file.
    pub fn read(path: &Path, limit: usize) -> anyhow::Result<Self> {
        match Self::decode(
            path.to_string_lossy().into(),
            &crate::files::read(path, limit)?,
            UTF_8,
        ) {
            (document, None) => Ok(document),
            (document, Some(flaw)) => Err(document.error(&flaw)),
        }
    }

    /// The text, and the first bytes that are no text. A byte order mark overrides `encoding`.
    pub fn decode(file: String, bytes: &[u8], encoding: &'static Encoding) -> (Self, Option<Flaw>) {
        let (text, used, is_garbled) = encoding.decode(bytes);
        let at = text
            .find(char::REPLACEMENT_CHARACTER)
            .filter(|_| is_garbled)
            .or(text.find('\0'));
        let flaw = at.map(|at| {
            Flaw::at(
                &(at..at),
                format!("this is not {} text; save it as UTF-8", used.name()),
            )
        });
        (Self::new(file, text.into_owned(), false), flaw)
    }

    pub fn place(&self, span: &Span) -> SourceLocation {
        const CONTEXT: usize = 90;
        let text = self.text.as_str();
        let start = crate::text::floor_char_boundary(text, span.start);
        let line = self.line_starts.partition_point(|&begins| begins <= start);
        let begins = self.line_starts[line - 1];
        let ends = self
            .line_starts
            .get(line)
            .map_or(text.len(), |next| next - 1);
        let from = crate::text::floor_char_boundary(
            text,
            start
                .saturating_sub(if ends - begins > 2 * CONTEXT {
                    CONTEXT / 4
                } else {
                    2 * CONTEXT
                })
                .max(begins),
        );
        let to = crate::text::floor_char_boundary(
            text,
            (from
                + if ends - begins > 2 * CONTEXT {
                    CONTEXT
                } else {
                    2 * CONTEXT
                })
            .min(ends),
        );
        let shown = |part: &str| crate::text::printable(&part.replace('\t', " ").replace('\r', ""));
        let width = |end: usize| {
            shown(&text[from..crate::text::floor_char_boundary(text, end.clamp(start, to))])
                .chars()
                .count()
        };
        SourceLocation {
            file: self.file.clone(),
            generated: self.generated,
            line,
            column: text[begins..start].chars().count() + 1,
            excerpt: shown(&text[from..to]),
            mark: (width(start), width(span.end)),
            remark: None,
        }
    }

    /// The place of a whole line, without its indentation.
    pub fn place_of_line(&self, number: usize) -> SourceLocation {
        let begins = self
            .line_starts
            .get(number.saturating_sub(1))
            .copied()
            .unwrap_or(self.text.len());
        let line = self.text[begins..]
            .lines()
            .next()
            .unwrap_or_default()
            .trim_end();
        self.place(&(begins + line.len() - line.trim_start().len()..begins + line.len()))
    }

    /// The flaw as an error that names the file and the place.
    pub fn error(&self, flaw: &Flaw) -> anyhow::Error {
        let place = self.place(&flaw.span);
        anyhow::anyhow!(
            "{}:{}:{}: {}",
            self.file,
            place.line,
            place.column,
            flaw.message
        )
    }
}
