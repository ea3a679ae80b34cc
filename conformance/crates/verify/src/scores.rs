//! What the location constraints of a resource add up to on each node.

use std::collections::HashMap;

use ocfkit_cib::{Cib, INFINITY, Role};

pub struct Scores<'a> {
    pub cib: &'a Cib,
    /// By top-level resource and node, where it has any.
    sums: HashMap<usize, Vec<Option<i64>>>,
    is_opt_in: bool,
}

impl<'a> Scores<'a> {
    pub fn of(cib: &'a Cib) -> Self {
        let mut sums: HashMap<usize, Vec<Option<i64>>> = HashMap::new();
        for location in cib
            .locations
            .iter()
            .filter(|location| location.role != Role::Promoted)
        {
            let own = sums
                .entry(cib.top(location.resource))
                .or_insert_with(|| vec![None; cib.nodes.len()]);
            for &(node, score) in &location.scores {
                let old = own[node].unwrap_or(0);
                own[node] = Some(if old.min(score) <= -INFINITY {
                    -INFINITY
                } else {
                    (old + score).max(1 - INFINITY)
                });
            }
        }
        Self {
            cib,
            sums,
            is_opt_in: cib
                .property("symmetric-cluster")
                .and_then(ocfkit_ocf::boolean)
                == Some(false),
        }
    }

    pub fn on(&self, resource: usize, node: usize) -> Option<i64> {
        let own = self
            .sums
            .get(&self.cib.top(resource))
            .and_then(|own| own[node]);
        own.or((!self.is_opt_in).then_some(0))
            .map(|score| score.min(INFINITY))
    }

    /// The nodes on which its score is at least `least`.
    pub fn nodes(&self, resource: usize, least: i64) -> Vec<usize> {
        (0..self.cib.nodes.len())
            .filter(|&node| self.on(resource, node) >= Some(least))
            .collect()
    }

    /// The nodes on which nothing forbids it.
    pub fn allowed(&self, resource: usize) -> Vec<usize> {
        self.nodes(resource, if self.is_opt_in { 0 } else { 1 - INFINITY })
    }
}
