//! What a report says about the mocks of all its cases.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ocfkit_findings::{Obstacle, Subject};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_sandbox::{Exec, ExecResult};
use ocfkit_source::text::{file_name, list, misspelt, printable, shorten};

use crate::model::{Mock, MockCall};

const MAX_UNANSWERED: usize = 100;
const MAX_COMMANDS: usize = 1000;
/// Many shorter names differ by one letter, as `lvs` and `pvs` do.
const SHORTEST_MISSPELLING: usize = 4;

#[derive(Default)]
pub struct MockUsage {
    names: Mutex<BTreeSet<String>>,
    /// The commands and services of which a mock has answered a call.
    asked: Mutex<BTreeSet<String>>,
    unanswered: Mutex<BTreeSet<String>>,
    /// The names of the commands that the agent has run.
    commands: Mutex<BTreeSet<String>>,
}

fn open(set: &Mutex<BTreeSet<String>>) -> MutexGuard<'_, BTreeSet<String>> {
    set.lock().unwrap_or_else(PoisonError::into_inner)
}

impl MockUsage {
    pub fn note_mock(&self, mock: &Mock) {
        open(&self.names).insert(mock.name());
    }

    pub fn note_uses(&self, uses: &[MockCall]) {
        open(&self.asked).extend(
            uses.iter()
                .filter(|it| it.is_answered())
                .map(|it| it.target.clone()),
        );
        let mut unanswered = open(&self.unanswered);
        let room = MAX_UNANSWERED.saturating_sub(unanswered.len());
        unanswered.extend(
            uses.iter()
                .filter(|it| !it.is_answered())
                .take(room)
                .map(|it| it.asked.clone()),
        );
    }

    pub fn note_commands(&self, outcome: &ExecResult) {
        let mut commands = open(&self.commands);
        let names = outcome
            .commands
            .iter()
            .filter_map(|(words, _)| Some(file_name(words.first()?).to_owned()));
        let room = MAX_COMMANDS.saturating_sub(commands.len());
        commands.extend(names.take(room));
    }

    /// The real command that ran, if a mock that nothing asked is a misspelling of it.
    fn meant_by(&self, idle: &str, mocked: &[String]) -> Option<String> {
        let is_installed = Exec::PATH
            .split(':')
            .any(|dir| Path::new(dir).join(idle).exists());
        let commands = open(&self.commands);
        let is_real = |name: &&str| mocked.iter().all(|mock| file_name(mock) != *name);
        let real: Vec<&str> = commands
            .iter()
            .map(String::as_str)
            .filter(is_real)
            .collect();
        misspelt(idle, &real)
            .filter(|_| !is_installed && idle.len() >= SHORTEST_MISSPELLING)
            .map(String::from)
    }

    pub fn tell(&self, subject: &mut Subject, secrets: &Secrets) {
        subject.mocked = open(&self.names).iter().cloned().collect();
        let asked = open(&self.asked);
        let is_idle = |name: &&String| !asked.contains(*name) && !asked.contains(file_name(name));
        let idle: Vec<&String> = subject.mocked.iter().filter(is_idle).collect();
        let slip = idle
            .iter()
            .find_map(|name| Some((name, self.meant_by(name, &subject.mocked)?)));
        // An obstacle would take the place of the reasons why other things are not judged.
        let is_incomplete = subject
            .results
            .iter()
            .any(|finding| finding.unjudged.is_some());
        if let Some((name, meant)) = slip.filter(|_| !is_incomplete) {
            let message = printable(&format!(
                "nothing asked the mock of {name}, and the real {meant} ran"
            ));
            subject.obstacle.get_or_insert(Obstacle {
                message,
                ..Obstacle::default()
            });
        } else if !idle.is_empty() {
            subject.notes.push(printable(&format!(
                "nothing asked the mock of {}",
                list(idle)
            )));
        }
        let unanswered = list(
            open(&self.unanswered)
                .iter()
                .map(|it| format!("`{}`", shorten(&secrets.mask(it), 200))),
        );
        subject.notes.extend(
            (!unanswered.is_empty()).then(|| printable(&format!("no mock answered {unanswered}"))),
        );
    }
}
