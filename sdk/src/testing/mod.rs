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
//!
//! Commands really run, unless the test [fakes](Harness::fake) them:
//!
//! ```
//! # use ocf_sdk::*;
//! # /// Keeps a link up.
//! # #[derive(Parameters)]
//! # struct Link { /** The link. */ nic: String }
//! # impl Agent for Link {
//! #     fn observe(&self, cx: &Context) -> Result<State> { Ok(if cx.command("ip").args(["link", "show", "up", "dev", &self.nic]).run()?.is_empty() { State::Stopped } else { State::Running }) }
//! #     fn start(&self, cx: &Context) -> Result { cx.command("ip").args(["link", "set", &self.nic, "up"]).run().map(drop) }
//! #     fn stop(&self, cx: &Context) -> Result { cx.command("ip").args(["link", "set", &self.nic, "down"]).run().map(drop) }
//! # }
//! use ocf_sdk::testing::{Answer, Harness};
//!
//! let link = Harness::new(Definition::<Link>::new("link")).parameter("nic", "eth0");
//! link.fake("ip link show", Answer::success(""));
//! link.fake("ip link set", Answer::failure(2, "Operation not permitted"));
//!
//! let error = link.run("start").unwrap_err();
//! assert_eq!(error.to_string(), "ip failed: Operation not permitted");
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
