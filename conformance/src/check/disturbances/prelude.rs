//! All that a disturbance sees.

pub use crate::check::disturbance::{Disturbance, Kind, Odds};
pub use crate::check::paths::Leads;
pub use crate::check::usage::Usage;
pub use crate::driver::{DIR, Move};
pub use crate::finding::Level;
pub use crate::metadata::Parameter;
pub use crate::ocf::{Action, Op};
pub use crate::sandbox::{Holding, Sort};
pub use crate::text::{file_name, parent, quote};

/// Idles with any arguments. With `listen PORT` it holds that port.
pub const BYSTANDER: &str = "/ocfkit/bin/bystander";
