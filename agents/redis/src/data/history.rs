//! Where the data stands. The server names each timeline by a random replication id, which says
//! nothing of their order, and forgets even that when it starts from its append-only file. So a
//! file beside the data gives each id its generation.

use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use ocf_sdk::{Error, Explain, Position, Result};
use serde::{Deserialize, Serialize};

use super::aof::AofMark;
use super::snapshot::Snapshot;
use crate::files;

/// The format of the file only gains fields that an earlier release can do without.
const VERSION: u32 = 1;
/// A snapshot that is older than so many promotions counts as the oldest data there is.
const KEPT_TIMELINES: usize = 32;
const MAX_BYTES: u64 = 64 << 10;

/// What the server says.
#[derive(Clone, Copy, Default)]
pub struct ServerStatus<'a> {
    /// It is new after each start.
    pub run_id: &'a str,
    pub replication_id: &'a str,
    pub offset: u64,
    /// Whether it leads, or is receiving from the node that it was last told to follow.
    pub is_current: bool,
    pub has_keys: bool,
    /// Whether a full sync has begun, so that the offset speaks for the data only if that is still
    /// there.
    pub has_begun_full_sync: bool,
    pub has_aof: bool,
    /// After a full sync, the old AOF stays in force until the new one is written.
    pub is_aof_complete: bool,
    /// Where the AOF ends at this offset.
    pub aof_end: Option<AofMark>,
}

/// What the files say from which the server has started.
#[derive(Default)]
pub struct LoadedFiles {
    /// The snapshot, unless the server has loaded a AOF with later writes.
    pub snapshot: Option<Snapshot>,
    /// By how many bytes the AOF has grown or shrunk since its mark, if it is still that AOF.
    pub growth: Option<i64>,
}

/// A generation, and an offset in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(u32, u64)", into = "(u32, u64)")]
struct Point {
    generation: u32,
    offset: u64,
}

impl Point {
    /// A point of data that no promotion is known to have touched.
    const fn in_generation_zero(offset: u64) -> Self {
        Self {
            generation: 0,
            offset,
        }
    }
}

const EMPTY: Point = Point::in_generation_zero(0);
const OLDEST: Point = Point::in_generation_zero(1);

/// Where and when the data came to its generation. Any later snapshot holds at least that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Point, SystemTime)", into = "(Point, SystemTime)")]
struct GenerationStart {
    point: Point,
    time: SystemTime,
}

/// How far the AOF was last seen to go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Point, bool)", into = "(Point, bool)")]
struct AofProgress {
    point: Point,
    had_keys: bool,
}

/// Converts a struct of two fields from and to the pair that the file holds for it.
macro_rules! stored_as_pair {
    ($name:ident, $first:ident: $first_type:ty, $second:ident: $second_type:ty) => {
        impl From<($first_type, $second_type)> for $name {
            fn from(($first, $second): ($first_type, $second_type)) -> Self {
                Self { $first, $second }
            }
        }

        impl From<$name> for ($first_type, $second_type) {
            fn from(value: $name) -> Self {
                (value.$first, value.$second)
            }
        }
    };
}
stored_as_pair!(Point, generation: u32, offset: u64);
stored_as_pair!(GenerationStart, point: Point, time: SystemTime);
stored_as_pair!(AofProgress, point: Point, had_keys: bool);

/// The writes under one replication id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Timeline {
    id: String,
    generation: u32,
    /// What the data already held when the timeline began.
    base: u64,
    /// Set if it began with a start of the server, and not with a promotion.
    #[serde(rename = "start")]
    restart: Option<Restart>,
}

/// What the server said when it had just started.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Restart {
    /// Redis 8 comes up with an offset that it has restored or guessed. `base` already includes
    /// those writes.
    offset: u64,
    had_keys: bool,
}

impl Timeline {
    fn point_at(&self, offset: u64) -> Point {
        let first_offset = self.restart.map_or(0, |restart| restart.offset);
        let offset = self
            .base
            .saturating_add(offset)
            .saturating_sub(first_offset);
        Point {
            generation: self.generation,
            offset,
        }
    }

    /// Whether a full sync has dropped the data, and then failed.
    fn is_emptied(&self, status: &ServerStatus) -> bool {
        let would_have_keys = match self.restart {
            Some(restart) => restart.had_keys && !status.is_current,
            None => status.has_begun_full_sync,
        };
        would_have_keys && !status.has_keys
    }
}

/// What the agent has seen of this copy of the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    version: u32,
    #[serde(rename = "run")]
    run_id: String,
    /// The generation that it was last told to lead or to follow.
    #[serde(rename = "expected")]
    expected_generation: u32,
    /// The newest first.
    #[serde(rename = "lines")]
    timelines: Vec<Timeline>,
    #[serde(rename = "began")]
    generation_start: Option<GenerationStart>,
    #[serde(rename = "journal")]
    aof: Option<AofProgress>,
    /// Where the AOF ended then.
    mark: Option<AofMark>,
}

impl History {
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = match files::read_head(path, MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self {
                    version: VERSION,
                    ..Self::default()
                });
            }
            read => read.explain(format_args!("cannot read {}", path.display()))?,
        };
        let history: Self = serde_json::from_slice(&bytes)
            .explain(format_args!("{} is damaged", path.display()))?;
        if history.version != VERSION {
            return Err(Error::attempt(format!(
                "{} is from a later release",
                path.display()
            )));
        }
        Ok(history)
    }

    pub fn save(&self, path: &Path) -> Result {
        files::replace(path, &serde_json::to_vec(self)?, 0o644, None)
    }

    pub fn knows_run(&self, status: &ServerStatus) -> bool {
        self.run_id == status.run_id
    }

    pub fn last_ran_without_aof(&self) -> bool {
        !self.run_id.is_empty() && self.aof.is_none()
    }

    pub fn mark(&self) -> Option<AofMark> {
        self.mark
    }

    pub fn forget_aof(&mut self) {
        self.aof = None;
        self.mark = None;
    }

    pub fn expect_generation(&mut self, generation: u32) {
        self.expected_generation = generation;
    }

    /// Notes what the server says. `loaded_files` is called only at the first look after a start.
    pub fn update(
        &mut self,
        status: &ServerStatus,
        loaded_files: impl FnOnce() -> LoadedFiles,
    ) -> Position {
        let timeline = self.identify_timeline(status, loaded_files);
        if !self.knows_run(status) {
            self.run_id = status.run_id.into();
            self.expected_generation = timeline.generation;
        }
        if !self.timelines.contains(&timeline) {
            self.timelines.retain(|other| other.id != timeline.id);
            self.timelines.insert(0, timeline.clone());
            self.timelines.truncate(KEPT_TIMELINES);
        }
        if timeline.is_emptied(status) {
            return Position::default();
        }
        let point = timeline.point_at(status.offset);
        if self.start_of(point.generation).is_none() {
            self.generation_start = Some(GenerationStart {
                point,
                time: SystemTime::now(),
            });
        }
        if !status.has_aof {
            self.forget_aof();
        } else if status.is_aof_complete {
            self.aof = Some(AofProgress {
                point,
                had_keys: status.has_keys,
            });
            self.mark = status.aof_end;
        }
        Position::new(point.generation, point.offset)
    }

    /// Where the data came to this generation, if it is the latest.
    fn start_of(&self, generation: u32) -> Option<Point> {
        let point = self.generation_start?.point;
        (point.generation == generation).then_some(point)
    }

    fn find_timeline(&self, id: &str) -> Option<&Timeline> {
        self.timelines.iter().find(|timeline| timeline.id == id)
    }

    fn identify_timeline(
        &self,
        status: &ServerStatus,
        loaded_files: impl FnOnce() -> LoadedFiles,
    ) -> Timeline {
        let id = status.replication_id.into();
        let is_new_run = !self.knows_run(status);
        match self.find_timeline(status.replication_id) {
            Some(known)
                if is_new_run
                    || !status.is_current
                    || known.generation == self.expected_generation =>
            {
                known.clone()
            }
            None if is_new_run => {
                let Point {
                    generation,
                    offset: base,
                } = self.least_point_after_restart(status, &loaded_files());
                Timeline {
                    id,
                    generation,
                    base,
                    restart: Some(Restart {
                        offset: status.offset,
                        had_keys: status.has_keys,
                    }),
                }
            }
            // While it runs, only the promotion or the source that the agent chose gives it another
            // id.
            _ => Timeline {
                id,
                generation: self.expected_generation,
                base: 0,
                restart: None,
            },
        }
    }

    /// The least that data with an unknown id holds.
    fn least_point_after_restart(
        &self,
        status: &ServerStatus,
        loaded_files: &LoadedFiles,
    ) -> Point {
        let unknown = Point::in_generation_zero(status.offset);
        if status.offset > 0 && (status.is_current || !status.has_aof) {
            // The id came with the data, and is none that the agent has seen.
            return unknown;
        }
        if let Some(point) = self.end_of_aof(status, loaded_files.growth) {
            return point;
        }
        if !status.has_keys {
            return EMPTY;
        }
        let saved = loaded_files
            .snapshot
            .as_ref()
            .map_or(OLDEST, |snapshot| self.end_of_snapshot(snapshot));
        saved.max(unknown).max(OLDEST)
    }

    fn end_of_aof(&self, status: &ServerStatus, growth: Option<i64>) -> Option<Point> {
        let seen = self.aof.filter(|_| status.has_aof)?;
        // The first release set no mark.
        let growth = if self.mark.is_some() { growth? } else { 0 };
        let end = Point {
            offset: seen.point.offset.checked_add_signed(growth)?,
            ..seen.point
        };
        let has_lost_its_keys = seen.had_keys && !status.has_keys && growth <= 0;
        let has_lost_its_generation = self
            .start_of(end.generation)
            .is_some_and(|start| end < start);
        if has_lost_its_keys || has_lost_its_generation {
            return None;
        }
        Some(end)
    }

    fn end_of_snapshot(&self, snapshot: &Snapshot) -> Point {
        if let Some(id) = &snapshot.replication_id {
            return match self.find_timeline(id) {
                Some(timeline) => timeline.point_at(snapshot.offset),
                None => Point::in_generation_zero(snapshot.offset),
            };
        }
        match self.generation_start {
            Some(start) if snapshot.saved_at >= start.time => start.point,
            _ => OLDEST,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn status<'a>(run_id: &'a str, replication_id: &'a str, offset: u64) -> ServerStatus<'a> {
        ServerStatus {
            run_id,
            replication_id,
            offset,
            has_keys: true,
            is_aof_complete: true,
            ..ServerStatus::default()
        }
    }

    /// Of a server that has followed generation 4 on the timeline `a`, and has been told to follow
    /// generation 5.
    fn history(has_aof: bool) -> History {
        let mut history = History::default();
        let empty = ServerStatus {
            has_keys: false,
            has_aof,
            ..status("first", "random", 0)
        };
        history.update(&empty, LoadedFiles::default);
        history.expect_generation(4);
        for offset in [100, 300] {
            let following = ServerStatus {
                is_current: true,
                has_aof,
                ..status("first", "a", offset)
            };
            history.update(&following, LoadedFiles::default);
        }
        history.expect_generation(5);
        history
    }

    #[test]
    fn a_generation_counts_only_once_the_data_has_it() {
        let at = |status: ServerStatus| {
            history(false)
                .update(&status, LoadedFiles::default)
                .to_string()
        };
        assert_eq!(at(status("first", "a", 350)), "4:350");
        assert_eq!(at(status("first", "b", 400)), "5:400");
        assert_eq!(
            at(ServerStatus {
                is_current: true,
                ..status("first", "a", 400)
            }),
            "5:400"
        );
        assert_eq!(
            at(ServerStatus {
                has_begun_full_sync: true,
                has_keys: false,
                ..status("first", "a", 350)
            }),
            "0:0"
        );
    }

    #[test]
    fn a_restart_never_claims_more_than_the_data_holds() {
        let at = |has_aof: bool, status: ServerStatus, age: u64| {
            let mut history = history(has_aof);
            let saved_at = SystemTime::now() - Duration::from_secs(age);
            let snapshot = Snapshot {
                saved_at,
                replication_id: None,
                offset: 0,
            };
            let files = LoadedFiles {
                snapshot: (!has_aof).then_some(snapshot),
                growth: None,
            };
            let status = ServerStatus { has_aof, ..status };
            history.update(&status, || files).to_string()
        };
        let blank = status("second", "new", 0);
        let empty = ServerStatus {
            has_keys: false,
            ..status("second", "new", 0)
        };
        assert_eq!(at(false, status("second", "a", 150), 0), "4:150");
        assert_eq!(at(false, status("second", "foreign", 900), 0), "0:900");
        assert_eq!(
            [
                at(false, blank, 0),
                at(false, blank, 60),
                at(false, empty, 0)
            ],
            ["4:100", "0:1", "0:0"]
        );
        assert_eq!([at(true, blank, 0), at(true, empty, 0)], ["4:300", "0:0"]);
    }

    #[test]
    fn a_marked_aof_counts_as_it_has_grown_whatever_offset_the_server_restores() {
        for restored in [0, 120, 9000] {
            let restarted = ServerStatus {
                has_aof: true,
                ..status("second", "new", restored)
            };
            let at = |growth: Option<i64>| {
                let mut history = History {
                    mark: Some(AofMark {
                        file: 1,
                        length: 250,
                    }),
                    ..history(true)
                };
                let first = history.update(&restarted, || LoadedFiles {
                    snapshot: None,
                    growth,
                });
                assert_eq!(history.update(&restarted, LoadedFiles::default), first);
                assert_eq!(
                    history.update(
                        &ServerStatus {
                            has_keys: false,
                            ..restarted
                        },
                        LoadedFiles::default
                    ),
                    Position::default()
                );
                first
            };
            assert_eq!(at(Some(40)), Position::new(4, 340));
            assert_eq!(at(Some(-40)), Position::new(4, 260));
            assert_eq!(at(Some(-240)), Position::new(0, restored.max(1)));
            assert_eq!(at(None), Position::new(0, restored.max(1)));
        }
    }

    #[test]
    fn a_file_of_the_first_release_opens_whole() -> Result {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/data/history-version-1.json");
        let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(&path)?)?;
        let mut history = History::load(&path)?;

        let written = serde_json::to_string(&history)?
            .replace(",\"start\":null", "")
            .replace(",\"mark\":null", "");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&written)?, stored);
        let restarted = ServerStatus {
            has_aof: true,
            ..status("later", "new", 77)
        };
        assert_eq!(
            history.update(&restarted, LoadedFiles::default),
            Position::new(2, 100)
        );
        Ok(())
    }
}
