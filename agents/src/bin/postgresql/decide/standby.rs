//! The next step of a node that is not the primary: towards streaming from the primary, or without one towards a
//! final position that its peers can rely on.
//!
//! No step waits for the server or for a repair, so any action can take the next one, and none is held up.

use super::{SECOND, lineage, repair};
use crate::model::{
    Action, Disk, History, Lead, Memo, Place, Point, Policy, Reach, Record, Recovery, Remains, Repair, RepairKind,
    Replay, Replica, Report, Server, Source, Stored,
};

/// After this long without progress, a standby is in trouble rather than about to stream.
const CONNECTING: u64 = 3 * SECOND;
/// For an archive to deliver what the primary no longer has, and for a recovery to show that it moves.
const STUCK: u64 = 60 * SECOND;
/// For a server that has replayed its own WAL to open.
const UNOPENED: u64 = 15 * SECOND;
const SHUTDOWN: u64 = 300 * SECOND;
/// The attribute daemon may lose what was published.
const REPUBLISH: u64 = 10 * SECOND;
const VERIFY: u64 = 60 * SECOND;
/// pg_rewind can take a diverged standby for sound until that has been shut down twice.
const MAX_REWINDS: u32 = 2;

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub record: Option<Record>,
    /// What the recorded primary says, if it is another node and in its role now.
    pub lead: Option<Lead>,
}

#[derive(Clone, Debug)]
pub struct Facts {
    pub policy: Policy,
    pub now: u64,
    pub memo: Memo,
    pub server: Server,
    pub repair: Option<Repair>,
    /// If the server is down.
    pub disk: Option<Disk>,
    /// What the server last complained of, if it should be up and is not.
    pub complaint: Option<String>,
    /// If the server recovers, or does not stream.
    pub place: Option<Place>,
    /// `None` if it was not asked, or did not answer.
    pub cluster: Option<Cluster>,
    /// The primary's, if it was asked and answered.
    pub history: Option<History>,
    /// Whether a promotion is under way.
    pub is_electing: bool,
}

impl Facts {
    pub fn record(&self) -> Option<&Record> {
        self.cluster.as_ref()?.record.as_ref()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// With its lag.
    Streaming(u64),
    Connecting,
    /// It is replaying the WAL at hand.
    Settling,
    /// There is no primary, and its position is final.
    AtRest,
    /// Work is going on in the background.
    Busy(String),
    /// It cannot take part as things are.
    Unfit(String),
    /// Its data is beyond the repairs that are allowed.
    Beyond(String),
    /// It needs a restart.
    Failed(String),
    /// The server's state says all.
    Unseen,
}

pub struct Decision {
    pub actions: Vec<Action>,
    pub memo: Memo,
    pub status: Status,
}

/// Whether a look at the server alone settles it.
pub fn is_routine(server: &Server, memo: &Memo, now: u64) -> bool {
    matches!(server, Server::Standby(Replica { lag: Some(_), .. })) && now < memo.verified_at + VERIFY
}

/// Whether only the primary's history can show that it is safe to follow it.
pub fn needs_history(record: &Record, place: &Place, memo: &Memo) -> bool {
    place.point.timeline < record.fork.timeline && memo.source != source_of(record)
}

fn source_of(record: &Record) -> Source {
    Source::Primary { node: record.node.clone(), term: record.term }
}

struct Turn<'a> {
    facts: &'a Facts,
    actions: Vec<Action>,
    memo: Memo,
    /// For how long nothing has moved.
    stalled: u64,
}

pub fn next(facts: &Facts) -> Decision {
    let mut turn = Turn { facts, actions: Vec::new(), memo: facts.memo.clone(), stalled: 0 };
    turn.note_progress();
    let status = match (&facts.server, &facts.repair, &facts.disk) {
        (_, Some(repair), _) => turn.repairing(repair),
        (Server::Down(remains), _, Some(disk)) => turn.down(*remains, disk),
        (Server::Stopping, ..) if facts.memo.is_joining && turn.stalled < SHUTDOWN => {
            Status::Busy("the server is shutting down".into())
        }
        (Server::Recovering(recovery), ..) if facts.memo.is_joining => turn.recovering(recovery),
        (Server::Standby(replica), ..) => turn.open(replica),
        _ => Status::Unseen,
    };
    Decision { actions: turn.actions, memo: turn.memo, status }
}

impl<'a> Turn<'a> {
    fn primary(&self) -> Option<(&'a Record, &'a Lead)> {
        self.facts.record().zip(self.facts.cluster.as_ref()?.lead.as_ref())
    }

    fn note_progress(&mut self) {
        let marker = match &self.facts.server {
            Server::Standby(Replica { lag: None, replayed, .. }) => format!("at {replayed}"),
            Server::Recovering(recovery) => format!("recovering {:?}", recovery.file),
            Server::Stopping => "stopping".into(),
            _ => String::new(),
        };
        if self.memo.progress.0 != marker {
            self.memo.progress = (marker, self.facts.now);
        }
        self.stalled = self.facts.now.saturating_sub(self.memo.progress.1);
    }

    fn publish(&mut self, report: Report) {
        let (term, now) = (self.facts.record().map_or(0, |record| record.term), self.facts.now);
        let text = report.text(term);
        let is_current = self.memo.published.as_ref().is_some_and(|(old, at)| *old == text && now < at + REPUBLISH);
        if self.facts.cluster.is_some() && self.primary().is_none() && !is_current {
            self.actions.push(Action::Publish { term, report });
            self.memo.published = Some((text, now));
        }
    }

    fn publish_place(&mut self, place: &Place) {
        self.publish(lineage::report(self.facts.record(), &self.facts.policy.node, place));
    }

    fn withdraw_report(&mut self) {
        self.actions.push(Action::WithdrawReport);
        self.memo.published = None;
    }

    fn rest(&mut self) -> Status {
        self.actions.push(Action::Rest { uses_archive: false });
        (self.memo.source, self.memo.is_hurried, self.memo.shuns_archive) = (Source::Nobody, true, true);
        self.memo.progress.1 = self.facts.now;
        Status::Settling
    }

    fn follow(&mut self, record: &Record, uses_archive: bool) {
        // A published position must be final, and streaming will move it.
        self.withdraw_report();
        self.actions.push(Action::Follow { node: record.node.clone(), is_primary: true, uses_archive });
        if self.memo.source != source_of(record) || self.memo.shuns_archive == uses_archive {
            self.memo.progress.1 = self.facts.now;
        }
        (self.memo.source, self.memo.shuns_archive) = (source_of(record), !uses_archive);
        (self.memo.is_hurried, self.memo.retry_at) = (true, self.facts.now + REPUBLISH);
        self.memo.verified_at = self.facts.now;
    }

    fn shut_down(&mut self, why: String) -> Status {
        self.actions.extend([Action::Warn(format!("restarting the server: {why}")), Action::AskToShutDown]);
        (self.memo.is_joining, self.memo.launched) = (true, None);
        Status::Busy(why)
    }

    fn diverged(&mut self, record: &Record) -> Status {
        let why = format!("it has diverged from {}, which took over at {}", record.node, record.fork);
        let kind = if self.memo.rewinds < MAX_REWINDS { RepairKind::Rewind } else { RepairKind::Copy };
        self.replace(kind, why)
    }

    fn replace(&mut self, kind: RepairKind, why: String) -> Status {
        self.memo.is_following = false;
        if kind == RepairKind::Copy && !self.facts.policy.may_copy {
            return Status::Unfit(format!("it needs a new copy (see auto_clone): {why}"));
        }
        self.memo.require(kind, why.clone());
        self.shut_down(why)
    }

    fn repairing(&mut self, repair: &Repair) -> Status {
        let source = self.memo.repairing.clone().unwrap_or_default();
        let kind = self.memo.need.as_ref().map_or(RepairKind::Copy, |need| need.kind);
        let doing = match kind {
            RepairKind::Rewind => format!("rewinding from {source}"),
            RepairKind::Copy => format!("copying from {source}"),
            RepairKind::Recover => "finishing crash recovery".into(),
        };
        match repair {
            Repair::Running(progress) if self.primary().is_none_or(|(record, _)| record.node == source) => {
                if kind != RepairKind::Recover {
                    self.publish(Report::NoData);
                }
                return Status::Busy(format!("{doing}: {progress}"));
            }
            Repair::Running(_) => self.memo.retry_at = 0,
            Repair::Done => {
                (self.memo.need, self.memo.rewinds) = (None, self.memo.rewinds + u32::from(kind == RepairKind::Rewind))
            }
            Repair::Failed(trouble, reason) => {
                self.actions.push(Action::Warn(format!("{doing} failed: {reason}")));
                repair::note_failure(&mut self.memo, *trouble, reason, self.facts.now);
            }
        }
        self.actions.push(Action::EndRepair);
        self.memo.repairing = None;
        Status::Busy(doing)
    }

    fn down(&mut self, remains: Remains, disk: &Disk) -> Status {
        if let Some(raised) = &self.memo.launched {
            // Replay can meet higher limits after each start.
            if !matches!(disk, Disk::Whole(stored) if !stored.shortfalls.is_empty() && stored.shortfalls != *raised) {
                let complaint = self.facts.complaint.as_deref().unwrap_or("it left no message");
                return Status::Failed(format!("the server did not start: {complaint}"));
            }
        }
        self.memo.is_joining = true;
        self.actions.extend((remains != Remains::Nothing).then_some(Action::ShutDown));
        let need = self.memo.need.as_ref().map(|need| need.kind);
        match disk {
            Disk::Unusable if need != Some(RepairKind::Copy) => {
                self.memo.require(RepairKind::Copy, "there is no whole data directory".into());
            }
            Disk::Unusable => {}
            Disk::Whole(stored) if need == Some(RepairKind::Recover) => return self.recover(stored),
            // Without a primary the peers may need to hear of this data, and pg_rewind needs a clean shutdown.
            Disk::Whole(stored) if need.is_none() || self.primary().is_none() || !stored.is_shut_down => {
                return self.launch(stored);
            }
            Disk::Whole(_) => {}
        }
        self.begin_repair()
    }

    fn begin_repair(&mut self) -> Status {
        self.publish(Report::NoData);
        let Some(need) = self.memo.need.clone() else { return Status::Unseen };
        if need.kind == RepairKind::Copy && !self.facts.policy.may_copy {
            return Status::Beyond(format!("it needs a new copy (see auto_clone): {}", need.why));
        }
        let Some((record, _)) = self.primary() else {
            return Status::Unfit("waiting for a primary to copy the data from".into());
        };
        if self.facts.now >= self.memo.retry_at {
            self.withdraw_report();
            self.actions.push(Action::BeginRepair { kind: need.kind, source: record.clone() });
            self.memo.repairing = Some(record.node.clone());
            // A worker that dies before its first word must not be replaced at once.
            self.memo.retry_at = self.facts.now + SECOND;
        }
        Status::Busy(need.last_error.map_or(need.why, |error| format!("about to try again: {error}")))
    }

    /// The record, if this node has written the end of the cluster's WAL, and so may add to that.
    fn own_term(&self) -> Option<&'a Record> {
        self.facts.record().filter(|record| record.node == self.facts.policy.node && !record.is_restored)
    }

    fn recover(&mut self, stored: &Stored) -> Status {
        let is_untried = self.memo.need.as_ref().is_some_and(|need| need.failures == 0);
        let Some(record) = self.own_term().filter(|_| is_untried) else { return self.launch(stored) };
        self.actions.push(Action::BeginRepair { kind: RepairKind::Recover, source: record.clone() });
        self.memo.repairing = Some(record.node.clone());
        Status::Busy("finishing crash recovery".into())
    }

    fn launch(&mut self, stored: &Stored) -> Status {
        // Only now can a backup be told from the data that it replaced, so the record must be at hand.
        if stored.is_backup && self.facts.cluster.is_none() {
            return Status::Busy("waiting for the cluster to answer".into());
        }
        let node = &self.facts.policy.node;
        let own_record = self.facts.record().filter(|record| record.node == *node);
        // As with PAF, the first primary is the one that was last shut down as a primary. An empty one gives way.
        let gives_way = |record: &Record| record.term == 0 && record.system != stored.system && !stored.is_fresh;
        let claims = stored.was_primary && self.facts.cluster.is_some() && self.facts.record().is_none_or(gives_way);
        if claims {
            let (node, system, point) = (node.clone(), stored.system, stored.checkpoint);
            let timeline = point.timeline;
            let claim = Record { node, system, timeline, fork: point, floor: point, ..Record::default() };
            self.actions.push(Action::Claim(claim));
        } else if let Some(record) = own_record {
            self.actions.push(Action::WithdrawLead);
            if stored.is_backup && !record.is_restored {
                self.actions.push(Action::WriteRecord(Record { is_restored: true, ..record.clone() }));
            }
        }
        let mut raised = stored.shortfalls.clone();
        if stored.was_primary && (claims || own_record.is_some()) && !raised.is_empty() && self.memo.launched.is_none()
        {
            self.actions.push(Action::LowerLimits);
            raised.clear();
        } else if !raised.is_empty() {
            self.actions.push(Action::Warn(format!("starting with {}, as the last primary had", raised.join(", "))));
        }
        self.actions.push(Action::Launch { raised: raised.clone(), uses_archive: stored.is_backup });
        (self.memo.launched, self.memo.need, self.memo.source) = (Some(raised), None, Source::Nobody);
        (self.memo.is_hurried, self.memo.shuns_archive) = (true, !stored.is_backup);
        Status::Busy("the server is starting".into())
    }

    fn recovering(&mut self, recovery: &Recovery) -> Status {
        let at = recovery.file.as_ref().map(|file| format!(", at WAL file {file}")).unwrap_or_default();
        let busy = Status::Busy(format!("recovery is under way{at}"));
        let Some(place) = self.facts.place.as_ref().filter(|_| self.facts.cluster.is_some()) else { return busy };
        let is_told = self.primary().is_some_and(|(record, _)| self.memo.source == source_of(record));
        if !is_told && self.memo.source != Source::Nobody {
            self.rest();
            return busy;
        } else if !is_told && recovery.has_receiver {
            self.actions.push(Action::StopReceiver);
            return busy;
        }
        self.publish_place(place);
        let end = if let Reach::AtMost(end) = place.reach { end } else { place.point };
        // A standby opens only once it knows the transactions that were running. If one had many subtransactions at the crash,
        // only more WAL would tell it.
        let is_own_end = self.own_term().is_some_and(|record| record.timeline == end.timeline);
        if recovery.may_lack_wal && is_own_end && self.stalled >= UNOPENED {
            return self.replace(RepairKind::Recover, "it does not open as a standby".into());
        }
        let Some((record, lead)) = self.primary().filter(|_| recovery.may_lack_wal) else { return busy };
        let is_stuck = self.stalled >= STUCK;
        if place.system != record.system {
            busy
        } else if self.has_diverged(record, place, end) {
            if is_stuck { self.diverged(record) } else { busy }
        } else if is_stuck && recovery.file_end.zip(lead.oldest).is_some_and(|(end, oldest)| end <= oldest) {
            self.replace(RepairKind::Copy, stranded(record))
        } else {
            if !is_told && self.knows_enough(record, place) {
                self.follow(record, true);
            }
            busy
        }
    }

    fn has_diverged(&self, record: &Record, place: &Place, point: Point) -> bool {
        lineage::has_diverged(record, self.facts.history.as_ref(), &self.facts.policy.node, place, point)
    }

    fn knows_enough(&self, record: &Record, place: &Place) -> bool {
        self.facts.history.is_some() || !needs_history(record, place, &self.memo)
    }

    fn open(&mut self, replica: &Replica) -> Status {
        if replica.has_target {
            return Status::Failed("the standby needs a restart, since a recovery target is in force".into());
        } else if !replica.shortfalls.is_empty() {
            let lacking = replica.shortfalls.join(", ");
            return Status::Failed(format!("the standby needs a restart, since the primary has {lacking}"));
        } else if self.memo.is_joining && self.memo.launched.is_none() {
            // It has yet to notice that it was asked to.
            self.actions.push(Action::AskToShutDown);
            return Status::Busy("the server is shutting down".into());
        } else if self.memo.is_joining {
            self.actions.push(Action::DropSlots);
            (self.memo.is_joining, self.memo.launched) = (false, None);
        }
        self.actions.extend(replica.is_unguarded.then_some(Action::Guard));
        match (replica.lag, &self.facts.place) {
            (Some(lag), _) => self.streaming(replica, lag),
            (None, Some(place)) if self.facts.cluster.is_some() => match self.primary() {
                Some((record, _)) if place.system != record.system => {
                    self.memo.is_following = false;
                    Status::Unfit(format!(
                        "this is another database system than {}'s; empty it for a copy",
                        record.node
                    ))
                }
                Some((record, lead)) if self.memo.source == source_of(record) => {
                    self.connecting(replica, place, record, lead)
                }
                _ => self.detaching(replica, place),
            },
            (None, _) => Status::Connecting,
        }
    }

    fn streaming(&mut self, replica: &Replica, lag: u64) -> Status {
        // A replay that is held up does not get round to ending the receiver.
        if self.memo.source == Source::Nobody && !replica.has_source {
            self.actions.push(Action::StopReceiver);
            return Status::Settling;
        }
        let is_astray = match (&self.memo.source, self.primary()) {
            (Source::Nobody | Source::Peer, _) => true,
            (Source::Primary { node, .. }, Some((record, _))) => *node != record.node,
            _ => false,
        };
        if self.facts.is_electing || is_astray {
            return self.rest();
        }
        if self.facts.cluster.is_some() {
            self.memo.verified_at = self.facts.now;
        }
        self.actions.extend(self.memo.is_hurried.then_some(Action::Relax));
        (self.memo.is_hurried, self.memo.shuns_archive, self.memo.rewinds) = (false, false, 0);
        self.memo.is_following = self.facts.policy.max_lag == 0 || lag <= self.facts.policy.max_lag;
        Status::Streaming(lag)
    }

    /// Clears away what holds up replay. Only a restart ends a restore_command that hangs.
    fn hurry(&mut self, replica: &Replica) -> Option<Status> {
        match replica.replay {
            Replay::Paused | Replay::Blocked if self.memo.is_hurried => self.actions.push(Action::Unblock),
            Replay::InArchive if self.memo.shuns_archive && self.stalled >= CONNECTING => {
                return Some(self.shut_down("restore_command hangs".into()));
            }
            _ => {}
        }
        None
    }

    /// It streams from nobody, or soon will. Only then can its position be told, or judged.
    fn detaching(&mut self, replica: &Replica, place: &Place) -> Status {
        if self.memo.source != Source::Nobody || (replica.has_source && self.stalled >= CONNECTING) {
            return self.rest();
        } else if replica.has_source {
            return Status::Settling;
        } else if replica.has_receiver {
            self.actions.push(Action::StopReceiver);
            return Status::Settling;
        }
        match place.reach {
            Reach::Unknown => {}
            // What it has received may end in the middle of a record, which no peer could replay up to.
            Reach::At(_) if replica.replay == Replay::Idle => {
                self.publish_place(&Place { reach: Reach::At(place.point), ..place.clone() })
            }
            _ => self.publish_place(place),
        }
        let (Some((record, _)), Reach::At(held)) = (self.primary(), place.reach) else {
            return match replica.replay {
                Replay::Idle => Status::AtRest,
                _ => self.hurry(replica).unwrap_or(Status::Settling),
            };
        };
        // A diverged standby that connects reports its own position as flushed, and so could acknowledge commits.
        if self.has_diverged(record, place, place.point) {
            self.diverged(record)
        } else if self.has_diverged(record, place, held) && replica.replay != Replay::Idle {
            self.hurry(replica).unwrap_or(Status::Settling)
        } else if self.knows_enough(record, place) {
            self.follow(record, false);
            Status::Connecting
        } else if self.stalled < CONNECTING {
            Status::Connecting
        } else {
            self.cut_off(record)
        }
    }

    /// It was told to follow the primary, and does not stream.
    fn connecting(&mut self, replica: &Replica, place: &Place, record: &Record, lead: &Lead) -> Status {
        if self.has_diverged(record, place, place.point) {
            return self.diverged(record);
        } else if let Some(status) = self.hurry(replica) {
            return status;
        } else if replica.replay == Replay::Blocked && self.memo.is_hurried {
            return Status::Settling;
        } else if self.stalled < CONNECTING || lead.followers.contains(&self.facts.policy.node) {
            // A primary that still lists this node has probably failed, and then this one is a candidate.
            return Status::Connecting;
        }
        let held = place.point.lsn.max(replica.received.unwrap_or(0));
        let is_stranded = lead.oldest.is_some_and(|oldest| held < oldest);
        let needs_archive = place.has_archive && (is_stranded || lead.oldest.is_none());
        if is_stranded
            && !matches!(replica.replay, Replay::Paused | Replay::Blocked)
            && (!place.has_archive || self.stalled >= STUCK)
        {
            return self.replace(RepairKind::Copy, stranded(record));
        } else if self.facts.now >= self.memo.retry_at || (needs_archive && self.memo.shuns_archive) {
            self.follow(record, needs_archive);
        }
        self.cut_off(record)
    }

    fn cut_off(&mut self, record: &Record) -> Status {
        self.memo.is_following = false;
        Status::Unfit(format!("the standby cannot replicate from {}; see the server's log", record.node))
    }
}

fn stranded(record: &Record) -> String {
    format!("{} no longer has the WAL that it lacks", record.node)
}
