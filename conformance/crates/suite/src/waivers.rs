//! Reads `[[waiver]]` and `[[agent.waiver]]`.

use anyhow::Result;
use ocfkit_findings::selection::require_rule;
use ocfkit_findings::{FindingId, Waiver};
use ocfkit_source::document::Document;
use ocfkit_source::toml_file::error_at;
use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaiverEntry {
    rule: Option<Spanned<String>>,
    id: Option<Spanned<String>>,
    reason: Spanned<String>,
    subject: Option<String>,
    containing: Option<String>,
}

pub fn read_waivers(document: &Document, entries: &[WaiverEntry]) -> Result<Vec<Waiver>> {
    entries
        .iter()
        .map(|entry| read_waiver(document, entry))
        .collect()
}

fn read_waiver(document: &Document, entry: &WaiverEntry) -> Result<Waiver> {
    let refuse = |message: &str| Err(error_at(document, entry.reason.span(), message));
    if entry.reason.get_ref().trim().is_empty() {
        return refuse("a waiver needs a reason");
    }
    let rule = match (&entry.rule, &entry.id) {
        (Some(rule), None) if names_one_failure(rule) => {
            return refuse("write `id`, not `rule`, for one failure");
        }
        (Some(name), None) | (None, Some(name)) => read_rule(document, name)?,
        _ => return refuse("a waiver needs either a `rule` or an `id`"),
    };
    Ok(Waiver {
        rule,
        id: entry.id.clone().map(Spanned::into_inner),
        reason: entry.reason.get_ref().clone(),
        subject: entry.subject.clone(),
        containing: entry.containing.clone(),
    })
}

/// Whether it is an id with more than the rule's name.
pub fn names_one_failure(name: &Spanned<String>) -> bool {
    !FindingId::new(name.get_ref()).parts().is_empty()
}

/// The rule that a name or an id begins with, which must exist.
pub fn read_rule(document: &Document, name: &Spanned<String>) -> Result<String> {
    let rule = FindingId::new(name.get_ref()).rule().to_owned();
    require_rule(&rule, &ocfkit_catalogue::all())
        .map_err(|error| error_at(document, name.span(), error.to_string()))?;
    Ok(rule)
}
