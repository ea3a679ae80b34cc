//! The next step of a node that is not the primary: towards streaming from the primary, or without one towards a
//! final position that its peers can rely on.
//!
//! No step waits for the server or for a repair, so any action can take the next one, and none is held up.

mod closed;
mod open;

use super::{SECOND, lineage};
use crate::model::{
    Action, Disk, History, Lead, Memo, Place, Point, Policy, Record, Repair, RepairKind, Replica,
    Report, Room, Server, Silence, Source,
};

/// After this long without progress, a standby is in trouble rather than about to stream.
const CONNECTING: u64 = 3 * SECOND;
/// For an archive to deliver what the primary no longer has, and for a recovery to show that it moves.
const STUCK: u64 = 60 * SECOND;
/// For a server that has opened to take a connection.
const REFUSING: u64 = 5 * SECOND;
const SHUTDOWN: u64 = 300 * SECOND;
/// The attribute daemon may lose what was published.
const REPUBLISH: u64 = 10 * SECOND;
const VERIFY: u64 = 60 * SECOND;
/// pg_rewind can take a diverged standby for sound until that has been shut down twice.
const MAX_REWINDS: u32 = 2;
const REQUESTED: &str = "an administrator asked for a new copy";

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub record: Option<Record>,
    /// What the recorded primary says, if it is another node and in its role now.
    pub lead: Option<Lead>,
    /// An administrator's request for a new copy from that.
    pub copy_request: Option<String>,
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
    pub room: Room,
    /// What the server last complained of, if it should be up and is not.
    pub complaint: Option<String>,
    /// If the server recovers, does not stream, or has no room to start.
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
    matches!(server, Server::Standby(Replica { lag: Some(_), .. }))
        && memo.verified_at > 0
        && now < memo.verified_at + VERIFY
}

/// Whether only the primary's history can show that it is safe to follow it.
pub fn needs_history(record: &Record, place: &Place, memo: &Memo) -> bool {
    place.point.timeline < record.fork.timeline && memo.source != source_of(record)
}

fn source_of(record: &Record) -> Source {
    Source::Primary {
        node: record.node.clone(),
        term: record.term,
    }
}

struct Turn<'a> {
    facts: &'a Facts,
    actions: Vec<Action>,
    memo: Memo,
    /// For how long nothing has moved.
    stalled: u64,
}

pub fn next(facts: &Facts) -> Decision {
    let mut turn = Turn {
        facts,
        actions: Vec::new(),
        memo: facts.memo.clone(),
        stalled: 0,
    };
    turn.note_progress();
    let status = match (&facts.server, &facts.repair, &facts.disk) {
        (_, Some(repair), _) => turn.repairing(repair),
        (Server::Down(remains), _, Some(disk)) => turn.down(*remains, disk),
        (Server::Stopping, ..) if facts.memo.is_joining && turn.stalled < SHUTDOWN => {
            Status::Busy("the server is shutting down".into())
        }
        (Server::Recovering(_) | Server::Standby(_) | Server::Silent(_), ..)
            if turn.copy_request().is_some() =>
        {
            turn.replace(RepairKind::Copy, REQUESTED.into())
        }
        (Server::Recovering(recovery), ..) if facts.memo.is_joining => turn.recovering(recovery),
        (Server::Silent(Silence::Other(reason)), ..) if facts.memo.is_joining => {
            match turn.stalled < REFUSING {
                true => Status::Busy("the server is starting".into()),
                false => Status::Failed(format!(
                    "the server has started, but takes no connections: {reason}"
                )),
            }
        }
        (Server::Standby(replica), ..) => turn.open(replica),
        _ => Status::Unseen,
    };
    Decision {
        actions: turn.actions,
        memo: turn.memo,
        status,
    }
}

impl<'a> Turn<'a> {
    fn primary(&self) -> Option<(&'a Record, &'a Lead)> {
        self.facts
            .record()
            .zip(self.facts.cluster.as_ref()?.lead.as_ref())
    }

    fn copy_request(&self) -> Option<&'a String> {
        let request = self.facts.cluster.as_ref()?.copy_request.as_ref();
        request.filter(|request| self.facts.memo.copied_for.as_ref() != Some(request))
    }

    /// Why the copy that it needs is not made.
    fn bar_to_copy(&self, why: &str) -> Option<String> {
        let Facts { policy, memo, .. } = self.facts;
        match () {
            () if self.copy_request().is_some() => None,
            () if !policy.may_copy => Some(format!("it needs a new copy (see auto_clone): {why}")),
            // The command would bring the same backup again.
            () if policy.has_clone_command && memo.is_new_copy => Some(format!(
                "the copy from clone_command cannot catch up: {why}"
            )),
            () => None,
        }
    }

    fn note_progress(&mut self) {
        let marker = match &self.facts.server {
            Server::Standby(Replica {
                lag: None,
                replayed,
                ..
            }) => format!("at {replayed}"),
            Server::Recovering(recovery) => format!("recovering {:?}", recovery.file),
            Server::Stopping => "stopping".into(),
            Server::Silent(Silence::Other(_)) => "refusing".into(),
            _ => String::new(),
        };
        if self.memo.progress.0 != marker {
            self.memo.progress = (marker, self.facts.now);
        }
        self.stalled = self.facts.now.saturating_sub(self.memo.progress.1);
    }

    fn publish(&mut self, report: Report) {
        let term = self.facts.record().map_or(0, |record| record.term);
        let now = self.facts.now;
        let text = report.text(term);
        let is_current = self
            .memo
            .published
            .as_ref()
            .is_some_and(|(old, at)| *old == text && now < at + REPUBLISH);
        if self.facts.cluster.is_some() && self.primary().is_none() && !is_current {
            self.actions.push(Action::Publish { term, report });
            self.memo.published = Some((text, now));
        }
    }

    fn publish_place(&mut self, place: &Place) {
        self.publish(lineage::report(
            self.facts.record(),
            &self.facts.policy.node,
            place,
        ));
    }

    fn withdraw_report(&mut self) {
        self.actions.push(Action::WithdrawReport);
        self.memo.published = None;
    }

    fn rest(&mut self) -> Status {
        self.actions.push(Action::Rest {
            uses_archive: false,
        });
        (
            self.memo.source,
            self.memo.is_hurried,
            self.memo.shuns_archive,
        ) = (Source::Nobody, true, true);
        self.memo.progress.1 = self.facts.now;
        Status::Settling
    }

    fn follow(&mut self, record: &Record, uses_archive: bool) {
        // A published position must be final, and streaming will move it.
        self.withdraw_report();
        self.actions.push(Action::Follow {
            node: record.node.clone(),
            is_primary: true,
            uses_archive,
        });
        if self.memo.source != source_of(record) || self.memo.shuns_archive == uses_archive {
            self.memo.progress.1 = self.facts.now;
        }
        (self.memo.source, self.memo.shuns_archive) = (source_of(record), !uses_archive);
        (self.memo.is_hurried, self.memo.retry_at) = (true, self.facts.now + REPUBLISH);
        self.memo.verified_at = self.facts.now;
    }

    fn shut_down(&mut self, why: String) -> Status {
        self.actions.extend([
            Action::Warn(format!("restarting the server: {why}")),
            Action::AskToShutDown,
        ]);
        (self.memo.is_joining, self.memo.launched) = (true, None);
        Status::Busy(why)
    }

    fn diverged(&mut self, record: &Record) -> Status {
        let why = format!(
            "it has diverged from {}, which took over at {}",
            record.node, record.fork
        );
        let kind = if self.memo.rewinds < MAX_REWINDS {
            RepairKind::Rewind
        } else {
            RepairKind::Copy
        };
        self.replace(kind, why)
    }

    fn replace(&mut self, kind: RepairKind, why: String) -> Status {
        self.memo.is_following = false;
        if let Some(bar) = self.bar_to_copy(&why).filter(|_| kind == RepairKind::Copy) {
            return Status::Unfit(bar);
        }
        self.memo.require(kind, why.clone());
        self.shut_down(why)
    }

    fn has_diverged(&self, record: &Record, place: &Place, point: Point) -> bool {
        lineage::has_diverged(
            record,
            self.facts.history.as_ref(),
            &self.facts.policy.node,
            place,
            point,
        )
    }

    fn knows_enough(&self, record: &Record, place: &Place) -> bool {
        self.facts.history.is_some() || !needs_history(record, place, &self.memo)
    }
}

fn stranded(record: &Record) -> String {
    format!("{} no longer has the WAL that it lacks", record.node)
}
