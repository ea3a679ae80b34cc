//! The fence agent of the nodes. It asks ocfkit to cut a node's power.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::Result;
use ocfkit_cib::builtin_fence_agent::METADATA;

use crate::events::{self, FenceRequest, HelperRequest};

pub fn main(args: &[String]) -> Result<u8> {
    let input = if args.is_empty() {
        std::io::read_to_string(std::io::stdin())?
    } else {
        "action=metadata".into()
    };
    let option = |key: &str| {
        input
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    };
    let target = option("nodename").or(option("port"));
    let succeeded = match (option("action"), target) {
        (Some("metadata"), _) => {
            print!("{METADATA}");
            true
        }
        (Some("monitor" | "on" | "validate-all"), _) => true,
        (Some("off" | "reboot"), Some(target)) => fence(target, option("ip"))?,
        _ => false,
    };
    Ok(u8::from(!succeeded))
}

/// Returns whether the target has lost power.
fn fence(target: &str, device_address: Option<&str>) -> Result<bool> {
    let device_error = device_address
        .filter(|address| !address.parse().is_ok_and(is_reachable))
        .map(|address| format!("the device at {address} does not answer"));
    let uname = rustix::system::uname();
    let mut channel = events::connect()?;
    channel.send(&HelperRequest::Fence(FenceRequest {
        executor: uname.nodename().to_string_lossy().into_owned(),
        target: target.into(),
        device_error,
    }))?;
    channel.receive()
}

fn is_reachable(address: IpAddr) -> bool {
    let discard_port = SocketAddr::new(address, 9);
    match TcpStream::connect_timeout(&discard_port, Duration::from_millis(300)) {
        Ok(_) => true,
        // A refusal also shows that someone has the address.
        Err(error) => error.kind() == ErrorKind::ConnectionRefused,
    }
}
