//! Small helpers for files and directories.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use libc::{O_NOFOLLOW, O_NONBLOCK};
use rustix::thread::gettid;

/// Appends a dot and the extension to the file's name, and keeps any extension that it has.
pub fn add_extension(path: &Path, extension: &str) -> PathBuf {
    let Some(name) = path.file_name() else {
        return path.into();
    };
    let mut name = name.to_owned();
    name.push(".");
    name.push(extension);
    path.with_file_name(name)
}

/// Opens a file that another user may have planted, without following a link or waiting on a pipe.
pub fn open_untrusted(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags(O_NOFOLLOW | O_NONBLOCK)
        .open(path)
}

/// Makes a directory that did not exist. Other users can pass through it, as a service's must, but
/// not list it.
pub fn create_scratch_dir() -> io::Result<PathBuf> {
    loop {
        let random = RandomState::new().hash_one(std::process::id());
        let dir = std::env::temp_dir().join(format!("ocf-sdk-{:06x}", random >> 40));
        match fs::DirBuilder::new().mode(0o711).create(&dir) {
            Ok(()) => return Ok(dir),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
}

/// Writes a file all at once, with its directory, and without following a link in its place.
pub fn replace(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    replace_for(path, text, mode, None)
}

/// The same, and the file belongs to the user with this number.
pub fn replace_for(path: &Path, text: &str, mode: u32, owner: Option<u32>) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(path.parent().unwrap_or(path))?;
    // A background job may be writing the same file.
    let draft = add_extension(path, &format!("new-{}", gettid().as_raw_nonzero()));
    let _ = fs::remove_file(&draft);
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(&draft)?;
    let written = file
        .set_permissions(fs::Permissions::from_mode(mode))
        .and_then(|()| fchown(&file, owner, None))
        .and_then(|()| file.write_all(text.as_bytes()))
        .and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}
