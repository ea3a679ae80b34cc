//! Resources that Pacemaker leaves stopped although no constraints contradict each other.

use std::collections::HashSet;

use ocfkit_cib::{Cib, ResourceIndex, ResourceVariant, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::{Flaw, Span};

use crate::context::Context;
use crate::location_scores::LocationScores;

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

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let mut checker = BlockedChecker {
        context,
        cib,
        findings,
    };
    checker.check_colocations_with_disabled();
    checker.check_orders_after_disabled();
    checker.check_group_members_after_disabled();
    // A rule that could not be evaluated may change any score.
    if !cib.nodes.is_empty() && cib.is_fully_evaluated() {
        let scores = LocationScores::new(cib);
        checker.check_avoided_clones(&scores);
        checker.check_clone_minimums(&scores);
        checker.check_negative_scores(&scores);
    }
}

/// Unlike the rest of the rule, this depends on the release, which decides the name of the
/// property.
pub fn check_fence_device_exists(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    // A running cluster sets have-watchdog by itself, so a file that was written for one may lack
    // it.
    let has_watchdog = context
        .property_flag("have-watchdog")
        .unwrap_or(context.has_watchdog());
    let may_have_device =
        !context.is_whole || !cib.unread.is_empty() || cib.fence_devices().next().is_some();
    if !context.has_fencing() || has_watchdog || may_have_device {
        return;
    }
    let Some(first) = cib.resources.first() else {
        return;
    };
    let message = "no resource can start: fencing is on, and there is no fence device";
    findings.push(context.fail_with_remedy(
        &STARTABLE,
        Flaw::at(&first.span, message).with_name("no-fence-device"),
        "Pacemaker manages no resource until there is one",
        "a fence device; or, in a cluster that is only for tests, stonith-enabled=false",
    ));
}

struct BlockedChecker<'a> {
    context: &'a Context<'a>,
    cib: &'a Cib,
    findings: &'a mut Vec<Finding>,
}

impl BlockedChecker<'_> {
    /// A resource that is disabled itself is not reported.
    fn report(&mut self, resource: ResourceIndex, span: &Span, reason: &str) {
        if self.cib.is_enabled(resource) {
            let id = self.cib.id(resource);
            let flaw = Flaw::at(span, format!("{id} cannot start: {reason}")).with_name(id);
            self.findings.push(self.context.fail(&STARTABLE, flaw));
        }
    }

    fn check_colocations_with_disabled(&mut self) {
        let cib = self.cib;
        for colocation in &cib.colocations {
            let primary = colocation.primary;
            if colocation.is_mandatory_together()
                && colocation.dependent.role == Role::Started
                && cib.is_in_effect(colocation)
                && let Some(missing) = describe_if_disabled(cib, primary.resource, primary.role)
            {
                let reason = format!("{} makes it need {missing}", colocation.id);
                self.report(colocation.dependent.resource, &colocation.span, &reason);
            }
        }
    }

    fn check_orders_after_disabled(&mut self) {
        let cib = self.cib;
        for order in &cib.orders {
            let awaited_role = match order.first.action {
                Action::Start => Role::Started,
                Action::Promote => Role::Promoted,
                _ => continue,
            };
            if order.mandatory
                && order.then.action == Action::Start
                && let Some(missing) = describe_if_disabled(cib, order.first.resource, awaited_role)
            {
                let reason = format!("{} makes it wait for {missing}", order.id);
                self.report(order.then.resource, &order.span, &reason);
            }
        }
    }

    fn check_group_members_after_disabled(&mut self) {
        let cib = self.cib;
        let groups = cib
            .resources
            .iter()
            .filter(|resource| resource.variant == ResourceVariant::Group);
        for group in groups {
            for (&earlier, &later) in group.children.iter().zip(group.children.iter().skip(1)) {
                if let Some(missing) = describe_if_disabled(cib, earlier, Role::Started)
                    && !cib.is_loosely_grouped(earlier)
                {
                    let reason = format!("in {} it comes after {missing}", group.id);
                    self.report(later, &cib.resources[later].span, &reason);
                }
            }
        }
    }

    /// Finds what must avoid a clone that runs on every node where it could run itself.
    fn check_avoided_clones(&mut self, scores: &LocationScores) {
        let cib = self.cib;
        // A clone that is placed by another resource may leave nodes free.
        let dependents: HashSet<ResourceIndex> = cib
            .colocations
            .iter()
            .map(|colocation| cib.top_level(colocation.dependent.resource))
            .collect();
        for colocation in &cib.colocations {
            let resource = colocation.dependent.resource;
            let clone = colocation.primary.resource;
            let avoids_every_instance = colocation.is_mandatory_apart()
                && colocation.is_by_node_name()
                && colocation.dependent.role == Role::Started
                && colocation.primary.role == Role::Started;
            if !avoids_every_instance
                || !is_enabled_clone(cib, clone)
                || dependents.contains(&clone)
            {
                continue;
            }
            let clone_nodes = scores.non_negative_nodes(clone);
            let own_nodes = scores.unbanned_nodes(resource);
            let fills_its_nodes =
                meta_count(cib, clone, "clone-max").is_none_or(|max| max >= clone_nodes.len());
            if fills_its_nodes
                && !own_nodes.is_empty()
                && own_nodes.iter().all(|node| clone_nodes.contains(node))
            {
                let reason = format!(
                    "{} keeps it from {}, which runs on all its nodes",
                    colocation.id,
                    cib.id(clone)
                );
                self.report(resource, &colocation.span, &reason);
            }
        }
    }

    /// Finds what waits for more instances of a clone than it can have.
    fn check_clone_minimums(&mut self, scores: &LocationScores) {
        let cib = self.cib;
        for order in &cib.orders {
            let clone = order.first.resource;
            if !order.mandatory
                || order.first.action != Action::Start
                || !is_enabled_clone(cib, clone)
            {
                continue;
            }
            let Some(minimum) = meta_count(cib, clone, "clone-min") else {
                continue;
            };
            let per_node = meta_count(cib, clone, "clone-node-max").unwrap_or(1);
            let capacity = scores.unbanned_nodes(clone).len().saturating_mul(per_node);
            let maximum =
                capacity.min(meta_count(cib, clone, "clone-max").unwrap_or(cib.nodes.len()));
            if minimum > maximum {
                let reason = format!(
                    "{} makes it wait for {minimum} instances of {}, which has at most {maximum}",
                    order.id,
                    cib.id(clone)
                );
                self.report(order.then.resource, &order.span, &reason);
            }
        }
    }

    fn check_negative_scores(&mut self, scores: &LocationScores) {
        let cib = self.cib;
        // A colocation can lift a score, so a resource that has one counts as checked.
        let mut checked = HashSet::new();
        for colocation in &cib.colocations {
            checked.insert(cib.top_level(colocation.dependent.resource));
            checked.insert(cib.top_level(colocation.primary.resource));
        }
        for location in &cib.locations {
            let resource = cib.top_level(location.resource);
            if checked.insert(resource)
                && scores.non_negative_nodes(resource).is_empty()
                && !scores.unbanned_nodes(resource).is_empty()
            {
                self.report(
                    resource,
                    &location.span,
                    "its score is below zero on every node",
                );
            }
        }
    }
}

/// Describes the resource or its promotion, if a setting keeps it from ever having the role.
fn describe_if_disabled(cib: &Cib, resource: ResourceIndex, role: Role) -> Option<String> {
    let id = cib.id(resource);
    if !cib.is_enabled(resource) {
        Some(format!("{id}, which is disabled"))
    } else if role == Role::Promoted
        && cib.is_promotable(resource)
        && !cib.is_ever_promoted(resource)
    {
        Some(format!("the promotion of {id}, which is kept unpromoted"))
    } else {
        None
    }
}

fn is_enabled_clone(cib: &Cib, resource: ResourceIndex) -> bool {
    cib.variant(resource) == ResourceVariant::Clone && cib.is_enabled(resource)
}

fn meta_count(cib: &Cib, resource: ResourceIndex, name: &str) -> Option<usize> {
    cib.meta(resource, name)?.parse().ok()
}
