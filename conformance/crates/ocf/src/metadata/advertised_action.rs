//! An action, as metadata declares it.

use std::time::Duration;

use ocfkit_source::xml::Element;

use crate::{Action, duration, role_is_promoted};

/// An `<action>` element. A time that is zero or cannot be read counts as none.
#[derive(Clone)]
pub struct AdvertisedAction {
    pub name: Action,
    pub timeout: Option<Duration>,
    pub interval: Option<Duration>,
    pub depth: u32,
    pub role: Option<String>,
    pub element: Element,
}

impl AdvertisedAction {
    pub(super) fn from_element(element: &Element) -> Self {
        let depth = element
            .get("depth")
            .and_then(|depth| depth.trim().parse().ok());
        Self {
            name: Action::from_name(element.get("name").unwrap_or_default()),
            timeout: read_duration(element, "timeout"),
            interval: read_duration(element, "interval"),
            depth: depth.unwrap_or(0),
            role: element.get("role").map(String::from),
            element: element.clone(),
        }
    }

    pub fn is_for_promoted(&self) -> bool {
        self.role.as_deref().and_then(role_is_promoted) == Some(true)
    }
}

fn read_duration(element: &Element, attribute: &str) -> Option<Duration> {
    duration::parse(element.get(attribute)?).filter(|duration| !duration.is_zero())
}
