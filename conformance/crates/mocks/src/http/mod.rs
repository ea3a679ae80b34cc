//! A mocked HTTP service, inside a sandbox's own network. Each connection gets one answer.

mod request;
mod response;
mod server;

pub use server::{NAME, main};
