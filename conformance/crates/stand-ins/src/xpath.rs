//! XPath over a document that has only elements and attributes.

use std::cmp::Ordering;

use ocfkit_source::xml::{self, Element};
use xpath_eval::{EvaluationContext, ExpandedName, NodeKind, Value};

/// The root, an element, or one of an element's attributes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct XPathNode<'a> {
    /// For an attribute, its element.
    node: roxmltree::Node<'a, 'a>,
    attribute_index: Option<usize>,
}

impl<'a> XPathNode<'a> {
    fn new(node: roxmltree::Node<'a, 'a>) -> Self {
        Self {
            node,
            attribute_index: None,
        }
    }

    fn is_attribute(self) -> bool {
        self.attribute_index.is_some()
    }

    fn attribute(self) -> Option<roxmltree::Attribute<'a, 'a>> {
        self.node.attributes().nth(self.attribute_index?)
    }
}

/// The elements that the path selects, or whose attributes it selects. `None` if it is no XPath.
pub fn select(root: &Element, path: &str) -> Option<Vec<Element>> {
    let text = root.to_xml();
    let document = roxmltree::Document::parse(&text).ok()?;
    let context = EvaluationContext::new(XPathNode::new(document.root()));
    let expression = xpath_eval::parse(path).ok()?;
    let Value::NodeSet(mut selected) = xpath_eval::evaluate(&expression, &context).ok()? else {
        return Some(Vec::new());
    };
    selected.sort_by_key(|found| found.node);
    let elements = selected
        .iter()
        .filter(|found| found.node.is_element())
        .map(|found| xml::convert(found.node, None));
    Some(elements.collect())
}

impl<'a> xpath_eval::Node<'a> for XPathNode<'a> {
    fn kind(self) -> NodeKind {
        if self.is_attribute() {
            NodeKind::Attribute
        } else if self.node.is_root() {
            NodeKind::Root
        } else {
            NodeKind::Element
        }
    }

    fn parent(self) -> Option<Self> {
        if self.is_attribute() {
            return Some(Self::new(self.node));
        }
        self.node.parent().map(Self::new)
    }

    fn children(self) -> impl Iterator<Item = Self> + 'a {
        self.node
            .children()
            .filter(move |child| !self.is_attribute() && child.is_element())
            .map(Self::new)
    }

    fn attributes(self) -> impl Iterator<Item = Self> + 'a {
        let count = if self.is_attribute() {
            0
        } else {
            self.node.attributes().len()
        };
        (0..count).map(move |index| Self {
            node: self.node,
            attribute_index: Some(index),
        })
    }

    fn namespaces(self) -> impl Iterator<Item = Self> + 'a {
        std::iter::empty()
    }

    fn expanded_name(self) -> Option<ExpandedName> {
        if self.node.is_root() {
            return None;
        }
        let name = match self.attribute() {
            Some(attribute) => attribute.name(),
            None => self.node.tag_name().name(),
        };
        Some(ExpandedName {
            namespace_uri: None,
            local_name: name.into(),
        })
    }

    fn string_value(self) -> String {
        let attribute = self.attribute();
        attribute.map_or("", |attribute| attribute.value()).into()
    }

    fn document_order(self, other: Self) -> Ordering {
        (self.node, self.attribute_index).cmp(&(other.node, other.attribute_index))
    }
}
