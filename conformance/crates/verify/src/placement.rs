//! Whether the mandatory locations and colocations can all hold.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Instant;

use ocfkit_cib::{Cib, INFINITY, Kind, Role};
use ocfkit_findings::{Finding, Level, RuleInfo, UnjudgedCause};
use ocfkit_source::document::{Flaw, Span};
use ocfkit_source::text::{count, list};
use petgraph::unionfind::UnionFind;

use crate::input::Input;
use crate::solver::{Answer, Problem, Rule, Side, Unit};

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

/// What is assumed when a catalog names no nodes.
const PLENTY_OF_NODES: usize = 32;
const MAX_CONFLICTS: usize = 50;
const OPT_IN: &str = "symmetric-cluster=false";

/// Resources that constraints tie to each other, and to no others.
#[derive(Default)]
struct Component<'a> {
    /// The top-level resource of each unit.
    resources: Vec<usize>,
    units: Vec<Unit>,
    names: Vec<(&'a str, &'a Span)>,
    demands: Vec<Vec<Rule>>,
}

pub fn is_enabled(cib: &Cib, resource: usize) -> bool {
    let is_stopped = |index: usize| {
        cib.resources[index]
            .meta
            .get("target-role")
            .is_some_and(|role| role.value.eq_ignore_ascii_case("stopped"))
    };
    let inherits_stop = |it: usize| {
        cib.meta(it, "target-role")
            .is_some_and(|role| role.eq_ignore_ascii_case("stopped"))
    };
    !cib.lineage(resource).any(is_stopped) && !cib.members(resource).into_iter().all(inherits_stop)
        || (cib.resources[resource].kind == Kind::Bundle && !is_stopped(resource))
}

/// Every mandatory rule, with units still named by their top-level resource.
fn rules(cib: &Cib) -> Vec<((&str, &Span), Rule)> {
    let enabled: Vec<bool> = (0..cib.resources.len())
        .map(|resource| is_enabled(cib, resource))
        .collect();
    let side = |(resource, role): Side| {
        (
            cib.top(resource),
            if cib.promoted_max(resource).is_some() {
                role
            } else {
                Role::Started
            },
        )
    };
    let mut rules = Vec::new();
    let mut invited: HashMap<usize, HashSet<usize>> = HashMap::new();
    let takes_part = |(resource, role): Side| {
        enabled[resource]
            && !cib.is_loosely_grouped(resource)
            && (role != Role::Promoted
                || cib.promoted_max(resource).is_none()
                || cib.is_ever_promoted(resource))
    };
    for location in cib
        .locations
        .iter()
        .filter(|location| takes_part((location.resource, location.role)))
    {
        let welcome = location
            .scores
            .iter()
            .filter(|(_, score)| *score >= 0)
            .map(|(node, _)| *node);
        invited
            .entry(cib.top(location.resource))
            .or_default()
            .extend(welcome);
        let banned: Vec<usize> = location
            .scores
            .iter()
            .filter(|(_, score)| *score <= -INFINITY)
            .map(|(node, _)| *node)
            .collect();
        // Pacemaker ignores a ban of the promoted role on what has none, and takes one of the other role for all.
        if !banned.is_empty()
            && (location.role != Role::Promoted || cib.promoted_max(location.resource).is_some())
        {
            let role = if location.role == Role::Promoted {
                Role::Promoted
            } else {
                Role::Started
            };
            rules.push((
                (&*location.id, &location.span),
                Rule::Ban(side((location.resource, role)), banned),
            ));
        }
    }
    // A rule that could not be evaluated may be the very invitation.
    let opt_in = cib.properties.get("symmetric-cluster").filter(|it| {
        ocfkit_ocf::boolean(&it.value) == Some(false)
            && cib.is_fully_evaluated()
            && !cib.nodes.is_empty()
    });
    let tops =
        (0..cib.resources.len()).filter(|&top| cib.resources[top].parent.is_none() && enabled[top]);
    for (top, setting) in tops.filter_map(|top| Some((top, opt_in?))) {
        let banned = (0..cib.nodes.len())
            .filter(|node| !invited.get(&top).is_some_and(|nodes| nodes.contains(node)))
            .collect();
        rules.push((
            (OPT_IN, &setting.span),
            Rule::Ban((top, Role::Started), banned),
        ));
    }
    for colocation in cib.colocations.iter().filter(|it| {
        it.score.abs() >= INFINITY
            && takes_part(it.dependent)
            && takes_part(it.primary)
            && cib.applies(it)
    }) {
        let dependent = side(colocation.dependent);
        let primary = side(colocation.primary);
        let value = |node: usize| cib.nodes[node].attributes.get(&colocation.attribute);
        let class = |node: usize| {
            (0..node)
                .find(|&other| value(other) == value(node))
                .unwrap_or(node)
        };
        let classes = (colocation.attribute != "#uname")
            .then(|| Vec::from_iter((0..cib.nodes.len()).map(class)));
        let is_unknowable =
            classes.is_some() && (0..cib.nodes.len()).all(|node| value(node).is_none());
        if dependent.1 != Role::Unpromoted
            && !is_unknowable
            && (dependent != primary
                || (colocation.score < 0 && colocation.dependent.0 != colocation.primary.0))
        {
            let rule = if colocation.score > 0 {
                Rule::Together
            } else {
                Rule::Apart
            };
            rules.push((
                (&*colocation.id, &colocation.span),
                rule(dependent, primary, classes),
            ));
        }
    }
    rules
}

fn sides(rule: &mut Rule) -> Vec<&mut Side> {
    match rule {
        Rule::Ban(side, _) => vec![side],
        Rule::Together(first, second, _) | Rule::Apart(first, second, _) => vec![first, second],
    }
}

fn components(cib: &Cib) -> Vec<Component<'_>> {
    let mut rules = rules(cib);
    let mut ties = UnionFind::new(cib.resources.len());
    for (_, rule) in &mut rules {
        if let [first, second] = &sides(rule)[..] {
            ties.union(first.0, second.0);
        }
    }
    let mut all: BTreeMap<usize, Component> = BTreeMap::new();
    let mut units = HashMap::new();
    let mut demands = HashMap::new();
    for (name, mut rule) in rules {
        let root = ties.find_mut(sides(&mut rule)[0].0);
        let component = all.entry(root).or_default();
        for side in sides(&mut rule) {
            side.0 = *units.entry(side.0).or_insert_with(|| {
                let promotes_one = cib
                    .promoted_max(side.0)
                    .filter(|_| cib.is_ever_promoted(side.0))
                    .map(|max| max == 1);
                component.units.push(Unit {
                    single: !cib.is_cloned(side.0) || cib.meta(side.0, "clone-max") == Some("1"),
                    promotes_one,
                });
                component.resources.push(side.0);
                component.units.len() - 1
            });
        }
        let demand = *demands
            .entry((root, name.0))
            .or_insert(component.demands.len());
        if demand == component.demands.len() {
            component.demands.push(Vec::new());
            component.names.push(name);
        }
        component.demands[demand].push(rule);
    }
    all.into_values().collect()
}

impl Component<'_> {
    fn problem(&self, cib: &Cib, deadline: Instant) -> Problem<'_> {
        let nodes = if cib.nodes.is_empty() {
            PLENTY_OF_NODES.min(self.units.len() + 1)
        } else {
            cib.nodes.len()
        };
        Problem::new(&self.units, nodes, &self.demands, deadline)
    }

    fn ids(&self, conflict: &[usize]) -> Vec<&str> {
        conflict
            .iter()
            .map(|&demand| self.names[demand].0)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// What a conflict amounts to.
    fn sentence(&self, cib: &Cib, conflict: &[usize], lost: Option<usize>) -> String {
        let rules = || conflict.iter().flat_map(|&demand| &self.demands[demand]);
        let prefix = |role: Role| {
            if role == Role::Promoted {
                "the promoted "
            } else {
                ""
            }
        };
        let name = |&mut (unit, role): &mut Side| {
            format!("{}{}", prefix(role), cib.resources[self.resources[unit]].id)
        };
        let names = |rule: &Rule| Vec::from_iter(sides(&mut rule.clone()).into_iter().map(name));
        let named = |wanted: &dyn Fn(&Rule) -> bool| {
            BTreeSet::from_iter(rules().filter(|it| wanted(it)).flat_map(names))
        };
        let together = named(&|rule| matches!(rule, Rule::Together(..)));
        let apart = named(&|rule| matches!(rule, Rule::Apart(..)));
        let banned = named(&|rule| matches!(rule, Rule::Ban(..)));
        let nodes = cib.nodes.len() - usize::from(lost.is_some());
        match (together.is_empty(), apart.is_empty(), banned.is_empty()) {
            (true, true, _) => format!("{} may run on no node", list(banned)),
            (false, true, _) => format!(
                "{} must be together, but have no node in common",
                list(together)
            ),
            (true, false, true) if apart.len() == 1 => {
                format!(
                    "the members of {} must be both together and apart",
                    list(apart)
                )
            }
            (true, false, true) => {
                format!(
                    "{} must be kept apart, which takes more than {}",
                    list(apart),
                    count(nodes, "node")
                )
            }
            (true, false, false) => format!(
                "{} must be kept apart, but too few nodes allow them",
                list(apart)
            ),
            (false, false, true)
                if apart.is_subset(&together)
                    && (apart.len() <= 2 || apart.len() <= nodes)
                    && lost.is_none() =>
            {
                format!("{} must be both together and apart", list(apart))
            }
            _ => format!(
                "{} must be together and {} apart, and no choice of nodes does both",
                list(together),
                list(apart)
            ),
        }
    }

    fn finding(
        &self,
        input: &Input,
        rule: &RuleInfo,
        conflict: &[usize],
        message: String,
    ) -> Finding {
        let ids = self.ids(conflict);
        let last = conflict
            .iter()
            .map(|&demand| self.names[demand].1)
            .max_by_key(|span| span.start);
        let span = last.unwrap_or(&input.cib.resources[self.resources[0]].span);
        let flaw =
            Flaw::at(span, format!("{message}, because of {}", list(&ids))).about(ids.join("+"));
        let resource = (ids == [OPT_IN]).then(|| &*input.cib.resources[self.resources[0]].id);
        let key = format!("{} {}", ids.join(" "), resource.unwrap_or_default());
        Finding {
            key,
            seen: (ids.len() > 6).then(|| ids.join(", ")),
            ..input.fail(rule, flaw).about(resource)
        }
    }
}

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let earlier = input.earlier.map(|earlier| (earlier, components(earlier)));
    // A conflict is old if the same constraints, on some of the same resources, were already in conflict.
    let is_old = |component: &Component, ids: &[&str]| {
        earlier
            .iter()
            .flat_map(|(old_cib, all)| all.iter().map(move |old| (old_cib, old)))
            .any(|(old_cib, old)| {
                let chosen: Vec<usize> = (0..old.names.len())
                    .filter(|&demand| ids.contains(&old.names[demand].0))
                    .collect();
                let successors = || {
                    old.resources
                        .iter()
                        .filter_map(|&it| cib.find(&old_cib.resources[it].id))
                };
                let overlaps = || successors().any(|index| component.resources.contains(&index));
                chosen.len() == ids.len()
                    && overlaps()
                    && matches!(
                        old.problem(old_cib, input.deadline).solve(&chosen, None),
                        Answer::Infeasible(..)
                    )
            })
    };
    if cib.nodes.is_empty() {
        results.push(
            NODE_LOSS.skip(
                "the configuration lists no nodes, so locations are not checked; give --node",
            ),
        );
    }
    for component in components(cib) {
        let mut problem = component.problem(cib, input.deadline);
        let all: Vec<usize> = (0..component.demands.len()).collect();
        let subject = || {
            list(
                component
                    .resources
                    .iter()
                    .map(|&resource| &cib.resources[resource].id),
            )
        };
        let mut pending = vec![all.clone()];
        let mut found = BTreeSet::new();
        for _ in 0..MAX_CONFLICTS {
            let Some(chosen) = pending.pop() else { break };
            match problem.explain(&chosen, None) {
                Answer::Feasible(used) if found.is_empty() && cib.nodes.len() > 1 => {
                    results.extend(losses(input, &component, &mut problem, used))
                }
                Answer::Feasible(_) => {}
                Answer::OutOfTime => results
                    .extend([&FEASIBLE, &NODE_LOSS].map(|rule| out_of_time(rule, &subject()))),
                Answer::Infeasible(conflict, is_minimal) => {
                    let known = is_old(&component, &component.ids(&conflict));
                    let without = |dropped: &[usize]| {
                        chosen
                            .iter()
                            .copied()
                            .filter(|demand| !dropped.contains(demand))
                            .collect::<Vec<_>>()
                    };
                    // A new conflict may share any constraint with an old one.
                    pending.extend(
                        conflict
                            .chunks(if known { 1 } else { usize::MAX })
                            .map(without),
                    );
                    if found.insert(conflict.clone()) {
                        let doubt = if is_minimal {
                            ""
                        } else {
                            " (time ran out before this set was made minimal)"
                        };
                        let message = component.sentence(cib, &conflict, None) + doubt;
                        results.push(Finding {
                            known,
                            ..component.finding(input, &FEASIBLE, &conflict, message)
                        });
                    }
                }
            }
        }
    }
}

fn out_of_time(rule: &RuleInfo, what: &str) -> Finding {
    rule.unjudged(UnjudgedCause::Time.because(format!(
        "--time-limit ended the search for a placement of {what}"
    )))
}

/// Only a node that every placement so far has used can be indispensable.
fn losses(
    input: &Input,
    component: &Component,
    problem: &mut Problem,
    mut suspects: BTreeSet<usize>,
) -> Vec<Finding> {
    let all: Vec<usize> = (0..component.demands.len()).collect();
    let mut by_conflict: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
    while let Some(node) = suspects.pop_first() {
        if let Some((_, nodes)) = by_conflict.iter_mut().find(|(conflict, _)| {
            matches!(problem.solve(conflict, Some(node)), Answer::Infeasible(..))
        }) {
            nodes.push(node);
            continue;
        }
        match problem.explain(&all, Some(node)) {
            Answer::Feasible(used) => suspects.retain(|other| used.contains(other)),
            Answer::Infeasible(conflict, _) => by_conflict.push((conflict, vec![node])),
            Answer::OutOfTime => return vec![out_of_time(&NODE_LOSS, "what a lost node ran")],
        }
    }
    let report = |(conflict, nodes): &(Vec<usize>, Vec<usize>)| {
        let names = list(nodes.iter().map(|&node| &input.cib.nodes[node].name));
        let which = match nodes.len() {
            all if all == input.cib.nodes.len() => "any node".into(),
            1 => names,
            _ => format!("one of {names}"),
        };
        let message = format!(
            "if {which} is lost, {}",
            component.sentence(input.cib, conflict, Some(nodes[0]))
        );
        component.finding(input, &NODE_LOSS, conflict, message)
    };
    by_conflict.iter().map(report).collect()
}
