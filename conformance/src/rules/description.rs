//! Applies the rules that need nothing but an agent's metadata.

use super::metadata::{compatible, quiet, unprivileged, well_formed};
use super::{Check, Rule};
use crate::driver::Description;
use crate::finding::{Finding, Step, Subject};
use crate::ocf;
use crate::text::{printable, shorten};
use crate::xml::Flaw;

/// The results of a rule that needs only this; `None` for any other rule.
pub fn judge(description: &Description, rule: &Rule) -> Option<Vec<Finding>> {
    let is_first = rule.info.name == well_formed::RULE.info.name;
    let flaws = match (&rule.check, description.usable()) {
        (Check::Description(check), metadata) if is_first || metadata.is_some() => check(description),
        (Check::Description(_) | Check::Document(_) | Check::AnyDocument(_), None) => {
            return Some(vec![rule.info.skip("there is no metadata to go by")]);
        }
        (Check::Document(_), Some(metadata)) if metadata.is_fence_agent() => {
            return Some(vec![rule.info.inapplicable("it is a fence agent")]);
        }
        (Check::Document(check) | Check::AnyDocument(check), Some(metadata)) => check(metadata),
        _ => return None,
    };
    let is = |other: &Rule| rule.info.name == other.info.name;
    if is(&compatible::RULE) && description.earlier.is_none() {
        return Some(vec![rule.info.inapplicable("there is no baseline to compare with")]);
    } else if (is(&unprivileged::RULE) || is(&quiet::RULE)) && !description.document.generated {
        return Some(vec![rule.info.inapplicable("it is a file, not a program")]);
    } else if is(&unprivileged::RULE) && !description.tried_unprivileged {
        return Some(vec![rule.info.skip("no other user can run the agent here")]);
    }
    // A flaw at no place concerns the call rather than the document.
    let placed: Vec<bool> = flaws.iter().map(|flaw| flaw.span != Flaw::NOWHERE).collect();
    let mut findings = rule.info.judge(flaws, &description.document);
    for (finding, _) in findings.iter_mut().zip(placed).filter(|(_, placed)| !placed) {
        finding.place = None;
        finding.key.clear();
    }
    if let (true, Some(failure), Some(finding)) = (is_first, &description.call_failure, findings.first_mut()) {
        let lines = description.document.text.lines().take(3).chain(description.stderr.lines().take(5));
        let output = lines.map(|line| shorten(&printable(line), 200)).collect::<Vec<_>>().join("\n");
        finding.calls = vec![Step {
            action: "meta-data".into(),
            result: failure.trim_start_matches("gave ").into(),
            output,
            ..Step::default()
        }];
        finding.consequence = Some(format!("Pacemaker {}", ocf::reaction::to("meta-data", None, ocf::State::Stopped)));
    }
    Some(findings)
}

/// Applies the rules about metadata.
pub fn lint(name: String, description: &Description) -> Subject {
    let results = super::all().filter_map(|rule| judge(description, rule)).flatten().collect();
    Subject {
        results,
        interface: description.interface(),
        file: Some(description.document.file.clone()),
        ..Subject::named(name)
    }
}
