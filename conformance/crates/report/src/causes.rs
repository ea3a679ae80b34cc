//! The few causes of a subject's failures, worst first, with which every format opens.

use ocfkit_findings::{Finding, Level, Subject};
use ocfkit_source::text::{count, file_name};
use serde::Serialize;

use crate::wording::{group_by_cause, sorted_failures};

/// With two or three lines each, so many fit on a screen.
const MAX_CAUSES: usize = 7;

#[derive(Serialize)]
pub struct Cause<'a> {
    pub level: Level,
    pub message: &'a str,
    /// As in `IPaddr2:12`.
    pub place: Option<String>,
    pub consequence: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Causes<'a> {
    pub worst: Vec<Cause<'a>>,
    /// How many more there are of `must` or `should`.
    pub more: usize,
}

impl<'a> Causes<'a> {
    /// Those of the failures that count, without advice.
    pub fn of(subject: &'a Subject) -> Self {
        let mut failures = sorted_failures(subject);
        failures.retain(|failure| failure.counts_at(Level::Should));
        let groups = group_by_cause(failures);
        let worst = groups
            .iter()
            .take(MAX_CAUSES)
            .map(|group| Cause::new(group.first))
            .collect();
        Self {
            worst,
            more: groups.len().saturating_sub(MAX_CAUSES),
        }
    }

    /// As in `3 causes`.
    pub fn describe_count(&self) -> String {
        count(self.worst.len() + self.more, "cause")
    }
}

impl<'a> Cause<'a> {
    fn new(failure: &'a Finding) -> Self {
        let place = failure.location.as_ref().map(|location| {
            let file = file_name(&location.file);
            if location.generated {
                format!("line {} of its metadata", location.line)
            } else {
                format!("{file}:{}", location.line)
            }
        });
        Self {
            level: failure.level,
            message: &failure.message,
            place,
            consequence: failure.consequence.as_deref(),
        }
    }

    /// Its place and its consequence, as far as it has them.
    pub fn remark(&self) -> String {
        let parts: Vec<&str> = [self.place.as_deref(), self.consequence]
            .into_iter()
            .flatten()
            .collect();
        parts.join(": ")
    }
}
