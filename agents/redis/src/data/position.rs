//! Finding the position: holds the history against the server and its files, and saves it.

use std::fs;
use std::path::PathBuf;

use ocf_sdk::{Context, Error, Position, Result};

use super::aof::{AofMark, AppendOnlyFile};
use super::history::{History, LoadedFiles, ServerStatus};
use super::snapshot::Snapshot;
use super::volume;
use crate::config::Config;
use crate::parameters::Redis;
use crate::server::{Connection, Info};

const HISTORY_FILE: &str = "ocfkit-history.json";
/// How often to try for an offset and an end of the AOF between which the server has not written.
const MAX_ATTEMPTS: usize = 20;

/// The history file beside the data, and its spare copy in memory.
///
/// While the server runs, the spare stands in for a file that is damaged or cannot be written.
struct HistoryFiles {
    path: PathBuf,
    stored: Result<History>,
    spare_path: PathBuf,
    /// `None` unless it is of the server that runs now.
    spare: Option<History>,
}

impl HistoryFiles {
    fn load(cx: &Context, path: PathBuf, status: &ServerStatus) -> Result<Self> {
        let spare_path = cx.state_dir()?.join(HISTORY_FILE);
        let spare = History::load(&spare_path)
            .ok()
            .filter(|spare| spare.knows_run(status));
        Ok(Self {
            stored: History::load(&path),
            path,
            spare_path,
            spare,
        })
    }

    fn latest(&self) -> Result<History> {
        match &self.spare {
            Some(spare) => Ok(spare.clone()),
            None => self.stored.clone(),
        }
    }

    /// One of the two copies is enough, except at the first look after a start.
    fn save(&self, cx: &Context, history: &History, is_new_run: bool) -> Result {
        let saved = match &self.stored {
            Ok(stored) if stored == history => Ok(()),
            _ => history.save(&self.path),
        };
        let Err(error) = saved else {
            self.save_spare(history);
            return Ok(());
        };
        if is_new_run || !self.save_spare(history) {
            return Err(error);
        }
        cx.warn(error);
        Ok(())
    }

    /// Whether there is a spare afterwards. One that is out of date is removed.
    fn save_spare(&self, history: &History) -> bool {
        if self.spare.as_ref() == Some(history) || history.save(&self.spare_path).is_ok() {
            return true;
        }
        let _ = fs::remove_file(&self.spare_path);
        false
    }
}

impl Redis {
    /// Brings the history up to date, and saves it. `next_generation` is the one that the data is
    /// now to come to.
    pub fn update_position(
        &self,
        cx: &Context,
        server: &mut Connection,
        next_generation: Option<u32>,
    ) -> Result<Position> {
        let (info, aof_end) = self.read_info_and_aof_end(server)?;
        if info.is_loading() {
            return Err(Error::attempt("the server is loading its data"));
        }
        let status = to_status(&info, aof_end);
        let files = HistoryFiles::load(cx, self.history_path(), &status)?;
        let mut history = files.latest()?;

        let is_new_run = !history.knows_run(&status);
        if is_new_run && let Some(fault) = volume::find_fault(&self.directory) {
            // So a primary that has handed over for this reason is not elected again.
            return Err(Error::attempt(fault));
        }

        let old_mark = history.mark();
        if let Some(generation) = next_generation {
            history.expect_generation(generation);
        }
        let position = history.update(&status, || self.inspect_loaded_files(&status, old_mark));
        files.save(cx, &history, is_new_run)?;
        if history.mark() != old_mark {
            self.aof().link_marked_file(history.mark());
        }
        Ok(position)
    }

    /// If the server never pauses, the end is a little too late for the offset, so that growth is
    /// never overrated.
    fn read_info_and_aof_end(&self, server: &mut Connection) -> Result<(Info, Option<AofMark>)> {
        let info = server.info()?;
        if !info.has_aof() {
            return Ok((info, None));
        }
        let aof = self.aof();
        let mut attempt = 1;
        loop {
            let end_before = aof.end();
            let info = server.info()?;
            let mut end = aof.end();
            if end == end_before || attempt == MAX_ATTEMPTS {
                if let Some(end) = &mut end {
                    end.length += info.aof_buffer_bytes();
                }
                return Ok((info, end));
            }
            attempt += 1;
        }
    }

    /// With `appendonly`, the server ignores its snapshot. It would start empty or stale, and then
    /// save over that.
    pub fn carry_snapshot_into_aof(&self, cx: &Context, config: &Config) -> Result {
        let snapshot_path = self.snapshot_path(config);
        if !config.is_on("appendonly") {
            return Ok(());
        }
        let Some(snapshot) = Snapshot::read(&snapshot_path) else {
            return Ok(());
        };
        let aof = AppendOnlyFile::new(&self.directory, config);
        let history = History::load(&self.history_path()).ok();
        let was_off = history.as_ref().is_some_and(History::last_ran_without_aof);
        let is_older = aof
            .written_at()
            .is_some_and(|time| time < snapshot.saved_at);
        if was_off && is_older {
            let new_path = aof.set_aside()?;
            cx.warn(format_args!(
                "the append-only file is out of date, and is now in {}",
                new_path.display()
            ));
        }
        if aof.exists() {
            return Ok(());
        }
        if let Some(mut history) = history {
            history.forget_aof();
            history.save(&self.history_path())?;
        }
        cx.info(format_args!(
            "the append-only file begins with {}",
            snapshot_path.display()
        ));
        aof.begin_with(&snapshot_path)
    }

    fn history_path(&self) -> PathBuf {
        self.directory.join(HISTORY_FILE)
    }

    fn snapshot_path(&self, config: &Config) -> PathBuf {
        self.directory
            .join(config.file_name("dbfilename", "dump.rdb"))
    }

    /// A configuration that is being edited must not hold up an election.
    fn aof(&self) -> AppendOnlyFile {
        AppendOnlyFile::new(&self.directory, &self.read_config().unwrap_or_default())
    }

    fn inspect_loaded_files(&self, status: &ServerStatus, mark: Option<AofMark>) -> LoadedFiles {
        let config = self.read_config().unwrap_or_default();
        let snapshot = Snapshot::read(&self.snapshot_path(&config));
        if !status.has_aof {
            return LoadedFiles {
                snapshot,
                growth: None,
            };
        }
        let aof = AppendOnlyFile::new(&self.directory, &config);
        let is_up_to_date = |snapshot: &Snapshot| {
            aof.written_at()
                .is_some_and(|time| time <= snapshot.saved_at)
        };
        LoadedFiles {
            snapshot: snapshot.filter(is_up_to_date),
            growth: mark.and_then(|mark| aof.growth_since(mark)),
        }
    }
}

fn to_status(info: &Info, aof_end: Option<AofMark>) -> ServerStatus<'_> {
    ServerStatus {
        run_id: info.run_id(),
        replication_id: info.replication_id(),
        offset: info.offset(),
        is_current: info.is_primary() || info.is_linked(),
        has_keys: info.has_keys(),
        has_begun_full_sync: info.has_begun_full_sync(),
        has_aof: info.has_aof(),
        is_aof_complete: !info.is_rewriting_aof(),
        aof_end,
    }
}
