//! What needs the C library.

use std::ffi::CStr;
use std::os::unix::process::CommandExt;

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

/// The local time, in a format of strftime that gives up to 31 bytes.
pub fn format_local_time(format: &CStr) -> String {
    let mut text = [0_u8; 32];
    // SAFETY: `tm` is plain data that localtime_r fills, and strftime is told the buffer's size.
    let length = unsafe {
        let mut parts: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut parts);
        libc::strftime(
            text.as_mut_ptr().cast(),
            text.len(),
            format.as_ptr(),
            &parts,
        )
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

/// Looks a user up by name or number.
pub fn find_user(name: &str) -> Result<User> {
    let user = match name.parse() {
        Ok(uid) => uzers::get_user_by_uid(uid),
        Err(_) => uzers::get_user_by_name(name),
    };
    user.ok_or_else(|| Error::host(format!("there is no user {name}")))
}

/// Whether a child stays with the agent.
#[derive(Clone, Copy, PartialEq)]
pub enum Attachment {
    /// A command, which ends before the agent does.
    Attached,
    /// A daemon, which gets a session of its own.
    Detached,
}

/// The ids of a user, looked up before the fork.
struct UserIds {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
}

impl UserIds {
    fn look_up(user: &User) -> Result<Self> {
        let Some(groups) = user.groups() else {
            return Err(Error::host(format!(
                "cannot list the groups of {}",
                user.name().display()
            )));
        };
        Ok(Self {
            uid: Uid::from_raw(user.uid()),
            gid: Gid::from_raw(user.primary_group_id()),
            groups: groups
                .iter()
                .map(|group| Gid::from_raw(group.gid()))
                .collect(),
        })
    }
}

/// Has the command run as the user, with their groups, and if detached in a session of its own.
pub fn set_user_and_session(
    command: &mut std::process::Command,
    user: Option<&User>,
    attachment: Attachment,
) -> Result {
    let is_detached = attachment == Attachment::Detached;
    let other_user = user.filter(|user| user.uid() != geteuid().as_raw());
    let ids = other_user.map(UserIds::look_up).transpose()?;
    if ids.is_none() && !is_detached {
        return Ok(());
    }
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            if is_detached {
                setsid()?;
            }
            // After the fork this thread is the whole process.
            if let Some(UserIds { uid, gid, groups }) = &ids {
                set_thread_groups(groups)?;
                set_thread_gid(*gid)?;
                set_thread_uid(*uid)?;
            }
            Ok(())
        });
    }
    Ok(())
}
