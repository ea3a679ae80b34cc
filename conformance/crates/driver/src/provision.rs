//! Makes a bare sandbox look like a cluster node that has the agent installed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_ocf::{DEFAULT_ROOT, Pacemaker};
use ocfkit_sandbox::{Exec, FileKind, Sandbox, SandboxFacts, Termination};

/// The program name under which ocfkit idles, as a process that has nothing to do with the agent.
pub const BYSTANDER: &str = "bystander";
/// The name of the node in a sandbox.
pub const LOCAL_NODE: &str = "n1";
/// The working directory of Pacemaker's daemons.
pub const CORES_DIR: &str = "/var/lib/pacemaker/cores";
/// Pacemaker's log, relative to the sandbox's work directory.
pub const LOG_FILE: &str = "log/pacemaker.log";
/// The disk that holds a provisioned sandbox, from which others boot.
pub const TEMPLATE_DISK: &str = "template";

const COPY_TIMEOUT: Duration = Duration::from_secs(120);

/// Gives a sandbox the stand-ins and directories that a cluster node has, and lets it reach
/// `needed_paths` of the host.
pub fn provision_node(
    sandbox: &mut Sandbox,
    facts: &SandboxFacts,
    needed_paths: &[PathBuf],
    pacemaker: Pacemaker,
) -> Result<()> {
    let work_dir = &facts.work_dir;
    let dirs = [
        ("dir", 0o777),
        ("log", 0o777),
        ("cluster", 0o777),
        ("run", 0o1755),
        (ocfkit_mocks::STATE_DIR, 0o777),
    ];
    for (name, mode) in dirs {
        sandbox.remove(&work_dir.join(name))?;
        sandbox.make_dir(&work_dir.join(name), mode)?;
    }
    sandbox.write(&work_dir.join(LOG_FILE), "", 0o666)?;
    sandbox.symlink("ocfkit".as_ref(), &work_dir.join("bin").join(BYSTANDER))?;
    ocfkit_stand_ins::install(sandbox, facts, pacemaker)
        .context("cannot install the stand-ins for the cluster tools")?;
    if facts.confined {
        if sandbox.file_kind(CORES_DIR.as_ref())?.is_none() {
            // Without root, /var/lib may not be ours to write; the agent then runs in `/`.
            let _ = sandbox.make_dir(CORES_DIR.as_ref(), 0o755);
        }
        for path in needed_paths.iter().filter(|path| path.exists()) {
            sandbox.make_reachable(path)?;
        }
    }
    Ok(())
}

/// Puts the files of an agent that is not installed where installing would, since it may load them
/// by absolute paths.
pub fn install_agent_files(
    sandbox: &mut Sandbox,
    facts: &SandboxFacts,
    agent: &Agent,
) -> Result<()> {
    let Some(stage) = &agent.stage else {
        return Ok(());
    };
    if !facts.confined {
        return Ok(());
    }
    for dir in stage.ocf_dirs() {
        copy_into_ocf_root(sandbox, &dir)?;
    }
    for library in stage.libraries() {
        let target = &library.installed;
        make_dir_if_missing(sandbox, target.parent().unwrap_or(target))?;
        // The host's file may belong to another user, or be a link.
        if sandbox.file_kind(target)? == Some(FileKind::File) {
            sandbox.remove(target)?;
        }
        sandbox.write(target, library.read()?, 0o755)?;
    }
    Ok(())
}

/// Copies a directory such as `lib` over the one of that name in the default `OCF_ROOT`.
fn copy_into_ocf_root(sandbox: &mut Sandbox, dir: &Path) -> Result<()> {
    let target = Path::new(DEFAULT_ROOT).join(dir.file_name().unwrap_or_default());
    if dir.canonicalize().ok() == target.canonicalize().ok() {
        return Ok(());
    }
    make_dir_if_missing(sandbox, &target)?;
    let contents = dir.join(".");
    let from = contents.to_string_lossy();
    let to = target.to_string_lossy();
    let args = ["-R", "--remove-destination", &from, &to];
    let copy = sandbox.exec(Exec::new("/bin/cp", &args, COPY_TIMEOUT))?;
    ensure!(
        copy.termination == Termination::Exited(0),
        "cannot lay {} over {to}: {}",
        dir.display(),
        copy.stderr.trim()
    );
    Ok(())
}

fn make_dir_if_missing(sandbox: &mut Sandbox, dir: &Path) -> Result<()> {
    if sandbox.file_kind(dir)?.is_none() {
        sandbox.make_dir(dir, 0o755)?;
    }
    Ok(())
}
