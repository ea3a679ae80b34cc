//! What goes wrong in one history, and when.

use std::fmt;

use fastrand::Rng;

use crate::model::Policy;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    PowerLoss,
    /// The node and another lose power at once.
    RackLoss,
    /// The node is cut off from its peers but not from clients, until it is fenced.
    Partition,
    ServerCrash,
    /// The server crashes, and Pacemaker does not start it again for a while, as with migration-threshold.
    CrashAndBan,
    /// The archive takes nothing.
    ArchiveDown,
    /// Nothing more can be written to its volume.
    DiskFull,
    /// Its replication connections carry nothing, and stay open.
    Lag,
    SlowRecovery,
    LongQuery,
    /// The action that runs is killed.
    Timeout,
    LostAttributes,
    ToolsFail,
    /// Pacemaker stops the instance for a while.
    Standby,
    Switchover,
    LiftSync,
    DiskLoss,
    /// The primary removes all its old WAL.
    WalRemoved,
    /// The node is stopped, and promoted by hand.
    Stray,
    /// The last primary is stopped, and restored from an old backup.
    Restore,
    /// The administrator changes sync_standbys.
    Requorum,
    /// The administrator asks for a new copy of a standby.
    CopyRequest,
}

const KINDS: [(Kind, usize); 22] = [
    (Kind::PowerLoss, 8),
    (Kind::RackLoss, 3),
    (Kind::Partition, 3),
    (Kind::ServerCrash, 4),
    (Kind::CrashAndBan, 2),
    (Kind::ArchiveDown, 4),
    (Kind::DiskFull, 3),
    (Kind::Lag, 8),
    (Kind::SlowRecovery, 2),
    (Kind::LongQuery, 2),
    (Kind::Timeout, 3),
    (Kind::LostAttributes, 3),
    (Kind::ToolsFail, 2),
    (Kind::Standby, 3),
    (Kind::Switchover, 2),
    (Kind::LiftSync, 3),
    (Kind::DiskLoss, 1),
    (Kind::WalRemoved, 1),
    (Kind::Stray, 1),
    (Kind::Restore, 1),
    (Kind::Requorum, 2),
    (Kind::CopyRequest, 1),
];
/// Faults at a random time would seldom hit these moments.
const MOMENTS: [&str; 7] = [
    "WriteRecord",
    "RequireStandbys",
    "Promote",
    "Announce",
    "Publish",
    "Follow",
    "Launch",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Node(usize),
    Primary,
    /// The node that next takes this action, just before it does.
    Before(&'static str),
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub second: u64,
    pub kind: Kind,
    pub target: Target,
    /// In seconds. Only a node can stay away, or full, for good.
    pub lasts: Option<u64>,
}

/// A broken assumption, which shows that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    NoFencing,
    /// Standbys acknowledge what they have not received.
    LyingDisks,
    NoScores,
}

#[derive(Clone, Debug)]
pub struct History {
    pub seed: u64,
    pub nodes: usize,
    pub policy: Policy,
    pub faults: Vec<Fault>,
    pub flaw: Option<Flaw>,
}

/// The first node has the data, so it may be promoted.
fn policy(random: &mut Rng, nodes: usize) -> Policy {
    let is_sync = random.u8(..4) > 0;
    let mut perhaps_one = |is_possible: bool, first: usize| -> Vec<String> {
        (is_possible && random.u8(..4) == 0)
            .then(|| format!("n{}", random.usize(first..nodes)))
            .into_iter()
            .collect()
    };
    let never_sync = perhaps_one(is_sync && nodes > 2, 0);
    let never_promote = perhaps_one(true, 1);
    Policy {
        is_sync,
        sync_standbys: if is_sync && random.bool() {
            random.usize(1..nodes - never_sync.len())
        } else {
            1
        },
        falls_back: is_sync && random.u8(..5) < 2,
        never_sync,
        never_promote,
        may_copy: true,
        max_lag: if !is_sync && random.bool() {
            random.u64(3..20)
        } else {
            0
        },
        ..Policy::default()
    }
}

impl History {
    pub fn generate(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let nodes = [2, 3, 3, 3, 4, 5, 5][random.usize(..7)];
        let mut second = 5;
        // Half of the histories begin with a cluster that is whole.
        second += 60 * u64::from(random.bool());
        let policy = policy(&mut random, nodes);
        let kinds: Vec<Kind> = KINDS
            .iter()
            .flat_map(|&(kind, weight)| std::iter::repeat_n(kind, weight))
            .collect();
        let fault = |_| {
            let longest = [2, 10, 40][random.usize(..3)];
            second += random.u64(..longest);
            let (kind, target) = match (kinds[random.usize(..kinds.len())], random.u8(..10)) {
                (kind, 0..4) => (kind, Target::Node(random.usize(..nodes))),
                (kind, 4..8) => (kind, Target::Primary),
                (kind, _) => (kind, Target::Before(MOMENTS[random.usize(..MOMENTS.len())])),
            };
            let can_last = [
                Kind::PowerLoss,
                Kind::RackLoss,
                Kind::Partition,
                Kind::Standby,
                Kind::DiskFull,
            ];
            let is_for_good = can_last.contains(&kind) && random.u8(..5) < 2;
            Fault {
                second,
                kind,
                target,
                lasts: (!is_for_good).then(|| random.u64(1..90)),
            }
        };
        Self {
            seed,
            nodes,
            policy,
            faults: (0..1 + seed % 9).map(fault).collect(),
            flaw: None,
        }
    }

    /// Each history that has one fault fewer, or one that is shorter.
    pub fn simpler(&self) -> Vec<Self> {
        let changed = |index: usize, fault: Option<Fault>| {
            let mut history = self.clone();
            history.faults.splice(index..=index, fault);
            history
        };
        let shorter = self.faults.iter().enumerate().filter_map(|(index, fault)| {
            Some(changed(
                index,
                Some(Fault {
                    lasts: Some(fault.lasts.filter(|lasts| *lasts > 1)? / 2),
                    ..fault.clone()
                }),
            ))
        });
        (0..self.faults.len())
            .map(|index| changed(index, None))
            .chain(shorter)
            .collect()
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "seed {}: {} nodes, {:?}",
            self.seed, self.nodes, self.policy
        )?;
        self.faults.iter().try_for_each(
            |Fault {
                 second,
                 kind,
                 target,
                 lasts,
             }| {
                writeln!(
                    f,
                    "  at {second} s, {kind:?} of {target:?}, {}",
                    lasts.map_or("for good".into(), |it| format!("for {it} s"))
                )
            },
        )
    }
}
