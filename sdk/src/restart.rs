//! Finishing a restart that Pacemaker has forgotten.
//!
//! For a changed parameter it plans a demote, a stop and a start. The demote of a replicated service writes the record,
//! so Pacemaker plans anew. It then finds the new parameters in the history of that demote, and leaves the service running
//! with the old ones.

use std::fs;
use std::path::PathBuf;

use crate::{Context, Explain, Parameters, Result, record};

fn marker(cx: &Context) -> PathBuf {
    cx.own_file("restart-due")
}

/// The parameters that need a restart, and differ from those with which the service started.
fn changed<P: Parameters>(cx: &Context) -> Vec<&'static str> {
    let Some(started) = record::load(cx) else {
        return Vec::new();
    };
    let given = cx.parameters();
    let names = P::SPECS
        .iter()
        .filter(|spec| !spec.reloadable)
        .map(|spec| spec.name);
    names
        .filter(|name| started.get(*name) != given.get(*name))
        .collect()
}

/// Called after a demote that has left the service running, although a stop was announced.
pub fn expect<P: Parameters>(cx: &Context) -> Result {
    if changed::<P>(cx).is_empty() {
        return Ok(());
    }
    let path = marker(cx);
    fs::write(&path, "").explain(format_args!("cannot write {}", path.display()))
}

pub fn forget(cx: &Context) {
    let _ = fs::remove_file(marker(cx));
}

/// Why the service must still restart, if it must.
pub fn overdue<P: Parameters>(cx: &Context) -> Option<String> {
    if !marker(cx).exists() {
        return None;
    }
    let names = changed::<P>(cx).join(", ");
    (!names.is_empty()).then(|| format!("it must restart for the change of {names}"))
}
