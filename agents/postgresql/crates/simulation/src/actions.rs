//! What each of the agent's actions does to a simulated node.

use ocf_sdk::{Error, Result};
use ocfkit_pg_core::model::{Action, Memo, PromotionRecord, Quorum, RepairKind};
use ocfkit_pg_core::node::{Gather, Node};
use ocfkit_pg_core::seeded::is_seeded;

use crate::machine::{Process, RepairJob, Shutdown};
use crate::names::node_index;
use crate::node::SimulatedNode;

/// The name by which a fault can be aimed at an action.
fn moment(action: &Action) -> &'static str {
    match action {
        Action::WriteRecord(_) => "WriteRecord",
        Action::RequireStandbys(_) => "RequireStandbys",
        Action::Promote { .. } => "Promote",
        Action::Announce { .. } => "Announce",
        Action::PublishReport { .. } => "Publish",
        Action::Follow { .. } => "Follow",
        Action::Launch { .. } => "Launch",
        _ => "",
    }
}

impl Node for SimulatedNode<'_> {
    fn act(&self, action: &Action) -> Result {
        let node = self.node;
        if !self.is_killed() {
            let mut world = self.world.borrow_mut();
            world.trigger_faults(Some((node, moment(action))));
            world.trace(node, || match action {
                Action::WriteRecord(record) => format!("  WriteRecord {record}"),
                action => format!("  {action:?}"),
            });
        }
        match action {
            Action::WriteRecord(record) if self.machine().own_record.is_some() => {
                self.run_command()?.machines[node].own_record = Some(record.to_string());
            }
            Action::EnsureHeard if is_seeded("does-not-ensure-heard") => {}
            Action::EnsureHeard => {
                self.run_cluster_tool()?;
            }
            Action::WithdrawCopyRequest => {
                self.run_cluster_tool()?.machines[node].copy_request = None
            }
            Action::WriteRecord(record) | Action::ClaimFirstPrimary(record) => {
                self.write_record(record)?
            }
            Action::PublishReport { term, report } => {
                self.run_cluster_tool()?.machines[node].report = Some(report.format_for_term(*term))
            }
            Action::WithdrawReport => self.run_cluster_tool()?.machines[node].report = None,
            Action::Announce { term, announcement } => {
                self.run_cluster_tool()?.machines[node].lead = Some(announcement.text(*term))
            }
            Action::WithdrawAnnouncement => self.run_cluster_tool()?.machines[node].lead = None,
            Action::Score(_, ocf_sdk::Score::Unchanged) => {}
            Action::Score(other, score) => {
                self.run_cluster_tool()?.machines[node_index(other)].score = Some(*score)
            }
            Action::Launch { .. } => self.launch()?,
            Action::AskToShutDown => {
                if self.machine().copy_request.is_some() {
                    self.world.borrow_mut().oracle.damage(node);
                }
                let _ = self.on_server(|machine| machine.halt(Process::Stopping));
            }
            Action::ShutDown => self.run_command()?.shut_down(node),
            Action::BeginRepair { kind, source } => self.begin_repair(*kind, source)?,
            Action::EndRepair => self.run_command()?.machines[node].job = None,
            Action::StopStreaming { .. } => self.on_server(|machine| machine.source = None)?,
            Action::StopReceiver => {
                let _ = self.on_server(|machine| machine.stream = None);
            }
            Action::UnblockReplay => self.on_server(|machine| machine.query_until = 0)?,
            Action::Follow { node: source, .. } => {
                self.on_server(|machine| machine.source = Some(node_index(source)))?
            }
            Action::RequireStandbys(quorum) => self.require_standbys(quorum)?,
            Action::Promote { timeline, .. } => self.promote(*timeline)?,
            Action::Spool(files) => self.run_command()?.machines[node]
                .outbox
                .spool
                .extend(files.iter().cloned()),
            Action::Unspool(files) | Action::GiveUpPushing(files) => self.run_command()?.machines
                [node]
                .outbox
                .spool
                .retain(|file| !files.contains(file)),
            Action::Push(files) => self.run_command()?.push(node, files),
            Action::SendArchiveNews(peers, news) => {
                let mut world = self.run_cluster_tool()?;
                for peer in peers {
                    world.machines[node_index(peer)].archive_news = Some(news.text());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn save_memo(&self, memo: &Memo) -> Result {
        if self.is_killed() {
            return Err(Error::attempt("killed"));
        }
        self.machine().memo = memo.clone();
        Ok(())
    }

    fn clear_memo(&self) {
        let _ = self.save_memo(&Memo::default());
    }

    fn pause(&self, waited: u64) -> bool {
        self.world
            .borrow_mut()
            .advance((waited / 3).clamp(50, 1000));
        !self.is_killed() && self.now() + 200 < self.deadline
    }
}

impl SimulatedNode<'_> {
    fn launch(&self) -> Result {
        let node = self.node;
        let mut world = self.claim_data_directory()?;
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
        machine.has_standby_signal = true;
        machine.source = None;
        machine.names = is_sync.then(Vec::new);
        machine.shutdown = Shutdown::Unclean;
        machine.query_until = 0;
        machine.required = 1;
        machine.outbox.spool.append(&mut machine.outbox.ready);
        world.advance(400);
        Ok(())
    }

    fn begin_repair(&self, kind: RepairKind, source: &PromotionRecord) -> Result {
        let node = self.node;
        let mut world = self.claim_data_directory()?;
        let longest = [2000, 40_000][world.random.usize(..2)];
        let ends = world.now + world.random.u64(1000..longest);

        world.machines[node].job = Some(RepairJob {
            kind,
            source: node_index(&source.node),
            ends,
            has_failed: false,
            is_done: false,
        });
        Ok(())
    }

    fn promote(&self, timeline: u32) -> Result {
        let node = self.node;
        let world = &mut *self.run_command()?;
        if world.machines[node].process != Process::Standby {
            return Err(Error::attempt("the server is not running"));
        }
        world.append(node, Some(timeline));
        let machine = &mut world.machines[node];
        machine.process = Process::Primary;
        machine.has_standby_signal = false;
        machine.stream = None;
        world
            .oracle
            .on_promotion(node, &world.machines, &world.policy);
        Ok(())
    }

    fn require_standbys(&self, quorum: &Quorum) -> Result {
        let standbys = quorum.nodes.iter().map(|name| node_index(name));
        let names = (quorum.count > 0).then(|| standbys.collect());
        self.on_server(|machine| {
            machine.names = names;
            machine.required = quorum.count;
        })?;
        let world = &mut *self.world.borrow_mut();
        world.oracle.on_quorum(quorum, &world.policy);
        Ok(())
    }

    fn write_record(&self, record: &PromotionRecord) -> Result {
        let world = &mut *self.run_cluster_tool()?;
        world
            .oracle
            .on_record(record, &world.machines, &world.policy);
        world.record = Some(record.to_string());
        world.remove_twins();
        Ok(())
    }
}
