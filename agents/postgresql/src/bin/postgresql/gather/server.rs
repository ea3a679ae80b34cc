//! Telling the server's states apart.

use super::{config, control, processes};
use crate::decide::settings::SLOT_LIMIT;
use crate::decide::sync_names::COPY_PREFIX;
use crate::model::config::{LIMITS, TARGETS, shortfalls};
use crate::model::{
    Point, Primary, Recovery, Remains, Replay, Replica, Segment, Sender, Server, Silence, Slot,
    parse_lsn,
};
use crate::node::Gather;
use crate::site::Site;
use crate::sql;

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

type Asked<T> = Result<T, Silence>;

pub fn server(site: Site) -> Server {
    let Some(postmaster) = processes::postmaster(site) else {
        return Server::Down(match () {
            () if !processes::all(site).is_empty() => Remains::Processes,
            () if processes::has_left_pid_file(site) => Remains::PidFile,
            () => Remains::Nothing,
        });
    };
    match &*postmaster.status {
        _ if postmaster.is_suspended => Server::Suspended,
        "stopping" => Server::Stopping,
        "starting" | "" => Server::Recovering(recovery(site)),
        _ => {
            let mut questions = [primary, replica];
            questions.rotate_left(usize::from(!site.may_write()));
            let answer = questions.iter().find_map(|ask| ask(site).transpose());
            answer
                .unwrap_or(Err(Silence::Other(
                    "the server is changing its role".into(),
                )))
                .unwrap_or_else(Server::Silent)
        }
    }
}

/// The same, but a recurring monitor bears with a server that restarts its backends after one has crashed.
pub fn steady_server(site: Site) -> Server {
    let mut found = Server::Stopping;
    let _ = site.cx.wait_until("an answer", || {
        let answer = server(site);
        // The last question may have had no time, which does not make the server hung.
        let is_cut_short = matches!(
            (&found, &answer),
            (Server::Silent(_), Server::Silent(Silence::Hung))
        );
        if !is_cut_short {
            found = answer;
        }
        Ok(!matches!(found, Server::Silent(Silence::Other(_))) || !site.cx.is_recurring())
    });
    found
}

fn recovery(site: Site) -> Recovery {
    let control = control::read(site).ok();
    let title = processes::auxiliary(site, "startup")
        .map(processes::title)
        .unwrap_or_default();
    let file = title.rsplit(' ').next().unwrap_or_default();
    let segment = control
        .as_ref()
        .and_then(|control| Segment::parse(file, control.segment_size));
    Recovery {
        file: segment.map(|_| file.into()),
        file_end: segment.map(|segment| segment.end()),
        may_lack_wal: control
            .is_some_and(|it| it.state.contains("archive") || it.state == "shut down in recovery")
            || title.contains(" waiting for ")
            || site.data().join("backup_label").exists(),
        has_receiver: processes::auxiliary(site, "walreceiver").is_some(),
    }
}

fn sender(line: &str) -> Option<Sender> {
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

fn slot(line: &str) -> Option<Slot> {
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

/// Marks the slots of the agent that alone keep WAL from before the last checkpoint, and more than is allowed.
fn mark_overdue(site: Site, slots: &mut [Slot], end: u64) -> Asked<()> {
    let allowed = u64::from(site.parameters.wal_retention) << 20;
    let is_far_behind = |slot: &Slot| {
        slot.name.starts_with("ocfkit_")
            && !slot.is_lost
            && end.saturating_sub(slot.confirmed) > allowed
    };
    let has_own_limit = || config::read(site).is_ok_and(|config| config.get(SLOT_LIMIT).is_some());
    if !slots.iter().any(is_far_behind) || has_own_limit() {
        return Ok(());
    }
    let [redo] = sql::row(site, "SELECT redo_lsn FROM pg_control_checkpoint()")?;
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

/// A setting of the agent's own role or database hides the server's, which is then read from the files.
fn servers_synchronous_commit(site: Site) -> Asked<String> {
    let in_files = "SELECT setting FROM pg_file_settings WHERE lower(name) = 'synchronous_commit'
        ORDER BY seqno DESC LIMIT 1";
    let query = format!(
        "SELECT CASE WHEN {IS_SCOPED} THEN coalesce(({in_files}), 'on') ELSE setting END
        FROM pg_settings WHERE name = 'synchronous_commit'"
    );
    let [level] = sql::row(site, &query)?;
    Ok(level)
}

fn primary(site: Site) -> Asked<Option<Server>> {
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
    ] = sql::row(site, &format!("SELECT {AS_PRIMARY}, {HAS_SCOPES}"))?;
    let Some((timeline, lsn)) = point.split_once(' ') else {
        return Ok(None);
    };
    let point = Point {
        timeline: u32::from_str_radix(timeline, 16).unwrap_or(0),
        lsn: parse_lsn(lsn).unwrap_or(0),
    };
    let mut slots: Vec<Slot> = slots.lines().filter_map(slot).collect();
    mark_overdue(site, &mut slots, point.lsn)?;
    Ok(Some(Server::Primary(Primary {
        point,
        senders: senders.lines().filter_map(sender).collect(),
        slots,
        has_failover_slots: is_logical == "t",
        synchronous_names: names,
        synchronous_commit: if has_scopes == "t" {
            servers_synchronous_commit(site)?
        } else {
            commit
        },
        // PostgreSQL promises three times its wal_writer_delay.
        flush_delay_ms: (delay.parse().unwrap_or(10.0) * 3000.0) as u64,
        archives: archives == "t",
    })))
}

fn replica(site: Site) -> Asked<Option<Server>> {
    let targets = TARGETS
        .map(|name| format!("current_setting('{name}')"))
        .join(" || ");
    let [paused, lag, has_source, has_trigger, archives, target] =
        sql::row(site, &format!("SELECT {AS_STANDBY}, {targets}"))?;
    if paused.is_empty() {
        return Ok(None);
    }
    let mut replica = Replica {
        lag: lag.parse().ok(),
        has_source: has_source == "t",
        has_target: !target.is_empty(),
        is_unguarded: has_trigger == "t" || site.may_write(),
        archives: archives == "t",
        ..Replica::default()
    };
    let [pid, kind, event, has_receiver, replayed, received] = sql::row(site, PROGRESS)?;
    replica.has_receiver = has_receiver == "t";
    (replica.replayed, replica.received) =
        (parse_lsn(&replayed).unwrap_or(0), parse_lsn(&received));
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
        let values = sql::row(
            site,
            &format!(
                "SELECT {}",
                LIMITS
                    .map(|(name, ..)| format!("current_setting('{name}')"))
                    .join(", ")
            ),
        )?;
        let values = values.map(|value| value.parse().unwrap_or(u32::MAX));
        replica.shortfalls = control::read(site)
            .map(|control| shortfalls(values, control.limits))
            .unwrap_or_default();
    }
    Ok(Some(Server::Standby(replica)))
}
