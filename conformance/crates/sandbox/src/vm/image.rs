//! What a guest boots from: QEMU, a kernel, and an initial file system that is put together in memory.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ocfkit_source::files::names_in;
use ocfkit_source::text::{list, quote};

use crate::protocol::{Exec, GUEST};

/// Names a directory with `boot` and `lib/modules` in it.
const KERNEL_VARIABLE: &str = "OCFKIT_KERNEL";
/// Where `scripts/fetch-kernel` unpacks one, and where one is installed.
const KERNEL_TREES: [&str; 2] = ["/var/cache/ocfkit/kernel", "/"];
/// What it takes to reach the host's files and ocfkit, and to build a sandbox.
const FIRST_MODULES: [&str; 6] = [
    "virtio_pci",
    "virtio_console",
    "9pnet_virtio",
    "9p",
    "overlay",
    "loop",
];
const DIRECTORY: u32 = 0o40755;
const PROGRAM: u32 = 0o100755;

pub struct Image {
    pub qemu: PathBuf,
    pub kernel: PathBuf,
    pub initramfs: File,
}

struct Parts {
    qemu: PathBuf,
    busybox: Vec<u8>,
    modprobe: PathBuf,
    kernel: Kernel,
}

struct Kernel {
    tree: PathBuf,
    release: String,
    file: PathBuf,
}

fn program(name: &str) -> Option<PathBuf> {
    let path = format!(
        "{}:{}",
        std::env::var("PATH").unwrap_or_default(),
        Exec::PATH
    );
    path.split(':')
        .map(|dir| Path::new(dir).join(name))
        .find(|path| path.is_absolute() && path.is_file())
}

impl Kernel {
    /// The newest that this user can read. Kernels for clouds lack 9p.
    fn in_tree(tree: PathBuf) -> Option<Self> {
        let mut releases = names_in(&tree.join("lib/modules"));
        releases.sort_by_key(|it| {
            Vec::from_iter(
                it.split(['.', '-', '+'])
                    .map(|part| part.parse::<u32>().ok()),
            )
        });
        releases.into_iter().rev().find_map(|release| {
            let modules = tree.join("lib/modules").join(&release);
            let lists =
                ["modules.dep", "modules.builtin"].map(|it| fs::read_to_string(modules.join(it)));
            lists
                .iter()
                .flatten()
                .find(|list| list.contains("/9pnet_virtio.ko"))?;
            let files = [
                tree.join(format!("boot/vmlinuz-{release}")),
                modules.join("vmlinuz"),
            ];
            let file = files.into_iter().find(|file| File::open(file).is_ok())?;
            Some(Self {
                tree: std::path::absolute(&tree).ok()?,
                release,
                file,
            })
        })
    }
}

impl Parts {
    /// The error names the packages that are missing.
    fn find() -> Result<Self, String> {
        if std::env::consts::ARCH != "x86_64" {
            return Err("an x86-64 host".into());
        }
        let chosen = std::env::var_os(KERNEL_VARIABLE).map(PathBuf::from);
        let trees = chosen
            .clone()
            .map_or(KERNEL_TREES.map(PathBuf::from).into(), |tree| vec![tree]);
        let kernel = trees.into_iter().find_map(Kernel::in_tree);
        // No library is at hand when it runs.
        let is_static = |bytes: &Vec<u8>| {
            !String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]).contains("/ld-")
        };
        let busybox = program("busybox")
            .and_then(|path| fs::read(path).ok())
            .filter(is_static);
        match (
            program("qemu-system-x86_64"),
            busybox,
            program("modprobe"),
            kernel,
        ) {
            (Some(qemu), Some(busybox), Some(modprobe), Some(kernel)) => Ok(Self {
                qemu,
                busybox,
                modprobe,
                kernel,
            }),
            (qemu, busybox, modprobe, kernel) => {
                let place = chosen.map_or(
                    format!("installed, or unpacked in ${KERNEL_VARIABLE}"),
                    |tree| {
                        format!(
                            "unpacked in {}, which ${KERNEL_VARIABLE} names",
                            tree.display()
                        )
                    },
                );
                let image = format!("linux-image-amd64 (readable, and {place})");
                let packages = [
                    (qemu.is_none(), "qemu-system-x86"),
                    (busybox.is_none(), "busybox-static"),
                    (modprobe.is_none(), "kmod"),
                    (kernel.is_none(), &image),
                ];
                let missing = Vec::from_iter(packages.iter().filter(|it| it.0).map(|it| it.1));
                Err(format!(
                    "the package{} {}",
                    if missing.len() > 1 { "s" } else { "" },
                    list(missing)
                ))
            }
        }
    }

    /// In the order in which they are loaded.
    fn first_modules(&self) -> Result<Vec<PathBuf>> {
        let Kernel { tree, release, .. } = &self.kernel;
        let options = [
            "--dirname",
            &tree.to_string_lossy(),
            "--set-version",
            release,
            "--show-depends",
            "--all",
        ];
        let listed = duct::cmd(&self.modprobe, options.iter().chain(&FIRST_MODULES))
            .stderr_capture()
            .read();
        let listed = listed.with_context(|| {
            format!("the kernel {release} lacks one of {}", list(FIRST_MODULES))
        })?;
        let mut modules = Vec::new();
        for line in listed
            .lines()
            .filter_map(|line| line.strip_prefix("insmod "))
        {
            let Some(start) = line.rfind(".ko") else {
                bail!("modprobe printed {line:?}")
            };
            let path = PathBuf::from(
                &line[..line[start..]
                    .find(' ')
                    .map_or(line.len(), |end| start + end)],
            );
            modules.extend((!modules.contains(&path)).then_some(path));
        }
        Ok(modules)
    }
}

impl Image {
    /// What this host lacks for a guest, if anything.
    pub fn lack() -> Option<String> {
        Parts::find().err()
    }

    pub fn build() -> Result<Self> {
        let parts = Parts::find().map_err(|lack| anyhow::anyhow!("--vm needs {lack}"))?;
        let program = std::env::current_exe()?;
        ensure!(
            program.exists(),
            "ocfkit's own file has been replaced since it was started"
        );
        let paths = [
            ("program", &*program),
            ("tree", &parts.kernel.tree),
            ("modprobe", &parts.modprobe),
        ];
        let settings = paths
            .map(|(name, path)| format!("{name}={}\n", quote(&path.to_string_lossy())))
            .concat();

        let mut archive =
            Archive(rustix::fs::memfd_create("initramfs", rustix::fs::MemfdFlags::CLOEXEC)?.into());
        ["bin", "host", "modules", "proc"]
            .iter()
            .try_for_each(|name| archive.add(name, DIRECTORY, &[]))?;
        archive.add("bin/busybox", PROGRAM, &parts.busybox)?;
        archive.add("init", PROGRAM, include_bytes!("init.sh"))?;
        archive.add(
            "settings",
            PROGRAM,
            format!("{settings}part={GUEST}\n").as_bytes(),
        )?;
        for (index, module) in parts.first_modules()?.iter().enumerate() {
            let name = format!(
                "modules/{index:02}-{}",
                module.file_name().unwrap_or_default().display()
            );
            archive.add(
                &name,
                PROGRAM,
                &ocfkit_source::files::read(module, 64 << 20)?,
            )?;
        }
        archive.add("TRAILER!!!", 0, &[])?;
        Ok(Self {
            qemu: parts.qemu,
            kernel: parts.kernel.file,
            initramfs: archive.0,
        })
    }
}

/// In cpio's "new ASCII" format.
struct Archive(File);

impl Archive {
    fn add(&mut self, name: &str, mode: u32, content: &[u8]) -> Result<()> {
        let fields = [
            0,
            mode as usize,
            0,
            0,
            1,
            0,
            content.len(),
            0,
            0,
            0,
            0,
            name.len() + 1,
            0,
        ];
        let header = format!(
            "070701{}{name}\0",
            fields.map(|field| format!("{field:08x}")).concat()
        );
        for part in [header.as_bytes(), content] {
            self.0.write_all(part)?;
            self.0
                .write_all(&[0; 3][..part.len().next_multiple_of(4) - part.len()])?;
        }
        Ok(())
    }
}
