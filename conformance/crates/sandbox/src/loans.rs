//! What a sandbox has from the kernel that no namespace takes back. The keeper outlives ocfkit to return it.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::files::stage;
use crate::sys::block;

pub const LEDGER: &str = "loans";

#[derive(Serialize, Deserialize)]
pub enum Loan {
    Loop(u32),
    Cgroup(PathBuf),
}

/// Is opened before something is borrowed, so that the keeper ends no sandbox until that is noted.
pub struct Ledger {
    _lock: File,
}

impl Ledger {
    pub fn open() -> Result<Self> {
        let dir = File::open(stage(LEDGER))?;
        Ok(dir.lock_shared().map(|()| Self { _lock: dir })?)
    }

    /// Waits for those who have it open, and keeps all others waiting.
    pub fn seize() -> Result<Self> {
        let dir = File::open(stage(LEDGER))?;
        Ok(dir.lock().map(|()| Self { _lock: dir })?)
    }

    /// The loan must be in use by now, or it might be returned at once.
    pub fn note(self, loan: &Loan) -> Result<()> {
        let (file, _) = tempfile::NamedTempFile::new_in(stage(LEDGER))?.keep()?;
        Ok(serde_json::to_writer(file, loan)?)
    }
}

impl Loan {
    /// Says whether it is gone. What is in use stays.
    fn give_back(&self) -> bool {
        match self {
            Self::Loop(index) => block::remove_loop(*index)
                .err()
                .is_none_or(|error| error == Errno::NODEV),
            Self::Cgroup(tree) => {
                if fs::read_to_string(tree.join("cgroup.events"))
                    .is_ok_and(|it| it.contains("populated 0"))
                {
                    let groups = walkdir::WalkDir::new(tree)
                        .contents_first(true)
                        .into_iter()
                        .flatten();
                    groups
                        .filter(|it| it.file_type().is_dir())
                        .for_each(|it| drop(fs::remove_dir(it.path())));
                }
                !tree.exists()
            }
        }
    }
}

/// Returns what is no longer in use, and says whether that was all.
pub fn give_back() -> bool {
    let is_settled = |entry: &fs::DirEntry| {
        let loan = fs::read(entry.path())
            .ok()
            .and_then(|text| serde_json::from_slice::<Loan>(&text).ok());
        loan.is_some_and(|loan| loan.give_back()) && fs::remove_file(entry.path()).is_ok()
    };
    fs::read_dir(stage(LEDGER))
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| !is_settled(entry))
        .count()
        == 0
}
