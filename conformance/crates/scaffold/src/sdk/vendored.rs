//! What a project's copy of the SDK holds now.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ocfkit_source::toml_file;
use toml::{Table, Value};
use walkdir::{DirEntry, WalkDir};

use super::installed::InstalledSdk;
use super::record::{Checksum, RECORD_FILE, Record};

/// What Cargo leaves when it is run inside the copy, and would make again.
const BUILD_PRODUCTS: [&str; 4] = ["target", "Cargo.lock", "derive/target", "derive/Cargo.lock"];

pub struct VendoredSdk {
    pub record: Option<Record>,
    /// By their paths within the copy. A link has no text, and neither has a binary file.
    texts: BTreeMap<String, Option<String>>,
}

impl VendoredSdk {
    pub fn read(dir: &Path) -> Result<Self> {
        ensure!(dir.is_dir(), "{} is not a directory", dir.display());
        let record_path = dir.join(RECORD_FILE);
        let record = if record_path.exists() {
            Some(Record::parse(&toml_file::read(&record_path)?)?)
        } else {
            None
        };

        let is_source = |entry: &DirEntry| {
            let mut others = BUILD_PRODUCTS.iter().chain([&RECORD_FILE]);
            !others.any(|other| entry.path() == dir.join(other))
        };
        let mut texts = BTreeMap::new();
        for entry in WalkDir::new(dir).into_iter().filter_entry(is_source) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                let path = entry.path().strip_prefix(dir)?.to_string_lossy();
                texts.insert(path.into(), read_text(&entry)?);
            }
        }
        Ok(Self { record, texts })
    }

    /// The files that the author has changed or added: those that none of these SDKs has so.
    pub fn edited_files(&self, known: &[&Record]) -> Vec<String> {
        let mut edited = Vec::new();
        for (path, text) in &self.texts {
            let checksum = text.as_deref().map(Checksum::of);
            let is_known = checksum
                .is_some_and(|checksum| known.iter().any(|sdk| sdk.has_file(path, &checksum)));
            if !is_known {
                edited.push(path.clone());
            }
        }
        edited
    }

    /// Whether it has this SDK's record and files, and no others.
    pub fn is_exactly(&self, other: &Record) -> bool {
        let is_recorded = self.record.as_ref().is_some_and(|own| own.sdk == other.sdk);
        let has_same_paths = self.texts.keys().eq(other.paths());
        is_recorded && has_same_paths && self.edited_files(&[other]).is_empty()
    }

    /// Whether a Cargo.lock that fits this copy also fits the installed SDK.
    pub fn locks_like(&self, installed: &InstalledSdk) -> bool {
        let mut manifests = installed
            .files
            .iter()
            .filter(|file| file.path.ends_with("Cargo.toml"));
        manifests.all(|manifest| {
            let own_text = self.texts.get(&manifest.path).and_then(Option::as_deref);
            own_text.and_then(locked_parts) == locked_parts(&manifest.text)
        })
    }
}

fn read_text(entry: &DirEntry) -> Result<Option<String>> {
    if !entry.file_type().is_file() {
        return Ok(None);
    }
    let path = entry.path();
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(String::from_utf8(bytes).ok())
}

/// The version and the dependencies in a manifest.
fn locked_parts(manifest_text: &str) -> Option<(Value, Value)> {
    let manifest: Table = manifest_text.parse().ok()?;
    let version = manifest.get("package")?.get("version")?;
    let dependencies = manifest.get("dependencies")?;
    Some((version.clone(), dependencies.clone()))
}
