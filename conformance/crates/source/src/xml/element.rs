//! The tree of elements: building, querying and writing it.

use std::io;
use std::sync::Arc;

use quick_xml::Writer;
use quick_xml::events::BytesText;

use crate::document::{Flaw, Span};
use crate::text::printable;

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
    pub(super) owner: Option<Arc<str>>,
}

impl Element {
    pub fn from_name(name: &str) -> Self {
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

    /// Sets an attribute.
    pub fn with_attribute(mut self, name: &str, value: impl ToString) -> Self {
        self.attributes.retain(|attribute| attribute.name != name);
        self.attributes.push(Attribute {
            name: name.into(),
            value: value.to_string(),
            span: self.span.clone(),
        });
        self
    }

    pub fn with_attributes<'a>(
        mut self,
        pairs: impl IntoIterator<Item = (&'a str, impl ToString)>,
    ) -> Self {
        for (name, value) in pairs {
            self = self.with_attribute(name, value);
        }
        self
    }

    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..self
        }
    }

    pub fn with_children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn to_xml(&self) -> String {
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        // Writing to memory cannot fail.
        let _ = self.write(&mut writer);
        String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let mut tag = writer.create_element(&self.name);
        for attribute in &self.attributes {
            tag = tag.with_attribute((&*attribute.name, &*printable(&attribute.value)));
        }
        if !self.children.is_empty() {
            tag.write_inner_content(|writer| {
                self.children
                    .iter()
                    .try_for_each(|child| child.write(writer))
            })?;
        } else if self.text.trim().is_empty() {
            tag.write_empty()?;
        } else {
            tag.write_text_content(BytesText::new(&printable(&self.text)))?;
        }
        Ok(())
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .find(|attribute| attribute.name == name)
    }

    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attribute(name)
            .map(|attribute| attribute.value.as_str())
    }

    pub fn children_named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Element> {
        self.children_named(name).next()
    }

    /// A flaw at the element, which names its owner.
    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        let owner = self.owner.as_deref().or(self.get("id"));
        Flaw {
            names: owner.into_iter().map(String::from).collect(),
            ..Flaw::at(&self.span, message)
        }
    }

    /// A flaw at the named attribute, or at the element if it has none.
    pub fn flaw_at(&self, attribute: &str, message: impl Into<String>) -> Flaw {
        let mut flaw = self.flaw(message);
        if let Some(attribute) = self.attribute(attribute) {
            flaw.span = attribute.span.clone();
        }
        flaw
    }
}
