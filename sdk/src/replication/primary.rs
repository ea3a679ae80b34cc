//! The primary's part: putting its promotion on record, keeping that up to date, and stepping down.

use super::ballot::{add_copy_holders, copy_holders};
use super::guarantee::Guarantee;
use super::instance::Instance;
use super::lineage::Sample;
use super::saved_state::{Mode, now_ms};
use super::{History, Record, Replicated};
use crate::election::{LogPosition, VERSION};
use crate::{Error, Result};

impl<A: Replicated> Instance<'_, A> {
    /// Puts a promotion on record, and then leads, in a generation that neither this node nor a
    /// peer has had.
    pub fn begin_term(
        &self,
        position: &History,
        last: Option<&Record>,
        peer_positions: &[&History],
    ) -> Result<Record> {
        let mut highest = position
            .timeline()
            .max(last.map_or(0, |last| last.timeline));
        for peer_position in peer_positions {
            highest = highest.max(peer_position.timeline());
        }
        let Some(generation) = highest.checked_add(1) else {
            return Err(Error::attempt("no generation is left"));
        };
        let mut holders = last.map(copy_holders).unwrap_or_default();
        holders.extend_from_slice(&self.saved.borrow().active_peers);
        let mut record = Record::new_after(last, self.cx.node(), 0, generation, position.clone());
        add_copy_holders(&mut record, &holders);
        if self.is_synchronous() {
            let followers = peer_positions.iter().filter(|peer| position.contains(peer));
            self.begin_guarantee(&mut record, followers.count())?;
        }
        if let Some(guarantee) = Guarantee::from_record(&record) {
            self.agent.wait_for_replicas(self.cx, guarantee.required)?;
            // A service that already leads has gone on meanwhile.
            record.floor = self.history()?;
        }

        self.attributes.write_record(&record)?;
        self.saved.borrow_mut().has_followed = false;
        self.enter_generation(generation, position)?;
        self.agent.lead(self.cx, generation)?;
        Ok(record)
    }

    /// Tells the replicas that they may follow this node.
    pub fn announce(&self, record: &Record) -> Result {
        self.set_mode(Mode::Leading);
        let term = record.term;
        if !record.fork.has_origins() {
            let announcement = format!("version={VERSION} term={term}");
            return self
                .attributes
                .set_primary_announcement(Some(&announcement));
        }
        let history = self.history()?;
        let mut saved = self.saved.borrow_mut();
        let sample = Sample {
            term,
            serial: saved.sample.as_ref().map_or(0, |last| last.serial + 1),
            history,
        };
        let announcement = saved.sample.insert(sample).to_announcement();
        self.attributes
            .set_primary_announcement(Some(&announcement))
    }

    /// Whether its replicas depend on what it does in every monitor.
    pub fn is_refreshed_in_each_monitor(&self) -> bool {
        self.is_synchronous() || self.saved.borrow().sample.is_some()
    }

    /// Makes sure that the record names this node and every peer that runs, and announces it again.
    /// Returns what the operator should know.
    pub fn refresh_record(&self) -> Result<Option<String>> {
        let mut record = match self.attributes.read_record::<History>()? {
            Some(record) if record.node == self.cx.node() && record.end.is_none() => record,
            // Something else has promoted it, such as the agent that this one replaces.
            last => self.begin_term(&self.history()?, last.as_ref(), &[])?,
        };
        let old_holders = copy_holders(&record);
        add_copy_holders(&mut record, &self.saved.borrow().active_peers);
        if copy_holders(&record) != old_holders {
            self.attributes.write_record(&record)?;
        }
        self.announce(&record)?;

        let mut problem = None;
        if self.is_synchronous() {
            problem = self.update_guarantee(&mut record)?;
        } else if record.witnesses.is_some() {
            self.end_guarantee(&mut record)?;
        }
        Ok(problem)
    }

    /// The upkeep in the primary's monitor. Returns what the operator should know.
    pub fn recheck_primary(&self) -> Result<Option<String>> {
        if !self.is_recheck_due() && !self.is_refreshed_in_each_monitor() {
            return Ok(None);
        }
        let problem = self.refresh_record()?;
        if self.is_recheck_due() {
            // An override that was not needed must not decide some later election.
            self.attributes.revoke_overrides()?;
            self.saved.borrow_mut().checked_at_ms = now_ms();
        }
        Ok(problem)
    }

    pub fn demote(&self) -> Result {
        self.agent.follow(self.cx, None)?;
        self.set_mode(Mode::Idle);
        self.saved.borrow_mut().sample = None;
        // A replica that finds no primary must already find how far to wait for its last writes.
        self.cx.warn_on_error(self.record_end_of_writes());
        self.cx
            .warn_on_error(self.attributes.set_primary_announcement(None));
        Ok(())
    }

    /// This node may be absent from the next election, so the record has to say how far it got.
    fn record_end_of_writes(&self) -> Result {
        let mut record = match self.attributes.read_record::<History>()? {
            Some(record) if record.node == self.cx.node() => record,
            _ => return Ok(()),
        };
        let end = self.history()?;
        if record.end.is_none() && end.timeline() == record.timeline {
            record.end = Some(end);
            self.attributes.write_record(&record)?;
        }
        Ok(())
    }
}
