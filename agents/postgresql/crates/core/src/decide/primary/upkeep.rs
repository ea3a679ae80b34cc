//! One round of the primary's upkeep.

use ocfkit_pg_survey::Policy;

use super::guarantee;
use super::view::{PrimaryDecision, PrimaryDetails, PrimaryView};
use crate::model::{
    Action, Announcement, DataPosition, Memo, PromotionRecord, Timed, WalPoint, wal_dir_field,
};
use crate::time::SECOND;

const ANNOUNCE_EVERY: u64 = 120 * SECOND;
/// An absent standby depends on what the primary publishes.
const ANNOUNCE_EVERY_IF_ABSENT: u64 = 10 * SECOND;
/// Giving WAL up takes a checkpoint, and frees nothing while something else holds that WAL.
const RELEASE_EVERY: u64 = 60 * SECOND;

impl PrimaryView<'_> {
    /// Why the primary is degraded.
    pub fn complaint(&self) -> Option<String> {
        if self.policy.is_sync
            && let Some(shortcoming) = self.shortcoming()
        {
            return Some(shortcoming);
        }
        let mistake = self.policy.mistake.as_ref()?;
        Some(format!("the policy is not applied: {mistake}"))
    }

    fn lacks_slots(&self) -> bool {
        self.peers
            .iter()
            .any(|peer| self.slot(peer).is_none_or(|slot| slot.is_lost))
    }

    /// The peers whose WAL should now be given up.
    fn overdue(&self) -> Vec<String> {
        let is_time = self
            .memo
            .released_at
            .is_none_or(|at| self.now >= at + RELEASE_EVERY);
        let is_overdue =
            |peer: &&String| is_time && self.slot(peer).is_some_and(|slot| slot.is_overdue);
        self.peers.iter().filter(is_overdue).cloned().collect()
    }

    /// A text that changes whenever the cluster must be told something new.
    fn circumstances(&self) -> String {
        let timeline = self.server.point.timeline;
        let lacks_slots = self.lacks_slots();
        let nodes = (
            self.followers(),
            self.copying(),
            self.connected().nodes,
            self.wanted_quorum(),
        );
        format!(
            "{timeline} {} {} {nodes:?} {lacks_slots}",
            self.policy.is_sync,
            self.settings()
        )
    }

    fn is_announced(&self) -> bool {
        let period = if self.misses_peers() {
            ANNOUNCE_EVERY_IF_ABSENT
        } else {
            ANNOUNCE_EVERY
        };
        self.memo
            .announced
            .as_ref()
            .is_some_and(|announced| announced.is_current(&self.circumstances(), self.now, period))
    }

    /// While this holds, a monitor runs no program.
    pub fn is_up_to_date(&self) -> bool {
        let has_nothing_due =
            self.raised_floor(self.memo.floor).is_none() && self.overdue().is_empty();
        self.memo.is_upkeep_done && self.is_announced() && has_nothing_due
    }
}

pub fn decide(view: &PrimaryView, details: &PrimaryDetails) -> PrimaryDecision {
    let mut decision = PrimaryDecision {
        memo: Memo {
            is_upkeep_done: false,
            ..view.memo.clone()
        },
        ..PrimaryDecision::default()
    };
    let last = details.record.as_ref();
    let Some(record) =
        last.filter(|record| is_of_this_server(record, view.policy, &details.position))
    else {
        // A server that was promoted behind Pacemaker's back is about to be recovered, and has no
        // say.
        if details.is_expected {
            let adopted = adopted_record(view.policy, &details.position, last);
            decision.actions.push(Action::WriteRecord(adopted));
            decision.is_unfinished = true;
        }
        return decision;
    };
    update_record(view, record, &mut decision);
    let is_pending = decision.is_unfinished || decision.memo.mark.is_some();
    decision.memo.is_upkeep_done = !is_pending;
    if !details.departed.is_empty() {
        let mut peers = view.peers.to_vec();
        peers.retain(|peer| !details.departed.contains(peer));
        decision.actions.push(Action::ProvideSlots(peers.clone()));
        decision.memo.peers = Some(peers);
    } else if !view.is_announced() {
        look_after_standbys(view, record.term, details.oldest, &mut decision);
    }
    release_overdue_wal(view, &mut decision);
    decision
}

/// Whether the record is that of the promotion which this server still lives in.
fn is_of_this_server(record: &PromotionRecord, policy: &Policy, position: &DataPosition) -> bool {
    record.node == policy.node
        && record.system == position.system
        && record.timeline == position.point.timeline
        && record.term > 0
        && record.end.is_none()
        && !record.is_restored
}

fn update_record(view: &PrimaryView, record: &PromotionRecord, decision: &mut PrimaryDecision) {
    let mut wanted = PromotionRecord {
        copying: view.copying(),
        ..record.clone()
    };
    if view.policy.is_sync {
        guarantee::maintain(view, &mut wanted, decision);
    } else {
        wanted.witnesses = None;
        wanted.spare_witnesses = 0;
    }
    decision.is_unfinished |= wanted != *record;
    decision.memo.term = record.term;
    decision.memo.is_async_primary = wanted.witnesses.is_none();

    let raised_floor = view.raised_floor(wanted.floor.lsn);
    wanted.floor = raised_floor.unwrap_or(wanted.floor);
    decision.memo.floor = wanted.floor.lsn;
    decision.memo.connected = view.connected();
    if wanted == *record {
        return;
    }
    // The record is written before anything else is done.
    decision.actions.insert(0, Action::WriteRecord(wanted));
    // A partition causes these changes too, and the CIB with the most changes wins when the node
    // comes back.
    let may_be_cut_off =
        raised_floor.is_some() || (view.policy.falls_back && !view.breaks_guarantee(record));
    if may_be_cut_off {
        decision.actions.insert(0, Action::EnsureHeard);
    }
}

fn release_overdue_wal(view: &PrimaryView, decision: &mut PrimaryDecision) {
    let overdue = view.overdue();
    if !overdue.is_empty() {
        decision
            .actions
            .extend(overdue.iter().map(|peer| too_far_behind_warning(peer)));
        decision.actions.push(Action::ReleaseWal(overdue));
        decision.memo.released_at = Some(view.now);
    }
}

fn too_far_behind_warning(peer: &str) -> Action {
    Action::Warn(format!(
        "{peer} is further behind than WAL is kept, and needs the archive or a new copy"
    ))
}

/// The record of a primary that something else promoted, such as PAF. Nothing is known of its past
/// commits.
fn adopted_record(
    policy: &Policy,
    position: &DataPosition,
    last: Option<&PromotionRecord>,
) -> PromotionRecord {
    let record = PromotionRecord {
        fork: position.history.fork().unwrap_or(WalPoint {
            lsn: 0,
            ..position.point
        }),
        root: position.history.0.iter().nth_back(1).copied(),
        extra_fields: wal_dir_field(position.wal_dir.as_deref()),
        ..PromotionRecord::new_after(
            last,
            &policy.node,
            position.system,
            position.point.timeline,
            position.point,
        )
    };
    if policy.is_sync {
        record.into_lapsed()
    } else {
        record
    }
}

fn look_after_standbys(
    view: &PrimaryView,
    term: u64,
    oldest: Option<u64>,
    decision: &mut PrimaryDecision,
) {
    let followers = view.followers();
    let circumstances = view.circumstances();
    let is_lost = |peer: &&String| view.slot(peer).is_some_and(|slot| slot.is_lost);
    for peer in view.peers.iter().filter(is_lost) {
        decision.actions.push(too_far_behind_warning(peer));
    }
    if view.lacks_slots() {
        decision
            .actions
            .push(Action::ProvideSlots(view.peers.into()));
    }
    // While commits wait for a standby, so do subscribers.
    let do_commits_wait = followers.is_empty() && view.policy.is_sync && !view.falls_back();
    if view.server.has_failover_slots && !do_commits_wait {
        let uses_slot = |node: &&String| view.slot(node).is_some_and(|slot| slot.is_active);
        decision.actions.push(Action::HoldSubscribers(
            followers.iter().filter(uses_slot).cloned().collect(),
        ));
    }
    decision.actions.push(Action::Announce {
        term,
        announcement: Announcement { followers, oldest },
    });
    // An override that was not needed must not decide some later election, nor a request replace a
    // later standby.
    let is_news = view
        .memo
        .announced
        .as_ref()
        .is_none_or(|announced| announced.value != circumstances);
    if is_news || view.now >= view.memo.revoked_at + ANNOUNCE_EVERY - ANNOUNCE_EVERY_IF_ABSENT {
        decision
            .actions
            .extend([Action::RevokeOverrides, Action::WithdrawCopyRequest]);
        decision.memo.revoked_at = view.now;
    }
    if view.misses_peers() {
        decision
            .actions
            .extend([Action::ProvideRole, Action::AllowRewind]);
    }
    decision.memo.announced = Some(Timed::new(circumstances, view.now));
}
