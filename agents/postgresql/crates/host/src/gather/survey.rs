//! What every server says of itself at this moment, for the operator's command.

use std::io::Write;
use std::time::Duration;

use ocf_sdk::{Error, Explain, Result};
use ocfkit_pg_core::decide::sync_names;
use ocfkit_pg_core::model::config::waits_for_standby;
use ocfkit_pg_core::model::{PromotionRecord, WalPoint, parse_lsn};
use ocfkit_pg_core::node::Gather;
use ocfkit_pg_survey::{
    LastPromotion, LogicalSlot, REQUEST_VARIABLE, ServerReport, Survey, SurveyRequest,
};
use serde::Deserialize;

use super::server::IS_SCOPED;
use super::wal::SystemIdentity;
use super::{config, source};
use crate::local_node::LocalNode;
use crate::sql;

const PATIENCE: Duration = Duration::from_secs(3);
const SIZE: &str = "(SELECT sum(pg_database_size(oid)) FROM pg_database WHERE has_database_privilege(oid, 'CONNECT'))";

/// Only what any role may read. A slot is turned into JSON since its columns differ between
/// versions.
const FACTS: &str = "current_setting('server_version_num')::int AS version, NOT pg_is_in_recovery() AS is_primary,
    coalesce(pg_last_wal_replay_lsn(), '0/0') AS replayed,
    current_setting('synchronous_standby_names') AS names, current_setting('synchronous_commit') AS commit,
    ARRAY(SELECT application_name FROM pg_stat_replication WHERE coalesce(state, 'streaming') = 'streaming') AS senders,
    ARRAY(SELECT name FROM pg_settings WHERE pending_restart ORDER BY name) AS pending_restart,
    ARRAY(SELECT to_json(s) FROM pg_replication_slots s WHERE slot_type = 'logical' AND NOT temporary ORDER BY slot_name) AS slots,
    ARRAY(SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT active
        AND restart_lsn IS NOT NULL AND NOT starts_with(slot_name, 'ocfkit_') ORDER BY slot_name) AS idle_slots";

/// The roles and databases whose commits do not wait for a standby's disk.
const OPTED_OUT: &str = "ARRAY(
    SELECT coalesce(nullif(concat_ws(' in ', 'the role ' || rolname, 'the database ' || datname), ''), 'every role')
    FROM pg_db_role_setting LEFT JOIN pg_roles r ON r.oid = setrole LEFT JOIN pg_database d ON d.oid = setdatabase,
        unnest(setconfig) item
    WHERE item ~* '^synchronous_commit=(?!(on|true|yes|1|remote_apply)$)' ORDER BY 1)";

#[derive(Deserialize)]
struct ServerRow {
    version: u32,
    is_primary: bool,
    replayed: String,
    names: String,
    commit: String,
    senders: Vec<String>,
    pending_restart: Vec<String>,
    slots: Vec<SlotRow>,
    idle_slots: Vec<String>,
    opted_out: Vec<String>,
    /// Whether `commit` is that of this session's role or database, and so says nothing of the
    /// server's.
    is_scoped: bool,
    size: Option<u64>,
}

#[derive(Deserialize)]
struct SlotRow {
    slot_name: String,
    #[serde(default)]
    failover: bool,
    #[serde(default)]
    synced: bool,
    invalidation_reason: Option<String>,
}

/// `known` are the nodes that the server may name.
fn query_server(
    local: LocalNode,
    node: &str,
    request: &SurveyRequest,
    known: &[String],
) -> Result<ServerReport> {
    let mut target = if node == request.local_node {
        source::local_target(local)
    } else {
        source::peer_target(local, &config::read(local)?, node, false)?
    };
    target.options.insert("dbname".into(), "postgres".into());
    target.options.insert("options".into(), sql::OPTIONS.into());
    let is_sized = request.size_of.as_deref() == Some(node);
    let (size, patience) = if is_sized {
        (SIZE, PATIENCE * 10)
    } else {
        ("NULL", PATIENCE)
    };
    let is_scoped =
        format!("(SELECT {IS_SCOPED} FROM pg_settings WHERE name = 'synchronous_commit')");
    let columns =
        format!("{FACTS}, {OPTED_OUT} AS opted_out, {is_scoped} AS is_scoped, {size} AS size");
    let query = format!("SELECT to_json(facts) FROM (SELECT {columns}) facts");
    let psql = source::psql(
        local.with_context(&local.cx.within(patience)),
        target,
        "database",
    );
    let output = psql
        .args(["-c", &query, "-c", "IDENTIFY_SYSTEM"])
        .output()
        .map_err(|_| Error::attempt("no answer"))?;
    let Some((json, identity)) = output.stdout().trim_end().rsplit_once('\n') else {
        let stderr = output.stderr().lines().next().unwrap_or_default();
        return Err(Error::attempt(
            stderr
                .split_once("failed: ")
                .map_or(stderr, |(_, cause)| cause),
        ));
    };
    let answer: ServerRow = serde_json::from_str(json)?;
    Ok(server_report(
        answer,
        SystemIdentity::parse(identity)?,
        known,
    ))
}

fn server_report(answer: ServerRow, identity: SystemIdentity, known: &[String]) -> ServerReport {
    let SystemIdentity { system, end } = identity;
    let slot = |slot: SlotRow| LogicalSlot {
        name: slot.slot_name,
        is_failover: slot.failover,
        is_copy: slot.synced && slot.invalidation_reason.is_none(),
    };
    let as_nodes = |names: Vec<String>| {
        names
            .into_iter()
            .map(|name| sync_names::resolve_node(name, known))
            .collect()
    };
    ServerReport {
        is_primary: answer.is_primary,
        version: answer.version,
        system,
        timeline: end.timeline,
        received: end.lsn,
        replayed: parse_lsn(&answer.replayed)
            .filter(|_| !answer.is_primary)
            .unwrap_or(end.lsn),
        required: sync_names::required_count(&answer.names),
        acknowledgers: as_nodes(sync_names::listed_names(&answer.names)),
        has_weak_commits: !answer.is_scoped && !waits_for_standby(&answer.commit),
        opted_out: answer.opted_out,
        senders: as_nodes(answer.senders),
        idle_slots: answer.idle_slots,
        pending_restart: answer.pending_restart,
        slots: answer.slots.into_iter().map(slot).collect(),
        size: answer.size,
    }
}

pub fn print(local: LocalNode) -> Result {
    let request = std::env::var(REQUEST_VARIABLE)
        .map_err(|_| Error::attempt("this action is for ocfkit-pg to call"))?;
    let request: SurveyRequest =
        serde_json::from_str(&request).explain("ocfkit-pg is of another release than the agent")?;
    let known = local.cx.all_nodes()?;
    let servers = std::thread::scope(|scope| {
        let threads: Vec<_> = request
            .nodes
            .iter()
            .map(|node| {
                (
                    node,
                    scope.spawn(|| query_server(local, node, &request, &known)),
                )
            })
            .collect();
        let answers = threads.into_iter().map(|(node, thread)| {
            let answer = thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            (node.clone(), answer.map_err(|error| error.to_string()))
        });
        answers.collect()
    });
    let record = local.record()?.filter(|record| record.term > 0);
    let last = record.map(last_promotion);
    let keep_dir = local.parameters.keep_dir();
    let survey = Survey {
        policy: local.policy(),
        lacks_fencing: !local.has_fencing()?,
        keep_dir,
        last,
        servers,
    };
    Ok(std::io::stdout().write_all(&serde_json::to_vec(&survey)?)?)
}

fn last_promotion(record: PromotionRecord) -> LastPromotion {
    let WalPoint { timeline, lsn } = record.end.unwrap_or(record.floor);
    LastPromotion {
        has_lapsed: record.has_lapsed(),
        is_async: record.witnesses.is_none(),
        is_closed: record.end.is_some(),
        reached: (timeline, lsn),
        node: record.node,
        system: record.system,
        witnesses: record.witnesses.unwrap_or_default(),
        spare: record.spare_witnesses,
    }
}
