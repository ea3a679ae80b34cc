//! A transition: the operations that Pacemaker has scheduled together for one clone instance.

use std::fmt;

use ocfkit_ocf::{Op, State};

/// What one transition does to one instance.
#[derive(Clone)]
pub struct Transition {
    pub ops: Vec<Op>,
    /// Whether it acts on the instance on the other node, and not on ours.
    pub is_on_peer: bool,
    /// The state that Pacemaker believed our instance to be in when it scheduled the transition.
    pub state_before: State,
}

impl Transition {
    /// The other node's instance is stopped, unless the transition needs it to be otherwise.
    pub fn peer_state_before(&self) -> State {
        match self.ops.first() {
            Some(op) if self.is_on_peer => op.state_before(),
            _ => State::Stopped,
        }
    }
}

/// A transition of our instance that is under way.
#[derive(Clone)]
pub struct TransitionProgress {
    pub transition: Transition,
    /// How many of its operations are done.
    pub done: usize,
}

impl TransitionProgress {
    /// `None` once all operations are done.
    pub fn next_op(&self) -> Option<Op> {
        self.transition.ops.get(self.done).copied()
    }

    /// Whether a stop is scheduled after the next operation.
    pub fn stop_follows(&self) -> bool {
        self.transition.ops[self.done + 1..].contains(&Op::Stop)
    }
}

/// Whether a notification comes before its operation or after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NotifyPhase {
    Pre,
    Post,
}

impl fmt::Display for NotifyPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pre => "pre",
            Self::Post => "post",
        })
    }
}
