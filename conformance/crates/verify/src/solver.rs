//! Whether a set of demands on placement can all be met, and if not, a minimal set that cannot.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use batsat::{BasicSolver, Lit, SolverInterface, lbool};
use ocfkit_cib::Role;

/// Something that is placed as a whole: a primitive, a group or a clone.
#[derive(Clone, Copy)]
pub struct Unit {
    /// Whether it runs on one node only.
    pub single: bool,
    /// For a promotable clone, whether only one instance is promoted.
    pub promotes_one: Option<bool>,
}

pub type Side = (usize, Role);

#[derive(Clone)]
pub enum Rule {
    Ban(Side, Vec<usize>),
    /// The first runs only where the second does. Nodes count as one place if they have the same class.
    Together(Side, Side, Option<Vec<usize>>),
    Apart(Side, Side, Option<Vec<usize>>),
}

pub enum Answer {
    /// With the nodes that one placement uses.
    Feasible(BTreeSet<usize>),
    /// With demands that are enough to cause that, and whether they are known to be a minimal set.
    Infeasible(Vec<usize>, bool),
    OutOfTime,
}

pub struct Problem<'a> {
    demands: &'a [Vec<Rule>],
    solver: BasicSolver,
    /// By unit, role and node.
    places: Vec<[Vec<Lit>; 3]>,
    selectors: Vec<Lit>,
    alive: Vec<Lit>,
    deadline: Instant,
}

impl<'a> Problem<'a> {
    pub fn new(units: &[Unit], nodes: usize, demands: &'a [Vec<Rule>], deadline: Instant) -> Self {
        let solver = Default::default();
        let places = Default::default();
        let selectors = Default::default();
        let alive = Default::default();
        let mut problem = Self {
            demands,
            solver,
            places,
            selectors,
            alive,
            deadline,
        };
        problem
            .solver
            .cb_mut()
            .set_stop(move || Instant::now() > deadline);
        problem.alive = problem.fresh(nodes);
        units.iter().for_each(|unit| problem.add_unit(*unit));
        problem.selectors = problem.fresh(demands.len());
        for (rules, selector) in demands.iter().zip(problem.selectors.clone()) {
            rules
                .iter()
                .for_each(|rule| problem.add_rule(rule, selector));
        }
        problem
    }

    fn fresh(&mut self, count: usize) -> Vec<Lit> {
        (0..count)
            .map(|_| Lit::new(self.solver.new_var_default(), true))
            .collect()
    }

    fn clause(&mut self, literals: impl IntoIterator<Item = Lit>) {
        self.solver
            .add_clause_reuse(&mut literals.into_iter().collect());
    }

    fn at_least_one(&mut self, literals: &[Lit], also_at_most: bool) {
        self.clause(literals.iter().copied());
        // Each of these says that one of the literals so far holds.
        let so_far = self.fresh(if also_at_most { literals.len() } else { 0 });
        for next in 1..so_far.len() {
            self.clause([!literals[next - 1], so_far[next - 1]]);
            self.clause([!so_far[next - 1], so_far[next]]);
            self.clause([!so_far[next - 1], !literals[next]]);
        }
    }

    fn add_unit(&mut self, unit: Unit) {
        let runs = self.fresh(self.alive.len());
        self.at_least_one(&runs, unit.single);
        runs.iter()
            .zip(self.alive.clone())
            .for_each(|(&runs, alive)| self.clause([!runs, alive]));
        let Some(only_one) = unit.promotes_one else {
            return self.places.push([runs.clone(), runs.clone(), runs]);
        };
        let promoted = self.fresh(runs.len());
        let unpromoted = self.fresh(runs.len());
        self.at_least_one(&promoted, only_one);
        for ((&runs, &promoted), &unpromoted) in runs.iter().zip(&promoted).zip(&unpromoted) {
            self.clause([!promoted, runs]);
            self.clause([!unpromoted, runs]);
            self.clause([!promoted, !unpromoted]);
            self.clause([!runs, promoted, unpromoted]);
        }
        self.places.push([runs, promoted, unpromoted]);
    }

    fn add_rule(&mut self, rule: &Rule, selector: Lit) {
        let side = |(unit, role): Side| self.places[unit][role as usize].clone();
        let (first, second, classes) = match rule {
            Rule::Ban(banned, nodes) => {
                let banned = side(*banned);
                return nodes
                    .iter()
                    .for_each(|&node| self.clause([!selector, !banned[node]]));
            }
            Rule::Together(first, second, classes) | Rule::Apart(first, second, classes) => {
                (side(*first), side(*second), classes)
            }
        };
        for (node, &here) in first.iter().enumerate() {
            let same_place: Vec<Lit> = classes.as_ref().map_or(vec![second[node]], |classes| {
                (0..second.len())
                    .filter(|&other| classes[other] == classes[node])
                    .map(|other| second[other])
                    .collect()
            });
            match rule {
                Rule::Apart(..) => same_place
                    .into_iter()
                    .for_each(|there| self.clause([!selector, !here, !there])),
                _ => self.clause([!selector, !here].into_iter().chain(same_place)),
            }
        }
    }

    /// Whether the chosen demands can be met, perhaps with one node lost.
    pub fn solve(&mut self, chosen: &[usize], lost: Option<usize>) -> Answer {
        if let Some((demands, is_minimal)) = self.overcrowding(chosen, lost) {
            return Answer::Infeasible(demands, is_minimal);
        }
        let assumed: Vec<Lit> = chosen
            .iter()
            .map(|&demand| self.selectors[demand])
            .chain(lost.map(|node| !self.alive[node]))
            .collect();
        match (Instant::now() < self.deadline).then(|| self.solver.solve_limited(&assumed)) {
            Some(result) if result == lbool::TRUE => {
                let is_used = |node: &usize| {
                    self.places
                        .iter()
                        .any(|places| self.solver.value_lit(places[0][*node]) == lbool::TRUE)
                };
                Answer::Feasible((0..self.alive.len()).filter(is_used).collect())
            }
            Some(result) if result == lbool::FALSE => {
                let is_needed = |demand: &usize| {
                    self.solver
                        .unsat_core_contains_var(self.selectors[*demand].var())
                };
                Answer::Infeasible(chosen.iter().copied().filter(is_needed).collect(), false)
            }
            _ => Answer::OutOfTime,
        }
    }

    /// Like `solve`, but drops from a conflict every demand that it can do without.
    pub fn explain(&mut self, chosen: &[usize], lost: Option<usize>) -> Answer {
        let mut conflict = match self.solve(chosen, lost) {
            Answer::Infeasible(conflict, false) => conflict,
            settled => return settled,
        };
        for candidate in conflict.clone() {
            let rest: Vec<usize> = conflict
                .iter()
                .copied()
                .filter(|&demand| demand != candidate)
                .collect();
            match (rest.len() < conflict.len()).then(|| self.solve(&rest, lost)) {
                Some(Answer::Infeasible(smaller, _)) => conflict = smaller,
                Some(Answer::OutOfTime) => return Answer::Infeasible(conflict, false),
                _ => {}
            }
        }
        Answer::Infeasible(conflict, true)
    }

    /// Finds more mutually separated units than they have nodes, which takes a SAT solver exponential time.
    fn overcrowding(&self, chosen: &[usize], lost: Option<usize>) -> Option<(Vec<usize>, bool)> {
        const EASY: usize = 6;
        let mut separated: BTreeMap<usize, BTreeMap<usize, usize>> = BTreeMap::new();
        let mut bans: BTreeMap<usize, Vec<(usize, &[usize])>> = BTreeMap::new();
        for (demand, rule) in chosen
            .iter()
            .flat_map(|&demand| self.demands[demand].iter().map(move |rule| (demand, rule)))
        {
            match *rule {
                Rule::Apart((a, Role::Started), (b, Role::Started), None) if a != b => {
                    separated.entry(a).or_default().insert(b, demand);
                    separated.entry(b).or_default().insert(a, demand);
                }
                Rule::Ban((unit, Role::Started), ref nodes) => {
                    bans.entry(unit).or_default().push((demand, nodes))
                }
                _ => {}
            }
        }
        let bans_of = |unit: usize| bans.get(&unit).into_iter().flatten();
        for (&seed, rivals) in separated
            .iter()
            .filter(|(_, rivals)| rivals.len() >= EASY)
            .take_while(|_| Instant::now() < self.deadline)
        {
            let mut crowd = Vec::new();
            let mut room = BTreeSet::new();
            for unit in [seed].into_iter().chain(rivals.keys().copied()) {
                if !crowd
                    .iter()
                    .all(|other| separated[&unit].contains_key(other))
                {
                    continue;
                }
                crowd.push(unit);
                let is_open = |node: &usize| {
                    Some(*node) != lost && !bans_of(unit).any(|(_, it)| it.contains(node))
                };
                room.extend((0..self.alive.len()).filter(is_open));
                if crowd.len() > room.len() {
                    let pairs = (0..)
                        .zip(&crowd)
                        .flat_map(|(at, it)| crowd[..at].iter().map(|other| separated[it][other]));
                    let demands: BTreeSet<usize> = pairs
                        .chain(
                            crowd
                                .iter()
                                .flat_map(|&unit| bans_of(unit))
                                .map(|(demand, _)| *demand),
                        )
                        .collect();
                    // One demand for each pair and nothing else: without any of them, those two can share.
                    let is_minimal = demands
                        .iter()
                        .all(|&demand| matches!(self.demands[demand][..], [Rule::Apart(..)]));
                    return Some((demands.into_iter().collect(), is_minimal));
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Tries every state of every unit on every node: absent, unpromoted or promoted.
    fn brute_force(units: &[Unit], nodes: usize, rules: &[&Rule], lost: Option<usize>) -> bool {
        let layouts = |unit: &Unit| -> Vec<Vec<usize>> {
            let all = (0..3_usize.pow(nodes as u32)).map(|code| {
                (0..nodes)
                    .map(|node| code / 3_usize.pow(node as u32) % 3)
                    .collect::<Vec<_>>()
            });
            let is_valid = |states: &Vec<usize>| {
                let count = |least: usize| states.iter().filter(|state| **state >= least).count();
                let promotions = unit
                    .promotes_one
                    .map_or(0..=0, |one| 1..=if one { 1 } else { nodes });
                count(1) >= 1
                    && (count(1) == 1 || !unit.single)
                    && promotions.contains(&count(2))
                    && lost.is_none_or(|node| states[node] == 0)
            };
            all.filter(is_valid).collect()
        };
        let choices: Vec<_> = units.iter().map(layouts).collect();
        (0..choices.iter().map(Vec::len).product()).any(|mut code: usize| {
            let chosen: Vec<&Vec<usize>> = choices
                .iter()
                .map(|layouts| (&layouts[code % layouts.len()], code /= layouts.len()).0)
                .collect();
            let is = |(unit, role): Side, node: usize| match role {
                Role::Promoted if units[unit].promotes_one.is_some() => chosen[unit][node] == 2,
                Role::Unpromoted if units[unit].promotes_one.is_some() => chosen[unit][node] == 1,
                _ => chosen[unit][node] > 0,
            };
            let near = |side: Side, node: usize, classes: &Option<Vec<usize>>| {
                (0..nodes).any(|other| {
                    is(side, other)
                        && classes
                            .as_ref()
                            .map_or(other == node, |classes| classes[other] == classes[node])
                })
            };
            rules.iter().all(|rule| match rule {
                Rule::Ban(side, banned) => !banned.iter().any(|&node| is(*side, node)),
                Rule::Together(a, b, classes) => {
                    (0..nodes).all(|node| !is(*a, node) || near(*b, node, classes))
                }
                Rule::Apart(a, b, classes) => {
                    (0..nodes).all(|node| !is(*a, node) || !near(*b, node, classes))
                }
            })
        })
    }

    #[test]
    fn feasibility_and_minimality_agree_with_brute_force() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut conflicts = 0;
        for _ in 0..600 {
            let count = random.usize(2..=4);
            let nodes = random.usize(2..=3);
            let kinds = [
                (true, None),
                (true, None),
                (false, None),
                (false, Some(true)),
                (false, Some(false)),
            ];
            let units: Vec<Unit> = (0..count)
                .map(|_| kinds[random.usize(..5)])
                .map(|(single, promotes_one)| Unit {
                    single,
                    promotes_one,
                })
                .collect();
            let rule = |random: &mut fastrand::Rng| {
                let roles = [
                    Role::Started,
                    Role::Started,
                    Role::Promoted,
                    Role::Unpromoted,
                ];
                let [a, b] = [(); 2].map(|()| (random.usize(..count), roles[random.usize(..4)]));
                let classes =
                    (random.u8(..5) == 0).then(|| (0..nodes).map(|_| random.usize(..2)).collect());
                match random.u8(..3) {
                    0 if a.0 != b.0 => Rule::Together(a, b, classes),
                    1 if a.0 != b.0 => Rule::Apart(a, b, classes),
                    _ => Rule::Ban(a, vec![random.usize(..nodes)]),
                }
            };
            let demands: Vec<Vec<Rule>> = (0..random.usize(1..8))
                .map(|_| (0..random.usize(1..3)).map(|_| rule(&mut random)).collect())
                .collect();
            let (all, lost): (Vec<usize>, _) =
                ((0..demands.len()).collect(), random.bool().then_some(0));
            let rules = |chosen: &[usize]| {
                Vec::from_iter(chosen.iter().flat_map(|&demand| &demands[demand]))
            };
            let holds = |chosen: &[usize]| brute_force(&units, nodes, &rules(chosen), lost);
            match Problem::new(
                &units,
                nodes,
                &demands,
                Instant::now() + Duration::from_secs(600),
            )
            .explain(&all, lost)
            {
                Answer::Feasible(_) => assert!(holds(&all)),
                Answer::Infeasible(conflict, is_minimal) => {
                    assert!(is_minimal && !holds(&conflict));
                    let without =
                        |dropped: usize| [&conflict[..dropped], &conflict[dropped + 1..]].concat();
                    assert!((0..conflict.len()).all(|dropped| holds(&without(dropped))));
                    conflicts += 1;
                }
                Answer::OutOfTime => unreachable!(),
            }
        }
        assert!((100..500).contains(&conflicts), "{conflicts}");
    }
}
