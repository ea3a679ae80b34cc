//! Looks for one failure again, by its id, with no more work than that takes.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::campaign::{Campaign, Planner};
use super::disturbance::Disturbance;
use super::failure::{Failure, Halt, Judged};
use super::lab::{Bench, Lab};
use super::rule::{Check, Rule};
use super::{description, findings, rules};
use crate::driver::{Description, Transcript};
use crate::finding::selection::matches;
use crate::finding::{Finding, Hindrance, Outcome, Selection};
use crate::text::list;

pub struct Recheck<'a> {
    pub bench: &'a Bench<'a>,
    pub description: &'a Description,
    pub planner: &'a Planner,
}

/// The rule that an id begins with.
pub fn rule_of(id: &str) -> Option<&'static Rule> {
    rules::all().find(|rule| Some(rule.name) == id.split([':', '#']).next())
}

fn begins_with(id: &str, wanted: &str) -> bool {
    let wanted = wanted.rsplit_once('#').filter(|(_, twin)| twin.parse::<u32>().is_ok()).map_or(wanted, |it| it.0);
    matches(wanted, id) || matches(&format!("{wanted}:*"), id) || matches(&format!("{wanted}#*"), id)
}

impl Recheck<'_> {
    pub fn disturbance(&self, id: &str) -> Judged<Disturbance> {
        self.bench.run(&[], |lab| self.planner.plan(lab)?.named(id).cloned()).0
    }

    /// The first failure whose id begins with `id`. A rule that reads calls gets `own`, and those of the rule `after`.
    pub fn find(
        &self,
        id: &str,
        after: Option<&str>,
        own: Option<&Transcript>,
        calls: &AtomicUsize,
    ) -> Judged<Option<Finding>> {
        let named = |id: &str| rule_of(id).ok_or_else(|| Halt::Unjudged(Hindrance::Settings.because("no such rule")));
        let rule = named(id)?;
        if rule.is_lint() {
            let judged = description::judge(String::new(), self.description, &[rule], &Selection::default()).results;
            return match judged.iter().find(|it| !it.is_judged()) {
                Some(open) => Err(Halt::Unjudged(Hindrance::Subject.because(&open.message))),
                None => Ok(judged.into_iter().find(|it| it.outcome == Outcome::Fail && begins_with(&it.id, id))),
            };
        }
        let run = |rule: &Rule, id: &str, earlier: &[&Transcript]| {
            let (judged, transcripts) = self.bench.run(earlier, |lab| self.judge(rule, id, lab));
            calls.fetch_add(transcripts.iter().flat_map(Transcript::calls).count(), Ordering::Relaxed);
            (judged, transcripts)
        };
        let made = after.map(|after| named(after).map(|rule| run(rule, after, &[]).1)).transpose()?.unwrap_or_default();
        let earlier = Vec::from_iter([own.unwrap_or(&self.bench.survey.transcript)].into_iter().chain(&made));
        // A rule that fails before it varies anything does not get as far as its variations.
        let hides_all = |it: &Failure| match rule.check {
            Check::Invariant(_) => it.family.is_empty() && id.matches(':').count() > 1,
            _ => it.varied.is_empty(),
        };
        match run(rule, id, &earlier).0 {
            judged @ Err(Halt::Failed(_)) => {
                let report = |it: &Failure| (findings::report(rule, it, self.bench), hides_all(it));
                let all = Vec::from_iter(Halt::failures(judged).iter().map(report));
                let others = format!("its rule has other failures: {}", list(all.iter().map(|it| &it.0.id)));
                let found = all.into_iter().find(|(it, hides_all)| begins_with(&it.id, id) || *hides_all);
                found.map(|it| Some(it.0)).ok_or(Halt::Remark(others))
            }
            Ok(()) | Err(Halt::Remark(_)) => Ok(None),
            Err(halt) => Err(halt),
        }
    }

    fn judge(&self, rule: &Rule, id: &str, lab: &Lab) -> Judged {
        let Check::Invariant(invariant) = rule.check else { return rule.judge(lab) };
        let plan = self.planner.plan(lab)?;
        match id.split_once(':') {
            Some((_, varied)) => Campaign::of(lab, plan.behind(varied)?, plan, &|_| {})?.all_staged(),
            None => Campaign::run(lab, plan, &|_| {}),
        }?
        .hold(lab, invariant)
    }
}
