//! Turns the findings of the stories' steps into one for each story.

use ocfkit_findings::{Finding, FindingId, Outcome, Subject};

use crate::rules::{FOUND_STOPPED, REJOIN, START, STEP_RULE, STORY_RULES};

/// `why_inapplicable` is the reason given for a story that had no steps.
pub fn group_by_story(subject: &mut Subject, why_inapplicable: &str) {
    let (steps, others): (Vec<Finding>, Vec<Finding>) = subject
        .results
        .drain(..)
        .partition(|finding| finding.rule == STEP_RULE.name);
    let mut findings = merge_steps(steps);
    for finding in &findings {
        if finding.rule == FOUND_STOPPED.name && finding.outcome == Outcome::Pass {
            let calls = &finding.message;
            let note = format!("with the promoted instance found stopped, {calls}");
            subject.notes.push(note);
        }
    }
    for story in &STORY_RULES {
        if findings.iter().any(|finding| finding.rule == story.name) {
            continue;
        }
        findings.push(if story.name == REJOIN.name {
            story.skip("no node was lost")
        } else {
            story.inapplicable(why_inapplicable)
        });
    }
    findings.extend(others);

    let has_blocked = findings
        .iter()
        .any(|finding| !finding.blocked_by.is_empty());
    subject.results = findings;
    // The skipped findings must name the story that failed, not its step.
    if has_blocked {
        subject.blame_skips_on_failures();
    }
}

/// A story takes the finding of its first step, unless that passed and a later one did not.
fn merge_steps(steps: Vec<Finding>) -> Vec<Finding> {
    let mut merged: Vec<Finding> = Vec::new();
    let mut story = START.name;
    for step in steps {
        // A step without a title belongs to the story before it.
        let titled_story = STORY_RULES.iter().find(|rule| rule.name == step.key);
        if let Some(rule) = titled_story {
            story = rule.name;
        }
        let finding = into_story_finding(step, story);
        let Some(earlier) = merged.last_mut().filter(|last| last.rule == story) else {
            merged.push(finding);
            continue;
        };
        // It does not count against a story that its untitled clean-up step was skipped.
        let counts = titled_story.is_some()
            || finding.outcome == Outcome::Fail
            || finding.unjudged.is_some();
        if earlier.outcome == Outcome::Pass && finding.outcome != Outcome::Pass && counts {
            *earlier = finding;
        }
    }
    merged
}

fn into_story_finding(step: Finding, story: &str) -> Finding {
    let title = format!("{}: ", step.key);
    let message = step.message.strip_prefix(&title).unwrap_or(&step.message);
    Finding {
        id: FindingId::new(story),
        rule: story.into(),
        key: String::new(),
        location: None,
        message: message.to_owned(),
        ..step
    }
}
