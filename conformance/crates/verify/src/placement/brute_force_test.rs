//! Compares the solver with trying every placement, on small random problems.

use std::time::{Duration, Instant};

use fastrand::Rng;
use ocfkit_cib::{NodeIndex, Role};

use super::problem::{Answer, ConstraintIndex, Promotion, Requirement, Unit, UnitPair, UnitRole};
use super::solver::Solver;

/// The state of a unit on one node. A unit without roles runs as `Unpromoted`.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Stopped,
    Unpromoted,
    Promoted,
}

/// The state of one unit on each node.
type Layout = Vec<State>;

struct RandomProblem {
    units: Vec<Unit>,
    node_count: usize,
    constraints: Vec<Vec<Requirement>>,
    lost: Option<NodeIndex>,
}

impl RandomProblem {
    fn generate(random: &mut Rng) -> Self {
        let unit_count = random.usize(2..=4);
        let node_count = random.usize(2..=3);
        let units = (0..unit_count).map(|_| random_unit(random)).collect();
        let mut constraints = Vec::new();
        for _ in 0..random.usize(1..8) {
            let size = random.usize(1..3);
            let requirements =
                (0..size).map(|_| random_requirement(random, unit_count, node_count));
            constraints.push(requirements.collect());
        }
        Self {
            units,
            node_count,
            constraints,
            lost: random.bool().then_some(0),
        }
    }

    fn can_hold(&self, chosen: &[ConstraintIndex]) -> bool {
        let layouts: Vec<Vec<Layout>> = self
            .units
            .iter()
            .map(|&unit| self.valid_layouts(unit))
            .collect();
        combinations(&layouts).any(|placement| {
            let mut requirements = chosen.iter().flat_map(|&index| &self.constraints[index]);
            requirements.all(|requirement| self.is_met(requirement, &placement))
        })
    }

    fn valid_layouts(&self, unit: Unit) -> Vec<Layout> {
        let states =
            vec![vec![State::Stopped, State::Unpromoted, State::Promoted]; self.node_count];
        combinations(&states)
            .map(|layout| layout.into_iter().copied().collect())
            .filter(|layout| self.is_valid(unit, layout))
            .collect()
    }

    fn is_valid(&self, unit: Unit, layout: &Layout) -> bool {
        let running = layout
            .iter()
            .filter(|&&state| state != State::Stopped)
            .count();
        let promoted = layout
            .iter()
            .filter(|&&state| state == State::Promoted)
            .count();
        let is_promoted_rightly = match unit.promotion {
            Promotion::Never => promoted == 0,
            Promotion::ExactlyOne => promoted == 1,
            Promotion::AtLeastOne => promoted >= 1,
        };
        running >= 1
            && (running == 1 || !unit.runs_on_one_node)
            && is_promoted_rightly
            && self.lost.is_none_or(|node| layout[node] == State::Stopped)
    }

    fn is_met(&self, requirement: &Requirement, placement: &[&Layout]) -> bool {
        let runs_on = |side: UnitRole, node: NodeIndex| {
            let state = placement[side.unit][node];
            let has_roles = self.units[side.unit].promotion != Promotion::Never;
            match side.role {
                Role::Promoted if has_roles => state == State::Promoted,
                Role::Unpromoted if has_roles => state == State::Unpromoted,
                _ => state != State::Stopped,
            }
        };
        let primary_is_near = |pair: &UnitPair, node: NodeIndex| {
            (0..self.node_count)
                .any(|other| runs_on(pair.primary, other) && pair.is_same_place(node, other))
        };
        (0..self.node_count).all(|node| match requirement {
            Requirement::Ban { side, nodes } => !nodes.contains(&node) || !runs_on(*side, node),
            Requirement::Together(pair) => {
                !runs_on(pair.dependent, node) || primary_is_near(pair, node)
            }
            Requirement::Apart(pair) => {
                !runs_on(pair.dependent, node) || !primary_is_near(pair, node)
            }
        })
    }
}

/// Every way to take one item from each list.
fn combinations<T>(lists: &[Vec<T>]) -> impl Iterator<Item = Vec<&T>> {
    let count: usize = lists.iter().map(Vec::len).product();
    (0..count).map(move |mut code| {
        let mut combination = Vec::new();
        for list in lists {
            combination.push(&list[code % list.len()]);
            code /= list.len();
        }
        combination
    })
}

fn random_unit(random: &mut Rng) -> Unit {
    let variant = random.usize(..5);
    Unit {
        runs_on_one_node: variant < 2,
        promotion: match variant {
            3 => Promotion::ExactlyOne,
            4 => Promotion::AtLeastOne,
            _ => Promotion::Never,
        },
    }
}

fn random_side(random: &mut Rng, unit_count: usize) -> UnitRole {
    let roles = [
        Role::Started,
        Role::Started,
        Role::Promoted,
        Role::Unpromoted,
    ];
    UnitRole {
        unit: random.usize(..unit_count),
        role: roles[random.usize(..roles.len())],
    }
}

fn random_requirement(random: &mut Rng, unit_count: usize, node_count: usize) -> Requirement {
    let mut pair = UnitPair {
        dependent: random_side(random, unit_count),
        primary: random_side(random, unit_count),
        places: None,
    };
    if random.u8(..5) == 0 {
        pair.places = Some((0..node_count).map(|_| random.usize(..2)).collect());
    }
    let are_distinct = pair.dependent.unit != pair.primary.unit;
    match random.u8(..3) {
        0 if are_distinct => Requirement::Together(pair),
        1 if are_distinct => Requirement::Apart(pair),
        _ => Requirement::Ban {
            side: pair.dependent,
            nodes: vec![random.usize(..node_count)],
        },
    }
}

#[test]
fn feasibility_and_minimality_agree_with_brute_force() {
    let mut random = Rng::with_seed(1);
    let mut conflicts = 0;
    for _ in 0..600 {
        let problem = RandomProblem::generate(&mut random);
        let all: Vec<ConstraintIndex> = (0..problem.constraints.len()).collect();
        let deadline = Instant::now() + Duration::from_secs(600);
        let mut solver = Solver::new(
            &problem.units,
            problem.node_count,
            &problem.constraints,
            deadline,
        );
        match solver.solve_and_minimize(&all, problem.lost) {
            Answer::Feasible { .. } => assert!(problem.can_hold(&all)),
            Answer::Infeasible(conflict) => {
                assert!(conflict.is_minimal);
                assert!(!problem.can_hold(&conflict.constraints));
                for dropped in 0..conflict.constraints.len() {
                    let mut rest = conflict.constraints.clone();
                    rest.remove(dropped);
                    assert!(problem.can_hold(&rest));
                }
                conflicts += 1;
            }
            Answer::OutOfTime => unreachable!(),
        }
    }
    assert!((100..500).contains(&conflicts), "{conflicts}");
}
