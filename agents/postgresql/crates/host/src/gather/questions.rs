//! The real node's answers to the questions of the procedures.

use ocf_sdk::Result;
use ocf_sdk::election::ElectionAttributes;
use ocfkit_pg_core::model::{
    Announcement, ArchiveBacklog, ArchiveNews, ConfigCheck, DataDirectory, DataPosition, FreeSpace,
    Memo, Policy, PositionReport, PromotionRecord, RepairState, ServerState, TimelineHistory,
    WalFile, WalPoint,
};
use ocfkit_pg_core::node::Gather;
use rustix::time::{ClockId, clock_gettime};

use super::{archive, data_directory, log, mistakes, mounts, notes, policy, server, source, wal};
use crate::local_node::LocalNode;
use crate::messages::Message;

impl Gather for LocalNode<'_> {
    fn policy(&self) -> Policy {
        policy::read(*self)
    }

    fn now(&self) -> u64 {
        let time = clock_gettime(ClockId::Monotonic);
        (time.tv_sec * 1000 + time.tv_nsec / 1_000_000).unsigned_abs()
    }

    fn memo(&self) -> Memo {
        notes::memo(*self)
    }

    fn server(&self) -> ServerState {
        server::server(*self)
    }

    fn may_write(&self) -> bool {
        !self.data_dir().join("standby.signal").exists()
    }

    fn data_directory(&self) -> Result<DataDirectory> {
        data_directory::read(*self)
    }

    fn position(&self, server: &ServerState, reads_wal: bool) -> Result<DataPosition> {
        wal::position(*self, server, reads_wal)
    }

    fn last_commit(&self) -> Option<WalPoint> {
        wal::last_commit(*self)
    }

    fn free_space(&self) -> FreeSpace {
        mounts::free_space(*self)
    }

    fn check_config(&self, last: &ConfigCheck) -> Result<ConfigCheck> {
        mistakes::check_config(*self, last)
    }

    fn complaint(&self) -> Option<String> {
        log::complaint(*self)
    }

    fn repair(&self) -> Option<RepairState> {
        notes::repair(*self)
    }

    fn oldest_wal(&self) -> Option<u64> {
        wal::oldest(*self)
    }

    fn backlog(&self) -> ArchiveBacklog {
        archive::backlog(*self)
    }

    fn finished_wal(&self, history: &TimelineHistory) -> Vec<WalFile> {
        archive::finished_wal(*self, history)
    }

    fn free_timeline(&self, taken: u32) -> u32 {
        wal::free_timeline(*self, taken)
    }

    fn is_writable(&self, node: &str) -> bool {
        source::is_writable(*self, node).unwrap_or(false)
    }

    fn history(&self, record: &PromotionRecord) -> Option<TimelineHistory> {
        source::history(*self, record)
    }

    fn peers(&self) -> Vec<String> {
        let all = self
            .memo()
            .peers
            .or_else(|| self.cx.online_nodes().ok())
            .unwrap_or_default();
        all.into_iter()
            .filter(|node| node != self.cx.node())
            .collect()
    }

    fn expected_peers(&self) -> Result<Vec<String>> {
        ElectionAttributes(self.cx).expected_peers(self.peers(), &self.memo().active_peers)
    }

    fn member_count(&self) -> Result<usize> {
        Ok(self.cx.online_nodes()?.len())
    }

    fn has_fencing(&self) -> Result<bool> {
        self.cx.has_fencing()
    }

    fn departed_peers(&self) -> Result<Vec<String>> {
        let nodes = self.cx.all_nodes()?;
        Ok(self
            .peers()
            .into_iter()
            .filter(|peer| !nodes.contains(peer))
            .collect())
    }

    fn record(&self) -> Result<Option<PromotionRecord>> {
        ElectionAttributes(self.cx).read_record()
    }

    fn announcement(&self, record: &PromotionRecord) -> Result<Option<Announcement>> {
        Ok(ElectionAttributes(self.cx)
            .primary_announcement(&record.node)?
            .and_then(|text| Announcement::parse(&text, record.term)))
    }

    fn reports(&self, nodes: &[String], term: u64) -> Result<Vec<(String, PositionReport)>> {
        ElectionAttributes(self.cx).read_reports(nodes, |text| PositionReport::parse(text, term))
    }

    fn score(&self, node: &str) -> Option<u32> {
        ElectionAttributes(self.cx).score(node).ok()?
    }

    fn archive_news(&self) -> Result<Option<ArchiveNews>> {
        Ok(Message::ArchiveProgress
            .read(self.cx)?
            .and_then(|text| ArchiveNews::parse(&text)))
    }

    fn is_forced(&self) -> Result<bool> {
        ElectionAttributes(self.cx).is_forced()
    }

    fn copy_request(&self) -> Result<Option<String>> {
        Message::CopyRequest.read(self.cx)
    }
}
