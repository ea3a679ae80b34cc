//! One file for each rule, by family.

/// A family's rules, by their modules. One that is left out shows as dead code.
macro_rules! family {
    ($($module:ident),*) => { pub const RULES: &[&super::Rule] = &[$(&$module::RULE),*]; };
}

mod conduct;
mod data;
mod faults;
mod inputs;
mod invariants;
mod life_cycle;
mod metadata;

use crate::prelude::Rule;

/// The rules by family. Of two failures that show the same, the earlier in this order is reported.
pub const FAMILIES: [(&str, &[&Rule]); 7] = [
    ("Metadata", metadata::RULES),
    ("Conduct of every call", conduct::RULES),
    ("Life cycle", life_cycle::RULES),
    ("Data", data::RULES),
    ("Faults", faults::RULES),
    ("Varied input", inputs::RULES),
    ("Invariants", invariants::RULES),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().flat_map(|(_, rules)| rules.iter().copied())
}
