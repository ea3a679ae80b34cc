//! ocfkit.toml: the agents of a project, how to run each, and which failures are waived.

pub mod editing;
mod entry;
pub mod packages;
mod recipes;
mod steps;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ocfkit_discovery::Agent;
use ocfkit_engine::own::Test;
use ocfkit_findings::Waiver;
use ocfkit_settings::{ReleaseSet, Settings, SettingsOrigin};
use ocfkit_source::document::Document;
use ocfkit_source::text::{list, suggestion};
use ocfkit_source::toml_file::{self, OneOrMany, mistake};
use serde::Deserialize;
use toml::Spanned;

use self::editing::Tail;
pub use self::entry::SubjectConfig;
use self::entry::{Entry, Reader, WaiverEntry};
pub use self::recipes::{Recipe, Recipes};
pub use self::steps::rule as require_rule_of_check;

pub const FILE_NAME: &str = SettingsOrigin::USUAL_SUITE;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    #[serde(rename = "version")]
    _version: i64,
    build: Option<String>,
    ocf_root: Option<PathBuf>,
    pacemaker: Option<Spanned<OneOrMany>>,
    #[serde(default)]
    lint: OneOrMany,
    #[serde(default)]
    recipes: OneOrMany,
    #[serde(default)]
    agent: Vec<Spanned<Entry>>,
    #[serde(default)]
    waiver: Vec<WaiverEntry>,
}

/// A test that is in no file, from steps in TOML.
pub fn tests_of(name: &str, steps: &[String]) -> Result<Vec<Test>> {
    let test = editing::spell_test(&Tail::default(), name, steps);
    let suite = Suite::parse(
        "".as_ref(),
        &format!(
            "{}[[agent]]\nagent = ''\n{test}",
            editing::spell_heading(None)
        ),
    )?;
    Ok(suite.runs.into_iter().flat_map(|run| run.tests).collect())
}

#[derive(Default)]
pub struct Suite {
    pub dir: PathBuf,
    pub build: Option<String>,
    pub ocf_root: Option<PathBuf>,
    pub chosen: ReleaseSet,
    pub lint: Vec<String>,
    /// Files and directories with recipes of its own.
    pub recipes: Vec<PathBuf>,
    pub runs: Vec<SubjectConfig>,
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

    pub fn subject(&self, name: &str) -> Result<&SubjectConfig> {
        let names = || self.runs.iter().map(SubjectConfig::name);
        let hint = || {
            Some(suggestion(name, names()))
                .filter(|it| !it.is_empty())
                .unwrap_or(format!("; it has {}", list(names())))
        };
        self.runs
            .iter()
            .find(|run| run.name() == name)
            .with_context(|| format!("the suite has no subject {name:?}{}", hint()))
    }

    /// Leaves out all else, and the waivers that name other subjects.
    pub fn keep_only(&mut self, runs: Vec<SubjectConfig>) {
        self.waivers
            .retain(|waiver| runs.iter().any(|run| waiver.is_for(run.name())));
        (self.runs, self.lint) = (runs, Vec::new());
    }

    fn of(path: &Path, document: Document) -> Result<Self> {
        let file: File = toml_file::parse(&document)?;
        let dir = path.parent().unwrap_or("".as_ref());
        let locate = |agent: &str| {
            if agent.starts_with("ocf:") {
                agent.into()
            } else {
                dir.join(agent).to_string_lossy().into_owned()
            }
        };
        let reader = Reader(&document);
        let ocf_root = file.ocf_root.as_ref().map(|root| dir.join(root));
        let recipes = Vec::from_iter(file.recipes.0.iter().map(|path| dir.join(path)));
        let mut runs = Vec::new();
        let mut names = HashSet::new();
        let mut book = None;
        let line_of =
            |entry: Option<&Spanned<Entry>>| entry.map(|it| document.place(&it.span()).line);
        for (index, entry) in file.agent.iter().enumerate() {
            let tail = Tail {
                next_line: line_of(file.agent.get(index + 1)),
                is_set: false,
            };
            let at =
                |entry: &Spanned<Entry>, message: &str| mistake(&document, entry.span(), message);
            let lack = || {
                at(
                    entry,
                    "this entry needs `agent`: a path or ocf:PROVIDER:TYPE",
                )
            };
            let given = entry.get_ref().agent.as_ref().ok_or_else(lack)?;
            let name = entry.get_ref().name.as_ref().unwrap_or(given);
            if let Some(lacks) = &entry.get_ref().lacks {
                return Err(mistake(
                    &document,
                    lacks.span(),
                    "only a recipe takes `lacks`; a suite has `lint`",
                ));
            }
            let base = match entry
                .get_ref()
                .recipe
                .as_ref()
                .filter(|wanted| *wanted.get_ref())
            {
                Some(wanted) => {
                    let book = match &mut book {
                        Some(book) => book,
                        none => none.insert(Recipes::load(&recipes)?),
                    };
                    let agent = Agent::find(&locate(given), ocf_root.as_deref());
                    let name = agent.map_or(Ok(given.clone()), |agent| book.name_for(&agent));
                    let recipe = name.and_then(|name| book.require(&name).cloned());
                    recipe.map_err(|why| mistake(&document, wanted.span(), why.to_string()))?
                }
                None => SubjectConfig::default(),
            };
            let settings = Settings {
                cwd: Some(std::path::absolute(dir.join("."))?),
                ..base.settings
            };
            let shared = reader.extend(
                SubjectConfig {
                    agent: locate(given),
                    name: Some(name.clone()),
                    settings,
                    tail,
                    ..base
                },
                entry.get_ref(),
            )?;
            let mut own = Vec::new();
            for (index, set) in entry.get_ref().set.iter().enumerate() {
                let next_line =
                    line_of(entry.get_ref().set.get(index + 1)).or(shared.tail.next_line);
                let tail = Tail {
                    next_line,
                    is_set: true,
                };
                let label = set
                    .get_ref()
                    .name
                    .as_ref()
                    .ok_or_else(|| at(set, "a set needs a `name`"))?;
                if set.get_ref().agent.is_some() || !set.get_ref().set.is_empty() {
                    return Err(at(set, "a set has no `agent` or `set` of its own"));
                } else if set.get_ref().recipe.is_some() || set.get_ref().lacks.is_some() {
                    return Err(at(set, "a set takes no `recipe` or `lacks`"));
                }
                own.push((
                    set,
                    reader.extend(
                        SubjectConfig {
                            name: Some(format!("{name} [{label}]")),
                            tail,
                            ..shared.clone()
                        },
                        set.get_ref(),
                    )?,
                ));
            }
            for (place, mut run) in if own.is_empty() {
                vec![(entry, shared)]
            } else {
                own
            } {
                if !names.insert(run.name.clone()) {
                    return Err(at(
                        place,
                        "an earlier entry has the same name; give this one another `name`",
                    ));
                }
                run.settings.origin = Some(SettingsOrigin {
                    suite: Some(path.into()),
                    subject: run.name().into(),
                    added: Vec::new(),
                });
                runs.push(run);
            }
        }
        let lint = file.lint.0.iter().map(|it| locate(it)).collect();
        let chosen = reader.chosen(file.pacemaker.as_ref())?;
        let waivers = reader.waivers(&file.waiver)?;
        Ok(Self {
            dir: dir.into(),
            build: file.build,
            ocf_root,
            chosen,
            lint,
            recipes,
            waivers,
            runs,
        })
    }
}
