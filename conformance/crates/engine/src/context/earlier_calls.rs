//! Judging the calls that other rules have made.

use std::collections::BTreeMap;

use ocfkit_driver::{Call, Transcript};
use ocfkit_findings::Level;

use super::rule_context::RuleContext;
use crate::outcome::{AttemptResult, Failure, NotPassed, RuleResult, combine};

/// Orders the failures that show the same fault. The least is the best one to report.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ReportOrder {
    level: Option<Level>,
    /// The exact repetition of such a trial needs no confirming.
    is_doubted: bool,
    needs_more_than_steps: bool,
    length: usize,
    took_shortcuts: bool,
    message: String,
}

impl ReportOrder {
    fn new(failure: &Failure) -> Self {
        Self {
            level: failure.level,
            is_doubted: failure.transcript.is_doubted,
            needs_more_than_steps: failure.transcript.unrepeatable_from.is_some(),
            length: failure.transcript.entries.len(),
            took_shortcuts: failure.transcript.took_shortcuts(),
            message: failure.message.clone(),
        }
    }
}

impl RuleContext<'_> {
    pub fn earlier_calls(&self) -> impl Iterator<Item = &Call> {
        self.earlier
            .iter()
            .flat_map(|transcript| transcript.calls())
            .map(|(_, call)| call)
    }

    /// Judges each earlier call. For each action, it keeps the failure that is quickest to show.
    pub fn judge_earlier_calls(
        &self,
        judge: impl Fn(&Transcript, &Call) -> Option<Failure>,
    ) -> RuleResult {
        for call in self.earlier_calls() {
            self.note_attempt(&call.action, AttemptResult::Passed);
        }
        self.find_in_earlier_calls(|transcript, call| match judge(transcript, call) {
            Some(failure) => vec![failure.in_variation(&call.action)],
            None => Vec::new(),
        })
    }

    /// The same, for failures that say themselves what tells them apart.
    pub fn find_in_earlier_calls(
        &self,
        find: impl Fn(&Transcript, &Call) -> Vec<Failure>,
    ) -> RuleResult {
        let mut best: BTreeMap<_, Failure> = BTreeMap::new();
        for transcript in self.earlier {
            for (index, call) in transcript.calls() {
                if call.unsupported_tool_call().is_some() {
                    break;
                }
                for failure in find(transcript, call) {
                    let failure = failure.ending_at(index);
                    let identity = (failure.variation.clone(), failure.site.clone());
                    let is_better = best
                        .get(&identity)
                        .is_none_or(|known| ReportOrder::new(&failure) < ReportOrder::new(known));
                    if is_better {
                        best.insert(identity, failure);
                    }
                }
            }
        }
        let mut failures: Vec<Failure> = best.into_values().collect();
        failures.sort_by_cached_key(ReportOrder::new);
        let mut results: Vec<RuleResult> = failures
            .into_iter()
            .map(|failure| Err(failure.into()))
            .collect();
        // What only ocfkit's own variations ask of a stand-in is no gap in the user's check.
        let mut ordinary = self.earlier_calls().filter(|call| call.is_ordinary);
        match ordinary.find_map(Call::unsupported_tool_call) {
            Some(why) => results.push(Err(NotPassed::Unjudged(why))),
            None => results.push(Ok(())),
        }
        combine(results)
    }
}
