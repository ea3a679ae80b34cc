//! The kinds of resource that ocfkit tells apart.

/// What a running resource consists of, and so how it can be made to crash.
#[derive(Clone, Copy, PartialEq)]
pub enum ResourceKind {
    Processes,
    /// The same, with mounts that outlast them, as a container has.
    ProcessesWithMounts,
    /// No process, but files whose loss monitor notices.
    Files,
    /// No process, but what the kernel holds: mounts, devices, exports or parts of the network.
    KernelState,
    Unknown,
}

impl ResourceKind {
    pub fn has_processes(self) -> bool {
        matches!(self, Self::Processes | Self::ProcessesWithMounts)
    }
}
