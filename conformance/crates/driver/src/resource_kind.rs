//! The kinds of resource that ocfkit tells apart.

/// What a running resource consists of, and so how it can be made to crash.
#[derive(Clone, Copy, PartialEq)]
pub enum ResourceKind {
    Processes,
    /// No process, but files whose loss monitor notices.
    Files,
    /// No process, but what the kernel holds: mounts, devices, exports or parts of the network.
    KernelState,
    Unknown,
}
