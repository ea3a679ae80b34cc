//! Resources and their operations.

use std::time::Duration;

use ocfkit_ocf::{Action, duration};
use ocfkit_source::document::{Flaw, Span};

use super::keywords::{AgentClass, Role, is_stopped_role};
use super::setting::Settings;

/// A position in `Cib::resources`.
pub type ResourceIndex = usize;

#[derive(Clone, Copy, PartialEq)]
pub enum ResourceVariant {
    Primitive,
    Group,
    Clone,
    Bundle,
}

pub struct Resource {
    pub id: String,
    pub variant: ResourceVariant,
    pub span: Span,
    pub parent: Option<ResourceIndex>,
    pub children: Vec<ResourceIndex>,
    /// `class:provider:type` or `class:type`; empty unless it is a primitive.
    pub agent: String,
    /// With those of its template and its parents.
    pub parameters: Settings,
    /// With those of its template, but not those of its parents.
    pub meta: Settings,
    pub utilization: Settings,
    /// Only those that are enabled.
    pub operations: Vec<Operation>,
}

impl Resource {
    /// A flaw that points at this resource, and has its id.
    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw::at(&self.span, message).with_name(&self.id)
    }

    pub fn is_fence_device(&self) -> bool {
        let class = self
            .agent
            .split_once(':')
            .and_then(|(class, _)| AgentClass::parse(class));
        class == Some(AgentClass::Stonith)
    }

    /// Whether it is a unit or an init script, which can only start, stop and be monitored.
    pub fn is_system_service(&self) -> bool {
        let class = self.agent.split(':').next().and_then(AgentClass::parse);
        class.is_some_and(AgentClass::is_system_service)
    }

    /// Whether it has `target-role=Stopped` of its own.
    pub(crate) fn is_set_to_stopped(&self) -> bool {
        self.meta
            .get("target-role")
            .is_some_and(|role| is_stopped_role(&role.value))
    }
}

pub struct Operation {
    pub name: Action,
    pub span: Span,
    /// The element's attributes, and the settings in its attribute sets.
    pub settings: Settings,
}

impl Operation {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.settings
            .get(name)
            .map(|setting| setting.value.as_str())
    }

    /// Zero if it has none, or one that Pacemaker cannot read.
    pub fn interval(&self) -> Duration {
        self.get("interval")
            .and_then(duration::parse)
            .unwrap_or_default()
    }

    pub fn is_recurring(&self) -> bool {
        !self.interval().is_zero()
    }

    /// Whether it is a recurring monitor of the running resource.
    pub fn is_health_check(&self) -> bool {
        self.name == Action::Monitor
            && self.is_recurring()
            && !self.get("role").is_some_and(is_stopped_role)
    }

    pub fn is_for_promoted(&self) -> bool {
        self.get("role").and_then(ocfkit_ocf::role_is_promoted) == Some(true)
    }

    pub fn is_for_unpromoted(&self) -> bool {
        self.get("role").map(Role::from_name) == Some(Role::Unpromoted)
    }
}
