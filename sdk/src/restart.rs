//! Finishing a restart that Pacemaker has forgotten.
//!
//! For a changed parameter it plans a demote, a stop and a start. The demote of a replicated
//! service writes the record, so Pacemaker plans anew. It then finds the new parameters in the
//! history of that demote, and leaves the service running with the old ones.

use std::fs;
use std::path::PathBuf;

use crate::{Context, Explain, Parameters, Result, start_record};

fn marker_file(cx: &Context) -> PathBuf {
    cx.sdk_file("restart-due")
}

/// The parameters that need a restart, and differ from those with which the service started.
fn changed_parameters<P: Parameters>(cx: &Context) -> Vec<&'static str> {
    let Some(started) = start_record::load(cx) else {
        return Vec::new();
    };
    let given = cx.parameters();
    let names = P::SPECS
        .iter()
        .filter(|spec| !spec.is_reloadable)
        .map(|spec| spec.name);
    names
        .filter(|name| started.get(*name) != given.get(*name))
        .collect()
}

/// Called after a demote that has left the service running, although a stop was announced.
pub fn mark_if_due<P: Parameters>(cx: &Context) -> Result {
    if changed_parameters::<P>(cx).is_empty() {
        return Ok(());
    }
    let path = marker_file(cx);
    fs::write(&path, "").explain(format_args!("cannot write {}", path.display()))
}

pub fn forget(cx: &Context) {
    let _ = fs::remove_file(marker_file(cx));
}

/// Why the service must still restart, if it must.
pub fn overdue_reason<P: Parameters>(cx: &Context) -> Option<String> {
    if !marker_file(cx).exists() {
        return None;
    }
    let names = changed_parameters::<P>(cx).join(", ");
    if names.is_empty() {
        return None;
    }
    Some(format!("it must restart for the change of {names}"))
}
