//! The sockets on which something in a sandbox listens.

use std::fs;

use procfs::ProcResult;
use procfs::net::{self, TcpState, UdpState};

use crate::host_object::{HostObject, ObjectKind, Structure};

pub fn list() -> Vec<HostObject> {
    let counts = SocketCounts::read();
    let mut tcp = counts.read_table("TCP", net::tcp);
    tcp.extend(counts.read_table("TCP6", net::tcp6));
    let mut udp = counts.read_table("UDP", net::udp);
    udp.extend(counts.read_table("UDP6", net::udp6));

    let mut sockets = Vec::new();
    for entry in tcp {
        if entry.state == TcpState::Listen {
            let port = entry.local_address.port();
            sockets.push(
                socket(format!("TCP {port}")).with_structure(Structure::TcpListener { port }),
            );
        }
    }
    for entry in udp {
        if entry.state != UdpState::Established {
            sockets.push(socket(format!("UDP {}", entry.local_address.port())));
        }
    }
    for entry in net::unix().unwrap_or_default() {
        if let Some(path) = entry.path {
            sockets.push(socket(path.to_string_lossy().into_owned()));
        }
    }
    sockets
}

fn socket(name: String) -> HostObject {
    HostObject::new(ObjectKind::Socket, name, "")
}

/// The text of /proc/net/sockstat and sockstat6.
struct SocketCounts(String);

impl SocketCounts {
    fn read() -> Self {
        let paths = ["/proc/net/sockstat", "/proc/net/sockstat6"];
        Self(
            paths
                .map(|path| fs::read_to_string(path).unwrap_or_default())
                .concat(),
        )
    }

    /// Skips a table that is empty, since the kernel would still walk the sockets of all namespaces
    /// to fill it.
    fn read_table<T>(&self, protocol: &str, read: fn() -> ProcResult<Vec<T>>) -> Vec<T> {
        let is_listed = self.0.contains(&format!("{protocol}: "));
        let is_empty = self.0.contains(&format!("{protocol}: inuse 0"));
        if is_listed && !is_empty {
            read().unwrap_or_default()
        } else {
            Vec::new()
        }
    }
}
