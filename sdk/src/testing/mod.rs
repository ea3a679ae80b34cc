//! Testing an agent with `cargo test`: no root, no cluster and no global state.
//!
//! ```
//! # use ocf_sdk::*;
//! # /// Keeps a flag file in place.
//! # #[derive(Parameters)]
//! # struct Flag { /** The file. */ path: std::path::PathBuf }
//! # impl Agent for Flag {
//! #     fn observe(&self, _: &Context) -> Result<State> { Ok(if self.path.exists() { State::Running } else { State::Stopped }) }
//! #     fn start(&self, _: &Context) -> Result { Ok(std::fs::write(&self.path, "")?) }
//! #     fn stop(&self, _: &Context) -> Result { Ok(std::fs::remove_file(&self.path)?) }
//! # }
//! use ocf_sdk::testing::Harness;
//!
//! let flag = Harness::new(Definition::<Flag>::new("flag")).parameter("path", "{dir}/flag");
//! flag.run("start")?;
//! assert_eq!(flag.monitor()?, State::Running);
//!
//! std::fs::remove_file(flag.dir().join("flag"))?;
//! assert_eq!(flag.monitor()?, State::Stopped);
//! # Result::Ok(())
//! ```

mod cluster;
mod fake_services;
mod harness;
mod web_server;

pub use self::cluster::Cluster;
pub use self::fake_services::FakeServices;
pub use self::harness::Harness;
pub use self::web_server::WebServer;
pub use crate::fakes::{Answer, CommandCall};
