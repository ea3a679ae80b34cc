//! Writing the files of the server's user, postgresql.auto.conf among them.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown, lchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ocf_sdk::{Explain, Result};
use ocfkit_pg_core::model::config::{
    AutoConf, Change, DISPLACED, HIDDEN, mask_password_in_advance,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::mistakes;
use crate::file_io::{read_if_there, write_durably};
use crate::gather::config::AUTO_CONF;
use crate::gather::source::{ConnectionTarget, PASSFILE};
use crate::local_node::LocalNode;
use crate::sql;

/// Writes a file as the server's user, unless the file is so already.
pub fn ensure(local: LocalNode, path: &Path, bytes: &[u8]) -> Result {
    local.as_owner(|| {
        if fs::read(path).is_ok_and(|old| old == bytes) {
            Ok(())
        } else {
            write_durably(path, bytes)
        }
    })?
}

/// Makes a directory for the server's user alone, with any parents that are missing.
pub fn make_dir(local: LocalNode, dir: &Path) -> Result {
    let missing: Vec<&Path> = dir
        .ancestors()
        .take_while(|ancestor| !ancestor.exists())
        .collect();
    let owner = local.owner()?;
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
fn give_to_owner(local: LocalNode, dir: &Path) -> Result {
    let owner = local.owner()?;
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
pub fn prepare_data_dir(local: LocalNode) -> Result {
    let data = local.data_dir();
    make_dir(local, data)?;
    if data.metadata()?.uid() != local.owner()?.uid.as_raw() {
        give_to_owner(local, data)
            .explain(format_args!("chown {} to system_user", data.display()))?;
    }
    Ok(local.as_owner(|| fs::set_permissions(data, fs::Permissions::from_mode(0o700)))??)
}

pub fn keep_dir(local: LocalNode) -> Result<PathBuf> {
    let dir = local.parameters.keep_dir();
    make_dir(local, &dir).map(|()| dir)
}

/// Changes postgresql.auto.conf.
pub fn configure(local: LocalNode, changes: &[Change]) -> Result {
    let path = local.data_dir().join(AUTO_CONF);
    local.as_owner(|| {
        let old = read_if_there(&path)?;
        let new = AutoConf::parse(&old).apply(changes);
        if new == old {
            Ok(())
        } else {
            write_durably(&path, &new)
        }
    })?
}

/// The same for a running server.
pub fn reconfigure(local: LocalNode, changes: &[Change]) -> Result {
    let path = local.data_dir().join(AUTO_CONF);
    let old = local.as_owner(|| read_if_there(&path))??;
    if let Some(masked) = mask_password_in_advance(&old) {
        ensure(local, &path, &masked)?;
        mistakes::reload(local)?;
        // The name alone proves nothing: a session learns it by proofreading the file.
        let has_mask = format!("current_setting('{DISPLACED}primary_conninfo', true) = '{HIDDEN}'");
        let is_read = || sql::holds(local, &has_mask);
        let _ = local
            .cx
            .within(Duration::from_secs(1))
            .wait_until("", is_read);
    }
    configure(local, changes)?;
    mistakes::reload(local)
}

/// The same, but a reload is spared if the file is so already.
pub fn reconfigure_if_changed(local: LocalNode, changes: &[Change]) -> Result {
    let path = local.data_dir().join(AUTO_CONF);
    let old = local.as_owner(|| read_if_there(&path))??;
    let is_unchanged = AutoConf::parse(&old).apply(changes) == AutoConf::parse(&old).apply(&[]);
    if is_unchanged {
        Ok(())
    } else {
        reconfigure(local, changes)
    }
}

pub fn store_password(local: LocalNode, target: &ConnectionTarget) -> Result {
    let Some(password) = &target.password else {
        return Ok(());
    };
    let text = format!(
        "# ocfkit, version 1\n*:*:*:*:{}\n",
        password.replace('\\', r"\\").replace(':', r"\:")
    );
    ensure(local, &keep_dir(local)?.join(PASSFILE), text.as_bytes())
}
