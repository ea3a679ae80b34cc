//! What one rule works with: what is known of the agent, and a supply of fresh cases.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use ocfkit_driver::{
    Call, Fixture, ResourceKind, Session, SessionOptions, Transcript, discover_nature,
    name_processes,
};
use ocfkit_findings::{Selection, Subject};
use ocfkit_ocf::metadata::{Metadata, Parameter};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, CloneMode, State};
use ocfkit_sandbox::{Process, Tracing, WorkerPool};

use crate::attempts::{Attempts, Fate};
use crate::case::Case;
use crate::failure::{Amend, Failure, NotPassed, RuleResult};
use crate::named::Named;
use crate::paths::PathInput;
use crate::survey::Survey;

#[derive(Clone, Default)]
pub struct CheckOptions {
    pub selection: Selection,
    pub quick: bool,
    pub deep: bool,
    pub explore: Option<Duration>,
    pub seed: u64,
    pub jobs: Option<usize>,
    pub skips_coverage: bool,
    pub named: Named,
    /// The agent's results in the baseline.
    pub baseline: Option<Arc<Subject>>,
    /// One that other checks share, and in which this one has a turn already.
    pub crew: Option<Arc<WorkerPool>>,
}

impl CheckOptions {
    pub fn jobs(&self) -> usize {
        self.jobs.unwrap_or_else(|| {
            (4 * std::thread::available_parallelism().map_or(1, usize::from)).min(32)
        })
    }

    /// Beside other checks, one in a virtual machine keeps to one guest.
    pub(super) fn crew(&self, rig: &Fixture) -> Arc<WorkerPool> {
        match &self.crew {
            Some(_) if rig.facts().equipment.vm || !rig.facts().confined => rig.crew(1).into(),
            Some(shared) => shared.clone(),
            None => rig.crew(self.jobs()).into(),
        }
    }
}

/// What all the rules of one check share.
pub struct CheckContext<'a> {
    pub rig: &'a Fixture,
    pub options: &'a CheckOptions,
    pub survey: &'a Survey,
    pub crew: Arc<WorkerPool>,
    /// The failures of basic rules, once the search for others begins.
    pub known: OnceLock<Vec<Failure>>,
    nature: OnceLock<RuleResult<ResourceKind>>,
    lasting: OnceLock<RuleResult<Vec<String>>>,
}

impl<'a> CheckContext<'a> {
    pub fn new(rig: &'a Fixture, options: &'a CheckOptions, survey: &'a Survey) -> Self {
        let known = Default::default();
        let nature = Default::default();
        let lasting = Default::default();
        Self {
            rig,
            options,
            survey,
            crew: options.crew(rig),
            known,
            nature,
            lasting,
        }
    }

    /// How a case is run.
    pub fn terms(&self) -> SessionOptions<'a> {
        let nature = self
            .nature
            .get()
            .and_then(|nature| nature.as_ref().ok().copied());
        SessionOptions {
            nature,
            ..self.survey.terms()
        }
    }

    /// Runs a rule, which may read the `earlier` transcripts, and returns its own with its result.
    pub fn run<T>(
        &self,
        earlier: &[&Transcript],
        rule: impl FnOnce(&RuleContext) -> T,
    ) -> (T, Vec<Transcript>) {
        self.run_in_lab(earlier, false, rule)
    }

    /// The same with line markers, on which no verdict may rest.
    pub fn run_following_lines<T>(&self, rule: impl FnOnce(&RuleContext) -> T) -> T {
        self.run_in_lab(&[], true, rule).0
    }

    fn run_in_lab<T>(
        &self,
        earlier: &[&Transcript],
        follows_lines: bool,
        rule: impl FnOnce(&RuleContext) -> T,
    ) -> (T, Vec<Transcript>) {
        let journal = Mutex::default();
        let result = rule(&RuleContext {
            metadata: &self.rig.metadata,
            parameters: &self.rig.settings.parameters,
            survey: self.survey,
            options: self.options,
            earlier,
            follows_lines,
            bench: self,
            journal: &journal,
            attempts: Mutex::default(),
        });
        (
            result,
            journal.into_inner().unwrap_or_else(PoisonError::into_inner),
        )
    }
}

pub struct RuleContext<'a> {
    pub metadata: &'a Metadata,
    /// As the user gave them.
    pub parameters: &'a BTreeMap<String, String>,
    pub survey: &'a Survey,
    pub options: &'a CheckOptions,
    /// The transcripts of the survey and of the rules that are done.
    pub earlier: &'a [&'a Transcript],
    follows_lines: bool,
    bench: &'a CheckContext<'a>,
    journal: &'a Mutex<Vec<Transcript>>,
    attempts: Mutex<Attempts>,
}

impl<'a> RuleContext<'a> {
    /// A fresh case in the given state. A rule has one open at a time in each of its threads.
    pub fn case(&self, state: State) -> RuleResult<Case<'_>> {
        self.traced_case(state, Tracing::Commands)
    }

    pub fn troubled_case(&self, state: State) -> RuleResult<Case<'_>> {
        let mut case = self.case(state)?;
        case.expect_trouble();
        Ok(case)
    }

    pub fn traced_case(&self, state: State, tracing: Tracing) -> RuleResult<Case<'_>> {
        if state.is_promoted() {
            self.need_roles()?;
        }
        if state.is_failed() {
            self.need_crash()?;
        }
        let session = Session::open(
            self.bench.rig,
            SessionOptions {
                tracing,
                ..self.terms()
            },
        )?;
        let mut case = Case::new(session, self.survey, self.journal);
        case.reach(state).map(|()| case)
    }

    /// A case on a node that has not had the user's set-up.
    pub fn unprepared_case(&self) -> RuleResult<Case<'_>> {
        let session = Session::open(
            self.bench.rig,
            SessionOptions {
                is_unprepared: true,
                ..self.terms()
            },
        )?;
        Ok(Case::new(session, self.survey, self.journal))
    }

    fn terms(&self) -> SessionOptions<'a> {
        SessionOptions {
            follows_lines: self.follows_lines,
            ..self.bench.terms()
        }
    }

    pub fn given(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// The value in use, if it is known.
    pub fn value<'v>(&'v self, parameter: &'v Parameter) -> Option<&'v str> {
        self.given(&parameter.name).or(parameter.default.as_deref())
    }

    /// The text with the scratch directory in the place of `{dir}`.
    pub fn expand(&self, text: &str) -> String {
        self.bench.rig.expand(text)
    }

    /// The parameter that names this path.
    pub fn input_at(&self, path: &str) -> Option<&PathInput> {
        self.survey
            .paths
            .iter()
            .find(|input| self.expand(&input.path) == path)
    }

    pub fn agent_path(&self) -> &Path {
        &self.bench.rig.agent.path
    }

    /// The file that an interpreter's complaints name.
    pub fn agent_source(&self) -> &Path {
        &self.bench.rig.agent.source
    }

    pub fn secrets(&self) -> Secrets {
        self.bench.rig.settings.secrets()
    }

    pub fn resource_name(&self) -> &str {
        self.bench.rig.settings.instance()
    }

    /// How many scratch disks a case has.
    pub fn disks(&self) -> usize {
        self.bench.rig.facts().equipment.disks.len()
    }

    pub fn has_setup(&self) -> bool {
        self.bench.rig.settings.has_setup()
    }

    pub(super) fn has_data_commands(&self) -> bool {
        self.bench.rig.settings.data().is_some()
    }

    pub fn has_crash_command(&self) -> bool {
        self.bench.rig.settings.crash.is_some()
    }

    pub fn is_notified(&self) -> bool {
        self.survey.mode != CloneMode::Plain && self.metadata.advertises(&Action::Notify)
    }

    /// The failures that `judge` finds in earlier calls: for each action, the one that is quickest to show.
    pub fn watch(&self, judge: impl Fn(&Transcript, &Call) -> Option<Failure>) -> RuleResult {
        for (_, call) in self
            .earlier
            .iter()
            .flat_map(|transcript| transcript.calls())
        {
            self.note_attempt(&call.action, Fate::Passed);
        }
        self.watch_each(|transcript, call| {
            Vec::from_iter(judge(transcript, call).map(|it| Failure {
                varied: vec![call.action.to_string()],
                ..it
            }))
        })
    }

    /// The same, for failures that say themselves what tells them apart.
    pub fn watch_each(&self, judge: impl Fn(&Transcript, &Call) -> Vec<Failure>) -> RuleResult {
        let effort = |it: &Failure| {
            (
                it.level,
                it.transcript.wordless_from.is_some(),
                it.transcript.entries.len(),
                it.message.clone(),
            )
        };
        let mut found: BTreeMap<(Vec<String>, Option<String>), Failure> = BTreeMap::new();
        let judgeable = |it: &&'a Transcript| {
            it.calls()
                .take_while(|(_, call)| call.beyond_stand_ins().is_none())
        };
        for (transcript, (at, call)) in self
            .earlier
            .iter()
            .flat_map(|it| judgeable(it).map(move |call| (it, call)))
        {
            for failure in judge(transcript, call).into_iter().map(|it| it.up_to(at)) {
                let place = (failure.varied.clone(), failure.site.clone());
                if found
                    .get(&place)
                    .is_none_or(|known| effort(&failure) < effort(known))
                {
                    found.insert(place, failure);
                }
            }
        }
        let mut found = Vec::from_iter(found.into_values());
        found.sort_by_cached_key(effort);
        let gap = self
            .earlier
            .iter()
            .flat_map(|it| it.calls())
            .find_map(|(_, call)| call.beyond_stand_ins());
        NotPassed::gravest(
            found
                .into_iter()
                .map(|it| Err(it.into()))
                .chain([gap.map_or(Ok(()), |why| Err(NotPassed::Unjudged(why)))]),
        )
    }

    /// Judges each variation in a thread of its own. Its name becomes part of a failure's id.
    pub fn each<T: Send + Display>(
        &self,
        items: impl IntoIterator<Item = T>,
        judge: impl Fn(T) -> RuleResult + Sync,
    ) -> RuleResult {
        NotPassed::gravest(self.map(items, |item| {
            let name = item.to_string();
            self.variation(name, judge(item))
        })?)
    }

    /// Takes the result of one variation. Its name becomes part of a failure's id.
    pub fn variation(&self, name: impl Display, judged: RuleResult) -> RuleResult {
        self.note_attempt(&name, Fate::of(&judged));
        judged.about(name)
    }

    pub fn note_attempt(&self, name: impl Display, fate: Fate) {
        self.attempts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .note(name.to_string(), fate);
    }

    pub(super) fn attempts(&self) -> Attempts {
        self.attempts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Whether a more basic rule has reported the very same.
    pub fn is_known(&self, failure: &Failure) -> bool {
        self.bench
            .known
            .get()
            .is_some_and(|known| known.iter().any(|other| failure.repeats(other)))
    }

    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> RuleResult<Vec<R>> {
        Ok(self.bench.crew.map(items, work)?)
    }

    /// Takes one case through every healthy state, and judges it in each. After a failure it takes a fresh one.
    pub fn in_every_state(&self, judge: impl Fn(&mut Case, State) -> RuleResult) -> RuleResult {
        let mut results = Vec::new();
        let mut case = self.case(State::Stopped)?;
        for state in [State::Stopped]
            .into_iter()
            .chain(self.survey.active_states())
        {
            if results.last().is_some_and(RuleResult::is_err) {
                drop(case);
                case = self.case(State::Stopped)?;
            }
            let judged = case.reach(state).and_then(|()| judge(&mut case, state));
            let can_go_on = matches!(judged, Ok(()) | Err(NotPassed::Failed(_)));
            results.push(self.variation(state, judged));
            if !can_go_on {
                break;
            }
        }
        NotPassed::gravest(results)
    }

    pub fn need_roles(&self) -> RuleResult {
        match self.survey.mode {
            CloneMode::Promotable => Ok(()),
            _ if self.metadata.has_roles() => {
                NotPassed::inapplicable("it is checked as a resource without roles")
            }
            _ => NotPassed::inapplicable("it has no roles"),
        }
    }

    pub fn need_action(&self, action: &Action) -> RuleResult {
        if self.metadata.advertises(action) {
            Ok(())
        } else {
            NotPassed::inapplicable(format!("it does not advertise {action}"))
        }
    }

    pub fn is_confined(&self) -> bool {
        self.bench.rig.facts().confined
    }

    pub fn need_sandbox(&self) -> RuleResult {
        if self.is_confined() {
            Ok(())
        } else {
            NotPassed::left_out("it is not safe outside the sandbox")
        }
    }

    fn nature(&self) -> RuleResult<ResourceKind> {
        let terms = SessionOptions {
            tracing: Tracing::Off,
            ..self.survey.terms()
        };
        self.bench
            .nature
            .get_or_init(|| Ok(discover_nature(self.bench.rig, terms)?))
            .clone()
    }

    pub fn need_crash(&self) -> RuleResult {
        if self.has_crash_command() || self.nature()? != ResourceKind::Unknown {
            return Ok(());
        }
        NotPassed::left_out(
            "the resource has nothing on the host whose loss it notices; --crash COMMAND says how to break it",
        )
    }

    pub fn need_processes(&self) -> RuleResult {
        if self.nature()? == ResourceKind::Processes {
            Ok(())
        } else {
            NotPassed::inapplicable("the resource has no lasting process")
        }
    }

    /// Those of the processes after a call that are of a kind that stays, unlike the `sleep` of a shell loop.
    ///
    /// No case may be open in this thread.
    pub fn lasting(&self, call: &Call, processes: &[Process]) -> RuleResult<Vec<Process>> {
        self.lasting_by(processes, |kind, process| {
            kind == call.steady(&process.command)
        })
    }

    /// The same where the parameters, and so the arguments, may be others.
    pub fn of_lasting_programs(&self, processes: &[Process]) -> RuleResult<Vec<Process>> {
        let program = |command: &str| {
            Path::new(command.split([' ', ':']).next()?)
                .file_name()
                .map(ToOwned::to_owned)
        };
        self.lasting_by(processes, |kind, process| {
            program(kind) == program(&process.command)
        })
    }

    fn lasting_by(
        &self,
        processes: &[Process],
        is_of: impl Fn(&str, &Process) -> bool,
    ) -> RuleResult<Vec<Process>> {
        if processes.is_empty() || !self.survey.runs {
            return Ok(Vec::new());
        }
        let control = |lab: &RuleContext| -> RuleResult<Vec<String>> {
            let mut case = lab.case(State::Running)?;
            let mut seen = Vec::new();
            for state in lab.survey.active_states() {
                case.reach(state)?;
                seen.extend(case.machine.settled_service()?);
            }
            let last = case.call(Action::Monitor)?;
            let lasting = case.machine.lasting(&seen)?;
            Ok(lasting
                .iter()
                .map(|process| last.steady(&process.command))
                .collect())
        };
        let kinds = self
            .bench
            .lasting
            .get_or_init(|| self.bench.run(&[], control).0)
            .as_ref()
            .map_err(NotPassed::clone)?;
        Ok(processes
            .iter()
            .filter(|process| kinds.iter().any(|kind| is_of(kind, process)))
            .cloned()
            .collect())
    }

    /// Ends the case, and fails if a stop that succeeded left part of the service running.
    pub fn require_gone(&self, mut case: Case, stop: &Call) -> RuleResult {
        let left = case.machine.remaining(&stop.left)?;
        self.require_none_lasting(case, stop, &left)
    }

    /// The same for processes that were seen after the stop, and may have ended since.
    pub fn require_none_lasting(&self, case: Case, stop: &Call, left: &[Process]) -> RuleResult {
        let message = "stop reported success while processes of the resource were still running";
        let failure = case
            .failure(message, "no process is left", "")
            .blaming(stop);
        drop(case);
        match self.lasting(stop, left)? {
            left if left.is_empty() => Ok(()),
            left => Err(Failure {
                seen: name_processes(&left),
                ..failure
            }
            .causing(
                "Pacemaker takes the resource as stopped, and may start a second copy elsewhere",
            )
            .into()),
        }
    }
}
