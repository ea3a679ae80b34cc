//! The promises, judged by what really happened. Nothing here asks the agent's decisions.

use std::collections::BTreeSet;
use std::fmt;

use ocfkit_pg_core::model::{Policy, PromotionRecord, Quorum};

use crate::history::FaultKind;
use crate::machine::{Machine, Process, RecordAt};
use crate::names::{node_index, node_name};

pub const ONE_WRITER: &str = "one writer";
pub const NO_LOSS: &str = "no acknowledged commit is lost";
pub const PROMOTION: &str = "a promotion whenever one is safe";
pub const POLICY: &str = "the policy is followed";
pub const ARCHIVE: &str = "the archive has no hole";
pub const ONE_USER: &str = "a server and a repair never share a data directory";
/// After so many undisturbed monitors of the primary, the agent has had its chance to catch up with
/// the facts.
const SETTLED: u32 = 4;

#[derive(Debug)]
pub struct Violation {
    pub rule: &'static str,
    detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "broken: {}: {}", self.rule, self.detail)
    }
}

/// How often the interesting things happened.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub promotions: u64,
    /// Histories that ended, rightly or at least not provably wrongly, without a primary.
    pub refusals: u64,
    /// Histories that ended with a promotion owed, though the last primary was gone.
    pub owed: u64,
    pub rewinds: u64,
    pub copies: u64,
    pub lapses: u64,
    pub fallbacks: u64,
    /// Histories that ended with a promotion owed, though a synchronous standby was gone as well.
    pub spared: u64,
    /// Records whose floor was raised for the lag limit.
    pub floors: u64,
    /// Files that only the agent brought into the archive.
    pub pushes: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.promotions += other.promotions;
        self.refusals += other.refusals;
        self.owed += other.owed;
        self.rewinds += other.rewinds;
        self.copies += other.copies;
        self.lapses += other.lapses;
        self.fallbacks += other.fallbacks;
        self.spared += other.spared;
        self.floors += other.floors;
        self.pushes += other.pushes;
    }
}

/// How things stood at a monitor of the primary.
pub struct MonitoredState {
    pub followers: Vec<usize>,
    pub is_healthy: bool,
    pub is_still_unguarded: bool,
    pub written: usize,
}

/// Watches a history, and notes the first promise that is broken.
#[derive(Default)]
pub struct Oracle {
    pub violation: Option<Violation>,
    pub tally: Tally,
    pub trace: Vec<String>,
    is_traced: bool,
    /// The last commit that must survive.
    promised: Option<RecordAt>,
    /// One that was acknowledged without a standby. The promise covers it once a monitor could have
    /// noticed.
    unguarded: Option<RecordAt>,
    /// The last one that was acknowledged at all.
    acknowledged: Option<RecordAt>,
    /// That one, once its server has crashed and been stopped. It must then survive in async mode
    /// too.
    kept: Option<RecordAt>,
    pub acknowledged_at: u64,
    /// The last commit of all.
    written: usize,

    /// The last node to be elected, and the WAL that it had then.
    pub last_primary: Option<usize>,
    term: u64,
    pub fork: Option<RecordAt>,
    /// For all that a cluster can know, the nodes that may alone hold a commit.
    holders: BTreeSet<usize>,
    /// How many of those a cluster can do without.
    spare: usize,
    /// How far the primary had written before its last whole monitor.
    monitored: usize,
    /// The nodes that have lost or changed their data, and have not long streamed since.
    damaged: BTreeSet<usize>,
    /// The standbys that have long been streaming, with nothing happening to them.
    steady: BTreeSet<usize>,
    last_followers: Vec<usize>,
    /// How many healthy monitors in a row have seen those followers.
    calm_monitors: u32,
    has_policy_changed: bool,
    has_lapsed: bool,
}

impl Oracle {
    pub fn new(is_traced: bool) -> Self {
        Self {
            is_traced,
            ..Self::default()
        }
    }

    pub fn note(&mut self, now: u64, text: impl FnOnce() -> String) {
        if self.is_traced && self.violation.is_none() {
            self.trace
                .push(format!("{:7.2} {}", now as f64 / 1000.0, text()));
        }
    }

    pub fn fail(&mut self, rule: &'static str, detail: String) {
        self.violation.get_or_insert(Violation { rule, detail });
    }

    pub fn count_writers(&mut self, machines: &[Machine]) {
        let writers = machines
            .iter()
            .filter(|machine| machine.process == Process::Primary);
        if writers.count() > 1 {
            self.fail(ONE_WRITER, "two servers are writable".into());
        }
    }

    pub fn acknowledge(&mut self, now: u64, commit: RecordAt, has_waited: bool, is_promised: bool) {
        if is_promised {
            self.promised = Some(commit);
        } else {
            self.unguarded = Some(commit);
        }
        self.acknowledged = Some(commit);
        self.acknowledged_at = now;
        self.written = commit.lsn;
        if !has_waited {
            self.holders.extend(self.last_primary);
        }
    }

    pub fn disturb(&mut self, node: usize, kind: FaultKind) {
        self.calm_monitors = 0;
        self.steady.remove(&node);
        if kind == FaultKind::Requorum {
            self.spare = 0;
            self.has_policy_changed = true;
        }
        if kind == FaultKind::LiftSync {
            self.holders.extend(self.last_primary);
        } else if kind == FaultKind::Lag && self.last_primary == Some(node) {
            self.steady.clear();
        }
    }

    pub fn damage(&mut self, node: usize) {
        self.damaged.insert(node);
    }

    pub fn on_stop(&mut self, node: usize, needs_all_wal: bool) {
        self.steady.remove(&node);
        // Then a successor must have all its WAL, which the model does not follow.
        if needs_all_wal {
            self.steady.clear();
        }
    }

    /// A stop of the last primary has run to its end, with working tools and its data whole.
    pub fn on_last_primary_stopped(&mut self, policy: &Policy) {
        if !policy.is_sync
            && self
                .last_primary
                .is_some_and(|last| !self.damaged.contains(&last))
        {
            self.kept = self.acknowledged.or(self.kept);
        }
    }

    /// Only the fact that a node has won an election is taken from the record.
    pub fn on_record(&mut self, record: &PromotionRecord, machines: &[Machine], policy: &Policy) {
        let held = machines[node_index(&record.node)].wal.len();
        if record.term > self.term
            && policy.max_lag > 0
            && held + (policy.max_lag as usize) < self.monitored
        {
            self.fail(
                POLICY,
                format!(
                    "{} was elected at {held:#X}, and a monitor saw {:#X}",
                    record.node, self.monitored
                ),
            );
        }
        if record.has_lapsed() && policy.falls_back {
            self.holders.extend(self.last_primary);
        }
        self.has_lapsed = record.has_lapsed();
        self.tally.lapses += u64::from(self.has_lapsed);
        self.tally.floors += u64::from(
            record.witnesses.is_none() && record.floor > record.fork && record.end.is_none(),
        );
        if record.term > self.term || self.last_primary.is_none() {
            self.on_election(record, machines);
        }
    }

    fn on_election(&mut self, record: &PromotionRecord, machines: &[Machine]) {
        let node = node_index(&record.node);
        self.term = record.term;
        self.last_primary = Some(node);
        self.fork = machines[node].last_record();
        let is_present = |peer: &usize| {
            let machine = &machines[*peer];
            *peer != node && (machine.report.is_some() || machine.memo.published.is_some())
        };
        self.holders = (0..machines.len()).filter(is_present).collect();
        if record.has_lapsed() || record.term == 0 {
            self.holders.insert(node);
        }
        self.damaged.remove(&node);
        self.acknowledged = None;
        self.steady.clear();
        self.calm_monitors = 0;
        self.spare = 0;
        self.monitored = 0;
    }

    pub fn on_promotion(&mut self, node: usize, machines: &[Machine], policy: &Policy) {
        if policy.never_promote.contains(&node_name(node)) {
            self.fail(POLICY, format!("n{node} was promoted"));
        }
        self.tally.promotions += 1;
        self.unguarded = None;
        self.count_writers(machines);
        let owed = if policy.is_sync {
            self.promised
        } else {
            self.kept.take()
        };
        if let Some(commit) = owed
            && !machines[node].holds(commit)
        {
            let lsn = commit.lsn;
            self.fail(
                NO_LOSS,
                format!("n{node} was promoted without the commit at {lsn:#X}"),
            );
        }
    }

    pub fn on_quorum(&mut self, quorum: &Quorum, policy: &Policy) {
        let is_short =
            quorum.count < policy.sync_standbys && !policy.falls_back && !self.has_policy_changed;
        if is_short
            || quorum
                .nodes
                .iter()
                .any(|node| policy.never_sync.contains(node))
        {
            self.fail(POLICY, format!("commits wait for {quorum:?}"));
        }
        self.tally.fallbacks += u64::from(quorum.count == 0);
    }

    pub fn on_followers(&mut self, followers: &[usize], policy: &Policy) {
        let synchronous: Vec<&usize> = followers
            .iter()
            .filter(|node| !policy.never_sync.contains(&node_name(**node)))
            .collect();
        if policy.falls_back {
            self.spare = self.spare.min(synchronous.len().saturating_sub(1));
        }
        self.holders.extend(synchronous);
    }

    /// A monitor of the primary has run to its end, with working tools.
    pub fn on_monitor(&mut self, seen: MonitoredState, policy: &Policy) {
        let MonitoredState {
            followers,
            is_healthy,
            is_still_unguarded,
            written,
        } = seen;
        let synchronous: BTreeSet<usize> = followers
            .iter()
            .copied()
            .filter(|node| !policy.never_sync.contains(&node_name(*node)))
            .collect();
        let count = if policy.falls_back {
            policy.sync_standbys.min(synchronous.len())
        } else {
            policy.sync_standbys
        };
        self.monitored = written;
        if is_still_unguarded
            && let Some(commit) = self.unguarded.take()
            && self
                .promised
                .is_none_or(|promised| commit.lsn > promised.lsn)
        {
            self.promised = Some(commit);
        }
        let is_calm =
            is_healthy && synchronous.len() >= count.max(1) && followers == self.last_followers;
        self.steady.retain(|node| followers.contains(node));
        self.last_followers = followers;
        self.calm_monitors = if is_calm { self.calm_monitors + 1 } else { 0 };
        if self.calm_monitors >= SETTLED {
            self.holders = synchronous;
            self.spare = count - 1;
            self.steady = self.last_followers.iter().copied().collect();
            self.damaged.retain(|node| !self.steady.contains(node));
        }
    }

    /// How many of the nodes that may alone hold a commit are not among these.
    pub fn missing_holders(&self, remaining: &[usize]) -> usize {
        self.holders
            .iter()
            .filter(|node| !remaining.contains(node) || self.damaged.contains(node))
            .count()
    }

    /// Whether the nodes that are left can show that a promotion is safe.
    pub fn is_promotion_owed(
        &self,
        machines: &[Machine],
        remaining: &[usize],
        policy: &Policy,
    ) -> bool {
        let is_sound = |node: &usize| remaining.contains(node) && !self.damaged.contains(node);
        let has_fork = |node: &usize| self.fork.is_some_and(|fork| machines[*node].holds(fork));
        // Only a primary can rewind a node, so one that is never promoted cannot help one that has
        // diverged.
        let has_diverged = |node: &usize| {
            let own = &machines[*node];
            let mut barred = policy
                .never_promote
                .iter()
                .map(|name| &machines[node_index(name)]);
            barred.any(|other| !own.is_prefix_of(other) && !other.is_prefix_of(own))
        };
        let is_candidate = |node: &usize| {
            is_sound(node)
                && !policy.never_promote.contains(&node_name(*node))
                && !has_diverged(node)
        };
        let is_near =
            |node: &usize| machines[*node].wal.len() + policy.max_lag as usize >= self.written;
        let is_trusted = !policy.falls_back || 2 * remaining.len() > machines.len();
        match self.last_primary {
            None => false,
            Some(last) if is_sound(&last) => is_trusted || self.has_lapsed,
            Some(last) if policy.is_sync => {
                (is_trusted || self.steady.iter().any(is_candidate))
                    && !self.holders.contains(&last)
                    && self.missing_holders(remaining) <= self.spare
                    && remaining
                        .iter()
                        .any(|node| is_candidate(node) && has_fork(node))
            }
            Some(_) => self
                .steady
                .iter()
                .any(|node| is_candidate(node) && (policy.max_lag == 0 || is_near(node))),
        }
    }
}
