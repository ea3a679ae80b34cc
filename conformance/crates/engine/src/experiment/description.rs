//! What an experiment consists of, and how one is put together.

use std::fmt;

use ocfkit_driver::{Step, Transcript};
use ocfkit_findings::Level;
use ocfkit_ocf::Op;
use ocfkit_ocf::secrets::secrets_in;
use ocfkit_sandbox::Tracing;

/// What stands in a name between the experiments that it combines.
pub const COMBINED: char = '+';

/// What an agent is entitled to make of an experiment. This is all that an invariant knows of its
/// purpose.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Impact {
    /// It changes nothing that matters, so all must go as it does without it.
    Harmless,
    /// It is another configuration, which the agent may refuse. If the resource starts, it must
    /// work.
    MayRefuse,
    /// No result is expected, as of a mistaken configuration. What the agent claims must still be
    /// true.
    #[default]
    AnyResult,
    /// This node is unfit for the resource, so errors are in order.
    UnfitNode,
    /// What the resource depends on is not there yet, as on every node when a cluster starts.
    DependencyNotStarted,
    /// A command goes wrong, so the agent may not even be able to tell the state.
    BrokenCommand,
    /// The agent gets a false answer, and may believe it. No invariant judges this, only the rules
    /// about the conduct of calls.
    Misled,
}

impl Impact {
    /// Whether something is wrong with this node, and nothing with the configuration.
    pub fn is_local_fault(self) -> bool {
        matches!(
            self,
            Self::UnfitNode | Self::DependencyNotStarted | Self::BrokenCommand
        )
    }
}

/// How likely a cluster is to meet a disturbance, and an agent to trip over it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    High,
    /// Tried if the budget has room after all of high priority.
    Medium,
    /// Only `--deep` tries it.
    Low,
}

/// What a disturbance changes.
#[derive(Clone, Copy)]
pub enum DisturbanceTarget {
    /// The values of parameters.
    Values,
    /// The files, processes and network of the node.
    World,
    /// The commands that the agent calls.
    Commands,
}

impl DisturbanceTarget {
    pub fn name(self) -> &'static str {
        match self {
            Self::Values => "values",
            Self::World => "the world",
            Self::Commands => "commands",
        }
    }
}

/// Steps that change an agent's parameters or its world, and steps that call it.
///
/// A disturbance is an experiment that the invariants judge. Only they read the fields after
/// `skips_setup`.
#[derive(Clone)]
pub struct Experiment {
    /// Its part of a failure's id, as in `link:eth0:absent`. Users store it, so it never changes.
    pub name: String,
    /// What a failure's message begins with, as in "without the link eth0".
    pub circumstances: String,
    pub steps: Vec<Step>,
    /// Whether the user's set-up is left out altogether.
    pub skips_setup: bool,
    pub impact: Impact,
    pub priority: Priority,
    /// No failure under it is graver than this.
    pub gravest_level: Level,
    /// The names of processes, files and the like that are not the agent's, and that it may yet end
    /// or remove.
    pub may_harm: Vec<String>,
    /// A link of the resource's that it takes out of service.
    pub dead_link: Option<String>,
    /// Whether it hinders only the agent's own work, so that whatever the agent measures is as it
    /// was.
    pub hinders_only_agent: bool,
    /// Whether it only spells a value otherwise, so that the search does not build on it.
    pub is_only_a_spelling: bool,
    /// Whether what goes wrong is a service elsewhere, which mostly comes back by itself.
    pub is_remote_fault: bool,
    /// What must be traced in order to judge it.
    pub tracing: Tracing,
    /// The names of the experiments that it combines, if it does.
    pub(crate) parents: Vec<String>,
    /// The name of the configuration whose footprint it is judged by, unless that is the user's.
    pub(crate) branch: Option<String>,
    pub(crate) target: Option<DisturbanceTarget>,
    /// Files that the witness must find even on a file system that the steps have mounted.
    pub(crate) watched_files: Vec<String>,
}

impl Default for Experiment {
    fn default() -> Self {
        Self::new(Impact::default(), "", "")
    }
}

impl fmt::Display for Experiment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Experiment {
    pub fn new(impact: Impact, name: impl Into<String>, circumstances: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            circumstances: circumstances.into(),
            steps: Vec::new(),
            skips_setup: false,
            impact,
            priority: Priority::High,
            gravest_level: Level::Should,
            may_harm: Vec::new(),
            dead_link: None,
            hinders_only_agent: impact == Impact::BrokenCommand,
            is_only_a_spelling: false,
            is_remote_fault: false,
            tracing: Tracing::Off,
            parents: Vec::new(),
            branch: None,
            target: None,
            watched_files: Vec::new(),
        }
    }

    /// The experiment that does again what a transcript records.
    pub fn from_transcript(transcript: &Transcript) -> Self {
        Self {
            steps: transcript
                .steps_up_to(transcript.entries.len())
                .cloned()
                .collect(),
            skips_setup: transcript.skips_setup,
            ..Self::default()
        }
    }

    /// The same, unless a rule did something in between for which there is no step.
    pub fn from_replayable(transcript: &Transcript) -> Option<Self> {
        let is_replayable = transcript.run_arguments(transcript.entries.len()).is_some();
        is_replayable.then(|| Self::from_transcript(transcript))
    }

    pub fn step(mut self, step: impl Into<Step>) -> Self {
        self.steps.push(step.into());
        self
    }

    pub fn steps(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.steps.extend(steps);
        self
    }

    /// Runs a shell command in the sandbox. What it makes is not taken for the agent's.
    pub fn shell(self, command: impl Into<String>) -> Self {
        self.step(Step::Shell(command.into()))
    }

    pub fn set(self, parameter: &str, value: impl Into<String>) -> Self {
        self.step(Step::Set {
            name: parameter.into(),
            value: value.into(),
        })
    }

    pub fn unset(self, parameter: &str) -> Self {
        self.step(Step::Unset(parameter.into()))
    }

    pub fn probe(self) -> Self {
        self.step(Step::Probe)
    }

    pub fn start(self) -> Self {
        self.step(Op::Start)
    }

    pub fn monitor(self) -> Self {
        self.step(Step::Monitor(None))
    }

    pub fn stop(self) -> Self {
        self.step(Op::Stop)
    }

    /// Probe, start, monitor and stop.
    pub fn short_life_cycle(self) -> Self {
        self.probe().start().monitor().stop()
    }

    /// Lowers the priority. It never raises it.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority.max(self.priority);
        self
    }

    pub fn gravest_level(mut self, level: Level) -> Self {
        self.gravest_level = level;
        self
    }

    pub fn may_harm(mut self, name: impl Into<String>) -> Self {
        self.may_harm.push(name.into());
        self
    }

    pub fn only_a_spelling(mut self) -> Self {
        self.is_only_a_spelling = true;
        self
    }

    pub fn traced(mut self, tracing: Tracing) -> Self {
        self.tracing = tracing;
        self
    }

    /// Whether it is the life cycle without a disturbance, which all others are compared with.
    pub fn is_undisturbed(&self) -> bool {
        self.name.is_empty()
    }

    /// The first parameter that it sets or leaves out.
    pub fn varied_parameter(&self) -> Option<&str> {
        self.steps.iter().find_map(|step| match step {
            Step::Set { name, .. } | Step::Unset(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The values that it gives to parameters.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match step {
            Step::Set { value, .. } => Some(value.as_str()),
            _ => None,
        })
    }

    pub fn sets_a_value(&self) -> bool {
        self.values().next().is_some()
    }

    /// Only the tracer sees a secret on a command line.
    pub(crate) fn needed_tracing(&self) -> Tracing {
        let sets_secret = self.steps.iter().any(|step| match step {
            Step::Set { name, value } => !secrets_in(name, value).is_empty(),
            _ => false,
        });
        match self.tracing {
            Tracing::Off if sets_secret => Tracing::Commands,
            chosen => chosen,
        }
    }

    /// Its steps before the first call, if nothing but calls follow them and the agent may well work.
    /// Other experiments can then be played in this configuration.
    pub(crate) fn configuration(&self) -> Option<&[Step]> {
        let opening = self.opening_steps();
        let changes_setting =
            |step: &Step| matches!(step, Step::Set { .. } | Step::Unset(_) | Step::Clone(_));
        let is_only_opening = opening
            .iter()
            .all(|step| step.action().is_none() && !matches!(step, Step::Sabotage(_)));
        let may_work = self.impact == Impact::MayRefuse && !self.is_only_a_spelling;
        (may_work && is_only_opening && opening.iter().any(changes_setting)).then_some(opening)
    }

    /// Whether it sets this parameter, or leaves it out.
    pub(crate) fn varies(&self, parameter: &str) -> bool {
        self.steps.iter().any(
            |step| matches!(step, Step::Set { name, .. } | Step::Unset(name) if name == parameter),
        )
    }

    /// The same, played in the configuration of another.
    pub(crate) fn within(&self, outer: &Self) -> Self {
        let configuration = outer.configuration().unwrap_or_default();
        Self {
            name: format!("{outer}{COMBINED}{self}"),
            circumstances: format!("{} and {}", outer.circumstances, self.circumstances),
            steps: [configuration, &self.steps].concat(),
            gravest_level: self.gravest_level.max(outer.gravest_level),
            parents: vec![outer.name.clone(), self.name.clone()],
            ..self.clone()
        }
    }

    /// The steps that bring it about, without the calls that then let it show.
    pub(crate) fn opening_steps(&self) -> &[Step] {
        // A sabotage lasts for one step, so the first one is as far as it can go.
        let first_sabotage = self
            .steps
            .iter()
            .position(|step| matches!(step, Step::Sabotage(_)));
        let last_change = self.steps.iter().rposition(|step| step.action().is_none());
        let length = match first_sabotage.or(last_change) {
            Some(index) => index + 1,
            None if self.skips_setup => 0,
            None => self.steps.len().saturating_sub(1),
        };
        &self.steps[..length]
    }
}
