//! What rules work with: the agent, what is known of it, and a supply of fresh cases.

use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::case::Case;
use super::failure::{Failure, Halt, Judged};
use super::survey::Survey;
use crate::driver::{Call, Mode, Nature, Rig, Transcript};
use crate::finding::policy::Selection;
use crate::metadata::Metadata;
use crate::ocf::State;
use crate::sandbox::{Process, Tracing};

#[derive(Clone, Default)]
pub struct Options {
    pub selection: Selection,
    pub quick: bool,
    pub explore: Option<Duration>,
    pub seed: u64,
    pub jobs: usize,
}

pub struct Lab<'a> {
    pub rig: &'a Rig,
    pub options: &'a Options,
    pub survey: &'a Survey,
    pub metadata: &'a Metadata,
    transcripts: Mutex<Vec<Transcript>>,
    vacancies: (Mutex<usize>, Condvar),
    lasting: OnceLock<Vec<String>>,
}

/// The right to have a case open.
pub struct Seat<'a>(&'a (Mutex<usize>, Condvar));

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        *lock(&self.0.0) += 1;
        self.0.1.notify_one();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Lab<'a> {
    /// The longest wait for a call that should simply work, unless the user chooses another.
    pub const PATIENCE: Duration = Duration::from_secs(60);
    /// The same for a call that meets a fault, and may well use all of its time.
    pub const FAULT_PATIENCE: Duration = Duration::from_secs(20);

    pub fn new(rig: &'a Rig, options: &'a Options, survey: &'a Survey) -> Self {
        let jobs = if rig.facts().confined { options.jobs.max(1) } else { 1 };
        let transcripts = Mutex::new(vec![survey.transcript.clone()]);
        Self {
            rig,
            options,
            survey,
            metadata: &rig.metadata,
            transcripts,
            vacancies: (Mutex::new(jobs), Condvar::new()),
            lasting: OnceLock::new(),
        }
    }

    pub fn seat(&self) -> Seat<'_> {
        let waited = self.vacancies.1.wait_while(lock(&self.vacancies.0), |free| *free == 0);
        *waited.unwrap_or_else(PoisonError::into_inner) -= 1;
        Seat(&self.vacancies)
    }

    /// A fresh case in the given state. A rule has one open at a time in each of its threads.
    pub fn case(&self, state: State) -> Judged<Case<'_>> {
        self.traced_case(state, Tracing::Commands)
    }

    pub fn traced_case(&self, state: State, tracing: Tracing) -> Judged<Case<'_>> {
        if state.is_promoted() {
            self.need_roles()?;
        }
        if matches!(state, State::Failed | State::FailedPromoted) {
            self.need_crash()?;
        }
        let seat = self.seat();
        let mut session = self.rig.session(tracing)?;
        session.patience = self.rig.settings.max_wait.unwrap_or(Self::PATIENCE);
        let mut case = Case::new(self, session, seat);
        case.reach(state)?;
        Ok(case)
    }

    pub fn file(&self, transcript: Transcript) {
        lock(&self.transcripts).push(transcript);
    }

    pub fn transcripts(&self) -> MutexGuard<'_, Vec<Transcript>> {
        lock(&self.transcripts)
    }

    /// The failure that `judge` finds in any call so far; of several, the one that is quickest to show.
    pub fn watch(&self, judge: impl Fn(&Transcript, &Call) -> Option<Failure>) -> Judged {
        let transcripts = self.transcripts();
        let first = |transcript: &Transcript| {
            transcript.calls().find_map(|(index, call)| Some(judge(transcript, call)?.up_to(index)))
        };
        let found = transcripts
            .iter()
            .filter_map(first)
            .min_by_key(|failure| (failure.level, failure.transcript.entries.len(), failure.message.clone()));
        found.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Judges each item in a thread of its own.
    pub fn each<T: Send>(&self, items: impl IntoIterator<Item = T>, judge: impl Fn(T) -> Judged + Sync) -> Judged {
        Halt::gravest(self.map(items, judge))
    }

    pub fn map<T: Send, R: Send>(&self, items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        std::thread::scope(|scope| {
            let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    /// Takes one case through every healthy state, and judges it in each.
    pub fn in_every_state(&self, judge: impl Fn(&mut Case, State) -> Judged) -> Judged {
        let mut case = self.case(State::Stopped)?;
        for state in [State::Stopped].into_iter().chain(self.active_states()) {
            case.reach(state)?;
            judge(&mut case, state)?;
        }
        Ok(())
    }

    /// The healthy states other than stopped that the resource can be brought to.
    pub fn active_states(&self) -> Vec<State> {
        let promotes = self.rig.mode == Mode::Promotable && self.survey.promotes;
        [State::Running].into_iter().chain(promotes.then_some(State::Promoted)).collect()
    }

    pub fn need_roles(&self) -> Judged {
        match self.rig.mode {
            Mode::Promotable => Ok(()),
            _ if self.metadata.advertises("promote") => Halt::inapplicable("it is checked as a resource without roles"),
            _ => Halt::inapplicable("it has no roles"),
        }
    }

    pub fn need_action(&self, action: &str) -> Judged {
        if self.metadata.advertises(action) {
            Ok(())
        } else {
            Halt::inapplicable(format!("it does not advertise {action}"))
        }
    }

    pub fn need_sandbox(&self) -> Judged {
        if self.rig.facts().confined { Ok(()) } else { Err(Halt::Skipped("it is not safe outside the sandbox".into())) }
    }

    pub fn nature(&self) -> Nature {
        let _seat = self.seat();
        self.rig.nature()
    }

    pub fn need_crash(&self) -> Judged {
        if self.rig.settings.crash.is_none() && self.nature() == Nature::Unknown {
            return Err(Halt::Skipped(
                "the resource has no process or file whose loss it notices; --crash COMMAND says how to break it"
                    .into(),
            ));
        }
        Ok(())
    }

    pub fn need_processes(&self) -> Judged {
        if self.nature() == Nature::Processes {
            Ok(())
        } else {
            Halt::inapplicable("the resource has no lasting process")
        }
    }

    /// Those of the processes that are of a kind that stays, unlike the `sleep` of a shell loop.
    ///
    /// No case may be open in this thread.
    pub fn lasting(&self, processes: &[Process]) -> Vec<Process> {
        if processes.is_empty() {
            return Vec::new();
        }
        let control = || -> Judged<Vec<Process>> {
            let mut case = self.case(State::Running)?;
            let mut seen = case.settled_service()?;
            if self.active_states().contains(&State::Promoted) {
                case.reach(State::Promoted)?;
                seen.extend(case.settled_service()?);
            }
            Ok(case.sandbox.outlive(&seen, Nature::LASTING)?)
        };
        let kinds = self.lasting.get_or_init(|| {
            control().unwrap_or_default().iter().map(|process| super::footprint::normalise(&process.command)).collect()
        });
        processes
            .iter()
            .filter(|process| kinds.contains(&super::footprint::normalise(&process.command)))
            .cloned()
            .collect()
    }
}
