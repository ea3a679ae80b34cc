//! Takes the secrets out of a subject's results, before any report or file sees them.

use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::SourceLocation;

use crate::{AgentInterface, Finding, FindingId, ReportedStep, Subject};

/// Masks secrets in results.
pub struct Scrubber<'a> {
    secrets: &'a Secrets,
}

impl<'a> Scrubber<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets }
    }

    pub fn scrub(&self, subject: &mut Subject) {
        subject.secrets = self.secrets.clone();
        let interface = subject.agent.interface.as_ref();
        self.scrub_findings(&mut subject.results, interface);
        for id in &mut subject.agent.disturbances {
            *id = self.mask_id_text(id, interface);
        }
        self.mask_each(&mut subject.notes);
        self.mask_each(&mut subject.environment.mocked);
        for event in &mut subject.cluster.timeline {
            self.mask(&mut event.text);
        }
        for cell in &mut subject.agent.matrix {
            self.mask_each(&mut cell.explanation);
        }
        if let Some(obstacle) = &mut subject.obstacle {
            self.mask(&mut obstacle.message);
            self.scrub_evidence(&mut obstacle.calls, obstacle.location.as_mut());
        }
    }

    pub(crate) fn scrub_findings(
        &self,
        findings: &mut [Finding],
        interface: Option<&AgentInterface>,
    ) {
        for finding in findings {
            finding.id = self.mask_id(&finding.id, interface);
            if let Some(cause_id) = &mut finding.same_cause_as {
                *cause_id = self.mask_id(cause_id, interface);
            }
            self.mask(&mut finding.message);
            self.mask(&mut finding.key);
            self.mask_each(&mut finding.site);
            self.mask_each(&mut finding.expected);
            self.mask_each(&mut finding.seen);
            self.mask_each(&mut finding.consequence);
            self.mask_each(&mut finding.repeat_command);
            self.scrub_evidence(&mut finding.calls, finding.location.as_mut());
            // Masked steps would not bring the failure back, so the test must go by its id.
            if finding
                .test_steps
                .iter()
                .any(|step| self.secrets.shows_in(step))
            {
                finding.test_steps.clear();
            }
        }
    }

    /// The names of rules and parameters are public, so a password that equals one changes no id.
    fn mask_id(&self, id: &FindingId, interface: Option<&AgentInterface>) -> FindingId {
        let mut private_parts = id.parts();
        if private_parts.is_empty() {
            return id.clone();
        }
        let is_parameter =
            |part: &str| interface.is_some_and(|interface| interface.parameters.contains_key(part));

        private_parts.retain(|part| !is_parameter(part));
        let private_text = private_parts.join(":");
        if self.secrets.mask_distinct(&private_text) == private_text {
            return id.clone();
        }
        id.map_after_rule(|rest| self.secrets.mask_distinct(rest))
    }

    /// For a waiver's pattern or a disturbance's id, which are spelt like the id of a finding.
    pub(crate) fn mask_id_text(&self, text: &str, interface: Option<&AgentInterface>) -> String {
        self.mask_id(&FindingId::new(text), interface).to_string()
    }

    fn scrub_evidence(&self, steps: &mut [ReportedStep], location: Option<&mut SourceLocation>) {
        for step in steps {
            self.mask(&mut step.action);
            self.mask(&mut step.output);
            self.mask_each(&mut step.exit_reason);
        }
        if let Some(location) = location {
            self.mask(&mut location.excerpt);
        }
    }

    fn mask(&self, text: &mut String) {
        *text = self.secrets.mask(text);
    }

    fn mask_each<'t>(&self, texts: impl IntoIterator<Item = &'t mut String>) {
        for text in texts {
            self.mask(text);
        }
    }
}
