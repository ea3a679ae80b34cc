//! Finds the recipes of agents that the command line names.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ocfkit_discovery::Agent;
use ocfkit_settings::SettingsOrigin;
use ocfkit_source::text::quote;
use ocfkit_suite::{Recipe, Recipes, SubjectConfig};

#[derive(Clone, clap::Args)]
pub struct RecipeArgs {
    /// Also take recipes from this file or directory, before those that are built in
    #[arg(long, value_name = "PATH")]
    pub recipes_from: Vec<PathBuf>,
}

impl RecipeArgs {
    pub fn load(&self, suite_paths: &[PathBuf], ocf_root: Option<&Path>) -> Result<RecipeLookup> {
        let paths = [suite_paths, &self.recipes_from].concat();
        let argument = |flag, path: &Path| format!("{flag} {}", quote(&path.to_string_lossy()));
        let mut arguments: Vec<String> = paths
            .iter()
            .map(|path| argument("--recipes-from", path))
            .collect();
        if let Some(root) = ocf_root {
            arguments.push(argument("--ocf-root", root));
        }
        Ok(RecipeLookup {
            recipes: Recipes::load(&paths)?,
            arguments,
        })
    }
}

/// Hands out recipes whose `repeat` commands find the same agent and recipe again.
pub struct RecipeLookup {
    recipes: Recipes,
    /// What those commands need for that.
    arguments: Vec<String>,
}

impl RecipeLookup {
    /// By `ocf:PROVIDER:TYPE`.
    pub fn find_by_name(&self, name: &str) -> Option<Recipe> {
        self.find(name, name)
    }

    /// An agent in a checkout gets the recipe of its installed namesake, if there is just one.
    pub fn find_for(&self, agent: &Agent) -> Option<Recipe> {
        self.find(&self.recipes.name_for(agent).ok()?, &agent.given_name)
    }

    /// Like `find_for`, but says why there is none.
    pub fn require(&self, agent: &Agent) -> Result<SubjectConfig> {
        let config = self.recipes.require(&self.recipes.name_for(agent)?)?;
        Ok(self.with_origin(config, &agent.given_name, "--recipe"))
    }

    /// The agent without its recipe, also in `repeat` commands.
    pub fn without_recipe(&self, agent: &Agent) -> SubjectConfig {
        self.with_origin(&SubjectConfig::default(), &agent.given_name, "--no-recipe")
    }

    /// `given` is the agent as the user wrote it.
    fn find(&self, name: &str, given: &str) -> Option<Recipe> {
        Some(match self.recipes.get(name)? {
            Recipe::Runs(config) => {
                Recipe::Runs(self.with_origin(config, given, "--recipe").into())
            }
            Recipe::Lacks(what) => Recipe::Lacks(what.clone()),
        })
    }

    fn with_origin(&self, config: &SubjectConfig, given: &str, flag: &str) -> SubjectConfig {
        let mut added = vec![flag.to_owned()];
        added.extend_from_slice(&self.arguments);
        let mut config = config.clone();
        config.agent = given.into();
        config.settings.origin = Some(SettingsOrigin {
            suite: None,
            subject: given.into(),
            added,
        });
        config
    }
}
