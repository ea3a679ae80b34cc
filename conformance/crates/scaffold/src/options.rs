//! The choices that a new project is made from.

use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Template {
    /// A resource that is set up and taken down, with no process
    Basic,
    /// A long-running process
    Daemon,
    /// A systemd unit, with a health check; in Rust only
    Systemd,
    /// A podman container, with a health check; in Rust only
    Container,
    /// A service with a promoted and an unpromoted role
    Promotable,
    /// A service whose replicas copy a primary, with an election; in Rust only
    Replicated,
}

impl Template {
    /// The nearest template for a script, if this one needs the SDK.
    pub fn substitute_for_scripts(self) -> Option<Self> {
        match self {
            Self::Basic | Self::Daemon | Self::Promotable => None,
            Self::Systemd | Self::Container => Some(Self::Basic),
            Self::Replicated => Some(Self::Promotable),
        }
    }

    /// Whether its check boots systemd, which takes root.
    pub fn is_checked_as_root(self) -> bool {
        matches!(self, Self::Systemd | Self::Container)
    }

    /// Its name on the command line, and its directory among the templates of a language.
    pub fn name(self) -> &'static str {
        match self {
            Self::Basic => "basic",
            Self::Daemon => "daemon",
            Self::Systemd => "systemd",
            Self::Container => "container",
            Self::Promotable => "promotable",
            Self::Replicated => "replicated",
        }
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    /// With the SDK
    Rust,
    /// POSIX shell, with the library of resource-agents
    Shell,
    /// With the library of resource-agents
    Python,
}

impl Language {
    /// Its directory among the templates.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Shell => "shell",
            Self::Python => "python",
        }
    }
}

/// Where a project in Rust gets the SDK from.
pub enum SdkSource {
    /// A copy that is written into the project.
    Embedded,
    Git(String),
    /// The SDK's directory, or a checkout of ocfkit.
    Path(PathBuf),
}

impl SdkSource {
    pub(crate) fn is_vendored_in(&self, language: Language) -> bool {
        language == Language::Rust && matches!(self, Self::Embedded)
    }
}
