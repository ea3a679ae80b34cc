//! The policy that the parameters ask for.

use std::collections::BTreeSet;

use ocfkit_pg_core::model::Policy;

use super::notes;
use crate::local_node::LocalNode;
use crate::parameters::Replication;

pub fn read(local: LocalNode) -> Policy {
    let parameters = local.parameters;
    let instances = local.cx.clone_facts().map(|clone| clone.max as usize);
    // A monitor keeps the size that the clone had when it began, so the memo tells of nodes that
    // were added.
    let is_alone = || {
        instances == Some(1)
            && notes::memo(local)
                .peers
                .is_none_or(|peers| peers.is_empty())
    };
    let (is_sync, falls_back) = match parameters.replication {
        Some(mode) => (
            mode == Replication::Sync,
            parameters.sync_fallback.unwrap_or(false),
        ),
        None if is_alone() => (false, false),
        None => (true, parameters.sync_fallback.unwrap_or(true)),
    };
    let policy = Policy {
        node: local.cx.node().into(),
        is_sync,
        sync_standbys: parameters.sync_standbys.into(),
        falls_back,
        never_sync: node_names(&parameters.never_sync),
        never_promote: node_names(&parameters.never_promote),
        may_copy: parameters.auto_clone,
        has_clone_command: parameters.clone_command.is_some(),
        max_lag: parameters.maxlag,
        mistake: None,
    };
    policy.fit_to_cluster(instances)
}

/// The names in a list that may use commas as well as spaces. They are sorted, and each comes once.
fn node_names(words: &[String]) -> Vec<String> {
    let names = words.iter().flat_map(|word| word.split(','));
    let names: BTreeSet<&str> = names.filter(|name| !name.is_empty()).collect();
    names.into_iter().map(String::from).collect()
}
