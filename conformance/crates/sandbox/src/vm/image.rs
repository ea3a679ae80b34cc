//! What a guest boots from: QEMU, a kernel, and an initial file system that is put together in
//! memory.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ocfkit_source::files::{self, list_dir};
use ocfkit_source::text::{list, quote};
use rustix::fs::{MemfdFlags, memfd_create};

use super::cpio::CpioWriter;
use crate::protocol::{Exec, GUEST_PROGRAM};

/// Names a directory with `boot` and `lib/modules` in it.
const KERNEL_VARIABLE: &str = "OCFKIT_KERNEL";
/// Where `scripts/fetch-kernel` unpacks one, and where one is installed.
const KERNEL_TREES: [&str; 2] = ["/var/cache/ocfkit/kernel", "/"];
/// What it takes to reach the host's files and ocfkit, and to build a sandbox.
const BOOT_MODULES: [&str; 6] = [
    "virtio_pci",
    "virtio_console",
    "9pnet_virtio",
    "9p",
    "overlay",
    "loop",
];
const MAX_MODULE_BYTES: usize = 64 << 20;

pub struct Image {
    pub qemu: PathBuf,
    pub kernel: PathBuf,
    pub initramfs: File,
}

impl Image {
    /// What this host lacks for a guest, if anything.
    pub fn unmet_requirement() -> Option<String> {
        Prerequisites::find().err()
    }

    pub fn build() -> Result<Self> {
        let prerequisites =
            Prerequisites::find().map_err(|missing| anyhow!("--vm needs {missing}"))?;
        let initramfs = prerequisites.build_initramfs()?;
        Ok(Self {
            qemu: prerequisites.qemu,
            kernel: prerequisites.kernel.file,
            initramfs,
        })
    }
}

/// What must be installed on the host for an image to be built.
struct Prerequisites {
    qemu: PathBuf,
    /// The content of its file.
    busybox: Vec<u8>,
    modprobe: PathBuf,
    kernel: Kernel,
}

impl Prerequisites {
    /// The error names the packages that are missing.
    fn find() -> Result<Self, String> {
        if std::env::consts::ARCH != "x86_64" {
            return Err("an x86-64 host".into());
        }
        let chosen_tree = std::env::var_os(KERNEL_VARIABLE).map(PathBuf::from);
        let kernel = match &chosen_tree {
            Some(tree) => Kernel::find_newest(tree),
            None => KERNEL_TREES
                .iter()
                .find_map(|tree| Kernel::find_newest(tree.as_ref())),
        };
        let qemu = find_program("qemu-system-x86_64");
        let busybox = read_static_busybox();
        let modprobe = find_program("modprobe");

        let mut missing = Vec::new();
        if qemu.is_none() {
            missing.push("qemu-system-x86".into());
        }
        if busybox.is_none() {
            missing.push("busybox-static".into());
        }
        if modprobe.is_none() {
            missing.push("kmod".into());
        }
        if kernel.is_none() {
            missing.push(describe_kernel_package(chosen_tree.as_deref()));
        }
        let (Some(qemu), Some(busybox), Some(modprobe), Some(kernel)) =
            (qemu, busybox, modprobe, kernel)
        else {
            let noun = if missing.len() > 1 {
                "packages"
            } else {
                "package"
            };
            return Err(format!("the {noun} {}", list(missing)));
        };
        Ok(Self {
            qemu,
            busybox,
            modprobe,
            kernel,
        })
    }

    fn build_initramfs(&self) -> Result<File> {
        let settings = self.init_settings()?;
        let mut archive = CpioWriter::new(memfd_create("initramfs", MemfdFlags::CLOEXEC)?.into());
        for dir in ["bin", "host", "modules", "proc"] {
            archive.add_dir(dir)?;
        }
        archive.add_file("bin/busybox", &self.busybox)?;
        archive.add_file("init", include_bytes!("init.sh"))?;
        archive.add_file("settings", settings.as_bytes())?;
        for (index, module) in self.boot_modules()?.iter().enumerate() {
            let name = module.file_name().unwrap_or_default().display();
            let content = files::read(module, MAX_MODULE_BYTES)?;
            archive.add_file(&format!("modules/{index:02}-{name}"), &content)?;
        }
        Ok(archive.finish()?)
    }

    /// The shell variables that `init.sh` reads.
    fn init_settings(&self) -> Result<String> {
        let program = std::env::current_exe()?;
        ensure!(
            program.exists(),
            "ocfkit's own file has been replaced since it was started"
        );
        let mut settings = String::new();
        for (name, path) in [
            ("program", &program),
            ("tree", &self.kernel.tree),
            ("modprobe", &self.modprobe),
        ] {
            settings += &format!("{name}={}\n", quote(&path.to_string_lossy()));
        }
        settings += &format!("program_name={}\n", GUEST_PROGRAM);
        Ok(settings)
    }

    /// Their files, in the order in which they are loaded.
    fn boot_modules(&self) -> Result<Vec<PathBuf>> {
        let Kernel { tree, release, .. } = &self.kernel;
        let options = [
            "--dirname",
            &tree.to_string_lossy(),
            "--set-version",
            release,
            "--show-depends",
            "--all",
        ];
        let output = duct::cmd(&self.modprobe, options.iter().chain(&BOOT_MODULES))
            .stderr_capture()
            .read()
            .with_context(|| format!("the kernel {release} lacks one of {}", list(BOOT_MODULES)))?;
        let mut modules = Vec::new();
        for arguments in output
            .lines()
            .filter_map(|line| line.strip_prefix("insmod "))
        {
            let path = module_path(arguments)?;
            if !modules.contains(&path) {
                modules.push(path);
            }
        }
        Ok(modules)
    }
}

/// The path in the arguments of `insmod`. It may have spaces in it, and options may follow it.
fn module_path(arguments: &str) -> Result<PathBuf> {
    let Some(extension_start) = arguments.rfind(".ko") else {
        bail!("modprobe printed {arguments:?}")
    };
    let (stem, rest) = arguments.split_at(extension_start);
    let extension = rest.split(' ').next().unwrap_or_default();
    Ok(format!("{stem}{extension}").into())
}

fn describe_kernel_package(chosen_tree: Option<&Path>) -> String {
    let place = match chosen_tree {
        Some(tree) => format!(
            "unpacked in {}, which ${KERNEL_VARIABLE} names",
            tree.display()
        ),
        None => format!("installed, or unpacked in ${KERNEL_VARIABLE}"),
    };
    format!("linux-image-amd64 (readable, and {place})")
}

fn find_program(name: &str) -> Option<PathBuf> {
    let users_path = std::env::var("PATH").unwrap_or_default();
    let dirs = users_path.split(':').chain(Exec::PATH.split(':'));
    dirs.map(|dir| Path::new(dir).join(name))
        .find(|path| path.is_absolute() && path.is_file())
}

/// It must be static, since no library is at hand when it runs.
fn read_static_busybox() -> Option<Vec<u8>> {
    let content = fs::read(find_program("busybox")?).ok()?;
    let header = String::from_utf8_lossy(&content[..content.len().min(4096)]);
    let names_dynamic_loader = header.contains("/ld-");
    (!names_dynamic_loader).then_some(content)
}

struct Kernel {
    /// The directory that has its `boot` and `lib/modules`.
    tree: PathBuf,
    release: String,
    file: PathBuf,
}

impl Kernel {
    /// The newest one in the tree that a guest can use.
    fn find_newest(tree: &Path) -> Option<Self> {
        let mut releases = list_dir(&tree.join("lib/modules"));
        releases.sort_by_key(|release| version_numbers(release));
        releases
            .into_iter()
            .rev()
            .find_map(|release| Self::find_release(tree, release))
    }

    /// `None` if this user cannot read it, or it lacks 9p, as kernels for clouds do.
    fn find_release(tree: &Path, release: String) -> Option<Self> {
        let modules_dir = tree.join("lib/modules").join(&release);
        let lists_9p = |list: &str| {
            let modules = fs::read_to_string(modules_dir.join(list)).unwrap_or_default();
            modules.contains("/9pnet_virtio.ko")
        };
        if !lists_9p("modules.dep") && !lists_9p("modules.builtin") {
            return None;
        }
        let candidates = [
            tree.join(format!("boot/vmlinuz-{release}")),
            modules_dir.join("vmlinuz"),
        ];
        let file = candidates
            .into_iter()
            .find(|file| File::open(file).is_ok())?;
        Some(Self {
            tree: std::path::absolute(tree).ok()?,
            release,
            file,
        })
    }
}

fn version_numbers(release: &str) -> Vec<Option<u32>> {
    release
        .split(['.', '-', '+'])
        .map(|part| part.parse().ok())
        .collect()
}
