//! The settings that the agent keeps.

use super::sync_names;
use crate::migrate;
use crate::model::Quorum;
use crate::model::config::{Change, Config, TARGETS, waits_for_standby};

/// promote_trigger_file is an error from here on.
const FIRST_WITHOUT_TRIGGER: u32 = 16;
pub const FIRST_WITH_FAILOVER_SLOTS: u32 = 17;
pub const HELD_SUBSCRIBERS: &str = "synchronized_standby_slots";
pub const SLOT_LIMIT: &str = "max_slot_wal_keep_size";

/// Overrides a setting only if the administrator has given it another value.
fn override_if_set(config: &Config, name: &'static str, value: &str) -> Change {
    let differs = config.value(name).is_some_and(|theirs| theirs != value);
    (name, differs.then(|| value.into()))
}

/// What leaves promote as the only way out of recovery.
pub fn recovery_guards(config: &Config, version: u32) -> Vec<Change> {
    let mut changes = TARGETS
        .map(|name| override_if_set(config, name, ""))
        .to_vec();
    let has_trigger = version < FIRST_WITHOUT_TRIGGER;
    changes.push(("promote_trigger_file", has_trigger.then(String::new)));
    changes
}

pub fn synchronous(config: &Config, quorum: &Quorum) -> Vec<Change> {
    let level = config
        .value("synchronous_commit")
        .filter(|level| waits_for_standby(level))
        .unwrap_or("on");
    vec![
        (
            "synchronous_standby_names",
            Some(sync_names::format_setting(quorum)),
        ),
        ("synchronous_commit", Some(level.into())),
    ]
}

/// What leaves a standby with no source.
pub fn without_source(config: &Config, uses_archive: bool) -> Vec<Change> {
    [
        with_source(config, String::new(), None, uses_archive),
        slot_copies(config, false),
    ]
    .concat()
}

/// Where WAL comes from, with nothing set that would hold its replay up.
pub fn with_source(
    config: &Config,
    conninfo: String,
    slot: Option<String>,
    uses_archive: bool,
) -> Vec<Change> {
    let has_own_slot = config
        .value("primary_slot_name")
        .is_some_and(|name| !name.starts_with("ocfkit_"));
    let slot_name = match slot {
        Some(_) if has_own_slot => None,
        Some(slot) => Some(slot),
        None => Some(String::new()),
    };
    vec![
        ("primary_conninfo", Some(conninfo)),
        ("primary_slot_name", slot_name),
        override_if_set(config, "recovery_min_apply_delay", "0"),
        if uses_archive {
            ("restore_command", None)
        } else {
            override_if_set(config, "restore_command", "")
        },
    ]
}

pub fn has_failover_slots(config: &Config, version: u32) -> bool {
    version >= FIRST_WITH_FAILOVER_SLOTS
        && config
            .value("wal_level")
            .is_some_and(|level| level.eq_ignore_ascii_case("logical"))
}

/// What has a standby keep copies of the primary's failover slots, unless the administrator has
/// chosen otherwise.
pub fn slot_copies(config: &Config, is_wanted: bool) -> Vec<Change> {
    let switch = |name: &'static str| {
        (
            name,
            (is_wanted && config.get(name).is_none()).then(|| "on".into()),
        )
    };
    vec![
        switch("sync_replication_slots"),
        switch("hot_standby_feedback"),
        (HELD_SUBSCRIBERS, None),
    ]
}

/// Hands back the settings that [`with_source`] displaced so that a standby catches up quickly.
pub fn restored_replay() -> Vec<Change> {
    vec![
        ("recovery_min_apply_delay", None),
        ("restore_command", None),
    ]
}

/// The settings that the agent has no use for, though it may have written them under another policy
/// or release.
pub fn unused(is_sync: bool) -> Vec<Change> {
    let mut names = migrate::RETIRED_SETTINGS.to_vec();
    if !is_sync {
        names.extend(["synchronous_standby_names", "synchronous_commit"]);
    }
    names.into_iter().map(|name| (name, None)).collect()
}

/// All that a start needs but the guards and the source.
pub fn for_start(config: &Config, is_sync: bool, wal_retention: u32) -> Vec<Change> {
    // Hint bits in the WAL are what makes a rewind possible.
    let fixed = [
        ("hot_standby", "on"),
        ("wal_log_hints", "on"),
        ("recovery_target_timeline", "latest"),
    ];
    let defaults = [
        ("wal_keep_size", format!("{}MB", wal_retention / 8)),
        ("wal_retrieve_retry_interval", "1s".into()),
        // A shutdown waits this long for a standby that has gone, and a minute is most of a stop's
        // time.
        ("wal_sender_timeout", "15s".into()),
    ];
    let mut changes = unused(is_sync);
    changes.extend(fixed.map(|(name, value)| (name, Some(value.into()))));
    changes
        .extend(defaults.map(|(name, value)| (name, config.get(name).is_none().then_some(value))));
    if is_sync {
        // Should it be promoted behind the cluster's back, it acknowledges nothing.
        changes.extend(synchronous(
            config,
            &Quorum {
                count: 1,
                nodes: Vec::new(),
            },
        ));
    }
    changes
}
