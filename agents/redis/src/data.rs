//! The data directory: holding the history against the server and its files, and keeping it.

use std::fs;
use std::path::PathBuf;

use ocf_sdk::{Context, Error, Position, Result};

use crate::config::Config;
use crate::history::{History, Remains, Sight};
use crate::journal::{Journal, Mark};
use crate::server::{Info, Server};
use crate::snapshot::Snapshot;
use crate::{Redis, volume};

const HISTORY: &str = "ocfkit-history.json";
/// How often to try for an offset and an end of the journal between which the server has not written.
const ATTEMPTS: usize = 20;

impl Redis {
    /// Brings the history up to date, and keeps it. `expected` is the generation that the data is now to come to.
    pub fn locate(
        &self,
        cx: &Context,
        server: &mut Server,
        expected: Option<u32>,
    ) -> Result<Position> {
        let mut info = server.info()?;
        let mut journal_end = None;
        if info.sight().has_journal {
            (info, journal_end) = info_at_end_of(&self.journal(), server)?;
        }
        if info.is_loading() {
            return Err(Error::attempt("the server is loading its data"));
        }
        let sight = Sight {
            journal_end,
            ..info.sight()
        };

        // While the server runs, a spare copy in memory stands in for a file that is damaged or cannot be written.
        let spare_path = cx.state_dir()?.join(HISTORY);
        let spare = History::load(&spare_path)
            .ok()
            .filter(|spare| spare.knows_run(&sight));
        let stored = History::load(&self.history_path());
        let old = spare.clone().map_or_else(|| stored.clone(), Ok)?;

        let is_new_run = !old.knows_run(&sight);
        if is_new_run && let Some(fault) = volume::fault(&self.directory) {
            // So a primary that has handed over for this reason is not elected again.
            return Err(Error::attempt(fault));
        }

        let mut new = old.clone();
        if let Some(generation) = expected {
            new.expect(generation);
        }
        let position = new.locate(&sight, || self.remains(&sight, old.mark()));

        let saved = if stored.is_ok_and(|stored| stored == new) {
            Ok(())
        } else {
            new.save(&self.history_path())
        };
        if is_new_run {
            saved.clone()?;
        }
        if spare.as_ref() != Some(&new) && new.save(&spare_path).is_err() {
            let _ = fs::remove_file(&spare_path);
            saved.clone()?;
        }
        saved.unwrap_or_else(|error| cx.warn(error));
        if new.mark() != old.mark() {
            self.journal().hold(new.mark());
        }
        Ok(position)
    }

    /// With `appendonly`, the server ignores its snapshot. It would start empty or stale, and then save over that.
    pub fn carry_snapshot_into_journal(&self, cx: &Context, config: &Config) -> Result {
        let snapshot_path = self.snapshot_path(config);
        let Some(snapshot) = Snapshot::read(&snapshot_path).filter(|_| config.is_on("appendonly"))
        else {
            return Ok(());
        };
        let journal = Journal::new(&self.directory, config);
        let history = History::load(&self.history_path()).ok();
        let was_off = history
            .as_ref()
            .is_some_and(History::last_ran_without_journal);
        if was_off
            && journal
                .written_at()
                .is_some_and(|time| time < snapshot.saved_at)
        {
            let aside = journal.set_aside()?;
            cx.warn(format_args!(
                "the append-only file is out of date, and is now in {}",
                aside.display()
            ));
        }
        if journal.exists() {
            return Ok(());
        }
        if let Some(mut history) = history {
            history.forget_journal();
            history.save(&self.history_path())?;
        }
        cx.info(format_args!(
            "the append-only file begins with {}",
            snapshot_path.display()
        ));
        journal.begin_with(&snapshot_path)
    }

    fn history_path(&self) -> PathBuf {
        self.directory.join(HISTORY)
    }

    fn snapshot_path(&self, config: &Config) -> PathBuf {
        self.directory
            .join(config.file_name("dbfilename", "dump.rdb"))
    }

    /// A configuration that is being edited must not hold up an election.
    fn journal(&self) -> Journal {
        Journal::new(&self.directory, &self.configuration().unwrap_or_default())
    }

    fn remains(&self, sight: &Sight, mark: Option<Mark>) -> Remains {
        let config = self.configuration().unwrap_or_default();
        let snapshot = Snapshot::read(&self.snapshot_path(&config));
        if !sight.has_journal {
            return Remains {
                snapshot,
                growth: None,
            };
        }
        let journal = Journal::new(&self.directory, &config);
        let is_up_to_date = |snapshot: &Snapshot| {
            journal
                .written_at()
                .is_some_and(|time| time <= snapshot.saved_at)
        };
        Remains {
            snapshot: snapshot.filter(is_up_to_date),
            growth: mark.and_then(|mark| journal.growth_since(mark)),
        }
    }
}

/// If the server never pauses, the end is a little too late for the offset, so that growth is never overrated.
fn info_at_end_of(journal: &Journal, server: &mut Server) -> Result<(Info, Option<Mark>)> {
    let mut attempt = 1;
    loop {
        let before = journal.end();
        let info = server.info()?;
        let after = journal.end();
        if before == after || attempt == ATTEMPTS {
            let end = after.map(|end| Mark {
                length: end.length + info.journal_backlog(),
                ..end
            });
            return Ok((info, end));
        }
        attempt += 1;
    }
}
