//! A simulated node as the agent sees it. Time passes, and faults strike, between any two questions or actions.

use std::cell::{RefCell, RefMut};

use ocf_sdk::{Error, Result};

use super::machine::{Job, Machine, Process, Shutdown};
use super::world::{World, index, name};
use crate::decide::sync_names;
use crate::model::*;
use crate::node::{Gather, Node};

const SYSTEM: u64 = 7;

pub struct Agent<'a> {
    pub world: &'a RefCell<World>,
    pub node: usize,
    pub deadline: u64,
}

impl Agent<'_> {
    fn machine(&self) -> RefMut<'_, Machine> {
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
    fn run(&self) -> Result<RefMut<'_, World>> {
        if !self.is_killed() {
            let mut world = self.world.borrow_mut();
            let millis = world.random.u64(5..60);
            world.pass(millis);
        }
        if self.is_killed() {
            Err(Error::attempt("killed"))
        } else {
            Ok(self.world.borrow_mut())
        }
    }

    fn tool(&self) -> Result<RefMut<'_, World>> {
        let world = self.run()?;
        let machine = &world.machines[self.node];
        if machine.is_cut_off || world.now < machine.toolless_until {
            Err(Error::attempt("no cluster"))
        } else {
            Ok(world)
        }
    }

    fn with_free_data(&self) -> Result<RefMut<'_, World>> {
        let mut world = self.run()?;
        let machine = &world.machines[self.node];
        if !matches!(machine.process, Process::Down | Process::Crashed) || machine.job.is_some() {
            world
                .oracle
                .fail(super::oracle::ONE_USER, format!("on n{}", self.node));
        }
        Ok(world)
    }

    fn on_server(&self, change: impl FnOnce(&mut Machine)) -> Result {
        let machine = &mut self.run()?.machines[self.node];
        let is_up = !matches!(machine.process, Process::Down | Process::Crashed);
        is_up
            .then(|| change(machine))
            .ok_or_else(|| Error::attempt("the server is not running"))
    }

    fn primary(&self, world: &World) -> Primary {
        let machine = &world.machines[self.node];
        let sender = |(node, peer): (usize, &Machine)| {
            let stream = peer
                .stream
                .filter(|it| it.source == self.node && it.dead_since.is_none());
            let is_copy = peer.job.as_ref().is_some_and(|it| {
                it.source == self.node && it.kind == RepairKind::Copy && !it.is_done
            });
            (stream.is_some() || is_copy).then(|| Sender {
                name: name(node),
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
            nodes: nodes.iter().copied().map(name).collect(),
        };
        let slot = |node: usize| Slot {
            name: sync_names::slot(&name(node)),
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
                .map(|names| sync_names::setting(&quorum(names)))
                .unwrap_or_default(),
            synchronous_commit: "on".into(),
            archives: true,
            ..Primary::default()
        }
    }
}

impl Gather for Agent<'_> {
    fn policy(&self) -> Policy {
        Policy {
            node: name(self.node),
            ..self.world.borrow().policy.clone()
        }
    }

    fn now(&self) -> u64 {
        self.world.borrow().now
    }

    fn memo(&self) -> Memo {
        self.machine().memo.clone()
    }

    fn server(&self) -> Server {
        let Ok(mut world) = self.run() else {
            return Server::Silent(Silence::Hung);
        };
        let machine = &world.machines[self.node];
        match machine.process {
            Process::Down => Server::Down(Remains::Nothing),
            Process::Crashed => Server::Down(Remains::PidFile),
            Process::Stopping => Server::Stopping,
            Process::Recovering { .. } => Server::Recovering(Recovery::default()),
            Process::Primary => {
                let primary = self.primary(&world);
                let followers = world.followers(self.node);
                let world = &mut *world;
                world.oracle.see_followers(&followers, &world.policy);
                Server::Primary(primary)
            }
            Process::Standby => Server::Standby(Replica {
                lag: machine.stream.map(|_| 0),
                replayed: machine.replayed as u64,
                received: machine.has_received.then_some(machine.wal.len() as u64),
                has_source: machine.source.is_some(),
                has_receiver: machine.stream.is_some(),
                replay: match () {
                    () if world.now < machine.query_until => Replay::Blocked,
                    () if machine.replayed < machine.wal.len() || machine.stream.is_some() => {
                        Replay::Working
                    }
                    () => Replay::Idle,
                },
                archives: true,
                ..Replica::default()
            }),
        }
    }

    fn may_write(&self) -> bool {
        !self.machine().has_standby_signal
    }

    fn disk(&self) -> Result<Disk> {
        let machine = &self.run()?.machines[self.node];
        if machine.wal.is_empty() {
            return Ok(Disk::Unusable);
        }
        Ok(Disk::Whole(Stored {
            system: SYSTEM,
            checkpoint: Point {
                lsn: machine.end().lsn - 1,
                ..machine.end()
            },
            is_shut_down: machine.shutdown != Shutdown::Unclean,
            was_primary: machine.shutdown == Shutdown::AsPrimary,
            is_backup: machine.is_backup,
            ..Stored::default()
        }))
    }

    fn place(&self, server: &Server, reads_wal: bool) -> Result<Place> {
        let machine = &self.run()?.machines[self.node];
        let bounded = if reads_wal {
            Reach::AtMost(machine.end())
        } else {
            Reach::Unknown
        };
        let (lsn, reach) = match server {
            Server::Recovering(_) => (1, bounded),
            Server::Down(_) if !machine.wal.is_empty() => (1, bounded),
            _ if !machine.is_open() => return Err(Error::attempt("the server is not running")),
            Server::Standby(replica) if replica.has_source || replica.has_receiver => {
                (replica.replayed, Reach::Unknown)
            }
            Server::Standby(it) if it.replay == Replay::Idle || it.received.is_some() => {
                (it.replayed, Reach::At(machine.end()))
            }
            Server::Standby(replica) => (replica.replayed, bounded),
            Server::Primary(primary) => (primary.point.lsn, Reach::Unknown),
            _ => unreachable!(),
        };
        let point = machine.point(lsn as usize);
        let history = machine.history(lsn as usize);
        let is_incomplete = machine.end() < machine.debt;
        Ok(Place {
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

    fn last_commit(&self) -> Option<Point> {
        let machine = &self.run().ok()?.machines[self.node];
        (!machine.wal.is_empty()).then(|| machine.end())
    }

    fn room(&self) -> Room {
        let now = self.now();
        if now < self.machine().full_until {
            Room::Full
        } else {
            Room::Enough
        }
    }

    fn proofread(&self, last: &Proofreading) -> Result<Proofreading> {
        Ok(last.clone())
    }

    fn complaint(&self) -> Option<String> {
        None
    }

    fn repair(&self) -> Option<Repair> {
        self.machine().job.as_ref().map(|job| match job {
            Job { is_done: true, .. } => Repair::Done,
            Job {
                has_failed: false, ..
            } => Repair::Running(String::new()),
            _ => Repair::Failed(Trouble::Passing, String::new()),
        })
    }

    fn oldest_wal(&self) -> Option<u64> {
        Some(self.machine().oldest as u64)
    }

    fn backlog(&self) -> Backlog {
        self.machine().backlog()
    }

    fn finished_wal(&self, way: &History) -> Vec<WalFile> {
        self.machine().finished_wal(way)
    }

    fn archive_news(&self) -> Result<Option<ArchiveNews>> {
        Ok(self.tool()?.machines[self.node]
            .archive_news
            .as_deref()
            .and_then(ArchiveNews::parse))
    }

    fn free_timeline(&self, taken: u32) -> u32 {
        taken + 1
    }

    fn is_writable(&self, node: &str) -> bool {
        self.world.borrow().machines[index(node)].process == Process::Primary
    }

    fn history(&self, record: &Record) -> Option<History> {
        let world = self.run().ok()?;
        let source = index(&record.node);
        let machine = &world.machines[source];
        let is_known = world.are_linked(self.node, source)
            && machine.is_open()
            && machine.end().timeline == record.timeline;
        is_known.then(|| machine.history(machine.wal.len()))
    }

    fn peers(&self) -> Vec<String> {
        (0..self.world.borrow().machines.len())
            .filter(|node| *node != self.node)
            .map(name)
            .collect()
    }

    fn expected_peers(&self) -> Result<Vec<String>> {
        Ok(self.peers())
    }

    fn member_count(&self) -> Result<usize> {
        Ok(self
            .tool()?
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
        Ok(self.tool()?.machines[self.node].copy_request.clone())
    }

    fn record(&self) -> Result<Option<Record>> {
        let own = self.machine().own_record.clone();
        let text = if own.is_some() {
            own
        } else {
            self.tool()?.record.clone()
        };
        Ok(text.map(|text| Record::parse(&text).unwrap()))
    }

    fn lead(&self, record: &Record) -> Result<Option<Lead>> {
        Ok(self.tool()?.machines[index(&record.node)]
            .lead
            .as_deref()
            .and_then(|text| Lead::parse(text, record.term)))
    }

    fn reports(&self, nodes: &[String], term: u64) -> Result<Vec<(String, Report)>> {
        let world = self.tool()?;
        let report =
            |node: &String| Report::parse(world.machines[index(node)].report.as_deref()?, term);
        Ok(nodes
            .iter()
            .filter_map(|node| Some((node.clone(), report(node)?)))
            .collect())
    }

    fn score(&self, node: &str) -> Option<u32> {
        match self.tool().ok()?.machines[index(node)].score? {
            ocf_sdk::Score::Preference(score) => Some(score),
            _ => None,
        }
    }

    fn is_forced(&self) -> Result<bool> {
        Ok(false)
    }
}

fn moment(action: &Action) -> &'static str {
    match action {
        Action::WriteRecord(_) => "WriteRecord",
        Action::RequireStandbys(_) => "RequireStandbys",
        Action::Promote { .. } => "Promote",
        Action::Announce { .. } => "Announce",
        Action::Publish { .. } => "Publish",
        Action::Follow { .. } => "Follow",
        Action::Launch { .. } => "Launch",
        _ => "",
    }
}

impl Node for Agent<'_> {
    fn act(&self, action: &Action) -> Result {
        let node = self.node;
        if !self.is_killed() {
            let mut world = self.world.borrow_mut();
            world.strike(Some((node, moment(action))));
            world.trace(node, || match action {
                Action::WriteRecord(record) => format!("  WriteRecord {record}"),
                action => format!("  {action:?}"),
            });
        }
        match action {
            Action::WriteRecord(record) if self.machine().own_record.is_some() => {
                self.run()?.machines[node].own_record = Some(record.to_string());
            }
            Action::EnsureHeard => drop(self.tool()?),
            Action::WithdrawCopyRequest => self.tool()?.machines[node].copy_request = None,
            Action::WriteRecord(record) | Action::Claim(record) => {
                let world = &mut *self.tool()?;
                world
                    .oracle
                    .see_record(record, &world.machines, &world.policy);
                world.record = Some(record.to_string());
                world.remove_twins();
            }
            Action::Publish { term, report } => {
                self.tool()?.machines[node].report = Some(report.text(*term))
            }
            Action::WithdrawReport => self.tool()?.machines[node].report = None,
            Action::Announce { term, lead } => {
                self.tool()?.machines[node].lead = Some(lead.text(*term))
            }
            Action::WithdrawLead => self.tool()?.machines[node].lead = None,
            Action::Score(_, ocf_sdk::Score::Unchanged) => {}
            Action::Score(other, score) => self.tool()?.machines[index(other)].score = Some(*score),
            Action::Launch { .. } => {
                let mut world = self.with_free_data()?;
                if world.machines[node].wal.is_empty() {
                    return Err(Error::attempt("there is no data"));
                }
                if world.is_full(node) {
                    return Err(Error::attempt("there is no room"));
                }
                let now = world.now;
                let is_sync = world.policy.is_sync;
                let machine = &mut world.machines[node];
                machine.process = Process::Recovering {
                    until: machine.slow_until.max(now),
                };
                (machine.has_standby_signal, machine.source, machine.names) =
                    (true, None, is_sync.then(Vec::new));
                (machine.shutdown, machine.query_until, machine.required) =
                    (Shutdown::Unclean, 0, 1);
                machine.outbox.spool.append(&mut machine.outbox.ready);
                world.pass(400);
            }
            Action::AskToShutDown => {
                if self.machine().copy_request.is_some() {
                    self.world.borrow_mut().oracle.damage(node);
                }
                drop(self.on_server(|machine| machine.halt(Process::Stopping)));
            }
            Action::ShutDown => self.run()?.shut_down(node),
            Action::BeginRepair { kind, source } => {
                let mut world = self.with_free_data()?;
                let longest = [2000, 40_000][world.random.usize(..2)];
                let ends = world.now + world.random.u64(1000..longest);

                world.machines[node].job = Some(Job {
                    kind: *kind,
                    source: index(&source.node),
                    ends,
                    has_failed: false,
                    is_done: false,
                });
            }
            Action::EndRepair => self.run()?.machines[node].job = None,
            Action::Rest { .. } => self.on_server(|machine| machine.source = None)?,
            Action::StopReceiver => drop(self.on_server(|machine| machine.stream = None)),
            Action::Unblock => self.on_server(|machine| machine.query_until = 0)?,
            Action::Follow { node: source, .. } => {
                self.on_server(|machine| machine.source = Some(index(source)))?
            }
            Action::RequireStandbys(quorum @ Quorum { count, nodes }) => {
                let names = (*count > 0).then(|| nodes.iter().map(|it| index(it)).collect());
                self.on_server(|it| (it.names, it.required) = (names, *count))?;
                let world = &mut *self.world.borrow_mut();
                world.oracle.see_quorum(quorum, &world.policy);
            }
            Action::Promote { timeline, .. } => {
                let world = &mut *self.run()?;
                if world.machines[node].process != Process::Standby {
                    return Err(Error::attempt("the server is not running"));
                }
                world.append(node, Some(*timeline));
                let machine = &mut world.machines[node];
                (machine.process, machine.has_standby_signal, machine.stream) =
                    (Process::Primary, false, None);
                world
                    .oracle
                    .see_promotion(node, &world.machines, &world.policy);
            }
            Action::Spool(files) => self.run()?.machines[node]
                .outbox
                .spool
                .extend(files.iter().cloned()),
            Action::Unspool(files) | Action::GiveUpPushing(files) => self.run()?.machines[node]
                .outbox
                .spool
                .retain(|file| !files.contains(file)),
            Action::Push(files) => self.run()?.push(node, files),
            Action::SendArchiveNews(peers, news) => {
                let mut world = self.tool()?;
                peers
                    .iter()
                    .for_each(|peer| world.machines[index(peer)].archive_news = Some(news.text()));
            }
            _ => {}
        }
        Ok(())
    }

    fn remember(&self, memo: &Memo) -> Result {
        if self.is_killed() {
            return Err(Error::attempt("killed"));
        }
        self.machine().memo = memo.clone();
        Ok(())
    }

    fn forget(&self) {
        let _ = self.remember(&Memo::default());
    }

    fn pause(&self, waited: u64) -> bool {
        self.world.borrow_mut().pass((waited / 3).clamp(50, 1000));
        !self.is_killed() && self.now() + 200 < self.deadline
    }
}
