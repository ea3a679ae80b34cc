//! The host's own systemd as the first process of a sandbox, with nothing started.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use ocfkit_source::files::list_dir;
use rustix::mount::{self, MountFlags};
use rustix::process::{getpid, set_child_subreaper};
use rustix::thread::UnshareFlags;

use crate::cleanup::{KernelResource, RegistryLock};
use crate::files::{self, make_dir};
use crate::protocol::Exec;
use crate::{processes, staging, sys};

const PROGRAM: &str = "/lib/systemd/systemd";
/// Exists once systemd takes requests.
pub(crate) const SOCKET: &str = "/run/systemd/private";
/// Has an entry for each active unit.
pub(crate) const ACTIVE_UNITS: &str = "/run/systemd/units";
/// Where agents put units and drop-ins that a reboot removes.
pub(crate) const RUNTIME_UNITS: &str = "/run/systemd/system";
/// What these want would set up hardware, empty /tmp and start the host's services.
const EARLY_TARGETS: [&str; 6] = ["sysinit", "basic", "local-fs", "sockets", "timers", "paths"];

/// Units here take precedence over all others.
const UNIT_OVERRIDES: &str = "/run/systemd/system.control";
const STATE_DIRS: [&str; 3] = ["/run/systemd", "/run/mount", "/var/lib/systemd"];
const MACHINE_ID: &[u8] = b"0cf0cf0cf0cf4cf08cf0cf0cf0cf0cf0\n";

/// Whether the path is part of systemd's own state.
pub fn is_own_state(path: &Path) -> bool {
    STATE_DIRS.iter().any(|dir| path.starts_with(dir)) && !path.starts_with(RUNTIME_UNITS)
}

pub fn is_installed() -> bool {
    Path::new(PROGRAM).exists()
}

/// Gives the namespace owner a view of its control group, under which each sandbox makes its own.
pub(crate) fn mount_owners_cgroup() -> Result<()> {
    let mount_point = staging::path(staging::CGROUP);
    make_dir(&mount_point, 0o755)?;
    sys::unshare(UnshareFlags::NEWCGROUP).context("a control group namespace")?;
    mount_cgroups(&mount_point).context("mounting cgroup2")
}

fn mount_cgroups(target: &Path) -> Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount::mount("cgroup2", target, "cgroup2", flags, None)?)
}

/// Moves into a new control group, which becomes the root of all that this process sees.
pub(crate) fn enter_cgroup() -> Result<()> {
    const FAILURE: &str = "entering a control group";
    let registry = RegistryLock::shared()?;
    let cgroup = tempfile::Builder::new()
        .prefix("ocfkit-")
        .permissions(fs::Permissions::from_mode(0o755))
        .tempdir_in(staging::path(staging::CGROUP))
        .context("systemd needs a control group of its own, which takes root or --vm")?
        .keep();
    let entered = fs::write(cgroup.join("cgroup.procs"), "0");
    // It must be removed later even if it could not be entered.
    registry.register(&KernelResource::Cgroup(cgroup))?;
    entered.context(FAILURE)?;
    sys::unshare(UnshareFlags::NEWCGROUP).context(FAILURE)
}

/// Pid 1 becomes systemd, and this returns in a child of it.
pub(crate) fn boot() -> Result<()> {
    mount_cgroups("/sys/fs/cgroup".as_ref()).context("mounting the control groups")?;
    remove_state_of_earlier_boot()?;
    mask_boot_units()?;
    // Without one, systemd takes this for the first boot and enables every service.
    files::write("/etc/machine-id".as_ref(), MACHINE_ID, 0o444)?;
    let uname = rustix::system::uname();
    files::write("/etc/hostname".as_ref(), uname.nodename().to_bytes(), 0o644)?;
    let is_parent = sys::fork()?.is_some();
    if is_parent {
        exec_systemd();
    }
    processes::include_children_of_init();
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// The files of a set-up come with the state of the systemd under which it ran.
fn remove_state_of_earlier_boot() -> Result<()> {
    let dir = Path::new("/run/systemd");
    for name in list_dir(dir) {
        let path = dir.join(name);
        if is_own_state(&path) {
            files::remove(&path)?;
        }
    }
    Ok(())
}

fn mask_boot_units() -> Result<()> {
    let overrides = Path::new(UNIT_OVERRIDES);
    let mask = |link: &Path| files::symlink("/dev/null".as_ref(), link);
    for target in EARLY_TARGETS {
        let wants = format!("{target}.target.wants");
        let overridden_wants = overrides.join(&wants);
        make_dir(&overridden_wants, 0o755)?;
        for unit_dir in ["/etc/systemd/system", "/lib/systemd/system"] {
            for unit in list_dir(&Path::new(unit_dir).join(&wants)) {
                mask(&overridden_wants.join(unit))?;
            }
        }
    }
    mask(&overrides.join("tmp.mount"))?;
    mask(&overrides.join("systemd-remount-fs.service"))
}

fn exec_systemd() -> ! {
    let _ = Command::new(PROGRAM)
        .args([
            "--unit=basic.target",
            "--log-target=syslog",
            "--default-standard-output=null",
        ])
        .env("container", "ocfkit")
        .env("SYSTEMD_FSTAB", "/dev/null")
        .env("PATH", Exec::PATH)
        .stderr(Stdio::null())
        .exec();
    std::process::exit(1)
}
