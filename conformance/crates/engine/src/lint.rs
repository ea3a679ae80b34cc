//! Applies the rules about metadata to agents and XML files.

use anyhow::Result;
use ocfkit_driver::{MetadataCall, describe_all};
use ocfkit_findings::{Baseline, Selection, Subject};
use ocfkit_settings::{ReleaseSet, Settings};

use crate::{Targets, description, rules};

pub fn lint(
    targets: &Targets,
    settings: &Settings,
    chosen: &ReleaseSet,
    selection: &Selection,
    baseline: Option<&Baseline>,
) -> Result<Vec<Subject>> {
    chosen.judge(settings, selection, |settings, selection| {
        lint_for_one(targets, &settings, &selection, baseline)
    })
}

fn lint_for_one(
    targets: &Targets,
    settings: &Settings,
    selection: &Selection,
    baseline: Option<&Baseline>,
) -> Result<Vec<Subject>> {
    let rules: Vec<_> = rules::all().filter(|rule| rule.is_lint()).collect();
    let judge = |name: String, description: Result<MetadataCall>| match description {
        Ok(description) => {
            let earlier = baseline.and_then(|baseline| baseline.interface(&name));
            let mut subject = description::judge(
                name,
                &MetadataCall {
                    earlier,
                    ..description
                },
                &rules,
                selection,
            );
            selection.apply(&mut subject);
            subject
        }
        Err(error) => Subject::hindered(name, error),
    };
    let mut subjects = describe_all(&targets.agents, settings, |agent, description| {
        let mut subject = judge(agent.name(), description);
        subject.notes.extend(agent.note_on_libraries());
        subject
    })?;
    let is_alone = targets.agents.is_empty() && targets.documents.len() == 1;
    for name in &targets.documents {
        match MetadataCall::of_file(name.as_ref()) {
            Err(error) if is_alone => return Err(error),
            description => subjects.push(judge(name.clone(), description)),
        }
    }
    subjects.extend(targets.unusable.iter().cloned());
    Ok(subjects)
}
