//! Writing the files of the server's user.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use ocf_sdk::{Explain, Result};

use crate::gather::config::{AUTO_CONF, read_if_there};
use crate::gather::source::{PASSFILE, Way};
use crate::model::config::{AutoConf, Change};
use crate::site::Site;

/// Replaces a file durably and all at once, for its owner alone.
pub fn replace(path: &Path, bytes: &[u8]) -> Result {
    let draft = path.with_added_extension("ocfkit");
    let write = || {
        let _ = fs::remove_file(&draft);
        let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        fs::File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    write().explain(format_args!("cannot write {}", path.display()))
}

/// The same as the server's user, unless the file is so already.
pub fn ensure(site: Site, path: &Path, bytes: &[u8]) -> Result {
    site.as_owner(|| if fs::read(path).is_ok_and(|old| old == bytes) { Ok(()) } else { replace(path, bytes) })?
}

/// Gives a directory to the server's user alone, with any parents that have to be made.
pub fn claim_dir(site: Site, dir: &Path) -> Result {
    let owner = site.owner()?;
    let missing: Vec<&Path> = dir.ancestors().skip(1).take_while(|ancestor| !ancestor.exists()).collect();
    let claim = |dir: &Path| {
        fs::create_dir_all(dir)?;
        fs::set_permissions(dir, fs::Permissions::from_mode(0o700))?;
        chown(dir, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))
    };
    missing.into_iter().rev().chain([dir]).try_for_each(claim).explain(format_args!("cannot create {}", dir.display()))
}

pub fn keep_dir(site: Site) -> Result<PathBuf> {
    let dir = site.parameters.keep_dir();
    if dir.exists() { Ok(dir) } else { claim_dir(site, &dir).map(|()| dir) }
}

/// Changes postgresql.auto.conf.
pub fn configure(site: Site, changes: &[Change]) -> Result {
    let path = site.data().join(AUTO_CONF);
    site.as_owner(|| {
        let old = read_if_there(&path)?;
        let new = AutoConf::parse(&old).apply(changes);
        if new == old { Ok(()) } else { replace(&path, &new) }
    })?
}

/// The same for a running server.
pub fn reconfigure(site: Site, changes: &[Change]) -> Result {
    configure(site, changes).and_then(|()| super::reload(site))
}

pub fn store_password(site: Site, way: &Way) -> Result {
    let Some(password) = &way.password else { return Ok(()) };
    let text = format!("# ocfkit, version 1\n*:*:*:*:{}\n", password.replace('\\', r"\\").replace(':', r"\:"));
    ensure(site, &keep_dir(site)?.join(PASSFILE), text.as_bytes())
}
