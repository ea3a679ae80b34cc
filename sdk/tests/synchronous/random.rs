//! Seeded series of faults, none of which may lose an acknowledged write.

use std::collections::BTreeSet;
use std::thread;

use ocf_sdk::{Explain, Result};

use crate::support::Test;

const ALL_NODES: [&str; 4] = ["a", "b", "c", "d"];
const STEPS: usize = 14;
/// Most of their time is spent waiting.
const HISTORIES_AT_ONCE: u64 = 16;

#[derive(Clone, Copy, Debug)]
enum Event {
    PowerOff,
    Crash,
    Standby,
    Return,
    CutOff,
    Apply,
    Prefer,
}

const EVENTS: [Event; 10] = [
    Event::PowerOff,
    Event::PowerOff,
    Event::Crash,
    Event::Standby,
    Event::Return,
    Event::Return,
    Event::Return,
    Event::CutOff,
    Event::Apply,
    Event::Prefer,
];

fn apply(test: &mut Test, event: Event, node: &str) -> Result {
    match event {
        Event::PowerOff => test.cluster.power_off(node)?,
        Event::Crash => test.cluster.crash(node)?,
        Event::Standby => test.cluster.standby(node, true)?,
        Event::Return => {
            test.server(node, |server| server.is_cut_off = false);
            test.cluster.power_on(node);
            test.cluster.standby(node, false)?;
        }
        Event::CutOff => test.server(node, |server| server.is_cut_off = server.source.is_some()),
        Event::Apply => test.server(node, |server| server.apply()),
        Event::Prefer => test.cluster.prefer(node),
    }
    Ok(())
}

/// Returns how many nodes have led.
fn play(seed: u64) -> Result<usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let nodes = &ALL_NODES[..random.usize(2..=ALL_NODES.len())];
    let replicas = random.usize(1..nodes.len());
    let mut test = Test::with(
        &format!("random-{seed}"),
        nodes,
        replicas,
        random.u8(..4) == 0,
    )?;
    let mut story = format!("seed {seed}, {replicas} of {nodes:?}:");
    let mut primaries = BTreeSet::new();
    for _ in 0..STEPS {
        // The cluster learns of two events at once.
        for _ in 0..random.usize(1..=2) {
            let event = EVENTS[random.usize(..EVENTS.len())];
            let node = nodes[random.usize(..nodes.len())];
            story.push_str(&format!(" {event:?} {node}"));
            apply(&mut test, event, node)?;
        }
        story.push(';');
        test.cluster.settle().explain(&story)?;
        assert_eq!(test.lost(), [], "{story}");
        primaries.extend(test.cluster.promoted().map(String::from));
        test.write();
    }
    for node in nodes {
        apply(&mut test, Event::Return, node)?;
    }
    test.wait_until_all_agree().explain(&story)?;
    assert_eq!(test.lost(), [], "{story}");
    Ok(primaries.len())
}

/// `HISTORIES` asks for more than the usual number.
#[test]
fn no_history_loses_an_acknowledged_write() -> Result {
    let count = std::env::var("HISTORIES").map_or(Ok(HISTORIES_AT_ONCE), |text| text.parse())?;
    let mut with_failover = 0;
    for first in (0..count).step_by(HISTORIES_AT_ONCE as usize) {
        let seeds = first..count.min(first + HISTORIES_AT_ONCE);
        let threads: Vec<_> = seeds
            .map(|seed| thread::spawn(move || play(seed)))
            .collect();
        for thread in threads {
            with_failover += u64::from(thread.join().unwrap()? > 1);
        }
    }
    assert!(
        with_failover > count / 2,
        "only {with_failover} had a failover"
    );
    Ok(())
}
