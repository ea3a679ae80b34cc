//! `ocfkit new`.

use std::path::PathBuf;

use anyhow::Result;

use crate::scaffold::{self, Sdk, Template};
use crate::text::{printable, quote};

/// Write a new agent project in Rust
#[derive(clap::Args)]
pub struct New {
    /// The directory to create; its name is the agent's
    name: PathBuf,
    /// What kind of resource it manages
    #[arg(short, long, default_value = "basic")]
    template: Template,
    /// Take the SDK from this git repository, instead of writing a copy into the project
    #[arg(long, value_name = "URL")]
    sdk_git: Option<String>,
    /// Take the SDK from this directory
    #[arg(long, value_name = "DIR", conflicts_with = "sdk_git")]
    sdk_path: Option<PathBuf>,
}

impl New {
    pub fn run(self) -> Result<u8> {
        let sdk = self.sdk_git.map(Sdk::Git).or(self.sdk_path.map(Sdk::Path)).unwrap_or(Sdk::Embedded);
        scaffold::create(&self.name, self.template, &sdk)?;
        let dir = printable(&quote(&self.name.to_string_lossy()));
        super::terminal::print(&format!(
            "Created {dir}. The agent is in src/main.rs. Next:\n\n  cd {dir}\n  cargo test\n  ocfkit check\n"
        ))
        .map(|()| 0)
    }
}
