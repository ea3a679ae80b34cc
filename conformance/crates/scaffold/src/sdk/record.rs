//! The file in which a copy of the SDK says which build it is, and what its files held.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use ocfkit_source::document::Document;
use ocfkit_source::toml_file;
use semver::Version;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const RECORD_FILE: &str = "ocfkit-sdk.toml";
const FORMAT_VERSION: u32 = 1;
const HEADING: &str = "# Which SDK this is. `ocfkit new --update-sdk` reads and writes this file, so do not edit it.\n";

/// A SHA-256, in hexadecimal digits.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Checksum(String);

impl Checksum {
    /// A byte order mark and Windows line ends do not count, since editors and git add them.
    pub fn of(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let digest = Sha256::digest(text);
        Self(digest.iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

/// Builds of one version differ in their checksum, which covers all files.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SdkBuild {
    pub version: Version,
    checksum: Checksum,
}

impl fmt::Display for SdkBuild {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "ocf-sdk {} ({:.12})",
            self.version, self.checksum.0
        )
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The builds that the project had before, oldest first. Nothing else orders those of one
    /// version.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Checksum>,
    pub sdk: SdkBuild,
    /// By their paths within the SDK.
    files: BTreeMap<String, Checksum>,
}

impl Record {
    pub fn new(version: Version, files: BTreeMap<String, Checksum>) -> Self {
        let listing: String = files
            .iter()
            .map(|(path, checksum)| format!("{}  {path}\n", checksum.0))
            .collect();
        let checksum = Checksum::of(&listing);
        Self {
            version: FORMAT_VERSION,
            earlier: Vec::new(),
            sdk: SdkBuild { version, checksum },
            files,
        }
    }

    pub fn parse(document: &Document) -> Result<Self> {
        toml_file::parse(document)
    }

    pub fn to_toml(&self) -> Result<String> {
        Ok(format!("{HEADING}{}", toml::to_string_pretty(self)?))
    }

    pub fn has_file(&self, path: &str, checksum: &Checksum) -> bool {
        self.files.get(path) == Some(checksum)
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    pub fn is_newer_than(&self, other: &SdkBuild) -> bool {
        self.sdk.version > other.version || self.earlier.contains(&other.checksum)
    }

    /// Takes over the history of the record that this one replaces. A step back forgets the builds
    /// that came later, so that the project can move to them again.
    pub fn continue_history_of(&mut self, old: &Self) {
        if old.sdk.version > self.sdk.version {
            return;
        }
        let history = old.earlier.iter().chain([&old.sdk.checksum]);
        self.earlier = history
            .take_while(|checksum| **checksum != self.sdk.checksum)
            .cloned()
            .collect();
    }
}
