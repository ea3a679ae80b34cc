//! What each release of Pacemaker changed for agents and configurations.
//!
//! To add a release, add its entry.

use std::fmt;

use NameScope::*;
use ReleaseChange::*;

/// What one release has, and how it differs from the one before.
pub struct Release {
    pub version: &'static str,
    pub feature_set: &'static str,
    /// The newest schema of the CIB.
    pub schema: &'static str,
    /// The version of the tools' XML.
    pub api: &'static str,
    /// Names, with spaces between, that came with it.
    pub gains: &'static [(NameScope, &'static str)],
    /// Names that it dropped.
    pub loses: &'static [(NameScope, &'static str)],
    /// Each with a sentence of Markdown.
    pub changes: &'static [(ReleaseChange, &'static str)],
}

/// The kind of a name that a release may gain or lose.
#[derive(Clone, Copy, PartialEq)]
pub enum NameScope {
    /// Variables in an action's environment.
    Environment,
    /// The long options of this tool.
    Options(&'static str),
    /// Attributes in the XML of crm_mon.
    Status,
    /// Cluster properties, and as `NAME=VALUE` their values.
    Properties,
    /// Meta-attributes of resources and operations.
    Meta,
    /// Parts of the CIB, as `<ELEMENT>`, `@ATTRIBUTE` or `class=CLASS`.
    Syntax,
}

impl fmt::Display for NameScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Environment => f.write_str("The environment"),
            Self::Options(tool) => write!(f, "`{tool}`"),
            Self::Status => f.write_str("The XML of `crm_mon`"),
            Self::Properties => f.write_str("The set of cluster properties"),
            Self::Meta => f.write_str("The set of meta-attributes"),
            Self::Syntax => f.write_str("The CIB"),
        }
    }
}

/// A change of behaviour, as opposed to a name that came or went. `RELEASES` describes each.
#[derive(Clone, Copy, PartialEq)]
pub enum ReleaseChange {
    DegradedAnywhere,
    DetachedInfinity,
    GluedValueWarning,
    PermanentPatterns,
    DaemonInStack,
    QueryOfAll,
    StrictCibadmin,
    ScoreNeedsResource,
    MembershipTimes,
    TrimmedPartition,
    EscapedAnswers,
    FaithfulValues,
    PlainApostrophes,
    LiteralIncrement,
    IncrementOfText,
    UpdateNeedsName,
    DeleteNeedsParameter,
    LocalQuery,
    OperationDone,
    NegativeThresholdIgnored,
    ConcurrentFencing,
    UniqueByDefault,
    CloneMetaInPcs,
    WholeExitReason,
    QueryByDefault,
    CibErrorLine,
}

const BLANK: Release = Release {
    version: "",
    feature_set: "",
    schema: "",
    api: "",
    gains: &[],
    loses: &[],
    changes: &[],
};
const LATE_2_1: Release = Release {
    feature_set: "3.19.6",
    schema: "3.10",
    api: "2.38",
    ..BLANK
};

/// The oldest first.
pub const RELEASES: &[Release] = &[
    Release {
        version: "2.1.5",
        feature_set: "3.16.1",
        schema: "3.9",
        api: "2.25",
        ..BLANK
    },
    Release {
        version: "2.1.6",
        feature_set: "3.17.4",
        schema: "3.9",
        api: "2.30",
        gains: &[
            (Options("crm_attribute"), "--wait"),
            (Options("attrd_updater"), "--pattern --utilization --wait"),
            (Options("crm_resource"), "--element"),
            (Options("crm_mon"), "--show-description"),
            (Status, "maintenance"),
        ],
        loses: &[],
        changes: &[
            (
                DegradedAnywhere,
                "The codes 190 and 191 count as 0 and 8 from any action, and not only from monitor.",
            ),
            (
                DetachedInfinity,
                "The tools take `-INFINITY` for a value after a long option too.",
            ),
            (
                GluedValueWarning,
                "The tools warn of a value that is joined to its short option, as in `-nNAME`.",
            ),
            (
                PermanentPatterns,
                "`crm_attribute --pattern` also updates and deletes permanent attributes.",
            ),
            (
                StrictCibadmin,
                "`cibadmin` refuses shortened options and text that is not ASCII, as the other tools do.",
            ),
            (
                ScoreNeedsResource,
                "`crm_attribute --promotion` refuses an empty name of a resource.",
            ),
            (
                QueryOfAll,
                "`attrd_updater --query --all` answers for all nodes inside an agent too.",
            ),
            (
                DaemonInStack,
                "`crm_mon` gives the state of pacemakerd with the stack, and not on a line of its own.",
            ),
        ],
    },
    Release {
        version: "2.1.7",
        feature_set: "3.19.0",
        schema: "3.9",
        api: "2.32",
        gains: &[
            (Environment, "PCMK_LOGFACILITY PCMK_LOGFILE"),
            (Options("crm_node"), "--output-as --output-to"),
            (Properties, "node-pending-timeout"),
        ],
        loses: &[(Environment, "PCMK_watchdog")],
        changes: &[
            (
                MembershipTimes,
                "`in_ccm` and `crmd` of `node_state` are times, and not `true` and `online`.",
            ),
            (
                TrimmedPartition,
                "`crm_node --partition` has no space after the last name.",
            ),
        ],
    },
    Release {
        version: "2.1.8",
        feature_set: "3.19.5",
        schema: "3.10",
        api: "2.37",
        gains: &[
            (Options("crm_attribute"), "--all --list-options --score"),
            (Options("crm_resource"), "--all --list-options"),
            (Options("cibadmin"), "--score"),
        ],
        loses: &[],
        changes: &[
            (
                EscapedAnswers,
                "An answer of the form `name=... value=...` escapes quotes, tabs and line ends, and that of \
                 `crm_attribute` has one space after its scope, not two.",
            ),
            (
                FaithfulValues,
                "Tabs and line ends in a value survive. They used to become spaces and `\\n`.",
            ),
            (
                PlainApostrophes,
                "An apostrophe in the CIB is no longer escaped, so its digest differs from that of older releases.",
            ),
            (
                LiteralIncrement,
                "`value++` is stored as that text if the permanent attribute is not set yet, and leaves an infinity as it is.",
            ),
            (
                DeleteNeedsParameter,
                "`crm_resource --delete-parameter` gives 105 for one that is not set.",
            ),
            (
                UpdateNeedsName,
                "`crm_attribute --update` with no name is a usage error.",
            ),
        ],
    },
    Release {
        version: "2.1.9",
        gains: &[(Properties, "no-quorum-policy=fence")],
        ..LATE_2_1
    },
    Release {
        version: "2.1.10",
        ..LATE_2_1
    },
    Release {
        version: "2.1.11",
        ..LATE_2_1
    },
    Release {
        version: "3.0.0",
        feature_set: "3.20.0",
        schema: "4.0",
        api: "2.38",
        gains: &[],
        loses: &[
            (
                Environment,
                "HA_mcp HA_quorum_type PCMK_mcp PCMK_quorum_type",
            ),
            (
                Options("crm_resource"),
                "--get-property --set-property --xml-file",
            ),
            (
                Options("crm_mon"),
                "--as-html --disable-ncurses --simple-status --web-cgi",
            ),
            (Options("cibadmin"), "--host --no-bcast"),
            (Properties, "remove-after-stop stonith-action=poweroff"),
            (Meta, "restart-type can_fail role_after_failure"),
            (
                Syntax,
                "<master> <rkt> <lifetime> @masters @moon class=nagios class=upstart",
            ),
        ],
        changes: &[
            (
                IncrementOfText,
                "`value++` makes 0, and not 1, of a transient attribute that is no number.",
            ),
            (
                LocalQuery,
                "Outside an agent, `attrd_updater --query` answers for this node, and not for all.",
            ),
            (
                OperationDone,
                "`crm_resource --list-operations` says `Done`, and not `complete`.",
            ),
            (
                NegativeThresholdIgnored,
                "A negative `migration-threshold` counts as INFINITY, and not as 1.",
            ),
            (
                UniqueByDefault,
                "A clone whose `clone-node-max` is above 1 is globally unique by default.",
            ),
            (ConcurrentFencing, "`concurrent-fencing` is on by default."),
            (
                CloneMetaInPcs,
                "Its pcs is 0.12, which wants `meta` before the meta-attributes of a new clone.",
            ),
        ],
    },
    Release {
        version: "3.0.1",
        feature_set: "3.20.1",
        schema: "4.0",
        api: "2.38",
        ..BLANK
    },
    Release {
        version: "3.0.2",
        feature_set: "3.20.5",
        schema: "4.0",
        api: "2.42",
        gains: &[
            (Options("cibadmin"), "--output-as --output-to"),
            (Status, "fencing-enabled fencing-timeout-ms removed"),
            (
                Properties,
                "fencing-action fencing-enabled fencing-max-attempts fencing-reaction fencing-timeout \
                 fencing-watchdog-timeout cancel-removed-actions stop-removed-resources",
            ),
        ],
        loses: &[(
            Options("crm_attribute"),
            "--attr-id --attr-value --delete-attr --inhibit-policy-engine",
        )],
        changes: &[
            (
                WholeExitReason,
                "An exit reason is no longer cut at 128 bytes.",
            ),
            (QueryByDefault, "`cibadmin` with no command queries."),
            (
                CibErrorLine,
                "`cibadmin` says `CIB API call failed`, and not `Call failed`.",
            ),
        ],
    },
];
