//! What ocfkit asks for when it starts a host or a sandbox, and what it gets.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::tracing::Tracing;
use crate::equipment::Equipment;

/// The first message to a namespace owner, which answers with [`SandboxFacts`].
#[derive(Clone, Serialize, Deserialize)]
pub struct HostSpec {
    pub confined: bool,
    /// Paths that must stay reachable inside a confined sandbox.
    pub needed_paths: Vec<PathBuf>,
    pub temp_dir: PathBuf,
    pub equipment: Equipment,
    pub is_emulated: bool,
}

/// What kind of sandboxes a host gives.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SandboxFacts {
    /// Whether they have namespaces of their own. If not, programs run on the real host.
    pub confined: bool,
    /// Whether programs inside can become other users.
    pub can_switch_users: bool,
    /// ocfkit's own directory, as programs inside see it.
    pub work_dir: PathBuf,
    pub equipment: Equipment,
    /// Whether it is a virtual machine without KVM, whose times are scaled to those of a real
    /// processor.
    pub is_emulated: bool,
}

/// How to set up one sandbox.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SandboxSpec {
    pub hostname: String,
    /// Lines for /etc/hosts, besides localhost.
    pub hosts: String,
    /// The name of a volume, written by an earlier sandbox, whose files this one starts with.
    pub base_volume: Option<String>,
    /// The name of a volume that keeps this sandbox's writes for as long as the host lives.
    pub volume: Option<String>,
    pub tracing: Tracing,
    /// Whether time may pass faster while a program runs and everything waits.
    pub skips_time: bool,
    /// Whether it sees the directory that is shared with ocfkit and with other such sandboxes.
    pub has_shared_dir: bool,
    /// Whether it stays in the namespace owner's network and sees the pids of other sandboxes, to
    /// connect them.
    pub is_network_hub: bool,
    /// Whether it gets the host's scratch disks and systemd.
    pub is_equipped: bool,
}

/// The answer to a [`SandboxSpec`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct BootReply {
    pub is_traced: bool,
    pub skips_time: bool,
    /// A process in its network namespace, as a network hub sees it.
    pub network_pid: u32,
}
