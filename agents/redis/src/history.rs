//! Where the data stands. The server names each line of history by a random id, which says nothing of their order, and
//! forgets even that when it starts from its append-only file. So a file beside the data gives each id its generation.

use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use ocf_sdk::{Error, Explain, Position, Result};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::journal::Mark;
use crate::snapshot::Snapshot;

/// It only gains fields that an earlier release can do without.
const VERSION: u32 = 1;
/// A snapshot that is older than so many promotions counts as the oldest data there is.
const KEPT_LINES: usize = 32;
const MAX_BYTES: u64 = 64 << 10;

/// What the server says.
#[derive(Clone, Copy, Default)]
pub struct Sight<'a> {
    /// It is new after each start.
    pub run: &'a str,
    pub line: &'a str,
    pub offset: u64,
    /// Whether it leads, or is receiving from the node that it was last told to follow.
    pub is_current: bool,
    pub has_keys: bool,
    /// Whether a full copy has begun, so that the offset speaks for the data only if that is still there.
    pub has_begun_anew: bool,
    pub has_journal: bool,
    /// After a full copy, the old journal stays in force until the new one is written.
    pub is_journal_whole: bool,
    /// Where the journal ends at this offset.
    pub journal_end: Option<Mark>,
}

/// What the files say from which the server has started.
#[derive(Default)]
pub struct Remains {
    /// The snapshot, unless the server has loaded a journal with later writes.
    pub snapshot: Option<Snapshot>,
    /// By how many bytes the journal has grown or shrunk since its mark, if it is still that journal.
    pub growth: Option<i64>,
}

/// A generation, and an offset in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Point(u32, u64);

const EMPTY: Point = Point(0, 0);
const OLDEST: Point = Point(0, 1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    id: String,
    generation: u32,
    /// What the data already held when the line began.
    base: u64,
    /// Set if it began with a start of the server, and not with a promotion.
    start: Option<Start>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Start {
    /// Redis 8 comes up with an offset that it has restored or guessed. `base` already includes those writes.
    offset: u64,
    had_keys: bool,
}

impl Line {
    fn point_at(&self, offset: u64) -> Point {
        let first_offset = self.start.map_or(0, |start| start.offset);
        Point(
            self.generation,
            self.base
                .saturating_add(offset)
                .saturating_sub(first_offset),
        )
    }

    /// Whether a full copy has dropped the data, and then failed.
    fn is_emptied(&self, sight: &Sight) -> bool {
        let would_have_keys = self.start.map_or(sight.has_begun_anew, |start| {
            start.had_keys && !sight.is_current
        });
        would_have_keys && !sight.has_keys
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    version: u32,
    run: String,
    /// The generation that it was last told to lead or to follow.
    expected: u32,
    lines: Vec<Line>,
    /// Where and when the data came to its generation. Any later snapshot holds at least that.
    began: Option<(Point, SystemTime)>,
    /// How far the journal was last seen to go, and whether there were keys.
    journal: Option<(Point, bool)>,
    /// Where it ended then.
    mark: Option<Mark>,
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

    pub fn knows_run(&self, sight: &Sight) -> bool {
        self.run == sight.run
    }

    pub fn last_ran_without_journal(&self) -> bool {
        !self.run.is_empty() && self.journal.is_none()
    }

    pub fn mark(&self) -> Option<Mark> {
        self.mark
    }

    pub fn forget_journal(&mut self) {
        self.journal = None;
        self.mark = None;
    }

    pub fn expect(&mut self, generation: u32) {
        self.expected = generation;
    }

    /// Notes what the server says. `remains` is called only at the first sight of it after a start.
    pub fn locate(&mut self, sight: &Sight, remains: impl FnOnce() -> Remains) -> Position {
        let line = self.line_of(sight, remains);
        if !self.knows_run(sight) {
            self.run = sight.run.into();
            self.expected = line.generation;
        }
        if !self.lines.contains(&line) {
            self.lines.retain(|other| other.id != line.id);
            self.lines.insert(0, line.clone());
            self.lines.truncate(KEPT_LINES);
        }
        if line.is_emptied(sight) {
            return Position::default();
        }
        let point @ Point(generation, offset) = line.point_at(sight.offset);
        if self
            .began
            .is_none_or(|(Point(old, _), _)| old != generation)
        {
            self.began = Some((point, SystemTime::now()));
        }
        if !sight.has_journal {
            self.forget_journal();
        } else if sight.is_journal_whole {
            self.journal = Some((point, sight.has_keys));
            self.mark = sight.journal_end;
        }
        Position::new(generation, offset)
    }

    fn line(&self, id: &str) -> Option<&Line> {
        self.lines.iter().find(|line| line.id == id)
    }

    fn line_of(&self, sight: &Sight, remains: impl FnOnce() -> Remains) -> Line {
        let id = sight.line.into();
        let is_new_run = !self.knows_run(sight);
        match self.line(sight.line) {
            Some(known) if is_new_run || !sight.is_current || known.generation == self.expected => {
                known.clone()
            }
            None if is_new_run => {
                let Point(generation, base) = self.after_restart(sight, &remains());
                Line {
                    id,
                    generation,
                    base,
                    start: Some(Start {
                        offset: sight.offset,
                        had_keys: sight.has_keys,
                    }),
                }
            }
            // While it runs, only the promotion or the source that the agent chose gives it another id.
            _ => Line {
                id,
                generation: self.expected,
                base: 0,
                start: None,
            },
        }
    }

    /// The least that data with an unknown id holds.
    fn after_restart(&self, sight: &Sight, remains: &Remains) -> Point {
        let unknown = Point(0, sight.offset);
        if sight.offset > 0 && (sight.is_current || !sight.has_journal) {
            // The id came with the data, and is none that the agent has seen.
            return unknown;
        }
        if let Some(point) = self.end_of_journal(sight, remains.growth) {
            return point;
        }
        if !sight.has_keys {
            return EMPTY;
        }
        let saved = remains
            .snapshot
            .as_ref()
            .map_or(OLDEST, |snapshot| self.end_of_snapshot(snapshot));
        saved.max(unknown).max(OLDEST)
    }

    fn end_of_journal(&self, sight: &Sight, growth: Option<i64>) -> Option<Point> {
        let (Point(generation, seen), had_keys) = self.journal.filter(|_| sight.has_journal)?;
        // The first release set no mark.
        let growth = if self.mark.is_some() { growth? } else { 0 };
        let has_lost_its_keys = had_keys && !sight.has_keys && growth <= 0;
        let end = Point(generation, seen.checked_add_signed(growth)?);
        let has_lost_its_generation = self
            .began
            .is_some_and(|(began, _)| began.0 == generation && end < began);
        (!has_lost_its_keys && !has_lost_its_generation).then_some(end)
    }

    fn end_of_snapshot(&self, snapshot: &Snapshot) -> Point {
        match (&snapshot.line, self.began) {
            (Some(id), _) => self.line(id).map_or(Point(0, snapshot.offset), |line| {
                line.point_at(snapshot.offset)
            }),
            (None, Some((point, time))) if snapshot.saved_at >= time => point,
            (None, _) => OLDEST,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn sight<'a>(run: &'a str, line: &'a str, offset: u64) -> Sight<'a> {
        Sight {
            run,
            line,
            offset,
            has_keys: true,
            is_journal_whole: true,
            ..Sight::default()
        }
    }

    /// Of a server that has followed generation 4 on the line `a`, and has been told to follow generation 5.
    fn history(has_journal: bool) -> History {
        let mut history = History::default();
        history.locate(
            &Sight {
                has_keys: false,
                has_journal,
                ..sight("first", "random", 0)
            },
            Remains::default,
        );
        history.expect(4);
        history.locate(
            &Sight {
                is_current: true,
                has_journal,
                ..sight("first", "a", 100)
            },
            Remains::default,
        );
        history.locate(
            &Sight {
                is_current: true,
                has_journal,
                ..sight("first", "a", 300)
            },
            Remains::default,
        );
        history.expect(5);
        history
    }

    #[test]
    fn a_generation_counts_only_once_the_data_has_it() {
        let at = |sight: Sight| history(false).locate(&sight, Remains::default).to_string();
        assert_eq!(at(sight("first", "a", 350)), "4:350");
        assert_eq!(at(sight("first", "b", 400)), "5:400");
        assert_eq!(
            at(Sight {
                is_current: true,
                ..sight("first", "a", 400)
            }),
            "5:400"
        );
        assert_eq!(
            at(Sight {
                has_begun_anew: true,
                has_keys: false,
                ..sight("first", "a", 350)
            }),
            "0:0"
        );
    }

    #[test]
    fn a_restart_never_claims_more_than_the_data_holds() {
        let at = |has_journal: bool, sight: Sight, age: u64| {
            let mut history = history(has_journal);
            let saved_at = SystemTime::now() - Duration::from_secs(age);
            let snapshot = Some(Snapshot {
                saved_at,
                line: None,
                offset: 0,
            })
            .filter(|_| !has_journal);
            history
                .locate(
                    &Sight {
                        has_journal,
                        ..sight
                    },
                    || Remains {
                        snapshot,
                        growth: None,
                    },
                )
                .to_string()
        };
        let blank = sight("second", "new", 0);
        let empty = Sight {
            has_keys: false,
            ..sight("second", "new", 0)
        };
        assert_eq!(at(false, sight("second", "a", 150), 0), "4:150");
        assert_eq!(at(false, sight("second", "foreign", 900), 0), "0:900");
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
    fn a_marked_journal_counts_as_it_has_grown_whatever_offset_the_server_restores() {
        for restored in [0, 120, 9000] {
            let restarted = Sight {
                has_journal: true,
                ..sight("second", "new", restored)
            };
            let at = |growth: Option<i64>| {
                let mut history = History {
                    mark: Some(Mark {
                        file: 1,
                        length: 250,
                    }),
                    ..history(true)
                };
                let first = history.locate(&restarted, || Remains {
                    snapshot: None,
                    growth,
                });
                assert_eq!(history.locate(&restarted, Remains::default), first);
                assert_eq!(
                    history.locate(
                        &Sight {
                            has_keys: false,
                            ..restarted
                        },
                        Remains::default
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
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/history-version-1.json");
        let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(&path)?)?;
        let mut history = History::load(&path)?;

        let written = serde_json::to_string(&history)?
            .replace(",\"start\":null", "")
            .replace(",\"mark\":null", "");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&written)?, stored);
        let restarted = Sight {
            has_journal: true,
            ..sight("later", "new", 77)
        };
        assert_eq!(
            history.locate(&restarted, Remains::default),
            Position::new(2, 100)
        );
        Ok(())
    }
}
