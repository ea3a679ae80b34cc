//! Writing the files of the server's user.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown,
};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ocf_sdk::{Explain, Result};
use rustix::fs::{CWD, FallocateFlags, Mode, OFlags, ResolveFlags, fallocate, openat2};

use crate::gather::config::{AUTO_CONF, read_if_there};
use crate::gather::source::{PASSFILE, Way};
use crate::model::config::{AutoConf, Change, DISPLACED, HIDDEN, masked_in_advance};
use crate::site::Site;
use crate::sql;

/// Replaces a file durably and all at once, for its owner alone.
pub fn replace(path: &Path, bytes: &[u8]) -> Result {
    let draft = path.with_added_extension("ocfkit");
    let write = || {
        let _ = fs::remove_file(&draft);
        let mut file = fs::File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        fs::File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    let outcome = match write() {
        Err(error) if is_out_of_room(&error) && path.exists() => {
            let _ = fs::remove_file(&draft);
            overwrite(path, bytes)
        }
        outcome => outcome,
    };
    outcome.explain(format_args!("cannot write {}", path.display()))
}

pub fn is_out_of_room(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

/// On a full volume, the blocks that a file has are the only room. A standby there must still take part in an election.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs::File::options().write(true).open(path)?;
    let length = bytes.len() as u64;
    // If it does not fit, this fails before anything is changed.
    fallocate(&file, FallocateFlags::KEEP_SIZE, 0, length.max(1))?;
    file.write_all(bytes)?;
    file.set_len(length)?;
    file.sync_all()
}

/// The same as the server's user, unless the file is so already.
pub fn ensure(site: Site, path: &Path, bytes: &[u8]) -> Result {
    site.as_owner(|| {
        if fs::read(path).is_ok_and(|old| old == bytes) {
            Ok(())
        } else {
            replace(path, bytes)
        }
    })?
}

/// Makes a directory for the server's user alone, with any parents that are missing.
pub fn make_dir(site: Site, dir: &Path) -> Result {
    let missing: Vec<&Path> = dir
        .ancestors()
        .take_while(|ancestor| !ancestor.exists())
        .collect();
    let owner = site.owner()?;
    let make = |dir: &Path| {
        fs::DirBuilder::new().mode(0o700).create(dir)?;
        lchown(dir, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))
    };
    missing
        .into_iter()
        .rev()
        .try_for_each(make)
        .explain(format_args!("cannot create {}", dir.display()))
}

/// The server's user could have put a link on the way, to have root give away some other directory.
fn hand_over(site: Site, dir: &Path) -> Result {
    let owner = site.owner()?;
    let dir = openat2(
        CWD,
        dir,
        OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )?;
    Ok(fchown(
        dir,
        Some(owner.uid.as_raw()),
        Some(owner.gid.as_raw()),
    )?)
}

/// Makes an empty data directory fit for a copy. A new volume is root's.
pub fn prepare_data_dir(site: Site) -> Result {
    let data = site.data();
    make_dir(site, data)?;
    if data.metadata()?.uid() != site.owner()?.uid.as_raw() {
        hand_over(site, data).explain(format_args!("chown {} to system_user", data.display()))?;
    }
    Ok(site.as_owner(|| fs::set_permissions(data, fs::Permissions::from_mode(0o700)))??)
}

pub fn keep_dir(site: Site) -> Result<PathBuf> {
    let dir = site.parameters.keep_dir();
    make_dir(site, &dir).map(|()| dir)
}

/// Changes postgresql.auto.conf.
pub fn configure(site: Site, changes: &[Change]) -> Result {
    let path = site.data().join(AUTO_CONF);
    site.as_owner(|| {
        let old = read_if_there(&path)?;
        let new = AutoConf::parse(&old).apply(changes);
        if new == old {
            Ok(())
        } else {
            replace(&path, &new)
        }
    })?
}

/// The same for a running server.
pub fn reconfigure(site: Site, changes: &[Change]) -> Result {
    let path = site.data().join(AUTO_CONF);
    if let Some(masked) = masked_in_advance(&site.as_owner(|| read_if_there(&path))??) {
        ensure(site, &path, &masked).and_then(|()| super::mistakes::reload(site))?;
        // The name alone proves nothing: a session learns it by proofreading the file.
        let has_mask = format!("current_setting('{DISPLACED}primary_conninfo', true) = '{HIDDEN}'");
        let is_read = || sql::holds(site, &has_mask);
        let _ = site
            .cx
            .within(Duration::from_secs(1))
            .wait_until("", is_read);
    }
    configure(site, changes).and_then(|()| super::mistakes::reload(site))
}

/// The same, but a reload is spared if the file is so already.
pub fn reconfigure_if_changed(site: Site, changes: &[Change]) -> Result {
    let path = site.data().join(AUTO_CONF);
    let old = site.as_owner(|| read_if_there(&path))??;
    let is_unchanged = AutoConf::parse(&old).apply(changes) == AutoConf::parse(&old).apply(&[]);
    if is_unchanged {
        Ok(())
    } else {
        reconfigure(site, changes)
    }
}

pub fn store_password(site: Site, way: &Way) -> Result {
    let Some(password) = &way.password else {
        return Ok(());
    };
    let text = format!(
        "# ocfkit, version 1\n*:*:*:*:{}\n",
        password.replace('\\', r"\\").replace(':', r"\:")
    );
    ensure(site, &keep_dir(site)?.join(PASSFILE), text.as_bytes())
}
