//! The failures that a baseline, a waiver or a test names. A check tries these whatever its
//! budgets.

use ocfkit_findings::FindingId;
use ocfkit_source::text::matches_wildcard;

/// How many parameters one rule varies.
const MAX_VARIED_PARAMETERS: usize = 24;

/// In these ids, `*` stands for any text.
#[derive(Clone, Default)]
pub struct KnownIds(Vec<FindingId>);

impl KnownIds {
    pub fn add<'a>(&mut self, ids: impl IntoIterator<Item = &'a str>) {
        self.0.extend(ids.into_iter().map(FindingId::new));
    }

    pub(crate) fn insert(&mut self, id: FindingId) {
        self.0.push(id);
    }

    pub(crate) fn names_disturbance(&self, disturbance: &str) -> bool {
        let fits = |parts: &[&str]| {
            let pattern = parts.join(":");
            pattern != "*" && matches_wildcard(&pattern, disturbance)
        };
        self.0.iter().any(|id| {
            // After the disturbance, an id has one part for the action or the victim.
            let parts = id.parts();
            let Some((_, all_but_last)) = parts.split_last() else {
                return false;
            };
            fits(&parts) || fits(all_but_last)
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &FindingId> {
        self.0.iter()
    }

    pub(crate) fn names_rule(&self, rule: &str) -> bool {
        self.0.iter().any(|id| id.rule() == rule)
    }

    fn names_parameter(&self, name: &str) -> bool {
        self.0.iter().any(|id| id.parts().first() == Some(&name))
    }

    /// As many variations as a rule has room for, and beyond those, the ones for a parameter that
    /// an id names.
    pub fn within_budget<T>(
        &self,
        variations: impl IntoIterator<Item = T>,
        parameter_of: impl Fn(&T) -> &str,
    ) -> Vec<T> {
        let mut chosen = Vec::new();
        for (index, variation) in variations.into_iter().enumerate() {
            if index < MAX_VARIED_PARAMETERS || self.names_parameter(parameter_of(&variation)) {
                chosen.push(variation);
            }
        }
        chosen
    }
}
