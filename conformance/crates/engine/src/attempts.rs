//! Which variations a rule has tried. That tells a failure that is gone from one that nobody looked for.

use std::collections::BTreeMap;

use ocfkit_source::text::{matches, suggestion};

use crate::failure::{NotPassed, RuleResult};

/// The name of a variation that stands for any, in a rule whose ids quote the agent.
pub const ANYTHING: &str = "*";

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Passed,
    Inapplicable,
    Failed,
    /// It came to no result.
    Open,
}

impl Fate {
    pub fn of(judged: &RuleResult) -> Self {
        match judged {
            Ok(()) | Err(NotPassed::Remark(_)) => Self::Passed,
            Err(NotPassed::Inapplicable(_)) => Self::Inapplicable,
            Err(NotPassed::Failed(_)) => Self::Failed,
            Err(NotPassed::Unjudged(_) | NotPassed::Blocked(..) | NotPassed::LeftOut(_)) => {
                Self::Open
            }
        }
    }
}

/// By each variation's part of an id.
#[derive(Clone, Default)]
pub struct Attempts(BTreeMap<String, Fate>);

impl Attempts {
    pub fn note(&mut self, name: String, fate: Fate) {
        let worst = self.0.entry(name).or_insert(fate);
        *worst = fate.max(*worst);
    }

    /// How the variation fared that an id names after its rule. `None` if no failure could have had that id.
    pub fn fate_of(&self, varied: &str) -> Option<Fate> {
        let names = self
            .0
            .iter()
            .filter(|(name, _)| self.can_begin(name, varied));
        names
            .max_by_key(|(name, _)| name.len())
            .map(|(_, fate)| *fate)
    }

    /// Whether this name, and perhaps those of inner variations, make up an id that begins with `varied`.
    fn can_begin(&self, name: &str, varied: &str) -> bool {
        let is_all =
            name == ANYTHING || matches(varied, name) || matches(&format!("{varied}:*"), name);
        let words = name.split(':').count();
        let Some((end, _)) = varied.match_indices(':').nth(words - 1).filter(|_| !is_all) else {
            return is_all;
        };
        matches(&varied[..end], name) && self.fate_of(&varied[end + 1..]).is_some()
    }

    pub fn suggestion(&self, varied: &str) -> String {
        suggestion(varied, self.0.keys().map(String::as_str))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_known_if_it_is_made_of_what_was_tried() {
        let mut attempts = Attempts::default();
        for (name, fate) in [
            ("dir:read-only", Fate::Failed),
            ("port:omitted", Fate::Passed),
            ("stop", Fate::Passed),
        ] {
            attempts.note(name.into(), fate);
        }
        for passed in [
            "port:omitted",
            "port",
            "port:*",
            "port:omitted:stop",
            "stop",
        ] {
            assert!(attempts.fate_of(passed) == Some(Fate::Passed), "{passed}");
        }
        assert!(attempts.fate_of("dir:read-only:stop") == Some(Fate::Failed));
        for unknown in ["port:omited", "dir:omitted", "dir:read-only:stpo", "po", ""] {
            assert!(attempts.fate_of(unknown).is_none(), "{unknown}");
        }
    }
}
