//! The rules for agents, and the runs that apply them.

mod case;
mod conduct;
mod description;
mod failure;
mod faults;
mod footprint;
mod inputs;
mod lab;
mod life_cycle;
mod matrix;
mod metadata;
mod model;
mod runner;
mod survey;
mod variation;

pub use description::lint;
pub use lab::Options;
pub use runner::check;

use crate::driver::Description;
use crate::finding::RuleInfo;
use crate::metadata::Metadata;
use crate::xml::Flaw;

pub struct Rule {
    pub info: RuleInfo,
    /// If one of these fails, a failure of this rule is taken to follow from it.
    needs: &'static [&'static str],
    check: Check,
}

enum Check {
    /// Judges how the meta-data call went, or is judged elsewhere.
    Description(fn(&Description) -> Vec<Flaw>),
    /// Judges the metadata of a resource agent.
    Document(fn(&Metadata) -> Vec<Flaw>),
    /// The same, for fence agents too.
    AnyDocument(fn(&Metadata) -> Vec<Flaw>),
    /// Needs no resource that starts.
    Static(fn(&lab::Lab) -> failure::Judged),
    LifeCycle(fn(&lab::Lab) -> failure::Judged),
    /// Injects faults or varies the input, which `--quick` leaves out.
    Stress(fn(&lab::Lab) -> failure::Judged),
    /// Reads the transcripts of all other rules.
    Watch(fn(&lab::Lab) -> failure::Judged),
    /// Runs last, and only if what it needs has passed.
    Explore(fn(&lab::Lab) -> failure::Judged),
}

/// The rules by family. Of two failures with one cause, the earlier in this order is reported.
pub const FAMILIES: [(&str, &[&Rule]); 5] = [
    ("Metadata", metadata::RULES),
    ("Conduct of every call", conduct::RULES),
    ("Life cycle", life_cycle::RULES),
    ("Faults", faults::RULES),
    ("Varied input", inputs::RULES),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().flat_map(|(_, rules)| rules.iter().copied())
}

/// What every rule's file uses.
mod prelude {
    pub(super) use super::case::Case;
    pub(super) use super::failure::{Failure, Halt, Judged};
    pub(super) use super::lab::Lab;
    pub(super) use super::{Check, Description, Rule};
    pub(super) use crate::driver::{Call, Fault, Move, Nature, Op};
    pub(super) use crate::finding::{Level, RuleInfo};
    pub(super) use crate::metadata::Metadata;
    pub(super) use crate::ocf::{Code, State};
    pub(super) use crate::xml::Flaw;
}
