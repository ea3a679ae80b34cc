//! The commands that repeat a finding.

use ocfkit_discovery::Agent;
use ocfkit_source::text::quote;

use crate::definition::Settings;
use crate::origin::SettingsOrigin;

/// How a command for `ocfkit run` departs from the settings.
#[derive(Clone, Copy)]
pub struct RunOverrides {
    /// Whether the resource is made plain, and so no clone.
    pub plain: bool,
    pub without_setup: bool,
}

impl Settings {
    /// The command that checks the agent with these settings.
    pub fn check_command(&self, agent: &Agent) -> String {
        let name_would_bring_recipe = !self.describes_resource() && agent.is_installed;
        let origin = if name_would_bring_recipe {
            self.origin.as_ref()
        } else {
            self.needed_origin()
        };
        match origin {
            Some(origin) => origin.check_command(),
            None => format!("ocfkit check {}", self.agent_and_arguments(agent)),
        }
    }

    /// The command that calls the agent, up to the steps.
    /// `None` if the set-up is to be left out and is in a file, so that it cannot be.
    pub fn run_command(&self, agent: &Agent, overrides: RunOverrides) -> Option<String> {
        let RunOverrides {
            plain,
            without_setup,
        } = overrides;
        if let Some(origin) = self.needed_origin() {
            if without_setup {
                return None;
            }
            let added = if plain && !self.plain { " --plain" } else { "" };
            return Some(origin.run_command() + added);
        }
        let mut settings = Self {
            plain: plain || self.plain,
            write: None,
            read: None,
            no_loss: false,
            ..self.clone()
        };
        if without_setup {
            settings.setup.clear();
            settings.setup_each.clear();
        }
        Some(format!(
            "ocfkit run {}",
            settings.agent_and_arguments(agent)
        ))
    }

    /// Mocks have no flags and a recipe has too many, so a command names where those come from.
    fn needed_origin(&self) -> Option<&SettingsOrigin> {
        let is_needed = !self.mocks.is_empty() || self.recipe.is_some();
        self.origin.as_ref().filter(|_| is_needed)
    }

    fn agent_and_arguments(&self, agent: &Agent) -> String {
        let mut words = vec![quote(&agent.given_name).into_owned()];
        words.extend(self.arguments().iter().map(ToString::to_string));
        if let Some(root) = &agent.chosen_root {
            words.push(format!("--ocf-root {}", quote(&root.to_string_lossy())));
        }
        words.join(" ")
    }
}
