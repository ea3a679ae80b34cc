//! The password with which the agent logs in.

use std::fs;
use std::path::PathBuf;

use ocf_sdk::{Context, Result};

use crate::{Redis, files};

fn kept_path(cx: &Context) -> Result<PathBuf> {
    Ok(cx.state_dir()?.join("password"))
}

/// Keeps the password with which the server starts. It goes on requiring that after its configuration is edited.
pub fn keep(cx: &Context, password: Option<&[u8]>) -> Result {
    files::replace(&kept_path(cx)?, password.unwrap_or_default(), 0o600, None)
}

/// It is empty if the server started without one.
fn kept(cx: &Context) -> Option<Vec<u8>> {
    fs::read(kept_path(cx).ok()?).ok()
}

pub fn forget(cx: &Context) {
    if let Ok(path) = kept_path(cx) {
        let _ = fs::remove_file(path);
    }
}

impl Redis {
    /// The one that is configured now. If the configuration cannot be read, the server's refusal says that it is missing.
    pub fn secret(&self) -> Option<Vec<u8>> {
        let configured = || {
            self.configuration()
                .ok()?
                .value("requirepass")
                .map(Vec::from)
        };
        self.password
            .as_ref()
            .map(|password| password.expose().into())
            .or_else(configured)
    }

    /// Those that the running server may require, in the order in which to try them.
    pub fn passwords(&self, cx: &Context) -> Vec<Vec<u8>> {
        let kept = kept(cx).filter(|password| !password.is_empty());
        let mut passwords = Vec::from_iter(self.secret().into_iter().chain(kept));
        passwords.dedup();
        passwords
    }
}
