//! How exactly cases are run, and what an exact run may take over from a trial.

use std::collections::HashMap;
use std::panic::Location;

/// How the cases of a context are run.
#[derive(Clone, Copy, PartialEq)]
pub enum RunMode {
    /// The agent as it is written, in a fresh sandbox, for as long as it may take.
    Exact,
    /// A script runs with line markers if `follows_lines`, which saves a second pass for coverage.
    Trial { follows_lines: bool },
    /// Like an exact run with line markers. It serves only to find lines.
    ForLines,
}

/// A variation, with the place in the rule that tries it.
pub type VariationKey = (&'static Location<'static>, String);

/// Whether each of a rule's outermost variations has passed.
#[derive(Clone, Default)]
pub struct OuterVariations(HashMap<VariationKey, bool>);

impl OuterVariations {
    pub fn note(&mut self, variation: VariationKey, has_passed: bool) {
        *self.0.entry(variation).or_insert(true) &= has_passed;
    }

    pub fn has_passed(&self, variation: &VariationKey) -> bool {
        self.0.get(variation) == Some(&true)
    }
}
