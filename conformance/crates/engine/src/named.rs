//! The failures that a baseline, a waiver or a test names. A check tries these whatever its budgets.

use ocfkit_source::text::matches;

/// How many parameters one rule varies.
const MAX_VARIED: usize = 24;

/// What follows the rule in each id, where `*` stands for any text.
#[derive(Clone, Default)]
pub struct Named(Vec<String>);

impl Named {
    pub fn add<'a>(&mut self, ids: impl IntoIterator<Item = &'a str>) {
        let varied = ids.into_iter().filter_map(|id| Some(id.split_once(':')?.1));
        self.0.extend(varied.map(String::from));
    }

    pub(super) fn has_disturbance(&self, id: &str) -> bool {
        let names_it = |varied: &String| {
            // After the disturbance, an id has one word for the action or the victim.
            let without_last_word = varied.rsplit_once(':').map_or("", |(head, _)| head);
            [varied, without_last_word]
                .into_iter()
                .any(|pattern| pattern != "*" && matches(pattern, id))
        };
        self.0.iter().any(names_it)
    }

    /// As many variations as a rule has room for, and beyond those, the ones for a parameter that is named.
    pub fn within_budget<T>(
        &self,
        all: impl IntoIterator<Item = T>,
        parameter: impl Fn(&T) -> &str,
    ) -> Vec<T> {
        let is_named = |name: &str| {
            self.0
                .iter()
                .any(|varied| varied.split(':').next() == Some(name))
        };
        let chosen = all
            .into_iter()
            .enumerate()
            .filter(|(place, it)| *place < MAX_VARIED || is_named(parameter(it)));
        chosen.map(|(_, variation)| variation).collect()
    }
}
