//! The primary's upkeep: keeping the record true to the server, and looking after the standbys.

use super::{SECOND, sync_names};
use crate::model::config::waits_for_standby;
use crate::model::{Action, Lead, Mark, Memo, Place, Point, Policy, Primary, Record, wal_dir_field};

const REFRESH: u64 = 120 * SECOND;
/// An absent standby depends on what the primary publishes.
const REFRESH_FOR_ABSENT: u64 = 10 * SECOND;
/// For every session to read a changed configuration.
const RELOAD: u64 = SECOND / 2;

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
    /// The sessions in the scopes that the memo has as weak.
    pub sessions: Vec<u32>,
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

impl View<'_> {
    fn copying(&self) -> Vec<String> {
        let is_copying = |peer: &&String| self.server.senders.iter().any(|it| it.is_copy && it.name == **peer);
        self.peers.iter().filter(is_copying).cloned().collect()
    }

    fn followers(&self) -> Vec<String> {
        let copying = self.copying();
        let streams = |peer: &&String| self.server.senders.iter().any(|it| it.is_streaming && it.name == **peer);
        self.peers.iter().filter(streams).filter(|peer| !copying.contains(peer)).cloned().collect()
    }

    /// Who can acknowledge a commit: by the setting, or by a connection that has yet to read it.
    fn acknowledgers(&self) -> Vec<String> {
        let connected = self.server.senders.iter().filter(|it| it.may_acknowledge).map(|it| it.name.clone());
        let spelt =
            |name: String| self.peers.iter().find(|peer| peer.eq_ignore_ascii_case(&name)).cloned().unwrap_or(name);
        let mut all: Vec<String> =
            sync_names::named(&self.server.synchronous_names).into_iter().chain(connected).map(spelt).collect();
        all.sort();
        all.dedup();
        all
    }

    /// How the server's own settings let a commit be acknowledged without one of these nodes.
    fn loophole(&self, witnesses: &[String]) -> Option<String> {
        let Primary { synchronous_names, synchronous_commit, .. } = self.server;
        if synchronous_names.trim().is_empty() {
            Some("synchronous_standby_names is empty".into())
        } else if !waits_for_standby(synchronous_commit) {
            Some(format!("synchronous_commit is {synchronous_commit}"))
        } else {
            let stranger = self.acknowledgers().into_iter().find(|name| !witnesses.contains(name));
            stranger.map(|name| format!("{name} was added to synchronous_standby_names"))
        }
    }

    fn weak_scope(&self, memo: &Memo) -> Option<String> {
        if !self.server.weak_scopes.is_empty() {
            Some("a role or database sets synchronous_commit; validate-all says which".into())
        } else {
            (!memo.weak_scopes.is_empty()).then(|| "open sessions still have a weak synchronous_commit".into())
        }
    }

    /// Whether commits can be acknowledged that no witness on record has.
    pub fn breaks(&self, record: &Record) -> bool {
        let is_escaped = |witnesses: &Vec<String>| self.loophole(witnesses).is_some();
        !record.has_lapsed()
            && (record.witnesses.as_ref().is_none_or(is_escaped) || !self.server.weak_scopes.is_empty())
    }

    /// Why commits are not protected as sync mode promises.
    pub fn lapse(&self) -> Option<String> {
        let cause = self.loophole(self.peers).or(self.weak_scope(self.memo)).or(self.memo.lapse.clone());
        cause.filter(|_| self.policy.is_sync).map(|cause| format!("the no-loss guarantee has lapsed: {cause}"))
    }

    fn settings(&self) -> String {
        let Primary { synchronous_names, synchronous_commit, weak_scopes, .. } = self.server;
        format!("{synchronous_names} {synchronous_commit} {weak_scopes:?} {:?}", self.acknowledgers())
    }

    fn lacks_slots(&self) -> bool {
        self.peers.iter().any(|peer| !self.server.usable_slots.contains(&sync_names::slot(peer)))
    }

    fn circumstances(&self) -> String {
        let (timeline, lacks_slots) = (self.server.point.timeline, self.lacks_slots());
        format!("{timeline} {} {:?} {:?} {lacks_slots}", self.settings(), self.followers(), self.copying())
    }

    fn is_announced(&self) -> bool {
        let period = if self.followers() == self.peers { REFRESH } else { REFRESH_FOR_ABSENT };
        self.memo.announced.as_ref().is_some_and(|(what, at)| *what == self.circumstances() && self.now < at + period)
    }

    /// While this holds, a monitor runs no program.
    pub fn is_tended(&self) -> bool {
        self.memo.is_tended && self.is_announced()
    }
}

pub fn next(view: &View, details: &Details) -> Decision {
    let mut decision = Decision { memo: Memo { is_tended: false, ..view.memo.clone() }, ..Decision::default() };
    let Details { place, .. } = details;
    let is_ours = |record: &&Record| {
        (&record.node, record.system, record.timeline) == (&view.policy.node, place.system, place.point.timeline)
            && record.term > 0
            && record.end.is_none()
            && !record.is_restored
    };
    let Some(record) = details.record.as_ref().filter(is_ours) else {
        // A server that was promoted behind Pacemaker's back is about to be recovered, and has no say.
        if details.is_expected {
            decision.actions.push(Action::WriteRecord(adoption(view.policy, place, details.record.as_ref())));
            decision.is_unfinished = true;
        }
        return decision;
    };
    let mut wanted = Record { copying: view.copying(), ..record.clone() };
    if view.policy.is_sync {
        track_weak_sessions(view.server, &details.sessions, &mut decision.memo);
        keep_guarantee(view, &mut wanted, &mut decision);
    } else {
        wanted.witnesses = None;
    }
    if wanted != *record {
        decision.actions.insert(0, Action::WriteRecord(wanted));
        decision.is_unfinished = true;
    }
    let is_pending = decision.is_unfinished || decision.memo.mark.is_some() || decision.memo.weak_sessions.is_some();
    decision.memo.is_tended = !is_pending;
    if !view.is_announced() {
        look_after_standbys(view, record.term, details.oldest, &mut decision);
    }
    decision
}

/// The record of a primary that something else promoted, such as PAF. Nothing is known of its past commits.
fn adoption(policy: &Policy, place: &Place, last: Option<&Record>) -> Record {
    let record = Record {
        fork: place.history.fork().unwrap_or(Point { lsn: 0, ..place.point }),
        root: place.history.0.iter().nth_back(1).copied(),
        own: wal_dir_field(place.wal_dir.as_deref()),
        ..Record::after(last, &policy.node, place.system, place.point.timeline, place.point)
    };
    if policy.is_sync { record.lapsed() } else { record }
}

/// A session keeps the setting of its role and database after that is reset.
fn track_weak_sessions(server: &Primary, sessions: &[u32], memo: &mut Memo) {
    if server.weak_scopes.is_empty() {
        let is_old = |pid: &u32| memo.weak_sessions.as_ref().is_none_or(|old| old.contains(pid));
        memo.weak_sessions =
            Some(sessions.iter().copied().filter(is_old).collect()).filter(|left| !Vec::is_empty(left));
        if memo.weak_sessions.is_none() {
            memo.weak_scopes.clear();
        }
    } else {
        memo.weak_scopes.retain(|scope| !server.weak_scopes.contains(scope));
        memo.weak_scopes.extend(server.weak_scopes.iter().cloned());
        memo.weak_sessions = None;
    }
}

/// One step towards a record that names exactly those who can acknowledge, and towards those being the followers.
fn keep_guarantee(view: &View, record: &mut Record, decision: &mut Decision) {
    let (followers, acknowledgers) = (view.followers(), view.acknowledgers());
    let witnesses = record.witnesses.clone().unwrap_or_default();
    let loophole = view.loophole(if record.has_lapsed() { view.peers } else { &witnesses });
    let weak_scope = view.weak_scope(&decision.memo);
    let cause = loophole.clone().or(weak_scope.clone());
    let mark = decision.memo.mark.take().filter(|mark| mark.settings == view.settings());
    if view.breaks(record) {
        *record = record.clone().lapsed();
        return;
    }
    let lapse = record.has_lapsed().then(|| cause.unwrap_or("no standby has caught up yet".into()));
    if decision.memo.lapse != lapse {
        let news = lapse.as_ref().map_or("holds again".into(), |cause| format!("has lapsed: {cause}"));
        decision.actions.push(Action::Warn(format!("the no-loss guarantee {news}")));
    }
    decision.memo.lapse = lapse;
    if followers.is_empty() {
        return;
    }
    let require_followers = |decision: &mut Decision| {
        decision.actions.push(Action::RequireStandbys(followers.clone()));
        decision.is_unfinished = true;
    };
    if loophole.is_some() {
        // Whoever lifted it wants writes to go on, so it comes back only once a standby keeps up.
        if await_mark(view, mark, 0, decision).is_some() {
            require_followers(decision);
        }
    } else if !record.has_lapsed() && followers.iter().any(|node| !witnesses.contains(node)) {
        // The record must name a standby before that can acknowledge anything.
        let is_wanted = |peer: &&String| witnesses.contains(peer) || followers.contains(peer);
        let gone = witnesses.iter().filter(|witness| !view.peers.contains(witness));
        record.witnesses = Some(view.peers.iter().filter(is_wanted).chain(gone).cloned().collect());
    } else if view.server.synchronous_names != sync_names::any_of(&followers) {
        require_followers(decision);
    } else if witnesses != acknowledgers && weak_scope.is_none() {
        // It may drop one only when that no longer can, and then the floor covers what it acknowledged.
        let delay = if record.has_lapsed() { RELOAD + view.server.flush_delay_ms } else { 0 };
        if let Some(point) = await_mark(view, mark, delay, decision) {
            record.witnesses = Some(acknowledgers);
            record.floor = point;
        }
    }
}

/// The point that the WAL had reached `delay` after the settings were first seen, once a follower has it.
fn await_mark(view: &View, mark: Option<Mark>, delay: u64, decision: &mut Decision) -> Option<Point> {
    let mut mark = mark.unwrap_or_else(|| Mark { settings: view.settings(), since: view.now, point: None });
    let due = mark.since + delay;
    mark.point = mark.point.or((view.now >= due).then_some(view.server.point));
    let followers = view.followers();
    let is_held = |point: &Point| {
        view.server.senders.iter().any(|sender| followers.contains(&sender.name) && sender.flushed >= point.lsn)
    };
    let reached = mark.point.filter(is_held);
    decision.is_unfinished = view.now < due + SECOND / 2;
    decision.memo.mark = reached.is_none().then_some(mark);
    reached
}

fn look_after_standbys(view: &View, term: u64, oldest: Option<u64>, decision: &mut Decision) {
    let (followers, circumstances) = (view.followers(), view.circumstances());
    let is_lost = |peer: &&String| view.server.lost_slots.contains(&sync_names::slot(peer));
    decision.actions.extend(view.peers.iter().filter(is_lost).map(|peer| {
        Action::Warn(format!("{peer} is further behind than WAL is kept, and needs the archive or a new copy"))
    }));
    decision.actions.extend(view.lacks_slots().then(|| Action::ProvideSlots(view.peers.into())));
    let is_anyone_absent = followers != view.peers;
    decision.actions.push(Action::Announce { term, lead: Lead { followers, oldest } });
    // An override that was not needed must not decide some later election.
    let is_news = view.memo.announced.as_ref().is_none_or(|(what, _)| *what != circumstances);
    if is_news || view.now >= view.memo.revoked_at + REFRESH - REFRESH_FOR_ABSENT {
        decision.actions.push(Action::RevokeOverrides);
        decision.memo.revoked_at = view.now;
    }
    decision.actions.extend(is_anyone_absent.then_some(Action::AllowRewind));
    decision.memo.announced = Some((circumstances, view.now));
}
