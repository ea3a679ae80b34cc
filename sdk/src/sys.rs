//! What needs the C library.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;

use nix::libc;
use nix::unistd::{self, Uid, User};

use crate::{Error, Result};

pub fn is_root() -> bool {
    Uid::effective().is_root()
}

pub fn host_name() -> String {
    unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// The local time as syslog writes it.
pub fn timestamp() -> String {
    let mut text = [0_u8; 32];
    // SAFETY: `tm` is plain data that localtime_r fills, and strftime is told the buffer's size.
    let length = unsafe {
        let mut parts: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), c"%b %e %T".as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

pub fn user(name: &str) -> Result<User> {
    let found = match name.parse() {
        Ok(number) => User::from_uid(Uid::from_raw(number))?,
        Err(_) => User::from_name(name)?,
    };
    found.ok_or_else(|| Error::host(format!("there is no user {name}")))
}

/// Has the command run as the user, with their groups, and if asked in a session of its own.
pub fn prepare(command: &mut std::process::Command, user: Option<&User>, detached: bool) -> Result {
    let account = match user.filter(|user| user.uid != Uid::effective()) {
        Some(user) => Some((user.uid, user.gid, unistd::getgrouplist(&CString::new(user.name.as_str())?, user.gid)?)),
        None if detached => None,
        None => return Ok(()),
    };
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            if detached {
                unistd::setsid()?;
            }
            if let Some((uid, gid, groups)) = &account {
                unistd::setgroups(groups)?;
                unistd::setgid(*gid)?;
                unistd::setuid(*uid)?;
            }
            Ok(())
        });
    }
    Ok(())
}

/// Writes a file all at once, with its directory, and without following a link in its place.
pub fn replace_file(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o755).create(path.parent().unwrap_or(path))?;
    let draft = path.with_added_extension("new");
    let _ = fs::remove_file(&draft);
    let mut file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
    file.set_permissions(fs::Permissions::from_mode(mode))?;
    file.write_all(text.as_bytes())?;
    fs::rename(draft, path)
}
