//! What a report says about the mocks of all its cases.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::model::{Mock, Use};
use crate::finding::Subject;
use crate::finding::secrets::Secrets;
use crate::text::{file_name, list, printable, shorten};

const MAX_UNANSWERED: usize = 100;

#[derive(Default)]
pub struct Ledger {
    names: Mutex<BTreeSet<String>>,
    /// The commands and services of which a mock has answered a call.
    asked: Mutex<BTreeSet<String>>,
    unanswered: Mutex<BTreeSet<String>>,
}

fn open(set: &Mutex<BTreeSet<String>>) -> MutexGuard<'_, BTreeSet<String>> {
    set.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Ledger {
    pub fn note_mock(&self, mock: &Mock) {
        open(&self.names).insert(mock.name());
    }

    pub fn note_uses(&self, uses: &[Use]) {
        open(&self.asked).extend(uses.iter().filter(|it| it.is_answered()).map(|it| it.target.clone()));
        let mut unanswered = open(&self.unanswered);
        let room = MAX_UNANSWERED.saturating_sub(unanswered.len());
        unanswered.extend(uses.iter().filter(|it| !it.is_answered()).take(room).map(|it| it.asked.clone()));
    }

    pub fn tell(&self, subject: &mut Subject, secrets: &Secrets) {
        subject.mocked = open(&self.names).iter().cloned().collect();
        let asked = open(&self.asked);
        let idle =
            list(subject.mocked.iter().filter(|name| !asked.contains(*name) && !asked.contains(file_name(name))));
        subject.notes.extend((!idle.is_empty()).then(|| printable(&format!("nothing asked the mock of {idle}"))));
        let unanswered = list(open(&self.unanswered).iter().map(|it| format!("`{}`", shorten(&secrets.mask(it), 200))));
        subject.notes.extend((!unanswered.is_empty()).then(|| printable(&format!("no mock answered {unanswered}"))));
    }
}
