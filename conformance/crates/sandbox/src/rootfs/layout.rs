//! Plans a sandbox's root from the host's mounts, builds it, and moves into it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::mount::{self, MountPropagationFlags, UnmountFlags};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

use super::devices;
use super::overlay::OverlayMounter;
use super::run_dir::{self, RunSubdir};
use crate::disks::{self, Disk};
use crate::equipment::Equipment;
use crate::files::{make_dir, readable_entries, under_root};
use crate::mounting::{bind_read_only, mount_tmpfs};
use crate::protocol::{OWN_EXECUTABLE, SHARED_DIR, SandboxSpec, WORK_DIR};
use crate::sys::seccomp;
use crate::vm::modules;
use crate::write_layers::WriteLayers;
use crate::{staging, users};

/// Trees that a sandbox makes anew.
const REPLACED: [&str; 5] = ["/proc", "/sys", "/dev", "/run", WORK_DIR];
/// Only a sandbox with a kernel of its own keeps these.
const KERNEL_CAPABILITIES: [CapabilitySet; 5] = [
    CapabilitySet::SYS_MODULE,
    CapabilitySet::SYS_RAWIO,
    CapabilitySet::MKNOD,
    CapabilitySet::SYSLOG,
    CapabilitySet::WAKE_ALARM,
];
/// No sandbox keeps these.
const MACHINE_CAPABILITIES: [CapabilitySet; 2] = [CapabilitySet::SYS_BOOT, CapabilitySet::SYS_TIME];

/// What is put at one path of the root.
enum RootEntry {
    /// A writable view of the host's directory.
    HostOverlay,
    /// A writable directory that begins empty.
    EmptyOverlay,
    /// A plain directory, which holds further entries.
    Dir,
    Symlink(PathBuf),
    /// The host's file, read-only.
    File,
}

/// How the root of each sandbox is put together.
pub struct RootLayout {
    /// Parents come before their children.
    entries: Vec<(PathBuf, RootEntry)>,
    needed_paths: Vec<PathBuf>,
    run_subdirs: Vec<RunSubdir>,
    in_user_namespace: bool,
}

impl RootLayout {
    /// Reads the host's mounts and sets up the staging directory, inside the namespace owner's new
    /// mount namespace.
    pub fn plan(needed_paths: &[PathBuf]) -> Result<Self> {
        let in_user_namespace = !users::are_all_ids_mapped();
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        mount::mount_change("/", private).context("making mounts private")?;
        let mount_points = host_mount_points()?;
        mount_tmpfs(staging::ROOT.as_ref(), 0o755)?;
        for name in [
            staging::EMPTY,
            staging::SANDBOX,
            staging::VOLUMES,
            staging::SHARED,
            staging::CLEANUP,
        ] {
            make_dir(&staging::path(name), 0o755)?;
        }

        let mut entries = Vec::new();
        if can_see_under_mounts()? {
            for path in mount_points.iter().filter(|path| !is_replaced(path)) {
                let entry = if path.is_dir() {
                    RootEntry::HostOverlay
                } else {
                    RootEntry::File
                };
                entries.push((path.clone(), entry));
            }
        } else {
            plan_around_mounts("/".as_ref(), &mount_points, &mut entries);
        }
        for tree in ["/run", WORK_DIR] {
            entries.push((tree.into(), RootEntry::EmptyOverlay));
        }
        Ok(Self {
            entries,
            needed_paths: needed_paths.to_vec(),
            run_subdirs: run_dir::list_host_subdirs(),
            in_user_namespace,
        })
    }

    /// Builds the root, moves into it, and gives up the privileges that reach the host.
    pub fn enter(
        &self,
        spec: &SandboxSpec,
        equipment: &Equipment,
    ) -> Result<(WriteLayers, Vec<Disk>)> {
        let sandbox_dir = staging::path(staging::SANDBOX);
        mount_tmpfs(&sandbox_dir, 0o755)?;
        let root = sandbox_dir.join("root");
        make_dir(&root, 0o755)?;
        mount::mount_bind(&root, &root)?;
        let volume = match &spec.volume {
            Some(name) => staging::volume(name),
            None => sandbox_dir.join("disk"),
        };
        make_dir(&volume, 0o755)?;
        let base_volume = spec.base_volume.as_deref().map(staging::volume);

        let write_layers = self.mount_entries(&root, &volume, base_volume.as_deref())?;
        if base_volume.is_none() {
            run_dir::populate(&root, &self.run_subdirs);
        }
        if equipment.vm {
            devices::mount_unrestricted(&root)?;
            bind_host_path(
                &modules::real_dir(),
                &under_root(&root, &modules::usual_dir()),
            )?;
            users::make_shadow_readable(&root)?;
        } else {
            devices::mount_restricted(&root)?;
        }
        let mut disks = Vec::new();
        for (&size, number) in equipment.disks.iter().zip(1..) {
            disks.push(Disk::attach(
                &root,
                number,
                size,
                &volume,
                base_volume.as_deref(),
            )?);
        }
        if !disks.is_empty() && !equipment.vm {
            disks::hide_others(&root, &disks, &sandbox_dir)?;
        }
        self.bind_needed_paths(&root);
        bind_ocfkit(&root)?;
        bind_hosts_file(&root, &sandbox_dir, &spec.hosts)?;
        if spec.has_shared_dir {
            bind_shared_dir(&root)?;
        }
        change_root(&root)?;
        drop_privileges(equipment)?;
        Ok((write_layers, disks))
    }

    fn mount_entries(
        &self,
        root: &Path,
        volume: &Path,
        base_volume: Option<&Path>,
    ) -> Result<WriteLayers> {
        let overlays = OverlayMounter {
            volume,
            base_volume,
            needed_paths: &self.needed_paths,
            in_user_namespace: self.in_user_namespace,
        };
        let mut write_layers = WriteLayers::default();
        for (index, (path, entry)) in self.entries.iter().enumerate() {
            let target = under_root(root, path);
            match entry {
                RootEntry::Dir => make_dir(&target, fs::metadata(path)?.mode())?,
                RootEntry::Symlink(destination) => symlink(destination, &target)?,
                RootEntry::File => {
                    // A file that we may not see, or that has just gone, is simply absent.
                    let _ = bind_host_path(path, &target);
                }
                RootEntry::EmptyOverlay => {
                    let empty = staging::path(staging::EMPTY);
                    write_layers.add(overlays.mount(index, path, &empty, &target)?)?;
                }
                RootEntry::HostOverlay => match overlays.mount(index, path, path, &target) {
                    Ok(layer) => write_layers.add(layer)?,
                    Err(error) if path == Path::new("/") => return Err(error),
                    Err(_) => {
                        // Some file systems cannot be a layer.
                        let _ = bind_host_path(path, &target);
                    }
                },
            }
        }
        Ok(write_layers)
    }

    /// Shows the needed paths that lie deep in a replaced tree, such as /run/user/1000.
    fn bind_needed_paths(&self, root: &Path) {
        for path in &self.needed_paths {
            if is_replaced(path) && path.components().count() > 3 {
                let _ = bind_host_path(path, &under_root(root, path));
            }
        }
    }
}

fn is_replaced(path: &Path) -> bool {
    REPLACED.iter().any(|tree| path.starts_with(tree))
}

fn host_mount_points() -> Result<BTreeSet<PathBuf>> {
    let mut mount_points = BTreeSet::from([PathBuf::from("/")]);
    for mount in procfs::process::Process::myself()?.mountinfo()? {
        if mount.fs_type != "autofs" {
            let path = mount.mount_point.to_string_lossy().replace("\\040", " ");
            mount_points.insert(path.into());
        }
    }
    Ok(mount_points)
}

/// In a user namespace the kernel refuses to show what lies under an inherited mount, as an overlay
/// of `/` would.
fn can_see_under_mounts() -> Result<bool> {
    let probe = staging::path(staging::SANDBOX);
    if mount::mount_bind("/", &probe).is_err() {
        return Ok(false);
    }
    mount::unmount(&probe, UnmountFlags::DETACH)?;
    Ok(true)
}

/// Divides a tree into overlays that each contain no mount.
fn plan_around_mounts(
    dir: &Path,
    mount_points: &BTreeSet<PathBuf>,
    entries: &mut Vec<(PathBuf, RootEntry)>,
) {
    let contains_mount = |path: &Path| {
        mount_points
            .iter()
            .any(|mount| mount.starts_with(path) && mount != path)
    };
    for child in readable_entries(dir) {
        let path = child.path();
        let Ok(file_type) = child.file_type() else {
            continue;
        };
        if is_replaced(&path) {
            continue;
        }
        if let Ok(destination) = fs::read_link(&path) {
            entries.push((path, RootEntry::Symlink(destination)));
        } else if !file_type.is_dir() {
            entries.push((path, RootEntry::File));
        } else if contains_mount(&path) {
            entries.push((path.clone(), RootEntry::Dir));
            plan_around_mounts(&path, mount_points, entries);
        } else {
            entries.push((path, RootEntry::HostOverlay));
        }
    }
}

/// Shows a host file or directory at `target`, read-only.
fn bind_host_path(source: &Path, target: &Path) -> Result<()> {
    let metadata = fs::metadata(source)?;
    ensure!(
        metadata.is_dir() || metadata.is_file(),
        "sockets and devices stay outside"
    );
    if !target.exists() {
        if metadata.is_dir() {
            fs::create_dir_all(target)?;
        } else {
            fs::create_dir_all(target.parent().unwrap_or(target))?;
            fs::write(target, "")?;
        }
    }
    bind_read_only(source, target)
}

/// Shows this program's own file, or a copy if that is private or has been rebuilt during a long
/// run.
fn bind_ocfkit(root: &Path) -> Result<()> {
    let bin = under_root(root, WORK_DIR.as_ref()).join("bin");
    make_dir(&bin, 0o755)?;
    let target = bin.join("ocfkit");
    let can_all_run_it = fs::metadata(OWN_EXECUTABLE)?.mode() & 0o555 == 0o555;
    // Once the file has been replaced, its link leads to a name that does not exist.
    if can_all_run_it
        && let Ok(own_file) = fs::read_link(OWN_EXECUTABLE)
        && bind_host_path(&own_file, &target).is_ok()
    {
        return Ok(());
    }
    let copy = staging::path(staging::OCFKIT_COPY);
    if !copy.exists() {
        let draft = tempfile::NamedTempFile::new_in(staging::ROOT)?.into_temp_path();
        fs::copy(OWN_EXECUTABLE, &draft).context("copying ocfkit")?;
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
        // Another sandbox may have been quicker.
        let _ = draft.persist_noclobber(&copy);
    }
    bind_host_path(&copy, &target)
}

fn bind_hosts_file(root: &Path, sandbox_dir: &Path, extra_lines: &str) -> Result<()> {
    let hosts = sandbox_dir.join("hosts");
    fs::write(
        &hosts,
        format!("127.0.0.1 localhost\n::1 localhost\n{extra_lines}"),
    )?;
    let _ = mount::mount_bind(&hosts, root.join("etc/hosts"));
    Ok(())
}

fn bind_shared_dir(root: &Path) -> Result<()> {
    let target = under_root(root, SHARED_DIR.as_ref());
    make_dir(&target, 0o755)?;
    Ok(mount::mount_bind(staging::path(staging::SHARED), target)?)
}

/// Makes `root` the root, and detaches the old one.
fn change_root(root: &Path) -> Result<()> {
    std::env::set_current_dir(root)?;
    rustix::process::pivot_root(".", ".").context("pivot_root")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    Ok(std::env::set_current_dir("/")?)
}

fn drop_privileges(equipment: &Equipment) -> Result<()> {
    if equipment.vm {
        return drop_capabilities(&MACHINE_CAPABILITIES);
    }
    drop_capabilities(&KERNEL_CAPABILITIES)?;
    drop_capabilities(&MACHINE_CAPABILITIES)?;
    // No namespace holds swap: the host's own pages would go to a scratch disk, and stay there.
    seccomp::refuse(&[libc::SYS_swapon, libc::SYS_swapoff]).context("forbidding swap")
}

fn drop_capabilities(capabilities: &[CapabilitySet]) -> Result<()> {
    for &capability in capabilities {
        remove_capability_from_bounding_set(capability).context("dropping capabilities")?;
    }
    Ok(())
}
