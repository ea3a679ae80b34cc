//! Gathering the peers' reports, and holding the election on them.

use super::ballot::{CopyBallot, CopyReport, copy_holders};
use super::instance::Instance;
use super::{History, Record, Replicated};
use crate::election::{Refusal, Verdict, VoteCount};
use crate::{Result, Scope};

impl<A: Replicated> Instance<'_, A> {
    pub fn hold_election(
        &self,
        position: History,
        record: Option<Record>,
        peers: &[String],
    ) -> Result<VoteCount<History>> {
        let term = record.as_ref().map_or(0, |record| record.term);
        let mut has_followed = self.has_followed();
        let mut reports = Vec::new();
        let mut forgetful = Vec::new();
        if !self.is_intact(record.as_ref())? {
            forgetful.push(self.cx.node().to_owned());
        }
        for (node, copy) in self
            .attributes
            .read_reports(peers, |text| CopyReport::parse(text, term))?
        {
            has_followed |= copy.has_followed;
            if !copy.is_intact && is_witness(record.as_ref(), &node) {
                forgetful.push(node.clone());
            }
            reports.push((node, copy.report));
        }
        let holders = match &record {
            Some(record) => self.recorded_holders(record)?,
            None => self.possible_first_holders(reports.len())?,
        };
        let ballot = CopyBallot {
            node: self.cx.node(),
            position,
            reports: &reports,
            record: record.as_ref(),
            holders: &holders,
            has_followed,
            forgetful: &forgetful,
            can_catch_up: A::FOLLOWS_REPLICAS,
        };
        let verdict = match self.veto() {
            Some(reason) => Verdict::Refuse(Refusal::new(reason)),
            None => ballot.decide(),
        };
        let verdict = verdict.or_forced(|| self.attributes.is_forced())?;
        Ok(VoteCount {
            record,
            reports,
            verdict,
        })
    }

    /// Whether this copy is sure to hold every write that it has confirmed to the last primary. A
    /// restart may have dropped those that it had yet to apply.
    pub fn is_intact(&self, record: Option<&Record>) -> Result<bool> {
        let Some(record) = record.filter(|_| is_witness(record, self.cx.node())) else {
            return Ok(true);
        };
        let has_run_since = self.saved.borrow().joined_term == Some(record.term);
        Ok(has_run_since || self.label()?.generation < record.timeline)
    }

    /// The peers that have run the service, and are still part of the cluster.
    fn recorded_holders(&self, record: &Record) -> Result<Vec<String>> {
        let mut peers = self.peers()?;
        let mut holders = copy_holders(record);
        // Without the notify lists, a node that is away cannot be told from one that was removed.
        if self.saved.borrow().peers.is_none() {
            holders.retain(|node| node != self.cx.node());
            return Ok(holders);
        }
        peers.retain(|peer| holders.contains(peer));
        Ok(peers)
    }

    /// The peers that may hold a copy, before any promotion is on record.
    fn possible_first_holders(&self, report_count: usize) -> Result<Vec<String>> {
        let peers = self.peers()?;
        let has_heard_all = self
            .cx
            .clone_facts()
            .is_none_or(|clone| report_count + 1 >= clone.max as usize);
        if has_heard_all {
            return Ok(Vec::new());
        }
        // The node with the real data may be the one on which the service did not start.
        let active = self.saved.borrow().active_peers.clone();
        let mut tried_to_start = active.clone();
        for peer in &peers {
            if !active.contains(peer) && self.has_failed_to_start(peer)? {
                tried_to_start.push(peer.clone());
            }
        }
        self.attributes.expected_peers(peers, &tried_to_start)
    }

    fn has_failed_to_start(&self, peer: &str) -> Result<bool> {
        let name = format!("fail-count-{}#start_0", self.cx.instance());
        Ok(self
            .cx
            .read_exactly_at(Scope::Transient(peer), &name)?
            .is_some())
    }
}

/// Whether the node is a replica that may have confirmed writes to the last primary.
fn is_witness(record: Option<&Record>, node: &str) -> bool {
    record.is_some_and(|record| {
        let mut witnesses = record.witnesses.iter().flatten();
        record.node != node && witnesses.any(|witness| witness == node)
    })
}
