//! The primary's part: putting its promotion on record, keeping that up to date, and stepping down.

use super::ballot::{add_copy_holders, copy_holders};
use super::instance::Instance;
use super::saved_state::{Mode, now_ms};
use super::{Position, Replicated};
use crate::election::{LogPosition, PromotionRecord, VERSION};
use crate::{Error, Result};

impl<A: Replicated> Instance<'_, A> {
    /// Puts a promotion on record, and then leads, in a generation that neither this node nor a
    /// peer has had.
    pub fn begin_term(
        &self,
        position: Position,
        last: Option<&PromotionRecord<Position>>,
        highest_peer_generation: u32,
    ) -> Result<PromotionRecord<Position>> {
        let recorded_generation = last.map_or(0, |last| last.timeline);
        let highest = highest_peer_generation
            .max(position.timeline())
            .max(recorded_generation);
        let Some(generation) = highest.checked_add(1) else {
            return Err(Error::attempt("no generation is left"));
        };
        let mut holders = last.map(copy_holders).unwrap_or_default();
        holders.extend_from_slice(&self.saved.borrow().active_peers);
        let mut record = PromotionRecord::new_after(last, self.cx.node(), 0, generation, position);
        add_copy_holders(&mut record, &holders);

        self.attributes.write_record(&record)?;
        self.saved.borrow_mut().has_followed = false;
        self.agent.lead(self.cx, generation)?;
        Ok(record)
    }

    /// Tells the replicas that they may follow this node.
    pub fn announce(&self, term: u64) -> Result {
        self.set_mode(Mode::Leading);
        let announcement = format!("version={VERSION} term={term}");
        self.attributes
            .set_primary_announcement(Some(&announcement))
    }

    /// Makes sure that the record names this node and every peer that runs, and announces it again.
    pub fn refresh_record(&self) -> Result {
        let record = match self.attributes.read_record::<Position>()? {
            Some(record) if record.node == self.cx.node() && record.end.is_none() => record,
            // Something else has promoted it, such as the agent that this one replaces.
            last => self.begin_term(self.agent.position(self.cx)?, last.as_ref(), 0)?,
        };
        let mut updated = record.clone();
        add_copy_holders(&mut updated, &self.saved.borrow().active_peers);
        if updated != record {
            self.attributes.write_record(&updated)?;
        }
        self.announce(record.term)?;
        self.saved.borrow_mut().checked_at_ms = now_ms();
        Ok(())
    }

    pub fn demote(&self) -> Result {
        self.agent.follow(self.cx, None)?;
        self.set_mode(Mode::Idle);
        // A replica that finds no primary must already find how far to wait for its last writes.
        self.cx.warn_on_error(self.record_end_of_writes());
        self.cx
            .warn_on_error(self.attributes.set_primary_announcement(None));
        Ok(())
    }

    /// This node may be absent from the next election, so the record has to say how far it got.
    fn record_end_of_writes(&self) -> Result {
        let mut record = match self.attributes.read_record()? {
            Some(record) if record.node == self.cx.node() => record,
            _ => return Ok(()),
        };
        let end = self.agent.position(self.cx)?;
        if record.end.is_none() && end.timeline() == record.timeline {
            record.end = Some(end);
            self.attributes.write_record(&record)?;
        }
        Ok(())
    }
}
