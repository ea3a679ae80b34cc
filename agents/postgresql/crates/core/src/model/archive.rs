//! What the WAL archive is still owed.
//!
//! PostgreSQL archives only what a server wrote itself, and only while that is the primary. So
//! whatever is outstanding at a change of primary goes into a *spool* on each node that has it,
//! from which the agent archives it.

use ocf_sdk::election::{VERSION, find_field};
use serde::{Deserialize, Serialize};

use super::timed::Timed;
use super::wal::TimelineHistory;

/// The name of a file in pg_wal. Names sort in the order in which their files become due, history
/// files included.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WalFile(pub String);

impl WalFile {
    pub fn history(timeline: u32) -> Self {
        Self(TimelineHistory::file_name(timeline))
    }

    pub fn is_history(&self) -> bool {
        self.0.ends_with(".history")
    }
}

/// What a primary took over from the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InheritedWal {
    /// The first file that the archive may have lacked.
    pub since: WalFile,
    /// The first of those that this primary had. The earlier ones are left to the standbys.
    pub from: WalFile,
}

/// What the primary tells each standby.
#[derive(Clone, Debug, PartialEq)]
pub struct ArchiveNews {
    pub term: u64,
    pub inheritance: InheritedWal,
    /// The first file that the primary has yet to archive.
    pub next: WalFile,
    /// The same, of those that it wrote itself. Each change shows that the archive was working.
    pub progress: WalFile,
}

impl ArchiveNews {
    pub fn parse(text: &str) -> Option<Self> {
        let file = |name: &str| find_field(text, name).map(|file| WalFile(file.into()));
        if find_field(text, "version")? != VERSION {
            return None;
        }
        Some(Self {
            term: find_field(text, "term")?.parse().ok()?,
            inheritance: InheritedWal {
                since: file("since")?,
                from: file("from")?,
            },
            next: file("next")?,
            progress: file("progress")?,
        })
    }

    pub fn text(&self) -> String {
        let Self {
            term,
            inheritance: InheritedWal { since, from },
            next,
            progress,
        } = self;
        format!(
            "version={VERSION} term={term} since={} from={} next={} progress={}",
            since.0, from.0, next.0, progress.0
        )
    }

    /// Whether the primary has archived this file.
    pub fn vouches_for(&self, file: &WalFile) -> bool {
        self.inheritance.from <= *file && *file < self.next
    }
}

/// What this node has yet to archive.
#[derive(Clone, Debug, Default)]
pub struct ArchiveBacklog {
    /// The first file that its server has yet to archive, or to finish.
    pub servers_next: WalFile,
    /// Sorted.
    pub spool: Vec<WalFile>,
    pub is_pushing: bool,
    /// What the last push complained of.
    pub last_error: Option<String>,
    /// Where files lie that the archive has refused for good, if there are any.
    pub refused_in: Option<String>,
}

/// The archive's part of the memo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ArchiveMemo {
    #[serde(rename = "looked_at")]
    pub checked_at: Option<u64>,
    pub warning: Option<String>,

    pub inheritance: Option<InheritedWal>,
    /// What the primary last sent, to whom, and when.
    pub sent: Option<Timed<String>>,

    /// The term for which a standby has spooled what the primary lacks.
    pub helped_term: u64,
    pub unanswered_since: Option<u64>,

    /// How many files were due at the last look, and when that number last fell or a push began.
    pub due: usize,
    pub moved_at: u64,
    /// The pushes in a row that achieved nothing, though the archive had worked since the one
    /// before.
    #[serde(rename = "strikes")]
    pub failed_pushes: u32,
    #[serde(rename = "progress_at_strike")]
    pub progress_at_failure: Option<WalFile>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn news_reads_back() {
        let inheritance = InheritedWal {
            since: WalFile::default(),
            from: WalFile("000000020000000000000005".into()),
        };
        let news = ArchiveNews {
            term: 3,
            inheritance,
            next: WalFile::history(3),
            progress: WalFile::history(3),
        };
        let text = "version=1 term=3 since= from=000000020000000000000005 next=00000003.history progress=00000003.history";
        assert_eq!(
            (news.text(), ArchiveNews::parse(text)),
            (text.into(), Some(news))
        );
        assert_eq!(
            ArchiveNews::parse(&text.replace("version=1", "version=2")),
            None
        );
    }

    #[test]
    fn a_history_file_sorts_between_its_timeline_and_the_one_before() {
        let segment = |name: &str| WalFile(name.into());
        assert!(segment("00000002FFFFFFFF000000FF.partial") < WalFile::history(3));
        assert!(WalFile::history(3) < segment("000000030000000000000000"));
    }
}
