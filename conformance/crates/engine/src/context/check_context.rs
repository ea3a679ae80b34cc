//! What all the rules of one check share.

use std::sync::{Arc, OnceLock};

use ocfkit_driver::{Fixture, ResourceKind, SessionOptions, detect_resource_kind};
use ocfkit_sandbox::{Tracing, WorkerPool};

use super::options::CheckOptions;
use crate::first_life_cycle::FirstLifeCycle;
use crate::outcome::{Failure, RuleResult};

pub struct CheckContext<'a> {
    pub fixture: &'a Fixture,
    pub options: &'a CheckOptions,
    pub first_life_cycle: &'a FirstLifeCycle,
    pub workers: Arc<WorkerPool>,
    /// The failures of basic rules, once the exploration for others begins.
    pub basic_failures: OnceLock<Vec<Failure>>,
    /// The command lines of the processes that a running resource keeps, once a rule has asked.
    pub(super) lasting_commands: OnceLock<RuleResult<Vec<String>>>,
    resource_kind: OnceLock<RuleResult<ResourceKind>>,
}

impl<'a> CheckContext<'a> {
    pub fn new(
        fixture: &'a Fixture,
        options: &'a CheckOptions,
        first_life_cycle: &'a FirstLifeCycle,
    ) -> Self {
        Self {
            fixture,
            options,
            first_life_cycle,
            workers: options.workers(fixture),
            basic_failures: OnceLock::new(),
            lasting_commands: OnceLock::new(),
            resource_kind: OnceLock::new(),
        }
    }

    /// How a case is run.
    pub fn session_options(&self) -> SessionOptions<'a> {
        let mut options = self.first_life_cycle.session_options();
        if let Some(Ok(kind)) = self.resource_kind.get() {
            options.resource_kind = Some(*kind);
        }
        options
    }

    /// The first rule that asks waits for the cases that find it out.
    pub(super) fn resource_kind(&self) -> RuleResult<ResourceKind> {
        let options = SessionOptions {
            tracing: Tracing::Off,
            ..self.first_life_cycle.session_options()
        };
        let discover = || Ok(detect_resource_kind(self.fixture, options)?);
        self.resource_kind.get_or_init(discover).clone()
    }
}
