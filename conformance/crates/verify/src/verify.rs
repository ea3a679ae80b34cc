//! Applies the rules to a configuration, for each release of Pacemaker.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_cib::Cib;
use ocfkit_cib::source::{self, Format, LoadedCib};
use ocfkit_findings::{
    Baseline, Finding, Level, Outcome, Scrubber, Subject, check_across_releases,
};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::pacemaker::{Pacemaker, list_versions};
use ocfkit_settings::{Settings, installed};
use ocfkit_source::document::Document;

use crate::agent_library::AgentLibrary;
use crate::context::Context;
use crate::pasted;
use crate::rules::references::REFERENCES;
use crate::rules::{self, RULES};

/// How long the search for placements may take by default.
pub const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Reads a configuration in any format. `-` is standard input, and `extra_nodes` are added to
/// those that it lists.
pub fn load(path: &Path, extra_nodes: &[String]) -> Result<LoadedCib> {
    let document = source::read_document(path)?;
    match Format::detect(&document.text) {
        Format::Xml | Format::PuppetCatalog { .. } => LoadedCib::parse(&document, extra_nodes),
        Format::Other => pasted::convert(&document, extra_nodes),
    }
}

/// What a configuration is judged against.
pub struct VerifyOptions<'a> {
    /// The configuration before a change.
    pub earlier: Option<&'a LoadedCib>,
    pub ocf_root: Option<&'a Path>,
    pub settings: &'a Settings,
    pub releases: &'a [Pacemaker],
    pub time_limit: Duration,
}

/// What was found in a configuration.
pub struct Verification {
    pub subject: Subject,
    /// What is wrong with the earlier configuration, if one was given.
    pub baseline: Option<Baseline>,
}

/// Judges a configuration.
pub fn verify(source: &LoadedCib, options: VerifyOptions) -> Result<Verification> {
    let VerifyOptions {
        earlier,
        ocf_root,
        settings,
        releases,
        time_limit,
    } = options;
    let settings = Settings {
        pacemaker: releases.last().copied(),
        ..settings.clone()
    };
    let earlier_cib = earlier.map(|earlier| &earlier.cib);
    let mut cibs = vec![&source.cib];
    cibs.extend(earlier_cib);
    let verifier = Verifier {
        agents: AgentLibrary::load(&cibs, ocf_root, &settings)?,
        settings: &settings,
        releases,
        time_limit,
    };

    let mut subject = verifier.judge(source, earlier_cib)?;
    subject.notes.extend(source.conversion_note.clone());
    subject.notes.extend(schema_note(source, releases));
    if source.cib.is_empty() {
        // A rule that had nothing to look at has not passed.
        subject
            .results
            .retain(|finding| finding.outcome != Outcome::Pass);
    }
    let Some(earlier) = earlier else {
        return Ok(Verification {
            subject,
            baseline: None,
        });
    };
    let mut earlier_subject = verifier.judge(earlier, None)?;
    earlier_subject.name = subject.name.clone();
    Ok(Verification {
        subject,
        baseline: Some(Baseline::from_subjects(vec![earlier_subject])),
    })
}

/// What is wrong with a scenario's configuration. That may be the very thing that it sets out to
/// show.
pub fn scenario_warnings(
    cib: &Cib,
    document: &Document,
    agents: &BTreeMap<String, Metadata>,
) -> Vec<Finding> {
    let context = Context {
        release: installed::default_release(),
        newest_release: installed::default_release(),
        cib,
        document,
        configuration: None,
        schema: None,
        status: None,
        is_whole: false,
        agents: &AgentLibrary::from_metadata(agents),
        earlier: None,
        deadline: Instant::now() + TIME_LIMIT,
    };
    let mut findings = judge_release(&context, judge_any_release(&context)).results;
    // Scenarios shorten timeouts to be quick.
    findings.retain(|finding| {
        finding.counts_at(Level::Should) && finding.rule != rules::operations::TIMEOUT.name
    });
    findings
}

/// What judging a configuration and judging its baseline have in common.
struct Verifier<'a> {
    agents: AgentLibrary,
    settings: &'a Settings,
    releases: &'a [Pacemaker],
    time_limit: Duration,
}

impl Verifier<'_> {
    fn judge(&self, source: &LoadedCib, earlier: Option<&Cib>) -> Result<Subject> {
        let context = Context {
            release: self.settings.pacemaker(),
            newest_release: self.settings.pacemaker(),
            cib: &source.cib,
            document: &source.document,
            configuration: Some(&source.configuration),
            schema: source.schema.as_deref(),
            status: source.status.as_ref(),
            is_whole: source.is_whole,
            agents: &self.agents,
            earlier,
            deadline: Instant::now() + self.time_limit,
        };
        let common = judge_any_release(&context);
        let mut merged = check_across_releases(self.releases, &|release, _| {
            let context = Context { release, ..context };
            Ok(vec![judge_release(&context, common.clone())])
        })?;
        Ok(merged.remove(0))
    }
}

fn schema_note(source: &LoadedCib, releases: &[Pacemaker]) -> Option<String> {
    let schema = source.schema.as_ref()?;
    let too_old = list_versions(
        releases
            .iter()
            .filter(|release| !release.reads_schema(schema)),
    );
    if too_old.is_empty() {
        return None;
    }
    Some(format!(
        "Pacemaker {too_old} cannot read the schema {schema}; the rest is judged as if it could"
    ))
}

/// The results that do not depend on the release, in no order yet.
fn judge_any_release(context: &Context) -> Subject {
    let file = &context.document.file;
    let mut subject = Subject::new(file);
    subject.file = Some(file.clone());
    rules::check_any_release(context, &mut subject.results, &mut subject.notes);
    subject
}

/// Completes what [`judge_any_release`] returned, for the release of the context.
fn judge_release(context: &Context, mut subject: Subject) -> Subject {
    let mut findings = std::mem::take(&mut subject.results);
    rules::check_one_release(context, &mut findings);
    // A template or a set can bring one mistake to many resources.
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert((finding.rule.clone(), finding.message.clone())));
    subject.results = sort_and_add_passes(findings);
    subject.number_twins();
    Scrubber::new(&context.cib.secrets()).scrub(&mut subject);
    subject
}

/// Puts the findings in the order of [`RULES`], with a pass for each rule that found nothing.
fn sort_and_add_passes(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut sorted = Vec::new();
    for rule in RULES {
        let of_rule: Vec<Finding> = findings
            .extract_if(.., |finding| finding.rule == rule.name)
            .collect();
        // The skips of this rule only list what was not evaluated, and the rest still passes.
        let passes = if rule.name == REFERENCES.name {
            of_rule
                .iter()
                .all(|finding| finding.outcome == Outcome::Skip)
        } else {
            of_rule.is_empty()
        };
        if passes {
            sorted.push(rule.pass());
        }
        sorted.extend(of_rule);
    }
    sorted
}
