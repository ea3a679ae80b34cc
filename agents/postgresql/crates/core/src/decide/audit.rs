//! The settings and signal files that the agent cannot manage, and so refuses, each with its fix.

use crate::model::config::{Config, Setting, TARGETS, waits_for_standby};

/// Too few to leave room for a copy and for the agent's own question.
const MIN_WAL_SENDERS: u32 = 4;

/// The configuration, and the files in the data directory that steer recovery.
pub struct Setup<'a> {
    pub config: &'a Config,
    pub is_sync: bool,
    pub has_recovery_signal: bool,
    pub has_standby_signal: bool,
    pub has_recovery_conf: bool,
}

/// What would make a start unsafe.
pub fn dangers(setup: &Setup) -> Vec<String> {
    let Setup {
        config, is_sync, ..
    } = *setup;
    let overrides_agent = |setting: &&Setting| match &*setting.name {
        "hot_standby" | "wal_log_hints" => setting.is_off(),
        "recovery_target_timeline" => setting.value != "latest",
        "synchronous_commit" => is_sync && !waits_for_standby(&setting.value),
        "synchronous_standby_names" => is_sync,
        "primary_conninfo" => true,
        name => {
            (name == "promote_trigger_file" || TARGETS.contains(&name)) && !setting.value.is_empty()
        }
    };
    let on_command_line = config
        .settings
        .iter()
        .filter(|setting| setting.origin.is_none());
    let mut fixes: Vec<String> = on_command_line
        .filter(overrides_agent)
        .map(|setting| {
            format!(
                "remove {} from start_opts: the agent manages it",
                setting.name
            )
        })
        .collect();
    // As a standby it would replay past the point that someone has chosen.
    let target = TARGETS
        .into_iter()
        .find(|name| config.value(name).is_some());
    if let Some(target) = target
        && setup.has_recovery_signal
        && !setup.has_standby_signal
    {
        fixes.push(format!(
            "a restore to {target} is unfinished; finish it by hand, or remove recovery.signal"
        ));
    }
    if setup.has_recovery_conf {
        fixes.push("remove recovery.conf, which PostgreSQL no longer reads".into());
    }
    fixes
}

/// What would break replication, a rewind or durability.
pub fn mistakes(setup: &Setup) -> Vec<String> {
    let is_below =
        |setting: &Setting, least: u32| setting.value.parse().is_ok_and(|value: u32| value < least);
    let fix = |setting: &Setting| match &*setting.name {
        "wal_level" if setting.value.eq_ignore_ascii_case("minimal") => {
            Some("set wal_level = replica".into())
        }
        "max_wal_senders" if is_below(setting, MIN_WAL_SENDERS) => {
            Some(format!("set max_wal_senders to {MIN_WAL_SENDERS} or more"))
        }
        "max_replication_slots" if setting.is_zero() => {
            Some("set max_replication_slots to the number of nodes or more".into())
        }
        "full_page_writes" if setting.is_off() => {
            Some("set full_page_writes = on, which pg_rewind needs".into())
        }
        "fsync" if setting.is_off() => {
            Some("set fsync = on: a power loss would take commits away".into())
        }
        "recovery_min_apply_delay" if !setting.is_zero() => {
            Some("unset recovery_min_apply_delay: a delayed standby cannot take over".into())
        }
        "wal_receiver_status_interval" if setting.is_zero() && setup.is_sync => {
            Some("unset wal_receiver_status_interval: at 0 a standby acknowledges nothing".into())
        }
        name @ ("data_sync_retry"
        | "ignore_invalid_pages"
        | "zero_damaged_pages"
        | "ignore_checksum_failure") => {
            (!setting.is_off()).then(|| format!("set {name} = off: it hides lost data"))
        }
        _ => None,
    };
    let in_force = setup
        .config
        .settings
        .iter()
        .filter(|setting| setup.config.get(&setting.name) == Some(setting));
    in_force
        .filter_map(|setting| Some(format!("{} ({})", fix(setting)?, setting.location())))
        .collect()
}

/// What may keep peers from connecting. `rules` is the text of pg_hba.conf.
pub fn connection_advice(config: &Config, rules: &str, port: u16) -> Vec<&'static str> {
    let admits_peers = |database: &str| rules.lines().any(|rule| may_admit_peers(rule, database));
    let mut advice = Vec::new();
    if config
        .value("listen_addresses")
        .is_none_or(|addresses| addresses == "localhost")
    {
        advice.push("peers cannot connect; set listen_addresses = '*'");
    }
    if config.value("port").unwrap_or("5432") != port.to_string() {
        advice.push("the configuration has another port; set pgport to it");
    }
    if !admits_peers("replication") {
        advice
            .push("peers cannot replicate; add a `host replication` line for them to pg_hba.conf");
    }
    if !admits_peers("all") && !admits_peers("postgres") {
        advice.push("peers cannot rewind; add a `host postgres` line for them to pg_hba.conf");
    }
    advice
}

/// Whether a line of pg_hba.conf is about other hosts and this database, or includes a file that
/// may be.
fn may_admit_peers(rule: &str, database: &str) -> bool {
    if rule.starts_with("include") {
        return true;
    }
    let fields: Vec<&str> = rule.split_whitespace().collect();
    let [kind, databases, _, address, ..] = fields[..] else {
        return false;
    };
    let is_loopback = address.starts_with("127.") || address.starts_with("::1");
    kind.starts_with("host") && databases.split(',').any(|name| name == database) && !is_loopback
}
