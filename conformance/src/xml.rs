//! XML as a small owned tree that remembers where everything stood.

use std::ops::Range;

use quick_xml::events::Event;

const MAX_DEPTH: usize = 100;
const MAX_ATTRIBUTES: usize = 1000;

/// Something wrong at a place in a document.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub span: Range<usize>,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub value: String,
    pub span: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<Attribute>,
    pub children: Vec<Element>,
    /// The text directly inside.
    pub text: String,
    /// The opening bracket and the name.
    pub span: Range<usize>,
}

impl Flaw {
    pub const NOWHERE: Range<usize> = usize::MAX..usize::MAX;

    /// A flaw of the whole, with no place to point at.
    pub fn general(message: impl Into<String>) -> Self {
        Self { span: Self::NOWHERE, message: message.into() }
    }
}

impl Attribute {
    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw { span: self.span.clone(), message: message.into() }
    }
}

impl Element {
    /// An element that stands for something written at `span` in another format.
    pub fn new(name: &str, span: &Range<usize>) -> Self {
        Self { name: name.into(), span: span.clone(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.attributes.retain(|attribute| attribute.name != name);
        self.attributes.push(Attribute { name: name.into(), value: value.to_string(), span: self.span.clone() });
        self
    }

    pub fn holding(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// Its elements and attributes, without text.
    pub fn to_xml(&self) -> String {
        let attributes: String =
            self.attributes.iter().map(|it| format!(" {}=\"{}\"", it.name, escape(&it.value))).collect();
        let inside: String = self.children.iter().map(Self::to_xml).collect();
        match inside.is_empty() {
            true => format!("<{}{attributes}/>\n", self.name),
            false => format!("<{0}{attributes}>\n{1}</{0}>\n", self.name, textwrap::indent(&inside, "  ")),
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.attribute(name).map(|attribute| attribute.value.as_str())
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Element> {
        self.all(name).next()
    }

    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw { span: self.span.clone(), message: message.into() }
    }

    /// A flaw at the named attribute, or at the element if it has none.
    pub fn flaw_at(&self, attribute: &str, message: impl Into<String>) -> Flaw {
        Flaw {
            span: self.attribute(attribute).map_or(&self.span, |found| &found.span).clone(),
            message: message.into(),
        }
    }
}

/// Parses a document. A DOCTYPE is allowed, but nothing that it names is ever loaded.
pub fn parse(text: &str) -> Result<Element, Flaw> {
    check_limits(text)?;
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    match roxmltree::Document::parse_with_options(text, options) {
        Ok(document) => Ok(convert(document.root_element())),
        Err(error) => {
            use roxmltree::Error::{UnclosedRootNode, UnexpectedEndOfStream};
            let at = error.pos();
            let line: usize = text.split_inclusive('\n').take(at.row as usize - 1).map(str::len).sum();
            let mut start = line + text[line..].chars().take(at.col as usize - 1).map(char::len_utf8).sum::<usize>();
            if matches!(error, UnclosedRootNode | UnexpectedEndOfStream) {
                start = text.trim_end().len();
            }
            Err(Flaw { span: start..start, message: error.to_string().replace(&format!(" at {at}"), "") })
        }
    }
}

/// Refuses, in one flat pass, what would make the recursive parser slow or exhaust its stack.
fn check_limits(text: &str) -> Result<(), Flaw> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().check_end_names = false;
    reader.config_mut().allow_dangling_amp = true;
    let mut depth = 0_usize;
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |message: String| Err(Flaw { span: start..start, message });
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag))
                if tag.attributes().with_checks(false).nth(MAX_ATTRIBUTES).is_some() =>
            {
                return refuse(format!("an element has more than {MAX_ATTRIBUTES} attributes"));
            }
            Ok(Event::Start(_)) if depth == MAX_DEPTH => {
                return refuse(format!("elements nest more than {MAX_DEPTH} deep"));
            }
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::DocType(_))
                if text
                    .get(start..reader.buffer_position() as usize)
                    .is_none_or(|doctype| doctype.contains("<!ENTITY")) =>
            {
                return refuse("the DOCTYPE declares entities, which ocfkit does not expand".into());
            }
            Ok(Event::Eof) => return Ok(()),
            Err(error) => return refuse(error.to_string()),
            Ok(_) => {}
        }
    }
}

fn convert(node: roxmltree::Node<'_, '_>) -> Element {
    let name = node.tag_name().name();
    let attribute = |found: roxmltree::Attribute<'_, '_>| Attribute {
        name: match found.namespace().and_then(|uri| node.lookup_prefix(uri)) {
            Some(prefix) => format!("{prefix}:{}", found.name()),
            None => found.name().into(),
        },
        value: found.value().into(),
        span: found.range(),
    };
    Element {
        name: name.into(),
        attributes: node.attributes().map(attribute).collect(),
        children: node.children().filter(roxmltree::Node::is_element).map(convert).collect(),
        text: node.children().filter(roxmltree::Node::is_text).filter_map(|child| child.text()).collect(),
        span: node.range().start..node.range().start + 1 + name.len(),
    }
}

/// Text that is safe between tags and inside a quoted attribute.
pub fn escape(text: &str) -> String {
    quick_xml::escape::escape(crate::text::printable(text)).replace('\n', "&#10;").replace('\t', "&#9;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_deep_nesting_and_entities() {
        assert!(parse(&"<a>".repeat(200_000)).unwrap_err().message.contains("nest"));
        let external = r#"<!DOCTYPE a [<!ENTITY x SYSTEM "file:///etc/passwd">]><a>&x;</a>"#;
        assert!(parse(external).unwrap_err().message.contains("entities"));
    }

    #[test]
    fn an_error_points_at_its_place() {
        let text = "<a>\n é <b></c></a>";
        assert!(text[parse(text).unwrap_err().span.start..].starts_with("</c>"));
    }
}
