//! The SDK that is built into this program.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::record::{Checksum, RECORD_FILE, Record};
use crate::render::{ProjectFile, SDK_VERSION, render_sdk};

pub struct InstalledSdk {
    pub files: Vec<ProjectFile>,
    pub record: Record,
}

impl InstalledSdk {
    pub fn render() -> Result<Self> {
        let files = render_sdk()?;
        let checksums = files
            .iter()
            .map(|file| (file.path.clone(), Checksum::of(&file.text)))
            .collect();
        let record = Record::new(SDK_VERSION.parse()?, checksums);
        Ok(Self { files, record })
    }

    /// Every file gets the present time, so Cargo compiles the SDK again.
    pub fn write_in(&self, dir: &Path) -> Result<()> {
        for file in &self.files {
            file.write_in(dir)?;
        }
        fs::write(dir.join(RECORD_FILE), self.record.to_toml()?)?;
        Ok(())
    }
}
