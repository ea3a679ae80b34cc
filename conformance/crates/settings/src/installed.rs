//! The Pacemaker that this host has.

use std::sync::OnceLock;

use ocfkit_ocf::Pacemaker;
use ocfkit_sandbox::Exec;

/// The version that this host's Pacemaker gives.
pub fn version() -> Option<&'static str> {
    static INSTALLED: OnceLock<Option<String>> = OnceLock::new();
    // A remote node or a build host may have only the tools.
    let programs = ["pacemakerd", "crm_error"];
    INSTALLED
        .get_or_init(|| programs.into_iter().find_map(ask_version))
        .as_deref()
}

fn ask_version(program: &str) -> Option<String> {
    let own_path = std::env::var("PATH").unwrap_or_default();
    let output = duct::cmd!(program, "--version")
        .env("PATH", format!("{own_path}:{}", Exec::PATH))
        .stdin_null()
        .stderr_null()
        .read()
        .ok()?;
    let version = output
        .strip_prefix("Pacemaker ")?
        .split(|c: char| c != '.' && !c.is_ascii_digit())
        .next()?;
    (!version.is_empty()).then(|| version.to_owned())
}

/// The release for a user who has chosen none.
pub fn default_release() -> Pacemaker {
    version().map_or(Pacemaker::NEWEST, Pacemaker::nearest)
}
