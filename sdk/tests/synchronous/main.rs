//! Histories, synchronous replication, vetoes and repairs, for a database in memory.

mod database;
mod random;
mod support;

use ocf_sdk::{Result, Scope, Score, State};

use crate::database::Write;
use crate::support::Test;

fn stray_write(origin: &str) -> Write {
    Write {
        origin: origin.into(),
        value: 1000,
    }
}

#[test]
fn the_one_replica_that_has_a_commit_is_waited_for() -> Result {
    let mut test = Test::new("witness")?;
    test.server("b", |server| server.is_cut_off = true);
    assert!(test.write());
    test.server("c", |server| server.apply());
    test.power_off(&["a", "c"])?;
    assert_eq!(test.cluster.promoted(), None);
    test.wait_for_complaint("b", "waiting for a")?;

    test.cluster.power_on("a");
    test.cluster.settle()?;
    assert!(test.cluster.promoted().is_some() && test.lost().is_empty());
    Ok(())
}

#[test]
fn a_replica_that_has_restarted_proves_nothing() -> Result {
    let mut test = Test::new("forgetful")?;
    test.server("b", |server| server.is_cut_off = true);
    assert!(test.write());
    test.power_off(&["a", "c"])?;
    test.cluster.power_on("c");
    test.cluster.settle()?;
    assert_eq!(test.cluster.promoted(), None);
    Ok(())
}

#[test]
fn a_replica_that_left_long_before_is_not_waited_for() -> Result {
    let mut test = Test::new("left")?;
    test.power_off(&["c"])?;
    assert!(test.write());
    test.power_off(&["a"])?;
    assert_eq!((test.cluster.promoted(), test.lost()), (Some("b"), vec![]));
    Ok(())
}

#[test]
fn what_only_a_departed_replica_had_confirmed_is_still_required() -> Result {
    let mut test = Test::new("floor")?;
    test.server("b", |server| server.is_cut_off = true);
    assert!(test.write());
    test.power_off(&["c"])?;
    test.power_off(&["a"])?;
    assert_eq!(test.cluster.promoted(), None);
    Ok(())
}

#[test]
fn a_primary_alone_goes_on_and_is_then_waited_for() -> Result {
    let mut test = Test::new("alone")?;
    test.power_off(&["b", "c"])?;
    assert!(test.write());
    test.wait_for_complaint("a", "no replica confirms")?;

    test.power_off(&["a"])?;
    test.cluster.power_on("b");
    test.cluster.power_on("c");
    test.cluster.settle()?;
    assert_eq!(test.cluster.promoted(), None);

    test.cluster.power_on("a");
    test.wait_until_all_agree()?;
    assert_eq!(test.lost(), []);
    let primary = test.cluster.promoted().unwrap();
    assert_eq!(test.server(primary, |server| server.required_replicas), 1);
    Ok(())
}

#[test]
fn commits_wait_if_the_agent_says_so_or_the_cluster_has_no_fencing() -> Result {
    let mut strict = Test::with("strict", &support::NODES, 1, true)?;
    strict.power_off(&["b", "c"])?;
    assert!(!strict.write());

    let mut unfenced = Test::new("unfenced")?;
    unfenced.set_attribute(Scope::Cluster, "stonith-enabled", "false")?;
    unfenced.power_off(&["b", "c"])?;
    assert!(!unfenced.write());
    unfenced.wait_for_complaint("a", "the cluster has no fencing")
}

#[test]
fn a_primary_that_comes_back_empty_does_not_win() -> Result {
    let mut test = Test::new("wiped")?;
    test.server("b", |server| server.apply());
    test.power_off(&["a", "b", "c"])?;
    test.server("a", |server| server.applied.clear());
    test.cluster.power_on("a");
    test.cluster.settle()?;
    assert_eq!(test.cluster.promoted(), None);

    test.cluster.power_on("b");
    test.cluster.power_on("c");
    test.wait_until_all_agree()?;
    assert_eq!(test.lost(), []);
    Ok(())
}

#[test]
fn copies_that_cannot_be_compared_wait_for_the_operator() -> Result {
    let mut test = Test::new("incomparable")?;
    test.cluster.power_off("a")?;
    for node in ["b", "c"] {
        test.server(node, |server| server.relay_log.push(stray_write(node)));
    }
    test.wait_for_complaint("b", "waiting for a")?;
    test.cluster.power_on("a");
    test.wait_for_complaint("b", "each have writes that the other lacks")?;
    assert_eq!(test.cluster.promoted(), None);

    test.set_attribute(Scope::Transient("c"), "test-force", "true")?;
    test.wait_until_all_agree()?;
    assert_eq!(test.cluster.promoted(), Some("c"));
    assert_eq!(
        ["a", "b"].map(|node| test.server(node, |server| server.repairs)),
        [0, 1]
    );
    Ok(())
}

#[test]
fn a_copy_with_a_veto_gives_its_data_to_another() -> Result {
    let mut test = Test::new("veto")?;
    test.server("b", |server| server.veto = Some("its disk is full".into()));
    test.cluster.settle()?;
    assert_eq!(
        test.monitor("b")?,
        State::Degraded("its disk is full".into())
    );
    assert_eq!(test.cluster.node("b").score(), Some(Score::Never));

    test.server("c", |server| server.is_cut_off = true);
    assert!(test.write());
    test.power_off(&["a"])?;
    assert_eq!((test.cluster.promoted(), test.lost()), (Some("c"), vec![]));

    test.server("b", |server| server.veto = None);
    test.cluster.settle()?;
    assert_eq!(
        test.cluster.node("b").score(),
        Some(Score::Preference(1000))
    );
    Ok(())
}

/// `a` has a write that nobody confirmed, and its repair from `b` is half done.
fn with_half_a_repair(name: &str) -> Result<Test> {
    let mut test = Test::new(name)?;
    test.cluster.power_off("a")?;
    test.server("a", |server| {
        server.applied.push(stray_write("a"));
        server.is_repair_held = true;
    });
    test.cluster.settle()?;
    assert!(test.write());
    test.cluster.power_on("a");
    let progress = State::Degraded("it is being copied from b: 50%".into());
    test.cluster.wait_until("the repair", |cluster| {
        Ok(cluster.node("a").monitor()? == progress)
    })?;
    Ok(test)
}

#[test]
fn a_former_primary_that_has_diverged_is_repaired_in_the_background() -> Result {
    let mut test = with_half_a_repair("repair")?;
    assert!(!test.server("a", |server| server.is_up));
    assert_eq!(test.cluster.node("a").score(), Some(Score::Never));
    assert!(!test.cluster.take_calls().concat().contains("failed"));

    test.server("a", |server| server.is_repair_held = false);
    test.wait_until_all_agree()?;
    assert_eq!(test.server("a", |server| server.repairs), 1);
    Ok(())
}

#[test]
fn half_a_copy_is_neither_started_nor_promoted_after_a_reboot() -> Result {
    let mut test = with_half_a_repair("reboot")?;
    test.power_off(&["a", "b", "c"])?;
    test.cluster.power_on("a");
    test.set_attribute(Scope::Transient("a"), "test-force", "true")?;
    test.cluster.settle()?;
    assert_eq!(test.cluster.promoted(), None);
    assert!(!test.server("a", |server| server.is_up));

    test.server("a", |server| server.is_repair_held = false);
    test.cluster.power_on("b");
    test.cluster.power_on("c");
    test.wait_until_all_agree()?;
    assert_eq!(test.lost(), []);
    Ok(())
}

#[test]
fn a_repair_whose_source_is_lost_begins_again_from_the_next_primary() -> Result {
    let mut test = with_half_a_repair("new-source")?;
    test.power_off(&["b"])?;
    assert_eq!(test.cluster.promoted(), Some("c"));
    let progress = State::Degraded("it is being copied from c: 50%".into());
    test.cluster.wait_until("the second repair", |cluster| {
        Ok(cluster.node("a").monitor()? == progress)
    })
}

#[test]
fn a_stop_ends_a_repair() -> Result {
    let mut test = with_half_a_repair("stop")?;
    test.cluster.standby("a", true)?;
    test.cluster.settle()?;
    assert_eq!(test.cluster.node("a").probe()?, State::Stopped);
    assert!(
        test.cluster
            .node("a")
            .log()
            .contains("timed out waiting for the test")
    );
    Ok(())
}

#[test]
fn a_copy_that_says_it_cannot_catch_up_is_seeded() -> Result {
    let mut test = Test::new("seeded")?;
    test.server("c", |server| server.is_too_old = true);
    assert!(test.write());
    test.wait_until_all_agree()?;
    assert_eq!(test.server("c", |server| server.repairs), 1);
    Ok(())
}
