//! The settings that the agent keeps.

use super::sync_names;
use crate::model::Quorum;
use crate::model::config::{Change, Config, TARGETS, waits_for_standby};

/// promote_trigger_file is an error from here on.
const FIRST_WITHOUT_TRIGGER: u32 = 16;
pub const FIRST_WITH_FAILOVER_SLOTS: u32 = 17;
pub const HELD_SUBSCRIBERS: &str = "synchronized_standby_slots";
pub const SLOT_LIMIT: &str = "max_slot_wal_keep_size";

/// A value that is kept only if the administrator has set another.
fn neutral(config: &Config, name: &'static str, value: &str) -> Change {
    (
        name,
        config
            .value(name)
            .filter(|theirs| *theirs != value)
            .map(|_| value.into()),
    )
}

/// What leaves promote as the only way out of recovery.
pub fn guards(config: &Config, version: u32) -> Vec<Change> {
    let trigger = (
        "promote_trigger_file",
        (version < FIRST_WITHOUT_TRIGGER).then(String::new),
    );
    TARGETS
        .map(|name| neutral(config, name, ""))
        .into_iter()
        .chain([trigger])
        .collect()
}

pub fn synchronous(config: &Config, quorum: &Quorum) -> Vec<Change> {
    let level = config
        .value("synchronous_commit")
        .filter(|level| waits_for_standby(level))
        .unwrap_or("on");
    vec![
        (
            "synchronous_standby_names",
            Some(sync_names::setting(quorum)),
        ),
        ("synchronous_commit", Some(level.into())),
    ]
}

/// What leaves a standby with no source.
pub fn rest(config: &Config, uses_archive: bool) -> Vec<Change> {
    [
        source(config, String::new(), None, uses_archive),
        slot_copies(config, false),
    ]
    .concat()
}

/// Where WAL comes from, with nothing set that would hold its replay up.
pub fn source(
    config: &Config,
    conninfo: String,
    slot: Option<String>,
    uses_archive: bool,
) -> Vec<Change> {
    let has_own_slot = config
        .value("primary_slot_name")
        .is_some_and(|name| !name.starts_with("ocfkit_"));
    vec![
        ("primary_conninfo", Some(conninfo)),
        (
            "primary_slot_name",
            slot.map_or(Some(String::new()), |slot| (!has_own_slot).then_some(slot)),
        ),
        neutral(config, "recovery_min_apply_delay", "0"),
        if uses_archive {
            ("restore_command", None)
        } else {
            neutral(config, "restore_command", "")
        },
    ]
}

pub fn has_failover_slots(config: &Config, version: u32) -> bool {
    version >= FIRST_WITH_FAILOVER_SLOTS
        && config
            .value("wal_level")
            .is_some_and(|it| it.eq_ignore_ascii_case("logical"))
}

/// What has a standby keep copies of the primary's failover slots, unless the administrator has chosen otherwise.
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

pub fn relaxed() -> Vec<Change> {
    vec![
        ("recovery_min_apply_delay", None),
        ("restore_command", None),
    ]
}

/// The settings that the agent has no use for, though it may have written them under another policy or release.
pub fn unused(is_sync: bool) -> Vec<Change> {
    // It would limit the slots of subscribers and backup tools too.
    let mut names = vec![SLOT_LIMIT];
    if !is_sync {
        names.extend(["synchronous_standby_names", "synchronous_commit"]);
    }
    names.into_iter().map(|name| (name, None)).collect()
}

/// All that a start needs but the guards and the source.
pub fn basics(config: &Config, is_sync: bool, wal_retention: u32) -> Vec<Change> {
    // Hint bits in the WAL are what makes a rewind possible.
    let fixed = [
        ("hot_standby", "on"),
        ("wal_log_hints", "on"),
        ("recovery_target_timeline", "latest"),
    ];
    let defaults = [
        ("wal_keep_size", format!("{}MB", wal_retention / 8)),
        ("wal_retrieve_retry_interval", "1s".into()),
        // A shutdown waits this long for a standby that has gone, and a minute is most of a stop's time.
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
