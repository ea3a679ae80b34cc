//! Elections among servers with an append-only file, after crashes that leave the agent no last look.

use std::fs;
use std::path::PathBuf;

use ocf_sdk::{Result, Scope, Score};
use redis::Commands;
use rustix::process::{Pid, Signal, kill_process};

use super::{A, B, C, NODES, Trio, connect, order, save, write_config};

/// By default the server answers before it writes while a sync is slow, and a kill would then really lose the write.
const JOURNAL: &str = "appendonly yes\nappendfsync always\nsave \"\"\n";

impl Trio {
    fn data(&self, node: &str) -> PathBuf {
        self.0.node(node).dir().join("data")
    }

    /// Waits without running a monitor, which would note the position.
    fn await_info(&self, node: &str, line: &str) -> Result {
        let harness = self.0.node(node);
        harness.context().wait_until(line, || {
            let info: String = redis::cmd("INFO").query(&mut connect(harness)?)?;
            Ok(info.contains(line))
        })
    }

    fn await_value(&self, node: &str, value: u32) -> Result {
        let harness = self.0.node(node);
        harness.context().wait_until("the value", || {
            Ok(connect(harness)?.sismember("numbers", value)?)
        })
    }

    fn await_journal(&self, node: &str) -> Result {
        self.await_info(node, "aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0")
    }

    /// All hold the value 1 in a whole journal, and a monitor has seen that.
    fn journalled(settings: &str) -> Result<Self> {
        let mut trio = Self::with(settings, |it| it)?;
        for node in NODES {
            trio.await_journal(node)?;
        }
        trio.0.settle()?;
        Ok(trio)
    }

    /// The primary alone holds the value 3, and no monitor has seen it get as far as B.
    fn with_unseen_writes() -> Result<Self> {
        let trio = Self::journalled(JOURNAL)?;
        trio.add(2)?;
        trio.await_value(B, 2)?;
        trio.0.node(B).monitor()?;
        trio.cut_off(B)?;
        trio.cut_off(C)?;
        trio.add(3)?;
        Ok(trio)
    }

    fn lose_power(&mut self, node: &str) -> Result {
        let pid = fs::read_to_string(self.0.node(node).dir().join("sock/server.pid"))?;
        let pid = Pid::from_raw(pid.trim().parse()?).unwrap();
        kill_process(pid, Signal::KILL)?;
        self.0.power_off(node)
    }

    fn power_cycle_all(&mut self) -> Result {
        for node in NODES {
            self.lose_power(node)?;
            self.0.power_on(node);
        }
        Ok(())
    }

    fn cut_off(&self, node: &str) -> Result {
        Ok(order(self.0.node(node), &["REPLICAOF", "127.0.0.1", "1"])?)
    }

    fn stop_all(&mut self) -> Result {
        for node in NODES {
            self.0.standby(node, true)?;
        }
        self.0.settle()
    }

    fn start_all(&mut self) -> Result {
        NODES
            .iter()
            .try_for_each(|node| self.0.standby(node, false))
    }

    fn last_journal_file(&self, node: &str) -> Result<PathBuf> {
        let dir = self.data(node).join("appendonlydir");
        let manifest = fs::read_to_string(dir.join("appendonly.aof.manifest"))?;
        let last = manifest.lines().last().unwrap();
        Ok(dir.join(last.split(' ').nth(1).unwrap()))
    }
}

#[test]
fn a_restarted_primary_beats_a_stale_replica_that_kept_running() -> Result {
    let mut trio = Trio::journalled(JOURNAL)?;
    trio.lose_power(C)?;
    order(trio.0.node(B), &["CONFIG", "SET", "masterauth", "wrong"])?;
    trio.cut_off(B)?;
    trio.add(2)?;
    trio.0.wait_until("the replica to drop out", |cluster| {
        Ok(cluster.node(B).score() == Some(Score::Never))
    })?;
    trio.lose_power(A)?;
    trio.0.settle()?;
    order(trio.0.node(B), &["CONFIG", "SET", "masterauth", ""])?;
    trio.0.power_on(A);
    trio.0.power_on(C);
    trio.agree_on(&[1, 2], &NODES)
}

#[test]
fn writes_after_the_last_monitor_count() -> Result {
    let mut trio = Trio::with_unseen_writes()?;
    trio.power_cycle_all()?;
    trio.agree_on(&[1, 2, 3], &NODES)
}

#[test]
fn writes_count_that_a_rewrite_has_moved_into_the_base_file() -> Result {
    let mut trio = Trio::with_unseen_writes()?;
    order(trio.0.node(A), &["BGREWRITEAOF"])?;
    trio.await_journal(A)?;
    trio.power_cycle_all()?;
    trio.agree_on(&[1, 2, 3], &NODES)
}

#[test]
fn writes_that_a_power_loss_took_from_the_journal_do_not_count() -> Result {
    let mut trio = Trio::journalled(JOURNAL)?;
    let file = trio.last_journal_file(A)?;
    let synced = file.metadata()?.len();
    trio.add(2)?;
    trio.agree_on(&[1, 2], &NODES)?;
    trio.0.settle()?;
    trio.power_cycle_all()?;
    // It ends in the middle of a command.
    fs::File::options()
        .write(true)
        .open(file)?
        .set_len(synced + 5)?;
    trio.agree_on(&[1, 2], &NODES)
}

#[test]
fn a_deposed_primary_loses_however_much_it_wrote() -> Result {
    let mut trio = Trio::journalled(JOURNAL)?;
    trio.cut_off(B)?;
    trio.cut_off(C)?;
    (100..200).try_for_each(|value| trio.add(value))?;
    trio.lose_power(A)?;
    trio.agree_on(&[1], &[B, C])?;
    trio.add(2)?;
    trio.agree_on(&[1, 2], &[B, C])?;
    trio.lose_power(B)?;
    trio.lose_power(C)?;
    NODES.iter().for_each(|node| trio.0.power_on(node));
    trio.agree_on(&[1, 2], &NODES)
}

#[test]
fn a_primary_whose_journal_is_gone_loses() -> Result {
    let mut trio = Trio::journalled(JOURNAL)?;
    order(
        trio.0.node(A),
        &["PUBLISH", "news", "no journal holds this"],
    )?;
    trio.0.node(A).monitor()?;
    trio.power_cycle_all()?;
    fs::remove_dir_all(trio.data(A).join("appendonlydir"))?;
    trio.agree_on(&[1], &NODES)
}

#[test]
fn deleting_every_key_is_a_write_like_any_other() -> Result {
    let mut trio = Trio::journalled(JOURNAL)?;
    trio.cut_off(B)?;
    trio.cut_off(C)?;
    order(trio.0.node(A), &["DEL", "numbers"])?;
    trio.power_cycle_all()?;
    trio.agree_on(&[], &NODES)
}

#[test]
fn journals_that_another_agent_left_elect_the_furthest() -> Result {
    let mut trio = Trio::journalled("appendonly yes\n")?;
    trio.0.standby(B, true)?;
    trio.0.settle()?;
    trio.add(2)?;
    trio.stop_all()?;
    trio.0
        .node(A)
        .context()
        .delete_attribute(Scope::Cluster, "test-primary")?;
    for node in NODES {
        fs::remove_file(trio.data(node).join("ocfkit-history.json"))?;
    }
    trio.start_all()?;
    trio.0.prefer(B);
    trio.agree_on(&[1, 2], &NODES)
}

#[test]
fn a_snapshot_is_restored_though_the_server_keeps_a_journal() -> Result {
    let mut trio = Trio::journalled(JOURNAL)?;
    save(trio.0.node(A), "SAVE")?;
    let backup = fs::read(trio.data(A).join("dump.rdb"))?;
    trio.add(2)?;
    trio.stop_all()?;
    for node in NODES {
        fs::remove_dir_all(trio.data(node))?;
        fs::create_dir(trio.data(node))?;
    }
    fs::write(trio.data(C).join("dump.rdb"), backup)?;
    trio.start_all()?;
    trio.agree_on(&[1], &NODES)
}

#[test]
fn a_journal_that_was_switched_off_for_a_while_does_not_undo_later_writes() -> Result {
    let mut trio = Trio::journalled("appendonly yes\n")?;
    for (settings, held) in [("", &[1][..]), ("appendonly yes\n", &[1, 2])] {
        trio.stop_all()?;
        NODES
            .iter()
            .for_each(|node| write_config(trio.0.node(node), node, settings));
        trio.start_all()?;
        trio.agree_on(held, &NODES)?;
        trio.add(2)?;
    }
    Ok(())
}

#[test]
fn a_history_that_is_damaged_while_the_server_runs_is_written_again() -> Result {
    let mut trio = Trio::journalled(JOURNAL)?;
    trio.lose_power(B)?;
    trio.lose_power(C)?;
    trio.add(2)?;
    fs::write(trio.data(A).join("ocfkit-history.json"), "{")?;
    trio.0.node(A).monitor()?;
    trio.lose_power(A)?;
    NODES.iter().for_each(|node| trio.0.power_on(node));
    trio.agree_on(&[1, 2], &NODES)
}
