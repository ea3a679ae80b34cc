//! `ocfkit check --since`: checks an agent as it was and as it is, and compares the two.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use ocfkit_engine::Targets;
use ocfkit_findings::{Baseline, Finding, Level, Subject};
use ocfkit_rules::RULE_SET;
use ocfkit_suite::{SubjectConfig, Suite};

use super::checker::Checker;
use super::earlier_commit::EarlierCommit;

pub struct Comparer<'a> {
    pub checker: &'a Checker<'a>,
    pub commit: &'a EarlierCommit,
    pub suite: &'a Suite,
}

impl Comparer<'_> {
    /// The failures that the commit has too are marked as known.
    pub fn check(&self, config: &SubjectConfig) -> Result<Subject> {
        let agent = self.checker.find_agent(self.suite, config)?;
        self.commit.require_versioned(&agent)?;
        let Some(earlier_file) = self.commit.earlier_file(&agent.source) else {
            let mut subject = self.checker.check(self.suite, config)?;
            subject.notes.push(self.note_on_new_agent());
            return Ok(subject);
        };
        let earlier_config = SubjectConfig {
            name: Some(self.checker.subject_name(self.suite, config)?),
            agent: earlier_file.to_string_lossy().into(),
            // A test that fails must count, whatever it did then.
            tests: Vec::new(),
            ..config.clone()
        };
        let lines = self.commit.changed_lines(&agent.source)?;

        let mut earlier = self.check_version(&earlier_config, &lines.earlier, None)?;
        let mut subject = self.check_version(config, &lines.now, Some(&earlier))?;
        self.compare(&earlier, &mut subject);
        // The two searches take different ways, and a failure is new only if it was looked for.
        if subject
            .results
            .iter()
            .any(|finding| was_not_looked_for(finding, &earlier))
        {
            let mut wanted = subject.clone();
            wanted.results.extend(earlier.results);
            earlier = self.check_version(&earlier_config, &lines.earlier, Some(&wanted))?;
            self.compare(&earlier, &mut subject);
        }
        Ok(subject)
    }

    /// Tries again whatever has failed in `other`.
    fn check_version(
        &self,
        config: &SubjectConfig,
        changed_lines: &BTreeSet<usize>,
        other: Option<&Subject>,
    ) -> Result<Subject> {
        let baseline = other.map(|other| Baseline::from_subjects(vec![other.clone()]));
        let mut checker = Checker {
            baseline: baseline.as_ref(),
            ..self.checker.clone()
        };
        checker.options.changed_lines = changed_lines.clone();
        checker.check(self.suite, config)
    }

    /// The same for agents and documents that are only linted.
    pub fn compare_linted(&self, subjects: &mut [Subject]) -> Result<()> {
        for subject in subjects {
            let file = subject.file.clone().unwrap_or_default();
            let Some(earlier_file) = self.commit.earlier_file(Path::new(&file)) else {
                subject.notes.push(self.note_on_new_agent());
                continue;
            };
            let paths = [earlier_file.to_string_lossy().into_owned()];
            let targets = Targets::find(&paths, self.checker.ocf_root(self.suite), None)?;
            for mut earlier in self.checker.lint(self.suite, &targets)? {
                earlier.name = subject.name.clone();
                self.compare(&earlier, subject);
            }
        }
        Ok(())
    }

    fn compare(&self, earlier: &Subject, subject: &mut Subject) {
        let mut judged = vec![earlier.clone()];
        for waiver in &self.suite.waivers {
            waiver.mark(&mut judged);
        }
        judged.iter_mut().for_each(Subject::conclude);
        Baseline::from_subjects(judged).compare(subject);
        // The copy of the commit is gone by the time that anyone reads the report.
        for fixed in &mut subject.fixed {
            fixed.repeat_command = None;
            if let Some(location) = &mut fixed.location {
                location.file = self.commit.restore_paths(&location.file);
            }
        }
    }

    fn note_on_new_agent(&self) -> String {
        format!(
            "{} does not have it, so every failure is new",
            self.commit.revision
        )
    }
}

fn was_not_looked_for(finding: &Finding, earlier: &Subject) -> bool {
    let Some(rule) = RULE_SET.rule_of(&finding.rule) else {
        return false;
    };
    let is_tried = |disturbance: &String| {
        finding
            .id
            .as_str()
            .starts_with(&format!("{}:{disturbance}:", rule.name))
    };
    let is_disturbed = rule.is_invariant() && finding.id.parts().len() > 1;
    finding.counts_at(Level::Advice)
        && is_disturbed
        && !earlier.agent.disturbances.iter().any(is_tried)
}
