//! Resource definitions as CIB elements. Every other format is brought into this form.

use std::ops::Range;
use std::time::Duration;

use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{Action, duration};
use ocfkit_source::xml::Element;

/// A name and its value, with where they were written.
pub type Pair = (String, String, Range<usize>);

pub fn pair(name: &str, value: impl ToString) -> Pair {
    (name.into(), value.to_string(), 0..0)
}

#[derive(Clone, Default)]
pub struct Definition {
    pub id: String,
    /// `class:provider:type` or `class:type`.
    pub agent: String,
    pub parameters: Vec<Pair>,
    pub meta: Vec<Pair>,
    /// Each with its `name` first.
    pub operations: Vec<Vec<Pair>>,
    /// The meta-attributes of the clone around it, if there is one.
    pub clone: Option<Vec<Pair>>,
    pub span: Range<usize>,
}

/// Whether Pacemaker takes the text as an id.
pub fn is_id(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// An attribute set, unless it would be empty.
pub fn set(tag: &str, owner: &str, pairs: &[Pair]) -> Option<Element> {
    let id = format!("{owner}-{tag}");
    let nvpair = |(index, (name, value, span)): (usize, &Pair)| {
        let suffix = if is_id(name) {
            name.clone()
        } else {
            index.to_string()
        };
        Element::new("nvpair", span)
            .with("id", format!("{id}-{suffix}"))
            .with("name", name)
            .with("value", value)
    };
    Some(
        Element::new(tag, &pairs.first()?.2)
            .with("id", &id)
            .holding(pairs.iter().enumerate().map(nvpair)),
    )
}

impl Definition {
    pub fn clone_id(&self) -> String {
        format!("{}-clone", self.id)
    }

    pub fn element(&self) -> Element {
        let mut primitive = Element::new("primitive", &self.span).with("id", &self.id);
        let parts: Vec<&str> = self.agent.splitn(3, ':').collect();
        let names: &[&str] = if parts.len() == 3 {
            &["class", "provider", "type"]
        } else {
            &["class", "type"]
        };
        for (name, part) in names.iter().zip(parts) {
            primitive = primitive.with(name, part);
        }
        let operations = self.operations.iter().enumerate().map(|(index, pairs)| {
            let id = format!("{}-op-{}", self.id, index + 1);
            let (own, levels): (Vec<Pair>, Vec<Pair>) = pairs
                .iter()
                .cloned()
                .partition(|(name, ..)| name != "OCF_CHECK_LEVEL");
            let op = Element::new("op", pairs.first().map_or(&self.span, |pair| &pair.2))
                .with("id", &id);
            let op = own
                .iter()
                .fold(op, |op, (name, value, _)| op.with(name, value));
            let op = if op.get("interval").is_none() {
                op.with("interval", "0s")
            } else {
                op
            };
            op.holding(set("instance_attributes", &id, &levels))
        });
        let primitive = primitive
            .holding(set("instance_attributes", &self.id, &self.parameters))
            .holding(set("meta_attributes", &self.id, &self.meta))
            .holding(
                (!self.operations.is_empty())
                    .then(|| Element::new("operations", &self.span).holding(operations)),
            );
        match &self.clone {
            Some(meta) => Element::new("clone", &self.span)
                .with("id", self.clone_id())
                .holding([primitive])
                .holding(set("meta_attributes", &self.clone_id(), meta)),
            None => primitive,
        }
    }
}

/// The operations that an agent advises, with a monitor for each role at an interval of its own.
pub fn advised_operations(
    metadata: &Metadata,
    promotable: bool,
    interval: Option<Duration>,
) -> Vec<Vec<Pair>> {
    use Action::*;
    let timeout = |action: &Action, promoted: bool| {
        let advised = metadata
            .action(action, promoted, 0)
            .and_then(|it| it.timeout);
        pair(
            "timeout",
            duration::show(advised.unwrap_or(ocfkit_ocf::DEFAULT_TIMEOUT)),
        )
    };
    let once = [
        Start,
        Stop,
        Promote,
        Demote,
        Notify,
        Reload,
        ReloadAgent,
        MigrateTo,
        MigrateFrom,
    ];
    let wanted =
        |action: &&Action| metadata.advertises(action) && (promotable || !action.changes_role());
    let mut operations: Vec<Vec<Pair>> = once
        .iter()
        .filter(wanted)
        .map(|action| vec![pair("name", action), timeout(action, false)])
        .collect();
    let mut taken = None;
    for role in if promotable {
        &[Some("Promoted"), Some("Unpromoted")][..]
    } else {
        &[None]
    } {
        let promoted = *role == Some("Promoted");
        let mut every = interval
            .or_else(|| metadata.action(&Monitor, promoted, 0)?.interval)
            .unwrap_or(Duration::from_secs(10));
        if taken.replace(every) == Some(every) {
            every += Duration::from_secs(1)
                .min(every / 10)
                .max(Duration::from_millis(1));
            every = if interval.is_some() {
                every
            } else {
                Duration::from_secs(every.as_secs_f64().ceil() as u64)
            };
        }
        let pairs = [
            pair("name", Monitor),
            pair("interval", duration::show(every)),
            timeout(&Monitor, promoted),
        ];
        operations.push(
            pairs
                .into_iter()
                .chain(role.map(|role| pair("role", role)))
                .collect(),
        );
    }
    operations
}
