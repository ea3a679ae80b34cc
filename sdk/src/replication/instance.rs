//! One instance of a replicated service, and what it knows of its peers.

use std::cell::RefCell;
use std::time::Duration;

use super::Replicated;
use super::saved_state::{Mode, SavedState, elapsed_ms};
use crate::election::ElectionAttributes;
use crate::{Context, Operation, Result};

/// How long a monitor trusts what the cluster last said, or was told.
const RECHECK_INTERVAL_MS: u64 = 30_000;

/// This node's copy of the service, during one action.
pub struct Instance<'a, A> {
    pub agent: &'a A,
    pub cx: &'a Context,
    pub attributes: ElectionAttributes<'a>,
    pub saved: RefCell<SavedState>,
}

impl<'a, A: Replicated> Instance<'a, A> {
    /// Loads the saved state, does the work, and saves the state whatever has come of that.
    pub fn run<T>(
        agent: &'a A,
        cx: &'a Context,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let old_state = SavedState::load(cx);
        let instance = Self {
            agent,
            cx,
            attributes: ElectionAttributes(cx),
            saved: RefCell::new(old_state.clone()),
        };
        instance.note_peers();
        let outcome = work(&instance);

        let new_state = instance.saved.into_inner();
        let saving = if new_state == old_state {
            Ok(())
        } else {
            new_state.save(cx)
        };
        let value = outcome?;
        saving?;
        Ok(value)
    }

    fn note_peers(&self) {
        let Some(transition) = self.cx.transition() else {
            return;
        };
        let allowed = transition.allowed();
        if allowed.is_empty() {
            return;
        }
        let mut active = transition.active();
        active.extend(transition.nodes(Operation::Start));
        let mut saved = self.saved.borrow_mut();
        saved.peers = Some(self.without_own_node(allowed));
        saved.active_peers = self.without_own_node(active);
    }

    /// Sorted, and each once.
    fn without_own_node(&self, nodes: Vec<impl Into<String>>) -> Vec<String> {
        let mut peers: Vec<String> = nodes.into_iter().map(Into::into).collect();
        peers.retain(|node| node != self.cx.node());
        peers.sort();
        peers.dedup();
        peers
    }

    pub fn peers(&self) -> Result<Vec<String>> {
        if let Some(peers) = &self.saved.borrow().peers {
            return Ok(peers.clone());
        }
        Ok(self.without_own_node(self.cx.members()?))
    }

    /// The peers that run now, as far as this action is told.
    pub fn active_peers(&self) -> Result<Vec<String>> {
        match self.cx.transition() {
            Some(transition) => Ok(self.without_own_node(transition.active())),
            None => self.peers(),
        }
    }

    pub fn mode(&self) -> Mode {
        self.saved.borrow().mode.clone()
    }

    pub fn set_mode(&self, mode: Mode) {
        self.saved.borrow_mut().mode = mode;
    }

    pub fn has_followed(&self) -> bool {
        self.saved.borrow().has_followed
    }

    pub fn is_recheck_due(&self) -> bool {
        elapsed_ms(self.saved.borrow().checked_at_ms) >= RECHECK_INTERVAL_MS
    }

    /// Lets a little time pass, more after a longer wait. Returns false once the action's time is
    /// up.
    pub fn back_off(&self, waited_ms: u64) -> bool {
        let pause = Duration::from_millis((waited_ms / 8).clamp(2, 100));
        std::thread::sleep(pause.min(self.cx.remaining()));
        !self.cx.remaining().is_zero()
    }
}
