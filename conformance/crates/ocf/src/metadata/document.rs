//! The whole of an agent's metadata.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ocfkit_source::document::{Flaw, Span};
use ocfkit_source::xml::{self, Element};

use super::{AdvertisedAction, Parameter};
use crate::Action;

pub const MAX_BYTES: usize = 1 << 20;

/// The role that an action is called in. Metadata tells only the promoted one from the others.
#[derive(Clone, Copy, PartialEq)]
pub enum ActionRole {
    Promoted,
    Other,
}

/// Metadata, read leniently. The module `structure` says what is wrong with it.
#[derive(Clone, Default)]
pub struct Metadata {
    pub root: Element,
    pub parameters: Vec<Parameter>,
    pub actions: Vec<AdvertisedAction>,
}

impl Metadata {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        if text.trim().is_empty() {
            return Err(Flaw::at(&(0..0), "the document is empty"));
        }
        // pcs and crmsh strip the white space that XML forbids before a declaration.
        // Blanking the declaration has the same effect, and keeps the positions of the rest.
        let mut text = Cow::from(text);
        if let Some(span) = Self::late_declaration(&text) {
            text.to_mut()
                .replace_range(span.clone(), &" ".repeat(span.len()));
        }
        let root = xml::parse(&text)?;
        if root.name != "resource-agent" {
            return Err(root.flaw(format!(
                "the root element is <{}>, not <resource-agent>",
                root.name
            )));
        }
        let parameters = named_items(&root, "parameters", "parameter")
            .map(Parameter::from_element)
            .collect();
        let actions = named_items(&root, "actions", "action")
            .map(AdvertisedAction::from_element)
            .collect();
        Ok(Self {
            root,
            parameters,
            actions,
        })
    }

    /// An XML declaration that has white space, and nothing else, before it.
    pub fn late_declaration(text: &str) -> Option<Span> {
        let rest = text.trim_ascii_start();
        let start = text.len() - rest.len();
        if start == 0 || !rest.starts_with("<?xml") {
            return None;
        }
        Some(start..start + rest.find("?>")? + "?>".len())
    }

    /// The OCF version that the agent claims.
    pub fn version(&self) -> Option<&str> {
        self.root
            .child("version")
            .map(|version| version.text.trim())
    }

    pub fn is_ocf_1_1(&self) -> bool {
        self.version() == Some("1.1")
    }

    /// Fence agents share the root element, but not the rest of the grammar.
    pub fn is_fence_agent(&self) -> bool {
        let has_getopt = self
            .parameters
            .iter()
            .any(|parameter| parameter.element.child("getopt").is_some());
        let advertises = |name: &str| self.advertises(&Action::from_name(name));
        advertises("metadata")
            && !self.advertises(&Action::MetaData)
            && (has_getopt || advertises("off") || advertises("on"))
    }

    /// Whether it can be promoted.
    pub fn has_roles(&self) -> bool {
        self.advertises(&Action::Promote)
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters
            .iter()
            .find(|parameter| parameter.name == name)
    }

    pub fn advertises(&self, action: &Action) -> bool {
        self.actions
            .iter()
            .any(|advertised| advertised.name == *action)
    }

    pub fn monitors(&self) -> impl Iterator<Item = &AdvertisedAction> {
        self.actions
            .iter()
            .filter(|action| action.name == Action::Monitor)
    }

    /// The required parameters that are not among those given.
    pub fn missing_required<'a>(&'a self, given: &BTreeMap<String, String>) -> Vec<&'a str> {
        self.parameters
            .iter()
            .filter(|parameter| parameter.required && !given.contains_key(&parameter.name))
            .map(|parameter| parameter.name.as_str())
            .collect()
    }

    /// The advertised action that best fits a role and a depth.
    pub fn best_action(
        &self,
        name: &Action,
        role: ActionRole,
        depth: u32,
    ) -> Option<&AdvertisedAction> {
        let promoted = role == ActionRole::Promoted;
        let candidates = self
            .actions
            .iter()
            .filter(|action| action.name == *name.as_sent());
        candidates
            .min_by_key(|action| (action.depth != depth, action.is_for_promoted() != promoted))
    }

    /// The `<actions>` element, or the root, for a flaw to point at.
    pub fn actions_element(&self) -> &Element {
        self.root.child("actions").unwrap_or(&self.root)
    }
}

/// The `<item>` elements in each `<list>`, without those that have no name.
fn named_items<'a>(root: &'a Element, list: &str, item: &str) -> impl Iterator<Item = &'a Element> {
    root.children_named(list)
        .flat_map(move |list| list.children_named(item))
        .filter(|element| element.get("name").is_some())
}
