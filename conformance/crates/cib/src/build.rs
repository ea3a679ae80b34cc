//! Resource definitions as CIB elements. Every other format is brought into this form.

use std::time::Duration;

use ocfkit_ocf::metadata::{ActionRole, Metadata};
use ocfkit_ocf::{Action, DEFAULT_TIMEOUT, duration};
use ocfkit_source::document::Span;
use ocfkit_source::xml::Element;

use crate::Role;

/// The operations that do not recur, in the order in which a definition lists them.
const ONE_TIME_ACTIONS: [Action; 9] = [
    Action::Start,
    Action::Stop,
    Action::Promote,
    Action::Demote,
    Action::Notify,
    Action::Reload,
    Action::ReloadAgent,
    Action::MigrateTo,
    Action::MigrateFrom,
];
/// For an agent that advises none.
const DEFAULT_MONITOR_INTERVAL: Duration = Duration::from_secs(10);

/// A name and its value, with where they were written.
#[derive(Clone)]
pub struct Pair {
    pub name: String,
    pub value: String,
    pub span: Span,
}

/// A pair that is written nowhere.
pub fn pair(name: &str, value: impl ToString) -> Pair {
    Pair {
        name: name.into(),
        value: value.to_string(),
        span: 0..0,
    }
}

/// A primitive, and perhaps a clone around it.
#[derive(Clone, Default)]
pub struct ResourceDefinition {
    pub id: String,
    /// `class:provider:type` or `class:type`.
    pub agent: String,
    pub parameters: Vec<Pair>,
    pub meta: Vec<Pair>,
    /// Each with its `name` first.
    pub operations: Vec<Vec<Pair>>,
    /// The meta-attributes of the clone around it, if there is one.
    pub clone_meta: Option<Vec<Pair>>,
    pub span: Span,
}

/// Whether Pacemaker takes the text as an id.
pub fn is_id(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// An attribute set, unless it would be empty.
pub fn attribute_set(tag: &str, owner_id: &str, pairs: &[Pair]) -> Option<Element> {
    let first_span = &pairs.first()?.span;
    let id = format!("{owner_id}-{tag}");
    let mut set = Element::new(tag, first_span).with_attribute("id", &id);
    for (position, Pair { name, value, span }) in pairs.iter().enumerate() {
        let suffix = if is_id(name) {
            name.clone()
        } else {
            position.to_string()
        };
        let nvpair = Element::new("nvpair", span)
            .with_attribute("id", format!("{id}-{suffix}"))
            .with_attribute("name", name)
            .with_attribute("value", value);
        set.children.push(nvpair);
    }
    Some(set)
}

impl ResourceDefinition {
    pub(crate) fn clone_id(&self) -> String {
        format!("{}-clone", self.id)
    }

    pub fn to_element(&self) -> Element {
        let primitive = self.primitive_element();
        let Some(clone_meta) = &self.clone_meta else {
            return primitive;
        };
        Element::new("clone", &self.span)
            .with_attribute("id", self.clone_id())
            .with_children([primitive])
            .with_children(attribute_set(
                "meta_attributes",
                &self.clone_id(),
                clone_meta,
            ))
    }

    fn primitive_element(&self) -> Element {
        let agent_parts: Vec<&str> = self.agent.splitn(3, ':').collect();
        let part_names: &[&str] = match agent_parts.len() {
            3 => &["class", "provider", "type"],
            _ => &["class", "type"],
        };
        let mut primitive = Element::new("primitive", &self.span)
            .with_attribute("id", &self.id)
            .with_attributes(part_names.iter().copied().zip(agent_parts))
            .with_children(attribute_set(
                "instance_attributes",
                &self.id,
                &self.parameters,
            ))
            .with_children(attribute_set("meta_attributes", &self.id, &self.meta));
        if !self.operations.is_empty() {
            let mut list = Element::new("operations", &self.span);
            for (number, pairs) in (1..).zip(&self.operations) {
                list.children.push(self.operation_element(number, pairs));
            }
            primitive.children.push(list);
        }
        primitive
    }

    fn operation_element(&self, number: usize, pairs: &[Pair]) -> Element {
        let id = format!("{}-op-{number}", self.id);
        let span = pairs.first().map_or(&self.span, |first| &first.span);
        // The check level is a parameter of the agent, and no attribute of an `<op>`.
        let (parameters, attributes): (Vec<Pair>, Vec<Pair>) = pairs
            .iter()
            .cloned()
            .partition(|pair| pair.name == "OCF_CHECK_LEVEL");
        let mut operation = Element::new("op", span).with_attribute("id", &id);
        for Pair { name, value, .. } in attributes {
            operation = operation.with_attribute(&name, value);
        }
        if operation.get("interval").is_none() {
            operation = operation.with_attribute("interval", "0s");
        }
        operation.with_children(attribute_set("instance_attributes", &id, &parameters))
    }
}

/// The operations that an agent advises, with a monitor for each role at an interval of its own.
///
/// `monitor_interval` replaces the advised intervals.
pub fn advised_operations(
    metadata: &Metadata,
    promotable: bool,
    monitor_interval: Option<Duration>,
) -> Vec<Vec<Pair>> {
    let mut operations = Vec::new();
    for action in &ONE_TIME_ACTIONS {
        if metadata.advertises(action) && (promotable || !action.changes_role()) {
            let timeout = advised_timeout(metadata, action, Role::Started);
            operations.push(vec![pair("name", action), timeout]);
        }
    }
    let interval_for = |role: Role| {
        monitor_interval
            .or_else(|| {
                metadata
                    .best_action(&Action::Monitor, action_role(role), 0)?
                    .interval
            })
            .unwrap_or(DEFAULT_MONITOR_INTERVAL)
    };
    if !promotable {
        operations.push(monitor(
            metadata,
            Role::Started,
            interval_for(Role::Started),
        ));
        return operations;
    }
    let promoted_interval = interval_for(Role::Promoted);
    let mut unpromoted_interval = interval_for(Role::Unpromoted);
    // Pacemaker tells monitors apart by their interval alone.
    if unpromoted_interval == promoted_interval {
        let tenth = unpromoted_interval / 10;
        unpromoted_interval += tenth.clamp(Duration::from_millis(1), Duration::from_secs(1));
        if monitor_interval.is_none() {
            unpromoted_interval = round_up_to_seconds(unpromoted_interval);
        }
    }
    operations.push(monitor(metadata, Role::Promoted, promoted_interval));
    operations.push(monitor(metadata, Role::Unpromoted, unpromoted_interval));
    operations
}

fn monitor(metadata: &Metadata, role: Role, interval: Duration) -> Vec<Pair> {
    let mut pairs = vec![
        pair("name", Action::Monitor),
        pair("interval", duration::format(interval)),
        advised_timeout(metadata, &Action::Monitor, role),
    ];
    match role {
        Role::Started => {}
        Role::Promoted => pairs.push(pair("role", "Promoted")),
        Role::Unpromoted => pairs.push(pair("role", "Unpromoted")),
    }
    pairs
}

fn action_role(role: Role) -> ActionRole {
    match role {
        Role::Promoted => ActionRole::Promoted,
        Role::Started | Role::Unpromoted => ActionRole::Other,
    }
}

fn advised_timeout(metadata: &Metadata, action: &Action, role: Role) -> Pair {
    let advertised = metadata.best_action(action, action_role(role), 0);
    let timeout = advertised.and_then(|advertised| advertised.timeout);
    pair(
        "timeout",
        duration::format(timeout.unwrap_or(DEFAULT_TIMEOUT)),
    )
}

fn round_up_to_seconds(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs_f64().ceil() as u64)
}
