//! What one action notes for the next, as empty files that a reboot removes.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ocf_sdk::{Context, Result};

#[derive(Clone, Copy)]
pub enum Marker {
    /// The server is the primary, which one that gives no answer cannot be asked.
    Leads,
    Blocked,
    /// The peers have been told that the server cannot save.
    CannotSave,
}

impl Marker {
    fn path(self, cx: &Context) -> Result<PathBuf> {
        let name = match self {
            Self::Leads => "leads",
            Self::Blocked => "blocked",
            Self::CannotSave => "cannot-save",
        };
        Ok(cx.state_dir()?.join(name))
    }

    pub fn is_set(self, cx: &Context) -> Result<bool> {
        Ok(self.path(cx)?.exists())
    }

    /// For how long it has been set, if it is.
    pub fn age(self, cx: &Context) -> Result<Option<Duration>> {
        let since = self.path(cx)?.metadata().and_then(|facts| facts.modified());
        Ok(since.ok().and_then(|since| since.elapsed().ok()))
    }

    pub fn set(self, cx: &Context, is_set: bool) -> Result {
        match (self.path(cx)?, is_set) {
            (path, true) if !path.exists() => Ok(fs::write(path, "")?),
            (path, false) if path.exists() => Ok(fs::remove_file(path)?),
            _ => Ok(()),
        }
    }
}
