//! The options that Pacemaker 2.0 to 3.0 itself reads, and the values that each takes.

use ocfkit_ocf::duration;

#[derive(Clone, Copy)]
pub enum ValueType {
    Boolean,
    Score,
    Time,
    /// A time that may be negative.
    SignedTime,
    OneOf(&'static [&'static str]),
    Text,
}

impl ValueType {
    /// Describes the values that are valid, unless this one is.
    pub fn expected_instead_of(self, value: &str) -> Option<String> {
        let (is_valid, expected) = match self {
            Self::Boolean => (
                ocfkit_ocf::parse_boolean(value).is_some(),
                "true or false".into(),
            ),
            Self::Score => (
                ocfkit_cib::parse_score(value).is_some(),
                "a whole number or INFINITY".into(),
            ),
            Self::Time => (duration::parse(value).is_some(), "a time".into()),
            Self::SignedTime => {
                return Self::Time.expected_instead_of(value.trim_start_matches('-'));
            }
            Self::OneOf(words) => {
                let is_listed = words.iter().any(|word| word.eq_ignore_ascii_case(value));
                (is_listed, format!("one of {}", words.join(", ")))
            }
            Self::Text => return None,
        };
        let asks_for_default = matches!(value, "" | "#default" | "default");
        (!is_valid && !asks_for_default).then_some(expected)
    }
}

/// The names of options, grouped by what they take.
#[derive(Clone, Copy)]
pub struct OptionTable(&'static [(ValueType, &'static [&'static str])]);

impl OptionTable {
    pub fn value_type(self, name: &str) -> Option<ValueType> {
        let (value_type, _) = self.0.iter().find(|(_, names)| names.contains(&name))?;
        Some(*value_type)
    }

    pub fn contains(self, name: &str) -> bool {
        self.value_type(name).is_some()
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.0.iter().flat_map(|(_, names)| names.iter().copied())
    }
}

pub const PROPERTIES: OptionTable = OptionTable(&[
    (
        ValueType::Boolean,
        &[
            "symmetric-cluster",
            "maintenance-mode",
            "start-failure-is-fatal",
            "enable-startup-probes",
            "shutdown-lock",
            "stonith-enabled",
            "fencing-enabled",
            "have-watchdog",
            "concurrent-fencing",
            "startup-fencing",
            "stop-all-resources",
            "stop-orphan-resources",
            "stop-orphan-actions",
            "stop-removed-resources",
            "cancel-removed-actions",
            "enable-acl",
        ],
    ),
    (
        ValueType::Score,
        &[
            "batch-limit",
            "migration-limit",
            "node-action-limit",
            "stonith-max-attempts",
            "fencing-max-attempts",
        ],
    ),
    (
        ValueType::Time,
        &[
            "shutdown-lock-limit",
            "stonith-timeout",
            "priority-fencing-delay",
            "cluster-delay",
            "dc-deadtime",
            "cluster-recheck-interval",
            "election-timeout",
            "shutdown-escalation",
            "transition-delay",
            "node-pending-timeout",
            "fencing-timeout",
        ],
    ),
    (
        ValueType::OneOf(&["stop", "freeze", "ignore", "demote", "fence", "suicide"]),
        &["no-quorum-policy"],
    ),
    (
        ValueType::SignedTime,
        &["stonith-watchdog-timeout", "fencing-watchdog-timeout"],
    ),
    (
        ValueType::OneOf(&["reboot", "off", "poweroff"]),
        &["stonith-action"],
    ),
    (ValueType::OneOf(&["reboot", "off"]), &["fencing-action"]),
    (
        ValueType::OneOf(&["stop", "panic"]),
        &["fence-reaction", "fencing-reaction"],
    ),
    (
        ValueType::OneOf(&["default", "utilization", "minimal", "balanced"]),
        &["placement-strategy"],
    ),
    (
        ValueType::OneOf(&[
            "none",
            "migrate-on-red",
            "only-green",
            "progressive",
            "custom",
        ]),
        &["node-health-strategy"],
    ),
    (ValueType::Text, &["cluster-name"]),
]);

pub const META_ATTRIBUTES: OptionTable = OptionTable(&[
    (
        ValueType::Boolean,
        &[
            "critical",
            "is-managed",
            "maintenance",
            "allow-migrate",
            "allow-unhealthy-nodes",
            "notify",
            "interleave",
            "ordered",
            "globally-unique",
            "promotable",
        ],
    ),
    (
        ValueType::Score,
        &[
            "priority",
            "resource-stickiness",
            "migration-threshold",
            "clone-max",
            "clone-min",
            "clone-node-max",
            "promoted-max",
            "promoted-node-max",
            "master-max",
            "master-node-max",
        ],
    ),
    (
        ValueType::Time,
        &["failure-timeout", "remote-connect-timeout"],
    ),
    (
        ValueType::OneOf(&[
            "Stopped",
            "Started",
            "Unpromoted",
            "Promoted",
            "Slave",
            "Master",
        ]),
        &["target-role"],
    ),
    (
        ValueType::OneOf(&["nothing", "quorum", "fencing", "unfencing"]),
        &["requires"],
    ),
    (
        ValueType::OneOf(&["block", "stop_only", "stop_start", "stop_unexpected"]),
        &["multiple-active"],
    ),
    (
        ValueType::Text,
        &[
            "depends-on",
            "provides",
            "remote-node",
            "remote-addr",
            "remote-port",
            "container-attribute-target",
        ],
    ),
]);

pub const FENCE_PARAMETERS: OptionTable = OptionTable(&[
    (
        ValueType::OneOf(&["dynamic-list", "static-list", "status", "none"]),
        &["pcmk_host_check"],
    ),
    (
        ValueType::Time,
        &[
            "pcmk_delay_max",
            "pcmk_reboot_timeout",
            "pcmk_off_timeout",
            "pcmk_on_timeout",
            "pcmk_list_timeout",
            "pcmk_monitor_timeout",
            "pcmk_status_timeout",
        ],
    ),
    (
        ValueType::Score,
        &[
            "pcmk_action_limit",
            "pcmk_reboot_retries",
            "pcmk_off_retries",
            "pcmk_on_retries",
            "pcmk_list_retries",
            "pcmk_monitor_retries",
            "pcmk_status_retries",
        ],
    ),
    (
        ValueType::Text,
        &[
            "pcmk_host_argument",
            "pcmk_host_map",
            "pcmk_host_list",
            "pcmk_delay_base",
            "pcmk_reboot_action",
            "pcmk_off_action",
            "pcmk_on_action",
            "pcmk_list_action",
            "pcmk_monitor_action",
            "pcmk_status_action",
        ],
    ),
]);
