//! What a failure looks like from outside, so that one can be shown to repeat another.

use ocfkit_driver::{Call, Step};
use ocfkit_ocf::{Action, State};

use crate::failure::Failure;

/// A call, and what the agent made of it.
#[derive(PartialEq)]
struct Answer {
    action: Action,
    state: State,
    result: String,
    /// The plain words of the exit reason. The rest tends to quote a value.
    reason: Vec<String>,
}

impl Answer {
    fn of(call: &Call) -> Self {
        let reason = call.exit_reason().unwrap_or_default();
        let words = reason
            .split_whitespace()
            .filter(|word| word.chars().all(char::is_alphabetic));
        let reason = words.map(String::from).collect();
        Self {
            action: call.action.clone(),
            state: call.state,
            result: call.brief_result(),
            reason,
        }
    }
}

impl Failure {
    /// The call that showed it. A notification may have come after that.
    pub fn last_call(&self) -> Option<&Call> {
        let is_aside =
            |call: &Call| call.action == Action::Notify && self.blamed != Some(Action::Notify);
        self.transcript
            .calls()
            .map(|(_, call)| call)
            .rfind(|call| !is_aside(call))
    }

    /// Whether both end in the same answer to the same call.
    pub fn ends_as(&self, other: &Self) -> bool {
        self.last_call().is_some()
            && self.last_call().map(Answer::of) == other.last_call().map(Answer::of)
    }

    /// Whether it has all the steps by which the other came about, and then shows the very same.
    pub fn repeats(&self, other: &Self) -> bool {
        let mut own_steps = self.steps_that_change();
        let has_its_steps = other
            .steps_that_change()
            .all(|step| own_steps.any(|own| own == step));
        self.ends_as(other) && has_its_steps && self.steady_sight() == other.steady_sight()
    }

    fn steps_that_change(&self) -> impl Iterator<Item = &Step> {
        let moves = self.transcript.moves_to(self.transcript.entries.len());
        moves.filter(|made| made.action().is_none_or(|action| action.op().is_some()))
    }

    /// The timeout that was waited for differs from rule to rule.
    fn steady_sight(&self) -> Option<String> {
        self.last_call()
            .map(|call| call.steady(&self.seen.replace(&call.result(), "")))
    }
}
