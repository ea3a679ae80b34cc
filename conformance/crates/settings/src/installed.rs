//! The Pacemaker that this host has.

use std::sync::OnceLock;

use ocfkit_ocf::Pacemaker;
use ocfkit_sandbox::Exec;

/// The version that this host's Pacemaker gives. A remote node or a build host may have only the tools.
pub fn version() -> Option<&'static str> {
    static INSTALLED: OnceLock<Option<String>> = OnceLock::new();
    let ask = |program: &str| {
        let path = format!(
            "{}:{}",
            std::env::var("PATH").unwrap_or_default(),
            Exec::PATH
        );
        let said = duct::cmd!(program, "--version")
            .env("PATH", path)
            .stdin_null()
            .stderr_null()
            .read()
            .ok()?;
        let version = said
            .strip_prefix("Pacemaker ")?
            .split(|c: char| c != '.' && !c.is_ascii_digit())
            .next()?;
        (!version.is_empty()).then(|| version.to_owned())
    };
    INSTALLED
        .get_or_init(|| ["pacemakerd", "crm_error"].into_iter().find_map(ask))
        .as_deref()
}

/// The release for a user who has chosen none.
pub fn usual() -> Pacemaker {
    version().map_or(Pacemaker::NEWEST, Pacemaker::nearest)
}
