//! Starting the server, always as a standby.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ocf_sdk::{Error, Explain, Result};
use ocfkit_pg_core::decide::settings;
use ocfkit_pg_core::model::config::{Change, Config};
use ocfkit_pg_core::model::{TimelineHistory, WalPoint};
use ocfkit_pg_core::node::Gather;

use super::{archive, files, unlogged};
use crate::file_io::{self, write_durably};
use crate::gather::log::LAUNCH_LINE;
use crate::gather::notes::{self, Layout};
use crate::gather::rollback::{self, Flushed};
use crate::gather::{config, control, mounts, source, wal};
use crate::local_node::LocalNode;
use crate::{processes, versioned, volumes};

/// How long pg_ctl waits for the server. It goes on by itself after that.
const WAIT_SECONDS: u64 = 1;

/// Makes these changes, and those that leave promote as the only way out of recovery.
fn guard_with(local: LocalNode, config: &Config, mut changes: Vec<Change>) -> Result {
    files::ensure(local, &local.data_dir().join("standby.signal"), b"")?;
    // It would outlive a promotion, and send the next start after a crash into archive recovery.
    let _ = fs::remove_file(local.data_dir().join("recovery.signal"));
    changes.extend(settings::recovery_guards(
        config,
        local.version().unwrap_or(u32::MAX),
    ));
    files::configure(local, &changes)
}

pub fn guard(local: LocalNode) -> Result {
    guard_with(local, &config::read(local)?, Vec::new())
}

/// Notes what a copy must know if the data directory is ever lost.
pub fn note_layout(local: LocalNode, config: &Config) -> Result {
    let tablespaces = volumes::tablespace_dirs(local.data_dir());
    let conninfo = source::template(local, config)?;
    let layout = Layout {
        conninfo,
        has_had_data: true,
        wal_dir: wal::separate_dir(local),
        tablespaces,
    };
    files::ensure(
        local,
        &files::keep_dir(local)?.join(notes::LAYOUT),
        versioned::encode(&layout)?.as_bytes(),
    )
}

pub fn note_volumes(local: LocalNode) -> Result {
    fs::write(
        local.state_file(processes::DATA_DIR_NOTE)?,
        processes::identity(local.data_dir()).unwrap_or_default(),
    )?;
    let path = mounts::file(local);
    let text = versioned::encode(&mounts::current(local)?)?;
    if fs::read_to_string(&path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    if let Some(dir) = path.parent() {
        fs::create_dir_all(dir).explain(format_args!("cannot write {}", path.display()))?;
    }
    write_durably(&path, text.as_bytes())
}

/// Each monitor of a primary does this, so it does not wait for the disk. An older note only
/// recognises less.
pub fn note_flushed(local: LocalNode, term: u64, point: WalPoint) -> Result {
    let path = rollback::file(local);
    let text = versioned::encode(&Flushed { term, point })?;
    if fs::read_to_string(&path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::write(&path, text).explain(format_args!("cannot write {}", path.display()))
}

/// Up to PostgreSQL 14, Debian keeps statistics under /run, in a directory that only its own
/// wrapper makes after a reboot.
pub fn make_statistics_dir(local: LocalNode, config: &Config) -> Result {
    let Some(dir) = config
        .value("stats_temp_directory")
        .map(|dir| local.data_dir().join(dir))
    else {
        return Ok(());
    };
    let make = || {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o750)
            .create(&dir)
    };
    local
        .as_owner(make)?
        .explain(format_args!("cannot create {}", dir.display()))
}

/// The server aims for the newest timeline that it has a file for, and will not start if its data
/// is not on the way there.
fn set_foreign_timelines_aside(local: LocalNode) -> Result {
    let has_history = |name: std::ffi::OsString| name.as_encoded_bytes().ends_with(b".history");
    let is_rewritten = local.data_dir().join("backup_label").exists();
    if is_rewritten
        || !fs::read_dir(local.data_dir().join("pg_wal"))?
            .flatten()
            .any(|entry| has_history(entry.file_name()))
    {
        return Ok(());
    }
    let control = control::read(local)?;
    let own = control.checkpoint.max(control.minimum);
    let later: Vec<u32> = (own.timeline + 1..)
        .take_while(|timeline| wal::history_file(local, *timeline).exists())
        .collect();
    for timeline in later.into_iter().rev() {
        if wal::history(local, timeline).passes(own) {
            break;
        }
        let from = wal::history_file(local, timeline);
        let to = files::keep_dir(local)?.join(TimelineHistory::file_name(timeline));
        local.as_owner(|| fs::copy(&from, to).and_then(|_| fs::remove_file(&from)))??;
    }
    Ok(())
}

/// The file for the server's output. PostgreSQL runs without a log, so a volume that takes none is
/// no obstacle.
fn prepare_log(local: LocalNode) -> Result<PathBuf> {
    let log = local.log_file();
    let open = || {
        fs::File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&log)
    };
    match local.as_owner(|| open()?.write_all(LAUNCH_LINE.as_bytes()))? {
        Err(error)
            if file_io::is_out_of_space(&error)
                || error.kind() == ErrorKind::ReadOnlyFilesystem =>
        {
            local.cx.warn(format_args!(
                "the server's output is lost: cannot write {}: {error}",
                log.display()
            ));
            // If the file can be opened, the log goes on once there is room.
            let can_be_opened = local.as_owner(|| open().is_ok())?;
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

pub fn launch(local: LocalNode, raised: &[String], uses_archive: bool) -> Result {
    let parameters = local.parameters;
    let config = config::read(local)?;
    let mut changes =
        settings::for_start(&config, local.policy().is_sync, parameters.wal_retention);
    archive::spool_backlog(local, &config)?;
    unlogged::preserve(local).explain("cannot keep the unlogged tables")?;
    changes.extend(settings::without_source(&config, uses_archive));
    changes.push(archive::recycling(local));
    guard_with(local, &config, changes)?;
    note_layout(local, &config).unwrap_or_else(|error| local.cx.warn(error));
    let _ = fs::remove_file(local.state_file(processes::STALE_PID_NOTE)?);
    note_volumes(local).unwrap_or_else(|error| local.cx.warn(error));
    make_statistics_dir(local, &config)?;
    set_foreign_timelines_aside(local)?;
    volumes::remove_empty_lost_and_found(local.data_dir());
    let log = prepare_log(local)?;
    run_pg_ctl_start(local, raised, &log)
}

fn run_pg_ctl_start(local: LocalNode, raised: &[String], log: &Path) -> Result {
    let parameters = local.parameters;

    // At the deadline pg_ctl would be killed, and the server with it.
    let wait = if local.cx.remaining() > Duration::from_secs(WAIT_SECONDS) * 3 / 2 {
        WAIT_SECONDS
    } else {
        0
    };
    let command = local.program("pg_ctl").args([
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
        .arg(log)
        .args(options.flat_map(|option| ["--options".into(), option]));
    let output = command.output()?;
    match output.stderr() {
        stderr if stderr.contains("did not start in time") => {
            let _ = local
                .cx
                .within(Duration::from_secs(5))
                .wait_until("", || Ok(processes::postmaster(local).is_some()));
            Ok(())
        }
        // The next look finds it down, and why.
        stderr if output.success() || stderr.contains("could not start server") => Ok(()),
        stderr => Err(Error::attempt(format!(
            "the server did not start: {}",
            stderr.lines().next().unwrap_or_default()
        ))),
    }
}

/// Every server starts as a standby, and that needs limits as high as in its WAL. Single-user mode
/// does not.
pub fn lower_limits(local: LocalNode) -> Result {
    if !local.may_write() || local.data_dir().join("recovery.signal").exists() {
        return Ok(());
    }
    local.cx.info("recording the lowered limits");
    make_statistics_dir(local, &config::read(local)?)?;
    let command = local
        .program("postgres")
        .args(["--single", "-D"])
        .arg(&local.parameters.pgdata);
    command
        .args(local.start_options()?)
        .arg("postgres")
        .run()
        .map(drop)
}
