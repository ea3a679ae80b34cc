//! Starting the server, always as a standby.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

use ocf_sdk::{Error, Explain, Result};

use super::{archive, files, unlogged};
use crate::decide::settings;
use crate::gather::log::LAUNCH_LINE;
use crate::gather::notes::{self, Layout};
use crate::gather::rollback::{self, Flushed};
use crate::gather::{config, control, mounts, processes, source, wal};
use crate::model::config::{Change, Config};
use crate::model::{History, Point};
use crate::node::Gather;
use crate::site::Site;
use crate::worker::volumes;

/// How long pg_ctl waits for the server. It goes on by itself after that.
const WAIT_SECONDS: u64 = 1;

fn guard_with(site: Site, config: &Config, mut changes: Vec<Change>) -> Result {
    files::ensure(site, &site.data().join("standby.signal"), b"")?;
    // It would outlive a promotion, and send the next start after a crash into archive recovery.
    let _ = fs::remove_file(site.data().join("recovery.signal"));
    changes.extend(settings::guards(config, site.version().unwrap_or(u32::MAX)));
    files::configure(site, &changes)
}

pub fn guard(site: Site) -> Result {
    guard_with(site, &config::read(site)?, Vec::new())
}

/// Notes what a copy must know if the data directory is ever lost.
pub fn note_layout(site: Site, config: &Config) -> Result {
    let tablespaces = volumes::tablespaces(site.data())
        .into_iter()
        .map(|(_, dir)| dir)
        .collect();
    let conninfo = source::template(site, config)?;
    let layout = Layout {
        conninfo,
        has_had_data: true,
        wal_dir: wal::separate_dir(site),
        tablespaces,
    };
    files::ensure(
        site,
        &files::keep_dir(site)?.join(notes::LAYOUT),
        notes::encode(&layout)?.as_bytes(),
    )
}

pub fn note_volumes(site: Site) -> Result {
    fs::write(
        site.note(processes::HOME_NOTE)?,
        processes::identity(site.data()).unwrap_or_default(),
    )?;
    let path = mounts::file(site);
    let text = notes::encode(&mounts::current(site)?)?;
    if fs::read_to_string(&path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .explain(format_args!("cannot write {}", path.display()))?;
    files::replace(&path, text.as_bytes())
}

/// Each monitor of a primary does this, so it does not wait for the disk. An older note only recognises less.
pub fn note_flushed(site: Site, term: u64, point: Point) -> Result {
    let path = rollback::file(site);
    let text = notes::encode(&Flushed { term, point })?;
    if fs::read_to_string(&path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::write(&path, text).explain(format_args!("cannot write {}", path.display()))
}

/// Up to PostgreSQL 14, Debian keeps statistics under /run, in a directory that only its own wrapper makes after a reboot.
pub fn make_statistics_dir(site: Site, config: &Config) -> Result {
    let Some(dir) = config
        .value("stats_temp_directory")
        .map(|dir| site.data().join(dir))
    else {
        return Ok(());
    };
    let make = || {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o750)
            .create(&dir)
    };
    site.as_owner(make)?
        .explain(format_args!("cannot create {}", dir.display()))
}

/// The server aims for the newest timeline that it has a file for, and will not start if its data is not on the way there.
fn set_foreign_timelines_aside(site: Site) -> Result {
    let has_history = |name: std::ffi::OsString| name.as_encoded_bytes().ends_with(b".history");
    let is_rewritten = site.data().join("backup_label").exists();
    if is_rewritten
        || !fs::read_dir(site.data().join("pg_wal"))?
            .flatten()
            .any(|entry| has_history(entry.file_name()))
    {
        return Ok(());
    }
    let control = control::read(site)?;
    let own = control.checkpoint.max(control.minimum);
    let later: Vec<u32> = (own.timeline + 1..)
        .take_while(|timeline| wal::history_file(site, *timeline).exists())
        .collect();
    for timeline in later
        .into_iter()
        .rev()
        .take_while(|timeline| !wal::history(site, *timeline).passes(own))
    {
        let from = wal::history_file(site, timeline);
        let to = files::keep_dir(site)?.join(History::file_name(timeline));
        site.as_owner(|| fs::copy(&from, to).and_then(|_| fs::remove_file(&from)))??;
    }
    Ok(())
}

/// The file for the server's output. PostgreSQL runs without a log, so a volume that takes none is no obstacle.
fn prepare_log(site: Site) -> Result<PathBuf> {
    let log = site.log_file();
    let open = || {
        fs::File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&log)
    };
    match site.as_owner(|| open()?.write_all(LAUNCH_LINE.as_bytes()))? {
        Err(error)
            if files::is_out_of_room(&error) || error.kind() == ErrorKind::ReadOnlyFilesystem =>
        {
            site.cx.warn(format_args!(
                "the server's output is lost: cannot write {}: {error}",
                log.display()
            ));
            // If the file can be opened, the log goes on once there is room.
            let can_be_opened = site.as_owner(|| open().is_ok())?;
            Ok(if can_be_opened {
                log
            } else {
                "/dev/null".into()
            })
        }
        outcome => outcome
            .explain(format_args!("cannot write {}", log.display()))
            .map(|()| log.clone()),
    }
}

pub fn launch(site: Site, raised: &[String], uses_archive: bool) -> Result {
    let parameters = site.parameters;
    let config = config::read(site)?;
    let basics = settings::basics(&config, site.policy().is_sync, parameters.wal_retention);
    archive::spool_backlog(site, &config)?;
    unlogged::preserve(site).explain("cannot keep the unlogged tables")?;
    guard_with(
        site,
        &config,
        [
            basics,
            settings::rest(&config, uses_archive),
            vec![archive::recycling(site)],
        ]
        .concat(),
    )?;
    note_layout(site, &config).unwrap_or_else(|error| site.cx.warn(error));
    let _ = fs::remove_file(site.note(processes::STALE_PID_NOTE)?);
    note_volumes(site).unwrap_or_else(|error| site.cx.warn(error));
    make_statistics_dir(site, &config)?;
    set_foreign_timelines_aside(site)?;
    volumes::remove_empty_lost_and_found(site.data());
    let log = prepare_log(site)?;

    // At the deadline pg_ctl would be killed, and the server with it.
    let wait = if site.cx.remaining() > Duration::from_secs(WAIT_SECONDS) * 3 / 2 {
        WAIT_SECONDS
    } else {
        0
    };
    let command = site.program("pg_ctl").args([
        "start",
        "--silent",
        "--timeout",
        &wait.to_string(),
        "--pgdata",
    ]);
    let options = parameters
        .start_opts
        .iter()
        .cloned()
        .chain(raised.iter().map(|setting| format!("-c {setting}")));
    let command = command
        .arg(&parameters.pgdata)
        .arg("--log")
        .arg(&log)
        .args(options.flat_map(|it| ["--options".into(), it]));
    let output = command.output()?;
    match output.stderr() {
        said if said.contains("did not start in time") => {
            let _ = site
                .cx
                .within(Duration::from_secs(5))
                .wait_until("", || Ok(processes::postmaster(site).is_some()));
            Ok(())
        }
        // The next look finds it down, and why.
        said if output.success() || said.contains("could not start server") => Ok(()),
        said => Err(Error::attempt(format!(
            "the server did not start: {}",
            said.lines().next().unwrap_or_default()
        ))),
    }
}

/// Every server starts as a standby, and that needs limits as high as in its WAL. Single-user mode does not.
pub fn lower_limits(site: Site) -> Result {
    if !site.may_write() || site.data().join("recovery.signal").exists() {
        return Ok(());
    }
    site.cx.info("recording the lowered limits");
    make_statistics_dir(site, &config::read(site)?)?;
    let command = site
        .program("postgres")
        .args(["--single", "-D"])
        .arg(&site.parameters.pgdata);
    command
        .args(site.start_options()?)
        .arg("postgres")
        .run()
        .map(drop)
}
