//! Applies the rules about metadata to many agents and XML files.

use anyhow::Result;
use ocfkit_driver::{MetadataCall, query_agents};
use ocfkit_findings::{Baseline, Selection, Subject};
use ocfkit_settings::{ReleaseSet, Settings};

use crate::rule::Rule;
use crate::rule_set::RuleSet;
use crate::targets::Targets;

impl RuleSet {
    pub fn lint(
        &self,
        targets: &Targets,
        settings: &Settings,
        releases: &ReleaseSet,
        selection: &Selection,
        baseline: Option<&Baseline>,
    ) -> Result<Vec<Subject>> {
        releases.judge_each(settings, selection, |settings, selection| {
            self.lint_for_one_release(targets, &settings, &selection, baseline)
        })
    }

    fn lint_for_one_release(
        &self,
        targets: &Targets,
        settings: &Settings,
        selection: &Selection,
        baseline: Option<&Baseline>,
    ) -> Result<Vec<Subject>> {
        let mut subjects = query_agents(&targets.agents, settings, |agent, call| {
            let mut subject = self.lint_one(agent.name(), call, selection, baseline);
            subject.notes.extend(agent.note_on_libraries());
            subject
        })?;
        let is_only_target = targets.agents.is_empty() && targets.documents.len() == 1;
        for name in &targets.documents {
            match MetadataCall::read_file(name.as_ref()) {
                Err(error) if is_only_target => return Err(error),
                call => subjects.push(self.lint_one(name.clone(), call, selection, baseline)),
            }
        }
        subjects.extend_from_slice(&targets.unusable);
        Ok(subjects)
    }

    fn lint_one(
        &self,
        name: String,
        call: Result<MetadataCall>,
        selection: &Selection,
        baseline: Option<&Baseline>,
    ) -> Subject {
        let mut call = match call {
            Ok(call) => call,
            Err(error) => return Subject::from_error(name, error),
        };
        call.baseline_interface = baseline.and_then(|baseline| baseline.interface(&name));
        let rules: Vec<&Rule> = self.rules().filter(|rule| rule.is_lint()).collect();
        let mut subject = self.judge_metadata(name, &call, &rules, selection);
        selection.apply(&mut subject);
        subject
    }
}
