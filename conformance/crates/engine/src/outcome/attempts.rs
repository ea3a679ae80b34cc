//! Which variations a rule has tried. That tells a failure that is gone from one that nobody looked
//! for.

use std::collections::BTreeMap;

use ocfkit_source::text::{matches_wildcard, suggestion};

use super::result::{NotPassed, RuleResult};

/// The name of a variation that stands for any, in a rule whose ids quote the agent.
pub const ANY_VARIATION: &str = "*";

/// How one variation ended, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AttemptResult {
    Passed,
    Inapplicable,
    Failed,
    NoResult,
}

impl From<&RuleResult> for AttemptResult {
    fn from(result: &RuleResult) -> Self {
        match result {
            Ok(()) => Self::Passed,
            Err(NotPassed::Inapplicable(_)) => Self::Inapplicable,
            Err(NotPassed::Failed(_)) => Self::Failed,
            Err(NotPassed::Unjudged(_) | NotPassed::Blocked { .. } | NotPassed::LeftOut(_)) => {
                Self::NoResult
            }
        }
    }
}

/// The worst result of each variation, by its part of an id.
#[derive(Clone, Default)]
pub struct Attempts(BTreeMap<String, AttemptResult>);

impl Attempts {
    pub fn note(&mut self, name: String, result: AttemptResult) {
        let worst = self.0.entry(name).or_insert(result);
        *worst = result.max(*worst);
    }

    pub fn extend(&mut self, other: Self) {
        for (name, result) in other.0 {
            self.note(name, result);
        }
    }

    /// The result of the variation that an id names after its rule. `None` if no failure could have
    /// had that id.
    pub fn result_of(&self, variation: &str) -> Option<AttemptResult> {
        let candidates = self
            .0
            .iter()
            .filter(|(name, _)| self.can_begin(name, variation));
        let (_, result) = candidates.max_by_key(|(name, _)| name.len())?;
        Some(*result)
    }

    /// Whether this name, and perhaps those of inner variations, make up an id that begins with
    /// `variation`.
    fn can_begin(&self, name: &str, variation: &str) -> bool {
        if name == ANY_VARIATION
            || matches_wildcard(variation, name)
            || matches_wildcard(&format!("{variation}:*"), name)
        {
            return true;
        }
        let colons_in_name = name.matches(':').count();
        let Some((end, _)) = variation.match_indices(':').nth(colons_in_name) else {
            return false;
        };
        let outer = &variation[..end];
        let inner = &variation[end + 1..];
        matches_wildcard(outer, name) && self.result_of(inner).is_some()
    }

    pub fn suggestion(&self, variation: &str) -> String {
        suggestion(variation, self.0.keys().map(String::as_str))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_known_if_it_is_made_of_what_was_tried() {
        let mut attempts = Attempts::default();
        attempts.note("dir:read-only".into(), AttemptResult::Failed);
        attempts.note("port:omitted".into(), AttemptResult::Passed);
        attempts.note("stop".into(), AttemptResult::Passed);
        for passed in [
            "port:omitted",
            "port",
            "port:*",
            "port:omitted:stop",
            "stop",
        ] {
            assert_eq!(
                attempts.result_of(passed),
                Some(AttemptResult::Passed),
                "{passed}"
            );
        }
        assert_eq!(
            attempts.result_of("dir:read-only:stop"),
            Some(AttemptResult::Failed)
        );
        for unknown in ["port:omited", "dir:omitted", "dir:read-only:stpo", "po", ""] {
            assert_eq!(attempts.result_of(unknown), None, "{unknown}");
        }
    }
}
