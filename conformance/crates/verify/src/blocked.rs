//! Resources that Pacemaker leaves stopped although no constraints contradict each other.

use std::collections::HashSet;

use ocfkit_cib::{Cib, INFINITY, Kind, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::{Flaw, Span};

use crate::input::Input;
use crate::placement::is_enabled;
use crate::scores::Scores;

pub const STARTABLE: RuleInfo = RuleInfo {
    name: "nothing-held-back",
    level: Level::Should,
    summary: "no enabled resource is kept from starting",
    source: "Pacemaker Explained, Resource Constraints",
    explanation: "A resource stays stopped if it needs a disabled one, or the promoted instance of a clone that is \
                  kept unpromoted; if it avoids a clone that runs wherever it could; if it follows a clone that \
                  cannot reach its clone-min; or if its score is below zero on every node. While fencing is on \
                  and a whole CIB has no fence device, Pacemaker starts nothing at all.",
};

pub const ROLES: RuleInfo = RuleInfo {
    name: "constraint-roles",
    level: Level::Must,
    summary: "a constraint names a role only of a promotable clone",
    source: "Pacemaker's scheduler",
    explanation: "What is ordered after a promotion that cannot happen never starts. In other places Pacemaker \
                  ignores the role or the whole constraint, and that is reported as should.",
};

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    roles(input, results);
    let mut held = |resource: usize, span: &Span, reason: String| {
        if is_enabled(cib, resource) {
            let message = format!("{} cannot start: {reason}", cib.resources[resource].id);
            results.push(input.fail(
                &STARTABLE,
                Flaw::at(span, message).about(&cib.resources[resource].id),
            ));
        }
    };
    disabled(cib, &mut held);
    // A rule that could not be evaluated may change any score.
    if !cib.nodes.is_empty() && cib.is_fully_evaluated() {
        crowded_out(&Scores::of(cib), &mut held);
    }
}

/// Unlike the rest of the rule, this depends on the release, which decides the name of the property.
pub fn check_fencing(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    // A running cluster sets have-watchdog by itself, so a file that was written for one may lack it.
    let has_watchdog = input.flag("have-watchdog").unwrap_or(input.has_watchdog());
    let may_have_device =
        !input.is_whole || !cib.unread.is_empty() || cib.fence_devices().next().is_some();
    if !input.has_fencing() || has_watchdog || may_have_device {
        return;
    }
    let Some(first) = cib.resources.first() else {
        return;
    };
    results.push(
        input.mistake(
            &STARTABLE,
            Flaw::at(
                &first.span,
                "no resource can start: fencing is on, and there is no fence device",
            )
            .about("no-fence-device"),
            "Pacemaker manages no resource until there is one",
            "a fence device; or, in a cluster that is only for tests, stonith-enabled=false",
        ),
    );
}

fn roles(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let in_orders = cib.orders.iter().flat_map(|order| {
        let blocks = order.mandatory && order.first.1 == Action::Promote;
        [(&order.first, blocks), (&order.then, false)]
            .into_iter()
            .filter(|((_, action), _)| action.changes_role())
            .map(move |((resource, _), blocks)| (&order.id, &order.span, *resource, blocks))
    });
    let in_colocations = cib.colocations.iter().flat_map(|it| {
        let with_roles = [it.dependent, it.primary]
            .into_iter()
            .filter(|(_, role)| *role != Role::Started);
        with_roles.map(move |(resource, _)| (&it.id, &it.span, resource, false))
    });
    for (id, span, resource, blocks) in in_orders
        .chain(in_colocations)
        .filter(|it| cib.promoted_max(it.2).is_none())
    {
        let message = format!(
            "{id} takes {} for a promotable clone, which it is not",
            cib.resources[resource].id
        );
        results.push(Finding {
            level: if blocks { Level::Must } else { Level::Should },
            ..input.fail(
                &ROLES,
                Flaw::at(span, message)
                    .about(id)
                    .about(&cib.resources[resource].id),
            )
        });
    }
}

/// What needs something that is switched off.
fn disabled(cib: &Cib, held: &mut impl FnMut(usize, &Span, String)) {
    let lack = |resource: usize, promoted: bool| {
        let id = &cib.resources[resource].id;
        match is_enabled(cib, resource) {
            false => Some(format!("{id}, which is disabled")),
            true => (promoted
                && cib.promoted_max(resource).is_some()
                && !cib.is_ever_promoted(resource))
            .then(|| format!("the promotion of {id}, which is kept unpromoted")),
        }
    };
    for it in cib
        .colocations
        .iter()
        .filter(|it| it.score >= INFINITY && it.dependent.1 == Role::Started)
    {
        if let Some(lack) =
            lack(it.primary.0, it.primary.1 == Role::Promoted).filter(|_| cib.applies(it))
        {
            held(
                it.dependent.0,
                &it.span,
                format!("{} makes it need {lack}", it.id),
            );
        }
    }
    for it in cib
        .orders
        .iter()
        .filter(|it| it.mandatory && it.then.1 == Action::Start)
    {
        if let Some(lack) = lack(it.first.0, it.first.1 == Action::Promote)
            .filter(|_| matches!(it.first.1, Action::Start | Action::Promote))
        {
            held(
                it.then.0,
                &it.span,
                format!("{} makes it wait for {lack}", it.id),
            );
        }
    }
    for group in cib
        .resources
        .iter()
        .filter(|resource| resource.kind == Kind::Group)
    {
        for pair in group.children.windows(2) {
            if let Some(lack) = lack(pair[0], false).filter(|_| !cib.is_loosely_grouped(pair[0])) {
                held(
                    pair[1],
                    &cib.resources[pair[1]].span,
                    format!("in {} it comes after {lack}", group.id),
                );
            }
        }
    }
}

/// What finds no node that will have it.
fn crowded_out(scores: &Scores, held: &mut impl FnMut(usize, &Span, String)) {
    let cib = scores.cib;
    let number = |resource: usize, name: &str| {
        cib.meta(resource, name)
            .and_then(|value| value.parse::<usize>().ok())
    };
    let is_clone =
        |resource: usize| cib.resources[resource].kind == Kind::Clone && is_enabled(cib, resource);
    let followers: HashSet<usize> = cib
        .colocations
        .iter()
        .map(|it| cib.top(it.dependent.0))
        .collect();
    for it in cib
        .colocations
        .iter()
        .filter(|it| it.score <= -INFINITY && it.attribute == "#uname")
    {
        let clone = it.primary.0;
        if !is_clone(clone)
            || followers.contains(&clone)
            || [it.dependent.1, it.primary.1] != [Role::Started; 2]
        {
            continue;
        }
        let filled = scores.nodes(clone, 0);
        let wanted = scores.nodes(it.dependent.0, 1 - INFINITY);
        let fills = number(clone, "clone-max").is_none_or(|max| max >= filled.len());
        if fills && !wanted.is_empty() && wanted.iter().all(|node| filled.contains(node)) {
            let id = &cib.resources[clone].id;
            held(
                it.dependent.0,
                &it.span,
                format!("{} keeps it from {id}, which runs on all its nodes", it.id),
            );
        }
    }
    for it in cib
        .orders
        .iter()
        .filter(|it| it.mandatory && it.first.1 == Action::Start && is_clone(it.first.0))
    {
        let clone = it.first.0;
        let room = scores
            .nodes(clone, 1 - INFINITY)
            .len()
            .saturating_mul(number(clone, "clone-node-max").unwrap_or(1));
        let most = room.min(number(clone, "clone-max").unwrap_or(cib.nodes.len()));
        if let Some(least) = number(clone, "clone-min").filter(|least| *least > most) {
            let id = &cib.resources[clone].id;
            let reason = format!(
                "{} makes it wait for {least} instances of {id}, which has at most {most}",
                it.id
            );
            held(it.then.0, &it.span, reason);
        }
    }
    // A colocation can lift a score.
    let mut settled: HashSet<usize> = cib
        .colocations
        .iter()
        .map(|it| cib.top(it.primary.0))
        .chain(followers)
        .collect();
    for location in &cib.locations {
        let top = cib.top(location.resource);
        if settled.insert(top)
            && scores.nodes(top, 0).is_empty()
            && !scores.nodes(top, 1 - INFINITY).is_empty()
        {
            held(
                top,
                &location.span,
                "its score is below zero on every node".into(),
            );
        }
    }
}
