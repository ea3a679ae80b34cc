//! What the location constraints of a resource add up to on each node.

use std::collections::HashMap;

use ocfkit_cib::{Cib, INFINITY, NodeIndex, NodeScore, ResourceIndex, Role};

const LOWEST_FINITE: i64 = 1 - INFINITY;

/// The scores for running at all. Those for the promoted role are left out.
pub struct LocationScores<'a> {
    pub cib: &'a Cib,
    /// By top-level resource and node, where a location gives any.
    sums: HashMap<ResourceIndex, Vec<Option<i64>>>,
    /// Whether a resource runs only where a location allows it: `symmetric-cluster=false`.
    is_opt_in: bool,
}

impl<'a> LocationScores<'a> {
    pub fn new(cib: &'a Cib) -> Self {
        let mut sums = HashMap::new();
        for location in &cib.locations {
            if location.role == Role::Promoted {
                continue;
            }
            let by_node = sums
                .entry(cib.top_level(location.resource))
                .or_insert_with(|| vec![None; cib.nodes.len()]);
            for &NodeScore { node, score } in &location.scores {
                by_node[node] = Some(add_scores(by_node[node].unwrap_or(0), score));
            }
        }
        let is_symmetric = cib
            .property("symmetric-cluster")
            .and_then(ocfkit_ocf::parse_boolean);
        Self {
            cib,
            sums,
            is_opt_in: is_symmetric == Some(false),
        }
    }

    /// `None` in an opt-in cluster where no location mentions the node.
    pub fn get(&self, resource: ResourceIndex, node: NodeIndex) -> Option<i64> {
        let by_node = self.sums.get(&self.cib.top_level(resource));
        match by_node.and_then(|by_node| by_node[node]) {
            Some(sum) => Some(sum.min(INFINITY)),
            None if self.is_opt_in => None,
            None => Some(0),
        }
    }

    fn nodes_with_at_least(&self, resource: ResourceIndex, minimum: i64) -> Vec<NodeIndex> {
        let is_enough = |&node: &NodeIndex| {
            self.get(resource, node)
                .is_some_and(|score| score >= minimum)
        };
        self.cib.node_indices().filter(is_enough).collect()
    }

    /// The nodes on which it can run without the help of a colocation.
    pub fn non_negative_nodes(&self, resource: ResourceIndex) -> Vec<NodeIndex> {
        self.nodes_with_at_least(resource, 0)
    }

    /// The nodes on which it has a score above `-INFINITY`.
    pub fn unbanned_nodes(&self, resource: ResourceIndex) -> Vec<NodeIndex> {
        self.nodes_with_at_least(resource, LOWEST_FINITE)
    }

    /// The nodes on which nothing forbids it.
    pub fn allowed_nodes(&self, resource: ResourceIndex) -> Vec<NodeIndex> {
        if self.is_opt_in {
            self.non_negative_nodes(resource)
        } else {
            self.unbanned_nodes(resource)
        }
    }
}

/// `-INFINITY` wins over everything, and no sum of finite scores reaches it.
fn add_scores(first: i64, second: i64) -> i64 {
    if first.min(second) <= -INFINITY {
        -INFINITY
    } else {
        (first + second).max(LOWEST_FINITE)
    }
}
