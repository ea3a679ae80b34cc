//! Makes the elements of a converted CIB point at the statements that they came from.

use std::collections::HashMap;

use ocfkit_source::document::Span;
use ocfkit_source::xml::Element;

/// The statement that made each id.
#[derive(Default)]
pub struct Origins(HashMap<String, Span>);

impl Origins {
    /// The first statement that is recorded for an id counts.
    pub fn record(&mut self, id: &str, statement: &Span) {
        self.0.entry(id.into()).or_insert_with(|| statement.clone());
    }

    /// Records a statement for every id in or beneath an element.
    pub fn record_all(&mut self, element: &Element, statement: &Span) {
        if let Some(id) = element.get("id") {
            self.record(id, statement);
        }
        for child in &element.children {
            self.record_all(child, statement);
        }
    }

    /// Points each element at its name in its statement, or else at that statement.
    pub fn relocate(&self, root: &mut Element, text: &str) {
        self.relocate_within(root, text, &(0..text.len()));
    }

    fn relocate_within(&self, element: &mut Element, text: &str, outer: &Span) {
        let statement = element
            .get("id")
            .and_then(|id| self.0.get(id))
            .unwrap_or(outer);
        let word = match element.name.as_str() {
            "nvpair" | "op" => element.get("name"),
            _ => element.get("id"),
        };
        let span = word
            .and_then(|word| find_word(text, statement, word))
            .unwrap_or_else(|| statement.clone());
        for attribute in &mut element.attributes {
            attribute.span = span.clone();
        }
        element.span = span;
        for child in &mut element.children {
            self.relocate_within(child, text, statement);
        }
    }
}

/// Where the word stands alone, and is not part of a longer name.
fn find_word(text: &str, within: &Span, word: &str) -> Option<Span> {
    let is_part_of_name =
        |character: char| character.is_alphanumeric() || "_-.".contains(character);
    let matches = text.get(within.clone())?.match_indices(word);
    let mut spans = matches.map(|(offset, _)| {
        let start = within.start + offset;
        start..start + word.len()
    });
    spans.find(|span| {
        !text[..span.start].ends_with(is_part_of_name)
            && !text[span.end..].starts_with(is_part_of_name)
    })
}
