//! Keeping the primary's wait for its replicas, and the record of it, in step.
//!
//! The record never promises more than the service does. So the service learns first of a stronger
//! guarantee, and the record of a weaker one.

use std::collections::BTreeSet;

use super::guarantee::{Guarantee, Replicas};
use super::instance::Instance;
use super::saved_state::{elapsed_ms, now_ms};
use super::{Record, Replicated, Synchrony};
use crate::election::{VERSION, find_field, is_of_term, is_seeded};
use crate::{Error, Notification, Operation, Result, parallel};

/// The private attribute with which a replica asks to be a witness, and says whether it receives.
const LINK: &str = "link";
/// How long writes wait for replicas that run but do not receive.
const SHORTAGE_GRACE_MS: u64 = 15_000;

impl<A: Replicated> Instance<'_, A> {
    pub fn is_synchronous(&self) -> bool {
        self.agent.synchrony() != Synchrony::Asynchronous
    }

    /// A replica's part. It lasts until its service has stopped.
    pub fn publish_link(&self, term: u64, is_receiving: bool) -> Result {
        let text = format!("version={VERSION} term={term} receiving={is_receiving}");
        self.attributes
            .set_private(self.cx.node(), LINK, Some(&text))
    }

    pub fn withdraw_link(&self) -> Result {
        self.attributes.set_private(self.cx.node(), LINK, None)
    }

    /// Gives a new term its guarantee. `follower_count` peers are expected to follow at once.
    pub fn begin_guarantee(&self, record: &mut Record, follower_count: usize) -> Result {
        let replicas = Replicas {
            present: self.saved.borrow().running_peers.iter().cloned().collect(),
            receiving: follower_count,
            is_shortage_lasting: false,
        };
        let mut guarantee = Guarantee::default().next(self.agent.synchrony(), &replicas);
        // Without fencing, a peer that is not heard may have been promoted too.
        if let Synchrony::WhilePossible(wanted) = self.agent.synchrony()
            && guarantee.required < wanted
            && !self.cx.has_fencing()?
        {
            guarantee.required = wanted;
        }
        guarantee.put_in(record);
        self.saved.borrow_mut().short_since_ms = None;
        Ok(())
    }

    /// Brings the guarantee in line with the replicas, in the service and in the record. Returns
    /// what the operator should know of it.
    pub fn update_guarantee(&self, record: &mut Record) -> Result<Option<String>> {
        let old_record = record.clone();
        let old = Guarantee::from_record(record).unwrap_or_default();
        let replicas = self.survey_replicas(record.term, &old)?;
        let mut new = old.next(self.agent.synchrony(), &replicas);
        let mut obstacle = None;
        if new.is_weaker_than(&old)
            && let Err(error) = self.ensure_may_weaken()
        {
            obstacle = Some(error);
            new = new.no_weaker_than(&old);
        }

        if new.required > old.required {
            self.agent.wait_for_replicas(self.cx, new.required)?;
        }
        // A replica that was stopped may come back without writes which it had confirmed.
        let has_peer_stopped = self.cx.notification() == Some(Notification::After(Operation::Stop));
        if (new.needs_new_floor(&old) || has_peer_stopped) && !is_seeded("keeps-the-floor") {
            record.floor = self.history()?;
        }
        new.put_in(record);
        if *record != old_record {
            self.attributes.write_record(record)?;
        }
        if new.required < old.required || self.is_recheck_due() {
            self.agent.wait_for_replicas(self.cx, new.required)?;
        }
        Ok(describe(&new, &replicas, obstacle))
    }

    /// For an agent that has become asynchronous while it leads.
    pub fn end_guarantee(&self, record: &mut Record) -> Result {
        self.attributes.ensure_not_isolated()?;
        record.witnesses = None;
        record.spare_witnesses = 0;
        self.attributes.write_record(record)?;
        self.agent.wait_for_replicas(self.cx, 0)
    }

    fn ensure_may_weaken(&self) -> Result {
        if !self.cx.has_fencing()? {
            return Err(Error::attempt("the cluster has no fencing"));
        }
        self.attributes.ensure_not_isolated()
    }

    /// A peer whose stop has failed is in no notify list, but still has its link.
    fn survey_replicas(&self, term: u64, old: &Guarantee) -> Result<Replicas> {
        let peers = self.peers()?;
        let attributes = self.attributes;
        let links = parallel::map(&peers, |peer| attributes.private(peer, LINK));

        let mut saved = self.saved.borrow_mut();
        let mut present: BTreeSet<String> = saved.running_peers.iter().cloned().collect();
        if saved.peers.is_none() {
            // No notify list has said who is gone.
            present.extend(old.witnesses.iter().cloned());
        }
        let mut receiving = 0;
        for (peer, link) in peers.into_iter().zip(links) {
            let Some(link) = link? else {
                continue;
            };
            if is_of_term(&link, term) && find_field(&link, "receiving") == Some("true") {
                receiving += 1;
            }
            present.insert(peer);
        }

        if receiving < old.required {
            saved.short_since_ms.get_or_insert_with(now_ms);
        } else {
            saved.short_since_ms = None;
        }
        let short_for_ms = saved.short_since_ms.map_or(0, elapsed_ms);
        Ok(Replicas {
            present,
            receiving,
            is_shortage_lasting: short_for_ms >= SHORTAGE_GRACE_MS,
        })
    }
}

fn describe(guarantee: &Guarantee, replicas: &Replicas, obstacle: Option<Error>) -> Option<String> {
    if guarantee.required == 0 {
        return Some("no replica confirms its writes, so none can take over".into());
    }
    let available = if replicas.is_shortage_lasting {
        replicas.receiving
    } else {
        replicas.present.len()
    };
    if available >= guarantee.required {
        return None;
    }
    Some(match obstacle {
        Some(obstacle) => format!("its writes wait for replicas, since {obstacle}"),
        None => "its writes wait for replicas".into(),
    })
}
