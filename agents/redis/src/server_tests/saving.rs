//! Servers that cannot save. The scenarios have volumes that really are full.

use std::fs;
use std::time::Duration;

use ocf_sdk::testing::Harness;
use ocf_sdk::{Result, State};

use super::support::{A, B, C, NODES, Trio, connect, free_port, harness, save};
use crate::parameters::Redis;

/// No snapshot can take the place of a directory.
fn break_saving(redis: &Harness<Redis>) -> Result {
    let snapshot = redis.dir().join("data/dump.rdb");
    let _ = fs::remove_file(&snapshot);
    fs::create_dir(snapshot)?;
    save(redis, "BGSAVE")?;
    redis.context().wait_until("the failure", || {
        let info: String = redis::cmd("INFO").query(&mut connect(redis)?)?;
        Ok(info.contains("rdb_last_bgsave_status:err"))
    })
}

fn assert_stays_promoted(redis: &Harness<Redis>) -> Result {
    for _ in 0..3 {
        let state = redis.monitor()?;
        assert!(
            matches!(&state, State::DegradedPromoted(reason) if reason.contains("cannot save")),
            "{state:?}"
        );
    }
    Ok(())
}

#[test]
fn a_server_that_cannot_save_is_demoted_and_stopped_without_a_kill() -> Result {
    let redis = harness(A, free_port(), "")
        .meta("clone_max", 1)
        .timeout(Duration::from_secs(8));
    redis.run("start")?;
    redis.run("promote")?;
    break_saving(&redis)?;
    assert_stays_promoted(&redis)?;
    redis.run("demote")?;
    redis.run("stop")?;
    assert!(!redis.log().contains("is killed"), "{}", redis.log());
    Ok(())
}

#[test]
fn a_primary_that_cannot_save_hands_over_with_all_its_writes() -> Result {
    let mut trio = Trio::start_with("", |harness| harness.timeout(Duration::from_secs(10)))?;
    trio.add(2)?;
    break_saving(trio.cluster.node(A))?;
    let primary = trio.cluster.node(A);
    primary.context().wait_until("the failure", || {
        Ok(matches!(primary.monitor()?, State::FailedPromoted(_)))
    })?;
    trio.cluster.standby(A, true)?;
    trio.wait_for_values(&[1, 2], &[B, C])?;
    assert!(!trio.cluster.take_calls().concat().contains("demote failed"));
    trio.add(3)?;
    trio.wait_for_values(&[1, 2, 3], &[B, C])
}

#[test]
fn a_primary_stays_if_no_replica_can_save_either() -> Result {
    let trio = Trio::start("")?;
    for node in NODES {
        break_saving(trio.cluster.node(node))?;
    }
    // The primary is the first to notice.
    for node in NODES {
        assert!(!matches!(
            trio.cluster.node(node).monitor()?,
            State::FailedPromoted(_)
        ));
    }
    assert_stays_promoted(trio.cluster.node(A))
}

#[test]
fn a_primary_stays_if_no_replica_has_its_writes() -> Result {
    let trio = Trio::start("")?;
    for node in [B, C] {
        trio.cut_off(node)?;
    }
    trio.add(2)?;
    break_saving(trio.cluster.node(A))?;
    assert_stays_promoted(trio.cluster.node(A))
}
