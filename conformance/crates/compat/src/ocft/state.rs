//! What ocft remembers between runs: the configurations that were made, and the cases that failed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ocfkit_source::files;

pub struct StateDir {
    path: PathBuf,
}

impl StateDir {
    pub fn locate() -> Result<Self> {
        let base = match std::env::var_os("XDG_STATE_HOME") {
            Some(dir) => PathBuf::from(dir),
            None => std::env::home_dir()
                .context("neither XDG_STATE_HOME nor HOME is set")?
                .join(".local/state"),
        };
        Ok(Self {
            path: base.join("ocfkit/ocft-1"),
        })
    }

    /// Holds a copy of each configuration that `ocft make` accepted.
    pub fn made_dir(&self) -> PathBuf {
        self.path.join("made")
    }

    fn failed_dir(&self) -> PathBuf {
        self.path.join("failed")
    }

    /// The numbers of the cases that failed when the configuration last ran, if it ever did.
    pub fn read_failures(&self, name: &str) -> Option<Vec<usize>> {
        let text = fs::read_to_string(self.failed_dir().join(name)).ok()?;
        Some(text.lines().filter_map(|line| line.parse().ok()).collect())
    }

    /// Errors are ignored: without a home to write to, `-i` simply runs everything.
    pub fn record_failures(&self, name: &str, cases: &[usize]) {
        let text: String = cases.iter().map(|number| format!("{number}\n")).collect();
        let _ = fs::create_dir_all(self.failed_dir());
        let _ = files::write(&self.failed_dir().join(name), text);
    }

    pub fn remove(&self) -> Result<()> {
        if self.path.exists() {
            fs::remove_dir_all(&self.path)?;
        }
        Ok(())
    }
}
