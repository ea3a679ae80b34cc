//! Elections among servers with an append-only file, after crashes that leave the agent no last
//! look.

use std::fs;
use std::path::PathBuf;

use ocf_sdk::{Result, Scope, Score};
use redis::Commands;
use rustix::process::{Pid, Signal, kill_process};

use super::support::{A, B, C, NODES, Trio, connect, save, send_command, write_config};

/// By default the server answers before it writes while a sync is slow, and a kill would then
/// really lose the write.
const AOF_SETTINGS: &str = "appendonly yes\nappendfsync always\nsave \"\"\n";

impl Trio {
    fn data_dir(&self, node: &str) -> PathBuf {
        self.cluster.node(node).dir().join("data")
    }

    /// Waits without running a monitor, which would note the position.
    fn await_info(&self, node: &str, line: &str) -> Result {
        let harness = self.cluster.node(node);
        harness.context().wait_until(line, || {
            let info: String = redis::cmd("INFO").query(&mut connect(harness)?)?;
            Ok(info.contains(line))
        })
    }

    fn await_value(&self, node: &str, value: u32) -> Result {
        let harness = self.cluster.node(node);
        harness.context().wait_until("the value", || {
            Ok(connect(harness)?.sismember("numbers", value)?)
        })
    }

    fn await_aof(&self, node: &str) -> Result {
        self.await_info(node, "aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0")
    }

    /// All hold the value 1 in a complete append-only file, and a monitor has seen that.
    fn with_aof(settings: &str) -> Result<Self> {
        let mut trio = Self::start(settings)?;
        for node in NODES {
            trio.await_aof(node)?;
        }
        trio.cluster.settle()?;
        Ok(trio)
    }

    /// The primary alone holds the value 3, and no monitor has seen it get as far as B.
    fn with_unseen_writes() -> Result<Self> {
        let trio = Self::with_aof(AOF_SETTINGS)?;
        trio.add(2)?;
        trio.await_value(B, 2)?;
        trio.cluster.node(B).monitor()?;
        trio.cut_off(B)?;
        trio.cut_off(C)?;
        trio.add(3)?;
        Ok(trio)
    }

    fn lose_power(&mut self, node: &str) -> Result {
        let pid = fs::read_to_string(self.cluster.node(node).dir().join("sock/server.pid"))?;
        let pid = Pid::from_raw(pid.trim().parse()?).unwrap();
        kill_process(pid, Signal::KILL)?;
        self.cluster.power_off(node)
    }

    fn power_cycle_all(&mut self) -> Result {
        for node in NODES {
            self.lose_power(node)?;
            self.cluster.power_on(node);
        }
        Ok(())
    }

    fn start_all(&mut self) -> Result {
        for node in NODES {
            self.cluster.standby(node, false)?;
        }
        Ok(())
    }

    fn last_aof_file(&self, node: &str) -> Result<PathBuf> {
        let dir = self.data_dir(node).join("appendonlydir");
        let manifest = fs::read_to_string(dir.join("appendonly.aof.manifest"))?;
        let last = manifest.lines().last().unwrap();
        Ok(dir.join(last.split(' ').nth(1).unwrap()))
    }
}

#[test]
fn a_restarted_primary_beats_a_stale_replica_that_kept_running() -> Result {
    let mut trio = Trio::with_aof(AOF_SETTINGS)?;
    trio.lose_power(C)?;
    send_command(
        trio.cluster.node(B),
        &["CONFIG", "SET", "masterauth", "wrong"],
    )?;
    trio.cut_off(B)?;
    trio.add(2)?;
    trio.cluster
        .wait_until("the replica to drop out", |cluster| {
            Ok(cluster.node(B).score() == Some(Score::Never))
        })?;
    trio.lose_power(A)?;
    trio.cluster.settle()?;
    send_command(trio.cluster.node(B), &["CONFIG", "SET", "masterauth", ""])?;
    trio.cluster.power_on(A);
    trio.cluster.power_on(C);
    trio.wait_for_values(&[1, 2], &NODES)
}

#[test]
fn writes_after_the_last_monitor_count() -> Result {
    let mut trio = Trio::with_unseen_writes()?;
    trio.power_cycle_all()?;
    trio.wait_for_values(&[1, 2, 3], &NODES)
}

#[test]
fn writes_count_that_a_rewrite_has_moved_into_the_base_file() -> Result {
    let mut trio = Trio::with_unseen_writes()?;
    send_command(trio.cluster.node(A), &["BGREWRITEAOF"])?;
    trio.await_aof(A)?;
    trio.power_cycle_all()?;
    trio.wait_for_values(&[1, 2, 3], &NODES)
}

#[test]
fn writes_that_a_power_loss_took_from_the_journal_do_not_count() -> Result {
    let mut trio = Trio::with_aof(AOF_SETTINGS)?;
    let file = trio.last_aof_file(A)?;
    let synced = file.metadata()?.len();
    trio.add(2)?;
    trio.wait_for_values(&[1, 2], &NODES)?;
    trio.cluster.settle()?;
    trio.power_cycle_all()?;
    // It ends in the middle of a command.
    fs::File::options()
        .write(true)
        .open(file)?
        .set_len(synced + 5)?;
    trio.wait_for_values(&[1, 2], &NODES)
}

#[test]
fn a_deposed_primary_loses_however_much_it_wrote() -> Result {
    let mut trio = Trio::with_aof(AOF_SETTINGS)?;
    trio.cut_off(B)?;
    trio.cut_off(C)?;
    for value in 100..200 {
        trio.add(value)?;
    }
    trio.lose_power(A)?;
    trio.wait_for_values(&[1], &[B, C])?;
    trio.add(2)?;
    trio.wait_for_values(&[1, 2], &[B, C])?;
    trio.lose_power(B)?;
    trio.lose_power(C)?;
    for node in NODES {
        trio.cluster.power_on(node);
    }
    trio.wait_for_values(&[1, 2], &NODES)
}

#[test]
fn a_primary_whose_journal_is_gone_loses() -> Result {
    let mut trio = Trio::with_aof(AOF_SETTINGS)?;
    send_command(
        trio.cluster.node(A),
        &["PUBLISH", "news", "no journal holds this"],
    )?;
    trio.cluster.node(A).monitor()?;
    trio.power_cycle_all()?;
    fs::remove_dir_all(trio.data_dir(A).join("appendonlydir"))?;
    trio.wait_for_values(&[1], &NODES)
}

#[test]
fn deleting_every_key_is_a_write_like_any_other() -> Result {
    let mut trio = Trio::with_aof(AOF_SETTINGS)?;
    trio.cut_off(B)?;
    trio.cut_off(C)?;
    send_command(trio.cluster.node(A), &["DEL", "numbers"])?;
    trio.power_cycle_all()?;
    trio.wait_for_values(&[], &NODES)
}

#[test]
fn journals_that_another_agent_left_elect_the_furthest() -> Result {
    let mut trio = Trio::with_aof("appendonly yes\n")?;
    trio.cluster.standby(B, true)?;
    trio.cluster.settle()?;
    trio.add(2)?;
    trio.stop_all()?;
    trio.cluster
        .node(A)
        .context()
        .delete_attribute(Scope::Cluster, "test-primary")?;
    for node in NODES {
        fs::remove_file(trio.data_dir(node).join("ocfkit-history.json"))?;
    }
    trio.start_all()?;
    trio.cluster.prefer(B);
    trio.wait_for_values(&[1, 2], &NODES)
}

#[test]
fn a_snapshot_is_restored_though_the_server_keeps_a_journal() -> Result {
    let mut trio = Trio::with_aof(AOF_SETTINGS)?;
    save(trio.cluster.node(A), "SAVE")?;
    let backup = fs::read(trio.data_dir(A).join("dump.rdb"))?;
    trio.add(2)?;
    trio.stop_all()?;
    for node in NODES {
        fs::remove_dir_all(trio.data_dir(node))?;
        fs::create_dir(trio.data_dir(node))?;
    }
    fs::write(trio.data_dir(C).join("dump.rdb"), backup)?;
    trio.start_all()?;
    trio.wait_for_values(&[1], &NODES)
}

#[test]
fn a_journal_that_was_switched_off_for_a_while_does_not_undo_later_writes() -> Result {
    let mut trio = Trio::with_aof("appendonly yes\n")?;
    for (settings, held) in [("", &[1][..]), ("appendonly yes\n", &[1, 2])] {
        trio.stop_all()?;
        for node in NODES {
            write_config(trio.cluster.node(node), node, settings);
        }
        trio.start_all()?;
        trio.wait_for_values(held, &NODES)?;
        trio.add(2)?;
    }
    Ok(())
}

#[test]
fn a_history_that_is_damaged_while_the_server_runs_is_written_again() -> Result {
    let mut trio = Trio::with_aof(AOF_SETTINGS)?;
    trio.lose_power(B)?;
    trio.lose_power(C)?;
    trio.add(2)?;
    fs::write(trio.data_dir(A).join("ocfkit-history.json"), "{")?;
    trio.cluster.node(A).monitor()?;
    trio.lose_power(A)?;
    for node in NODES {
        trio.cluster.power_on(node);
    }
    trio.wait_for_values(&[1, 2], &NODES)
}
