//! What needs the C library.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::process::{Gid, Uid, geteuid, setsid};
use rustix::thread::{set_thread_gid, set_thread_groups, set_thread_uid};
use uzers::User;

use crate::{Error, Result};

pub fn is_root() -> bool {
    geteuid().is_root()
}

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// The local time as syslog writes it.
pub fn timestamp() -> String {
    let mut text = [0_u8; 32];
    // SAFETY: `tm` is plain data that localtime_r fills, and strftime is told the buffer's size.
    let length = unsafe {
        let mut parts: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut parts);
        libc::strftime(
            text.as_mut_ptr().cast(),
            text.len(),
            c"%b %e %T".as_ptr(),
            &parts,
        )
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

pub fn user(name: &str) -> Result<User> {
    let found = name
        .parse()
        .map_or_else(|_| uzers::get_user_by_name(name), uzers::get_user_by_uid);
    found.ok_or_else(|| Error::host(format!("there is no user {name}")))
}

/// Has the command run as the user, with their groups, and if asked in a session of its own.
pub fn prepare(command: &mut std::process::Command, user: Option<&User>, detached: bool) -> Result {
    let account = match user.filter(|user| user.uid() != geteuid().as_raw()) {
        Some(user) => {
            let unlisted = || {
                Error::host(format!(
                    "cannot list the groups of {}",
                    user.name().display()
                ))
            };
            let groups = Vec::from_iter(
                user.groups()
                    .ok_or_else(unlisted)?
                    .iter()
                    .map(|it| Gid::from_raw(it.gid())),
            );
            Some((
                Uid::from_raw(user.uid()),
                Gid::from_raw(user.primary_group_id()),
                groups,
            ))
        }
        None if detached => None,
        None => return Ok(()),
    };
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            if detached {
                setsid()?;
            }
            // After the fork this thread is the whole process.
            if let Some((uid, gid, groups)) = &account {
                set_thread_groups(groups)?;
                set_thread_gid(*gid)?;
                set_thread_uid(*uid)?;
            }
            Ok(())
        });
    }
    Ok(())
}

/// Makes a private directory that did not exist.
pub fn scratch_dir() -> io::Result<std::path::PathBuf> {
    loop {
        let random =
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
        let dir = std::env::temp_dir().join(format!("ocf-sdk-{:06x}", random >> 40));
        match fs::DirBuilder::new().mode(0o700).create(&dir) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made.map(|()| dir),
        }
    }
}

/// Writes a file all at once, with its directory, and without following a link in its place.
pub fn replace_file(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(path.parent().unwrap_or(path))?;
    let draft = path.with_added_extension("new");
    let _ = fs::remove_file(&draft);
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(&draft)?;
    file.set_permissions(fs::Permissions::from_mode(mode))?;
    file.write_all(text.as_bytes())?;
    fs::rename(draft, path)
}
