//! All that a disturbance sees.

pub use ocfkit_driver::Step;
pub use ocfkit_findings::Level;
pub use ocfkit_ocf::metadata::Parameter;
pub use ocfkit_ocf::{Action, Op};
pub use ocfkit_sandbox::scratch::DIR;
pub use ocfkit_sandbox::{HostObject, ObjectKind};
pub use ocfkit_source::text::{file_name, parent, quote};

pub use crate::disturbance::{Disturbance, Priority, Tolerance};
pub use crate::paths::Leads;
pub use crate::usage::Usage;

/// Idles with any arguments. With `listen PORT` it holds that port.
pub const BYSTANDER: &str = "/ocfkit/bin/bystander";
