//! What all the rules of one check share.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use ocfkit_driver::{Fixture, ResourceKind, SessionOptions, detect_resource_kind};
use ocfkit_sandbox::WorkerPool;

use super::known_lines::KnownLines;
use super::options::CheckOptions;
use crate::first_life_cycle::FirstLifeCycle;
use crate::outcome::RuleResult;

pub struct CheckContext<'a> {
    pub fixture: &'a Fixture,
    pub options: &'a CheckOptions,
    pub first_life_cycle: &'a FirstLifeCycle,
    pub workers: Arc<WorkerPool>,
    known_lines: Mutex<KnownLines>,
    /// They are learnt once a rule has asked.
    pub(super) known_commands: OnceLock<RuleResult<KnownCommands>>,
    resource_kind: OnceLock<RuleResult<ResourceKind>>,
}

/// The command lines of the processes that an ordinary resource has while it runs.
#[derive(Default)]
pub(super) struct KnownCommands {
    pub lasting: Vec<String>,
    /// Those that end by themselves meanwhile.
    pub passing: Vec<String>,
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
            known_lines: Mutex::default(),
            known_commands: OnceLock::new(),
            resource_kind: OnceLock::new(),
        }
    }

    pub fn known_lines(&self) -> MutexGuard<'_, KnownLines> {
        self.known_lines
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// How a case is run.
    pub fn session_options(&self) -> SessionOptions<'a> {
        let mut options = self.first_life_cycle.session_options();
        if let Some(Ok(kind)) = self.resource_kind.get() {
            options.resource_kind = Some(*kind);
        }
        options
    }

    /// How a case is run that only serves to find lines.
    pub fn options_for_lines(&self) -> SessionOptions<'a> {
        SessionOptions {
            skips_time: self.first_life_cycle.shortcuts.skips_time,
            ..self.session_options()
        }
    }

    /// The first rule that asks waits for the cases that find it out.
    pub(super) fn resource_kind(&self) -> RuleResult<ResourceKind> {
        let options = self.first_life_cycle.session_options();
        let discover = || Ok(detect_resource_kind(self.fixture, options)?);
        self.resource_kind.get_or_init(discover).clone()
    }
}
