//! Makes a bare sandbox look like a cluster node.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_ocf::{DEFAULT_ROOT, Pacemaker};
use ocfkit_sandbox::{Exec, FileKind, Sandbox, SandboxFacts, Termination};

use crate::machine::{BYSTANDER, CORES, LOG};

const COPY_LIMIT: Duration = Duration::from_secs(120);

/// Gives a sandbox the stand-ins and directories that a cluster node has, and opens the way to `paths`.
pub(super) fn furnish(
    sandbox: &mut Sandbox,
    facts: &SandboxFacts,
    paths: &[PathBuf],
    pacemaker: Pacemaker,
) -> Result<()> {
    let work = &facts.work_dir;
    for (name, mode) in [
        ("dir", 0o777),
        ("log", 0o777),
        ("cluster", 0o777),
        ("run", 0o1755),
        (ocfkit_mocks::STATE, 0o777),
    ] {
        sandbox.remove(&work.join(name))?;
        sandbox.make_dir(&work.join(name), mode)?;
    }
    sandbox.write(&work.join(LOG), "", 0o666)?;
    sandbox.symlink("ocfkit".as_ref(), &work.join("bin").join(BYSTANDER))?;
    ocfkit_stand_ins::install(sandbox, facts, pacemaker)
        .context("cannot install the stand-ins for the cluster tools")?;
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

/// Installs the libraries of an agent that is not installed, for the paths that it spells out.
pub(super) fn install_own_files(
    sandbox: &mut Sandbox,
    facts: &SandboxFacts,
    agent: &Agent,
) -> Result<()> {
    let Some(stage) = agent.stage.as_ref().filter(|_| facts.confined) else {
        return Ok(());
    };
    for dir in stage.ocf_dirs() {
        let target = Path::new(DEFAULT_ROOT).join(dir.file_name().unwrap_or_default());
        if dir.canonicalize().ok() == target.canonicalize().ok() {
            continue;
        }
        make_dir_if_missing(sandbox, &target)?;
        let [from, to] = [dir.join("."), target].map(|path| path.to_string_lossy().into_owned());
        let copied = sandbox.exec(Exec::new(
            "/bin/cp",
            &["-R", "--remove-destination", &from, &to],
            COPY_LIMIT,
        ))?;
        ensure!(
            copied.ending == Termination::Exited(0),
            "cannot lay {} over {to}: {}",
            dir.display(),
            copied.stderr.trim()
        );
    }
    for library in stage.libraries() {
        make_dir_if_missing(
            sandbox,
            library.installed.parent().unwrap_or(&library.installed),
        )?;
        // The host's file may belong to another user, or be a link.
        if sandbox.kind(&library.installed)? == Some(FileKind::File) {
            sandbox.remove(&library.installed)?;
        }
        sandbox.write(&library.installed, library.contents()?, 0o755)?;
    }
    Ok(())
}

fn make_dir_if_missing(sandbox: &mut Sandbox, dir: &Path) -> Result<()> {
    if sandbox.kind(dir)?.is_none() {
        sandbox.make_dir(dir, 0o755)?;
    }
    Ok(())
}
