//! Finding out about the real node. Nothing here changes the server or the cluster.

pub mod archive;
pub mod config;
pub mod control;
pub mod log;
pub mod mistakes;
pub mod mounts;
pub mod notes;
pub mod processes;
pub mod rollback;
mod server;
pub mod setup;
pub mod source;
pub mod survey;
pub mod wal;

use std::collections::BTreeSet;

use ocf_sdk::Result;
use ocf_sdk::election::ElectionAttributes;
use rustix::time::{ClockId, clock_gettime};
pub use server::steady_server;

use crate::Replication;
use crate::model::{
    ArchiveNews, Backlog, Disk, History, Lead, Memo, Place, Point, Policy, Proofreading, Record,
    Repair, Report, Room, Server, WalFile,
};
use crate::node::Gather;
use crate::site::Site;

impl Gather for Site<'_> {
    fn policy(&self) -> Policy {
        let parameters = self.parameters;
        let nodes = |names: &[String]| {
            let names = names
                .iter()
                .flat_map(|name| name.split(','))
                .filter(|name| !name.is_empty());
            names
                .map(String::from)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect()
        };
        let instances = self.cx.clone_facts().map(|clone| clone.max as usize);
        // A monitor keeps the size that the clone had when it began, so the memo tells of nodes that were added.
        let is_alone =
            || instances == Some(1) && self.memo().peers.is_none_or(|peers| peers.is_empty());
        let (is_sync, falls_back) = match parameters.replication {
            Some(mode) => (
                mode == Replication::Sync,
                parameters.sync_fallback.unwrap_or(false),
            ),
            None if is_alone() => (false, false),
            None => (true, parameters.sync_fallback.unwrap_or(true)),
        };
        let policy = Policy {
            node: self.cx.node().into(),
            is_sync,
            sync_standbys: parameters.sync_standbys.into(),
            falls_back,
            never_sync: nodes(&parameters.never_sync),
            never_promote: nodes(&parameters.never_promote),
            may_copy: parameters.auto_clone,
            has_clone_command: parameters.clone_command.is_some(),
            max_lag: parameters.maxlag,
            mistake: None,
        };
        policy.fitted(instances)
    }

    fn now(&self) -> u64 {
        let time = clock_gettime(ClockId::Monotonic);
        (time.tv_sec * 1000 + time.tv_nsec / 1_000_000).unsigned_abs()
    }

    fn memo(&self) -> Memo {
        notes::memo(*self)
    }

    fn server(&self) -> Server {
        server::server(*self)
    }

    fn may_write(&self) -> bool {
        !self.data().join("standby.signal").exists()
    }

    fn disk(&self) -> Result<Disk> {
        control::disk(*self)
    }

    fn place(&self, server: &Server, reads_wal: bool) -> Result<Place> {
        wal::place(*self, server, reads_wal)
    }

    fn last_commit(&self) -> Option<Point> {
        wal::last_commit(*self)
    }

    fn room(&self) -> Room {
        mounts::room(*self)
    }

    fn proofread(&self, last: &Proofreading) -> Result<Proofreading> {
        mistakes::proofread(*self, last)
    }

    fn complaint(&self) -> Option<String> {
        log::complaint(*self)
    }

    fn repair(&self) -> Option<Repair> {
        notes::repair(*self)
    }

    fn oldest_wal(&self) -> Option<u64> {
        wal::oldest(*self)
    }

    fn backlog(&self) -> Backlog {
        archive::backlog(*self)
    }

    fn finished_wal(&self, way: &History) -> Vec<WalFile> {
        archive::finished_wal(*self, way)
    }

    fn free_timeline(&self, taken: u32) -> u32 {
        wal::free_timeline(*self, taken)
    }

    fn is_writable(&self, node: &str) -> bool {
        source::is_writable(*self, node).unwrap_or(false)
    }

    fn history(&self, record: &Record) -> Option<History> {
        source::history(*self, record)
    }

    fn peers(&self) -> Vec<String> {
        let all = self
            .memo()
            .peers
            .or_else(|| ElectionAttributes(self.cx).online().ok())
            .unwrap_or_default();
        all.into_iter()
            .filter(|node| node != self.cx.node())
            .collect()
    }

    fn expected_peers(&self) -> Result<Vec<String>> {
        ElectionAttributes(self.cx).expected(self.peers(), &self.memo().active_peers)
    }

    fn member_count(&self) -> Result<usize> {
        Ok(ElectionAttributes(self.cx).online()?.len())
    }

    fn has_fencing(&self) -> Result<bool> {
        ElectionAttributes(self.cx).has_fencing()
    }

    fn departed_peers(&self) -> Result<Vec<String>> {
        let nodes = ElectionAttributes(self.cx).nodes()?;
        Ok(self
            .peers()
            .into_iter()
            .filter(|peer| !nodes.contains(peer))
            .collect())
    }

    fn record(&self) -> Result<Option<Record>> {
        ElectionAttributes(self.cx).record()
    }

    fn lead(&self, record: &Record) -> Result<Option<Lead>> {
        Ok(ElectionAttributes(self.cx)
            .lead(&record.node)?
            .and_then(|text| Lead::parse(&text, record.term)))
    }

    fn reports(&self, nodes: &[String], term: u64) -> Result<Vec<(String, Report)>> {
        ElectionAttributes(self.cx).reports(nodes, |text| Report::parse(text, term))
    }

    fn score(&self, node: &str) -> Option<u32> {
        ElectionAttributes(self.cx).score(node).ok()?
    }

    fn archive_news(&self) -> Result<Option<ArchiveNews>> {
        Ok(ElectionAttributes(self.cx)
            .archive_news()?
            .and_then(|text| ArchiveNews::parse(&text)))
    }

    fn is_forced(&self) -> Result<bool> {
        ElectionAttributes(self.cx).is_forced()
    }

    fn copy_request(&self) -> Result<Option<String>> {
        ElectionAttributes(self.cx).copy_request()
    }
}
