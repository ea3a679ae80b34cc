//! Recipes: for an installed agent, the packages, parameters and set-up with which it starts.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ocfkit_discovery::Agent;
use ocfkit_source::document::Document;
use ocfkit_source::files::list_dir;
use ocfkit_source::text::{list, suggestion};
use ocfkit_source::toml_file::{self, error_at};
use serde::Deserialize;
use toml::Spanned;

use crate::entry::Entry;
use crate::subject_config::SubjectConfig;

/// The path and the text of each file.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/recipes.rs"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecipeFile {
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

impl Recipes {
    /// The built-in recipes, then those in the standard directories, then those at `paths`.
    /// A later one replaces an earlier one whole.
    pub fn load(paths: &[PathBuf]) -> Result<Self> {
        let mut recipes = Self(BTreeMap::new());
        for (name, text) in BUILT_IN {
            let document = toml_file::to_document(name.as_ref(), text);
            recipes.add(&document, "built in", Some("/".as_ref()))?;
        }
        for path in standard_dirs().iter().chain(paths) {
            for file in recipe_files(path) {
                let absolute = std::path::absolute(&file)?;
                let source = format!("from {}", file.display());
                recipes.add(&toml_file::read(&file)?, &source, absolute.parent())?;
            }
        }
        Ok(recipes)
    }

    /// `source` says in reports where they come from. Their commands run in `dir`.
    fn add(&mut self, document: &Document, source: &str, dir: Option<&Path>) -> Result<()> {
        let mut seen = HashSet::new();
        for spanned in toml_file::parse::<RecipeFile>(document)?.agent {
            let entry = spanned.get_ref();
            let refuse = |message: &str| Err(error_at(document, spanned.span(), message));
            let Some(agent) = entry.agent.as_ref().filter(|name| provider(name).is_some()) else {
                return refuse("a recipe needs `agent`, as ocf:PROVIDER:TYPE");
            };
            if let Some(key) = entry.key_beyond_setup() {
                return refuse(&format!(
                    "a recipe gives only set-up, so `{key}` belongs in a suite"
                ));
            }
            if !seen.insert(agent.clone()) {
                return refuse("an earlier recipe in this file is for the same agent");
            }
            let mut config = SubjectConfig::new(agent);
            config.merge(document, entry)?;
            config.settings.recipe = Some(source.into());
            config.settings.recipe_parameters =
                config.settings.parameters.keys().cloned().collect();
            config.settings.cwd = dir.map(Path::to_owned);
            let recipe = match &entry.lacks {
                Some(what) => Recipe::Lacks(what.get_ref().clone()),
                None => Recipe::Runs(Box::new(config)),
            };
            self.0.insert(agent.clone(), recipe);
        }
        Ok(())
    }

    pub fn get(&self, agent: &str) -> Option<&Recipe> {
        self.0.get(agent)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Recipe)> {
        self.0.iter()
    }

    /// The name of the agent's recipe. An agent that is not installed gets the recipe of an
    /// installed one of its type.
    pub fn name_for(&self, agent: &Agent) -> Result<String> {
        let own_name = agent.qualified_name();
        if agent.is_installed || self.0.contains_key(&own_name) {
            return Ok(own_name);
        }
        let candidates = self.names_with_type(&agent.type_name);
        match candidates[..] {
            [] => return Ok(own_name),
            [only] => return Ok(only.into()),
            _ => {}
        }
        // A directory on the agent's path may name the provider.
        for dir in agent.source.iter().rev() {
            if let Some(&name) = candidates
                .iter()
                .find(|name| provider(name) == dir.to_str())
            {
                return Ok(name.into());
            }
        }
        bail!(
            "the recipes of {} all fit {}; give the one that you mean the name {own_name} in a file for --recipes-from",
            list(&candidates),
            agent.given_name,
        )
    }

    fn names_with_type(&self, agent_type: &str) -> Vec<&str> {
        // Projects often drop a suffix such as `.ocf` or `.sh` when they install an agent.
        let stem = agent_type
            .rsplit_once('.')
            .map_or(agent_type, |(stem, _)| stem);
        let endings = [format!(":{agent_type}"), format!(":{stem}")];
        self.0
            .keys()
            .map(String::as_str)
            .filter(|name| endings.iter().any(|ending| name.ends_with(ending)))
            .collect()
    }

    pub fn require(&self, agent: &str) -> Result<&SubjectConfig> {
        match self.get(agent) {
            Some(Recipe::Runs(config)) => Ok(config),
            Some(Recipe::Lacks(what)) => bail!("no recipe starts {agent}, for lack of {what}"),
            None => bail!(
                "there is no recipe for {agent}{}",
                suggestion(agent, self.0.keys().map(String::as_str))
            ),
        }
    }
}

/// `None` unless the name is `ocf:PROVIDER:TYPE`.
fn provider(name: &str) -> Option<&str> {
    match name.split(':').collect::<Vec<_>>()[..] {
        ["ocf", provider, _] => Some(provider),
        _ => None,
    }
}

/// The administrator's recipes, and the user's.
fn standard_dirs() -> Vec<PathBuf> {
    let user_config = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(".config")));
    [Some(PathBuf::from("/etc")), user_config]
        .into_iter()
        .flatten()
        .map(|dir| dir.join("ocfkit/recipes"))
        .filter(|dir| dir.is_dir())
        .collect()
}

/// The TOML files in a directory, or else the path itself.
fn recipe_files(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.into()];
    }
    list_dir(path)
        .into_iter()
        .filter(|name| !name.starts_with('.') && name.to_ascii_lowercase().ends_with(".toml"))
        .map(|name| path.join(name))
        .collect()
}
