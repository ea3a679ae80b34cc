//! The host's own systemd as the first process of a sandbox, with nothing started.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use ocfkit_source::files::names_in;
use rustix::mount::{self, MountFlags};
use rustix::process::{getpid, set_child_subreaper};
use rustix::thread::UnshareFlags;

use crate::files::{self, make_dir, stage};
use crate::loans::{Ledger, Loan};
use crate::protocol::Exec;
use crate::{processes, sys};

const PROGRAM: &str = "/lib/systemd/systemd";
/// Where the keeper has its own control group in view.
const CGROUPS: &str = "cgroup";
/// Exists once systemd takes orders.
pub const SOCKET: &str = "/run/systemd/private";
/// Has an entry for each active unit.
pub const ACTIVE_UNITS: &str = "/run/systemd/units";
/// Where agents put units and drop-ins that a reboot removes.
pub const RUNTIME_UNITS: &str = "/run/systemd/system";
/// What these want would set up hardware, empty /tmp and start the host's services.
const EARLY_TARGETS: [&str; 6] = ["sysinit", "basic", "local-fs", "sockets", "timers", "paths"];

/// Whether systemd itself keeps this path.
pub fn keeps(path: &Path) -> bool {
    ["/run/systemd", "/run/mount", "/var/lib/systemd"]
        .iter()
        .any(|tree| path.starts_with(tree))
        && !path.starts_with(RUNTIME_UNITS)
}

pub fn is_installed() -> bool {
    Path::new(PROGRAM).exists()
}

/// For the keeper.
pub(super) fn show_cgroups() -> Result<()> {
    make_dir(&stage(CGROUPS), 0o755)?;
    sys::unshare(UnshareFlags::NEWCGROUP).context("a control group namespace")?;
    mount_cgroups(&stage(CGROUPS)).context("mounting cgroup2")
}

fn mount_cgroups(target: &Path) -> Result<()> {
    Ok(mount::mount(
        "cgroup2",
        target,
        "cgroup2",
        MountFlags::NOSUID | MountFlags::NODEV,
        None,
    )?)
}

/// Moves into a new control group, which becomes the root of all that this process sees.
pub(super) fn enter_cgroup() -> Result<()> {
    let ledger = Ledger::open()?;
    let mut builder = tempfile::Builder::new();
    let made = builder
        .prefix("ocfkit-")
        .permissions(fs::Permissions::from_mode(0o755))
        .tempdir_in(stage(CGROUPS));
    let group = made
        .context("systemd needs a control group of its own, which takes root or --vm")?
        .keep();
    let entered = fs::write(group.join("cgroup.procs"), "0");
    ledger.note(&Loan::Cgroup(group))?;
    entered
        .and_then(|()| sys::unshare(UnshareFlags::NEWCGROUP))
        .context("entering a control group")
}

/// Pid 1 becomes systemd, and a child of it goes on.
pub(super) fn boot() -> Result<()> {
    mount_cgroups("/sys/fs/cgroup".as_ref()).context("mounting the control groups")?;
    forget_earlier_boot()?;
    let overrides = Path::new("/run/systemd/system.control");
    for wants in EARLY_TARGETS.map(|target| format!("{target}.target.wants")) {
        make_dir(&overrides.join(&wants), 0o755)?;
        for unit in ["/etc", "/lib"]
            .iter()
            .flat_map(|top| names_in(&Path::new(top).join("systemd/system").join(&wants)))
        {
            files::symlink("/dev/null".as_ref(), &overrides.join(&wants).join(unit))?;
        }
    }
    for unit in ["tmp.mount", "systemd-remount-fs.service"] {
        files::symlink("/dev/null".as_ref(), &overrides.join(unit))?;
    }
    // Without one, systemd takes this for the first boot and enables every service.
    files::write(
        "/etc/machine-id".as_ref(),
        b"0cf0cf0cf0cf4cf08cf0cf0cf0cf0cf0\n",
        0o444,
    )?;
    files::write(
        "/etc/hostname".as_ref(),
        rustix::system::uname().nodename().to_bytes(),
        0o644,
    )?;
    if sys::fork()?.is_some() {
        let mut systemd = Command::new(PROGRAM);
        systemd.args([
            "--unit=basic.target",
            "--log-target=syslog",
            "--default-standard-output=null",
        ]);
        systemd.envs([
            ("container", "ocfkit"),
            ("SYSTEMD_FSTAB", "/dev/null"),
            ("PATH", Exec::PATH),
        ]);
        let _ = systemd.stderr(Stdio::null()).exec();
        std::process::exit(1);
    }
    processes::count_from_init();
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// The files of a set-up come with the state of the systemd under which it ran.
fn forget_earlier_boot() -> Result<()> {
    let entries = names_in("/run/systemd".as_ref())
        .into_iter()
        .map(|name| Path::new("/run/systemd").join(name));
    entries
        .filter(|path| keeps(path))
        .try_for_each(|path| files::remove(&path))
}
