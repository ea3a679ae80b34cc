//! The files through which the driver and the stand-ins talk.

/// The directory's name in the sandbox's work directory.
pub const NAME: &str = "cluster";
/// Tells a stand-in outside a sandbox where the directory is.
pub const VARIABLE: &str = "OCFKIT_CLUSTER";

/// The `SimulatedCluster`, which only the driver writes.
pub const CLUSTER_FILE: &str = "cluster";
/// The `Attributes`. A stand-in locks this file while it runs.
pub const ATTRIBUTES_FILE: &str = "attributes";
/// A `ToolCall` on each line.
pub const CALLS_FILE: &str = "calls";
