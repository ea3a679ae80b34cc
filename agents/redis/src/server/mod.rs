//! Talking to the running server, through its socket.

mod connection;
mod error;
mod info;
pub mod password;
mod socket;

pub use connection::Connection;
pub use error::ServerError;
pub use info::Info;
