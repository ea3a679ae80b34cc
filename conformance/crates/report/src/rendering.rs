//! The input of every format.

use ocfkit_findings::{Level, Report, RuleInfo};

/// A report, with what is needed to show it.
pub struct Rendering<'a> {
    pub report: &'a Report,
    /// The descriptions of the rules that the report may name.
    pub rules: &'a [RuleInfo],
    /// The mildest level that fails the run.
    pub deny: Level,
    pub verbose: bool,
    /// Whether advice is only counted, unless the report is verbose.
    pub folds_advice: bool,
}
