//! Finds the copy of the SDK that a project uses, from any directory inside the project.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ocfkit_source::toml_file;
use toml::{Table, Value};

use super::record::RECORD_FILE;
use crate::render::VENDOR_DIR;

const CRATE_NAME: &str = "ocf-sdk";

/// The directory itself may be missing.
pub fn find_vendor_dir(start: &Path) -> Result<PathBuf> {
    for dir in start.ancestors() {
        let manifest_path = dir.join("Cargo.toml");
        if !manifest_path.is_file() {
            ensure!(
                !dir.join("ocfkit.toml").is_file(),
                "the project in {} has no Cargo.toml, and only an agent in Rust has the SDK; \
                 a script uses the library of the package resource-agents on its node",
                dir.display()
            );
            continue;
        }
        if let Some(dependency) = sdk_dependency(&read_manifest(&manifest_path)?) {
            return vendor_dir_of(dependency, dir);
        }
    }
    bail!(
        "no Cargo.toml in {} or above it depends on {CRATE_NAME}; run this in a project that `ocfkit new` made",
        start.display()
    )
}

fn read_manifest(path: &Path) -> Result<Table> {
    let document = toml_file::read(path)?;
    document.text.parse().map_err(|error: toml::de::Error| {
        toml_file::error_at(&document, error.span().unwrap_or_default(), error.message())
    })
}

/// One that is inherited does not count, since the workspace's manifest says where it is.
fn sdk_dependency(manifest: &Table) -> Option<&Value> {
    let of_package = manifest.get("dependencies");
    let workspace = manifest.get("workspace");
    let of_workspace = workspace.and_then(|workspace| workspace.get("dependencies"));
    for dependencies in [of_package, of_workspace].into_iter().flatten() {
        for (key, dependency) in dependencies.as_table().into_iter().flatten() {
            let real_name = dependency.get("package").and_then(Value::as_str);
            let is_inherited = dependency.get("workspace").is_some();
            if real_name.unwrap_or(key) == CRATE_NAME && !is_inherited {
                return Some(dependency);
            }
        }
    }
    None
}

fn vendor_dir_of(dependency: &Value, project_dir: &Path) -> Result<PathBuf> {
    let project = project_dir.display();
    let Some(path) = dependency.get("path").and_then(Value::as_str) else {
        let git = dependency.get("git").and_then(Value::as_str);
        bail!(
            "the project in {project} takes the SDK from {}, and has no copy to update; \
             Cargo.lock records which SDK it has, and `cargo update {CRATE_NAME}` moves it on",
            git.unwrap_or("a registry")
        );
    };
    // Collecting drops a slash at the end, with which a link would be followed.
    let dir: PathBuf = project_dir.join(path).components().collect();
    let is_copy = dir.ends_with(VENDOR_DIR) || dir.join(RECORD_FILE).is_file();
    if is_copy && !dir.is_symlink() {
        return Ok(dir);
    }
    let real_dir = fs::canonicalize(&dir).with_context(|| {
        format!("the project in {project} takes the SDK from {path}, which cannot be found")
    })?;
    bail!(
        "the project in {project} takes the SDK from {}, and has no copy to update; \
         it builds with whatever that directory holds, so update the SDK there",
        real_dir.display()
    )
}
