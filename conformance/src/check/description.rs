//! Applies the rules that need nothing but an agent's metadata.

use super::diagnostics;
use super::failure::{Halt, Judged};
use super::findings::unfailed;
use super::rule::{Check, Rule};
use crate::document::Flaw;
use crate::driver::Description;
use crate::finding::secrets::Secrets;
use crate::finding::{Finding, Hindrance, Selection, Step, Subject};
use crate::ocf::{self, Action, State};
use crate::text::{printable, shorten};

/// `None` for a rule that must drive the agent, and can.
fn flaws(description: &Description, rule: &Rule) -> Option<Judged<Vec<Flaw>>> {
    Some(match (&rule.check, description.usable()) {
        (Check::Call(check), _) => Ok(check(description)),
        (_, None) => Halt::blocked(&Action::MetaData, "there is no metadata to go by"),
        (Check::Description(check), _) => check(description),
        (Check::Document(_), Some(metadata)) if metadata.is_fence_agent() => Halt::inapplicable("it is a fence agent"),
        (Check::Document(check) | Check::AnyDocument(check), Some(metadata)) => Ok(check(metadata)),
        _ => return None,
    })
}

/// A subject with the results that the description settles.
pub fn judge(name: String, description: &Description, rules: &[&Rule], selection: &Selection) -> Subject {
    let judged: Vec<_> = rules.iter().filter_map(|rule| Some((rule.info(), flaws(description, rule)?))).collect();
    let is_reported =
        judged.iter().any(|(rule, it)| selection.runs(rule.name) && it.as_ref().is_ok_and(|it| !it.is_empty()));
    let mut results = Vec::new();
    for (rule, judged) in judged {
        match judged {
            Ok(flaws) if flaws.is_empty() => results.push(rule.pass()),
            Ok(flaws) => results
                .extend(flaws.into_iter().map(|it| with_call(rule.fail_at(it, &description.document), description))),
            Err(Halt::Blocked(..)) if !is_reported => {
                results.push(rule.unjudged(Hindrance::Subject.because(description.trouble().unwrap_or_default())))
            }
            Err(halt) => results.push(unfailed(&rule, &halt)),
        }
    }
    let (interface, file) = (description.interface(), Some(description.document.file.clone()));
    Subject { results, interface, file, ..Subject::named(name) }
}

fn with_call(finding: Finding, description: &Description) -> Finding {
    let Some(failure) = &description.call_failure else { return finding };
    let lines = description.document.text.lines().take(3).chain(description.stderr.lines().take(5));
    let output = lines.map(|line| shorten(&printable(line), 200)).collect::<Vec<_>>().join("\n");
    let (action, result) = (Action::MetaData.to_string(), failure.trim_start_matches("gave ").into());
    let consequence = Some(format!("Pacemaker {}", ocf::reaction::to(&Action::MetaData, None, State::Stopped)));
    let complaints = diagnostics::among(&description.stderr, description.document.file.as_ref());
    let place = complaints.iter().find_map(|it| it.place(&Secrets::among([]))).or(finding.place);
    Finding { place, calls: vec![Step { action, result, output, ..Step::default() }], consequence, ..finding }
}
