//! One row of the tables of mistakes.

/// What the real Pacemaker does with a configuration, and not with its repair.
pub type Consequence = fn(&str) -> bool;

/// A configuration that trips one rule, and a similar one that trips none.
pub struct Mistake {
    pub rule: &'static str,
    pub level: &'static str,
    pub message: &'static str,
    pub broken: String,
    pub repaired: String,
    pub consequence: Option<Consequence>,
}
