//! Looks for one failure again, by its id, with no more work than that takes.

use std::sync::atomic::{AtomicUsize, Ordering};

use ocfkit_driver::{MetadataCall, Transcript};
use ocfkit_findings::{Finding, Outcome, Selection, UnjudgedCause, without_twin_number};
use ocfkit_ocf::Action;
use ocfkit_source::text::{list, matches, misspelt};

use crate::attempts::{Attempts, Fate};
use crate::campaign::{Campaign, Planner};
use crate::disturbance::Disturbance;
use crate::failure::{Failure, NotPassed, RuleResult};
use crate::findings::id_of;
use crate::lab::{CheckContext, RuleContext};
use crate::rule::{Check, Rule};
use crate::{description, findings, lines, rules};

pub struct Recheck<'a> {
    pub bench: &'a CheckContext<'a>,
    pub description: &'a MetadataCall,
    pub planner: &'a Planner,
}

/// The rule that an id begins with.
pub fn rule_of(id: &str) -> Option<&'static Rule> {
    rules::all().find(|rule| Some(rule.name) == id.split([':', '#']).next())
}

fn begins_with(id: &str, wanted: &str) -> bool {
    let wanted = without_twin_number(wanted);
    matches(wanted, id)
        || matches(&format!("{wanted}:*"), id)
        || matches(&format!("{wanted}#*"), id)
}

/// What an id names after its rule.
fn varied_in(id: &str) -> Option<&str> {
    without_twin_number(id)
        .split_once(':')
        .map(|(_, varied)| varied)
}

fn impossible(id: &str, hint: String) -> NotPassed {
    NotPassed::Unjudged(UnjudgedCause::Settings.because(format!(
        "no failure of this agent can have the id {id:?}{hint}"
    )))
}

/// A test of a variation that the rule did not come to would pass for ever.
fn require_tried(id: &str, attempts: &Attempts) -> RuleResult {
    let Some(varied) = varied_in(id) else {
        return Ok(());
    };
    match attempts.fate_of(varied) {
        Some(Fate::Passed | Fate::Failed) => Ok(()),
        Some(Fate::Inapplicable) => {
            NotPassed::inapplicable(format!("it has nothing to try for {varied}"))
        }
        Some(Fate::Open) => NotPassed::left_out(format!("its rule came to no result for {varied}")),
        None => Err(impossible(id, attempts.suggestion(varied))),
    }
}

impl Recheck<'_> {
    pub fn disturbance(&self, id: &str) -> RuleResult<Disturbance> {
        self.bench
            .run(&[], |lab| self.planner.plan(lab)?.named(id).cloned())
            .0
    }

    /// The first failure whose id begins with `id`. A rule that reads calls gets `own`, and those of the rule `after`.
    pub fn find(
        &self,
        id: &str,
        after: Option<&str>,
        own: Option<&Transcript>,
        calls: &AtomicUsize,
    ) -> RuleResult<Option<Finding>> {
        let named = |id: &str| {
            rule_of(id)
                .ok_or_else(|| NotPassed::Unjudged(UnjudgedCause::Settings.because("no such rule")))
        };
        let rule = named(id)?;
        if rule.is_lint() {
            return self.find_in_metadata(rule, id);
        }
        let run = |rule: &Rule, id: &str, earlier: &[&Transcript]| {
            let (result, transcripts) = self
                .bench
                .run(earlier, |lab| (self.judge(rule, id, lab), lab.attempts()));
            calls.fetch_add(
                transcripts.iter().flat_map(Transcript::calls).count(),
                Ordering::Relaxed,
            );
            (result, transcripts)
        };
        let made = after
            .map(|after| named(after).map(|rule| run(rule, after, &[]).1))
            .transpose()?
            .unwrap_or_default();
        let earlier = Vec::from_iter(
            [own.unwrap_or(&self.bench.survey.transcript)]
                .into_iter()
                .chain(&made),
        );
        let (judged, attempts) = run(rule, id, &earlier).0;
        let first = match judged {
            Err(NotPassed::Failed(first)) => first,
            Ok(()) | Err(NotPassed::Remark(_)) => {
                return require_tried(id, &attempts).map(|()| None);
            }
            Err(halt) => return Err(halt),
        };
        // A rule that fails before it varies anything does not get as far as its variations.
        let hides_all = |it: &Failure| match rule.check {
            Check::Invariant(_) => it.family.is_empty() && id.matches(':').count() > 1,
            _ => it.varied.is_empty(),
        };
        let is_it = |it: &&Failure| begins_with(&id_of(rule, it), id) || hides_all(it);
        let Some(failure) = first.all().find(is_it) else {
            require_tried(id, &attempts)?;
            let others = list(first.all().map(|other| id_of(rule, other)));
            return Err(NotPassed::Remark(format!(
                "its rule has other failures: {others}"
            )));
        };
        let mut found = [failure.clone()];
        lines::locate(self.bench, rule, &mut found);
        Ok(Some(findings::report(rule, &found[0], self.bench)))
    }

    fn find_in_metadata(&self, rule: &Rule, id: &str) -> RuleResult<Option<Finding>> {
        let judged = description::judge(
            String::new(),
            self.description,
            &[rule],
            &Selection::default(),
        )
        .results;
        if let Some(open) = judged.iter().find(|it| !it.is_judged()) {
            return Err(NotPassed::Unjudged(
                UnjudgedCause::Subject.because(&open.message),
            ));
        } else if let Some(found) = judged
            .into_iter()
            .find(|it| it.outcome == Outcome::Fail && begins_with(&it.id, id))
        {
            return Ok(Some(found));
        }
        // What a mended flaw was about may be gone from the metadata, so only a near miss is surely a mistake.
        let metadata = &self.bench.rig.metadata;
        let parameters = metadata
            .parameters
            .iter()
            .map(|parameter| parameter.name.as_str());
        let names: Vec<&str> = parameters
            .chain(Action::STANDARD.map(|(name, _)| name))
            .collect();
        let mut words = varied_in(id)
            .into_iter()
            .flat_map(|varied| varied.split(':'));
        match words.find_map(|word| misspelt(word, &names)) {
            Some(meant) => Err(impossible(id, format!("; did you mean {meant:?}?"))),
            None => Ok(None),
        }
    }

    fn judge(&self, rule: &Rule, id: &str, lab: &RuleContext) -> RuleResult {
        let Check::Invariant(invariant) = rule.check else {
            return rule.judge(lab);
        };
        let plan = self.planner.plan(lab)?;
        match varied_in(id) {
            Some(varied) => Campaign::of(lab, plan.behind(varied)?, plan, &|_| {})?.all_staged(),
            None => Campaign::run(lab, plan, &|_| {}),
        }?
        .hold(lab, invariant)
    }
}
