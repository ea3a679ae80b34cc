//! What the user chose about how an agent is run.

mod chosen;
pub mod installed;
mod origin;
mod settings;

pub use chosen::Chosen;
pub use origin::Origin;
pub use settings::{Data, Settings};
