//! Whether the mandatory locations and colocations can all hold.

use std::collections::BTreeSet;

use ocfkit_cib::{NodeIndex, Role};
use ocfkit_findings::{Finding, Level, RuleInfo, UnjudgedCause};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::{count, list};

use crate::context::Context;
use crate::placement::component::{Component, find_components};
use crate::placement::mandatory::OPT_IN;
use crate::placement::problem::{Answer, ConstraintIndex, Requirement, UnitRole};
use crate::placement::solver::Solver;

pub const FEASIBLE: RuleInfo = RuleInfo {
    name: "placement-feasible",
    level: Level::Must,
    summary: "the mandatory locations and colocations can all hold",
    source: "Pacemaker Explained, Resource Constraints",
    explanation: "Pacemaker accepts constraints that contradict each other, and leaves a resource stopped or \
                  unpromoted. Where colocations depend on each other in a loop, it silently breaks one instead. The \
                  finding names a minimal set: without any one of them, the rest can hold. Every enabled resource \
                  must run somewhere, and a promotable clone must have a promoted instance. Utilization, standby and \
                  failures are not considered.",
};

pub const NODE_LOSS: RuleInfo = RuleInfo {
    name: "survives-node-loss",
    level: Level::Should,
    summary: "everything can still be placed when any one node is lost",
    source: "Pacemaker Explained, Resource Constraints",
    explanation: "Otherwise a resource stays stopped for as long as that node is away. Waive this for a resource that \
                  is meant for one node.",
};

/// How many sets of constraints are tried in one component.
const MAX_SEARCHES: usize = 50;
/// A message lists only this many constraints in full.
const MAX_LISTED: usize = 6;

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let earlier_components = context.earlier.map(find_components).unwrap_or_default();
    if context.cib.nodes.is_empty() {
        let reason = "the configuration lists no nodes, so locations are not checked; give --node";
        findings.push(NODE_LOSS.skip(reason));
    }
    for component in find_components(context.cib) {
        let mut search = ConflictSearch {
            context,
            component: &component,
            earlier_components: &earlier_components,
            solver: component.solver(context.deadline),
        };
        search.run(findings);
    }
}

/// The search for conflicts in one component.
struct ConflictSearch<'a> {
    context: &'a Context<'a>,
    component: &'a Component<'a>,
    /// Those of the configuration before the change.
    earlier_components: &'a [Component<'a>],
    solver: Solver<'a>,
}

/// Constraints that conflict once any one of these nodes is lost.
struct NodeLoss {
    conflict: Vec<ConstraintIndex>,
    nodes: Vec<NodeIndex>,
}

impl ConflictSearch<'_> {
    /// Reports a conflict, and searches on without it. If there is none, tries losing nodes.
    fn run(&mut self, findings: &mut Vec<Finding>) {
        let mut pending = vec![self.component.all_constraints()];
        let mut reported = BTreeSet::new();
        for _ in 0..MAX_SEARCHES {
            let Some(chosen) = pending.pop() else { break };
            match self.solver.solve_and_minimize(&chosen, None) {
                Answer::Feasible { used_nodes } => {
                    if reported.is_empty() && self.context.cib.nodes.len() > 1 {
                        findings.extend(self.check_node_losses(used_nodes));
                    }
                }
                Answer::OutOfTime => {
                    let resources = list(self.component.resource_ids());
                    findings.push(out_of_time(&FEASIBLE, &resources));
                    findings.push(out_of_time(&NODE_LOSS, &resources));
                }
                Answer::Infeasible(conflict) => {
                    let constraints = conflict.constraints;
                    let is_old = self.was_in_conflict(&constraints);
                    // A new conflict may share any constraint with an old one, so those of an old
                    // one are dropped singly.
                    let dropped_at_once = if is_old { 1 } else { usize::MAX };
                    for dropped in constraints.chunks(dropped_at_once) {
                        pending.push(without(&chosen, dropped));
                    }
                    if reported.insert(constraints.clone()) {
                        let mut message = describe_conflict(self.component, &constraints, None);
                        if !conflict.is_minimal {
                            message += " (time ran out before this set was made minimal)";
                        }
                        let mut finding = self.finding(&FEASIBLE, &constraints, &message);
                        finding.known = is_old;
                        findings.push(finding);
                    }
                }
            }
        }
    }

    /// Whether the same constraints, on some of the same resources, conflicted before the change.
    fn was_in_conflict(&self, conflict: &[ConstraintIndex]) -> bool {
        let ids = self.component.sorted_ids(conflict);
        let is_in_component = |id: &str| {
            let resource = self.context.cib.find_resource(id);
            resource.is_some_and(|resource| self.component.resources.contains(&resource))
        };
        self.earlier_components.iter().any(|earlier| {
            let mut same = earlier.all_constraints();
            same.retain(|&constraint| ids.contains(&earlier.origins[constraint].id));
            same.len() == ids.len()
                && earlier.resource_ids().any(is_in_component)
                && earlier
                    .solver(self.context.deadline)
                    .solve(&same, None)
                    .is_infeasible()
        })
    }

    /// Only a node that every placement so far has used can be indispensable.
    fn check_node_losses(&mut self, mut candidates: BTreeSet<NodeIndex>) -> Vec<Finding> {
        let all = self.component.all_constraints();
        let mut losses: Vec<NodeLoss> = Vec::new();
        while let Some(node) = candidates.pop_first() {
            let with_same_conflict = losses.iter_mut().find(|loss| {
                self.solver
                    .solve(&loss.conflict, Some(node))
                    .is_infeasible()
            });
            if let Some(loss) = with_same_conflict {
                loss.nodes.push(node);
                continue;
            }
            match self.solver.solve_and_minimize(&all, Some(node)) {
                Answer::Feasible { used_nodes } => {
                    candidates.retain(|other| used_nodes.contains(other))
                }
                Answer::Infeasible(conflict) => losses.push(NodeLoss {
                    conflict: conflict.constraints,
                    nodes: vec![node],
                }),
                Answer::OutOfTime => return vec![out_of_time(&NODE_LOSS, "what a lost node ran")],
            }
        }
        losses
            .iter()
            .map(|loss| self.node_loss_finding(loss))
            .collect()
    }

    fn node_loss_finding(&self, loss: &NodeLoss) -> Finding {
        let all_nodes = &self.context.cib.nodes;
        let names = list(loss.nodes.iter().map(|&node| &all_nodes[node].name));
        let which = if loss.nodes.len() == all_nodes.len() {
            "any node".into()
        } else if loss.nodes.len() == 1 {
            names
        } else {
            format!("one of {names}")
        };
        let effect = describe_conflict(self.component, &loss.conflict, Some(loss.nodes[0]));
        let message = format!("if {which} is lost, {effect}");
        self.finding(&NODE_LOSS, &loss.conflict, &message)
    }

    /// A failure that points at the last constraint of the conflict.
    fn finding(&self, rule: &RuleInfo, conflict: &[ConstraintIndex], message: &str) -> Finding {
        let component = self.component;
        let ids = component.sorted_ids(conflict);
        let first_resource = &component.cib.resources[component.resources[0]];
        let span = conflict
            .iter()
            .map(|&constraint| component.origins[constraint].span)
            .max_by_key(|span| span.start)
            .unwrap_or(&first_resource.span);
        let message = format!("{message}, because of {}", list(&ids));
        let flaw = Flaw::at(span, message).with_name(ids.join("+"));
        // The property alone would not tell the findings for several resources apart.
        let resource_id = (ids == [OPT_IN]).then_some(first_resource.id.as_str());
        let mut finding = self.context.fail(rule, flaw).with_id_parts(resource_id);
        finding.key = format!("{} {}", ids.join(" "), resource_id.unwrap_or_default());
        finding.seen = (ids.len() > MAX_LISTED).then(|| ids.join(", "));
        finding
    }
}

fn without(constraints: &[ConstraintIndex], dropped: &[ConstraintIndex]) -> Vec<ConstraintIndex> {
    let mut rest = constraints.to_vec();
    rest.retain(|constraint| !dropped.contains(constraint));
    rest
}

fn out_of_time(rule: &RuleInfo, what: &str) -> Finding {
    let reason = format!("--time-limit ended the search for a placement of {what}");
    rule.unjudged(UnjudgedCause::Time.because(reason))
}

/// Says what a conflict amounts to.
fn describe_conflict(
    component: &Component,
    conflict: &[ConstraintIndex],
    lost: Option<NodeIndex>,
) -> String {
    let mut together = BTreeSet::new();
    let mut apart = BTreeSet::new();
    let mut banned = BTreeSet::new();
    for &constraint in conflict {
        for requirement in &component.constraints[constraint] {
            let names = match requirement {
                Requirement::Together(_) => &mut together,
                Requirement::Apart(_) => &mut apart,
                Requirement::Ban { .. } => &mut banned,
            };
            for side in requirement.sides() {
                names.insert(describe_side(component, side));
            }
        }
    }
    let node_count = component.cib.nodes.len() - usize::from(lost.is_some());

    if apart.is_empty() {
        return if together.is_empty() {
            format!("{} may run on no node", list(banned))
        } else {
            format!(
                "{} must be together, but have no node in common",
                list(together)
            )
        };
    }
    let separated = list(&apart);
    if together.is_empty() {
        return if !banned.is_empty() {
            format!("{separated} must be kept apart, but too few nodes allow them")
        } else if apart.len() == 1 {
            format!("the members of {separated} must be both together and apart")
        } else {
            let nodes = count(node_count, "node");
            format!("{separated} must be kept apart, which takes more than {nodes}")
        };
    }
    let nodes_are_no_cause =
        banned.is_empty() && lost.is_none() && apart.len() <= node_count.max(2);
    if nodes_are_no_cause && apart.is_subset(&together) {
        format!("{separated} must be both together and apart")
    } else {
        let joined = list(together);
        format!("{joined} must be together and {separated} apart, and no choice of nodes does both")
    }
}

fn describe_side(component: &Component, side: UnitRole) -> String {
    let id = component.cib.id(component.resources[side.unit]);
    match side.role {
        Role::Promoted => format!("the promoted {id}"),
        Role::Started | Role::Unpromoted => id.into(),
    }
}
