//! The parameters that decisions depend on.

use serde::{Deserialize, Serialize};

/// What the parameters ask of replication, promotion and repair.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// The local node.
    pub node: String,
    pub is_sync: bool,
    /// No more than the cluster can have.
    pub sync_standbys: usize,
    /// Whether commits wait for fewer standbys when fewer are left.
    pub falls_back: bool,
    pub never_sync: Vec<String>,
    pub never_promote: Vec<String>,
    pub may_copy: bool,
    pub has_clone_command: bool,
    pub max_lag: u64,
    /// What cannot be done as the parameters ask.
    pub mistake: Option<String>,
}

impl Policy {
    /// Whether commits wait while there is no standby.
    pub fn is_strict(&self) -> bool {
        self.is_sync && !self.falls_back
    }

    /// What is left of the promises in a cluster without fencing.
    pub fn no_fencing_warning(&self) -> &'static str {
        if self.is_sync {
            "fencing is disabled, so commits never go on without a standby; nothing else is guaranteed, not even a single primary"
        } else {
            "fencing is disabled, so nothing is guaranteed: after a partition two servers can acknowledge commits"
        }
    }

    pub fn may_acknowledge(&self, node: &String) -> bool {
        !self.never_sync.contains(node)
    }

    pub fn may_promote(&self, node: &String) -> bool {
        !self.never_promote.contains(node)
    }

    /// How many standbys commits should wait for. A policy that is refused does not change the
    /// number `in_force`.
    pub fn standbys(&self, in_force: usize) -> usize {
        if self.mistake.is_some() {
            in_force.clamp(1, self.sync_standbys)
        } else {
            self.sync_standbys
        }
    }

    /// A complaint for each name that is not a node's.
    pub fn unknown_node_complaints(&self, is_node: impl Fn(&String) -> bool) -> Vec<String> {
        let names = self.never_sync.iter().chain(&self.never_promote);
        names
            .filter(|name| !is_node(name))
            .map(|name| format!("{name} in never_sync or never_promote is no node of the cluster"))
            .collect()
    }

    /// The nearest policy that a clone of so many nodes can follow, if their number is known.
    pub fn fit_to_cluster(mut self, nodes: Option<usize>) -> Self {
        let is_default = self.sync_standbys == 1 && self.never_sync.is_empty();
        let possible = nodes.map_or(usize::MAX, |nodes| {
            nodes.saturating_sub(1 + self.never_sync.len())
        });
        let wanted = self.sync_standbys;
        self.sync_standbys = wanted.min(possible).max(1);
        if !self.is_sync && self.falls_back {
            self.falls_back = false;
            self.mistake = Some("sync_fallback needs replication=sync".into());
        } else if !self.is_sync && !is_default {
            self.mistake = Some("sync_standbys and never_sync need replication=sync".into());
        } else if wanted > possible && !is_default {
            let cause = if self.never_sync.is_empty() {
                ""
            } else {
                " outside never_sync"
            };
            let standbys = if possible == 1 { "standby" } else { "standbys" };
            self.mistake = Some(format!(
                "sync_standbys={wanted} is impossible with {possible} {standbys}{cause}"
            ));
        } else if nodes.is_some_and(|nodes| self.never_promote.len() >= nodes) {
            self.mistake = Some("never_promote leaves no node to promote".into());
            self.never_promote.clear();
        }
        if possible == 0 || !self.is_sync {
            self.never_sync.clear();
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_policy_is_named_and_not_applied() {
        let fit = |policy: Policy, nodes| {
            let policy = policy.fit_to_cluster(nodes);
            format!(
                "{} {}",
                policy.standbys(5),
                policy.mistake.unwrap_or_default()
            )
        };
        let sync = |sync_standbys| Policy {
            is_sync: true,
            sync_standbys,
            ..Policy::default()
        };
        let names = |count| vec!["n".to_owned(); count];
        assert_eq!(
            [
                fit(sync(1), Some(1)),
                fit(sync(2), Some(3)),
                fit(sync(9), None)
            ],
            ["1 ", "2 ", "9 "]
        );
        assert_eq!(
            fit(sync(3), Some(3)),
            "2 sync_standbys=3 is impossible with 2 standbys"
        );
        assert_eq!(
            [0, 1, 2].map(|in_force| sync(9).fit_to_cluster(Some(5)).standbys(in_force)),
            [1, 1, 2]
        );
        assert!(
            fit(
                Policy {
                    never_sync: names(2),
                    ..sync(1)
                },
                Some(3)
            )
            .ends_with("0 standbys outside never_sync")
        );
        assert!(
            Policy {
                never_sync: names(2),
                ..sync(1)
            }
            .fit_to_cluster(Some(3))
            .may_acknowledge(&"n".into())
        );
        assert!(
            fit(
                Policy {
                    never_promote: names(3),
                    ..sync(1)
                },
                Some(3)
            )
            .contains("no node to promote")
        );
        assert!(
            fit(
                Policy {
                    is_sync: false,
                    ..sync(2)
                },
                None
            )
            .contains("need replication=sync")
        );
        assert!(
            fit(
                Policy {
                    is_sync: false,
                    falls_back: true,
                    ..sync(1)
                },
                None
            )
            .contains("sync_fallback needs")
        );
    }
}
