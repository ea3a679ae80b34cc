//! What goes wrong in one history, and when.

use std::fmt;

use fastrand::Rng;
use ocfkit_pg_core::model::Policy;

use crate::names::node_name;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    PowerLoss,
    /// The node and another lose power at once.
    RackLoss,
    /// The node is cut off from its peers but not from clients, until it is fenced.
    Partition,
    ServerCrash,
    /// The server crashes, and Pacemaker does not start it again for a while, as with
    /// migration-threshold.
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

const FAULT_WEIGHTS: [(FaultKind, usize); 22] = [
    (FaultKind::PowerLoss, 8),
    (FaultKind::RackLoss, 3),
    (FaultKind::Partition, 3),
    (FaultKind::ServerCrash, 4),
    (FaultKind::CrashAndBan, 2),
    (FaultKind::ArchiveDown, 4),
    (FaultKind::DiskFull, 3),
    (FaultKind::Lag, 8),
    (FaultKind::SlowRecovery, 2),
    (FaultKind::LongQuery, 2),
    (FaultKind::Timeout, 3),
    (FaultKind::LostAttributes, 3),
    (FaultKind::ToolsFail, 2),
    (FaultKind::Standby, 3),
    (FaultKind::Switchover, 2),
    (FaultKind::LiftSync, 3),
    (FaultKind::DiskLoss, 1),
    (FaultKind::WalRemoved, 1),
    (FaultKind::Stray, 1),
    (FaultKind::Restore, 1),
    (FaultKind::Requorum, 2),
    (FaultKind::CopyRequest, 1),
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
    pub kind: FaultKind,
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

/// A cluster, and the faults that it meets.
#[derive(Clone, Debug)]
pub struct FaultHistory {
    pub seed: u64,
    pub nodes: usize,
    pub policy: Policy,
    pub faults: Vec<Fault>,
    pub flaw: Option<Flaw>,
}

/// The first node has the data, so it may be promoted.
fn random_policy(random: &mut Rng, nodes: usize) -> Policy {
    let is_sync = random.u8(..4) > 0;
    let mut perhaps_one = |is_possible: bool, first: usize| -> Vec<String> {
        if is_possible && random.u8(..4) == 0 {
            vec![node_name(random.usize(first..nodes))]
        } else {
            Vec::new()
        }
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

impl FaultHistory {
    pub fn generate(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let nodes = [2, 3, 3, 3, 4, 5, 5][random.usize(..7)];
        let mut second = 5;
        // Half of the histories begin with a cluster that is whole.
        second += 60 * u64::from(random.bool());
        let policy = random_policy(&mut random, nodes);
        let kinds: Vec<FaultKind> = FAULT_WEIGHTS
            .iter()
            .flat_map(|&(kind, weight)| std::iter::repeat_n(kind, weight))
            .collect();
        let fault = |_| {
            let longest = [2, 10, 40][random.usize(..3)];
            second += random.u64(..longest);
            let kind = kinds[random.usize(..kinds.len())];
            let target = match random.u8(..10) {
                0..4 => Target::Node(random.usize(..nodes)),
                4..8 => Target::Primary,
                _ => Target::Before(MOMENTS[random.usize(..MOMENTS.len())]),
            };
            let can_last = [
                FaultKind::PowerLoss,
                FaultKind::RackLoss,
                FaultKind::Partition,
                FaultKind::Standby,
                FaultKind::DiskFull,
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
        let mut simpler = Vec::new();
        for index in 0..self.faults.len() {
            let mut without_fault = self.clone();
            without_fault.faults.remove(index);
            simpler.push(without_fault);
        }
        for (index, fault) in self.faults.iter().enumerate() {
            if let Some(seconds @ 2..) = fault.lasts {
                let mut shorter = self.clone();
                shorter.faults[index].lasts = Some(seconds / 2);
                simpler.push(shorter);
            }
        }
        simpler
    }
}

impl fmt::Display for FaultHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "seed {}: {} nodes, {:?}",
            self.seed, self.nodes, self.policy
        )?;
        for fault in &self.faults {
            let Fault {
                second,
                kind,
                target,
                ..
            } = fault;
            let duration = match fault.lasts {
                Some(seconds) => format!("for {seconds} s"),
                None => "for good".into(),
            };
            writeln!(f, "  at {second} s, {kind:?} of {target:?}, {duration}")?;
        }
        Ok(())
    }
}
