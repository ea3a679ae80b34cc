//! The slots of logical subscribers, which follow a failover from PostgreSQL 17 on.

use ocf_sdk::Result;
use ocfkit_pg_core::decide::settings::{self, FIRST_WITH_FAILOVER_SLOTS, HELD_SUBSCRIBERS};
use ocfkit_pg_core::decide::sync_names;
use ocfkit_pg_core::model::config::Config;

use super::files;
use crate::gather::config;
use crate::local_node::LocalNode;
use crate::sql;

fn version_with_failover_slots(local: LocalNode) -> Option<u32> {
    local
        .version()
        .filter(|version| *version >= FIRST_WITH_FAILOVER_SLOTS)
}

/// A wal_level that waits for a restart does not count. A server that is yet to open has just read
/// its configuration.
pub fn can_copy_slots(local: LocalNode, config: &Config) -> bool {
    version_with_failover_slots(local)
        .is_some_and(|version| settings::has_failover_slots(config, version))
        && sql::holds(local, "current_setting('wal_level') = 'logical'").unwrap_or(true)
}

pub fn yield_slots(local: LocalNode) -> Result {
    let statement = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
        WHERE failover AND NOT synced AND NOT active AND current_setting('sync_replication_slots')::bool";
    if version_with_failover_slots(local).is_some() {
        sql::run(local, statement)?;
    }
    Ok(())
}

pub fn hold_subscribers(local: LocalNode, nodes: &[String]) -> Result {
    let Some(version) = version_with_failover_slots(local) else {
        return Ok(());
    };
    let config = config::read(local)?;
    if !settings::has_failover_slots(&config, version) || config.get(HELD_SUBSCRIBERS).is_some() {
        return Ok(());
    }
    let slots = nodes
        .iter()
        .map(|node| sync_names::slot_name(node))
        .collect::<Vec<_>>()
        .join(",");
    let is_in_force = format!(
        "current_setting('{HELD_SUBSCRIBERS}') = {}",
        sql::literal(&slots)
    );
    if sql::holds(local, &is_in_force)? {
        return Ok(());
    }
    files::reconfigure(local, &[(HELD_SUBSCRIBERS, Some(slots))])
}
