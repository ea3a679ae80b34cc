//! An agent's metadata, with how the call for it went.

use super::Agent;
use crate::finding::{Declared, Document, Interface};
use crate::metadata::{MAX_BYTES, Metadata};
use crate::ocf::Code;
use crate::sandbox::{Ending, Outcome};
use crate::text::{printable, shorten};
use crate::xml::Flaw;

pub struct Description {
    pub document: Document,
    pub metadata: Result<Metadata, Flaw>,
    /// How the call went wrong, if there was one and it did.
    pub call_failure: Option<String>,
    /// What the call wrote besides the document.
    pub stderr: String,
    /// How it went wrong without root, if it works with root.
    pub needs_root: Option<String>,
    /// Whether it was asked for by an ordinary user.
    pub tried_unprivileged: bool,
    /// What the baseline records.
    pub earlier: Option<Interface>,
}

impl Description {
    pub fn of_file(name: String, text: String) -> Self {
        let metadata = Metadata::parse(&text);
        Self {
            document: Document::new(name, text, false),
            metadata,
            call_failure: None,
            stderr: String::new(),
            needs_root: None,
            tried_unprivileged: false,
            earlier: None,
        }
    }

    /// Asks without root if that is possible, as Pacemaker does, and with root if that fails.
    pub fn of_agent(
        agent: &Agent,
        many_users: bool,
        mut describe: impl FnMut(bool) -> anyhow::Result<Outcome>,
    ) -> anyhow::Result<Self> {
        let outcome = describe(many_users)?;
        let ended_by_itself = !matches!(outcome.ending, Ending::TimedOut | Ending::Flooded);
        let first = Self { tried_unprivileged: many_users, ..Self::of_call(agent, outcome) };
        if let Some(trouble) = first.trouble().filter(|_| many_users && ended_by_itself) {
            return Ok(Some(Self::of_call(agent, describe(false)?))
                .filter(|second| second.trouble().is_none())
                .map_or(first, |second| Self { needs_root: Some(trouble), tried_unprivileged: true, ..second }));
        }
        Ok(first)
    }

    pub fn of_call(agent: &Agent, outcome: Outcome) -> Self {
        let call_failure = match outcome.ending {
            Ending::Exited(0) if outcome.truncated && outcome.stdout.len() >= MAX_BYTES => {
                Some(format!("wrote more than the limit of {} MiB", MAX_BYTES >> 20))
            }
            Ending::Exited(0) => None,
            Ending::Exited(code) => Some(format!("gave {}", Code(code))),
            Ending::Signalled(signal) => Some(format!("died by signal {signal}")),
            Ending::TimedOut => Some(format!("gave no answer within {}s", outcome.elapsed.as_secs())),
            Ending::Flooded | Ending::Interrupted => Some("wrote without end, and was killed".into()),
            Ending::NotStarted(reason) => Some(format!("could not be run: {reason}{}", agent.launch_hint())),
        };
        let metadata = Metadata::parse(&outcome.stdout);
        let document = Document::new(agent.path.to_string_lossy().into(), outcome.stdout, true);
        Self {
            document,
            metadata,
            call_failure,
            stderr: outcome.stderr,
            needs_root: None,
            tried_unprivileged: false,
            earlier: None,
        }
    }

    /// Why there is no metadata to be had from this.
    pub fn trouble(&self) -> Option<String> {
        let unreadable = || self.metadata.as_ref().err().map(|flaw| format!("printed no usable XML: {}", flaw.message));
        let said = self
            .stderr
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map(|line| format!(", saying: {}", shorten(&printable(line), 160)));
        Some(format!("meta-data {}{}", self.call_failure.clone().or_else(unreadable)?, said.unwrap_or_default()))
    }

    pub fn usable(&self) -> Option<&Metadata> {
        self.metadata.as_ref().ok().filter(|_| self.call_failure.is_none())
    }

    pub fn interface(&self) -> Option<Interface> {
        let metadata = self.usable()?;
        let declare = |it: &crate::metadata::Parameter| {
            let default = it
                .default
                .clone()
                .map(|default| if it.is_secret() { crate::finding::secrets::MASK.into() } else { default });
            (
                it.name.clone(),
                Declared { kind: it.kind.clone(), required: it.required, default, options: it.options.clone() },
            )
        };
        let actions: std::collections::BTreeSet<String> =
            metadata.actions.iter().map(|action| action.name.clone()).collect();
        Some(Interface {
            parameters: metadata.parameters.iter().map(declare).collect(),
            actions: actions.into_iter().collect(),
        })
    }
}
