//! Recipes: for an installed agent, the packages, parameters and set-up with which it starts.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ocfkit_discovery::Agent;
use ocfkit_source::document::Document;
use ocfkit_source::files::names_in;
use ocfkit_source::text::{list, suggestion};
use ocfkit_source::toml_file::{self, mistake};
use serde::Deserialize;
use toml::Spanned;

use crate::entry::{Entry, Reader, SubjectConfig};

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/recipes.rs"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(default)]
    agent: Vec<Spanned<Entry>>,
}

pub enum Recipe {
    Runs(Box<SubjectConfig>),
    /// What the agent needs that no set-up can give it.
    Lacks(String),
}

/// By `ocf:PROVIDER:TYPE`.
pub struct Recipes(BTreeMap<String, Recipe>);

/// The administrator's recipes, and the user's.
fn usual_dirs() -> impl Iterator<Item = PathBuf> {
    let config = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute());
    let config = config.or_else(|| Some(std::env::home_dir()?.join(".config")));
    ["/etc".into()]
        .into_iter()
        .chain(config)
        .map(|dir| dir.join("ocfkit/recipes"))
        .filter(|dir| dir.is_dir())
}

fn files_at(path: PathBuf) -> Vec<PathBuf> {
    let is_recipe =
        |name: &String| !name.starts_with('.') && name.to_ascii_lowercase().ends_with(".toml");
    if path.is_dir() {
        names_in(&path)
            .into_iter()
            .filter(is_recipe)
            .map(|name| path.join(name))
            .collect()
    } else {
        vec![path]
    }
}

impl Recipes {
    /// Ours, then those in the usual directories, then those at `paths`. A later one replaces an earlier one whole.
    pub fn load(paths: &[PathBuf]) -> Result<Self> {
        let mut all = Self(BTreeMap::new());
        for (name, text) in BUILT_IN {
            all.add(
                &toml_file::document(name.as_ref(), text),
                "built in",
                Some("/".into()),
            )?;
        }
        for file in usual_dirs().chain(paths.iter().cloned()).flat_map(files_at) {
            let dir = std::path::absolute(&file)?.parent().map(Path::to_owned);
            all.add(
                &toml_file::read(&file)?,
                &format!("from {}", file.display()),
                dir,
            )?;
        }
        Ok(all)
    }

    fn add(&mut self, document: &Document, source: &str, dir: Option<PathBuf>) -> Result<()> {
        let mut seen = HashSet::new();
        for entry in toml_file::parse::<File>(document)?.agent {
            let refuse = |message: &str| Err(mistake(document, entry.span(), message));
            let is_name =
                |name: &&String| matches!(name.split(':').collect::<Vec<_>>()[..], ["ocf", _, _]);
            let Some(agent) = entry.get_ref().agent.as_ref().filter(is_name) else {
                return refuse("a recipe needs `agent`, as ocf:PROVIDER:TYPE");
            };
            if let Some(key) = entry.get_ref().key_beyond_set_up() {
                return refuse(&format!(
                    "a recipe gives only set-up, so `{key}` belongs in a suite"
                ));
            } else if !seen.insert(agent.clone()) {
                return refuse("an earlier recipe in this file is for the same agent");
            }
            let mut run = Reader(document).extend(
                SubjectConfig {
                    agent: agent.clone(),
                    ..SubjectConfig::default()
                },
                entry.get_ref(),
            )?;
            (run.settings.recipe, run.settings.cwd) = (Some(source.into()), dir.clone());
            let lacks = entry
                .get_ref()
                .lacks
                .as_ref()
                .map(|what| Recipe::Lacks(what.get_ref().clone()));
            self.0
                .insert(agent.clone(), lacks.unwrap_or(Recipe::Runs(Box::new(run))));
        }
        Ok(())
    }

    pub fn get(&self, agent: &str) -> Option<&Recipe> {
        self.0.get(agent)
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, &Recipe)> {
        self.0.iter()
    }

    /// The name of the agent's recipe. One that has no provider yet gets that of an installed agent of its type.
    pub fn name_for(&self, agent: &Agent) -> Result<String> {
        if agent.is_installed || self.0.contains_key(&agent.namesake()) {
            return Ok(agent.namesake());
        }
        // Projects often drop a suffix such as `.ocf` or `.sh` when they install an agent.
        let stem = agent
            .kind
            .rsplit_once('.')
            .map_or(agent.kind.as_str(), |(stem, _)| stem);
        let has_type = |name: &&String| {
            [agent.kind.as_str(), stem]
                .iter()
                .any(|kind| name.ends_with(&format!(":{kind}")))
        };
        let names: Vec<&String> = self.0.keys().filter(has_type).collect();
        let provided_by = |dir: &OsStr| {
            names
                .iter()
                .find(|name| name.split(':').nth(1) == dir.to_str())
        };
        match (&names[..], agent.source.iter().rev().find_map(provided_by)) {
            ([], _) => Ok(agent.namesake()),
            ([name], _) | (_, Some(name)) => Ok(name.to_string()),
            (_, None) => bail!(
                "the recipes of {} all fit {}; give the one that you mean the name {} in a file for --recipes-from",
                list(&names),
                agent.given,
                agent.namesake()
            ),
        }
    }

    pub fn require(&self, agent: &str) -> Result<&SubjectConfig> {
        match self.get(agent) {
            Some(Recipe::Runs(run)) => Ok(run),
            Some(Recipe::Lacks(what)) => bail!("no recipe starts {agent}, for lack of {what}"),
            None => bail!(
                "there is no recipe for {agent}{}",
                suggestion(agent, self.0.keys().map(String::as_str))
            ),
        }
    }
}
