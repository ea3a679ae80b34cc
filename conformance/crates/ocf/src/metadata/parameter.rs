//! A parameter, as metadata declares it.

use ocfkit_source::xml::Element;

use super::ParameterType;
use crate::{duration, is_secret_name, parse_boolean};

/// A `<parameter>` element.
#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub value_type: ParameterType,
    /// An empty default counts as none.
    pub default: Option<String>,
    pub options: Vec<String>,
    pub required: bool,
    pub element: Element,
}

impl Parameter {
    pub(super) fn from_element(element: &Element) -> Self {
        let no_content = Element::default();
        let content = element.child("content").unwrap_or(&no_content);
        let value_type = content
            .get("type")
            .map(ParameterType::parse)
            .unwrap_or_default();
        let default = content.get("default").filter(|text| !text.is_empty());
        let options = content
            .children_named("option")
            .filter_map(|option| option.get("value"));
        Self {
            name: element.get("name").unwrap_or_default().into(),
            value_type,
            default: default.map(String::from),
            options: options.map(String::from).collect(),
            required: is_true(element, "required"),
            element: element.clone(),
        }
    }

    /// The long descriptions and the short ones, as one text.
    pub fn description(&self) -> String {
        let element = &self.element;
        let descriptions = element
            .children_named("longdesc")
            .chain(element.children_named("shortdesc"));
        let texts: Vec<&str> = descriptions
            .map(|description| description.text.as_str())
            .collect();
        texts.join("\n")
    }

    pub fn is_unique(&self) -> bool {
        is_true(&self.element, "unique") || self.element.get("unique-group").is_some()
    }

    /// Whether it must differ even where all other parameters do.
    pub fn is_unique_by_itself(&self) -> bool {
        self.is_unique() && self.element.get("unique-group").is_none()
    }

    pub fn is_reloadable(&self) -> bool {
        is_true(&self.element, "reloadable")
    }

    pub fn is_deprecated(&self) -> bool {
        self.element.child("deprecated").is_some() || is_true(&self.element, "deprecated")
    }

    pub fn is_secret(&self) -> bool {
        self.value_type == ParameterType::String && is_secret_name(&self.name)
    }

    /// The same as a plain type mismatch, unless the agent's own default does not fit the type
    /// either. Then the type is what is wrong, and this gives `None`.
    pub fn credible_type_mismatch(&self, value: &str) -> Option<String> {
        if let Some(default) = &self.default
            && self.type_mismatch(default).is_some()
        {
            return None;
        }
        self.type_mismatch(value)
    }

    /// What the declared type wants, such as "an integer", if `value` is not that.
    pub fn type_mismatch(&self, value: &str) -> Option<String> {
        match &self.value_type {
            ParameterType::Integer if !is_integer(value) => Some("an integer".into()),
            ParameterType::Boolean if parse_boolean(value.trim()).is_none() => {
                Some("a boolean".into())
            }
            ParameterType::Select if !self.allows_option(value) => {
                Some(format!("one of {}", self.options.join(", ")))
            }
            other if other.is_duration() && duration::parse(value).is_none() => {
                Some("a duration".into())
            }
            _ => None,
        }
    }

    /// A `select` that lists no options allows any value.
    fn allows_option(&self, value: &str) -> bool {
        self.options.is_empty() || self.options.iter().any(|option| option == value)
    }
}

fn is_integer(value: &str) -> bool {
    value.trim().parse::<i128>().is_ok() || value.trim_start_matches(['-', '+']) == "INFINITY"
}

fn is_true(element: &Element, attribute: &str) -> bool {
    element
        .get(attribute)
        .is_some_and(|value| parse_boolean(value.trim()) == Some(true))
}
