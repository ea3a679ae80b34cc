//! What a rule consists of.

use ocfkit_driver::MetadataCall;
use ocfkit_findings::{Level, RuleInfo};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_source::document::Flaw;

use crate::experiment::ExperimentRun;
use crate::failure::RuleResult;
use crate::footprint::Footprint;
use crate::lab::RuleContext;

/// The first five are those of [`RuleInfo`].
pub struct Rule {
    pub name: &'static str,
    pub level: Level,
    pub summary: &'static str,
    pub source: &'static str,
    pub explanation: &'static str,
    /// Rules, with spaces between. If one of them fails, a failure of this one may follow from it.
    pub(super) needs: &'static str,
    pub(super) check: Check,
}

pub type Invariant = fn(&RuleContext, &Footprint, &ExperimentRun) -> RuleResult;

pub enum Check {
    /// Judges how the meta-data call went, whether or not it gave metadata.
    Call(fn(&MetadataCall) -> Vec<Flaw>),
    /// Judges a call that gave metadata.
    Description(fn(&MetadataCall) -> RuleResult<Vec<Flaw>>),
    /// Judges the metadata of a resource agent.
    Document(fn(&Metadata) -> Vec<Flaw>),
    /// The same, for fence agents too.
    AnyDocument(fn(&Metadata) -> Vec<Flaw>),
    /// Needs no resource that runs.
    Static(fn(&RuleContext) -> RuleResult),
    LifeCycle(fn(&RuleContext) -> RuleResult),
    /// Injects faults or varies the input, which `--quick` leaves out.
    Stress(fn(&RuleContext) -> RuleResult),
    /// Judges each experiment with a disturbance, which `--quick` leaves out.
    Invariant(Invariant),
    /// Reads the transcripts of all other rules.
    Watch(fn(&RuleContext) -> RuleResult),
    /// Runs last, and looks past the failures of the rules that it needs.
    Explore(fn(&RuleContext) -> RuleResult),
}

impl Rule {
    pub fn info(&self) -> RuleInfo {
        let Self {
            name,
            level,
            summary,
            source,
            explanation,
            ..
        } = *self;
        RuleInfo {
            name,
            level,
            summary,
            source,
            explanation,
        }
    }

    /// For a rule that drives the agent or reads its calls, and is no invariant.
    pub(super) fn judge(&self, lab: &RuleContext) -> RuleResult {
        match self.check {
            Check::Static(check) | Check::Watch(check) => check(lab),
            Check::LifeCycle(check) | Check::Stress(check) | Check::Explore(check) => {
                lab.survey.need_running().and_then(|()| check(lab))
            }
            _ => unreachable!("a description or a campaign settles it"),
        }
    }

    pub(super) fn needs(&self, other: &Self) -> bool {
        self.needs.split(' ').any(|name| name == other.name)
    }

    pub fn is_invariant(&self) -> bool {
        matches!(self.check, Check::Invariant(_))
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.check, Check::Watch(_))
    }

    /// Whether it needs nothing but the metadata.
    pub fn is_lint(&self) -> bool {
        matches!(
            self.check,
            Check::Call(_) | Check::Description(_) | Check::Document(_) | Check::AnyDocument(_)
        )
    }
}
