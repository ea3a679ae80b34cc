//! `ocfkit new`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ocfkit_scaffold::{Language, Risks, SdkSource, Template, Update};
use ocfkit_source::text::{printable, quote};

use super::terminal::print;

/// Write a new agent project, or update the SDK of one
#[derive(clap::Args)]
pub struct NewCommand {
    /// The directory to create; its name is the agent's
    #[arg(required_unless_present = "update_sdk")]
    name: Option<PathBuf>,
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
    /// In a project: replace its copy of the SDK with the one in this ocfkit, and change nothing else
    #[arg(long, conflicts_with_all = ["name", "language", "template", "sdk_git", "sdk_path"])]
    update_sdk: bool,
    /// Update even a copy that is newer, or that was edited; an edited one is kept beside the new one
    #[arg(long, requires = "update_sdk", conflicts_with = "name")]
    force: bool,
}

impl NewCommand {
    pub fn run(self) -> Result<u8> {
        match &self.name {
            Some(name) => self.create(name)?,
            None => self.update()?,
        }
        Ok(0)
    }

    fn create(&self, name: &Path) -> Result<()> {
        let sdk = match (&self.sdk_git, &self.sdk_path) {
            (Some(url), _) => SdkSource::Git(url.clone()),
            (None, Some(dir)) => SdkSource::Path(dir.clone()),
            (None, None) => SdkSource::Embedded,
        };
        let is_rust = self.language == Language::Rust;
        ensure!(
            is_rust || matches!(sdk, SdkSource::Embedded),
            "only an agent in Rust has the SDK"
        );
        if !is_rust && let Some(substitute) = self.template.substitute_for_scripts() {
            bail!(
                "this template is built on the SDK, and so needs Rust; for a script, use --template {}",
                substitute.name()
            );
        }
        ocfkit_scaffold::create(name, self.language, self.template, &sdk)?;

        let dir = printable(&quote(&name.to_string_lossy()));
        let script = name.file_name().unwrap_or_default().to_string_lossy();
        let agent_file = if is_rust { "src/main.rs" } else { &script };
        let first_command = if is_rust { "cargo test" } else { "make lint" };
        let check_command = if self.template.is_checked_as_root() {
            "cargo build && sudo --preserve-env env \"PATH=$PATH\" ocfkit check"
        } else {
            "ocfkit check"
        };
        print(&format!(
            "Created {dir}. The agent is its file {agent_file}. Next:\n\n  \
             cd {dir}\n  {first_command}\n  {check_command}\n"
        ))?;
        Ok(())
    }

    fn update(&self) -> Result<()> {
        let here = std::env::current_dir().context("cannot find the current directory")?;
        let risks = if self.force {
            Risks::Accept
        } else {
            Risks::Refuse
        };
        let update = ocfkit_scaffold::update_sdk(&here, risks)?;
        print(&describe(&update, &here))?;
        Ok(())
    }
}

fn describe(update: &Update, here: &Path) -> String {
    let show = |path: &Path| {
        let short = path.strip_prefix(here).ok().filter(|_| path != here);
        printable(&short.unwrap_or(path).to_string_lossy())
    };
    let dir = show(&update.dir);
    let sdk = &update.sdk;
    let Some(replacement) = &update.replacement else {
        return format!("{dir} is already {sdk}.\n");
    };

    let mut text = format!("{dir} is now {sdk}.\n");
    if let Some(previous) = replacement
        .previous
        .as_ref()
        .filter(|previous| *previous != sdk)
    {
        text += &format!("It was {previous}.\n");
    }
    if let Some(kept_in) = &replacement.kept_in {
        let kept_in = show(kept_in);
        text += &format!("The old copy, with any edits of yours, is kept in {kept_in}.\n");
    }
    text += "Next:\n\n";
    if replacement.lock_file_may_be_stale {
        text += "  cargo update --workspace    # fits Cargo.lock to this SDK's dependencies\n";
    }
    text + "  cargo test\n  ocfkit check\n"
}
