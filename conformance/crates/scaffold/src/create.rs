//! Checks the name of a project, and puts its files on disk.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::options::{Language, SdkSource, Template};
use crate::render::{VENDOR_DIR, render_project};
use crate::sdk::InstalledSdk;

const MAX_NAME_LENGTH: usize = 64;
/// Names that Cargo or Rust keep for themselves, or that the project's dependencies have.
const RESERVED_IN_RUST: [&str; 15] = [
    "build",
    "deps",
    "examples",
    "incremental",
    "test",
    "std",
    "core",
    "alloc",
    "proc-macro",
    "self",
    "super",
    "crate",
    "Self",
    "ocf-sdk",
    "ocf-sdk-derive",
];
/// A script is named for its project, and lies beside these files.
const RESERVED_FOR_SCRIPTS: [&str; 3] = ["Makefile", "dist", "stubs"];

/// Writes the project to `dir`, which must not exist. Either all of it appears, or nothing.
pub fn create(dir: &Path, language: Language, template: Template, sdk: &SdkSource) -> Result<()> {
    let name = dir.file_name().unwrap_or(dir.as_os_str()).to_string_lossy();
    check_name(&name, language)?;
    ensure!(
        dir.symlink_metadata().is_err(),
        "{} already exists, and ocfkit never overwrites",
        dir.display()
    );
    let written_parent = dir.parent().unwrap_or(dir);
    // The parent of a bare name is the empty path.
    let parent = written_parent.join(".");
    ensure!(
        parent.is_dir(),
        "there is no directory {}",
        written_parent.display()
    );

    let cannot_create = || format!("cannot create {}", dir.display());
    let staging = tempfile::Builder::new()
        .prefix(".ocfkit-new-")
        .tempdir_in(&parent)
        .with_context(cannot_create)?;
    let draft = staging.path().join(name.as_ref());
    let cannot_write = || format!("cannot write in {}", dir.display());
    for file in render_project(&name, language, template, sdk)? {
        file.write_in(&draft).with_context(cannot_write)?;
    }
    if sdk.is_vendored_in(language) {
        InstalledSdk::render()?
            .write_in(&draft.join(VENDOR_DIR))
            .with_context(cannot_write)?;
    }
    // Making the directory first fails if someone else just has, which a rename alone might not.
    fs::create_dir(dir).with_context(cannot_create)?;
    fs::rename(draft, dir).with_context(cannot_create)
}

fn check_name(name: &str, language: Language) -> Result<()> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    ensure!(
        is_word && name.len() <= MAX_NAME_LENGTH,
        "{name:?} cannot name an agent: use up to {MAX_NAME_LENGTH} ASCII letters, digits, - and _, with a letter first"
    );
    match language {
        Language::Rust => ensure!(
            !RESERVED_IN_RUST.contains(&name.replace('_', "-").as_str()),
            "Rust, Cargo or the SDK has the name {name:?}; choose another"
        ),
        Language::Shell | Language::Python => ensure!(
            !RESERVED_FOR_SCRIPTS.contains(&name),
            "the project has another file named {name:?}; choose another name"
        ),
    }
    Ok(())
}
