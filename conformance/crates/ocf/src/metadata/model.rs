//! Parameters and actions, as metadata declares them.

use std::borrow::Cow;
use std::time::Duration;

use ocfkit_source::document::{Flaw, Span};
use ocfkit_source::xml::{self, Element};

use super::ParameterType;
use crate::{Action, duration};

pub const MAX_BYTES: usize = 1 << 20;

/// Metadata, read leniently. The module `structure` says what is wrong with it.
#[derive(Clone, Default)]
pub struct Metadata {
    pub root: Element,
    pub parameters: Vec<Parameter>,
    pub actions: Vec<AdvertisedAction>,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    /// `string`, `integer`, `boolean`, `select` or whatever else the agent wrote.
    pub kind: String,
    pub value_type: ParameterType,
    /// An empty default counts as none.
    pub default: Option<String>,
    pub options: Vec<String>,
    pub required: bool,
    pub element: Element,
}

#[derive(Clone)]
pub struct AdvertisedAction {
    pub name: Action,
    pub timeout: Option<Duration>,
    pub interval: Option<Duration>,
    pub depth: u32,
    pub role: Option<String>,
    pub element: Element,
}

impl Metadata {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        if text.trim().is_empty() {
            return Err(Flaw::at(&(0..0), "the document is empty"));
        }
        // pcs and crmsh strip the white space that XML forbids before a declaration. Blanks keep the rest in place.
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
        let named = |list: &'static str, item: &'static str| {
            root.all(list)
                .flat_map(move |list| list.all(item))
                .filter(|item| item.get("name").is_some())
        };
        let parameters = named("parameters", "parameter")
            .map(Parameter::read)
            .collect();
        let actions = named("actions", "action")
            .map(AdvertisedAction::read)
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
        let has = |name: &str| self.advertises(&Action::named(name));
        has("metadata")
            && !self.advertises(&Action::MetaData)
            && (has_getopt || has("off") || has("on"))
    }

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
    pub fn missing<'a>(
        &'a self,
        given: &std::collections::BTreeMap<String, String>,
    ) -> Vec<&'a str> {
        self.parameters
            .iter()
            .filter(|it| it.required && !given.contains_key(&it.name))
            .map(|it| &*it.name)
            .collect()
    }

    /// The advertised action that best fits a role and a depth.
    pub fn action(&self, name: &Action, promoted: bool, depth: u32) -> Option<&AdvertisedAction> {
        let candidates = self
            .actions
            .iter()
            .filter(|action| action.name == *name.as_sent());
        candidates
            .min_by_key(|action| (action.depth != depth, action.is_for_promoted() != promoted))
    }

    /// The `<actions>` element, or the root, to hang a flaw on.
    pub fn actions_element(&self) -> &Element {
        self.root.child("actions").unwrap_or(&self.root)
    }
}

impl Parameter {
    fn read(element: &Element) -> Self {
        let content = element.child("content");
        let options = content
            .into_iter()
            .flat_map(|content| content.all("option"));
        let stated = |name: &str| content?.get(name);
        Self {
            name: element.get("name").unwrap_or_default().into(),
            kind: stated("type").unwrap_or("string").into(),
            value_type: stated("type").map(ParameterType::parse).unwrap_or_default(),
            default: stated("default")
                .filter(|text| !text.is_empty())
                .map(String::from),
            options: options
                .filter_map(|option| option.get("value"))
                .map(String::from)
                .collect(),
            required: is_set(element, "required"),
            element: element.clone(),
        }
    }

    pub fn is_unique(&self) -> bool {
        is_set(&self.element, "unique") || self.element.get("unique-group").is_some()
    }

    pub fn is_reloadable(&self) -> bool {
        is_set(&self.element, "reloadable")
    }

    pub fn is_deprecated(&self) -> bool {
        self.element.child("deprecated").is_some() || is_set(&self.element, "deprecated")
    }

    pub fn is_secret(&self) -> bool {
        self.kind == "string" && crate::is_secret_name(&self.name)
    }

    /// Like `misfit`, but an agent whose own default breaks the type has declared the wrong one.
    pub fn credible_misfit(&self, value: &str) -> Option<String> {
        self.misfit(value).filter(|_| {
            self.default
                .as_ref()
                .is_none_or(|default| self.misfit(default).is_none())
        })
    }

    /// What the declared type wants, if `value` is not that.
    pub fn misfit(&self, value: &str) -> Option<String> {
        let (fits, wanted) = match self.kind.as_str() {
            "integer" => (
                value.trim().parse::<i128>().is_ok()
                    || value.trim_start_matches(['-', '+']) == "INFINITY",
                "an integer".into(),
            ),
            "boolean" => (crate::boolean(value.trim()).is_some(), "a boolean".into()),
            "time" | "second" => (duration::parse(value).is_some(), "a duration".into()),
            "select" if !self.options.is_empty() => (
                self.options.iter().any(|option| option == value),
                format!("one of {}", self.options.join(", ")),
            ),
            _ => return None,
        };
        (!fits).then_some(wanted)
    }
}

impl AdvertisedAction {
    fn read(element: &Element) -> Self {
        let time = |name: &str| {
            element
                .get(name)
                .and_then(duration::parse)
                .filter(|time| !time.is_zero())
        };
        Self {
            name: Action::named(element.get("name").unwrap_or_default()),
            timeout: time("timeout"),
            interval: time("interval"),
            depth: element
                .get("depth")
                .and_then(|depth| depth.trim().parse().ok())
                .unwrap_or(0),
            role: element.get("role").map(String::from),
            element: element.clone(),
        }
    }

    pub fn is_for_promoted(&self) -> bool {
        self.role.as_deref().and_then(crate::role_is_promoted) == Some(true)
    }
}

fn is_set(element: &Element, attribute: &str) -> bool {
    element
        .get(attribute)
        .and_then(|value| crate::boolean(value.trim()))
        == Some(true)
}
