//! The steps of a standby that takes connections.

use super::{CONNECTING, STUCK, Status, Turn, source_of, stranded};
use crate::model::{Action, Lead, Place, Reach, Record, RepairKind, Replay, Replica, Source};

impl Turn<'_> {
    pub(super) fn open(&mut self, replica: &Replica) -> Status {
        if replica.has_target {
            return Status::Failed(
                "the standby needs a restart, since a recovery target is in force".into(),
            );
        } else if !replica.shortfalls.is_empty() {
            let lacking = replica.shortfalls.join(", ");
            return Status::Failed(format!(
                "the standby needs a restart, since the primary has {lacking}"
            ));
        } else if self.memo.is_joining && self.memo.launched.is_none() {
            // It has yet to notice that it was asked to.
            self.actions.push(Action::AskToShutDown);
            return Status::Busy("the server is shutting down".into());
        } else if self.memo.is_joining {
            self.actions.push(Action::DropSlots);
            (self.memo.is_joining, self.memo.launched) = (false, None);
        }
        self.actions
            .extend(replica.is_unguarded.then_some(Action::Guard));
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
            // Whoever started it may have given it another source, or a name that the primary does not know.
            (Source::Unknown, Some((_, lead))) => {
                lead.oldest.is_some() && !lead.followers.contains(&self.facts.policy.node)
            }
            // A restored last primary can feed a standby, but is not elected before that has told its position.
            (_, None) => self.facts.record().is_some_and(|record| record.is_restored),
        };
        if self.facts.is_electing || is_astray {
            return self.rest();
        }
        if self.primary().is_some() {
            self.memo.verified_at = self.facts.now;
        }
        if self.memo.is_hurried {
            self.actions
                .extend([Action::Relax, Action::YieldFailoverSlots]);
        }
        self.memo.is_new_copy = false;
        (
            self.memo.is_hurried,
            self.memo.shuns_archive,
            self.memo.rewinds,
        ) = (false, false, 0);
        self.memo.is_following = self.facts.policy.max_lag == 0 || lag <= self.facts.policy.max_lag;
        Status::Streaming(lag)
    }

    /// Clears away what holds up replay. Only a restart ends a restore_command that hangs.
    fn hurry(&mut self, replica: &Replica) -> Option<Status> {
        match replica.replay {
            Replay::Paused | Replay::Blocked if self.memo.is_hurried => {
                self.actions.push(Action::Unblock)
            }
            Replay::InArchive if self.memo.shuns_archive && self.stalled >= CONNECTING => {
                return Some(self.shut_down("restore_command hangs".into()));
            }
            _ => {}
        }
        None
    }

    /// It streams from nobody, or soon will. Only then can its position be told, or judged.
    fn detaching(&mut self, replica: &Replica, place: &Place) -> Status {
        if self.memo.source != Source::Nobody || (replica.has_source && self.stalled >= CONNECTING)
        {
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
            Reach::At(_) if replica.replay == Replay::Idle => self.publish_place(&Place {
                reach: Reach::At(place.point),
                ..place.clone()
            }),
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
    fn connecting(
        &mut self,
        replica: &Replica,
        place: &Place,
        record: &Record,
        lead: &Lead,
    ) -> Status {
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
        } else if self.facts.now >= self.memo.retry_at || (needs_archive && self.memo.shuns_archive)
        {
            self.follow(record, needs_archive);
        }
        self.cut_off(record)
    }

    fn cut_off(&mut self, record: &Record) -> Status {
        self.memo.is_following = false;
        Status::Unfit(format!(
            "the standby cannot replicate from {}; see the log of its server",
            record.node
        ))
    }
}
