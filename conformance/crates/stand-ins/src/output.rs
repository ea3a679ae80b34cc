//! What a stand-in prints, as text or as XML, and how it fails.

use ocfkit_ocf::{Pacemaker, ReleaseChange};
use ocfkit_source::xml::Element;

/// Exit codes of Pacemaker's tools.
pub mod exit_code {
    pub const UNIMPLEMENTED: u8 = 3;
    pub const USAGE: u8 = 64;
    pub const NO_HOST: u8 = 68;
    pub const CONFIG: u8 = 78;
    pub const DISCONNECTED: u8 = 102;
    pub const NO_SUCH_OBJECT: u8 = 105;
    pub const MULTIPLE: u8 = 109;
}

/// What a call that succeeds prints.
#[derive(Default)]
pub struct ToolOutput {
    pub text: String,
    /// The same, for `--output-as=xml`.
    pub xml: Vec<Element>,
    /// What goes with the text on standard error.
    pub stderr: String,
}

pub enum ToolError {
    /// The real tool fails too, with this exit code and message.
    Failed(u8, String),
    /// The same, for a message that does not begin with the tool's name.
    Unprefixed(u8, String),
    /// The real tool would do this, and the stand-in cannot.
    Unsupported(String),
}

pub type ToolResult = Result<ToolOutput, ToolError>;

impl ToolOutput {
    pub fn new(text: impl Into<String>, xml: impl IntoIterator<Item = Element>) -> Self {
        Self {
            text: text.into(),
            xml: xml.into_iter().collect(),
            stderr: String::new(),
        }
    }

    pub fn from_text(text: impl Into<String>) -> Self {
        Self::new(text, [])
    }

    pub fn from_stderr(stderr: String) -> Self {
        Self {
            stderr,
            ..Self::default()
        }
    }
}

impl FromIterator<Self> for ToolOutput {
    fn from_iter<T: IntoIterator<Item = Self>>(parts: T) -> Self {
        let mut joined = Self::default();
        for part in parts {
            joined.text += &part.text;
            joined.xml.extend(part.xml);
        }
        joined
    }
}

impl ToolError {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Failed(exit_code::USAGE, message.into())
    }

    pub fn no_such_object(message: impl Into<String>) -> Self {
        Self::Failed(exit_code::NO_SUCH_OBJECT, message.into())
    }

    pub fn unsupported(what: impl Into<String>) -> Self {
        Self::Unsupported(what.into())
    }
}

/// A value as it stands in an answer of the form `name=... value=...`.
pub fn escape_value(value: &str, pacemaker: Pacemaker) -> String {
    if !pacemaker.has(ReleaseChange::EscapedAnswers) {
        return value.into();
    }
    value
        .replace('"', "\\\"")
        .replace('\t', "\\t")
        .replace('\n', "\\n")
        .replace('\r', "\\r")
}

/// The `<pacemaker-result>` document around every answer in XML.
pub fn xml_result(
    command: &[String],
    pacemaker: Pacemaker,
    content: Vec<Element>,
    code: u8,
    error: Option<&str>,
) -> String {
    let mut status = Element::from_name("status")
        .with_attribute("code", code)
        .with_attribute("message", describe_exit_code(code));
    if let Some(error) = error {
        let errors = Element::from_name("errors")
            .with_children([Element::from_name("error").with_text(error)]);
        status.children.push(errors);
    }
    let words: Vec<String> = command.iter().map(|word| quote_word(word)).collect();
    Element::from_name("pacemaker-result")
        .with_attribute("api-version", pacemaker.release().api)
        .with_attribute("request", words.join(" "))
        .with_children(content)
        .with_children([status])
        .to_xml()
}

fn describe_exit_code(code: u8) -> &'static str {
    match code {
        0 => "OK",
        exit_code::USAGE => "Incorrect usage",
        exit_code::NO_HOST => "Host not found",
        exit_code::CONFIG => "Invalid configuration",
        exit_code::DISCONNECTED => "Not connected",
        exit_code::NO_SUCH_OBJECT => "No such object",
        exit_code::MULTIPLE => "Multiple items match request",
        _ => "Error occurred",
    }
}

fn quote_word(word: &str) -> String {
    if word.contains(' ') {
        format!("'{}'", word.replace('\'', "\\'"))
    } else {
        word.into()
    }
}
