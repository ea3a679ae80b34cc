//! Careful access to files in directories that belong to the server's user, who must not be able to
//! mislead root.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use ocf_sdk::{Explain, Result};
use rustix::fs::OFlags;
use uzers::User;

/// Appends a dot and the extension to the file's name, and keeps any extension that it has.
pub fn add_extension(path: &Path, extension: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(".");
    name.push(extension);
    name.into()
}

/// Options that neither follow a link nor wait on a pipe.
pub fn careful_options() -> OpenOptions {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let mut options = File::options();
    options.custom_flags(flags.bits().cast_signed());
    options
}

/// Opens a file for reading.
pub fn open(path: &Path) -> io::Result<File> {
    careful_options().read(true).open(path)
}

/// At most `limit` bytes from the beginning of a file.
pub fn read_head(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes a file all at once and for good, without following a link.
pub fn replace(path: &Path, bytes: &[u8], mode: u32, owner: Option<&User>) -> Result {
    let draft = add_extension(path, "new");
    let _ = fs::remove_file(&draft);
    let write = || {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&draft)?;
        fchown(
            &file,
            owner.map(User::uid),
            owner.map(User::primary_group_id),
        )?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        // Otherwise a power loss may undo the renaming.
        File::open(path.with_file_name("."))?.sync_all()
    };
    write().explain(format_args!("cannot write {}", path.display()))
}
