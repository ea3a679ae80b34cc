//! Changing whom a running server follows, and who follows it.

use std::time::Duration;

use ocf_sdk::Result;
use ocfkit_pg_core::decide::{settings, sync_names};
use ocfkit_pg_core::model::{Quorum, WalFile, WalPoint};

use super::{archive, files, launch, logical, signals, unlogged};
use crate::conninfo;
use crate::gather::{config, source, wal};
use crate::local_node::LocalNode;
use crate::sql::{self, array, literal, run};

pub fn stop_streaming(local: LocalNode, uses_archive: bool) -> Result {
    let config = config::read(local)?;
    files::reconfigure(local, &settings::without_source(&config, uses_archive))?;
    if local
        .version()
        .is_some_and(|version| settings::has_failover_slots(&config, version))
    {
        signals::stop_slot_copier(local);
    }
    Ok(())
}

pub fn follow(local: LocalNode, node: &str, is_primary: bool, uses_archive: bool) -> Result {
    let config = config::read(local)?;
    let mut target = source::peer_target(local, &config, node, is_primary)?;
    files::store_password(local, &target)?;
    let copies_slots = is_primary && logical::can_copy_slots(local, &config);
    if copies_slots {
        target
            .options
            .entry("dbname".into())
            .or_insert("postgres".into());
    }
    let slot = is_primary.then(|| sync_names::slot_name(local.cx.node()));
    let source =
        settings::with_source(&config, conninfo::text(&target.options), slot, uses_archive);
    files::reconfigure(
        local,
        &[source, settings::slot_copies(&config, copies_slots)].concat(),
    )?;
    launch::note_layout(local, &config).unwrap_or_else(|error| local.cx.warn(error));
    if is_primary {
        unlogged::discard(local).unwrap_or_else(|error| local.cx.warn(error));
    }
    Ok(())
}

/// The next connection reads the file anew, so none need be ended.
pub fn refresh_password(local: LocalNode) -> Result {
    files::store_password(
        local,
        &source::peer_target(local, &config::read(local)?, "", false)?,
    )
}

/// The server knows who holds a lock. For a snapshot or a page it does not say, so then every open
/// transaction goes.
pub fn unblock_replay(local: LocalNode) -> Result {
    run(
        local,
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

pub fn require_standbys(local: LocalNode, quorum: &Quorum) -> Result {
    let changes = [
        settings::unused(true),
        settings::synchronous(&config::read(local)?, quorum),
    ]
    .concat();
    files::reconfigure(local, &changes)?;
    let is_in_force = format!(
        "current_setting('synchronous_standby_names') = {}",
        literal(&sync_names::format_setting(quorum))
    );
    let brief = local.cx.within(Duration::from_secs(10));
    brief.wait_until(
        "the server to read its configuration, which may have an error",
        || sql::holds(local, &is_in_force),
    )
}

/// PostgreSQL takes the first timeline for which it has no history file, so those below get one.
fn skip_timelines(local: LocalNode, timeline: u32) -> Result {
    let [own, archives] = sql::row(
        local,
        "SELECT greatest(timeline_id, min_recovery_end_timeline), current_setting('archive_mode') <> 'off'
        FROM pg_control_checkpoint(), pg_control_recovery()",
    )?;
    let is_unknown = |skipped: &u32| !wal::history_file(local, *skipped).exists();
    let skipped: Vec<u32> = (own.parse::<u32>()? + 1..timeline)
        .filter(is_unknown)
        .collect();
    for &timeline in &skipped {
        let file = wal::history_file(local, timeline);
        files::ensure(
            local,
            &file,
            b"1\t0/1\ta timeline that this server never followed\n",
        )?;
    }
    // A restore looks for the latest timeline only as far as the first number that the archive
    // lacks.
    if archives == "t" {
        let names: Vec<WalFile> = skipped.into_iter().map(WalFile::history).collect();
        archive::spool(local, &names).unwrap_or_else(|error| local.cx.warn(error));
    }
    Ok(())
}

pub fn promote(local: LocalNode, timeline: u32, from: WalPoint) -> Result {
    skip_timelines(local, timeline)?;
    unlogged::keep_through(local, from, || {
        run(local, "SELECT pg_promote(wait => false)")?;
        local.cx.wait_until("the promotion", || {
            sql::holds(local, "NOT pg_is_in_recovery()")
        })
    })
}

pub fn disconnect_standbys(local: LocalNode, nodes: &[String]) -> Result {
    let names = array(nodes.iter().map(|node| sync_names::standby_name(node)));
    run(
        local,
        &format!(
            "SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_replication WHERE application_name = ANY({names})"
        ),
    )
}
