//! What a rule consists of.

use ocfkit_driver::{AgentSource, MetadataCall, ShellSource};
use ocfkit_findings::{Level, RuleInfo};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_source::document::Flaw;

use crate::context::RuleContext;
use crate::disturbance::Footprint;
use crate::experiment::Recording;
use crate::outcome::RuleResult;

pub const LEFT_OUT_BY_QUICK: &str = "--quick leaves it out";

/// One requirement on an agent, with the function that checks it.
pub struct Rule {
    /// Users store it in waivers and baselines, so it never changes.
    pub name: &'static str,
    /// The gravest level at which the rule reports.
    pub level: Level,
    /// The requirement, in one line.
    pub summary: &'static str,
    /// Who demands it, such as a section of the standard.
    pub source: &'static str,
    /// Why it matters. `ocfkit explain` and the manual show this.
    pub explanation: &'static str,
    /// More basic rules. If one of them fails, a failure of this one may follow from it.
    pub builds_on: &'static [&'static Rule],
    pub check: Check,
}

pub type Invariant = fn(&RuleContext, &Footprint, &Recording) -> RuleResult;

/// A rule's function. The variant says what the function is given, and when it runs.
pub enum Check {
    /// Judges how the meta-data call went, whether or not it gave metadata.
    MetadataCall(fn(&MetadataCall) -> Vec<Flaw>),
    /// Judges a meta-data call that gave metadata.
    SuccessfulMetadataCall(fn(&MetadataCall) -> RuleResult<Vec<Flaw>>),
    /// Judges the metadata of a resource agent.
    Metadata(fn(&Metadata) -> Vec<Flaw>),
    /// Judges the metadata of a resource agent or a fence agent.
    AnyMetadata(fn(&Metadata) -> Vec<Flaw>),
    /// Reads the source of a resource agent that is a shell script.
    ShellSource(fn(&ShellSource, &Metadata) -> Vec<Flaw>),
    /// Hands the source of a script to another program. `--quick` leaves it out.
    Linter(fn(&AgentSource) -> RuleResult<Vec<Flaw>>),
    /// Calls the agent, even if the resource cannot be started.
    EvenIfStartFails(fn(&RuleContext) -> RuleResult),
    /// Calls the agent of a resource that can be started.
    LifeCycle(fn(&RuleContext) -> RuleResult),
    /// The same, with faults or varied input. `--quick` leaves it out.
    Stress(fn(&RuleContext) -> RuleResult),
    /// The same, for a rule that needs no running resource, only a start that gives 0.
    StressWhileStopped(fn(&RuleContext) -> RuleResult),
    /// Judges the recording of each disturbance. `--quick` leaves it out.
    Invariant(Invariant),
    /// Judges the calls that all other rules have made.
    EarlierCalls(fn(&RuleContext) -> RuleResult),
    /// Runs last, and looks past the failures of the rules that it builds on. `--quick` leaves it
    /// out.
    Exploration(fn(&RuleContext) -> RuleResult),
}

impl Rule {
    pub fn info(&self) -> RuleInfo {
        RuleInfo {
            name: self.name,
            level: self.level,
            summary: self.summary,
            source: self.source,
            explanation: self.explanation,
        }
    }

    /// Runs a rule whose function takes nothing but the context.
    pub(crate) fn run(&self, context: &RuleContext) -> RuleResult {
        match self.check {
            Check::EvenIfStartFails(check) | Check::EarlierCalls(check) => check(context),
            Check::LifeCycle(check) | Check::Stress(check) | Check::Exploration(check) => {
                context.first_life_cycle.need_running()?;
                check(context)
            }
            Check::StressWhileStopped(check) => {
                context.first_life_cycle.need_start()?;
                check(context)
            }
            _ => unreachable!("rules about metadata and invariants are run in other ways"),
        }
    }

    pub(crate) fn builds_on(&self, other: &Self) -> bool {
        self.builds_on.iter().any(|basic| basic.name == other.name)
    }

    pub fn is_invariant(&self) -> bool {
        matches!(self.check, Check::Invariant(_))
    }

    pub fn judges_earlier_calls(&self) -> bool {
        matches!(self.check, Check::EarlierCalls(_))
    }

    /// Whether it needs nothing but the metadata and the source, so that `ocfkit lint` applies it.
    pub fn is_lint(&self) -> bool {
        matches!(
            self.check,
            Check::MetadataCall(_)
                | Check::SuccessfulMetadataCall(_)
                | Check::Metadata(_)
                | Check::AnyMetadata(_)
        ) || self.reads_source()
    }

    pub(crate) fn reads_source(&self) -> bool {
        matches!(self.check, Check::ShellSource(_) | Check::Linter(_))
    }

    pub fn runs_a_linter(&self) -> bool {
        matches!(self.check, Check::Linter(_))
    }

    /// Whether it makes a fixed sequence of calls of its own.
    pub(crate) fn is_sequence(&self) -> bool {
        matches!(
            self.check,
            Check::EvenIfStartFails(_)
                | Check::LifeCycle(_)
                | Check::Stress(_)
                | Check::StressWhileStopped(_)
        )
    }
}
