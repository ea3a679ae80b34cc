//! The slots that keep WAL for the standbys. No other slot is ever touched.

use ocf_sdk::Result;
use ocfkit_pg_core::decide::sync_names;

use crate::local_node::LocalNode;
use crate::sql::{self, array};

/// The application_name of the session that waits for old WAL to be removed.
const RELEASING: &str = "ocfkit releases WAL";

fn names(nodes: &[String]) -> String {
    array(nodes.iter().map(|node| sync_names::slot_name(node)))
}

/// Leaves a usable slot for each of the nodes, and no other slot of the agent's.
pub fn provide(local: LocalNode, nodes: &[String]) -> Result {
    let wanted = names(nodes);
    // A standby that got its slot back during a release would pin the same WAL again.
    let statements = format!(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
            WHERE starts_with(slot_name, 'ocfkit_') AND NOT active AND (wal_status = 'lost' OR slot_name <> ALL({wanted}));
        SELECT pg_create_physical_replication_slot(name, true) FROM unnest({wanted}) name
            WHERE name NOT IN (SELECT slot_name FROM pg_replication_slots)
            AND NOT EXISTS (SELECT FROM pg_stat_get_activity(NULL)
                WHERE application_name = '{RELEASING}' AND wait_event LIKE 'Checkpoint%' AND pid <> pg_backend_pid())"
    );
    sql::run(local, &statements)
}

/// The server's own limit would hold for every slot, so the agent drops these and has a checkpoint
/// remove their WAL.
pub fn release_wal(local: LocalNode, nodes: &[String]) -> Result {
    let theirs = format!(
        "FROM pg_replication_slots WHERE slot_name = ANY({})",
        names(nodes)
    );
    let statements = format!(
        "SET LOCAL application_name = '{RELEASING}';
        SELECT pg_terminate_backend(active_pid, 1000) {theirs} AND active;
        SELECT pg_drop_replication_slot(slot_name) {theirs};
        CHECKPOINT"
    );
    sql::run_detached(local, &statements)
}
