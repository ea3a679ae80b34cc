//! Compiles the libraries in `preload`, which the crate carries and puts into sandboxes.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// Those whose numbers of system calls the library knows.
const ARCHITECTURES: [&str; 4] = ["x86_64", "aarch64", "riscv64", "loongarch64"];
/// It takes the C library of each program that loads it, and is as quick to load as it can be.
const OPTIONS: [&str; 9] = [
    "panic=abort",
    "opt-level=2",
    "lto",
    "strip=symbols",
    "force-unwind-tables=yes",
    "target-feature=-crt-static",
    "relro-level=off",
    "link-arg=-nostdlib",
    "link-arg=-Wl,-z,noseparate-code",
];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    println!("cargo::rerun-if-changed=preload");
    compile("clock");
    compile("slow");
}

fn compile(name: &str) {
    let source = format!("preload/{name}.rs");
    let library = PathBuf::from(variable("OUT_DIR")).join(format!("{name}.so"));
    if !ARCHITECTURES.contains(&variable("CARGO_CFG_TARGET_ARCH").as_str()) {
        std::fs::write(&library, "").expect("the build directory is writable");
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args([&source, "--edition=2024", "--crate-type=cdylib"])
        .args(["--target", &variable("TARGET"), "-o"])
        .arg(&library);
    for option in OPTIONS {
        rustc.args(["-C", option]);
    }
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("rustc runs");
    assert!(status.success(), "{source} does not compile");
}
