//! What a scenario, and each standard story, is judged by.

use ocfkit_findings::{Level, RuleInfo};

/// A rule that the cluster or its data has broken, and how.
#[derive(Clone)]
pub struct Violation {
    pub rule: &'static RuleInfo,
    pub message: String,
}

impl Violation {
    pub fn new(rule: &'static RuleInfo, message: String) -> Self {
        Self { rule, message }
    }

    pub fn breaks(&self, rule: &RuleInfo) -> bool {
        self.rule.name == rule.name
    }
}

pub const fn rule(
    name: &'static str,
    summary: &'static str,
    explanation: &'static str,
) -> RuleInfo {
    RuleInfo {
        name,
        level: Level::Must,
        summary,
        source: "A real Pacemaker cluster",
        explanation,
    }
}

/// The rule of every step in a scenario.
pub const STEP_RULE: RuleInfo = rule(
    "scenario-step",
    "a scenario's step works, and its expectation comes true in time",
    "All parts of an expectation must hold at once, with the cluster at rest. The first step that fails ends the \
     scenario.",
);
pub const PROMOTED_TWICE: RuleInfo = rule(
    "too-many-promoted",
    "no more instances are promoted than the clone allows",
    "This goes by what the agent itself reports on each node that has power, not by what Pacemaker believes.",
);
pub const ACTIVE_TWICE: RuleInfo = rule(
    "active-twice",
    "a resource that is not cloned is never active on two nodes",
    "This goes by what the agent itself reports on each node that has power. A live migration does not count.",
);
pub const UNEXPECTED_FENCING: RuleInfo = rule(
    "unexpected-fencing",
    "no running node is fenced unless the scenario expects that",
    "A node that the scenario switched off may be fenced. Any other must be covered by `fenced` in the next \
     expectation.",
);
pub const RECOVERY_ENDS: RuleInfo = rule(
    "recovery-ends",
    "recovery neither loops nor gives up",
    "It loops when one resource fails more than ten times in one step. It gives up when a resource is blocked, when \
     its failures ban it from every node, or when Pacemaker stops trying to fence. `gives-up` in the next expectation \
     allows the latter three.",
);
/// The rules that hold throughout any scenario.
pub const CLUSTER_INVARIANTS: [RuleInfo; 4] = [
    PROMOTED_TWICE,
    ACTIVE_TWICE,
    UNEXPECTED_FENCING,
    RECOVERY_ENDS,
];

pub const START: RuleInfo = rule(
    "cluster-start",
    "the resource starts in a cluster with no failure",
    "Three nodes probe it and start it. A promotable clone must run everywhere, with one instance promoted.",
);
pub const CRASH: RuleInfo = rule(
    "cluster-crash",
    "the cluster recovers a service that was killed",
    "The service gets SIGKILL, or the --crash command. A monitor must notice, and recovery must end without fencing.",
);
pub const MOVE: RuleInfo = rule(
    "cluster-move",
    "the resource leaves a node that goes on standby",
    "It must stop there and run elsewhere with no failure, and a clone must come back afterwards.",
);
pub const SWITCHOVER: RuleInfo = rule(
    "cluster-switchover",
    "the promoted role moves on request",
    "The old instance is demoted and another promoted, with no failure and with all instances running.",
);
pub const FOUND_STOPPED: RuleInfo = rule(
    "cluster-found-stopped",
    "the cluster recovers a promoted instance that it finds stopped",
    "Pacemaker then sends demote to a stopped resource. The result names the calls that followed.",
);
pub const NODE_LOSS: RuleInfo = rule(
    "cluster-node-loss",
    "the resource survives the loss of its node",
    "The node loses power and is fenced. The resource must then run, or be promoted, on another.",
);
pub const REJOIN: RuleInfo = rule(
    "cluster-rejoin",
    "a node that lost power rejoins unaided",
    "It comes back with the disk that it had. Its probe must not get it fenced again, and a clone must run on it.",
);
pub const PARTITION: RuleInfo = rule(
    "cluster-partition",
    "the cluster replaces a primary that is cut off, and takes it back",
    "The primary goes on taking writes until it loses quorum or is fenced, so it returns with data that no other has. \
     This story needs --write and --read.",
);
pub const LAG: RuleInfo = rule(
    "cluster-lagging-replica",
    "the cluster survives the loss of a primary whose replicas are behind",
    "First the replica that Pacemaker would promote stops receiving, then the other, and then the primary loses power. \
     This story needs --write and --read.",
);
pub const WRONG_ORDER: RuleInfo = rule(
    "cluster-wrong-order",
    "the cluster recovers when its instances start with the stalest first",
    "They stop one by one, the primary last, and start in the same order. Until the last is back, any of them may wait \
     or refuse to start. This story needs --write and --read.",
);
/// One rule for each standard story.
pub const STORY_RULES: [RuleInfo; 10] = [
    START,
    CRASH,
    MOVE,
    SWITCHOVER,
    FOUND_STOPPED,
    NODE_LOSS,
    REJOIN,
    PARTITION,
    LAG,
    WRONG_ORDER,
];
