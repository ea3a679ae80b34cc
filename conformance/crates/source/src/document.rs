//! Texts that findings and errors point into.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, anyhow};
use encoding_rs::{Encoding, UTF_8};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::files;
use crate::text::{floor_char_boundary, printable};

/// A line of up to so many bytes is shown whole.
const MAX_WHOLE_LINE: usize = 180;
/// Of a longer line, so many bytes are shown.
const EXCERPT_LENGTH: usize = 90;
/// So many of those come before the span.
const EXCERPT_LEAD: usize = EXCERPT_LENGTH / 4;

/// A range of bytes in a document's text.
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
    /// What comes of it.
    pub consequence: Option<String>,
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
            consequence: None,
        }
    }

    /// A flaw of the whole, with no place to point at.
    pub fn without_location(message: impl Into<String>) -> Self {
        Self::at(&Self::NOWHERE, message)
    }

    /// Adds to the names of what it concerns.
    pub fn with_name(mut self, name: impl ToString) -> Self {
        self.names.push(name.to_string());
        self
    }

    pub fn has_location(&self) -> bool {
        self.span != Self::NOWHERE
    }

    pub fn tolerated(self) -> Self {
        Self {
            is_tolerated: true,
            ..self
        }
    }

    pub fn tolerated_if(self, condition: bool) -> Self {
        if condition { self.tolerated() } else { self }
    }

    pub fn with_consequence(self, consequence: impl Into<String>) -> Self {
        Self {
            consequence: Some(consequence.into()),
            ..self
        }
    }

    pub fn with_kind(self, kind: impl Into<String>) -> Self {
        Self {
            kind: Some(kind.into()),
            ..self
        }
    }
}

/// A range of characters in an excerpt. In JSON it is a pair of numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(usize, usize)", into = "(usize, usize)")]
pub struct Mark {
    pub start: usize,
    pub end: usize,
}

impl From<(usize, usize)> for Mark {
    fn from((start, end): (usize, usize)) -> Self {
        Self { start, end }
    }
}

impl From<Mark> for (usize, usize) {
    fn from(mark: Mark) -> Self {
        (mark.start, mark.end)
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
    /// The characters of the excerpt to underline: the first, and the one after the last.
    #[schemars(with = "(usize, usize)")]
    pub mark: Mark,
    /// What happened there, if the finding's message does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
}

/// How the text of a document came from its file.
#[derive(Clone, Copy, PartialEq)]
pub enum TextOrigin {
    FileContent,
    /// A program made it, so its lines are not those of the file.
    Generated,
}

/// The text of a file, or what a program printed.
#[derive(Clone)]
pub struct Document {
    pub file: String,
    pub text: String,
    pub origin: TextOrigin,
    line_starts: Vec<usize>,
}

impl Document {
    pub fn new(file: String, text: String, origin: TextOrigin) -> Self {
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(index, _)| index + 1));
        Self {
            file,
            text,
            origin,
            line_starts,
        }
    }

    /// Reads a text file of at most `limit` bytes.
    pub fn read(path: &Path, limit: usize) -> Result<Self> {
        let bytes = files::read(path, limit)?;
        let (document, flaw) = Self::decode(path.to_string_lossy().into(), &bytes, UTF_8);
        match flaw {
            Some(flaw) => Err(document.error(&flaw)),
            None => Ok(document),
        }
    }

    /// Gives the document, and a flaw at the first bytes that are no text.
    /// A byte order mark overrides `encoding`.
    pub fn decode(file: String, bytes: &[u8], encoding: &'static Encoding) -> (Self, Option<Flaw>) {
        let (text, used_encoding, is_garbled) = encoding.decode(bytes);
        let first_garbled = if is_garbled {
            text.find(char::REPLACEMENT_CHARACTER)
        } else {
            None
        };
        let flaw = first_garbled.or(text.find('\0')).map(|index| {
            let message = format!(
                "this is not {} text; save it as UTF-8",
                used_encoding.name()
            );
            Flaw::at(&(index..index), message)
        });
        (
            Self::new(file, text.into_owned(), TextOrigin::FileContent),
            flaw,
        )
    }

    /// The line and column at which the span begins, with an excerpt.
    pub fn locate(&self, span: &Span) -> SourceLocation {
        let text = self.text.as_str();
        let start = floor_char_boundary(text, span.start);
        let line_number = self
            .line_starts
            .partition_point(|&line_start| line_start <= start);
        let line = self.line_span(line_number);
        let excerpt = self.excerpt_span(&line, start);
        let characters_before = |index: usize| {
            let end = floor_char_boundary(text, index.clamp(start, excerpt.end));
            for_display(&text[excerpt.start..end]).chars().count()
        };
        SourceLocation {
            file: self.file.clone(),
            generated: self.origin == TextOrigin::Generated,
            line: line_number,
            column: text[line.start..start].chars().count() + 1,
            excerpt: for_display(&text[excerpt.clone()]),
            mark: Mark {
                start: characters_before(start),
                end: characters_before(span.end),
            },
            remark: None,
        }
    }

    /// The location of a whole line, without its indentation.
    pub fn locate_line(&self, number: usize) -> SourceLocation {
        self.locate(&self.span_of_line(number))
    }

    /// A whole line, without its indentation.
    pub fn span_of_line(&self, number: usize) -> Span {
        let line_span = self.line_span(number.max(1));
        let line = self.text[line_span.clone()].trim_end();
        let indent = line.len() - line.trim_start().len();
        line_span.start + indent..line_span.start + line.len()
    }

    /// The flaw as an error that names the file, the line and the column.
    pub fn error(&self, flaw: &Flaw) -> anyhow::Error {
        let SourceLocation {
            file, line, column, ..
        } = self.locate(&flaw.span);
        anyhow!("{file}:{line}:{column}: {}", flaw.message)
    }

    /// A line without its line feed. Lines count from 1, and one past the end is empty.
    fn line_span(&self, number: usize) -> Span {
        let length = self.text.len();
        let start = self
            .line_starts
            .get(number - 1)
            .map_or(length, |start| *start);
        let end = self
            .line_starts
            .get(number)
            .map_or(length, |next_start| next_start - 1);
        start..end
    }

    /// The line, or of a long one the part around the byte at `focus`.
    fn excerpt_span(&self, line: &Span, focus: usize) -> Span {
        if line.len() <= MAX_WHOLE_LINE {
            return line.clone();
        }
        let start = focus.saturating_sub(EXCERPT_LEAD).max(line.start);
        let start = floor_char_boundary(&self.text, start);
        let end = (start + EXCERPT_LENGTH).min(line.end);
        start..floor_char_boundary(&self.text, end)
    }
}

fn for_display(source: &str) -> String {
    printable(&source.replace('\t', " ").replace('\r', ""))
}
