//! Filling and emptying the spool of WAL that is yet to be archived.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use ocf_sdk::{Explain, Result};

use super::files;
use crate::gather::archive::{self, PUSH_LOG, REFUSED, SPOOL, STATUS};
use crate::gather::config;
use crate::model::WalFile;
use crate::model::config::{Change, Config};
use crate::site::Site;
use crate::worker::push::Push;
use crate::worker::volumes;

const RECYCLING: &str = "wal_recycle";
/// For a command to finish the file that it is at, since a part of one may stay in the archive.
pub const GRACE: Duration = Duration::from_secs(2);

/// A file that the server recycled would change under its link in the spool.
pub fn recycling(site: Site) -> Change {
    (
        RECYCLING,
        (!archive::spool(site).is_empty()).then(|| "off".into()),
    )
}

/// The agent can run a command, but not an archive_library.
fn command(config: &Config) -> Option<&str> {
    let is_on = config
        .get("archive_mode")
        .is_some_and(|mode| !mode.is_off() && !mode.value.eq_ignore_ascii_case("always"));
    config
        .value("archive_command")
        .filter(|_| is_on && config.value("archive_library").is_none())
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| {
        if error.kind() == ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

fn link(data: &Path, names: &[WalFile]) -> io::Result<()> {
    let spool = data.join(SPOOL);
    fs::create_dir_all(&spool)?;
    for WalFile(name) in names.iter().filter(|name| !spool.join(&name.0).exists()) {
        unless_missing(fs::hard_link(
            data.join("pg_wal").join(name),
            spool.join(name),
        ))?;
    }
    fs::File::open(spool)?.sync_all()
}

fn mark(data: &Path, names: &[WalFile], old: &str, new: &str) -> io::Result<()> {
    let markers = data.join("pg_wal").join(STATUS);
    for WalFile(name) in names {
        fs::write(markers.join(format!("{name}.{new}")), "")?;
        unless_missing(fs::remove_file(markers.join(format!("{name}.{old}"))))?;
    }
    Ok(())
}

/// For a running server. With no command to run, the files are left to its archiver.
pub fn spool(site: Site, names: &[WalFile]) -> Result {
    if names.is_empty() {
        return Ok(());
    }
    let data = site.data();
    if command(&config::read(site)?).is_none() {
        return Ok(site.as_owner(|| mark(data, names, "done", "ready"))??);
    }
    files::reconfigure_if_changed(site, &[(RECYCLING, Some("off".into()))])?;
    Ok(site.as_owner(|| link(data, names))??)
}

/// Before a start. As a standby the server would remove what it had yet to archive as a primary.
pub fn spool_backlog(site: Site, config: &Config) -> Result {
    let data = site.data();
    let names = archive::ready(site);
    if names.is_empty() || command(config).is_none() {
        return Ok(());
    }
    let take_over = || link(data, &names).and_then(|()| mark(data, &names, "ready", "done"));
    site.as_owner(take_over)?
        .explain("cannot keep the WAL that is yet to be archived")
}

pub fn unspool(site: Site, names: &[WalFile]) -> Result {
    let spool = site.data().join(SPOOL);
    Ok(site.as_owner(|| {
        names
            .iter()
            .try_for_each(|name| unless_missing(fs::remove_file(spool.join(&name.0))))
    })??)
}

pub fn give_up(site: Site, names: &[WalFile]) -> Result {
    let spool = site.data().join(SPOOL);
    let place = files::keep_dir(site)?.join(REFUSED);
    site.cx.warn(format_args!(
        "the archive works but refuses {} files, which move to {}",
        names.len(),
        place.display()
    ));
    let put_aside = |WalFile(name): &WalFile| {
        unless_missing(fs::remove_file(place.join(name)))?;
        volumes::relocate(&spool.join(name), &place.join(name))
    };
    Ok(site.as_owner(|| names.iter().try_for_each(put_aside))??)
}

pub fn push(site: Site, names: &[WalFile]) -> Result {
    let config = config::read(site)?;
    let Some(archive_command) = command(&config) else {
        return Ok(());
    };
    let job = Push {
        user: site.parameters.system_user.clone(),
        data: site.data().into(),
        archive_command: archive_command.into(),
        restore_command: config.value("restore_command").map(String::from),
        files: names.into(),
    };
    let _ = fs::remove_file(site.note(PUSH_LOG)?);
    // A push that is over at once counts as a failed start. The next look shows what it has done.
    site.pusher(&serde_json::to_string(&job)?)?
        .start()
        .unwrap_or_else(|error| site.cx.debug(error));
    Ok(())
}

pub fn stop_pushing(site: Site) -> Result {
    let pusher = site.pusher("")?;
    let _ = site
        .cx
        .within(GRACE)
        .wait_until("", || Ok(pusher.pid()?.is_none()));
    pusher.grace(GRACE).stop()
}
