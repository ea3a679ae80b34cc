//! ocfkit's end of the mocks in one sandbox.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use ocfkit_findings::UnjudgedCause;
use ocfkit_sandbox::scratch::expand;
use ocfkit_sandbox::{Exec, ForbiddenCalls, Sandbox, SandboxFacts};

use crate::mock::{Mock, MockCall, Target};
use crate::service_setup::StartedServices;
use crate::stub::StubInstaller;
use crate::table::{CALLS_FILE, MOCKS_DIR, TABLE_FILE, TURNS_FILE, TableEntry};
use crate::{command, http};

const MAX_CALLS_BYTES: u64 = 1 << 20;
const MAX_CALLS_KEPT: usize = 200;

/// The mocks that are installed in one sandbox.
pub struct Mocks {
    facts: SandboxFacts,
    /// The newest first.
    table: Vec<TableEntry>,
    next_number: usize,
    /// The numbers of those that have answered.
    answered: BTreeSet<usize>,
    services: StartedServices,
}

impl Mocks {
    pub fn new(facts: &SandboxFacts) -> Self {
        Self {
            facts: facts.clone(),
            table: Vec::new(),
            next_number: 0,
            answered: BTreeSet::new(),
            services: StartedServices::default(),
        }
    }

    /// Installs mocks, which take precedence over earlier ones.
    /// The scripts of services get the environment and directory of `script_context`.
    pub fn add(
        &mut self,
        sandbox: &mut Sandbox,
        mocks: &[Mock],
        script_context: &Exec,
    ) -> Result<()> {
        if mocks.is_empty() {
            return Ok(());
        }
        if self.is_unused() {
            self.prepare_work_dir(sandbox)?;
        }
        for mock in mocks.iter().rev() {
            let mock = self.expand_placeholders(mock.clone());
            if let Err(error) = self.install_target(sandbox, &mock.target, script_context) {
                let message = format!("cannot mock {}: {error:#}", mock.name());
                return Err(UnjudgedCause::Settings.because(message).into());
            }
            self.table.insert(
                0,
                TableEntry {
                    number: self.next_number,
                    mock,
                },
            );
            self.next_number += 1;
        }
        self.publish_table(sandbox)
    }

    pub fn remove_newest(&mut self, sandbox: &mut Sandbox) -> Result<()> {
        self.table.remove(0);
        self.publish_table(sandbox)
    }

    /// Empties the log of calls, and begins every sequence of answers anew.
    pub fn reset(&self, sandbox: &mut Sandbox) -> Result<()> {
        sandbox.write(&self.path(CALLS_FILE), "", 0o666)?;
        sandbox.write(&self.path(TURNS_FILE), "", 0o666)
    }

    /// Whether no mock has ever been added.
    pub fn is_unused(&self) -> bool {
        self.next_number == 0
    }

    /// Mocks are numbered from 0, as they are added.
    pub fn next_number(&self) -> usize {
        self.next_number
    }

    pub fn has_answered(&self, number: usize) -> bool {
        self.answered.contains(&number)
    }

    /// The calls that have come since this was last called.
    pub fn take_calls(&mut self, sandbox: &mut Sandbox) -> Result<Vec<MockCall>> {
        if self.is_unused() {
            return Ok(Vec::new());
        }
        let log = sandbox.drain(&self.path(CALLS_FILE), MAX_CALLS_BYTES)?;
        let mut calls: Vec<MockCall> = log
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        self.answered
            .extend(calls.iter().filter_map(|call| call.answered_by));
        calls.truncate(MAX_CALLS_KEPT);
        Ok(calls)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.facts.work_dir.join(name)
    }

    fn prepare_work_dir(&self, sandbox: &mut Sandbox) -> Result<()> {
        sandbox.make_dir(&self.path(MOCKS_DIR), 0o777)?;
        for name in [command::NAME, http::NAME] {
            sandbox.symlink("ocfkit".as_ref(), &self.path("bin").join(name))?;
        }
        self.reset(sandbox)
    }

    fn expand_placeholders(&self, mut mock: Mock) -> Mock {
        let mut texts = Vec::new();
        if let Target::Command { program, args } = &mut mock.target {
            texts.push(program);
            texts.extend(args);
        }
        for answer in &mut mock.answers {
            texts.push(&mut answer.output);
            texts.push(&mut answer.stderr);
            texts.extend(&mut answer.script);
        }
        for text in texts {
            *text = expand(text, &self.facts);
        }
        mock
    }

    fn install_target(
        &mut self,
        sandbox: &mut Sandbox,
        target: &Target,
        script_context: &Exec,
    ) -> Result<()> {
        let facts = &self.facts;
        let mock_number = self.next_number;
        match target {
            Target::Command { program, .. } => StubInstaller {
                sandbox,
                facts,
                mock_number,
            }
            .install(program),
            Target::Http { service, .. } => {
                self.services
                    .start(sandbox, facts, service, mock_number, script_context)
            }
        }
    }

    fn publish_table(&self, sandbox: &mut Sandbox) -> Result<()> {
        // A command that is mocked by its name may also be installed where no stub has taken its
        // place.
        let calls = self
            .table
            .iter()
            .filter(|entry| entry.mock.is_for_command_name())
            .filter_map(|entry| entry.mock.call_pattern())
            .collect();
        let stub_prefix = format!("#!{}/", self.path("bin").display());
        sandbox.forbid_calls(ForbiddenCalls { calls, stub_prefix })?;
        let json = serde_json::to_string(&self.table)?;
        sandbox.write(&self.path(TABLE_FILE), json, 0o644)
    }
}
