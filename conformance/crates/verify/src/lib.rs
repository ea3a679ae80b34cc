//! Rules for a cluster configuration.

mod blocked;
mod failback;
mod fencing;
mod input;
mod library;
mod mistakes;
mod operations;
mod options;
mod ordering;
mod parameters;
mod pasted;
mod placement;
mod release;
mod scores;
mod solver;
mod understood;

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use input::{Input, Library, REFERENCES};
use ocfkit_cib::Cib;
use ocfkit_cib::source::{self, Format, Source};
use ocfkit_findings::{Baseline, Finding, Level, Outcome, RuleInfo, Subject, across};
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::pacemaker::{Pacemaker, spans};
use ocfkit_settings::{Settings, installed};
use ocfkit_source::document::{Document, Flaw};
pub use understood::UNDERSTOOD;

pub const TIME_LIMIT: Duration = Duration::from_secs(10);

pub const RULES: [RuleInfo; 44] = [
    UNDERSTOOD,
    REFERENCES,
    parameters::INSTALLED,
    parameters::KNOWN,
    parameters::REQUIRED,
    parameters::TYPED,
    parameters::CURRENT,
    parameters::UNIQUE,
    options::VALID,
    mistakes::misplaced::PLACED,
    mistakes::misplaced::ONCE,
    release::SUPPORTED,
    operations::READABLE,
    operations::SUPPORTED,
    operations::TIMEOUT,
    operations::DISTINCT,
    operations::RECURRING,
    operations::WATCHED,
    operations::PROMOTABLE,
    mistakes::roles::PROMOTABLE,
    mistakes::roles::NOTIFY,
    mistakes::migration::SUPPORTED,
    operations::ON_FAIL,
    placement::FEASIBLE,
    placement::NODE_LOSS,
    blocked::STARTABLE,
    blocked::ROLES,
    mistakes::promotion::COLOCATED,
    mistakes::promotion::ORDERED,
    mistakes::clone_constraints::INTERLEAVED,
    mistakes::clone_constraints::DIRECTION,
    mistakes::utilization::EFFECTIVE,
    ordering::ACYCLIC,
    ordering::ACTIONS,
    failback::FAILBACK,
    mistakes::leftovers::MOVE_CLEARED,
    mistakes::leftovers::ACTIVE,
    mistakes::split_brain::QUORUM,
    mistakes::split_brain::FENCING_ON,
    mistakes::split_brain::RACE,
    mistakes::fence_devices::USABLE,
    fencing::COVERED,
    fencing::SELF_DEPENDENT,
    fencing::DEADLOCK,
];

/// Reads a configuration in any format. `-` is standard input, and `nodes` are added to those that it lists.
pub fn load(path: &Path, nodes: &[String]) -> Result<Source> {
    let document = source::read(path)?;
    match Format::detect(&document.text) {
        Format::Xml | Format::Catalog(_) => Source::parse(&document, nodes),
        Format::Other => pasted::convert(&document, nodes),
    }
}

/// Judges a configuration. What is wrong with the `earlier` one comes back as a baseline.
pub fn verify(
    source: &Source,
    earlier: Option<&Source>,
    root: Option<&Path>,
    settings: &Settings,
    releases: &[Pacemaker],
    limit: Duration,
) -> Result<(Subject, Option<Baseline>)> {
    let settings = Settings {
        pacemaker: releases.last().copied(),
        ..settings.clone()
    };
    let library = library::find(
        [source].into_iter().chain(earlier).map(|it| &it.cib),
        root,
        &settings,
    )?;
    let of = |source: &Source, earlier: Option<&Cib>| -> Result<Subject> {
        let input = Input {
            pacemaker: settings.pacemaker(),
            goal: settings.pacemaker(),
            cib: &source.cib,
            document: &source.document,
            configuration: Some(&source.configuration),
            schema: source.schema.as_deref(),
            status: source.status.as_ref(),
            is_whole: source.is_whole,
            library: &library,
            earlier,
            deadline: Instant::now() + limit,
        };
        let shared = in_any_release(&input);
        Ok(across(releases, &|pacemaker, _| {
            Ok(vec![judge(&Input { pacemaker, ..input }, shared.clone())])
        })?
        .remove(0))
    };
    let mut subject = of(source, earlier.map(|it| &it.cib))?;
    subject.notes.extend(source.conversion.clone());
    if source.cib.is_empty() {
        // A rule that had nothing to look at has not passed.
        subject
            .results
            .retain(|finding| finding.outcome != Outcome::Pass);
    }
    if let Some(schema) = &source.schema {
        let too_old = spans(releases.iter().filter(|it| !it.reads(schema)));
        let note = format!(
            "Pacemaker {too_old} cannot read the schema {schema}; the rest is judged as if it could"
        );
        subject.notes.extend((!too_old.is_empty()).then_some(note));
    }
    let earlier = earlier.map(|it| of(it, None)).transpose()?;
    let baseline = earlier.map(|it| {
        Baseline::of(vec![Subject {
            name: subject.name.clone(),
            ..it
        }])
    });
    Ok((subject, baseline))
}

/// What is wrong with a scenario's configuration. That may be the very thing that it sets out to show.
pub fn warnings(
    cib: &Cib,
    document: &Document,
    agents: &std::collections::BTreeMap<String, Metadata>,
) -> Vec<Finding> {
    let metadata = library::own()
        .chain(
            agents
                .iter()
                .map(|(name, it)| (name.clone(), Ok(it.clone()))),
        )
        .collect();
    let library = Library {
        metadata,
        notified: Default::default(),
    };
    let input = Input {
        pacemaker: installed::usual(),
        goal: installed::usual(),
        cib,
        document,
        configuration: None,
        schema: None,
        status: None,
        is_whole: false,
        library: &library,
        earlier: None,
        deadline: Instant::now() + TIME_LIMIT,
    };
    let mut results = judge(&input, in_any_release(&input)).results;
    // Scenarios shorten timeouts to be quick.
    results.retain(|it| it.counts_at(Level::Should) && it.rule != operations::TIMEOUT.name);
    results
}

/// The results that do not depend on the release, in no order yet.
fn in_any_release(input: &Input) -> Subject {
    let mut subject = Subject {
        file: Some(input.document.file.clone()),
        ..Subject::named(&input.document.file)
    };
    let skip = |flaw: &Flaw| Finding {
        place: Some(input.document.place(&flaw.span)),
        ..REFERENCES.skip(&flaw.message)
    };
    let skips = input.cib.unevaluated.iter().map(skip);
    let mut results: Vec<Finding> = input
        .cib
        .mistakes
        .iter()
        .map(|flaw| input.fail(&REFERENCES, flaw.clone()))
        .chain(skips)
        .collect();
    for check in [
        understood::check,
        parameters::check,
        placement::check,
        blocked::check,
        ordering::check,
    ] {
        check(input, &mut results);
    }
    subject.notes = failback::check(input, &mut results);
    Subject { results, ..subject }
}

fn judge(input: &Input, mut subject: Subject) -> Subject {
    let mut results = std::mem::take(&mut subject.results);
    for check in [
        options::check,
        release::check,
        operations::check,
        blocked::check_fencing,
        fencing::check,
        mistakes::check,
    ] {
        check(input, &mut results);
    }
    // A template or a set can bring one mistake to many resources.
    let mut seen = HashSet::new();
    results.retain(|finding| seen.insert((finding.rule.clone(), finding.message.clone())));
    for rule in RULES {
        let own: Vec<Finding> = results
            .extract_if(.., |finding| finding.rule == rule.name)
            .collect();
        let passes = own.iter().all(|finding| finding.outcome == Outcome::Skip)
            && (own.is_empty() || rule.name == REFERENCES.name);
        subject
            .results
            .extend(passes.then(|| rule.pass()).into_iter().chain(own));
    }
    subject.number_twins();
    ocfkit_findings::Scrubber(&input.cib.secrets()).scrub(&mut subject);
    subject
}
