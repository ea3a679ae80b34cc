//! Telling the server's states apart.

use ocf_sdk::Result;

use super::{control, processes};
use crate::model::config::{LIMITS, TARGETS, shortfalls, waits_for_standby};
use crate::model::{
    Point, Primary, Recovery, Remains, Replay, Replica, Segment, Sender, Server, Silence, Slot, parse_lsn,
};
use crate::node::Gather;
use crate::site::Site;
use crate::sql;

/// How a copy's connection begins its name, so that the primary cannot take it for a standby.
pub const COPY_PREFIX: &str = "ocfkit copy to ";

/// Each line has the role, the database and the value.
pub const SCOPES: &str = "(SELECT string_agg(setrole || ':' || setdatabase || ' ' || substr(item, 20), E'\\n')
    FROM pg_db_role_setting, unnest(setconfig) item WHERE starts_with(item, 'synchronous_commit='))";

const AS_PRIMARY: &str = "CASE WHEN NOT pg_is_in_recovery()
        THEN left(pg_walfile_name(pg_current_wal_flush_lsn()), 8) || ' ' || pg_current_wal_flush_lsn() END,
    (SELECT string_agg(concat(s.state, ' ', sync_priority, ' ', flush_lsn, ' ', application_name), E'\\n')
        FROM pg_stat_get_wal_senders() s JOIN pg_stat_get_activity(NULL) a USING (pid)),
    (SELECT string_agg(concat(wal_status, ' ', active, ' ', restart_lsn, ' ', slot_name), E'\\n')
        FROM pg_get_replication_slots()),
    current_setting('wal_level') = 'logical' AND current_setting('sync_replication_slots', true) IS NOT NULL,
    current_setting('synchronous_standby_names'), current_setting('synchronous_commit'),
    extract(epoch FROM current_setting('wal_writer_delay')::interval)";

const AS_STANDBY: &str = "CASE WHEN pg_is_in_recovery() THEN pg_is_wal_replay_paused() END,
    (SELECT greatest(latest_end_lsn - pg_last_wal_replay_lsn(), 0) FROM pg_stat_get_wal_receiver() WHERE status = 'streaming'),
    current_setting('primary_conninfo') <> '', current_setting('promote_trigger_file', true) <> ''";

/// The positions are read last, so that they are final if the rest says that nothing moves.
const PROGRESS: &str = "SELECT pid, wait_event_type, wait_event,
    EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE backend_type = 'walreceiver'),
    pg_last_wal_replay_lsn(), pg_last_wal_receive_lsn() FROM pg_stat_get_activity(NULL) WHERE backend_type = 'startup'";

type Asked<T> = std::result::Result<T, Silence>;

pub fn server(site: Site) -> Server {
    let Some(postmaster) = processes::postmaster(site) else {
        return Server::Down(match () {
            () if !processes::all(site).is_empty() => Remains::Processes,
            () if processes::pid_file(site).exists() => Remains::PidFile,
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
                .unwrap_or(Err(Silence::Other("the server is changing its role".into())))
                .unwrap_or_else(Server::Silent)
        }
    }
}

/// The same, but a recurring monitor bears with a server that restarts its backends after one has crashed.
pub fn steady_server(site: Site) -> Server {
    let mut found = Server::Stopping;
    let _ = site.cx.wait_until("an answer", || {
        found = server(site);
        Ok(!matches!(found, Server::Silent(Silence::Other(_))) || !site.cx.is_recurring())
    });
    found
}

fn recovery(site: Site) -> Recovery {
    let control = control::read(site).ok();
    let title = processes::auxiliary(site, "startup").map(processes::title).unwrap_or_default();
    let file = title.rsplit(' ').next().unwrap_or_default();
    let segment = control.as_ref().and_then(|control| Segment::parse(file, control.segment_size));
    Recovery {
        file: segment.map(|_| file.into()),
        file_end: segment.map(|segment| segment.end()),
        may_lack_wal: control.is_some_and(|it| it.state.contains("archive") || it.state == "shut down in recovery")
            || title.contains(" waiting for ")
            || site.data().join("backup_label").exists(),
        has_receiver: processes::auxiliary(site, "walreceiver").is_some(),
    }
}

pub fn weak_scopes(lines: &str) -> Vec<String> {
    let pairs = lines.lines().filter_map(|line| line.split_once(' '));
    let mut scopes: Vec<String> =
        pairs.filter(|(_, level)| !waits_for_standby(level)).map(|(scope, _)| scope.into()).collect();
    scopes.sort();
    scopes
}

fn sender(line: &str) -> Option<Sender> {
    let [state, priority, flushed, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
    let copied_to = name.strip_prefix(COPY_PREFIX);
    Some(Sender {
        name: copied_to.unwrap_or(name).into(),
        is_streaming: state == "streaming" && copied_to.is_none(),
        is_copy: state == "backup" || copied_to.is_some(),
        may_acknowledge: !matches!(priority, "0" | ""),
        flushed: parse_lsn(flushed).filter(|_| copied_to.is_none()).unwrap_or(0),
    })
}

fn slot(line: &str) -> Option<Slot> {
    let [status, active, confirmed, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
    let confirmed = parse_lsn(confirmed).unwrap_or(0);
    Some(Slot { name: name.into(), is_lost: status == "lost", is_active: active == "t", confirmed })
}

fn primary(site: Site) -> Asked<Option<Server>> {
    let [point, senders, slots, is_logical, names, mut commit, delay, scopes] =
        sql::row(site, &format!("SELECT {AS_PRIMARY}, {SCOPES}"))?;
    let Some((timeline, lsn)) = point.split_once(' ') else { return Ok(None) };
    // A setting of the agent's own role or database would hide the server's.
    if !scopes.is_empty() && waits_for_standby(&commit) {
        let in_files = "SELECT coalesce((SELECT setting FROM pg_file_settings WHERE lower(name) = 'synchronous_commit'
            ORDER BY seqno DESC LIMIT 1), 'on')";
        [commit] = sql::row(site, in_files)?;
    }
    Ok(Some(Server::Primary(Primary {
        point: Point { timeline: u32::from_str_radix(timeline, 16).unwrap_or(0), lsn: parse_lsn(lsn).unwrap_or(0) },
        senders: senders.lines().filter_map(sender).collect(),
        slots: slots.lines().filter_map(slot).collect(),
        has_failover_slots: is_logical == "t",
        synchronous_names: names,
        synchronous_commit: commit,
        weak_scopes: weak_scopes(&scopes),
        // PostgreSQL promises three times its wal_writer_delay.
        flush_delay_ms: (delay.parse().unwrap_or(10.0) * 3000.0) as u64,
    })))
}

fn replica(site: Site) -> Asked<Option<Server>> {
    let targets = TARGETS.map(|name| format!("current_setting('{name}')")).join(" || ");
    let [paused, lag, has_source, has_trigger, target, scopes] =
        sql::row(site, &format!("SELECT {AS_STANDBY}, {targets}, {SCOPES}"))?;
    if paused.is_empty() {
        return Ok(None);
    }
    let mut replica = Replica {
        lag: lag.parse().ok(),
        has_source: has_source == "t",
        has_target: !target.is_empty(),
        is_unguarded: has_trigger == "t" || site.may_write(),
        weak_scopes: weak_scopes(&scopes),
        ..Replica::default()
    };
    let [pid, kind, event, has_receiver, replayed, received] = sql::row(site, PROGRESS)?;
    replica.has_receiver = has_receiver == "t";
    (replica.replayed, replica.received) = (parse_lsn(&replayed).unwrap_or(0), parse_lsn(&received));
    replica.replay = match &*event {
        _ if paused == "t" => Replay::Paused,
        "RecoveryRetrieveRetryInterval" => Replay::Idle,
        _ if matches!(&*kind, "Lock" | "BufferPin") || event.starts_with("RecoveryConflict") => Replay::Blocked,
        _ if replica.lag.is_none() && pid.parse().is_ok_and(processes::has_child) => Replay::InArchive,
        _ => Replay::Working,
    };
    if replica.replay == Replay::Paused {
        let values = sql::row(
            site,
            &format!("SELECT {}", LIMITS.map(|(name, ..)| format!("current_setting('{name}')")).join(", ")),
        )?;
        let values = values.map(|value| value.parse().unwrap_or(u32::MAX));
        replica.shortfalls = control::read(site).map(|control| shortfalls(values, control.limits)).unwrap_or_default();
    }
    Ok(Some(Server::Standby(replica)))
}

pub fn sessions(site: Site, scopes: &[String]) -> Result<Vec<u32>> {
    if scopes.is_empty() {
        return Ok(Vec::new());
    }
    let query = format!(
        "SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE backend_type = 'client backend'
            AND application_name <> 'ocfkit'
            AND ARRAY[usesysid || ':' || datid, usesysid || ':0', '0:' || datid, '0:0'] && {}",
        sql::array(scopes)
    );
    let [pids] = sql::row(site, &query)?;
    Ok(pids.split(' ').filter_map(|pid| pid.parse().ok()).collect())
}

/// The statements that take back each weak synchronous_commit of a role or a database, if the server runs.
pub fn weak_scope_fixes(site: Site) -> Vec<String> {
    let query = "SELECT string_agg(concat(substr(item, 20), ' ALTER ',
            CASE WHEN setrole = 0 AND setdatabase <> 0 THEN '' ELSE 'ROLE ' || coalesce(quote_ident(rolname), 'ALL') END,
            CASE WHEN setdatabase <> 0 THEN CASE setrole WHEN 0 THEN '' ELSE ' IN ' END || 'DATABASE ' || quote_ident(datname) END,
            ' RESET synchronous_commit'), E'\\n')
        FROM pg_db_role_setting LEFT JOIN pg_roles r ON r.oid = setrole LEFT JOIN pg_database d ON d.oid = setdatabase,
            unnest(setconfig) item WHERE starts_with(item, 'synchronous_commit=')";
    let [lines] = processes::postmaster(site).and_then(|_| sql::row(site, query).ok()).unwrap_or_default();
    let pairs = lines.lines().filter_map(|line| line.split_once(' '));
    pairs.filter(|(level, _)| !waits_for_standby(level)).map(|(_, fix)| format!("sync mode needs {fix}")).collect()
}
