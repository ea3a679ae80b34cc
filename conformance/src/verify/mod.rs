//! Rules for a cluster configuration.

mod blocked;
mod failback;
mod fencing;
mod operations;
mod options;
mod ordering;
mod parameters;
mod placement;
mod solver;

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use crate::cib::{Cib, Resource};
use crate::finding::{Document, Finding, Level, Outcome, RuleInfo, Subject};
use crate::metadata::Metadata;
use crate::xml::Flaw;

/// What is known of each agent, by the name that resources use.
pub type Library = BTreeMap<String, Known>;

pub enum Known {
    Described(Box<Metadata>),
    /// Why it cannot be used.
    Missing(String),
}

pub struct Input<'a> {
    pub cib: &'a Cib,
    pub document: &'a Document,
    pub library: &'a Library,
    /// The configuration before the change.
    pub earlier: Option<&'a Cib>,
    /// When the search for placements must end.
    pub deadline: Instant,
}

const REFERENCES: RuleInfo = RuleInfo {
    name: "references-resolve",
    level: Level::Must,
    summary: "everything that the configuration names exists",
    source: "Pacemaker Explained",
    explanation: "Pacemaker ignores a constraint on an unknown resource or node, or rejects the whole change. Parts \
                  that only a running cluster can evaluate, such as rules about time or transient attributes, are \
                  listed as skips of this rule.",
};

pub const RULES: [&RuleInfo; 25] = [
    &REFERENCES,
    &parameters::INSTALLED,
    &parameters::KNOWN,
    &parameters::REQUIRED,
    &parameters::TYPED,
    &parameters::CURRENT,
    &parameters::UNIQUE,
    &options::VALID,
    &operations::READABLE,
    &operations::SUPPORTED,
    &operations::TIMEOUT,
    &operations::DISTINCT,
    &operations::WATCHED,
    &operations::PROMOTABLE,
    &operations::ON_FAIL,
    &placement::FEASIBLE,
    &placement::NODE_LOSS,
    &blocked::STARTABLE,
    &blocked::ROLES,
    &ordering::ACYCLIC,
    &ordering::ACTIONS,
    &failback::FAILBACK,
    &fencing::COVERED,
    &fencing::SELF_DEPENDENT,
    &fencing::DEADLOCK,
];

pub fn verify(input: &Input) -> Subject {
    let mut subject = Subject { file: Some(input.document.file.clone()), ..Subject::named(&input.document.file) };
    let skips = input
        .cib
        .unevaluated
        .iter()
        .map(|flaw| Finding { place: Some(input.document.place(&flaw.span)), ..REFERENCES.skip(&flaw.message) });
    let mut results: Vec<Finding> =
        input.cib.mistakes.iter().map(|flaw| input.fail(&REFERENCES, flaw.clone())).chain(skips).collect();
    for check in [
        parameters::check,
        options::check,
        operations::check,
        placement::check,
        blocked::check,
        ordering::check,
        fencing::check,
    ] {
        check(input, &mut results);
    }
    subject.notes = failback::check(input, &mut results);
    // A template or a set can bring one mistake to many resources.
    let mut seen = HashSet::new();
    results.retain(|finding| seen.insert((finding.rule.clone(), finding.message.clone())));
    for rule in RULES {
        let own: Vec<Finding> = results.extract_if(.., |finding| finding.rule == rule.name).collect();
        let passes = own.iter().all(|finding| finding.outcome == Outcome::Skip)
            && (own.is_empty() || rule.name == REFERENCES.name);
        subject.results.extend(passes.then(|| rule.pass()).into_iter().chain(own));
    }
    input.cib.secrets().scrub(&mut subject);
    subject
}

impl Input<'_> {
    fn fail(&self, rule: &RuleInfo, flaw: Flaw) -> Finding {
        Finding { place: Some(self.document.place(&flaw.span)), key: flaw.message.clone(), ..rule.fail(flaw.message) }
    }

    fn metadata(&self, resource: &Resource) -> Option<&Metadata> {
        match self.library.get(&resource.agent)? {
            Known::Described(metadata) => Some(metadata),
            Known::Missing(_) => None,
        }
    }

    fn property(&self, names: &[&str]) -> Option<bool> {
        names.iter().find_map(|name| crate::ocf::boolean(self.cib.property(name)?))
    }

    fn has_fencing(&self) -> bool {
        self.property(&["stonith-enabled", "fencing-enabled"]) != Some(false)
    }
}

fn at(span: &crate::cib::Span, message: String) -> Flaw {
    Flaw { span: span.clone(), message }
}
