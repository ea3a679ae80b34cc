//! Makes a bare sandbox look like a cluster node.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::machine::{BYSTANDER, CORES, LOG};
use super::tools;
use crate::ocf::Pacemaker;
use crate::sandbox::{Facts, Sandbox};

/// Gives a sandbox the stand-ins and directories that a cluster node has, and opens the way to `paths`.
pub(super) fn furnish(sandbox: &mut Sandbox, facts: &Facts, paths: &[PathBuf], pacemaker: Pacemaker) -> Result<()> {
    let work = &facts.work_dir;
    for (name, mode) in
        [("dir", 0o777), ("log", 0o777), ("cluster", 0o777), ("run", 0o1755), (super::mocks::STATE, 0o777)]
    {
        sandbox.remove(&work.join(name))?;
        sandbox.make_dir(&work.join(name), mode)?;
    }
    sandbox.write(&work.join(LOG), "", 0o666)?;
    sandbox.symlink("ocfkit".as_ref(), &work.join("bin").join(BYSTANDER))?;
    tools::install(sandbox, facts, pacemaker).context("cannot install the stand-ins for the cluster tools")?;
    if facts.confined {
        if sandbox.kind(CORES.as_ref())?.is_none() {
            // Without root, /var/lib may not be ours to write; the agent then runs in `/`.
            let _ = sandbox.make_dir(CORES.as_ref(), 0o755);
        }
        for path in paths.iter().filter(|path| path.exists()) {
            sandbox.expose(path)?;
        }
    }
    Ok(())
}
