//! The append-only file (AOF): a base file, and numbered files of the writes since then.
//!
//! Those hold each write in the same bytes as the replication stream. So how much they have grown
//! since the agent last looked says how far the replication offset has moved at least, which the
//! server forgets or guesses after a crash.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use ocf_sdk::{Explain, Result};
use serde::{Deserialize, Serialize};

use crate::config::{self, Config};
use crate::files;

const MAX_MANIFEST_BYTES: u64 = 1 << 20;
/// Each numbered file begins with a SELECT that the replication stream may lack.
const FIRST_SELECT_BYTES: u64 = b"*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n".len() as u64;
const TIMESTAMP: &[u8] = b"#TS:";
const LINK_PREFIX: &str = "ocfkit-held-";

/// A place in the append-only file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AofMark {
    /// The number of the file.
    pub file: u64,
    pub length: u64,
}

/// A file that the manifest lists.
struct AofPart {
    path: PathBuf,
    /// The base file has none.
    number: Option<u64>,
}

pub struct AppendOnlyFile {
    data_dir: PathBuf,
    dir: PathBuf,
    /// All of it in one file, as before Redis 7. The server makes it the base file when it starts.
    single_file: PathBuf,
    manifest: PathBuf,
    has_timestamps: bool,
}

impl AppendOnlyFile {
    pub fn new(data_dir: &Path, config: &Config) -> Self {
        let dir = data_dir.join(config.file_name("appenddirname", "appendonlydir"));
        let name = config.file_name("appendfilename", "appendonly.aof");
        Self {
            data_dir: data_dir.into(),
            single_file: data_dir.join(name),
            manifest: files::add_extension(&dir.join(name), "manifest"),
            dir,
            has_timestamps: config.is_on("aof-timestamp-enabled"),
        }
    }

    pub fn exists(&self) -> bool {
        self.manifest.exists() || self.single_file.exists()
    }

    pub fn end(&self) -> Option<AofMark> {
        let last = self.parts().pop()?;
        Some(AofMark {
            file: last.number?,
            length: last.path.metadata().ok()?.len(),
        })
    }

    /// When it last got any data.
    pub fn written_at(&self) -> Option<SystemTime> {
        self.parts()
            .into_iter()
            .filter_map(|part| part.path.metadata().ok())
            .filter(|metadata| metadata.len() > 0)
            .filter_map(|metadata| metadata.modified().ok())
            .max()
    }

    /// The bytes of writes beyond the mark, which are negative if it has lost its end. `None` if
    /// the mark is beyond its last file.
    pub fn growth_since(&self, mark: AofMark) -> Option<i64> {
        if self.end()?.file < mark.file {
            return None;
        }
        let parts = self.parts();
        let listed = parts.iter().find(|part| part.number == Some(mark.file));
        let marked = listed.map_or_else(|| self.link_path(mark), |part| part.path.clone());
        let mut growth = self.writes_beyond(&marked, mark.length).unwrap_or(0);
        for later in parts.iter().filter(|part| part.number > Some(mark.file)) {
            growth = growth.saturating_add(self.writes_beyond(&later.path, 0)?);
        }
        Some(growth)
    }

    /// Gives the marked file a second name, so that it can still be measured after a rewrite has
    /// deleted it.
    ///
    /// Files of other marks are let go. A failure only makes a later measurement smaller.
    pub fn link_marked_file(&self, mark: Option<AofMark>) {
        let Some(mark) = mark else {
            self.remove_links_except(None);
            return;
        };
        let link = self.link_path(mark);
        self.remove_links_except(Some(&link));
        let parts = self.parts();
        let Some(marked) = parts.iter().find(|part| part.number == Some(mark.file)) else {
            return;
        };
        // The link may be to an earlier file of the same number.
        if inode(&marked.path) != inode(&link) {
            let _ = fs::remove_file(&link);
        }
        let _ = fs::hard_link(&marked.path, link);
    }

    fn remove_links_except(&self, kept: Option<&Path>) {
        let Ok(entries) = fs::read_dir(&self.data_dir) else {
            return;
        };
        for entry in entries.flatten() {
            let is_link = entry
                .file_name()
                .as_bytes()
                .starts_with(LINK_PREFIX.as_bytes());
            if is_link && kept != Some(&entry.path()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Has the server's next start take the snapshot for its append-only file.
    pub fn begin_with(&self, snapshot: &Path) -> Result {
        fs::hard_link(snapshot, &self.single_file).explain(format_args!(
            "cannot make {} the append-only file",
            snapshot.display()
        ))
    }

    /// Returns where it now is.
    pub fn set_aside(&self) -> Result<PathBuf> {
        let seconds = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let aside = files::add_extension(&self.dir, &format!("stale-{seconds}"));
        fs::rename(&self.dir, &aside)
            .explain(format_args!("cannot rename {}", self.dir.display()))?;
        Ok(aside)
    }

    fn link_path(&self, mark: AofMark) -> PathBuf {
        self.data_dir
            .join(format!("{LINK_PREFIX}{}.aof", mark.file))
    }

    /// In the order in which the server loads them.
    fn parts(&self) -> Vec<AofPart> {
        let manifest = files::read_head(&self.manifest, MAX_MANIFEST_BYTES).unwrap_or_default();
        manifest
            .split(|byte| *byte == b'\n')
            .filter_map(|line| self.parse_part(line))
            .collect()
    }

    /// Reads a line such as `file appendonly.aof.2.incr.aof seq 2 type i`.
    fn parse_part(&self, line: &[u8]) -> Option<AofPart> {
        let words = config::split_words(line)?;
        let (pairs, _) = words.as_chunks();
        let value = |key: &[u8]| {
            let [_, value] = pairs.iter().find(|[name, _]| name == key)?;
            Some(value)
        };
        let name = Path::new(OsStr::from_bytes(value(b"file")?)).file_name()?;
        let number = match value(b"type")?.as_slice() {
            b"b" => None,
            b"i" => Some(String::from_utf8_lossy(value(b"seq")?).parse().ok()?),
            _ => return None,
        };
        Some(AofPart {
            path: self.dir.join(name),
            number,
        })
    }

    /// The bytes of writes in the file from `start` on, or how many it lacks up to there.
    fn writes_beyond(&self, path: &Path, start: u64) -> Option<i64> {
        let length = path.metadata().ok()?.len();
        if length <= start {
            let lost = i64::try_from(start - length).ok()?;
            return Some(-lost);
        }
        let select = if start == 0 { FIRST_SELECT_BYTES } else { 0 };
        let timestamps = if self.has_timestamps {
            timestamp_bytes(path, start).ok()?
        } else {
            0
        };
        (length - start)
            .saturating_sub(select + timestamps)
            .try_into()
            .ok()
    }
}

fn inode(path: &Path) -> Option<u64> {
    Some(path.symlink_metadata().ok()?.ino())
}

fn timestamp_bytes(path: &Path, start: u64) -> std::io::Result<u64> {
    let mut file = files::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    let mut total = 0;
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        if line.starts_with(TIMESTAMP) {
            total += line.len() as u64 + 1;
        }
    }
    Ok(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_writes_count_as_growth() -> Result {
        let data = tempfile::tempdir()?;
        let aof = AppendOnlyFile {
            has_timestamps: true,
            ..AppendOnlyFile::new(data.path(), &Config::default())
        };
        let write = "*2\r\n$3\r\nDEL\r\n$1\r\na\r\n";
        fs::create_dir(&aof.dir)?;
        fs::write(
            &aof.manifest,
            "file base seq 9 type b\nfile \"a b\" seq 4 type i\nfile c seq 5 type i\n",
        )?;
        fs::write(
            aof.dir.join("a b"),
            format!("{write}{write}#TS:1700000000\r\n"),
        )?;
        fs::write(
            aof.dir.join("c"),
            format!("*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n{write}"),
        )?;

        assert_eq!(
            aof.growth_since(AofMark {
                file: 4,
                length: 20
            }),
            Some(40)
        );
        assert_eq!(
            aof.growth_since(AofMark {
                file: 5,
                length: 50
            }),
            Some(-7)
        );
        assert_eq!(aof.growth_since(AofMark { file: 6, length: 0 }), None);
        Ok(())
    }
}
