//! The password with which the agent logs in.

use std::fs;
use std::path::PathBuf;

use ocf_sdk::{Context, Result};

use crate::files;
use crate::parameters::Redis;

fn kept_path(cx: &Context) -> Result<PathBuf> {
    Ok(cx.state_dir()?.join("password"))
}

/// Keeps the password with which the server starts. It goes on requiring that after its
/// configuration is edited.
pub fn keep(cx: &Context, password: Option<&[u8]>) -> Result {
    files::replace(&kept_path(cx)?, password.unwrap_or_default(), 0o600, None)
}

/// It is empty if the server started without one.
fn read_kept(cx: &Context) -> Option<Vec<u8>> {
    fs::read(kept_path(cx).ok()?).ok()
}

pub fn forget(cx: &Context) {
    if let Ok(path) = kept_path(cx) {
        let _ = fs::remove_file(path);
    }
}

/// Those that the running server may require, in the order in which to try them.
pub fn candidates(redis: &Redis, cx: &Context) -> Vec<Vec<u8>> {
    let mut passwords = Vec::new();
    passwords.extend(redis.configured_password());
    passwords.extend(read_kept(cx).filter(|password| !password.is_empty()));
    passwords.dedup();
    passwords
}
