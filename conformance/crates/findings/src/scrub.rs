//! Takes the secrets out of a subject's results, before any report or file sees them.

use ocfkit_ocf::secrets::Secrets;
use ocfkit_source::document::SourceLocation;

use crate::{AgentInterface, Finding, ReportedStep, Subject, without_twin_number};

/// Masks secrets in results.
pub struct Scrubber<'a>(pub &'a Secrets);

impl Scrubber<'_> {
    pub fn scrub(&self, subject: &mut Subject) {
        subject.secrets = self.0.clone();
        let interface = subject.interface.as_ref();
        self.scrub_findings(&mut subject.results, interface);
        for id in &mut subject.disturbances {
            *id = self.mask_id(id, interface);
        }
        self.mask_each(&mut subject.notes);
        self.mask_each(&mut subject.mocked);
        self.mask_each(subject.timeline.iter_mut().map(|event| &mut event.text));
        self.mask_each(
            subject
                .matrix
                .iter_mut()
                .flat_map(|cell| &mut cell.explanation),
        );
        if let Some(obstacle) = &mut subject.obstacle {
            self.mask_each([&mut obstacle.message]);
            self.scrub_evidence(&mut obstacle.calls, &mut obstacle.place);
        }
    }

    pub(super) fn scrub_findings(
        &self,
        findings: &mut [Finding],
        interface: Option<&AgentInterface>,
    ) {
        for finding in findings {
            for id in [&mut finding.id].into_iter().chain(&mut finding.like) {
                *id = self.mask_id(id, interface);
            }
            self.mask_each([&mut finding.message, &mut finding.key]);
            let Finding {
                site,
                expected,
                seen,
                consequence,
                repeat,
                ..
            } = finding;
            self.mask_each(
                [site, expected, seen, consequence, repeat]
                    .into_iter()
                    .flatten(),
            );
            self.scrub_evidence(&mut finding.calls, &mut finding.place);
            // Masked steps would not bring the failure back, so the test must go by its id.
            if finding.test.iter().any(|step| self.0.shows_in(step)) {
                finding.test.clear();
            }
        }
    }

    /// The names of rules and parameters are public, and a password that is one of them must not change ids.
    pub(super) fn mask_id(&self, id: &str, interface: Option<&AgentInterface>) -> String {
        let Some((rule, varied)) = id.split_once(':') else {
            return id.into();
        };
        let is_parameter =
            |word: &str| interface.is_some_and(|interface| interface.parameters.contains_key(word));
        let unnamed: Vec<&str> = without_twin_number(varied)
            .split(':')
            .filter(|it| !is_parameter(it))
            .collect();
        let unnamed = unnamed.join(":");
        let is_clean = self.0.mask_distinct(&unnamed) == unnamed;
        if is_clean {
            id.into()
        } else {
            format!("{rule}:{}", self.0.mask_distinct(varied))
        }
    }

    fn scrub_evidence(&self, steps: &mut [ReportedStep], place: &mut Option<SourceLocation>) {
        for step in steps {
            self.mask_each([&mut step.action, &mut step.output]);
            self.mask_each(&mut step.exit_reason);
        }
        self.mask_each(place.as_mut().map(|place| &mut place.excerpt));
    }

    fn mask_each<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            *text = self.0.mask(text);
        }
    }
}
