//! The program names and paths on which ocfkit and its helpers agree.

/// The program name under which ocfkit acts as the namespace owner.
pub const NAMESPACE_OWNER_PROGRAM: &str = "ocfkit-keeper";
/// The program name under which ocfkit is the first process of a virtual machine.
pub const GUEST_PROGRAM: &str = "ocfkit-guest";
/// The directory that ocfkit adds to a confined sandbox.
pub const WORK_DIR: &str = "/ocfkit";
/// The directory that sandboxes can share.
pub const SHARED_DIR: &str = "/ocfkit/shared";
pub const OWN_EXECUTABLE: &str = "/proc/self/exe";
/// The libraries that every program loads. A variable would not get past `su` or `env -i`.
pub const PRELOAD_LIST: &str = "/etc/ld.so.preload";
