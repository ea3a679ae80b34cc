//! A simulated node as the agent sees it. Time passes, and faults strike, between any two questions
//! or actions.

use std::cell::{RefCell, RefMut};

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::decide::sync_names;
use ocfkit_pg_core::model::{
    Announcement, ArchiveBacklog, ArchiveNews, ConfigCheck, DataDirectory, DataExtent,
    DataPosition, FailureKind, FreeSpace, Leftovers, Memo, NoAnswer, Policy, PositionReport,
    Primary, PromotionRecord, Quorum, Recovery, RepairKind, RepairState, Replay, Replica, Sender,
    ServerState, Slot, StoredData, TimelineHistory, WalFile, WalPoint,
};
use ocfkit_pg_core::node::Gather;

use crate::machine::{Machine, Process, RepairJob, Shutdown};
use crate::names::{node_index, node_name};
use crate::oracle::ONE_USER;
use crate::world::World;

const SYSTEM: u64 = 7;

/// One call of the agent on a simulated node.
pub struct SimulatedNode<'a> {
    pub world: &'a RefCell<World>,
    pub node: usize,
    pub deadline: u64,
}

impl SimulatedNode<'_> {
    pub fn machine(&self) -> RefMut<'_, Machine> {
        RefMut::map(self.world.borrow_mut(), |world| {
            &mut world.machines[self.node]
        })
    }

    pub fn is_killed(&self) -> bool {
        let is_late = self.now() > self.deadline;
        let machine = self.machine();
        machine.is_off || machine.is_timed_out || is_late
    }

    /// The world after the time that a command takes.
    pub fn run_command(&self) -> Result<RefMut<'_, World>> {
        if !self.is_killed() {
            let mut world = self.world.borrow_mut();
            let millis = world.random.u64(5..60);
            world.advance(millis);
        }
        if self.is_killed() {
            Err(Error::attempt("killed"))
        } else {
            Ok(self.world.borrow_mut())
        }
    }

    /// The same for one of Pacemaker's tools, which can fail.
    pub fn run_cluster_tool(&self) -> Result<RefMut<'_, World>> {
        let world = self.run_command()?;
        let machine = &world.machines[self.node];
        if machine.is_cut_off || world.now < machine.tools_fail_until {
            Err(Error::attempt("no cluster"))
        } else {
            Ok(world)
        }
    }

    /// The same for a command that needs the data directory to itself.
    pub fn claim_data_directory(&self) -> Result<RefMut<'_, World>> {
        let mut world = self.run_command()?;
        let machine = &world.machines[self.node];
        if !matches!(machine.process, Process::Down | Process::Crashed) || machine.job.is_some() {
            world.oracle.fail(ONE_USER, format!("on n{}", self.node));
        }
        Ok(world)
    }

    pub fn on_server(&self, change: impl FnOnce(&mut Machine)) -> Result {
        let machine = &mut self.run_command()?.machines[self.node];
        let is_up = !matches!(machine.process, Process::Down | Process::Crashed);
        if !is_up {
            return Err(Error::attempt("the server is not running"));
        }
        change(machine);
        Ok(())
    }

    fn primary(&self, world: &World) -> Primary {
        let machine = &world.machines[self.node];
        let sender = |(node, peer): (usize, &Machine)| {
            let stream = peer.stream.filter(|stream| stream.is_live_from(self.node));
            let is_copy = peer.job.as_ref().is_some_and(|job| {
                job.source == self.node && job.kind == RepairKind::Copy && !job.is_done
            });
            (stream.is_some() || is_copy).then(|| Sender {
                name: node_name(node),
                is_streaming: !is_copy,
                is_copy,
                may_acknowledge: !is_copy
                    && machine
                        .names
                        .as_ref()
                        .is_some_and(|names| names.contains(&node)),
                flushed: stream.map_or(0, |stream| stream.flushed as u64),
            })
        };
        let quorum = |nodes: &Vec<usize>| Quorum {
            count: machine.required,
            nodes: nodes.iter().copied().map(node_name).collect(),
        };
        let slot = |node: usize| Slot {
            name: sync_names::slot_name(&node_name(node)),
            ..Slot::default()
        };
        Primary {
            point: machine.end(),
            senders: world
                .machines
                .iter()
                .enumerate()
                .filter_map(sender)
                .collect(),
            slots: (0..world.machines.len()).map(slot).collect(),
            synchronous_names: machine
                .names
                .as_ref()
                .map(|names| sync_names::format_setting(&quorum(names)))
                .unwrap_or_default(),
            synchronous_commit: "on".into(),
            archives: true,
            ..Primary::default()
        }
    }
}

impl Gather for SimulatedNode<'_> {
    fn policy(&self) -> Policy {
        Policy {
            node: node_name(self.node),
            ..self.world.borrow().policy.clone()
        }
    }

    fn now(&self) -> u64 {
        self.world.borrow().now
    }

    fn memo(&self) -> Memo {
        self.machine().memo.clone()
    }

    fn server(&self) -> ServerState {
        let Ok(mut world) = self.run_command() else {
            return ServerState::Unresponsive(NoAnswer::Hung);
        };
        let machine = &world.machines[self.node];
        match machine.process {
            Process::Down => ServerState::Down(Leftovers::Nothing),
            Process::Crashed => ServerState::Down(Leftovers::PidFile),
            Process::Stopping => ServerState::Stopping,
            Process::Recovering { .. } => ServerState::Recovering(Recovery::default()),
            Process::Primary => {
                let primary = self.primary(&world);
                let followers = world.followers(self.node);
                let world = &mut *world;
                world.oracle.on_followers(&followers, &world.policy);
                ServerState::Primary(primary)
            }
            Process::Standby => ServerState::Standby(Replica {
                lag: machine.stream.map(|_| 0),
                replayed: machine.replayed as u64,
                received: machine.has_received.then_some(machine.wal.len() as u64),
                has_source: machine.source.is_some(),
                has_receiver: machine.stream.is_some(),
                replay: if world.now < machine.query_until {
                    Replay::Blocked
                } else if machine.replayed < machine.wal.len() || machine.stream.is_some() {
                    Replay::Working
                } else {
                    Replay::Idle
                },
                archives: true,
                ..Replica::default()
            }),
        }
    }

    fn may_write(&self) -> bool {
        !self.machine().has_standby_signal
    }

    fn data_directory(&self) -> Result<DataDirectory> {
        let machine = &self.run_command()?.machines[self.node];
        if machine.wal.is_empty() {
            return Ok(DataDirectory::Unusable);
        }
        Ok(DataDirectory::Whole(StoredData {
            system: SYSTEM,
            checkpoint: WalPoint {
                lsn: machine.end().lsn - 1,
                ..machine.end()
            },
            is_shut_down: machine.shutdown != Shutdown::Unclean,
            was_primary: machine.shutdown == Shutdown::AsPrimary,
            is_backup: machine.is_backup,
            ..StoredData::default()
        }))
    }

    fn position(&self, server: &ServerState, reads_wal: bool) -> Result<DataPosition> {
        let machine = &self.run_command()?.machines[self.node];
        let bounded = if reads_wal {
            DataExtent::AtMost(machine.end())
        } else {
            DataExtent::Unknown
        };
        let (lsn, reach) = match server {
            ServerState::Recovering(_) => (1, bounded),
            ServerState::Down(_) if !machine.wal.is_empty() => (1, bounded),
            _ if !machine.is_open() => return Err(Error::attempt("the server is not running")),
            ServerState::Standby(replica) if replica.has_source || replica.has_receiver => {
                (replica.replayed, DataExtent::Unknown)
            }
            ServerState::Standby(replica)
                if replica.replay == Replay::Idle || replica.received.is_some() =>
            {
                (replica.replayed, DataExtent::At(machine.end()))
            }
            ServerState::Standby(replica) => (replica.replayed, bounded),
            ServerState::Primary(primary) => (primary.point.lsn, DataExtent::Unknown),
            _ => unreachable!(),
        };
        let point = machine.point(lsn as usize);
        let history = machine.history(lsn as usize);
        let is_incomplete = machine.end() < machine.required_position;
        Ok(DataPosition {
            is_incomplete,
            system: SYSTEM,
            is_fresh: false,
            point,
            reach,
            history,
            has_archive: false,
            wal_dir: None,
        })
    }

    fn last_commit(&self) -> Option<WalPoint> {
        let machine = &self.run_command().ok()?.machines[self.node];
        (!machine.wal.is_empty()).then(|| machine.end())
    }

    fn free_space(&self) -> FreeSpace {
        let now = self.now();
        if now < self.machine().full_until {
            FreeSpace::Full
        } else {
            FreeSpace::Enough
        }
    }

    fn check_config(&self, last: &ConfigCheck) -> Result<ConfigCheck> {
        Ok(last.clone())
    }

    fn complaint(&self) -> Option<String> {
        None
    }

    fn repair(&self) -> Option<RepairState> {
        self.machine().job.as_ref().map(|job| match job {
            RepairJob { is_done: true, .. } => RepairState::Done,
            RepairJob {
                has_failed: false, ..
            } => RepairState::Running(String::new()),
            _ => RepairState::Failed(FailureKind::Transient, String::new()),
        })
    }

    fn oldest_wal(&self) -> Option<u64> {
        Some(self.machine().oldest as u64)
    }

    fn backlog(&self) -> ArchiveBacklog {
        self.machine().backlog()
    }

    fn finished_wal(&self, history: &TimelineHistory) -> Vec<WalFile> {
        self.machine().finished_wal(history)
    }

    fn archive_news(&self) -> Result<Option<ArchiveNews>> {
        Ok(self.run_cluster_tool()?.machines[self.node]
            .archive_news
            .as_deref()
            .and_then(ArchiveNews::parse))
    }

    fn free_timeline(&self, taken: u32) -> u32 {
        taken + 1
    }

    fn is_writable(&self, node: &str) -> bool {
        self.world.borrow().machines[node_index(node)].process == Process::Primary
    }

    fn history(&self, record: &PromotionRecord) -> Option<TimelineHistory> {
        let world = self.run_command().ok()?;
        let source = node_index(&record.node);
        let machine = &world.machines[source];
        let is_known = world.are_linked(self.node, source)
            && machine.is_open()
            && machine.end().timeline == record.timeline;
        is_known.then(|| machine.history(machine.wal.len()))
    }

    fn peers(&self) -> Vec<String> {
        (0..self.world.borrow().machines.len())
            .filter(|node| *node != self.node)
            .map(node_name)
            .collect()
    }

    fn expected_peers(&self) -> Result<Vec<String>> {
        Ok(self.peers())
    }

    fn member_count(&self) -> Result<usize> {
        Ok(self
            .run_cluster_tool()?
            .machines
            .iter()
            .filter(|machine| machine.is_reachable())
            .count())
    }

    fn has_fencing(&self) -> Result<bool> {
        Ok(true)
    }

    fn departed_peers(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn copy_request(&self) -> Result<Option<String>> {
        Ok(self.run_cluster_tool()?.machines[self.node]
            .copy_request
            .clone())
    }

    fn record(&self) -> Result<Option<PromotionRecord>> {
        let own = self.machine().own_record.clone();
        let text = if own.is_some() {
            own
        } else {
            self.run_cluster_tool()?.record.clone()
        };
        Ok(text.map(|text| PromotionRecord::parse(&text).unwrap()))
    }

    fn announcement(&self, record: &PromotionRecord) -> Result<Option<Announcement>> {
        Ok(self.run_cluster_tool()?.machines[node_index(&record.node)]
            .lead
            .as_deref()
            .and_then(|text| Announcement::parse(text, record.term)))
    }

    fn reports(&self, nodes: &[String], term: u64) -> Result<Vec<(String, PositionReport)>> {
        let world = self.run_cluster_tool()?;
        let report = |node: &String| {
            PositionReport::parse(world.machines[node_index(node)].report.as_deref()?, term)
        };
        Ok(nodes
            .iter()
            .filter_map(|node| Some((node.clone(), report(node)?)))
            .collect())
    }

    fn score(&self, node: &str) -> Option<u32> {
        match self.run_cluster_tool().ok()?.machines[node_index(node)].score? {
            ocf_sdk::Score::Preference(score) => Some(score),
            _ => None,
        }
    }

    fn is_forced(&self) -> Result<bool> {
        Ok(false)
    }
}
