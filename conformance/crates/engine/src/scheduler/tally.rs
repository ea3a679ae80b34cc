//! Keeps count of the rules and disturbances that are done, and tells the user.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ocfkit_findings::FindingId;

use crate::disturbance::PlayedCount;
use crate::outcome::{NotPassed, RuleResult};
use crate::progress::{Progress, ProgressEvent};
use crate::reporting::{FinishedRule, id_of};
use crate::rule::Rule;

pub struct Tally<'a> {
    progress: Progress<'a>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    /// The rules that have yet to end for the first time.
    open_rules: HashSet<&'static str>,
    rule_count: usize,
    /// The one that has run for longest comes first.
    running_rules: Vec<&'static str>,
    disturbances: Option<PlayedCount>,
    announced: HashSet<FindingId>,
}

impl<'a> Tally<'a> {
    pub fn new(rules: &[&'static Rule], progress: Progress<'a>) -> Self {
        let counts = Counts {
            open_rules: rules.iter().map(|rule| rule.name).collect(),
            rule_count: rules.len(),
            ..Counts::default()
        };
        Self {
            progress,
            counts: Mutex::new(counts),
        }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, rule: &Rule) {
        log::debug!("rule {} begins", rule.name);
        self.update(|counts| counts.running_rules.push(rule.name));
    }

    pub fn end(&self, finished: &FinishedRule) {
        let rule = finished.rule;
        self.update(|counts| {
            counts.running_rules.retain(|name| *name != rule.name);
            counts.open_rules.remove(rule.name);
        });
        self.announce(rule, &finished.run.result);
    }

    pub fn note_disturbances(&self, count: PlayedCount) {
        self.update(|counts| counts.disturbances = Some(count));
    }

    /// Tells of each failure once, unless it has yet to be confirmed.
    pub fn announce(&self, rule: &Rule, result: &RuleResult) {
        let Err(NotPassed::Failed(failures)) = result else {
            return;
        };
        for failure in failures.all() {
            let id = id_of(rule, failure);
            let is_confirmed =
                !failure.transcript.took_shortcuts() && !failure.involves_doubtful_timeout();
            if is_confirmed && self.counts().announced.insert(id.clone()) {
                (self.progress)(ProgressEvent::Found {
                    id: &id,
                    level: failure.level_within(rule.level),
                    message: &failure.message,
                });
            }
        }
    }

    fn update(&self, change: impl FnOnce(&mut Counts)) {
        let mut counts = self.counts();
        change(&mut counts);
        (self.progress)(ProgressEvent::Activity(&counts.describe()));
    }
}

impl Counts {
    fn describe(&self) -> String {
        let done = self.rule_count - self.open_rules.len();
        let mut text = format!("{done}/{} rules", self.rule_count);
        if let Some(PlayedCount { played, total }) = self.disturbances {
            text += &format!(", {played}/{total} disturbances");
        }
        if let Some(oldest) = self.running_rules.first() {
            text += &format!(", at {oldest}");
        }
        text
    }
}
