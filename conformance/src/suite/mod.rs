//! ocfkit.toml: the agents of a project, how to run each, and which failures are waived.

pub mod editing;
mod steps;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use toml::Spanned;

use self::editing::Tail;
use self::steps::TestEntry;
pub use self::steps::rule as require_rule_of_check;
use crate::catalogue;
use crate::check::own::Test;
use crate::document::Document;
use crate::driver::mocks::MockSpec;
use crate::driver::{Chosen, Origin, Settings};
use crate::finding::Waiver;
use crate::finding::selection::require_rule;
use crate::ocf::Action;
use crate::text::{list, suggestion};
use crate::toml_file::{self, Many, Table, Time, mistake, strings};

pub const FILE_NAME: &str = Origin::USUAL_SUITE;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    #[serde(rename = "version")]
    _version: i64,
    build: Option<String>,
    ocf_root: Option<PathBuf>,
    pacemaker: Option<Spanned<Many>>,
    #[serde(default)]
    lint: Many,
    #[serde(default)]
    agent: Vec<Spanned<Entry>>,
    #[serde(default)]
    waiver: Vec<WaiverEntry>,
}

/// An agent, or one of its parameter sets.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    agent: Option<String>,
    name: Option<String>,
    parameters: Table,
    env: Table,
    instance: Option<String>,
    setup: Many,
    setup_each: Many,
    crash: Option<String>,
    serves: Option<String>,
    write: Option<String>,
    read: Option<String>,
    no_loss: Option<bool>,
    plain: Option<bool>,
    quick: Option<bool>,
    deep: Option<bool>,
    timeout: Option<Time>,
    timeouts: BTreeMap<String, Time>,
    max_wait: Option<Time>,
    no_lines: Option<bool>,
    pacemaker: Option<Spanned<Many>>,
    skip: Vec<Spanned<String>>,
    mock: Vec<Spanned<MockSpec>>,
    test: Vec<TestEntry>,
    waiver: Vec<WaiverEntry>,
    set: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WaiverEntry {
    rule: Option<Spanned<String>>,
    id: Option<Spanned<String>>,
    reason: Spanned<String>,
    subject: Option<String>,
    containing: Option<String>,
}

#[derive(Clone, Default)]
pub struct Run {
    /// A path from the working directory, or `ocf:PROVIDER:TYPE`.
    pub agent: String,
    pub name: Option<String>,
    pub settings: Settings,
    pub chosen: Chosen,
    pub quick: bool,
    pub deep: bool,
    pub skip: Vec<String>,
    pub waivers: Vec<Waiver>,
    pub tests: Vec<Test>,
    pub tail: Tail,
}

impl Run {
    pub fn name(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.agent)
    }
}

/// A test that is in no file, from steps in TOML.
pub fn tests_of(name: &str, steps: &[String]) -> Result<Vec<Test>> {
    let test = editing::spell_test(&Tail::default(), name, steps);
    let suite = Suite::parse("".as_ref(), &format!("{}[[agent]]\nagent = ''\n{test}", editing::spell_heading(None)))?;
    Ok(suite.runs.into_iter().flat_map(|run| run.tests).collect())
}

#[derive(Default)]
pub struct Suite {
    pub dir: PathBuf,
    pub build: Option<String>,
    pub ocf_root: Option<PathBuf>,
    pub chosen: Chosen,
    pub lint: Vec<String>,
    pub runs: Vec<Run>,
    pub waivers: Vec<Waiver>,
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self> {
        Self::of(path, toml_file::read(path)?)
    }

    /// Reads the text as if it were at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        Self::of(path, toml_file::document(path, text))
    }

    pub fn subject(&self, name: &str) -> Result<&Run> {
        let names = || self.runs.iter().map(Run::name);
        let hint = || {
            Some(suggestion(name, names())).filter(|it| !it.is_empty()).unwrap_or(format!("; it has {}", list(names())))
        };
        self.runs
            .iter()
            .find(|run| run.name() == name)
            .with_context(|| format!("the suite has no subject {name:?}{}", hint()))
    }

    /// Leaves out all else, and the waivers that name other subjects.
    pub fn keep_only(&mut self, runs: Vec<Run>) {
        self.waivers.retain(|waiver| runs.iter().any(|run| waiver.is_for(run.name())));
        (self.runs, self.lint) = (runs, Vec::new());
    }

    fn of(path: &Path, document: Document) -> Result<Self> {
        let file: File = toml_file::parse(&document)?;
        let dir = path.parent().unwrap_or("".as_ref());
        let locate = |agent: &str| {
            if agent.starts_with("ocf:") { agent.into() } else { dir.join(agent).to_string_lossy().into_owned() }
        };
        let reader = Reader(&document);
        let (mut runs, mut names) = (Vec::new(), HashSet::new());
        let line_of = |entry: Option<&Spanned<Entry>>| entry.map(|it| document.place(&it.span()).line);
        for (index, entry) in file.agent.iter().enumerate() {
            let tail = Tail { next_line: line_of(file.agent.get(index + 1)), is_set: false };
            let at = |entry: &Spanned<Entry>, message: &str| mistake(&document, entry.span(), message);
            let lack = || at(entry, "this entry needs `agent`: a path or ocf:PROVIDER:TYPE");
            let given = entry.get_ref().agent.as_ref().ok_or_else(lack)?;
            let name = entry.get_ref().name.as_ref().unwrap_or(given);
            let settings = Settings { cwd: Some(std::path::absolute(dir.join("."))?), ..Settings::default() };
            let shared = reader.extend(
                Run { agent: locate(given), name: Some(name.clone()), settings, tail, ..Run::default() },
                entry.get_ref(),
            )?;
            let mut own = Vec::new();
            for (index, set) in entry.get_ref().set.iter().enumerate() {
                let next_line = line_of(entry.get_ref().set.get(index + 1)).or(shared.tail.next_line);
                let tail = Tail { next_line, is_set: true };
                let label = set.get_ref().name.as_ref().ok_or_else(|| at(set, "a set needs a `name`"))?;
                if set.get_ref().agent.is_some() || !set.get_ref().set.is_empty() {
                    return Err(at(set, "a set has no `agent` or `set` of its own"));
                }
                own.push((
                    set,
                    reader.extend(
                        Run { name: Some(format!("{name} [{label}]")), tail, ..shared.clone() },
                        set.get_ref(),
                    )?,
                ));
            }
            for (place, mut run) in if own.is_empty() { vec![(entry, shared)] } else { own } {
                if !names.insert(run.name.clone()) {
                    return Err(at(place, "an earlier entry has the same name; give this one another `name`"));
                }
                run.settings.origin =
                    Some(Origin { suite: path.into(), subject: run.name().into(), added: Vec::new() });
                runs.push(run);
            }
        }
        let (ocf_root, lint) =
            (file.ocf_root.map(|root| dir.join(root)), file.lint.0.iter().map(|it| locate(it)).collect());
        let (chosen, waivers) = (reader.chosen(file.pacemaker.as_ref())?, reader.waivers(&file.waiver)?);
        Ok(Self { dir: dir.into(), build: file.build, ocf_root, chosen, lint, waivers, runs })
    }
}

struct Reader<'a>(&'a Document);

impl Reader<'_> {
    /// The rule that a name or an id begins with.
    fn rule(&self, name: &Spanned<String>) -> Result<String> {
        let rule = name.get_ref().split([':', '#']).next().unwrap_or_default();
        require_rule(rule, &catalogue::all()).map_err(|error| mistake(self.0, name.span(), error.to_string()))?;
        Ok(rule.into())
    }

    fn chosen(&self, words: Option<&Spanned<Many>>) -> Result<Chosen> {
        let read = |it: &Spanned<Many>| Chosen::of(&it.get_ref().0).map_err(|why| mistake(self.0, it.span(), why));
        words.map_or(Ok(Chosen::default()), read)
    }

    fn waivers(&self, entries: &[WaiverEntry]) -> Result<Vec<Waiver>> {
        let read = |WaiverEntry { rule, id, reason, subject, containing }: &WaiverEntry| {
            let refuse = |message: &str| Err(mistake(self.0, reason.span(), message));
            let rule = match (rule, id) {
                _ if reason.get_ref().trim().is_empty() => return refuse("a waiver needs a reason"),
                (Some(rule), None) if rule.get_ref().contains(':') => {
                    return refuse("write `id`, not `rule`, for one failure");
                }
                (Some(name), None) | (None, Some(name)) => self.rule(name)?,
                _ => return refuse("a waiver needs either a `rule` or an `id`"),
            };
            let (id, reason) = (id.as_ref().map(|id| id.get_ref().clone()), reason.get_ref().clone());
            Ok(Waiver { rule, id, reason, subject: subject.clone(), containing: containing.clone() })
        };
        entries.iter().map(read).collect()
    }

    fn extend(&self, mut run: Run, entry: &Entry) -> Result<Run> {
        let by_action = entry.timeouts.iter().map(|(action, time)| (Some(Action::from_word(action)), time.0));
        let timeouts = entry.timeout.map(|all| (None, all.0)).into_iter().chain(by_action);
        let mock = |it: &Spanned<MockSpec>| it.get_ref().build().map_err(|why| mistake(self.0, it.span(), why));
        run.settings.extend(Settings {
            mocks: entry.mock.iter().map(mock).collect::<Result<_>>()?,
            parameters: strings(&entry.parameters).collect(),
            env: strings(&entry.env).collect(),
            instance: entry.instance.clone(),
            setup: entry.setup.0.clone(),
            setup_each: entry.setup_each.0.clone(),
            crash: entry.crash.clone(),
            serves: entry.serves.clone(),
            write: entry.write.clone(),
            read: entry.read.clone(),
            timeouts: timeouts.collect(),
            max_wait: entry.max_wait.map(|time| time.0),
            ..Settings::default()
        });
        run.settings.plain = entry.plain.unwrap_or(run.settings.plain);
        run.settings.no_loss = entry.no_loss.unwrap_or(run.settings.no_loss);
        run.settings.no_lines = entry.no_lines.unwrap_or(run.settings.no_lines);
        run.chosen = self.chosen(entry.pacemaker.as_ref())?.or(&run.chosen).clone();
        run.quick = entry.quick.unwrap_or(run.quick);
        run.deep = entry.deep.unwrap_or(run.deep);
        if let Some(id) = entry.skip.iter().find(|name| name.get_ref().contains(':')) {
            return Err(mistake(self.0, id.span(), "only a whole rule can be skipped; waive the id instead"));
        }
        run.skip.extend(entry.skip.iter().map(|name| self.rule(name)).collect::<Result<Vec<_>>>()?);
        run.waivers.extend(self.waivers(&entry.waiver)?);
        steps::read(self.0, &entry.test, &mut run.tests).map(|()| run)
    }
}
