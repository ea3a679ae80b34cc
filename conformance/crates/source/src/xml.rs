//! XML as a small owned tree that remembers where everything stood.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::Writer;
use quick_xml::encoding::{DetectedEncoding, detect_encoding};
use quick_xml::events::{BytesText, Event};

use crate::document::{Document, Flaw, Span};
use crate::text::printable;

const MAX_DEPTH: usize = 100;
const MAX_ATTRIBUTES: usize = 1000;

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub value: String,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<Attribute>,
    pub children: Vec<Element>,
    /// The text directly inside.
    pub text: String,
    /// The opening bracket and the name.
    pub span: Span,
    /// Its id or name, or that of the nearest element around it that has one.
    owner: Option<Arc<str>>,
}

impl Element {
    pub fn named(name: &str) -> Self {
        Self::new(name, &(0..0))
    }

    /// An element that stands for something written at `span` in another format.
    pub fn new(name: &str, span: &Span) -> Self {
        Self {
            name: name.into(),
            span: span.clone(),
            ..Self::default()
        }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.attributes.retain(|attribute| attribute.name != name);
        self.attributes.push(Attribute {
            name: name.into(),
            value: value.to_string(),
            span: self.span.clone(),
        });
        self
    }

    pub fn with_all<'a>(self, pairs: impl IntoIterator<Item = (&'a str, impl ToString)>) -> Self {
        pairs
            .into_iter()
            .fold(self, |element, (name, value)| element.with(name, value))
    }

    pub fn saying(self, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..self
        }
    }

    pub fn holding(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn to_xml(&self) -> String {
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        // Writing to memory cannot fail.
        let _ = self.write(&mut writer);
        String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> std::io::Result<()> {
        let mut tag = writer.create_element(&self.name);
        for attribute in &self.attributes {
            tag = tag.with_attribute((&*attribute.name, &*printable(&attribute.value)));
        }
        match (self.children.is_empty(), self.text.trim().is_empty()) {
            (true, true) => tag.write_empty(),
            (true, false) => tag.write_text_content(BytesText::new(&printable(&self.text))),
            _ => tag.write_inner_content(|writer| {
                self.children
                    .iter()
                    .try_for_each(|child| child.write(writer))
            }),
        }
        .map(drop)
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .find(|attribute| attribute.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.attribute(name)
            .map(|attribute| attribute.value.as_str())
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Element> {
        self.all(name).next()
    }

    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        let owner = self.owner.as_deref().or(self.get("id"));
        Flaw {
            names: owner.into_iter().map(String::from).collect(),
            ..Flaw::at(&self.span, message)
        }
    }

    /// A flaw at the named attribute, or at the element if it has none.
    pub fn flaw_at(&self, attribute: &str, message: impl Into<String>) -> Flaw {
        Flaw {
            span: self
                .attribute(attribute)
                .map_or(&self.span, |found| &found.span)
                .clone(),
            ..self.flaw(message)
        }
    }
}

/// The text of a document, in the encoding that it declares.
pub fn decode(file: String, bytes: &[u8]) -> (Document, Option<Flaw>) {
    let declared = match (
        detect_encoding(bytes),
        quick_xml::Reader::from_reader(bytes).read_event(),
    ) {
        (Some(DetectedEncoding::Utf16LeLike), _) => Some(UTF_16LE),
        (Some(DetectedEncoding::Utf16BeLike), _) => Some(UTF_16BE),
        (_, Ok(Event::Decl(ref declaration))) if let Some(Ok(label)) = declaration.encoding() => {
            Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
        }
        _ => Some(UTF_8),
    };
    let (document, flaw) = Document::decode(file, bytes, declared.unwrap_or(UTF_8));
    (
        document,
        declared.map_or(
            Some(Flaw::at(&(0..0), "it declares an unknown encoding")),
            |_| flaw,
        ),
    )
}

/// Parses a document. A DOCTYPE is allowed, but nothing that it names is ever loaded.
pub fn parse(text: &str) -> Result<Element, Flaw> {
    check_limits(text)?;
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    match roxmltree::Document::parse_with_options(text, options) {
        Ok(document) => Ok(convert(document.root_element(), None)),
        Err(error) => {
            use roxmltree::Error::{UnclosedRootNode, UnexpectedEndOfStream};
            let at = error.pos();
            let line: usize = text
                .split_inclusive('\n')
                .take(at.row as usize - 1)
                .map(str::len)
                .sum();
            let mut start = line
                + text[line..]
                    .chars()
                    .take(at.col as usize - 1)
                    .map(char::len_utf8)
                    .sum::<usize>();
            if matches!(error, UnclosedRootNode | UnexpectedEndOfStream) {
                start = text.trim_end().len();
            }
            Err(Flaw::at(
                &(start..start),
                error.to_string().replace(&format!(" at {at}"), ""),
            ))
        }
    }
}

/// The name of the first element, however broken the rest is.
pub fn root_name(text: &str) -> Option<String> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => return Some(tag.local_name().as_ref().into()),
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// Refuses, in one flat pass, what would make the recursive parser slow or exhaust its stack.
/// These limits are our own, so other programs may take the document.
fn check_limits(text: &str) -> Result<(), Flaw> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().check_end_names = false;
    reader.config_mut().allow_dangling_amp = true;
    let mut depth = 0_usize;
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |message: String| Err(Flaw::at(&(start..start), message).tolerated());
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag))
                if tag
                    .attributes()
                    .with_checks(false)
                    .nth(MAX_ATTRIBUTES)
                    .is_some() =>
            {
                return refuse(format!(
                    "an element has more than {MAX_ATTRIBUTES} attributes"
                ));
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
                return refuse(
                    "the DOCTYPE declares entities, which ocfkit does not expand".into(),
                );
            }
            Ok(Event::Eof) => return Ok(()),
            Err(error) => return Err(Flaw::at(&(start..start), error.to_string())),
            Ok(_) => {}
        }
    }
}

pub fn convert(node: roxmltree::Node<'_, '_>, owner: Option<&Arc<str>>) -> Element {
    let name = node.tag_name().name();
    // The root's name is the subject's own.
    let own = node
        .attribute("id")
        .or(node.attribute("name"))
        .filter(|_| node.parent_element().is_some());
    let owner = own.map(Arc::from).or(owner.cloned());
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
        children: node
            .children()
            .filter(roxmltree::Node::is_element)
            .map(|it| convert(it, owner.as_ref()))
            .collect(),
        text: node
            .children()
            .filter(roxmltree::Node::is_text)
            .filter_map(|child| child.text())
            .collect(),
        span: node.range().start..node.range().start + 1 + name.len(),
        owner,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_deep_nesting_and_entities() {
        assert!(
            parse(&"<a>".repeat(200_000))
                .unwrap_err()
                .message
                .contains("nest")
        );
        let external = r#"<!DOCTYPE a [<!ENTITY x SYSTEM "file:///etc/passwd">]><a>&x;</a>"#;
        assert!(parse(external).unwrap_err().message.contains("entities"));
    }

    #[test]
    fn an_error_points_at_its_place() {
        let text = "<a>\n é <b></c></a>";
        assert!(text[parse(text).unwrap_err().span.start..].starts_with("</c>"));
    }
}
