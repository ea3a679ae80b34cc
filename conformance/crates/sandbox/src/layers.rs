//! A root directory that shows the host's files and keeps every write to itself.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};

use crate::devices::{self, bind_read_only, tmpfs};
use crate::disks::{self, Disk};
use crate::equipment::Equipment;
use crate::files::{Layer, STAGE, Watched, beneath, make_dir, stage};
use crate::protocol::{SELF, SHARED_DIR, SandboxSpec, WORK_DIR};
use crate::sys::seccomp;
use crate::vm::modules;
use crate::{loans, runtime_dir, users};

/// Trees that a sandbox makes anew.
const REPLACED: [&str; 5] = ["/proc", "/sys", "/dev", "/run", WORK_DIR];
/// Directories that agents and ocfkit write to. Without root they must exist in our own layer,
/// because the kernel cannot copy up a directory whose owner has no id in the namespace.
const WRITABLE: [&str; 10] = [
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/sbin",
    "/usr/local/bin",
    "/usr/lib/ocf/resource.d",
    "/var/tmp",
    "/var/lib/heartbeat",
    "/var/lib/pacemaker/cores",
    "/var/log/pacemaker",
    "/etc",
];

enum Part {
    /// A writable view of a host directory, or of nothing.
    Overlay {
        from_host: bool,
    },
    Dir,
    Link(PathBuf),
    File,
}

pub struct Layers {
    /// Parents come before their children.
    parts: Vec<(PathBuf, Part)>,
    needed: Vec<PathBuf>,
    run_dirs: Vec<runtime_dir::Dir>,
    in_user_namespace: bool,
}

fn is_replaced(path: &Path) -> bool {
    REPLACED.iter().any(|tree| path.starts_with(tree))
}

impl Layers {
    /// Surveys the host's mounts, from inside the keeper's new mount namespace.
    pub fn plan(needed: &[PathBuf], in_user_namespace: bool) -> Result<Self> {
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        mount::mount_change("/", private).context("making mounts private")?;
        let listed = procfs::process::Process::myself()?
            .mountinfo()?
            .into_iter()
            .filter(|it| it.fs_type != "autofs");
        let points = listed.map(|mount| {
            mount
                .mount_point
                .to_string_lossy()
                .replace("\\040", " ")
                .into()
        });
        let mounts: BTreeSet<PathBuf> = points.chain(["/".into()]).collect();
        tmpfs(STAGE.as_ref(), 0o755)?;
        for name in ["empty", "case", "disks", "shared", loans::LEDGER] {
            make_dir(&stage(name), 0o755)?;
        }

        let mut parts = Vec::new();
        // In a user namespace the kernel refuses to show what lies under an inherited mount.
        if mount::mount_bind("/", stage("case")).is_ok() {
            mount::unmount(stage("case"), UnmountFlags::DETACH)?;
            for path in mounts.iter().filter(|path| !is_replaced(path)) {
                let part = if path.is_dir() {
                    Part::Overlay { from_host: true }
                } else {
                    Part::File
                };
                parts.push((path.clone(), part));
            }
        } else {
            split("/".as_ref(), &mounts, &mut parts);
        }
        for tree in ["/run", WORK_DIR] {
            parts.push((tree.into(), Part::Overlay { from_host: false }));
        }
        Ok(Self {
            parts,
            needed: needed.to_vec(),
            run_dirs: runtime_dir::survey(),
            in_user_namespace,
        })
    }

    /// Builds the root and moves into it.
    pub fn enter(&self, spec: &SandboxSpec, equipment: &Equipment) -> Result<(Watched, Vec<Disk>)> {
        let case = stage("case");
        tmpfs(&case, 0o755)?;
        let root = case.join("root");
        make_dir(&root, 0o755)?;
        mount::mount_bind(&root, &root)?;
        let disk = spec
            .disk
            .as_ref()
            .map_or(case.join("disk"), |name| stage("disks").join(name));
        make_dir(&disk, 0o755)?;
        let mut watched = Watched::nothing();
        for (index, (path, part)) in self.parts.iter().enumerate() {
            let target = beneath(&root, path);
            match part {
                Part::Dir => make_dir(&target, fs::metadata(path)?.mode())?,
                Part::Link(to) => symlink(to, &target)?,
                // A file that we may not see, or that has just gone, is simply absent.
                Part::File => drop(show(path, &target)),
                Part::Overlay { from_host } => {
                    let lower = if *from_host {
                        path.clone()
                    } else {
                        stage("empty")
                    };
                    match self.overlay(spec, &disk, index, path, &lower, &target) {
                        Ok(layer) => watched.add(layer)?,
                        Err(error) if path.parent().is_none() || !from_host => return Err(error),
                        // Some file systems cannot be a layer.
                        Err(_) => drop(show(path, &target)),
                    }
                }
            }
        }
        if spec.base.is_none() {
            runtime_dir::populate(&root, &self.run_dirs);
        }
        if equipment.vm {
            devices::furnish_for_guest(&root)?;
            show(&modules::dir(), &beneath(&root, &modules::usual_dir()))?;
            users::make_shadow_readable(&root)?;
        } else {
            devices::furnish(&root)?;
        }
        let base = spec.base.as_ref().map(|name| stage("disks").join(name));
        let attach = |(size, number)| Disk::attach(&root, number, size, &disk, base.as_deref());
        let disks = equipment
            .disks
            .iter()
            .copied()
            .zip(1..)
            .map(attach)
            .collect::<Result<Vec<_>>>()?;
        if !disks.is_empty() && !equipment.vm {
            disks::hide_others(&root, &disks, &case)?;
        }
        for path in self
            .needed
            .iter()
            .filter(|path| is_replaced(path) && path.components().count() > 3)
        {
            let _ = show(path, &beneath(&root, path));
        }
        let bin = beneath(&root, WORK_DIR.as_ref()).join("bin");
        make_dir(&bin, 0o755)?;
        show_ocfkit(&bin.join("ocfkit"))?;
        fs::write(
            case.join("hosts"),
            format!("127.0.0.1 localhost\n::1 localhost\n{}", spec.hosts),
        )?;
        let _ = mount::mount_bind(case.join("hosts"), root.join("etc/hosts"));

        if spec.shares {
            let shared = beneath(&root, SHARED_DIR.as_ref());
            make_dir(&shared, 0o755)?;
            mount::mount_bind(stage("shared"), shared)?;
        }

        std::env::set_current_dir(&root)?;
        rustix::process::pivot_root(".", ".").context("pivot_root")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        std::env::set_current_dir("/")?;
        devices::drop_dangerous_capabilities(equipment.vm)?;
        if !equipment.vm {
            // No namespace holds swap: the host's own pages would go to a scratch disk, and stay there.
            seccomp::refuse(&[libc::SYS_swapon, libc::SYS_swapoff]).context("forbidding swap")?;
        }
        Ok((watched, disks))
    }

    fn overlay(
        &self,
        spec: &SandboxSpec,
        disk: &Path,
        index: usize,
        path: &Path,
        lower: &Path,
        target: &Path,
    ) -> Result<Layer> {
        let upper = disk.join(index.to_string());
        let work = disk.join(format!("{index}.work"));
        let like = fs::metadata(lower)?;
        make_dir(&upper, like.mode())?;
        let _ = chown(&upper, Some(like.uid()), Some(like.gid()));
        make_dir(&work, 0o700)?;
        if !target.exists() {
            make_dir(target, 0o755)?;
        }
        let mut lowers = lower
            .to_string_lossy()
            .replace('\\', "\\\\")
            .replace(':', "\\:")
            .replace(',', "\\,");
        if let Some(base) = &spec.base {
            lowers = format!("{}/{index}:{lowers}", stage("disks").join(base).display());
        } else if self.in_user_namespace {
            self.adopt_dirs(path, &upper)?;
        }
        let extra = if self.in_user_namespace {
            "userxattr"
        } else {
            "redirect_dir=on"
        };
        let mount_at = |target: &Path, dirs: String| -> Result<()> {
            let options = CString::new(format!("{dirs},index=off,{extra}"))?;
            let mounted = mount::mount(
                "overlay",
                target,
                "overlay",
                MountFlags::NODEV,
                options.as_c_str(),
            );
            mounted.with_context(|| format!("overlay on {}", path.display()))
        };
        mount_at(
            target,
            format!(
                "lowerdir={lowers},upperdir={},workdir={}",
                upper.display(),
                work.display()
            ),
        )?;
        // Without an upper layer, the same files stay as they were. Only a case, which has a base, is compared with them.
        let untouched = spec
            .base
            .is_some()
            .then(|| stage("case").join(format!("{index}.untouched")));
        if let Some(view) = &untouched {
            make_dir(view, 0o755)?;
            mount_at(view, format!("lowerdir={lowers}"))?;
        }
        Ok(Layer {
            upper,
            lower: untouched,
            seen_as: path.into(),
        })
    }

    fn adopt_dirs(&self, mount_point: &Path, upper: &Path) -> Result<()> {
        let wanted = WRITABLE
            .iter()
            .map(Path::new)
            .chain(self.needed.iter().map(PathBuf::as_path));
        for dir in wanted.flat_map(|path| path.ancestors().collect::<Vec<_>>().into_iter().rev()) {
            if let (Ok(inner), Ok(like)) =
                (dir.strip_prefix(mount_point), fs::symlink_metadata(dir))
                && like.is_dir()
                && dir.canonicalize().is_ok_and(|real| real == dir)
                && !upper.join(inner).exists()
            {
                make_dir(&upper.join(inner), like.mode() | 0o700)?;
                let _ = chown(upper.join(inner), Some(like.uid()), Some(like.gid()));
            }
        }
        Ok(())
    }
}

/// Shows a host file or directory at `target`, read-only.
fn show(source: &Path, target: &Path) -> Result<()> {
    let kind = fs::metadata(source)?.file_type();
    anyhow::ensure!(
        kind.is_dir() || kind.is_file(),
        "sockets and devices stay outside"
    );
    if !target.exists() {
        fs::create_dir_all(if kind.is_dir() {
            target
        } else {
            target.parent().unwrap_or(target)
        })?;
        if kind.is_file() {
            fs::write(target, "")?;
        }
    }
    bind_read_only(source, target)
}

/// Shows this program's own file. A copy stands in for one that is private, or has been rebuilt during a long run.
fn show_ocfkit(target: &Path) -> Result<()> {
    let is_open = fs::metadata(SELF)?.mode() & 0o555 == 0o555;
    // Once the file has been replaced, its link leads to a name that does not exist.
    if is_open && fs::read_link(SELF).is_ok_and(|file| show(&file, target).is_ok()) {
        return Ok(());
    } else if !stage("ocfkit").exists() {
        let draft = tempfile::NamedTempFile::new_in(STAGE)?.into_temp_path();
        fs::copy(SELF, &draft).context("copying ocfkit")?;
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
        // Another sandbox may have been quicker.
        let _ = draft.persist_noclobber(stage("ocfkit"));
    }
    show(&stage("ocfkit"), target)
}

/// Covers a tree with overlays that each contain no mount.
fn split(dir: &Path, mounts: &BTreeSet<PathBuf>, parts: &mut Vec<(PathBuf, Part)>) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let path = entry.path();
        let Ok(kind) = entry.file_type() else {
            continue;
        };
        if is_replaced(&path) {
            continue;
        } else if let Ok(to) = fs::read_link(&path) {
            parts.push((path, Part::Link(to)));
        } else if !kind.is_dir() {
            parts.push((path, Part::File));
        } else if mounts
            .iter()
            .any(|mount| mount.starts_with(&path) && *mount != path)
        {
            parts.push((path.clone(), Part::Dir));
            split(&path, mounts, parts);
        } else {
            parts.push((path, Part::Overlay { from_host: true }));
        }
    }
}
