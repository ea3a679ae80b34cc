//! Where settings come from, for the commands that repeat a finding.

use std::path::PathBuf;

use ocfkit_source::text::quote;

/// The suite or the recipe that settings began with, and the flags that came on top.
#[derive(Clone)]
pub struct SettingsOrigin {
    /// Without one, the subject is an agent that is named on the command line.
    pub suite: Option<PathBuf>,
    pub subject: String,
    /// What the command line has added, as arguments.
    pub added: Vec<String>,
}

impl SettingsOrigin {
    pub const DEFAULT_SUITE: &str = "ocfkit.toml";

    pub fn check_command(&self) -> String {
        let Some(suite) = &self.suite else {
            return self.command("check");
        };
        let suite = suite.to_string_lossy();
        if suite == Self::DEFAULT_SUITE {
            self.command("check --subject")
        } else {
            self.command(&format!("check --suite {} --subject", quote(&suite)))
        }
    }

    /// Up to the steps.
    pub fn run_command(&self) -> String {
        match &self.suite {
            Some(suite) => {
                self.command(&format!("run --suite {}", quote(&suite.to_string_lossy())))
            }
            None => self.command("run"),
        }
    }

    fn command(&self, before_subject: &str) -> String {
        let mut words = vec![format!("ocfkit {before_subject} {}", quote(&self.subject))];
        words.extend_from_slice(&self.added);
        words.join(" ")
    }
}
