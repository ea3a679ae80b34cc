//! Constraints that name a role which their resource cannot have.

use ocfkit_cib::{ResourceIndex, Role};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::Action;
use ocfkit_source::document::{Flaw, Span};

use crate::context::Context;

pub const ROLES: RuleInfo = RuleInfo {
    name: "constraint-roles",
    level: Level::Must,
    summary: "a constraint names a role only of a promotable clone",
    source: "Pacemaker's scheduler",
    explanation: "What is ordered after a promotion that cannot happen never starts. In other places Pacemaker \
                  ignores the role or the whole constraint, and that is reported as should.",
};

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let mut require_promotable =
        |constraint_id: &str, span: &Span, resource: ResourceIndex, level: Level| {
            if cib.is_promotable(resource) {
                return;
            }
            let id = cib.id(resource);
            let message =
                format!("{constraint_id} takes {id} for a promotable clone, which it is not");
            let flaw = Flaw::at(span, message)
                .with_name(constraint_id)
                .with_name(id);
            findings.push(Finding {
                level,
                ..context.fail(&ROLES, flaw)
            });
        };
    for order in &cib.orders {
        if order.first.action.changes_role() {
            let waits_forever = order.mandatory && order.first.action == Action::Promote;
            let level = if waits_forever {
                Level::Must
            } else {
                Level::Should
            };
            require_promotable(&order.id, &order.span, order.first.resource, level);
        }
        if order.then.action.changes_role() {
            require_promotable(&order.id, &order.span, order.then.resource, Level::Should);
        }
    }
    for colocation in &cib.colocations {
        for side in [colocation.dependent, colocation.primary] {
            if side.role != Role::Started {
                require_promotable(
                    &colocation.id,
                    &colocation.span,
                    side.resource,
                    Level::Should,
                );
            }
        }
    }
}
