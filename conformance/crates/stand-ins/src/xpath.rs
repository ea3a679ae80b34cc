//! XPath over a document that has only elements and attributes.

use ocfkit_source::xml::{self, Element};
use xpath_eval::{EvaluationContext, ExpandedName, NodeKind, Value};

/// An element or the root, or with an index one of its attributes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Node<'a>(roxmltree::Node<'a, 'a>, Option<usize>);

/// The elements that the path leads to or into, or `None` if it is no XPath.
pub fn select(root: &Element, path: &str) -> Option<Vec<Element>> {
    let text = root.to_xml();
    let document = roxmltree::Document::parse(&text).ok()?;
    let context = EvaluationContext::new(Node(document.root(), None));
    let Value::NodeSet(mut found) =
        xpath_eval::evaluate(&xpath_eval::parse(path).ok()?, &context).ok()?
    else {
        return Some(Vec::new());
    };
    found.sort_by_key(|node| node.0);
    Some(
        found
            .iter()
            .filter(|node| node.0.is_element())
            .map(|node| xml::convert(node.0, None))
            .collect(),
    )
}

impl<'a> xpath_eval::Node<'a> for Node<'a> {
    fn kind(self) -> NodeKind {
        self.1.map_or(
            if self.0.is_root() {
                NodeKind::Root
            } else {
                NodeKind::Element
            },
            |_| NodeKind::Attribute,
        )
    }

    fn parent(self) -> Option<Self> {
        self.1
            .map_or(self.0.parent(), |_| Some(self.0))
            .map(|parent| Self(parent, None))
    }

    fn children(self) -> impl Iterator<Item = Self> + 'a {
        self.0
            .children()
            .filter(move |child| self.1.is_none() && child.is_element())
            .map(|child| Self(child, None))
    }

    fn attributes(self) -> impl Iterator<Item = Self> + 'a {
        (0..self.1.map_or(self.0.attributes().len(), |_| 0))
            .map(move |index| Self(self.0, Some(index)))
    }

    fn namespaces(self) -> impl Iterator<Item = Self> + 'a {
        std::iter::empty()
    }

    fn expanded_name(self) -> Option<ExpandedName> {
        let name = self
            .1
            .and_then(|index| self.0.attributes().nth(index))
            .map_or(self.0.tag_name().name(), |it| it.name());
        (!self.0.is_root()).then(|| ExpandedName {
            namespace_uri: None,
            local_name: name.into(),
        })
    }

    fn string_value(self) -> String {
        self.1
            .and_then(|index| self.0.attributes().nth(index))
            .map_or("", |it| it.value())
            .into()
    }

    fn document_order(self, other: Self) -> std::cmp::Ordering {
        (self.0, self.1).cmp(&(other.0, other.1))
    }
}
