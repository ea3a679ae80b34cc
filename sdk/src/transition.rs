//! The notify lists: what the cluster is doing to a clone, and what it has done so far.

use crate::Context;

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
        ["demote", "stop", "start", "promote"][self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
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

/// One round of changes to a clone.
///
/// Pacemaker lists the state before the whole round. [`active`](Self::active),
/// [`promoted`](Self::promoted) and [`unpromoted`](Self::unpromoted) add what has been done since.
/// Nodes come sorted by name. Both the old and the new names of the roles are understood.
pub struct Transition<'a> {
    cx: &'a Context,
}

impl<'a> Transition<'a> {
    pub(crate) fn new(cx: &'a Context) -> Self {
        Self { cx }
    }

    fn list(&self, name: &str) -> Vec<&'a str> {
        let mut words: Vec<&str> = self
            .cx
            .meta(&format!("notify_{name}"))
            .unwrap_or_default()
            .split_whitespace()
            .collect();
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
        match self.cx.instance().contains(':') {
            true => self
                .list(&format!("{}_resource", operation.name()))
                .contains(&self.cx.instance()),
            false => self.nodes(operation).contains(&self.cx.node()),
        }
    }

    /// Every node that may run an instance, whether or not it is online.
    pub fn allowed(&self) -> Vec<&'a str> {
        self.list("available_uname")
    }

    /// The nodes that have an instance at this point. A failed one counts until it is stopped.
    pub fn active(&self) -> Vec<&'a str> {
        self.updated(self.list("active_uname"), Operation::Stop, Operation::Start)
    }

    /// The nodes whose instance is promoted at this point.
    pub fn promoted(&self) -> Vec<&'a str> {
        self.updated(
            [self.list("promoted_uname"), self.list("master_uname")].concat(),
            Operation::Demote,
            Operation::Promote,
        )
    }

    /// The nodes whose instance is active but not promoted at this point.
    pub fn unpromoted(&self) -> Vec<&'a str> {
        let promoted = self.promoted();
        self.active()
            .into_iter()
            .filter(|node| !promoted.contains(node))
            .collect()
    }

    fn updated(
        &self,
        mut nodes: Vec<&'a str>,
        leaving: Operation,
        joining: Operation,
    ) -> Vec<&'a str> {
        let done = |operation: Operation| {
            let is_done = match self.cx.notification() {
                Some(Notification::Before(now)) => operation < now,
                Some(Notification::After(now)) => operation <= now,
                None => Operation::named(self.cx.action()).is_some_and(|now| operation < now),
            };
            if is_done {
                self.nodes(operation)
            } else {
                Vec::new()
            }
        };
        let gone = done(leaving);
        nodes.retain(|node| !gone.contains(node));
        nodes.extend(done(joining));
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }
}
