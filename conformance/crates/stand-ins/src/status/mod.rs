//! The cluster's status, as crm_mon and crm_simulate show it.

mod text;
mod view;
mod xml;

pub use text::outline;
pub use view::StatusView;
