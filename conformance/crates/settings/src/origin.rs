//! Where settings come from, for the commands that repeat a finding.

use std::path::PathBuf;

use ocfkit_source::text::quote;

#[derive(Clone)]
pub struct SettingsOrigin {
    /// Without one, the subject is an agent that is named on the command line.
    pub suite: Option<PathBuf>,
    pub subject: String,
    /// What the command line has added, as arguments.
    pub added: Vec<String>,
}

impl SettingsOrigin {
    pub const USUAL_SUITE: &str = "ocfkit.toml";

    pub fn check_command(&self) -> String {
        self.command(
            match self.suite.as_ref().map(|suite| suite.to_string_lossy()) {
                None => "check".into(),
                Some(suite) if suite == Self::USUAL_SUITE => "check --subject".into(),
                Some(suite) => format!("check --suite {} --subject", quote(&suite)),
            },
        )
    }

    /// Up to the steps.
    pub fn run_command(&self) -> String {
        let in_suite = |suite: &PathBuf| format!("run --suite {}", quote(&suite.to_string_lossy()));
        self.command(self.suite.as_ref().map_or("run".into(), in_suite))
    }

    fn command(&self, before_subject: String) -> String {
        let words = ["ocfkit".into(), before_subject, quote(&self.subject).into()].into_iter();
        Vec::from_iter(words.chain(self.added.iter().cloned())).join(" ")
    }
}
