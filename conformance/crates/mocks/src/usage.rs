//! What a report says about the mocks of all its cases.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ocfkit_findings::{Obstacle, Subject};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_sandbox::{Exec, ExecResult};
use ocfkit_source::text::{correct_typo, file_name, list, printable, shorten};

use crate::mock::{Mock, MockCall};

const MAX_UNANSWERED: usize = 100;
const MAX_COMMANDS: usize = 1000;
/// Many shorter names differ by one letter, as `lvs` and `pvs` do.
const SHORTEST_MISSPELLING: usize = 4;

/// Gathers how the mocks were used, from cases that run at the same time.
#[derive(Default)]
pub struct MockUsage(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    mock_names: BTreeSet<String>,
    /// The commands and services of which a mock has answered a call.
    answered_targets: BTreeSet<String>,
    unanswered_calls: BTreeSet<String>,
    /// The names of the commands that the agent has run.
    commands_run: BTreeSet<String>,
}

impl MockUsage {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record_mock(&self, mock: &Mock) {
        self.tally().mock_names.insert(mock.name());
    }

    pub fn record_calls(&self, calls: &[MockCall]) {
        let mut tally = self.tally();
        let mut room = MAX_UNANSWERED.saturating_sub(tally.unanswered_calls.len());
        for call in calls {
            if call.is_answered() {
                tally.answered_targets.insert(call.target.clone());
            } else if room > 0 {
                tally.unanswered_calls.insert(call.request.clone());
                room -= 1;
            }
        }
    }

    pub fn record_commands(&self, result: &ExecResult) {
        let mut tally = self.tally();
        let room = MAX_COMMANDS.saturating_sub(tally.commands_run.len());
        let programs = result
            .commands
            .iter()
            .filter_map(|command| command.words.first());
        for program in programs.take(room) {
            tally.commands_run.insert(file_name(program).into());
        }
    }

    /// Lists the mocks in the subject's report, and notes those that were not used and the calls
    /// that none answered.
    pub fn add_to_report(&self, subject: &mut Subject, secrets: &Secrets) {
        let tally = self.tally();
        subject.environment.mocked = tally.mock_names.iter().cloned().collect();
        tally.report_unused_mocks(subject);
        tally.report_unanswered_calls(subject, secrets);
    }
}

impl Tally {
    fn report_unused_mocks(&self, subject: &mut Subject) {
        let unused: Vec<&String> = self
            .mock_names
            .iter()
            .filter(|name| !self.has_answered(name))
            .collect();
        if unused.is_empty() {
            return;
        }
        let misspelling = unused
            .iter()
            .find_map(|name| Some((name, self.command_meant_by(name)?)));
        // An obstacle would take the place of the reasons why other things are not judged.
        let is_all_judged = subject
            .results
            .iter()
            .all(|finding| finding.unjudged.is_none());
        if is_all_judged && let Some((name, command)) = misspelling {
            let message = printable(&format!(
                "nothing asked the mock of {name}, and the real {command} ran"
            ));
            subject.obstacle.get_or_insert(Obstacle {
                message,
                ..Obstacle::default()
            });
        } else {
            let note = format!("nothing asked the mock of {}", list(unused));
            subject.notes.push(printable(&note));
        }
    }

    fn report_unanswered_calls(&self, subject: &mut Subject, secrets: &Secrets) {
        if self.unanswered_calls.is_empty() {
            return;
        }
        let show = |call: &String| format!("`{}`", shorten(&secrets.mask(call), 200));
        let calls = list(self.unanswered_calls.iter().map(show));
        subject
            .notes
            .push(printable(&format!("no mock answered {calls}")));
    }

    fn has_answered(&self, mock_name: &str) -> bool {
        self.answered_targets.contains(mock_name)
            || self.answered_targets.contains(file_name(mock_name))
    }

    /// The real command that ran, if the name of an unused mock is a misspelling of it.
    fn command_meant_by(&self, mock_name: &str) -> Option<String> {
        let is_installed = Exec::PATH
            .split(':')
            .any(|dir| Path::new(dir).join(mock_name).exists());
        if is_installed || mock_name.len() < SHORTEST_MISSPELLING {
            return None;
        }
        let is_mocked = |command: &str| {
            self.mock_names
                .iter()
                .any(|name| file_name(name) == command)
        };
        let mut real_commands: Vec<&str> = self.commands_run.iter().map(String::as_str).collect();
        real_commands.retain(|command| !is_mocked(command));
        correct_typo(mock_name, &real_commands).map(String::from)
    }
}
