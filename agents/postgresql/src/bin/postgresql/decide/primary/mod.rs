//! The primary's upkeep: keeping the record true to the server, and looking after the standbys.

mod guarantee;
mod lag;

use super::{SECOND, sync_names};
use crate::model::{
    Action, Lead, Memo, Place, Point, Policy, Primary, Record, Sender, Slot, wal_dir_field,
};

const REFRESH: u64 = 120 * SECOND;
/// An absent standby depends on what the primary publishes.
const REFRESH_FOR_ABSENT: u64 = 10 * SECOND;
/// Giving WAL up takes a checkpoint, and frees nothing while something else holds that WAL.
const RELEASE_EVERY: u64 = 60 * SECOND;

/// What one query of the primary shows.
pub struct View<'a> {
    pub policy: &'a Policy,
    pub server: &'a Primary,
    pub peers: &'a [String],
    pub memo: &'a Memo,
    pub now: u64,
}

/// What is gathered only if the view calls for upkeep.
pub struct Details {
    pub record: Option<Record>,
    pub place: Place,
    pub oldest: Option<u64>,
    /// The peers that have been removed from the cluster.
    pub departed: Vec<String>,
    /// Whether Pacemaker takes this node for the primary.
    pub is_expected: bool,
}

#[derive(Default)]
pub struct Decision {
    pub actions: Vec<Action>,
    pub memo: Memo,
    /// Whether another look in a moment is likely to get further.
    pub is_unfinished: bool,
}

impl Sender {
    fn is_of(&self, node: &str) -> bool {
        sync_names::stands_for(&self.name, node)
    }
}

impl View<'_> {
    fn copying(&self) -> Vec<String> {
        let is_copying = |peer: &&String| {
            self.server
                .senders
                .iter()
                .any(|it| it.is_copy && it.is_of(peer))
        };
        self.peers.iter().filter(is_copying).cloned().collect()
    }

    pub fn followers(&self) -> Vec<String> {
        let copying = self.copying();
        let streams = |peer: &&String| {
            self.server
                .senders
                .iter()
                .any(|it| it.is_streaming && it.is_of(peer))
        };
        self.peers
            .iter()
            .filter(streams)
            .filter(|peer| !copying.contains(peer))
            .cloned()
            .collect()
    }

    pub fn misses_peers(&self) -> bool {
        self.followers() != self.peers
    }

    fn sender(&self, peer: &str) -> Option<&Sender> {
        self.server
            .senders
            .iter()
            .filter(|it| !it.is_copy && it.is_of(peer))
            .max_by_key(|it| it.flushed)
    }

    fn slot(&self, peer: &str) -> Option<&Slot> {
        let name = sync_names::slot(peer);
        self.server.slots.iter().find(|slot| slot.name == name)
    }

    /// Why the primary is degraded.
    pub fn complaint(&self) -> Option<String> {
        let shortcoming = self.policy.is_sync.then(|| self.shortcoming()).flatten();
        shortcoming.or(self
            .policy
            .mistake
            .as_ref()
            .map(|mistake| format!("the policy is not applied: {mistake}")))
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

    fn circumstances(&self) -> String {
        let timeline = self.server.point.timeline;
        let lacks_slots = self.lacks_slots();
        let nodes = (
            self.followers(),
            self.copying(),
            self.connected().0,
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
            REFRESH_FOR_ABSENT
        } else {
            REFRESH
        };
        self.memo
            .announced
            .as_ref()
            .is_some_and(|(what, at)| *what == self.circumstances() && self.now < at + period)
    }

    /// While this holds, a monitor runs no program.
    pub fn is_tended(&self) -> bool {
        let has_nothing_due =
            self.raised_floor(self.memo.floor).is_none() && self.overdue().is_empty();
        self.memo.is_tended && self.is_announced() && has_nothing_due
    }
}

pub fn next(view: &View, details: &Details) -> Decision {
    let mut decision = Decision {
        memo: Memo {
            is_tended: false,
            ..view.memo.clone()
        },
        ..Decision::default()
    };
    let Details { place, .. } = details;
    let is_ours = |record: &&Record| {
        (&record.node, record.system, record.timeline)
            == (&view.policy.node, place.system, place.point.timeline)
            && record.term > 0
            && record.end.is_none()
            && !record.is_restored
    };
    let Some(record) = details.record.as_ref().filter(is_ours) else {
        // A server that was promoted behind Pacemaker's back is about to be recovered, and has no say.
        if details.is_expected {
            decision.actions.push(Action::WriteRecord(adoption(
                view.policy,
                place,
                details.record.as_ref(),
            )));
            decision.is_unfinished = true;
        }
        return decision;
    };
    let mut wanted = Record {
        copying: view.copying(),
        ..record.clone()
    };
    if view.policy.is_sync {
        guarantee::keep(view, &mut wanted, &mut decision);
    } else {
        (wanted.witnesses, wanted.spare) = (None, 0);
    }
    decision.is_unfinished |= wanted != *record;
    decision.memo.term = record.term;
    decision.memo.is_async_primary = wanted.witnesses.is_none();
    let raised_floor = view.raised_floor(wanted.floor.lsn);
    wanted.floor = raised_floor.unwrap_or(wanted.floor);
    (decision.memo.floor, decision.memo.connected) = (wanted.floor.lsn, view.connected());
    if wanted != *record {
        // A partition causes these changes too, and the CIB with the most changes wins when the node comes back.
        let is_doubtful =
            raised_floor.is_some() || (view.policy.falls_back && !view.breaks(record));
        let check = is_doubtful.then_some(Action::EnsureHeard);
        decision
            .actions
            .splice(..0, check.into_iter().chain([Action::WriteRecord(wanted)]));
    }
    let is_pending = decision.is_unfinished || decision.memo.mark.is_some();
    decision.memo.is_tended = !is_pending;
    if !details.departed.is_empty() {
        let peers: Vec<String> = view
            .peers
            .iter()
            .filter(|peer| !details.departed.contains(peer))
            .cloned()
            .collect();
        decision.actions.push(Action::ProvideSlots(peers.clone()));
        decision.memo.peers = Some(peers);
    } else if !view.is_announced() {
        look_after_standbys(view, record.term, details.oldest, &mut decision);
    }
    release_overdue_wal(view, &mut decision);
    decision
}

fn release_overdue_wal(view: &View, decision: &mut Decision) {
    let overdue = view.overdue();
    if !overdue.is_empty() {
        decision
            .actions
            .extend(overdue.iter().map(|peer| too_far_behind(peer)));
        decision.actions.push(Action::ReleaseWal(overdue));
        decision.memo.released_at = Some(view.now);
    }
}

fn too_far_behind(peer: &str) -> Action {
    Action::Warn(format!(
        "{peer} is further behind than WAL is kept, and needs the archive or a new copy"
    ))
}

/// The record of a primary that something else promoted, such as PAF. Nothing is known of its past commits.
fn adoption(policy: &Policy, place: &Place, last: Option<&Record>) -> Record {
    let record = Record {
        fork: place.history.fork().unwrap_or(Point {
            lsn: 0,
            ..place.point
        }),
        root: place.history.0.iter().nth_back(1).copied(),
        own: wal_dir_field(place.wal_dir.as_deref()),
        ..Record::after(
            last,
            &policy.node,
            place.system,
            place.point.timeline,
            place.point,
        )
    };
    if policy.is_sync {
        record.lapsed()
    } else {
        record
    }
}

fn look_after_standbys(view: &View, term: u64, oldest: Option<u64>, decision: &mut Decision) {
    let followers = view.followers();
    let circumstances = view.circumstances();
    let is_lost = |peer: &&String| view.slot(peer).is_some_and(|slot| slot.is_lost);
    decision.actions.extend(
        view.peers
            .iter()
            .filter(is_lost)
            .map(|peer| too_far_behind(peer)),
    );
    decision.actions.extend(
        view.lacks_slots()
            .then(|| Action::ProvideSlots(view.peers.into())),
    );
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
        lead: Lead { followers, oldest },
    });
    // An override that was not needed must not decide some later election, nor a request replace a later standby.
    let is_news = view
        .memo
        .announced
        .as_ref()
        .is_none_or(|(what, _)| *what != circumstances);
    if is_news || view.now >= view.memo.revoked_at + REFRESH - REFRESH_FOR_ABSENT {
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
    decision.memo.announced = Some((circumstances, view.now));
}
