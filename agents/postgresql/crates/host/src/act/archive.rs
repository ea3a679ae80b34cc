//! Filling and emptying the spool of WAL that is yet to be archived.

use std::path::Path;
use std::{fs, io};

use ocf_sdk::{Explain, Result};
use ocfkit_pg_core::model::WalFile;
use ocfkit_pg_core::model::config::{Change, Config};

use super::files;
use super::signals::ARCHIVER_GRACE;
use crate::file_io::ignore_missing;
use crate::gather::{archive, config};
use crate::local_node::LocalNode;
use crate::paths::{PUSH_LOG, REFUSED_DIR, SPOOL_DIR, STATUS_DIR};
use crate::volumes;
use crate::worker::push::PushJob;

const RECYCLING: &str = "wal_recycle";

/// A file that the server recycled would change under its link in the spool.
pub fn recycling(local: LocalNode) -> Change {
    (
        RECYCLING,
        (!archive::spool(local).is_empty()).then(|| "off".into()),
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

fn link(data: &Path, names: &[WalFile]) -> io::Result<()> {
    let spool = data.join(SPOOL_DIR);
    fs::create_dir_all(&spool)?;
    for WalFile(name) in names.iter().filter(|name| !spool.join(&name.0).exists()) {
        ignore_missing(fs::hard_link(
            data.join("pg_wal").join(name),
            spool.join(name),
        ))?;
    }
    fs::File::open(spool)?.sync_all()
}

fn mark(data: &Path, names: &[WalFile], old: &str, new: &str) -> io::Result<()> {
    let markers = data.join("pg_wal").join(STATUS_DIR);
    for WalFile(name) in names {
        fs::write(markers.join(format!("{name}.{new}")), "")?;
        ignore_missing(fs::remove_file(markers.join(format!("{name}.{old}"))))?;
    }
    Ok(())
}

/// For a running server. With no command to run, the files are left to its archiver.
pub fn spool(local: LocalNode, names: &[WalFile]) -> Result {
    if names.is_empty() {
        return Ok(());
    }
    let data = local.data_dir();
    if command(&config::read(local)?).is_none() {
        return Ok(local.as_owner(|| mark(data, names, "done", "ready"))??);
    }
    files::reconfigure_if_changed(local, &[(RECYCLING, Some("off".into()))])?;
    Ok(local.as_owner(|| link(data, names))??)
}

/// Before a start. As a standby the server would remove what it had yet to archive as a primary.
pub fn spool_backlog(local: LocalNode, config: &Config) -> Result {
    let data = local.data_dir();
    let names = archive::ready(local);
    if names.is_empty() || command(config).is_none() {
        return Ok(());
    }
    let take_over = || link(data, &names).and_then(|()| mark(data, &names, "ready", "done"));
    local
        .as_owner(take_over)?
        .explain("cannot keep the WAL that is yet to be archived")
}

pub fn unspool(local: LocalNode, names: &[WalFile]) -> Result {
    let spool = local.data_dir().join(SPOOL_DIR);
    Ok(local.as_owner(|| {
        names
            .iter()
            .try_for_each(|name| ignore_missing(fs::remove_file(spool.join(&name.0))))
    })??)
}

pub fn give_up(local: LocalNode, names: &[WalFile]) -> Result {
    let spool = local.data_dir().join(SPOOL_DIR);
    let refused_dir = files::keep_dir(local)?.join(REFUSED_DIR);
    local.cx.warn(format_args!(
        "the archive works but refuses {} files, which move to {}",
        names.len(),
        refused_dir.display()
    ));
    let put_aside = |WalFile(name): &WalFile| {
        ignore_missing(fs::remove_file(refused_dir.join(name)))?;
        volumes::relocate(&spool.join(name), &refused_dir.join(name))
    };
    Ok(local.as_owner(|| names.iter().try_for_each(put_aside))??)
}

pub fn push(local: LocalNode, names: &[WalFile]) -> Result {
    let config = config::read(local)?;
    let Some(archive_command) = command(&config) else {
        return Ok(());
    };
    let job = PushJob {
        user: local.parameters.system_user.clone(),
        data_dir: local.data_dir().into(),
        archive_command: archive_command.into(),
        restore_command: config.value("restore_command").map(String::from),
        files: names.into(),
    };
    let _ = fs::remove_file(local.state_file(PUSH_LOG)?);
    // A push that is over at once counts as a failed start. The next look shows what it has done.
    local
        .push_process(&serde_json::to_string(&job)?)?
        .start()
        .unwrap_or_else(|error| local.cx.debug(error));
    Ok(())
}

pub fn stop_pushing(local: LocalNode) -> Result {
    let pusher = local.push_process("")?;
    let _ = local
        .cx
        .within(ARCHIVER_GRACE)
        .wait_until("", || Ok(pusher.pid()?.is_none()));
    pusher.grace(ARCHIVER_GRACE).stop()
}
