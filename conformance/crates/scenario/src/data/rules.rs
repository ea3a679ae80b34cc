//! What the history of `--write` and `--read` is judged by.

use ocfkit_findings::RuleInfo;

use crate::rules::{LAG, WRONG_ORDER, rule};

pub const ONE_WRITER: RuleInfo = rule(
    "one-writer",
    "only the promoted instance acknowledges writes",
    "A client tries every node all the time. A node may acknowledge from the beginning of its promote to the end of its \
     demote. Any other write goes to a copy that is about to be overwritten, or splits the data in two.",
);
pub const TAKES_WRITES: RuleInfo = rule(
    "promoted-takes-writes",
    "the promoted instance acknowledges writes, and shows them",
    "This must hold again after every story. Otherwise Pacemaker reports a healthy service that no client can use.",
);
pub const REPLICAS_FOLLOW: RuleInfo = rule(
    "replicas-follow",
    "every replica receives what the current primary writes",
    "A replica that still waits for an earlier primary, or for none, protects nothing, and the next failover loses all \
     since then. Point it at the primary in start, and in the notification after a promote.",
);
pub const REPLICAS_CONVERGE: RuleInfo = rule(
    "replicas-converge",
    "every replica comes to hold exactly what the primary holds",
    "A former primary may have writes that its successor lacks. It must drop them and fetch what it missed, or the data \
     depends on which node is asked.",
);
pub const NO_PLANNED_LOSS: RuleInfo = rule(
    "planned-changes-lose-nothing",
    "a switchover, a standby or a clean restart loses no acknowledged write",
    "Nothing failed, so nothing need be lost. Demote must end the writes, and the successor must have them all before it \
     is promoted.",
);
pub const FRESHEST_PROMOTED: RuleInfo = rule(
    "freshest-promoted",
    "no write is lost that a running copy held at the promotion",
    "Scores from before a failure say little about who has most. Compare the copies once the primary is gone, and \
     promote the furthest, or fetch from it first.",
);
pub const NO_OVERWRITE: RuleInfo = rule(
    "stale-never-overwrites",
    "an instance that starts empty or stale does not replace the data of the others",
    "Whichever instance is promoted, the others copy it. One that has just started must therefore wait until it has \
     heard of those that ran without it.",
);
pub const NO_LOSS: RuleInfo = rule(
    "no-write-lost",
    "no acknowledged write is lost, if --no-loss promises that",
    "With asynchronous replication, a primary that fails takes along what no replica had received. That is counted and \
     shown, and is a failure only under --no-loss.",
);
/// The rules about the data.
pub const DATA_RULES: [RuleInfo; 8] = [
    ONE_WRITER,
    TAKES_WRITES,
    REPLICAS_FOLLOW,
    REPLICAS_CONVERGE,
    NO_PLANNED_LOSS,
    FRESHEST_PROMOTED,
    NO_OVERWRITE,
    NO_LOSS,
];
/// Those whose failure lets the stories go on.
pub const NON_ABORTING_RULES: [&str; 5] = [
    ONE_WRITER.name,
    NO_PLANNED_LOSS.name,
    FRESHEST_PROMOTED.name,
    NO_OVERWRITE.name,
    NO_LOSS.name,
];
/// Those that apply only to a promotable resource.
pub const REPLICA_RULES: [&str; 3] = [
    REPLICAS_FOLLOW.name,
    REPLICAS_CONVERGE.name,
    FRESHEST_PROMOTED.name,
];
/// Rules that cannot pass unless one story has run, since others break them only by chance.
pub const REQUIRED_STORIES: [(&str, &str); 2] = [
    (FRESHEST_PROMOTED.name, LAG.name),
    (NO_OVERWRITE.name, WRONG_ORDER.name),
];
