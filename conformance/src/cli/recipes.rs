//! `ocfkit recipes`.

use std::collections::BTreeSet;

use anyhow::Result;
use ocfkit_report::style::wrap;
use ocfkit_source::text::printable;
use ocfkit_suite::{Recipe, Recipes, SubjectConfig, packages};

use super::recipe_lookup::RecipeArgs;
use super::terminal::print;

/// List the recipes, with what each needs that this host lacks
#[derive(clap::Args)]
pub struct RecipesCommand {
    /// Print only the Debian packages that they need, one a line
    #[arg(long)]
    packages: bool,
    #[command(flatten)]
    recipes: RecipeArgs,
}

impl RecipesCommand {
    pub fn run(self) -> Result<u8> {
        let recipes = Recipes::load(&self.recipes.recipes_from)?;
        let text = if self.packages {
            list_packages(&recipes)
        } else {
            list_recipes(&recipes)
        };
        print(&text)?;
        Ok(0)
    }
}

fn list_packages(recipes: &Recipes) -> String {
    let mut lines = BTreeSet::new();
    for (_, recipe) in recipes.iter() {
        if let Recipe::Runs(config) = recipe {
            lines.extend(config.packages.iter().map(|name| printable(name) + "\n"));
        }
    }
    lines.into_iter().collect()
}

fn list_recipes(recipes: &Recipes) -> String {
    let mut text = String::new();
    for (agent, recipe) in recipes.iter() {
        let description = match recipe {
            Recipe::Lacks(what) => format!("only linted, for lack of {what}"),
            Recipe::Runs(config) => describe(config),
        };
        text += &format!("{:<38} {}\n", printable(agent), wrap(&description, 39));
    }
    text
}

fn describe(config: &SubjectConfig) -> String {
    let mut parts = Vec::new();
    parts.extend(config.settings.recipe.clone());
    let equipment = config.settings.equipment.to_options();
    if !equipment.is_empty() {
        parts.push(format!("with {}", equipment.join(" ")));
    }
    if !config.settings.mocks.is_empty() {
        parts.push("on mocks".into());
    }
    if let Some(missing) = packages::describe_missing(&config.packages) {
        parts.push(format!("lacks {missing}"));
    }
    parts.join(", ")
}
