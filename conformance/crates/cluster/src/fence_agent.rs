//! The fence agent of the nodes. It asks ocfkit to cut a node's power.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::Result;

use crate::switchboard::{Request, dial};

pub const NAME: &str = "fence_ocfkit";
pub const METADATA: &str = r#"<?xml version="1.0"?>
<resource-agent name="fence_ocfkit" shortdesc="Power switch for the nodes of an ocfkit scenario">
  <longdesc>Cuts a node's power. It stays off until the scenario switches it on.</longdesc>
  <parameters>
    <parameter name="action"><content type="string" default="reboot"/><shortdesc lang="en">Action</shortdesc></parameter>
    <parameter name="port"><content type="string"/><shortdesc lang="en">The node</shortdesc></parameter>
    <parameter name="ip"><content type="string"/><shortdesc lang="en">An address that must answer for the device to work</shortdesc></parameter>
  </parameters>
  <actions>
    <action name="on"/><action name="off"/><action name="reboot"/><action name="monitor"/><action name="metadata"/>
  </actions>
</resource-agent>
"#;

pub fn main(args: &[String]) -> Result<u8> {
    let input = if args.is_empty() {
        std::io::read_to_string(std::io::stdin())?
    } else {
        "action=metadata".into()
    };
    let get = |key: &str| {
        input
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    };
    match (get("action"), get("nodename").or(get("port"))) {
        (Some("metadata"), _) => print!("{METADATA}"),
        (Some("monitor" | "on" | "validate-all"), _) => {}
        (Some("off" | "reboot"), Some(target)) => {
            let obstacle = get("ip")
                .filter(|address| !address.parse().is_ok_and(answers))
                .map(|address| format!("the device at {address} does not answer"));
            let from = rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned();
            let mut line = dial()?;
            line.send(&Request::Fence {
                from,
                target: target.into(),
                obstacle,
            })?;
            return Ok(u8::from(!line.receive::<bool>()?));
        }
        _ => return Ok(1),
    }
    Ok(0)
}

/// A refusal shows as well as a connection that someone has the address.
fn answers(address: IpAddr) -> bool {
    TcpStream::connect_timeout(&SocketAddr::new(address, 9), Duration::from_millis(300))
        .map_or_else(
            |error| error.kind() == ErrorKind::ConnectionRefused,
            |_| true,
        )
}
