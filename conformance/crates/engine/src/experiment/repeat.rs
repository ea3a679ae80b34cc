//! Prints an experiment as the command that plays it again.

use ocfkit_driver::Step;
use ocfkit_ocf::CloneMode;
use ocfkit_settings::RunOverrides;
use ocfkit_source::text::quote_all;

use super::description::Experiment;
use crate::context::CheckContext;

impl Experiment {
    /// `None` if `ocfkit run` cannot set the resource up in the same way.
    pub(crate) fn repeat_command(&self, check: &CheckContext) -> Option<String> {
        let fixture = check.fixture;
        let needs_plain = check.first_life_cycle.mode == CloneMode::Plain
            && !check.first_life_cycle.has_usual_mode;
        let overrides = RunOverrides {
            plain: needs_plain,
            without_setup: self.skips_setup,
        };
        let command = fixture.settings.run_command(&fixture.agent, overrides)?;
        let words: Vec<String> = self.steps.iter().map(Step::to_string).collect();
        Some(format!("{command} {}", quote_all(&words)))
    }
}
