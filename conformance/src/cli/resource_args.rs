//! The flags that say how a resource is configured and run.

use std::path::PathBuf;

use ocfkit_settings::{ReleaseSet, SettingFlags, Settings};

use super::recipe_lookup::RecipeArgs;

/// The flags of every command that calls an agent, if only for its metadata.
#[derive(clap::Args)]
pub struct HostArgs {
    /// Where agents and their shell library are installed, such as DESTDIR/usr/lib/ocf
    #[arg(long, value_name = "DIR", env = "OCF_ROOT")]
    pub ocf_root: Option<PathBuf>,
    /// Answer for these releases of Pacemaker, such as 2.1.9,3.0; also installed or all
    /// [default: the installed one, else the newest]
    #[arg(long, value_name = "VERSION", value_delimiter = ',', value_parser = ReleaseSet::parse)]
    pacemaker: Vec<ReleaseSet>,
    /// Let agents act on this system, where namespaces are refused
    #[arg(long)]
    pub no_sandbox: bool,
}

impl HostArgs {
    pub fn releases(&self) -> ReleaseSet {
        self.pacemaker.iter().cloned().collect()
    }

    pub fn settings(&self) -> Settings {
        Settings {
            no_sandbox: self.no_sandbox,
            ..Settings::default()
        }
    }
}

/// The flags that `check` and `run` share. To add one, see [`Settings`].
#[derive(clap::Args)]
#[command(next_help_heading = "The resource")]
pub struct ResourceArgs {
    #[command(flatten)]
    flags: SettingFlags,
    /// Begin with the agent's recipe, and add the other options to it
    #[arg(long)]
    pub recipe: bool,
    #[command(flatten)]
    pub recipes: RecipeArgs,
    #[command(flatten)]
    pub host: HostArgs,
}

impl ResourceArgs {
    pub fn settings(&self) -> Settings {
        let mut settings = self.flags.0.clone();
        settings.merge(self.host.settings());
        settings
    }
}
