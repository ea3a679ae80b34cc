//! What one action notes for the next, as empty files that a reboot removes.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ocf_sdk::{Context, Result};

#[derive(Clone, Copy)]
pub enum Marker {
    /// The server is the primary. This stands in for its answer when it gives none.
    IsPrimary,
    /// A script blocks the server.
    Blocked,
    /// The peers have been told that the server cannot save.
    CannotSave,
}

impl Marker {
    fn path(self, cx: &Context) -> Result<PathBuf> {
        let name = match self {
            Self::IsPrimary => "leads",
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
        let since = self
            .path(cx)?
            .metadata()
            .and_then(|metadata| metadata.modified());
        Ok(since.ok().and_then(|since| since.elapsed().ok()))
    }

    pub fn set(self, cx: &Context, is_set: bool) -> Result {
        let path = self.path(cx)?;
        match (is_set, path.exists()) {
            (true, false) => fs::write(path, "")?,
            (false, true) => fs::remove_file(path)?,
            _ => {}
        }
        Ok(())
    }
}
