//! Telling the server's states apart.

use ocfkit_pg_core::decide::settings::SLOT_LIMIT;
use ocfkit_pg_core::decide::sync_names::COPY_PREFIX;
use ocfkit_pg_core::model::config::{LIMITS, TARGETS, shortfalls};
use ocfkit_pg_core::model::{
    Leftovers, NoAnswer, Primary, Recovery, Replay, Replica, Segment, Sender, ServerState, Slot,
    WalPoint, parse_lsn,
};
use ocfkit_pg_core::node::Gather;

use super::{config, control};
use crate::local_node::LocalNode;
use crate::{processes, sql};

/// Whether any role or database has a synchronous_commit of its own.
const HAS_SCOPES: &str = "EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) item WHERE starts_with(item, 'synchronous_commit='))";
/// Whether a row of pg_settings has its value from the session's role or database.
pub const IS_SCOPED: &str = "source IN ('global', 'database', 'user', 'database user')";

const AS_PRIMARY: &str = "CASE WHEN NOT pg_is_in_recovery()
        THEN left(pg_walfile_name(pg_current_wal_flush_lsn()), 8) || ' ' || pg_current_wal_flush_lsn() END,
    (SELECT string_agg(concat(s.state, ' ', sync_priority, ' ', flush_lsn, ' ', application_name), E'\\n')
        FROM pg_stat_get_wal_senders() s JOIN pg_stat_get_activity(NULL) a USING (pid)),
    (SELECT string_agg(concat(wal_status, ' ', active, ' ', restart_lsn, ' ', slot_name), E'\\n')
        FROM pg_get_replication_slots()),
    current_setting('wal_level') = 'logical' AND current_setting('sync_replication_slots', true) IS NOT NULL,
    current_setting('synchronous_standby_names'), current_setting('synchronous_commit'),
    extract(epoch FROM current_setting('wal_writer_delay')::interval), current_setting('archive_mode') = 'on'";

const AS_STANDBY: &str = "CASE WHEN pg_is_in_recovery() THEN pg_is_wal_replay_paused() END,
    (SELECT greatest(latest_end_lsn - pg_last_wal_replay_lsn(), 0) FROM pg_stat_get_wal_receiver() WHERE status = 'streaming'),
    current_setting('primary_conninfo') <> '', current_setting('promote_trigger_file', true) <> '',
    current_setting('archive_mode') = 'on'";

/// The positions are read last, so that they are final if the rest says that nothing moves.
const PROGRESS: &str = "SELECT pid, wait_event_type, wait_event,
    EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE backend_type = 'walreceiver'),
    pg_last_wal_replay_lsn(), pg_last_wal_receive_lsn() FROM pg_stat_get_activity(NULL) WHERE backend_type = 'startup'";

type Answered<T> = std::result::Result<T, NoAnswer>;

pub fn server(local: LocalNode) -> ServerState {
    let Some(postmaster) = processes::postmaster(local) else {
        return ServerState::Down(leftovers(local));
    };
    match &*postmaster.status {
        _ if postmaster.is_suspended => ServerState::Suspended,
        "stopping" => ServerState::Stopping,
        "starting" | "" => ServerState::Recovering(recovery(local)),
        _ => query_open_server(local).unwrap_or_else(ServerState::Unresponsive),
    }
}

fn leftovers(local: LocalNode) -> Leftovers {
    if !processes::server_pids(local).is_empty() {
        Leftovers::Processes
    } else if processes::has_left_pid_file(local) {
        Leftovers::PidFile
    } else {
        Leftovers::Nothing
    }
}

/// Asks first about the role that the files suggest, so that one query is usually enough.
fn query_open_server(local: LocalNode) -> Answered<ServerState> {
    let queries = if local.may_write() {
        [query_primary, query_replica]
    } else {
        [query_replica, query_primary]
    };
    for query in queries {
        if let Some(state) = query(local)? {
            return Ok(state);
        }
    }
    Err(NoAnswer::Other("the server is changing its role".into()))
}

/// The same, but a recurring monitor bears with a server that restarts its backends after one has
/// crashed.
pub fn steady_server(local: LocalNode) -> ServerState {
    let mut found = ServerState::Stopping;
    let _ = local.cx.wait_until("an answer", || {
        let answer = server(local);
        // The last question may have had no time, which does not make the server hung.
        let is_cut_short = matches!(
            (&found, &answer),
            (
                ServerState::Unresponsive(_),
                ServerState::Unresponsive(NoAnswer::Hung)
            )
        );
        if !is_cut_short {
            found = answer;
        }
        Ok(
            !matches!(found, ServerState::Unresponsive(NoAnswer::Other(_)))
                || !local.cx.is_recurring(),
        )
    });
    found
}

fn recovery(local: LocalNode) -> Recovery {
    let control = control::read(local).ok();
    let title = processes::auxiliary(local, "startup")
        .map(processes::title)
        .unwrap_or_default();
    let file = title.rsplit(' ').next().unwrap_or_default();
    let segment = control
        .as_ref()
        .and_then(|control| Segment::parse(file, control.segment_size));
    Recovery {
        file: segment.map(|_| file.into()),
        file_end: segment.map(|segment| segment.end()),
        may_lack_wal: control.is_some_and(|control| {
            control.state.contains("archive") || control.state == "shut down in recovery"
        }) || title.contains(" waiting for ")
            || local.data_dir().join("backup_label").exists(),
        has_receiver: processes::auxiliary(local, "walreceiver").is_some(),
    }
}

fn parse_sender(line: &str) -> Option<Sender> {
    let [state, priority, flushed, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let copied_to = name.strip_prefix(COPY_PREFIX);
    Some(Sender {
        name: copied_to.unwrap_or(name).into(),
        is_streaming: state == "streaming" && copied_to.is_none(),
        is_copy: state == "backup" || copied_to.is_some(),
        may_acknowledge: !matches!(priority, "0" | ""),
        flushed: parse_lsn(flushed)
            .filter(|_| copied_to.is_none())
            .unwrap_or(0),
    })
}

fn parse_slot(line: &str) -> Option<Slot> {
    let [status, active, confirmed, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let confirmed = parse_lsn(confirmed).unwrap_or(0);
    Some(Slot {
        name: name.into(),
        is_lost: status == "lost",
        is_active: active == "t",
        confirmed,
        is_overdue: false,
    })
}

/// Marks the slots of the agent that alone keep WAL from before the last checkpoint, and more than
/// is allowed.
fn mark_overdue(local: LocalNode, slots: &mut [Slot], end: u64) -> Answered<()> {
    let allowed = u64::from(local.parameters.wal_retention) << 20;
    let is_far_behind = |slot: &Slot| {
        slot.name.starts_with("ocfkit_")
            && !slot.is_lost
            && end.saturating_sub(slot.confirmed) > allowed
    };
    let has_own_limit = || config::read(local).is_ok_and(|config| config.get(SLOT_LIMIT).is_some());
    if !slots.iter().any(is_far_behind) || has_own_limit() {
        return Ok(());
    }
    let [redo] = sql::row(local, "SELECT redo_lsn FROM pg_control_checkpoint()")?;
    let others = slots
        .iter()
        .filter(|slot| !slot.name.starts_with("ocfkit_") && slot.confirmed > 0);
    let needed_anyway = others
        .map(|slot| slot.confirmed)
        .chain(parse_lsn(&redo))
        .min()
        .unwrap_or(0);
    for slot in slots {
        slot.is_overdue = is_far_behind(slot) && slot.confirmed < needed_anyway;
    }
    Ok(())
}

/// A setting of the agent's own role or database hides the server's, which is then read from the
/// files.
fn servers_synchronous_commit(local: LocalNode) -> Answered<String> {
    let in_files = "SELECT setting FROM pg_file_settings WHERE lower(name) = 'synchronous_commit'
        ORDER BY seqno DESC LIMIT 1";
    let query = format!(
        "SELECT CASE WHEN {IS_SCOPED} THEN coalesce(({in_files}), 'on') ELSE setting END
        FROM pg_settings WHERE name = 'synchronous_commit'"
    );
    let [level] = sql::row(local, &query)?;
    Ok(level)
}

fn query_primary(local: LocalNode) -> Answered<Option<ServerState>> {
    let [
        point,
        senders,
        slots,
        is_logical,
        names,
        commit,
        delay,
        archives,
        has_scopes,
    ] = sql::row(local, &format!("SELECT {AS_PRIMARY}, {HAS_SCOPES}"))?;
    let Some((timeline, lsn)) = point.split_once(' ') else {
        return Ok(None);
    };
    let point = WalPoint {
        timeline: u32::from_str_radix(timeline, 16).unwrap_or(0),
        lsn: parse_lsn(lsn).unwrap_or(0),
    };
    let mut slots: Vec<Slot> = slots.lines().filter_map(parse_slot).collect();
    mark_overdue(local, &mut slots, point.lsn)?;
    Ok(Some(ServerState::Primary(Primary {
        point,
        senders: senders.lines().filter_map(parse_sender).collect(),
        slots,
        has_failover_slots: is_logical == "t",
        synchronous_names: names,
        synchronous_commit: if has_scopes == "t" {
            servers_synchronous_commit(local)?
        } else {
            commit
        },
        // PostgreSQL promises three times its wal_writer_delay.
        flush_delay_ms: (delay.parse().unwrap_or(10.0) * 3000.0) as u64,
        archives: archives == "t",
    })))
}

fn query_replica(local: LocalNode) -> Answered<Option<ServerState>> {
    let targets = TARGETS
        .map(|name| format!("current_setting('{name}')"))
        .join(" || ");
    let [paused, lag, has_source, has_trigger, archives, target] =
        sql::row(local, &format!("SELECT {AS_STANDBY}, {targets}"))?;
    if paused.is_empty() {
        return Ok(None);
    }
    let mut replica = Replica {
        lag: lag.parse().ok(),
        has_source: has_source == "t",
        has_target: !target.is_empty(),
        is_unguarded: has_trigger == "t" || local.may_write(),
        archives: archives == "t",
        ..Replica::default()
    };
    let [pid, kind, event, has_receiver, replayed, received] = sql::row(local, PROGRESS)?;
    replica.has_receiver = has_receiver == "t";
    replica.replayed = parse_lsn(&replayed).unwrap_or(0);
    replica.received = parse_lsn(&received);
    replica.replay = match &*event {
        _ if paused == "t" => Replay::Paused,
        "RecoveryRetrieveRetryInterval" => Replay::Idle,
        _ if matches!(&*kind, "Lock" | "BufferPin") || event.starts_with("RecoveryConflict") => {
            Replay::Blocked
        }
        _ if replica.lag.is_none() && pid.parse().is_ok_and(processes::has_child) => {
            Replay::InArchive
        }
        _ => Replay::Working,
    };
    if replica.replay == Replay::Paused {
        let columns = LIMITS.map(|limit| format!("current_setting('{}')", limit.name));
        let values = sql::row(local, &format!("SELECT {}", columns.join(", ")))?;
        let values = values.map(|value| value.parse().unwrap_or(u32::MAX));
        replica.shortfalls = control::read(local)
            .map(|control| shortfalls(values, control.limits))
            .unwrap_or_default();
    }
    Ok(Some(ServerState::Standby(replica)))
}
