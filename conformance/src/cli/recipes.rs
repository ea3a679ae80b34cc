//! `ocfkit recipes`, and the options by which other commands use them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ocfkit_discovery::Agent;
use ocfkit_report::style::wrap;
use ocfkit_settings::{Settings, SettingsOrigin};
use ocfkit_source::text::{printable, quote};
use ocfkit_suite::{Recipe, Recipes, SubjectConfig, packages};

use super::terminal::print;

#[derive(Clone, clap::Args)]
pub struct Sources {
    /// Also take recipes from this file or directory, before those that are built in
    #[arg(long, value_name = "PATH")]
    pub recipes_from: Vec<PathBuf>,
}

/// The recipes for one command.
pub struct Book {
    recipes: Recipes,
    /// The arguments by which another command gets the same agents and recipes.
    options: Vec<String>,
}

impl Sources {
    pub fn open(&self, of_suite: &[PathBuf], root: Option<&Path>) -> Result<Book> {
        let paths = [of_suite, &self.recipes_from].concat();
        let options = paths
            .iter()
            .map(|path| ("--recipes-from", &**path))
            .chain(root.map(|root| ("--ocf-root", root)));
        let options = options
            .map(|(flag, path)| format!("{flag} {}", quote(&path.to_string_lossy())))
            .collect();
        Ok(Book {
            recipes: Recipes::load(&paths)?,
            options,
        })
    }
}

impl Book {
    fn named(&self, run: &SubjectConfig, given: &str, flag: &str) -> SubjectConfig {
        let added = [flag.into()]
            .into_iter()
            .chain(self.options.iter().cloned())
            .collect();
        let origin = Some(SettingsOrigin {
            suite: None,
            subject: given.into(),
            added,
        });
        SubjectConfig {
            agent: given.into(),
            settings: Settings {
                origin,
                ..run.settings.clone()
            },
            ..run.clone()
        }
    }

    pub fn get(&self, name: &str) -> Option<Recipe> {
        self.get_as(name, name)
    }

    /// The recipe of the agent's installed namesake, if there is just one.
    pub fn get_for(&self, agent: &Agent) -> Option<Recipe> {
        self.get_as(&self.recipes.name_for(agent).ok()?, &agent.given)
    }

    fn get_as(&self, name: &str, given: &str) -> Option<Recipe> {
        Some(match self.recipes.get(name)? {
            Recipe::Runs(run) => Recipe::Runs(self.named(run, given, "--recipe").into()),
            Recipe::Lacks(what) => Recipe::Lacks(what.clone()),
        })
    }

    /// An agent in a checkout gets the recipe of its installed namesake.
    pub fn require(&self, agent: &Agent) -> Result<SubjectConfig> {
        let run = self.recipes.require(&self.recipes.name_for(agent)?)?;
        Ok(self.named(run, &agent.given, "--recipe"))
    }

    /// The agent as it is, in commands that keep it so.
    pub fn without_recipe(&self, agent: &Agent) -> SubjectConfig {
        self.named(&SubjectConfig::default(), &agent.given, "--no-recipe")
    }
}

/// List the recipes, with what each needs that this host lacks
#[derive(clap::Args)]
pub struct List {
    /// Print only the Debian packages that they need, one a line
    #[arg(long)]
    packages: bool,
    #[command(flatten)]
    sources: Sources,
}

impl List {
    pub fn run(self) -> Result<u8> {
        let recipes = Recipes::load(&self.sources.recipes_from)?;
        let mut needed = BTreeSet::new();
        let mut lines = String::new();
        for (agent, recipe) in recipes.all() {
            let words = match recipe {
                Recipe::Lacks(what) => format!("only linted, for lack of {what}"),
                Recipe::Runs(run) => {
                    needed.extend(run.packages.iter().map(|name| printable(name) + "\n"));
                    describe(run)
                }
            };
            lines += &format!("{:<38} {}\n", printable(agent), wrap(&words, 39));
        }
        print(&if self.packages {
            String::from_iter(needed)
        } else {
            lines
        })
        .map(|()| 0)
    }
}

fn describe(
    SubjectConfig {
        settings, packages, ..
    }: &SubjectConfig,
) -> String {
    let options = Some(settings.equipment.options().join(" "))
        .filter(|it| !it.is_empty())
        .map(|it| format!("with {it}"));
    let mocks = (!settings.mocks.is_empty()).then(|| "on mocks".into());
    let missing = packages::missing(packages).map(|missing| format!("lacks {missing}"));
    Vec::from_iter(
        [settings.recipe.clone(), options, mocks, missing]
            .into_iter()
            .flatten(),
    )
    .join(", ")
}
