//! A primary that cannot save soon refuses all writes, so its monitor fails and the cluster
//! promotes a replica.
//!
//! The stop that follows drops what the server has not saved. So it stays unless a replica has
//! that, and can do better.

use std::time::Duration;

use ocf_sdk::{Context, Result, Scope};

use crate::data::volume;
use crate::marker::Marker;
use crate::parameters::Redis;
use crate::server::Info;

/// Replicas acknowledge their offset once a second.
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(2);

fn cannot_save_attribute(cx: &Context) -> String {
    format!("{}-cannot-save", cx.instance())
}

/// Writes the attribute only if it has changed.
fn announce(cx: &Context, cannot_save: bool) -> Result {
    if Marker::CannotSave.is_set(cx)? == cannot_save {
        return Ok(());
    }
    let scope = Scope::Private(cx.node());
    if cannot_save {
        cx.set_attribute(scope, &cannot_save_attribute(cx), "true")?;
    } else {
        cx.delete_attribute(scope, &cannot_save_attribute(cx))?;
    }
    Marker::CannotSave.set(cx, cannot_save)
}

/// Whether some peer is a candidate for promotion, and can save.
fn has_fit_peer(cx: &Context) -> Result<bool> {
    for peer in cx.members()? {
        if peer != cx.node() && is_candidate(cx, &peer)? && can_save(cx, &peer)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_candidate(cx: &Context, node: &str) -> Result<bool> {
    let score = cx.attribute(Scope::Transient(node), &format!("master-{}", cx.instance()))?;
    Ok(score.is_some_and(|score| score.parse::<u32>().is_ok()))
}

fn can_save(cx: &Context, node: &str) -> Result<bool> {
    let complaint = cx.attribute(Scope::Private(node), &cannot_save_attribute(cx))?;
    Ok(complaint.is_none())
}

impl Redis {
    /// Tells the peers whether this server can save. A failure is only logged.
    pub fn announce_saving_state(&self, cx: &Context, info: &Info) {
        let cannot_save = self.saving_problem(info).is_some();
        if let Err(error) = announce(cx, cannot_save) {
            cx.warn(error);
        }
    }

    /// Why the server cannot save, if so.
    pub fn saving_problem(&self, info: &Info) -> Option<String> {
        match volume::find_fault(&self.directory) {
            Some(fault) => Some(format!("the server cannot save its data: {fault}")),
            None if info.has_failed_to_save() => {
                Some("the server cannot save its data; see its log".into())
            }
            None => None,
        }
    }

    /// For a primary that cannot save. In doubt it stays.
    pub fn should_hand_over(&self, cx: &Context, info: &Info) -> bool {
        // Other actions must find it promoted, so that it is demoted in order and the replicas get
        // its last writes.
        if !cx.is_recurring() {
            return false;
        }
        self.has_successor(&cx.within(cx.remaining() / 2), info)
            .unwrap_or_else(|error| {
                cx.warn(format_args!(
                    "cannot tell whether a replica could take over: {error}"
                ));
                false
            })
    }

    fn has_successor(&self, cx: &Context, info: &Info) -> Result<bool> {
        // Equal volumes fill up together, so the peers get until the next monitor to say so.
        if !Marker::CannotSave.is_set(cx)? || !has_fit_peer(cx)? {
            return Ok(false);
        }
        let written = Some(info.offset());
        let has_caught_up = || Ok(self.info(cx)?.furthest_replica() >= written);
        let waited = cx
            .within(ACKNOWLEDGEMENT_TIMEOUT)
            .wait_until("a replica", has_caught_up);
        Ok(waited.is_ok())
    }
}
