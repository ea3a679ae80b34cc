//! What a stand-in says, as text or as XML.

use ocfkit_ocf::{Pacemaker, ReleaseChange};
use ocfkit_source::xml::Element;

#[derive(Default)]
pub struct Reply {
    pub text: String,
    /// The same, for `--output-as=xml`.
    pub xml: Vec<Element>,
    /// What the text has on standard error.
    pub remark: String,
}

/// Why a stand-in gives no reply.
pub enum Refusal {
    /// The real tool fails too, with this exit code and message.
    Error(u8, String),
    /// The same, for a message that does not begin with the tool's name.
    Bare(u8, String),
    Unsupported(String),
}

pub type Answer = Result<Reply, Refusal>;

impl Reply {
    pub fn new(text: impl Into<String>, xml: impl IntoIterator<Item = Element>) -> Self {
        Self {
            text: text.into(),
            xml: xml.into_iter().collect(),
            remark: String::new(),
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(text, [])
    }
}

impl FromIterator<Self> for Reply {
    fn from_iter<T: IntoIterator<Item = Self>>(parts: T) -> Self {
        let join = |all: Self, part: Self| {
            Self::new(all.text + &part.text, all.xml.into_iter().chain(part.xml))
        };
        parts.into_iter().fold(Self::default(), join)
    }
}

impl Refusal {
    pub const USAGE: u8 = 64;

    pub fn usage(message: impl Into<String>) -> Self {
        Self::Error(Self::USAGE, message.into())
    }

    pub fn no_such_object(message: impl Into<String>) -> Self {
        Self::Error(105, message.into())
    }
}

/// A value as it stands in an answer of the form `name=... value=...`.
pub fn quoted(value: &str, pacemaker: Pacemaker) -> String {
    match pacemaker.has(ReleaseChange::EscapedAnswers) {
        true => value
            .replace('"', "\\\"")
            .replace('\t', "\\t")
            .replace('\n', "\\n")
            .replace('\r', "\\r"),
        false => value.into(),
    }
}

/// The document around every answer in XML.
pub fn framed(
    command: &[String],
    pacemaker: Pacemaker,
    inside: Vec<Element>,
    code: u8,
    error: Option<&str>,
) -> String {
    let meaning = match code {
        0 => "OK",
        Refusal::USAGE => "Incorrect usage",
        68 => "Host not found",
        78 => "Invalid configuration",
        102 => "Not connected",
        105 => "No such object",
        109 => "Multiple items match request",
        _ => "Error occurred",
    };
    let errors = error
        .map(|error| Element::named("errors").holding([Element::named("error").saying(error)]));
    let status = Element::named("status")
        .with("code", code)
        .with("message", meaning)
        .holding(errors);
    let quote = |word: &String| match word.contains(' ') {
        true => format!("'{}'", word.replace('\'', "\\'")),
        false => word.clone(),
    };
    let request = Vec::from_iter(command.iter().map(quote)).join(" ");
    let root = Element::named("pacemaker-result")
        .with("api-version", pacemaker.release().api)
        .with("request", request);
    root.holding(inside).holding([status]).to_xml()
}
