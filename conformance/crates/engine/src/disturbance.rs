//! One change to what an agent is given or finds, with the steps that let it show.

use ocfkit_driver::Step;
use ocfkit_findings::Level;
use ocfkit_ocf::Op;

/// What an agent is entitled to make of a disturbance.
#[derive(Clone, Copy, PartialEq)]
pub enum Tolerance {
    /// It changes nothing that matters, so all must go as it does without it.
    Harmless,
    /// Another configuration, which the agent may refuse. If it starts, it must work.
    Alternative,
    /// No result is expected, as of a mistaken configuration. What the agent claims must still be true.
    Open,
    /// This node is unfit for the resource, so errors are in order.
    Unfit,
    /// What the resource depends on is not there yet, as on every node when a cluster starts.
    Premature,
    /// A command goes wrong, so the agent may not even be able to tell the state.
    Blinding,
}

impl Tolerance {
    /// Whether something is wrong with this node, and nothing with the configuration.
    pub fn is_local_fault(self) -> bool {
        matches!(self, Self::Unfit | Self::Premature | Self::Blinding)
    }
}

/// How likely a cluster is to meet it, and an agent to trip over it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Likely,
    Possible,
    /// Only `--deep` tries it.
    Remote,
}

#[derive(Clone)]
pub struct Disturbance {
    /// Its part of a failure's id.
    pub id: String,
    /// As in "without the link eth0".
    pub circumstances: String,
    pub kind: Tolerance,
    /// Values, the world or commands.
    pub family: &'static str,
    pub odds: Priority,
    /// No failure under it is graver than this.
    pub gravest: Level,
    pub moves: Vec<Step>,
    /// The names of foreign things that the agent may end or remove.
    pub fair_game: Vec<String>,
    /// A link of the resource's that it takes out of service.
    pub dead_link: Option<String>,
    /// Whether it hinders only the agent's own work, so that whatever the agent measures is as it was.
    pub hinders_only_agent: bool,
    /// Files that the witness must find even on a file system that the disturbance has mounted.
    pub watched: Vec<String>,
    /// Whether the user's set-up is left out altogether.
    pub is_unprepared: bool,
    /// Whether files read and idle time are traced too.
    pub is_followed: bool,
}

impl Disturbance {
    pub fn new(kind: Tolerance, id: impl Into<String>, circumstances: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            circumstances: circumstances.into(),
            kind,
            family: "",
            odds: Priority::Likely,
            gravest: Level::Should,
            moves: Vec::new(),
            fair_game: Vec::new(),
            dead_link: None,
            hinders_only_agent: kind == Tolerance::Blinding,
            watched: Vec::new(),
            is_unprepared: false,
            is_followed: false,
        }
    }

    pub fn then(mut self, moves: impl IntoIterator<Item = Step>) -> Self {
        self.moves.extend(moves);
        self
    }

    pub fn shell(self, command: impl Into<String>) -> Self {
        self.then([Step::Shell(command.into())])
    }

    pub fn set(self, name: &str, value: impl Into<String>) -> Self {
        self.then([Step::Set(name.into(), value.into())])
    }

    pub fn start(self) -> Self {
        self.then([Op::Start.into()])
    }

    /// What a node sees that does not run the resource.
    pub fn probe_and_stop(self) -> Self {
        self.then([Step::Probe, Op::Stop.into()])
    }

    pub fn monitor_and_stop(self) -> Self {
        self.then([Step::Monitor(None), Op::Stop.into()])
    }

    /// A life without roles.
    pub fn short_life(self) -> Self {
        self.then([Step::Probe]).start().monitor_and_stop()
    }

    /// The moves that bring it about, without the calls that then let it show.
    pub fn opening(&self) -> &[Step] {
        let lasts_one_move = self
            .moves
            .iter()
            .position(|made| matches!(made, Step::Sabotage(_)));
        let last_change =
            lasts_one_move.or(self.moves.iter().rposition(|made| made.action().is_none()));
        let is_all_calls = last_change.is_none() && !self.is_unprepared;
        &self.moves[..if is_all_calls {
            self.moves.len().saturating_sub(1)
        } else {
            last_change.map_or(0, |at| at + 1)
        }]
    }

    pub fn odds(self, odds: Priority) -> Self {
        Self {
            odds: odds.max(self.odds),
            ..self
        }
    }

    pub fn at_most(self, gravest: Level) -> Self {
        Self { gravest, ..self }
    }

    pub fn giving_up(mut self, name: impl Into<String>) -> Self {
        self.fair_game.push(name.into());
        self
    }

    pub fn followed(self) -> Self {
        Self {
            is_followed: true,
            ..self
        }
    }
}
