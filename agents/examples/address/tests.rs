//! No command runs here, so these need neither root nor a network.

use std::sync::atomic::{AtomicBool, Ordering};

use ocf_sdk::testing::{Answer, Harness};
use ocf_sdk::{Definition, Reach, Result, State};

use super::Address;

const LISTING: &str = "2: eth0    inet 192.0.2.10/32 scope global eth0";

/// A host on which `ip` and `arping` work.
fn harness() -> Harness<Address> {
    let address = Harness::new(Definition::new("address"))
        .parameter("ip", "192.0.2.10")
        .parameter("nic", "eth0");
    let is_there = AtomicBool::new(false);
    address.fake_with("ip", move |call| {
        if call.matches("ip address add") || call.matches("ip address delete") {
            is_there.store(call.matches("ip address add"), Ordering::Relaxed);
        }
        let is_listed = call.matches("ip address show") && is_there.load(Ordering::Relaxed);
        Answer::success(if is_listed { LISTING } else { "" })
    });
    address.fake("arping", Answer::success(""));
    address
}

#[test]
fn it_is_announced_once_it_is_there() -> Result {
    let address = harness();
    address.run("start")?;
    assert_eq!(address.monitor()?, State::Running);
    assert_eq!(address.commands("arping -I eth0 192.0.2.10").len(), 1);

    address.run("stop")?;
    assert_eq!(address.monitor()?, State::Stopped);
    Ok(())
}

#[test]
fn it_starts_without_arping() -> Result {
    let address = harness();
    address.fake("arping", Answer::NotInstalled);
    address.run("start")?;
    assert!(address.log().contains("WARNING: cannot run arping"));
    Ok(())
}

#[test]
fn a_node_without_the_interface_cannot_start_it_but_can_stop_it() -> Result {
    let address = harness();
    address.fake("ip link", Answer::failure(1, "Device does not exist."));
    assert_eq!(address.run("start").unwrap_err().reach(), Reach::Host);
    address.run("stop")
}

#[test]
fn stop_claims_nothing_while_ip_fails() -> Result {
    let address = harness();
    address.run("start")?;
    address.fake("ip", Answer::failure(2, "Cannot open netlink socket"));
    let error = address.run("stop").unwrap_err();
    assert_eq!(error.to_string(), "ip failed: Cannot open netlink socket");
    Ok(())
}
