//! Tells the pauses between the packets of an announcement or a probe from other sleeps.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use procfs::process::Process as ProcDir;

use crate::sleeps::Sleep;

/// Two sleeps until a deadline never ask for quite the same length.
const TOLERANCE: Duration = Duration::from_millis(200);

/// One packet, as the tracer has seen it sent.
pub struct Packet {
    pub pid: i32,
    /// The sender's command line, which is the same for each round of a script's loop.
    command: Vec<String>,
    sent: Instant,
}

impl Packet {
    /// For a process that is about to send on this socket. `None` if that is a conversation with a
    /// service or with the kernel.
    pub fn begin(pid: i32, socket: i32, names_destination: bool) -> Option<Self> {
        let is_packet = match protocol_of(pid, socket)?.trim_end_matches("v6") {
            "PACKET" | "RAW" | "PING" => true,
            // A client, such as the resolver, connects its socket instead.
            "UDP" => names_destination,
            _ => false,
        };
        if !is_packet {
            return None;
        }
        Some(Self {
            pid,
            command: ProcDir::new(pid).ok()?.cmdline().ok()?,
            sent: Instant::now(),
        })
    }
}

/// The kernel's name for it, such as `NETLINK` or `UDPv6`.
fn protocol_of(pid: i32, socket: i32) -> Option<String> {
    let path = format!("/proc/{pid}/fd/{socket}");
    let mut buffer = [0; 32];
    let length = rustix::fs::getxattr(path, "system.sockprotoname", &mut buffer[..]).ok()?;
    let name = str::from_utf8(&buffer[..length]).ok()?;
    Some(name.trim_end_matches('\0').into())
}

/// When one command sent its packets.
struct Series {
    first: Instant,
    last: Instant,
}

impl Series {
    fn pauses<'a>(&self, sleeps: &'a [Sleep]) -> Vec<&'a Sleep> {
        let mut pauses: Vec<&Sleep> = sleeps
            .iter()
            .filter(|sleep| sleep.began > self.first && sleep.is_over_at(self.last))
            .collect();
        // A sender commonly pauses after each packet, and so also after its last.
        if let Some(interval) = pauses.iter().map(|pause| pause.length).max() {
            let final_pause = sleeps.iter().find(|sleep| {
                sleep.began > self.last && sleep.length.abs_diff(interval) < TOLERANCE
            });
            pauses.extend(final_pause);
        }
        pauses
    }
}

/// When those sleeps began that only space out the packets of one command.
pub fn find_pauses(sleeps: &[Sleep], packets: &[Packet]) -> HashSet<Instant> {
    let mut series_by_command: BTreeMap<&[String], Series> = BTreeMap::new();
    for packet in packets {
        let series = series_by_command.entry(&packet.command).or_insert(Series {
            first: packet.sent,
            last: packet.sent,
        });
        series.last = packet.sent;
    }
    series_by_command
        .values()
        .flat_map(|series| series.pauses(sleeps))
        .map(|pause| pause.began)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In the script, a number is a sleep of so many seconds, and a word is a command that sends a
    /// packet. Returns the lengths of the sleeps that are no pauses.
    fn other_sleeps(script: &str) -> Vec<u64> {
        let mut now = Instant::now();
        let mut sleeps = Vec::new();
        let mut packets = Vec::new();
        for word in script.split(' ') {
            now += Duration::from_millis(1);
            let Ok(length) = word.parse().map(Duration::from_secs) else {
                packets.push(Packet {
                    pid: 7,
                    command: vec![word.into()],
                    sent: now,
                });
                continue;
            };
            sleeps.push(Sleep {
                pid: 7,
                began: now,
                length,
                others: Vec::new(),
            });
            now += length;
        }
        let pauses = find_pauses(&sleeps, &packets);
        sleeps.retain(|sleep| !pauses.contains(&sleep.began));
        sleeps.iter().map(|sleep| sleep.length.as_secs()).collect()
    }

    #[test]
    fn a_pause_lies_between_the_packets_of_one_command() {
        assert_eq!(other_sleeps("3 announce 1 announce 2 announce"), [3]);
        assert_eq!(other_sleeps("probe 2 announce"), [2]);
        assert_eq!(other_sleeps("announce announce 2"), [2]);
    }

    #[test]
    fn one_more_pause_of_the_same_length_may_follow_the_last_packet() {
        assert_eq!(other_sleeps("announce 1 announce 1 1"), [1]);
        assert_eq!(other_sleeps("announce 1 announce 2"), [2]);
    }
}
