//! Finding elements in the XML of Pacemaker's tools.

use roxmltree::Node as Element;

/// The elements with this tag, at any depth.
pub fn descendants<'a, 'input>(
    parent: Element<'a, 'input>,
    tag: &'static str,
) -> impl Iterator<Item = Element<'a, 'input>> {
    parent
        .descendants()
        .filter(move |element| element.has_tag_name(tag))
}

pub fn has_attribute(element: Element, name: &str, value: &str) -> bool {
    element.attribute(name) == Some(value)
}
