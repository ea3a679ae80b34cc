//! `ocfkit check --demo`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use ocfkit_sandbox::{Confinement, SandboxHost, SandboxSpec};
use ocfkit_suite::SubjectConfig;

const AGENT: &str = include_str!("demo-agent.sh");

/// Writes the agent into `dir`, and returns how to check it.
pub fn install(dir: &Path) -> Result<SubjectConfig> {
    let agent = dir.join("demo");
    fs::write(&agent, AGENT)?;
    for path in [dir, &agent] {
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    let mut config = SubjectConfig::new(agent.to_string_lossy());
    config.name = Some("demo".into());
    config.settings.parameters = [("rundir".into(), "{dir}/demo".into())].into();
    if !can_boot_sandbox() {
        // The agent touches nothing but its scratch directory, so it can do without one.
        config.settings.no_sandbox = true;
        // Such a host may have no user but root, and the demo should still come to a verdict.
        config.skip.push("metadata-unprivileged".into());
    }
    Ok(config)
}

fn can_boot_sandbox() -> bool {
    let Ok(host) = SandboxHost::start(Confinement::Confined, &[]) else {
        return false;
    };
    host.boot(&SandboxSpec::default()).is_ok()
}
