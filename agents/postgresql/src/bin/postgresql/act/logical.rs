//! The slots of logical subscribers, which follow a failover from PostgreSQL 17 on.

use ocf_sdk::Result;

use super::files;
use crate::decide::settings::{self, FIRST_WITH_FAILOVER_SLOTS, HELD_SUBSCRIBERS};
use crate::decide::sync_names;
use crate::gather::config;
use crate::model::config::Config;
use crate::site::Site;
use crate::sql;

fn version(site: Site) -> Option<u32> {
    site.version()
        .filter(|version| *version >= FIRST_WITH_FAILOVER_SLOTS)
}

/// A wal_level that waits for a restart does not count. A server that is yet to open has just read its configuration.
pub fn can_copy_slots(site: Site, config: &Config) -> bool {
    version(site).is_some_and(|version| settings::has_failover_slots(config, version))
        && sql::holds(site, "current_setting('wal_level') = 'logical'").unwrap_or(true)
}

pub fn yield_slots(site: Site) -> Result {
    let statement = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
        WHERE failover AND NOT synced AND NOT active AND current_setting('sync_replication_slots')::bool";
    Ok(version(site).map_or(Ok(()), |_| sql::ask(site, statement).map(drop))?)
}

pub fn hold_subscribers(site: Site, nodes: &[String]) -> Result {
    let Some(version) = version(site) else {
        return Ok(());
    };
    let config = config::read(site)?;
    if !settings::has_failover_slots(&config, version) || config.get(HELD_SUBSCRIBERS).is_some() {
        return Ok(());
    }
    let slots = nodes
        .iter()
        .map(|node| sync_names::slot(node))
        .collect::<Vec<_>>()
        .join(",");
    if sql::holds(
        site,
        &format!(
            "current_setting('{HELD_SUBSCRIBERS}') = {}",
            sql::literal(&slots)
        ),
    )? {
        return Ok(());
    }
    files::reconfigure(site, &[(HELD_SUBSCRIBERS, Some(slots))])
}
