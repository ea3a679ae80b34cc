//! An agent's metadata, with how the call for it went.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use ocfkit_discovery::{Agent, is_unmet_dependency};
use ocfkit_findings::{AgentInterface, DeclaredParameter};
use ocfkit_ocf::Code;
use ocfkit_ocf::metadata::{MAX_BYTES, Metadata, Parameter};
use ocfkit_ocf::secrets::MASK;
use ocfkit_sandbox::{ExecResult, Termination};
use ocfkit_source::document::{Document, Flaw, TextOrigin};
use ocfkit_source::text::{printable, shorten};
use ocfkit_source::{files, xml};

use crate::agent_source::AgentSource;

/// The result of an agent's `meta-data` action, or the same read from a file.
pub struct MetadataCall {
    pub document: Document,
    pub metadata: Result<Metadata, Flaw>,
    /// How the call went wrong, if there was one and it did.
    pub call_failure: Option<String>,
    /// What the call wrote besides the document.
    pub stderr: String,
    /// How it went wrong without root, if it works with root.
    pub unprivileged_failure: Option<String>,
    /// Whether it was asked for by an ordinary user.
    pub tried_unprivileged: bool,
    /// Whether the call failed for lack of something that building or installing the agent's
    /// source tree would bring.
    pub lacks_dependency: bool,
    /// The agent's parameters and actions as the baseline records them.
    pub baseline_interface: Option<AgentInterface>,
    /// `None` for metadata in a file.
    agent: Option<Agent>,
    source: OnceLock<Option<AgentSource>>,
}

impl MetadataCall {
    fn parse(file: &Path, bytes: &[u8]) -> Self {
        let (document, encoding_error) = xml::decode(file.to_string_lossy().into(), bytes);
        let metadata = match encoding_error {
            Some(error) => Err(error),
            None => Metadata::parse(&document.text),
        };
        Self {
            document,
            metadata,
            call_failure: None,
            stderr: String::new(),
            unprivileged_failure: None,
            tried_unprivileged: false,
            lacks_dependency: false,
            baseline_interface: None,
            agent: None,
            source: OnceLock::new(),
        }
    }

    pub fn read_file(path: &Path) -> Result<Self> {
        let bytes = files::read(path, MAX_BYTES)?;
        Ok(Self::parse(path, &bytes))
    }

    pub(crate) fn from_execution(agent: &Agent, execution: &ExecResult, is_confined: bool) -> Self {
        let mut call = Self::parse(&agent.source, &execution.stdout);
        call.agent = Some(agent.clone());
        call.document.origin = TextOrigin::Generated;
        call.call_failure = describe_failure(agent, execution);
        call.stderr = agent.restore_source_paths(&execution.stderr);

        let was_started = !matches!(execution.termination, Termination::NotStarted(_));
        call.lacks_dependency = agent.may_lack_files(is_confined)
            && !agent.has_garbled_first_line()
            && !call.document.text.contains("<resource-agent")
            && (!was_started || is_unmet_dependency(&execution.stderr));
        call
    }

    /// The agent's text, if it is a shell or Python script.
    pub fn source(&self) -> Option<&AgentSource> {
        let read = || AgentSource::read(self.agent.as_ref()?);
        self.source.get_or_init(read).as_ref()
    }

    /// Why the call gave no usable metadata, if it did not.
    pub fn failure_message(&self) -> Option<String> {
        let mut message = match (&self.call_failure, &self.metadata) {
            (Some(failure), _) => format!("meta-data {failure}"),
            (None, Err(flaw)) => format!("meta-data printed no usable XML: {}", flaw.message),
            (None, Ok(_)) => return None,
        };
        if let Some(last_line) = self.stderr.lines().rfind(|line| !line.trim().is_empty()) {
            message += &format!(", saying: {}", shorten(&printable(last_line), 160));
        }
        Some(message)
    }

    /// The metadata, if the call succeeded and its output could be parsed.
    pub fn usable_metadata(&self) -> Option<&Metadata> {
        if self.call_failure.is_some() {
            return None;
        }
        self.metadata.as_ref().ok()
    }

    /// The agent's parameters and actions, for a later run to compare with.
    pub fn interface(&self) -> Option<AgentInterface> {
        let metadata = self.usable_metadata()?;
        let parameters = metadata
            .parameters
            .iter()
            .map(|parameter| (parameter.name.clone(), to_declared(parameter)));
        let actions: BTreeSet<String> = metadata
            .actions
            .iter()
            .map(|action| action.name.to_string())
            .collect();
        Some(AgentInterface {
            parameters: parameters.collect(),
            actions: actions.into_iter().collect(),
        })
    }
}

fn describe_failure(agent: &Agent, execution: &ExecResult) -> Option<String> {
    let is_too_long = execution.truncated && execution.stdout.len() >= MAX_BYTES;
    let failure = match &execution.termination {
        Termination::Exited(0) if is_too_long => {
            format!("wrote more than the limit of {} MiB", MAX_BYTES >> 20)
        }
        Termination::Exited(0) => return None,
        Termination::Exited(code) => format!("gave {}", Code(*code)),
        Termination::Signalled(signal) => format!("died by signal {signal}"),
        Termination::TimedOut => format!("gave no answer within {}s", execution.elapsed.as_secs()),
        Termination::Flooded | Termination::Interrupted => {
            "wrote without end, and was killed".into()
        }
        Termination::NotStarted(reason) => {
            format!("could not be run: {reason}{}", agent.launch_hint())
        }
    };
    Some(failure)
}

fn to_declared(parameter: &Parameter) -> DeclaredParameter {
    let default = match &parameter.default {
        Some(_) if parameter.is_secret() => Some(MASK.into()),
        default => default.clone(),
    };
    DeclaredParameter {
        value_type: parameter.value_type.clone(),
        required: parameter.required,
        default,
        options: parameter.options.clone(),
    }
}
