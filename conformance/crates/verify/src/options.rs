//! The settings that Pacemaker itself reads: properties, meta-attributes and the `pcmk_` parameters.

use ocfkit_cib::{Setting, Settings};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::{Pacemaker, ReleaseChange, duration};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;

use crate::input::Input;

pub const VALID: RuleInfo = RuleInfo {
    name: "options-valid",
    level: Level::Must,
    summary: "Pacemaker can read each property, meta-attribute and pcmk_ parameter",
    source: "Pacemaker Explained, Cluster Options and Resource Options",
    explanation: "Pacemaker uses the default in place of a value that it cannot read. It also stores any name, so a \
                  name within two letters of one that it knows is reported as should.",
};

#[derive(Clone, Copy)]
enum Takes {
    Boolean,
    Score,
    Time,
    /// Or a negative one.
    SignedTime,
    OneOf(&'static str),
    Text,
}

/// Names, separated by spaces, with what they take. They cover Pacemaker 2.0 to 3.0.
type Options = [(Takes, &'static str)];

const PROPERTIES: &Options = &[
    (
        Takes::Boolean,
        "symmetric-cluster maintenance-mode start-failure-is-fatal enable-startup-probes shutdown-lock stonith-enabled \
         fencing-enabled have-watchdog concurrent-fencing startup-fencing stop-all-resources stop-orphan-resources \
         stop-orphan-actions stop-removed-resources cancel-removed-actions enable-acl",
    ),
    (
        Takes::Score,
        "batch-limit migration-limit node-action-limit stonith-max-attempts fencing-max-attempts",
    ),
    (
        Takes::Time,
        "shutdown-lock-limit stonith-timeout priority-fencing-delay cluster-delay dc-deadtime cluster-recheck-interval \
         election-timeout shutdown-escalation transition-delay node-pending-timeout fencing-timeout",
    ),
    (
        Takes::OneOf("stop freeze ignore demote fence suicide"),
        "no-quorum-policy",
    ),
    (
        Takes::SignedTime,
        "stonith-watchdog-timeout fencing-watchdog-timeout",
    ),
    (Takes::OneOf("reboot off poweroff"), "stonith-action"),
    (Takes::OneOf("reboot off"), "fencing-action"),
    (
        Takes::OneOf("stop panic"),
        "fence-reaction fencing-reaction",
    ),
    (
        Takes::OneOf("default utilization minimal balanced"),
        "placement-strategy",
    ),
    (
        Takes::OneOf("none migrate-on-red only-green progressive custom"),
        "node-health-strategy",
    ),
    (Takes::Text, "cluster-name"),
];

const META: &Options = &[
    (
        Takes::Boolean,
        "critical is-managed maintenance allow-migrate allow-unhealthy-nodes notify interleave ordered globally-unique \
         promotable",
    ),
    (
        Takes::Score,
        "priority resource-stickiness migration-threshold clone-max clone-min clone-node-max promoted-max \
         promoted-node-max master-max master-node-max",
    ),
    (Takes::Time, "failure-timeout remote-connect-timeout"),
    (
        Takes::OneOf("Stopped Started Unpromoted Promoted Slave Master"),
        "target-role",
    ),
    (Takes::OneOf("nothing quorum fencing unfencing"), "requires"),
    (
        Takes::OneOf("block stop_only stop_start stop_unexpected"),
        "multiple-active",
    ),
    (
        Takes::Text,
        "depends-on provides remote-node remote-addr remote-port container-attribute-target",
    ),
];

const FENCING: &Options = &[
    (
        Takes::OneOf("dynamic-list static-list status none"),
        "pcmk_host_check",
    ),
    (
        Takes::Time,
        "pcmk_delay_max pcmk_reboot_timeout pcmk_off_timeout pcmk_on_timeout pcmk_list_timeout pcmk_monitor_timeout \
         pcmk_status_timeout",
    ),
    (
        Takes::Score,
        "pcmk_action_limit pcmk_reboot_retries pcmk_off_retries pcmk_on_retries pcmk_list_retries pcmk_monitor_retries \
         pcmk_status_retries",
    ),
    (
        Takes::Text,
        "pcmk_host_argument pcmk_host_map pcmk_host_list pcmk_delay_base pcmk_reboot_action pcmk_off_action \
         pcmk_on_action pcmk_list_action pcmk_monitor_action pcmk_status_action",
    ),
];

impl Takes {
    /// What was due, if the value is something else.
    fn misfit(self, value: &str) -> Option<String> {
        let (fits, wanted) = match self {
            Self::Boolean => (ocfkit_ocf::boolean(value).is_some(), "true or false".into()),
            Self::Score => (
                ocfkit_cib::score(value).is_some(),
                "a whole number or INFINITY".into(),
            ),
            Self::Time => (duration::parse(value).is_some(), "a time".into()),
            Self::SignedTime => return Self::Time.misfit(value.trim_start_matches('-')),
            Self::OneOf(words) => (
                words
                    .split(' ')
                    .any(|word| word.eq_ignore_ascii_case(value)),
                format!("one of {}", words.replace(' ', ", ")),
            ),
            Self::Text => return None,
        };
        (!fits && !matches!(value, "" | "#default" | "default")).then_some(wanted)
    }
}

fn judge(
    input: &Input,
    owner: &str,
    known: &Options,
    name: &str,
    setting: &Setting,
) -> Option<Finding> {
    let all = || {
        known
            .iter()
            .flat_map(|(takes, names)| names.split(' ').map(move |name| (*takes, name)))
    };
    let (level, message) = match all().find(|(_, known)| *known == name) {
        Some(_)
            if name == "migration-threshold"
                && ocfkit_cib::score(&setting.value).is_some_and(|it| it < 0) =>
        {
            let release = Pacemaker::bringing(ReleaseChange::NegativeThresholdIgnored);
            let effect =
                format!("Pacemaker takes it for 1 before {release}, and from then on for INFINITY");
            let level = if input.pacemaker < release {
                Level::Should
            } else {
                Level::Must
            };
            (level, format!("{name} of {owner} is negative: {effect}"))
        }
        Some((takes, _)) => {
            let wanted = takes.misfit(&setting.value)?;
            (
                Level::Must,
                format!(
                    "{name} of {owner} must be {wanted}, not {:?}",
                    setting.value
                ),
            )
        }
        None => {
            let near = all()
                .map(|(_, known)| known)
                .filter(|known| strsim::damerau_levenshtein(name, known) <= 2);
            let hint = Some(suggestion(name, near)).filter(|hint| !hint.is_empty())?;
            (
                Level::Should,
                format!("{name} of {owner} means nothing to Pacemaker{hint}"),
            )
        }
    };
    let flaw =
        Flaw::at(&setting.span, message).about(owner.trim_start_matches("the ").replace(' ', "-"));
    Some(Finding {
        level,
        ..input.fail(&VALID, flaw.about(name))
    })
}

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    let cib = input.cib;
    let mut review = |owner: &str, known: &Options, settings: &Settings, prefix: &str| {
        let chosen = settings.iter().filter(|(name, _)| name.starts_with(prefix));
        results
            .extend(chosen.filter_map(|(name, setting)| judge(input, owner, known, name, setting)));
    };
    review("the cluster", PROPERTIES, &cib.properties, "");
    review("the resource defaults", META, &cib.resource_defaults, "");
    for resource in &cib.resources {
        review(&resource.id, META, &resource.meta, "");
        if resource.is_fence_device() {
            review(&resource.id, FENCING, &resource.parameters, "pcmk_");
        }
    }
}

/// Whether Pacemaker reads this among a resource's meta-attributes.
pub fn is_meta_attribute(name: &str) -> bool {
    META.iter()
        .any(|(_, names)| names.split(' ').any(|known| known == name))
}

/// Whether Pacemaker reads this among the cluster's properties.
pub fn is_property(name: &str) -> bool {
    PROPERTIES
        .iter()
        .any(|(_, names)| names.split(' ').any(|known| known == name))
}
