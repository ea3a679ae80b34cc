//! One instance of a replicated service, and what it knows of its peers.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::data_label::DataLabel;
use super::repair_status::RepairStatus;
use super::saved_state::{Mode, SavedState, elapsed_ms};
use super::{History, Replicated, Source};
use crate::election::ElectionAttributes;
use crate::{Context, Error, Notification, Operation, Result};

/// How long a monitor trusts what the cluster last said, or was told.
const RECHECK_INTERVAL_MS: u64 = 30_000;
/// For an attribute to arrive, or a replica to connect.
pub const SHORT_WAIT: Duration = Duration::from_secs(2);
/// Trouble that is shorter may be a failover. It is longer than Corosync takes to give a node up.
pub const TROUBLE_GRACE_MS: u64 = 15_000;

/// This node's copy of the service, during one action.
pub struct Instance<'a, A> {
    pub agent: &'a A,
    pub cx: &'a Context,
    pub attributes: ElectionAttributes<'a>,
    pub saved: RefCell<SavedState>,
    /// `None` until it has been read.
    label: Cell<Option<DataLabel>>,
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
            label: Cell::new(None),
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
        let running = match self.cx.notification() {
            Some(Notification::Before(Operation::Start)) => active.clone(),
            _ => transition.active(),
        };
        let mut saved = self.saved.borrow_mut();
        saved.running_peers = self.without_own_node(running);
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
        Ok(self.without_own_node(self.cx.online_nodes()?))
    }

    /// The peers that run now, as far as this action is told.
    pub fn active_peers(&self) -> Result<Vec<String>> {
        match self.cx.transition() {
            Some(transition) => Ok(self.without_own_node(transition.active())),
            None => self.peers(),
        }
    }

    pub fn label(&self) -> Result<DataLabel> {
        if let Some(label) = self.label.get() {
            return Ok(label);
        }
        let label = DataLabel::read(self.cx)?;
        self.label.set(Some(label));
        Ok(label)
    }

    /// The label is the last defence if the status of a repair has been lost from /run.
    fn label_of_whole_data(&self) -> Result<DataLabel> {
        let label = self.label()?;
        if label.is_incomplete {
            return Err(Error::attempt("its repair is unfinished; restart it"));
        }
        Ok(label)
    }

    /// `None` unless the data is incomplete. The service is then left to the repair.
    pub fn repair_status(cx: &Context) -> Option<RepairStatus> {
        if A::REPAIRS {
            RepairStatus::load(cx)
        } else {
            None
        }
    }

    /// The writes that the copy holds, with their generation.
    pub fn history(&self) -> Result<History> {
        let history = self.agent.history(self.cx)?;
        if !history.has_origins() {
            return Ok(history);
        }
        if history.to_string().len() > History::MAX_TEXT_BYTES {
            let kibibytes = History::MAX_TEXT_BYTES >> 10;
            return Err(Error::attempt(format!(
                "its history takes more than {kibibytes} KiB"
            )));
        }
        Ok(history.in_generation(self.label_of_whole_data()?.generation))
    }

    /// Notes that the data is about to take in writes of this generation, if the data cannot be
    /// relied on to show that. `base` is any history of this service.
    pub fn enter_generation(&self, generation: u32, base: &History) -> Result {
        if !self.is_synchronous() && !base.has_origins() {
            return Ok(());
        }
        let label = DataLabel {
            generation,
            is_incomplete: false,
        };
        if self.label_of_whole_data()? != label {
            label.write(self.cx)?;
            self.label.set(Some(label));
        }
        Ok(())
    }

    /// Has the service follow the node, which has got to `base` at least. The mode is unknown until
    /// the caller sets it.
    pub fn follow_node(&self, node: &str, generation: u32, base: &History) -> Result {
        self.set_mode(Mode::Unknown);
        self.enter_generation(generation, base)?;
        let source = Source {
            node,
            host: &self.cx.host_of(node),
            generation,
        };
        self.agent.follow(self.cx, Some(source))
    }

    /// Has the service stop receiving, so that its position is final.
    pub fn go_idle(&self) -> Result {
        if self.mode() != Mode::Idle {
            self.agent.follow(self.cx, None)?;
            self.set_mode(Mode::Idle);
        }
        Ok(())
    }

    /// The agent's reason why this copy must not be promoted.
    pub fn veto(&self) -> Option<String> {
        let veto = self.agent.veto(self.cx);
        veto.unwrap_or_else(|error| Some(error.to_string()))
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
