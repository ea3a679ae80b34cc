//! `ocfkit check --save`: adds a failure to the suite as an own test.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ocfkit_discovery::Agent;
use ocfkit_engine::step_by_id;
use ocfkit_findings::{OWN_TEST, Outcome, Selection, Subject};
use ocfkit_rules::RULE_SET;
use ocfkit_settings::{ReleaseSet, Settings, SettingsOrigin};
use ocfkit_source::text::{list, printable, quote, suggestion};
use ocfkit_source::{files, toml_file};
use ocfkit_suite::editing::{NewEntry, format_header, format_test, insert_block};
use ocfkit_suite::{SubjectConfig, Suite, require_rule_of_check};

use super::checker::Checker;
use crate::cli::terminal::print;

/// Whose test it is.
pub enum SaveTarget {
    /// An agent from the command line, which the suite may lack.
    Agent(Box<SubjectConfig>),
    /// The suite's subject with this name, or else its only one.
    Subject(Option<String>),
}

/// The subject that gets the test.
struct Owner {
    name: String,
    /// Its `[[agent]]`, if the suite has none with these settings.
    new_entry: Option<String>,
}

impl Owner {
    fn existing(name: &str) -> Self {
        Self {
            name: name.into(),
            new_entry: None,
        }
    }
}

/// Adds a test to the suite at `path`, once it has been seen to fail.
pub fn save_test(checker: &Checker, id: &str, path: &Path, target: &SaveTarget) -> Result<()> {
    require_rule_of_check(id).map_err(anyhow::Error::msg)?;
    let mut text = read_or_begin_suite(checker, path, target)?;
    let suite = Suite::parse(path, &text)?;
    let owner = match target {
        SaveTarget::Agent(config) => find_or_add_entry(checker, &suite, config)?,
        SaveTarget::Subject(name) => pick_subject(checker, &suite, name.as_deref())?,
    };
    if let Some(entry) = &owner.new_entry {
        text = insert_block(&text, None, entry);
    }
    let suite = Suite::parse(path, &text)?;
    let config = suite.subject(&owner.name)?;
    ensure!(
        config.tests.iter().all(|test| test.name != id),
        "{} already has a test of that name",
        path.display()
    );
    let checker = without_added_settings(checker, target);
    checker.build(&suite)?;

    let mut reason = String::new();
    for steps in candidate_steps(&checker, &suite, config, id)? {
        let test = format_test(&config.test_position, id, &steps);
        let edited = insert_block(&text, config.test_position.before_line, &test);
        let trial = parse_trial(path, &edited, config.name(), id, &test)?;
        let checked = checker.restricted_to(OWN_TEST.name).check(&suite, &trial)?;
        if checked.results_with(Outcome::Fail).next().is_some() {
            let edit = SuiteEdit {
                text: edited,
                new_entry: owner.new_entry.unwrap_or_default(),
                test,
            };
            return edit.write(path, config, id);
        }
        reason = explain_no_failure(&checked);
    }
    bail!(
        "nothing was saved: with the settings in {}, {} has no failure {id}{reason}",
        path.display(),
        config.name()
    )
}

/// The text of the suite. Only an agent from the command line can begin a new one.
fn read_or_begin_suite(checker: &Checker, path: &Path, target: &SaveTarget) -> Result<String> {
    let dir = path.parent().unwrap_or(path).join(".");
    ensure!(
        dir.is_dir(),
        "cannot write {}: it is not a file in an existing directory",
        path.display()
    );
    if !path.exists() && matches!(target, SaveTarget::Agent(_)) {
        let ocf_root = match &checker.ocf_root {
            Some(root) => Some(relative_path(root, &dir)?),
            None => None,
        };
        return Ok(format_header(ocf_root.as_deref()));
    }
    let text = String::from_utf8(files::read(path, toml_file::MAX_BYTES)?).ok();
    text.with_context(|| format!("{} is not UTF-8 text; save it as that", path.display()))
}

/// The test must fail with what the suite says, and nothing more.
fn without_added_settings<'a>(checker: &Checker<'a>, target: &SaveTarget) -> Checker<'a> {
    let mut checker = checker.clone();
    checker.settings = Settings {
        no_sandbox: checker.settings.no_sandbox,
        ..Settings::default()
    };
    checker.releases = ReleaseSet::default();
    if matches!(target, SaveTarget::Agent(_)) {
        checker.ocf_root = None;
    }
    checker
}

/// Whether a suite would have the same keys for both, apart from `no-lines`, which changes no
/// result.
fn have_same_effect(a: &Settings, b: &Settings) -> bool {
    let keys = |settings: &Settings| {
        let mut settings = settings.clone();
        settings.no_lines = false;
        settings.to_toml()
    };
    keys(a) == keys(b)
}

fn pick_subject(checker: &Checker, suite: &Suite, name: Option<&str>) -> Result<Owner> {
    ensure!(
        have_same_effect(&checker.settings, &Settings::default()) && checker.releases.is_empty(),
        "the test would run without these options; put them into the suite first"
    );
    match (name, &suite.subjects[..]) {
        (Some(name), _) => Ok(Owner::existing(name)),
        (None, [only]) => Ok(Owner::existing(only.name())),
        (None, all) => {
            let names = list(all.iter().map(|config| quote(config.name())));
            bail!("say with --subject which of the suite's agents it is; it has {names}")
        }
    }
}

fn find_or_add_entry(checker: &Checker, suite: &Suite, given: &SubjectConfig) -> Result<Owner> {
    if let Some(config) = find_entry(checker, suite, given)? {
        return Ok(Owner::existing(config.name()));
    }
    let agent = if given.agent.starts_with("ocf:") {
        given.agent.clone()
    } else {
        relative_path(given.agent.as_ref(), &suite.dir.join("."))?
    };
    let mut name = agent.clone();
    let mut number = 1;
    while suite.has_subject(&name) {
        number += 1;
        name = format!("{agent} {number}");
    }
    let entry = NewEntry {
        agent: &agent,
        name: (name != agent).then_some(&name),
        settings: &checker.settings,
        releases: &checker.releases,
        uses_recipe: given.settings.recipe.is_some(),
    };
    let new_entry = Some(entry.format());
    Ok(Owner { name, new_entry })
}

/// The suite's subject with the same agent, releases and settings.
fn find_entry<'a>(
    checker: &Checker,
    suite: &'a Suite,
    given: &SubjectConfig,
) -> Result<Option<&'a SubjectConfig>> {
    let agent = Agent::find(&given.agent, checker.ocf_root.as_deref())?;
    let file = agent.source.canonicalize()?;
    let mut settings = given.settings.clone();
    settings.merge(checker.settings.clone());
    let is_same = |config: &&SubjectConfig| {
        let Ok(other) = checker.find_agent(suite, config) else {
            return false;
        };
        let releases = config.releases.or(&suite.releases);
        other.source.canonicalize().is_ok_and(|path| path == file)
            && (checker.releases.is_empty() || checker.releases == *releases)
            && have_same_effect(&config.settings, &settings)
    };
    Ok(suite.subjects.iter().find(is_same))
}

/// The path as seen from `dir`, so that a suite can move with its tree. It stays absolute if the
/// two have only the root in common.
fn relative_path(path: &Path, dir: &Path) -> Result<String> {
    let absolute = std::path::absolute(path)?;
    // The last component may be a link, which is kept as it is.
    let mut parent = absolute.parent().unwrap_or(&absolute).canonicalize()?;
    let dir = dir.canonicalize()?;
    let top_dir = parent.components().nth(1);
    if top_dir.is_some() && top_dir == dir.components().nth(1) {
        parent = pathdiff::diff_paths(&parent, &dir).unwrap_or(parent);
    }
    let file_name = absolute.file_name().unwrap_or_default();
    Ok(parent.join(file_name).to_string_lossy().into())
}

/// The lists of steps that could make up the test, the plainest first.
fn candidate_steps(
    checker: &Checker,
    suite: &Suite,
    config: &SubjectConfig,
    id: &str,
) -> Result<Vec<Vec<String>>> {
    let by_id = vec![step_by_id(id)];
    let rule = match RULE_SET.rule_of(id) {
        Some(rule) if !rule.is_lint() && !rule.is_invariant() => rule,
        _ => return Ok(vec![by_id]),
    };
    let checker = if rule.judges_earlier_calls() {
        // Such a rule judges the calls of all the others.
        let selection = Selection {
            only: Vec::new(),
            skip: vec![OWN_TEST.name.into()],
        };
        Checker {
            selection,
            ..checker.clone()
        }
    } else {
        checker.restricted_to(rule.name)
    };
    let mut unexcused = config.clone();
    unexcused.waivers.clear();
    unexcused.skip.clear();
    let checked = checker.check(suite, &unexcused)?;

    let Some(failure) = checked
        .results_with(Outcome::Fail)
        .find(|failure| failure.id.as_str() == id)
    else {
        let ids_of_rule = checked
            .results_with(Outcome::Fail)
            .filter(|failure| failure.rule == rule.name)
            .map(|failure| failure.id.as_str());
        let hint = match &checked.obstacle {
            Some(obstacle) => format!("; {}", obstacle.message),
            None => suggestion(id, ids_of_rule),
        };
        bail!(
            "nothing was saved: {} has no failure {id}{hint}",
            config.name()
        )
    };
    if failure.test_steps.is_empty() || failure.test_steps == by_id {
        Ok(vec![by_id])
    } else {
        Ok(vec![failure.test_steps.clone(), by_id])
    }
}

/// Reads the edited suite, and returns the subject with only the new test and no waivers.
fn parse_trial(
    path: &Path,
    edited: &str,
    subject: &str,
    id: &str,
    test: &str,
) -> Result<SubjectConfig> {
    let add_by_hand = || {
        format!(
            "cannot add the test to {}; add it by hand:\n\n{test}",
            path.display()
        )
    };
    let suite = Suite::parse(path, edited).ok().with_context(add_by_hand)?;
    let mut trial = suite.subject(subject)?.clone();
    trial.tests.retain(|test| test.name == id);
    ensure!(!trial.tests.is_empty(), add_by_hand());
    trial.waivers.clear();
    Ok(trial)
}

/// In brackets, or empty if the test simply passed.
fn explain_no_failure(checked: &Subject) -> String {
    let skipped = checked
        .results
        .iter()
        .find(|finding| finding.outcome == Outcome::Skip);
    match (skipped, &checked.obstacle) {
        (Some(finding), _) => format!(" ({})", finding.message),
        (None, Some(obstacle)) => format!(" ({})", obstacle.message),
        (None, None) => String::new(),
    }
}

/// The new text of a suite, and the parts that were added to it.
struct SuiteEdit {
    text: String,
    /// Empty if the suite had the subject.
    new_entry: String,
    test: String,
}

impl SuiteEdit {
    /// Writes the file, and tells the user what it gained.
    fn write(self, path: &Path, config: &SubjectConfig, id: &str) -> Result<()> {
        let secrets = config.settings.secrets();
        let mut added = format!("{}\n{}", secrets.mask(&self.new_entry), self.test);
        if secrets.shows_in(&self.new_entry) {
            files::write_private(path, self.text)?;
            added +=
                "\nIt holds a secret that the agent needs, so only you may read the file now.\n";
        } else {
            files::write(path, self.text)?;
        }
        let origin = config.settings.origin.as_ref();
        let command = origin
            .map(SettingsOrigin::check_command)
            .unwrap_or_default();
        print(&printable(&format!(
            "Added to {}:\n\n{}\nIt fails for now. To run it alone:\n\n  {command} --test {}\n",
            path.display(),
            added.trim_start(),
            quote(id)
        )))
    }
}
