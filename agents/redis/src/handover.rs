//! A primary that cannot save soon refuses all writes, so its monitor fails and the cluster promotes a replica.
//!
//! The stop that follows drops what the server has not saved. So it stays unless a replica has that, and can do better.

use std::time::Duration;

use ocf_sdk::{Context, Result, Scope};

use crate::marker::Marker;
use crate::server::Info;
use crate::{Redis, volume};

/// Replicas acknowledge their offset once a second.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(2);

fn attribute(cx: &Context) -> String {
    format!("{}-cannot-save", cx.instance())
}

/// Tells the peers whether this server can save, if that has changed.
pub fn announce(cx: &Context, cannot_save: bool) -> Result {
    if Marker::CannotSave.is_set(cx)? == cannot_save {
        return Ok(());
    }
    let scope = Scope::Private(cx.node());
    if cannot_save {
        cx.set_attribute(scope, &attribute(cx), "true")?;
    } else {
        cx.delete_attribute(scope, &attribute(cx))?;
    }
    Marker::CannotSave.set(cx, cannot_save)
}

fn has_fit_peer(cx: &Context) -> Result<bool> {
    for peer in cx.members()?.iter().filter(|node| *node != cx.node()) {
        let score = cx.attribute(Scope::Transient(peer), &format!("master-{}", cx.instance()))?;
        let is_candidate = score.is_some_and(|score| score.parse::<u32>().is_ok());
        if is_candidate
            && cx
                .attribute(Scope::Private(peer), &attribute(cx))?
                .is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Redis {
    /// Why the server cannot save, if so.
    pub fn saving_trouble(&self, info: &Info) -> Option<String> {
        match volume::fault(&self.directory) {
            Some(fault) => Some(format!("the server cannot save its data: {fault}")),
            None if info.has_failed_to_save() => {
                Some("the server cannot save its data; see its log".into())
            }
            None => None,
        }
    }

    /// For a primary that cannot save. In doubt it stays.
    pub fn should_hand_over(&self, cx: &Context, info: &Info) -> bool {
        // Other actions must find it promoted, so that it is demoted in order and the replicas get its last writes.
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
        let written = Some(info.sight().offset);
        let has_caught_up = || Ok(self.info(cx)?.furthest_replica() >= written);
        Ok(cx
            .within(ACKNOWLEDGEMENT)
            .wait_until("a replica", has_caught_up)
            .is_ok())
    }
}
