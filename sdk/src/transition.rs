//! The notify lists: what the cluster is doing to a clone, and what it has done so far.

use crate::Context;
use crate::action::Action;

/// A change of an instance's state, in the order in which one transition makes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Operation {
    /// From promoted to unpromoted.
    Demote,
    /// From active to stopped.
    Stop,
    /// From stopped to unpromoted.
    Start,
    /// From unpromoted to promoted.
    Promote,
}

impl Operation {
    pub(crate) const ALL: [Self; 4] = [Self::Demote, Self::Stop, Self::Start, Self::Promote];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Demote => "demote",
            Self::Stop => "stop",
            Self::Start => "start",
            Self::Promote => "promote",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|operation| operation.name() == name)
    }
}

/// What a notification announces. [`Transition::nodes`] says where it happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notification {
    /// The operation is about to run.
    Before(Operation),
    /// It has run.
    After(Operation),
}

impl Notification {
    pub(crate) fn operation(self) -> Operation {
        let (Self::Before(operation) | Self::After(operation)) = self;
        operation
    }

    /// As in `CRM_meta_notify_type`.
    pub(crate) fn type_name(self) -> &'static str {
        match self {
            Self::Before(_) => "pre",
            Self::After(_) => "post",
        }
    }
}

/// One round of changes to a clone.
///
/// Pacemaker lists the state before the whole round. [`active`](Self::active),
/// [`promoted`](Self::promoted) and [`unpromoted`](Self::unpromoted) add what has been done since.
/// Nodes come sorted by name. Both the old and the new names of the roles are understood.
pub struct Transition<'a> {
    cx: &'a Context,
}

impl Context {
    /// What the cluster is doing to the clone. Monitors, and clones without `notify=true`, get
    /// `None`.
    pub fn transition(&self) -> Option<Transition<'_>> {
        let has_notify_lists = self.meta_names().any(|name| name.starts_with("notify_"));
        has_notify_lists.then_some(Transition { cx: self })
    }

    pub(crate) fn notification(&self) -> Option<Notification> {
        let operation = Operation::from_name(self.meta("notify_operation")?)?;
        match self.meta("notify_type")? {
            "pre" => Some(Notification::Before(operation)),
            "post" => Some(Notification::After(operation)),
            _ => None,
        }
    }

    /// Whether this action is a stop, or a demote that the cluster will follow with a stop of this
    /// instance.
    pub fn stop_follows(&self) -> bool {
        match self.action() {
            Action::Stop => true,
            Action::Demote => self
                .transition()
                .is_some_and(|transition| transition.includes_us(Operation::Stop)),
            _ => false,
        }
    }
}

impl<'a> Transition<'a> {
    /// The words of a notify list, sorted.
    fn list(&self, name: &str) -> Vec<&'a str> {
        let text = self.cx.meta(&format!("notify_{name}")).unwrap_or_default();
        let mut words: Vec<&str> = text.split_whitespace().collect();
        words.sort_unstable();
        words
    }

    /// The nodes on which this round performs the operation, sooner or later.
    pub fn nodes(&self, operation: Operation) -> Vec<&'a str> {
        self.list(&format!("{}_uname", operation.name()))
    }

    /// Whether this round performs the operation on this very instance.
    pub fn includes_us(&self, operation: Operation) -> bool {
        // A node can hold several instances only if they are unique, and then their names tell.
        if self.cx.instance().contains(':') {
            let instances = self.list(&format!("{}_resource", operation.name()));
            instances.contains(&self.cx.instance())
        } else {
            self.nodes(operation).contains(&self.cx.node())
        }
    }

    /// Every node that may run an instance, whether or not it is online.
    pub fn allowed(&self) -> Vec<&'a str> {
        self.list("available_uname")
    }

    /// The nodes that have an instance at this point. A failed one counts until it is stopped.
    pub fn active(&self) -> Vec<&'a str> {
        self.apply_finished(self.list("active_uname"), Operation::Stop, Operation::Start)
    }

    /// The nodes whose instance is promoted at this point.
    pub fn promoted(&self) -> Vec<&'a str> {
        let mut nodes = self.list("promoted_uname");
        nodes.extend(self.list("master_uname"));
        self.apply_finished(nodes, Operation::Demote, Operation::Promote)
    }

    /// The nodes whose instance is active but not promoted at this point.
    pub fn unpromoted(&self) -> Vec<&'a str> {
        let promoted = self.promoted();
        self.active()
            .into_iter()
            .filter(|node| !promoted.contains(node))
            .collect()
    }

    /// Brings a list from before the round up to date with the operations that are over.
    fn apply_finished(
        &self,
        mut nodes: Vec<&'a str>,
        leaving: Operation,
        joining: Operation,
    ) -> Vec<&'a str> {
        if self.is_finished(leaving) {
            let gone = self.nodes(leaving);
            nodes.retain(|node| !gone.contains(node));
        }
        if self.is_finished(joining) {
            nodes.extend(self.nodes(joining));
        }
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    fn is_finished(&self, operation: Operation) -> bool {
        match self.cx.notification() {
            Some(Notification::Before(current)) => operation < current,
            Some(Notification::After(current)) => operation <= current,
            None => Operation::from_name(self.cx.action_name())
                .is_some_and(|current| operation < current),
        }
    }
}
