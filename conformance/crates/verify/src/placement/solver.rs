//! Solves a placement problem as a SAT problem.

use std::collections::BTreeSet;
use std::time::Instant;

use batsat::{BasicSolver, Lit, SolverInterface, lbool};
use ocfkit_cib::{NodeIndex, Role};

use super::overcrowding::Separations;
use super::problem::{
    Answer, Conflict, ConstraintIndex, Promotion, Requirement, Unit, UnitPair, UnitRole,
};

/// A problem that is encoded once, and can then be asked about any subset of its constraints.
pub struct Solver<'a> {
    constraints: &'a [Vec<Requirement>],
    sat: BasicSolver,
    units: Vec<UnitVariables>,
    /// By constraint, whether it is switched on.
    selectors: Vec<Lit>,
    /// By node, whether it is up.
    alive: Vec<Lit>,
    deadline: Instant,
}

/// By node, whether a unit has an instance there in each role.
struct UnitVariables {
    started: Vec<Lit>,
    promoted: Vec<Lit>,
    unpromoted: Vec<Lit>,
}

impl<'a> Solver<'a> {
    pub fn new(
        units: &[Unit],
        node_count: usize,
        constraints: &'a [Vec<Requirement>],
        deadline: Instant,
    ) -> Self {
        let mut solver = Self {
            constraints,
            sat: BasicSolver::default(),
            units: Vec::new(),
            selectors: Vec::new(),
            alive: Vec::new(),
            deadline,
        };
        solver
            .sat
            .cb_mut()
            .set_stop(move || Instant::now() > deadline);
        solver.alive = solver.new_variables(node_count);
        for &unit in units {
            let variables = solver.encode_unit(unit);
            solver.units.push(variables);
        }
        solver.selectors = solver.new_variables(constraints.len());
        for (constraint, requirements) in constraints.iter().enumerate() {
            for requirement in requirements {
                solver.encode_requirement(requirement, solver.selectors[constraint]);
            }
        }
        solver
    }

    /// Whether the chosen constraints can hold, perhaps with one node lost.
    pub fn solve(&mut self, chosen: &[ConstraintIndex], lost: Option<NodeIndex>) -> Answer {
        let separations = Separations::new(self.constraints, chosen);
        if let Some(conflict) = separations.find_overcrowding(self.alive.len(), lost, self.deadline)
        {
            return Answer::Infeasible(conflict);
        }
        if Instant::now() >= self.deadline {
            return Answer::OutOfTime;
        }
        let mut assumptions: Vec<Lit> = chosen
            .iter()
            .map(|&constraint| self.selectors[constraint])
            .collect();
        if let Some(node) = lost {
            assumptions.push(!self.alive[node]);
        }
        let result = self.sat.solve_limited(&assumptions);
        if result == lbool::TRUE {
            Answer::Feasible {
                used_nodes: self.used_nodes(),
            }
        } else if result == lbool::FALSE {
            Answer::Infeasible(self.unsatisfiable_core(chosen))
        } else {
            Answer::OutOfTime
        }
    }

    /// Like `solve`, but drops from a conflict every constraint that it can do without.
    pub fn solve_and_minimize(
        &mut self,
        chosen: &[ConstraintIndex],
        lost: Option<NodeIndex>,
    ) -> Answer {
        let mut conflict = match self.solve(chosen, lost) {
            Answer::Infeasible(conflict) if !conflict.is_minimal => conflict,
            settled => return settled,
        };
        for candidate in conflict.constraints.clone() {
            if !conflict.constraints.contains(&candidate) {
                continue;
            }
            let mut rest = conflict.constraints.clone();
            rest.retain(|&constraint| constraint != candidate);
            match self.solve(&rest, lost) {
                Answer::Infeasible(smaller) => conflict.constraints = smaller.constraints,
                Answer::OutOfTime => return Answer::Infeasible(conflict),
                Answer::Feasible { .. } => {}
            }
        }
        conflict.is_minimal = true;
        Answer::Infeasible(conflict)
    }

    /// The nodes that run anything in the placement that was last found.
    fn used_nodes(&self) -> BTreeSet<NodeIndex> {
        let is_used = |&node: &NodeIndex| {
            self.units
                .iter()
                .any(|unit| self.sat.value_lit(unit.started[node]) == lbool::TRUE)
        };
        (0..self.alive.len()).filter(is_used).collect()
    }

    /// The constraints that the last proof of infeasibility used.
    fn unsatisfiable_core(&self, chosen: &[ConstraintIndex]) -> Conflict {
        let mut constraints = chosen.to_vec();
        constraints.retain(|&constraint| {
            self.sat
                .unsat_core_contains_var(self.selectors[constraint].var())
        });
        Conflict {
            constraints,
            is_minimal: false,
        }
    }

    fn new_variables(&mut self, count: usize) -> Vec<Lit> {
        (0..count)
            .map(|_| Lit::new(self.sat.new_var_default(), true))
            .collect()
    }

    /// Requires that at least one of the literals holds.
    fn add_clause(&mut self, literals: &[Lit]) {
        self.sat.add_clause_reuse(&mut literals.to_vec());
    }

    fn add_at_most_one(&mut self, literals: &[Lit]) {
        // Each of these says that one of the literals up to its position holds.
        let so_far = self.new_variables(literals.len());
        for next in 1..literals.len() {
            self.add_clause(&[!literals[next - 1], so_far[next - 1]]);
            self.add_clause(&[!so_far[next - 1], so_far[next]]);
            self.add_clause(&[!so_far[next - 1], !literals[next]]);
        }
    }

    fn encode_unit(&mut self, unit: Unit) -> UnitVariables {
        let node_count = self.alive.len();
        let started = self.new_variables(node_count);
        self.add_clause(&started);
        if unit.runs_on_one_node {
            self.add_at_most_one(&started);
        }
        for (node, &is_started) in started.iter().enumerate() {
            self.add_clause(&[!is_started, self.alive[node]]);
        }
        if unit.promotion == Promotion::Never {
            return UnitVariables {
                promoted: started.clone(),
                unpromoted: started.clone(),
                started,
            };
        }
        let promoted = self.new_variables(node_count);
        let unpromoted = self.new_variables(node_count);
        self.add_clause(&promoted);
        if unit.promotion == Promotion::ExactlyOne {
            self.add_at_most_one(&promoted);
        }
        // An instance that is started has exactly one of the two roles.
        for node in 0..node_count {
            self.add_clause(&[!promoted[node], started[node]]);
            self.add_clause(&[!unpromoted[node], started[node]]);
            self.add_clause(&[!promoted[node], !unpromoted[node]]);
            self.add_clause(&[!started[node], promoted[node], unpromoted[node]]);
        }
        UnitVariables {
            started,
            promoted,
            unpromoted,
        }
    }

    /// Each clause has `!selector`, so that it binds only while its constraint is chosen.
    fn encode_requirement(&mut self, requirement: &Requirement, selector: Lit) {
        match requirement {
            Requirement::Ban { side, nodes } => {
                for &node in nodes {
                    self.add_clause(&[!selector, !self.runs_on(*side, node)]);
                }
            }
            Requirement::Together(pair) => {
                for node in 0..self.alive.len() {
                    let mut clause = vec![!selector, !self.runs_on(pair.dependent, node)];
                    clause.extend(self.primary_in_same_place(pair, node));
                    self.add_clause(&clause);
                }
            }
            Requirement::Apart(pair) => {
                for node in 0..self.alive.len() {
                    let dependent = self.runs_on(pair.dependent, node);
                    for primary in self.primary_in_same_place(pair, node) {
                        self.add_clause(&[!selector, !dependent, !primary]);
                    }
                }
            }
        }
    }

    fn runs_on(&self, side: UnitRole, node: NodeIndex) -> Lit {
        let unit = &self.units[side.unit];
        match side.role {
            Role::Started => unit.started[node],
            Role::Promoted => unit.promoted[node],
            Role::Unpromoted => unit.unpromoted[node],
        }
    }

    /// For each node that counts as one place with this one, whether the primary runs there.
    fn primary_in_same_place(&self, pair: &UnitPair, node: NodeIndex) -> Vec<Lit> {
        if pair.places.is_none() {
            // The usual case needs no search through the nodes.
            return vec![self.runs_on(pair.primary, node)];
        }
        (0..self.alive.len())
            .filter(|&other| pair.is_same_place(node, other))
            .map(|other| self.runs_on(pair.primary, other))
            .collect()
    }
}
