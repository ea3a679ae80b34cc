//! An agent's metadata, with how the call for it went.

use std::path::Path;

use ocfkit_discovery::Agent;
use ocfkit_findings::{AgentInterface, DeclaredParameter};
use ocfkit_ocf::Code;
use ocfkit_ocf::metadata::{MAX_BYTES, Metadata};
use ocfkit_sandbox::{ExecResult, Termination};
use ocfkit_source::document::{Document, Flaw};
use ocfkit_source::text::{printable, shorten};
use ocfkit_source::{files, xml};

pub struct MetadataCall {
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
    /// Whether the call failed for lack of something that building or installing a source tree would bring.
    pub lacks_dependency: bool,
    /// What the baseline records.
    pub earlier: Option<AgentInterface>,
}

impl MetadataCall {
    fn of_bytes(file: &Path, bytes: &[u8]) -> Self {
        let (document, garbled) = xml::decode(file.to_string_lossy().into(), bytes);
        let metadata = garbled.map_or_else(|| Metadata::parse(&document.text), Err);
        Self {
            document,
            metadata,
            call_failure: None,
            stderr: String::new(),
            needs_root: None,
            tried_unprivileged: false,
            lacks_dependency: false,
            earlier: None,
        }
    }

    pub fn of_file(path: &Path) -> anyhow::Result<Self> {
        Ok(Self::of_bytes(path, &files::read(path, MAX_BYTES)?))
    }

    pub fn of_call(agent: &Agent, outcome: ExecResult, is_confined: bool) -> Self {
        let was_started = !matches!(outcome.ending, Termination::NotStarted(_));
        let call_failure = match outcome.ending {
            Termination::Exited(0) if outcome.truncated && outcome.stdout.len() >= MAX_BYTES => {
                Some(format!(
                    "wrote more than the limit of {} MiB",
                    MAX_BYTES >> 20
                ))
            }
            Termination::Exited(0) => None,
            Termination::Exited(code) => Some(format!("gave {}", Code(code))),
            Termination::Signalled(signal) => Some(format!("died by signal {signal}")),
            Termination::TimedOut => Some(format!(
                "gave no answer within {}s",
                outcome.elapsed.as_secs()
            )),
            Termination::Flooded | Termination::Interrupted => {
                Some("wrote without end, and was killed".into())
            }
            Termination::NotStarted(reason) => {
                Some(format!("could not be run: {reason}{}", agent.launch_hint()))
            }
        };
        let mut description = Self::of_bytes(&agent.source, &outcome.stdout);
        description.document.generated = true;
        let lacks_dependency = agent.may_lack_files(is_confined)
            && !agent.has_garbled_first_line()
            && !description.document.text.contains("<resource-agent")
            && (!was_started || ocfkit_discovery::is_unmet_dependency(&outcome.stderr));
        Self {
            call_failure,
            lacks_dependency,
            stderr: agent.unstage(&outcome.stderr),
            ..description
        }
    }

    /// Why there is no metadata to be had from this.
    pub fn trouble(&self) -> Option<String> {
        let unreadable = || {
            self.metadata
                .as_ref()
                .err()
                .map(|flaw| format!("printed no usable XML: {}", flaw.message))
        };
        let last = self.stderr.lines().rfind(|line| !line.trim().is_empty());
        let said = last.map(|line| format!(", saying: {}", shorten(&printable(line), 160)));
        Some(format!(
            "meta-data {}{}",
            self.call_failure.clone().or_else(unreadable)?,
            said.unwrap_or_default()
        ))
    }

    pub fn usable(&self) -> Option<&Metadata> {
        self.metadata
            .as_ref()
            .ok()
            .filter(|_| self.call_failure.is_none())
    }

    pub fn interface(&self) -> Option<AgentInterface> {
        let metadata = self.usable()?;
        let declare = |it: &ocfkit_ocf::metadata::Parameter| {
            let default = it.default.clone().map(|default| {
                if it.is_secret() {
                    ocfkit_ocf::secrets::MASK.into()
                } else {
                    default
                }
            });
            (
                it.name.clone(),
                DeclaredParameter {
                    kind: it.kind.clone(),
                    required: it.required,
                    default,
                    options: it.options.clone(),
                },
            )
        };
        let actions: std::collections::BTreeSet<String> = metadata
            .actions
            .iter()
            .map(|action| action.name.to_string())
            .collect();
        Some(AgentInterface {
            parameters: metadata.parameters.iter().map(declare).collect(),
            actions: actions.into_iter().collect(),
        })
    }
}
