//! Decodes and parses XML that may be hostile.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use quick_xml::Reader;
use quick_xml::encoding::{DetectedEncoding, detect_encoding};
use quick_xml::events::{BytesStart, Event};
use roxmltree::{Node, ParsingOptions, TextPos};

use super::{Attribute, Element};
use crate::document::{Document, Flaw};

const MAX_DEPTH: usize = 100;
const MAX_ATTRIBUTES: usize = 1000;

/// The text of a document, in the encoding that it declares, and a flaw if it is not in that.
pub fn decode(file: String, bytes: &[u8]) -> (Document, Option<Flaw>) {
    if let Some(encoding) = declared_encoding(bytes) {
        return Document::decode(file, bytes, encoding);
    }
    let (document, _) = Document::decode(file, bytes, UTF_8);
    let flaw = Flaw::at(&(0..0), "it declares an unknown encoding");
    (document, Some(flaw))
}

/// UTF-8 if it declares none, and `None` if it declares an unknown one.
fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    match detect_encoding(bytes) {
        Some(DetectedEncoding::Utf16LeLike) => return Some(UTF_16LE),
        Some(DetectedEncoding::Utf16BeLike) => return Some(UTF_16BE),
        _ => {}
    }
    if let Ok(Event::Decl(declaration)) = Reader::from_reader(bytes).read_event()
        && let Some(Ok(label)) = declaration.encoding()
    {
        return Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding);
    }
    Some(UTF_8)
}

/// Parses a document. A DOCTYPE is allowed, but nothing that it names is ever loaded.
pub fn parse(text: &str) -> Result<Element, Flaw> {
    check_limits(text)?;
    let options = ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    match roxmltree::Document::parse_with_options(text, options) {
        Ok(document) => Ok(convert(document.root_element(), None)),
        Err(error) => Err(syntax_flaw(text, &error)),
    }
}

fn syntax_flaw(text: &str, error: &roxmltree::Error) -> Flaw {
    use roxmltree::Error::{UnclosedRootNode, UnexpectedEndOfStream};
    let position = error.pos();
    let start = match error {
        UnclosedRootNode | UnexpectedEndOfStream => text.trim_end().len(),
        _ => byte_offset(text, position),
    };
    let message = error.to_string().replace(&format!(" at {position}"), "");
    Flaw::at(&(start..start), message)
}

fn byte_offset(text: &str, position: TextPos) -> usize {
    let lines_before = text.split_inclusive('\n').take(position.row as usize - 1);
    let line_start: usize = lines_before.map(str::len).sum();
    let characters_before = text[line_start..].chars().take(position.col as usize - 1);
    line_start + characters_before.map(char::len_utf8).sum::<usize>()
}

/// The name of the first element, however broken the rest is.
pub fn root_name(text: &str) -> Option<String> {
    let mut reader = Reader::from_str(text);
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
    let mut reader = Reader::from_str(text);
    reader.config_mut().check_end_names = false;
    reader.config_mut().allow_dangling_amp = true;
    let mut depth = 0_usize;
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |message: String| Err(Flaw::at(&(start..start), message).tolerated());
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) if has_too_many_attributes(&tag) => {
                return refuse(format!(
                    "an element has more than {MAX_ATTRIBUTES} attributes"
                ));
            }
            Ok(Event::Start(_)) if depth == MAX_DEPTH => {
                return refuse(format!("elements nest more than {MAX_DEPTH} deep"));
            }
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::DocType(_)) => {
                let doctype = text.get(start..reader.buffer_position() as usize);
                if doctype.is_none_or(|doctype| doctype.contains("<!ENTITY")) {
                    return refuse(
                        "the DOCTYPE declares entities, which ocfkit does not expand".into(),
                    );
                }
            }
            Ok(Event::Eof) => return Ok(()),
            Ok(_) => {}
            Err(error) => return Err(Flaw::at(&(start..start), error.to_string())),
        }
    }
}

fn has_too_many_attributes(tag: &BytesStart) -> bool {
    tag.attributes()
        .with_checks(false)
        .nth(MAX_ATTRIBUTES)
        .is_some()
}

/// Copies a node of roxmltree. `outer_owner` is the nearest id or name around it.
pub fn convert(node: Node, outer_owner: Option<&Arc<str>>) -> Element {
    // The root's name is that of the whole subject, so it tells no flaws apart.
    let is_root = node.parent_element().is_none();
    let owner = match node.attribute("id").or(node.attribute("name")) {
        Some(own_name) if !is_root => Some(Arc::from(own_name)),
        _ => outer_owner.cloned(),
    };
    let attributes = node
        .attributes()
        .map(|attribute| convert_attribute(node, attribute))
        .collect();
    let children = node
        .children()
        .filter(Node::is_element)
        .map(|child| convert(child, owner.as_ref()))
        .collect();
    let text = node
        .children()
        .filter(Node::is_text)
        .filter_map(|child| child.text())
        .collect();
    let name = node.tag_name().name();
    let start = node.range().start;
    Element {
        name: name.into(),
        attributes,
        children,
        text,
        span: start..start + "<".len() + name.len(),
        owner,
    }
}

fn convert_attribute(node: Node, attribute: roxmltree::Attribute) -> Attribute {
    let prefix = attribute
        .namespace()
        .and_then(|uri| node.lookup_prefix(uri));
    let name = match prefix {
        Some(prefix) => format!("{prefix}:{}", attribute.name()),
        None => attribute.name().into(),
    };
    Attribute {
        name,
        value: attribute.value().into(),
        span: attribute.range(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_deep_nesting_and_entities() {
        let deep = "<a>".repeat(200_000);
        assert!(parse(&deep).unwrap_err().message.contains("nest"));
        let external = r#"<!DOCTYPE a [<!ENTITY x SYSTEM "file:///etc/passwd">]><a>&x;</a>"#;
        assert!(parse(external).unwrap_err().message.contains("entities"));
    }

    #[test]
    fn an_error_points_at_its_place() {
        let text = "<a>\n é <b></c></a>";
        assert!(text[parse(text).unwrap_err().span.start..].starts_with("</c>"));
    }
}
