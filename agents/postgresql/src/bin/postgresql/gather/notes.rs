//! What the agent has stored on this node.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ocf_sdk::{Error, Explain, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::config::read_if_there;
use crate::model::{Memo, Point, Repair, Trouble};
use crate::site::Site;
use crate::worker::News;

const VERSION: u32 = 1;
pub const MEMO: &str = "memo.json";
pub const LAYOUT: &str = "layout.json";
/// In the data directory, so that it goes with the data that it speaks of.
pub const DEBT: &str = "ocfkit-restored.json";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// What must be known in order to copy a data directory that is gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    /// The administrator's primary_conninfo.
    pub conninfo: String,
    pub has_had_data: bool,
    pub wal_dir: Option<PathBuf>,
    pub tablespaces: Vec<PathBuf>,
}

/// How far data from a backup must get, in order to have all that its node had before.
#[derive(Serialize, Deserialize)]
pub struct Debt {
    pub reach: Point,
}

/// A note that lies with the system's files, since keep_dir may share the fate of the data's volume.
pub fn outside_the_data(site: Site, name: &str) -> PathBuf {
    Path::new("/var/lib/ocfkit/postgresql").join(format!("{}.{name}", site.cx.instance()))
}

pub fn encode(content: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Versioned {
        version: VERSION,
        content,
    })? + "\n")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let Versioned { version, content } = serde_json::from_slice(bytes)?;
    if version == VERSION {
        Ok(content)
    } else {
        Err(Error::host(format!("it has the unknown version {version}")))
    }
}

/// All in it can be found out again, so one that cannot be read counts as empty.
pub fn memo(site: Site) -> Memo {
    let read = |name: &str| fs::read(site.note(name).ok()?).ok();
    // Before the memo, each note was a file of its own.
    let from_notes = || Memo {
        peers: read("nodes").map(|nodes| {
            String::from_utf8_lossy(&nodes)
                .split_whitespace()
                .map(String::from)
                .collect()
        }),
        is_following: read("following").is_some(),
        ..Memo::default()
    };
    read(MEMO).map_or_else(from_notes, |bytes| decode(&bytes).unwrap_or_default())
}

/// Read it as the server's user.
pub fn layout(keep_dir: &Path) -> Result<Layout> {
    let path = keep_dir.join(LAYOUT);
    match read_if_there(&path)? {
        // Before the layout, only the connection string was kept.
        bytes if bytes.is_empty() => Ok(Layout {
            conninfo: String::from_utf8(read_if_there(&keep_dir.join("conninfo"))?)?,
            ..Layout::default()
        }),
        bytes => decode(&bytes).explain(format_args!("cannot read {}", path.display())),
    }
}

/// Read it as the server's user.
pub fn debt(data: &Path) -> Result<Option<Debt>> {
    let path = data.join(DEBT);
    let bytes = Some(read_if_there(&path)?).filter(|bytes| !bytes.is_empty());
    bytes
        .map(|bytes| decode(&bytes).explain(format_args!("cannot read {}", path.display())))
        .transpose()
}

/// The end of a file that may be long.
pub fn tail(path: &Path) -> String {
    let read = || {
        let mut file = fs::File::open(path)?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(64 << 10),
        ))?;
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).into()
}

pub fn last_news(site: Site) -> Option<Repair> {
    tail(&site.note("repair").ok()?)
        .lines()
        .rev()
        .find_map(|line| Some(decode::<News>(line.as_bytes()).ok()?.state))
}

pub fn repair(site: Site) -> Option<Repair> {
    // Asked first, so that a worker that has gone has said its last word.
    let is_alive = site
        .worker("")
        .and_then(|worker| worker.pid())
        .is_ok_and(|pid| pid.is_some());
    match last_news(site) {
        Some(Repair::Running(_)) if !is_alive => Some(Repair::Failed(
            Trouble::Passing,
            "its process has gone".into(),
        )),
        state => state.or(is_alive.then(|| Repair::Running("beginning".into()))),
    }
}
