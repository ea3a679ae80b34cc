//! `ocfkit new`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use ocfkit_scaffold::{Language, SdkSource, Template};
use ocfkit_source::text::{printable, quote};

use super::terminal::print;

/// Write a new agent project
#[derive(clap::Args)]
pub struct NewCommand {
    /// The directory to create; its name is the agent's
    name: PathBuf,
    /// What it is written in
    #[arg(short, long, default_value = "rust")]
    language: Language,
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

impl NewCommand {
    pub fn run(self) -> Result<u8> {
        let sdk = match (self.sdk_git, self.sdk_path) {
            (Some(url), _) => SdkSource::Git(url),
            (None, Some(dir)) => SdkSource::Path(dir),
            (None, None) => SdkSource::Embedded,
        };
        let is_rust = self.language == Language::Rust;
        ensure!(
            is_rust || matches!(sdk, SdkSource::Embedded),
            "only an agent in Rust has the SDK"
        );
        ensure!(
            is_rust || self.template != Template::Replicated,
            "the election is part of the SDK, so this template needs Rust; for a script, use --template promotable"
        );
        ocfkit_scaffold::create(&self.name, self.language, self.template, &sdk)?;

        let dir = printable(&quote(&self.name.to_string_lossy()));
        let script = self.name.file_name().unwrap_or_default().to_string_lossy();
        let agent_file = if is_rust { "src/main.rs" } else { &script };
        let first_command = if is_rust { "cargo test" } else { "make lint" };
        print(&format!(
            "Created {dir}. The agent is its file {agent_file}. Next:\n\n  \
             cd {dir}\n  {first_command}\n  ocfkit check\n"
        ))?;
        Ok(0)
    }
}
