//! Where the data stands. The server names each line of history by a random id, which says nothing of their order, and
//! forgets even that when it starts from its append-only file. So a file beside the data gives each id its generation.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

use ocf_sdk::{Error, Explain, Position, Result};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::host::replace_file;

const FILE: &str = "ocfkit-history.json";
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Line {
    id: String,
    generation: u32,
    /// What the data already held when the server's offset was 0.
    base: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    version: u32,
    run: String,
    /// The generation that it was last told to lead or to follow.
    expected: u32,
    lines: Vec<Line>,
    /// Where and when the data came to its generation. Any later snapshot holds at least that.
    began: Option<((u32, u64), SystemTime)>,
    /// How far the journal was last seen to go, and whether there were keys.
    journal: Option<((u32, u64), bool)>,
}

impl History {
    pub fn load(directory: &Path) -> Result<Self> {
        let (path, mut bytes) = (directory.join(FILE), Vec::new());
        // The directory belongs to the server's user.
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
        let file = std::fs::File::options().read(true).custom_flags(flags).open(&path);
        match file.and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self { version: VERSION, ..Self::default() });
            }
            read => read.explain(format_args!("cannot read {}", path.display()))?,
        };
        let history: Self = serde_json::from_slice(&bytes).explain(format_args!("{} is damaged", path.display()))?;
        let is_known = history.version == VERSION;
        is_known.then_some(history).ok_or_else(|| Error::attempt(format!("{} is from a later release", path.display())))
    }

    pub fn save(&self, directory: &Path) -> Result {
        replace_file(&directory.join(FILE), &serde_json::to_vec(self)?, 0o644, None)
    }

    pub fn expect(&mut self, generation: u32) {
        self.expected = generation;
    }

    /// `snapshot_time` is when the server last saved.
    pub fn locate(&mut self, sight: &Sight, snapshot_time: impl FnOnce() -> Option<SystemTime>) -> Position {
        let known = self.lines.iter().find(|line| line.id == sight.line).map(|line| (line.generation, line.base));
        let (generation, base) = match known {
            _ if sight.run != self.run => known.unwrap_or_else(|| self.after_restart(sight, snapshot_time)),
            Some((generation, base)) if generation == self.expected || !sight.is_current => (generation, base),
            // While it runs, only the promotion or the source that the agent chose gives it another id.
            _ => (self.expected, 0),
        };
        if sight.run != self.run {
            (self.run, self.expected) = (sight.run.into(), generation);
        }
        if known != Some((generation, base)) {
            self.lines.retain(|line| line.id != sight.line);
            self.lines.insert(0, Line { id: sight.line.into(), generation, base });
            self.lines.truncate(KEPT_LINES);
        }
        if sight.has_begun_anew && !sight.has_keys {
            return Position::default();
        }
        let point = (generation, base.saturating_add(sight.offset));
        if self.began.is_none_or(|((old, _), _)| old != generation) {
            self.began = Some((point, SystemTime::now()));
        }
        if !sight.has_journal || sight.is_journal_whole {
            self.journal = sight.has_journal.then_some((point, sight.has_keys));
        }
        Position::new(point.0, point.1)
    }

    /// The least that data with an unknown id holds.
    fn after_restart(&self, sight: &Sight, snapshot_time: impl FnOnce() -> Option<SystemTime>) -> (u32, u64) {
        let journal = self.journal.filter(|(_, had_keys)| sight.has_journal && (sight.has_keys || !had_keys));
        match (journal, self.began) {
            _ if sight.offset > 0 => (0, 0),
            (Some((point, _)), _) => point,
            _ if !sight.has_keys => (0, 0),
            // A primary that has never had a replica saves no id.
            (_, Some((point, time))) if !sight.has_journal && snapshot_time() >= Some(time) => point.max((0, 1)),
            _ => (0, 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn sight<'a>(run: &'a str, line: &'a str, offset: u64) -> Sight<'a> {
        Sight { run, line, offset, has_keys: true, is_journal_whole: true, ..Sight::default() }
    }

    /// Of a server that has followed generation 4 on the line `a`, and has been told to follow generation 5.
    fn history(has_journal: bool) -> History {
        let mut history = History::default();
        history.locate(&Sight { has_keys: false, has_journal, ..sight("first", "random", 0) }, || None);
        history.expect(4);
        history.locate(&Sight { is_current: true, has_journal, ..sight("first", "a", 100) }, || None);
        history.locate(&Sight { is_current: true, has_journal, ..sight("first", "a", 300) }, || None);
        history.expect(5);
        history
    }

    #[test]
    fn a_generation_counts_only_once_the_data_has_it() {
        let at = |sight: Sight| history(false).locate(&sight, || None).to_string();
        assert_eq!(at(sight("first", "a", 350)), "4:350");
        assert_eq!(at(sight("first", "b", 400)), "5:400");
        assert_eq!(at(Sight { is_current: true, ..sight("first", "a", 400) }), "5:400");
        assert_eq!(at(Sight { has_begun_anew: true, has_keys: false, ..sight("first", "a", 350) }), "0:0");
    }

    #[test]
    fn a_restart_never_claims_more_than_the_data_holds() {
        let at = |has_journal: bool, sight: Sight, age: u64| {
            let mut history = history(has_journal);
            let saved = SystemTime::now() - Duration::from_secs(age);
            history.locate(&Sight { has_journal, ..sight }, || Some(saved)).to_string()
        };
        let (blank, empty) = (sight("second", "new", 0), Sight { has_keys: false, ..sight("second", "new", 0) });
        assert_eq!(at(false, sight("second", "a", 150), 0), "4:150");
        assert_eq!(at(false, sight("second", "foreign", 900), 0), "0:900");
        assert_eq!([at(false, blank, 0), at(false, blank, 60), at(false, empty, 0)], ["4:100", "0:1", "0:0"]);
        assert_eq!([at(true, blank, 0), at(true, empty, 0)], ["4:300", "0:0"]);
    }
}
