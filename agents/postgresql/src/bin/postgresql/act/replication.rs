//! Changing whom a running server follows, and who follows it.

use std::time::Duration;

use ocf_sdk::Result;

use super::{archive, files, launch, logical, signals, unlogged};
use crate::decide::{settings, sync_names};
use crate::gather::{config, source, wal};
use crate::model::{Point, Quorum, WalFile, conninfo};
use crate::site::Site;
use crate::sql::{self, array, literal, run};

pub fn rest(site: Site, uses_archive: bool) -> Result {
    let config = config::read(site)?;
    files::reconfigure(site, &settings::rest(&config, uses_archive))?;
    if site
        .version()
        .is_some_and(|version| settings::has_failover_slots(&config, version))
    {
        signals::stop_slot_copier(site);
    }
    Ok(())
}

pub fn follow(site: Site, node: &str, is_primary: bool, uses_archive: bool) -> Result {
    let config = config::read(site)?;
    let mut way = source::way(site, &config, node, is_primary)?;
    files::store_password(site, &way)?;
    let copies_slots = is_primary && logical::can_copy_slots(site, &config);
    if copies_slots {
        way.options
            .entry("dbname".into())
            .or_insert("postgres".into());
    }
    let slot = is_primary.then(|| sync_names::slot(site.cx.node()));
    let source = settings::source(&config, conninfo::text(&way.options), slot, uses_archive);
    files::reconfigure(
        site,
        &[source, settings::slot_copies(&config, copies_slots)].concat(),
    )?;
    launch::note_layout(site, &config).unwrap_or_else(|error| site.cx.warn(error));
    if is_primary {
        unlogged::discard(site).unwrap_or_else(|error| site.cx.warn(error));
    }
    Ok(())
}

/// The next connection reads the file anew, so none need be ended.
pub fn refresh_password(site: Site) -> Result {
    files::store_password(site, &source::way(site, &config::read(site)?, "", false)?)
}

/// The server knows who holds a lock. For a snapshot or a page it does not say, so then every open transaction goes.
pub fn unblock(site: Site) -> Result {
    run(
        site,
        "SELECT pg_wal_replay_resume() WHERE pg_is_wal_replay_paused();
        SELECT pg_terminate_backend(client.pid) FROM pg_stat_activity startup, pg_stat_activity client
        WHERE startup.backend_type = 'startup' AND client.backend_type = 'client backend' AND client.pid <> pg_backend_pid()
            AND CASE WHEN startup.wait_event_type = 'Lock' THEN client.pid IN (
                    SELECT held.pid FROM pg_locks wanted JOIN pg_locks held USING (database, relation)
                    WHERE wanted.pid = startup.pid AND NOT wanted.granted AND held.granted)
                ELSE (startup.wait_event_type = 'BufferPin' OR startup.wait_event LIKE 'RecoveryConflict%')
                    AND client.xact_start IS NOT NULL END",
    )
}

pub fn require_standbys(site: Site, quorum: &Quorum) -> Result {
    let changes = [
        settings::unused(true),
        settings::synchronous(&config::read(site)?, quorum),
    ]
    .concat();
    files::reconfigure(site, &changes)?;
    let is_in_force = format!(
        "current_setting('synchronous_standby_names') = {}",
        literal(&sync_names::setting(quorum))
    );
    let brief = site.cx.within(Duration::from_secs(10));
    brief.wait_until(
        "the server to read its configuration, which may have an error",
        || sql::holds(site, &is_in_force),
    )
}

/// PostgreSQL takes the first timeline for which it has no history file, so those below get one.
fn skip_timelines(site: Site, timeline: u32) -> Result {
    let [own, archives] = sql::row(
        site,
        "SELECT greatest(timeline_id, min_recovery_end_timeline), current_setting('archive_mode') <> 'off'
        FROM pg_control_checkpoint(), pg_control_recovery()",
    )?;
    let is_unknown = |skipped: &u32| !wal::history_file(site, *skipped).exists();
    let skipped: Vec<u32> = (own.parse::<u32>()? + 1..timeline)
        .filter(is_unknown)
        .collect();
    for file in skipped
        .iter()
        .map(|skipped| wal::history_file(site, *skipped))
    {
        files::ensure(
            site,
            &file,
            b"1\t0/1\ta timeline that this server never followed\n",
        )?;
    }
    // A restore looks for the latest timeline only as far as the first number that the archive lacks.
    if archives == "t" {
        let names: Vec<WalFile> = skipped.into_iter().map(WalFile::history).collect();
        archive::spool(site, &names).unwrap_or_else(|error| site.cx.warn(error));
    }
    Ok(())
}

pub fn promote(site: Site, timeline: u32, from: Point) -> Result {
    skip_timelines(site, timeline)?;
    unlogged::keep_through(site, from, || {
        run(site, "SELECT pg_promote(wait => false)")?;
        site.cx.wait_until("the promotion", || {
            sql::holds(site, "NOT pg_is_in_recovery()")
        })
    })
}

pub fn dismiss(site: Site, nodes: &[String]) -> Result {
    let names = array(nodes.iter().map(|node| sync_names::standby(node)));
    run(
        site,
        &format!(
            "SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_replication WHERE application_name = ANY({names})"
        ),
    )
}
