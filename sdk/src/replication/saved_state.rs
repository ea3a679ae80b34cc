//! What one action of a replicated service leaves for the next. A reboot clears it.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use super::Record;
use super::lineage::Sample;
use crate::election::{VERSION, find_field, split_names};
use crate::{Context, Explain, Result, Score, files};

/// What the service was last told to do.
#[derive(Clone, Default, PartialEq)]
pub enum Mode {
    #[default]
    Unknown,
    /// It follows nobody and takes no writes, so its position is final.
    Idle,
    Following {
        node: String,
        term: u64,
    },
    Leading,
}

impl Mode {
    /// The mode of a replica that follows the recorded primary.
    pub fn following(record: &Record) -> Self {
        Self::Following {
            node: record.node.clone(),
            term: record.term,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct SavedState {
    pub mode: Mode,
    /// Whether it has kept up with the last primary, for as long as there was one.
    pub has_followed: bool,
    /// The last term in which it has received from the primary, since its service started.
    pub joined_term: Option<u64>,
    /// The other nodes that may run an instance. Monitors get no notify lists, so these are noted
    /// whenever an action does.
    pub peers: Option<Vec<String>>,
    /// Those that run one, or that the cluster plans to start one on.
    pub active_peers: Vec<String>,
    /// Those that run one, or whose start has been announced.
    pub running_peers: Vec<String>,
    /// When the cluster last confirmed the mode, or was told of it.
    pub checked_at_ms: u64,
    pub troubled_since_ms: Option<u64>,
    /// Since when the primary has had fewer replicas than its writes wait for.
    pub short_since_ms: Option<u64>,
    /// The history that a primary has announced, or that a replica is yet to compare with that.
    pub sample: Option<Sample>,
    /// The node from which the last repair has copied.
    pub repair_source: Option<String>,
    pub score: Option<Score>,
    /// The problem that the operator sees in the status attribute.
    pub shown_problem: Option<String>,
}

pub fn now_ms() -> u64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_millis() as u64
}

/// A clock that was set back makes things old, and so has them looked at again.
pub fn elapsed_ms(since_ms: u64) -> u64 {
    now_ms().checked_sub(since_ms).unwrap_or(u64::MAX)
}

fn path(cx: &Context) -> PathBuf {
    cx.sdk_file("replication")
}

impl SavedState {
    pub fn load(cx: &Context) -> Self {
        let text = std::fs::read_to_string(path(cx)).unwrap_or_default();
        Self::parse(&text).unwrap_or_default()
    }

    pub fn save(&self, cx: &Context) -> Result {
        let path = path(cx);
        files::replace(&path, &self.to_text(), 0o644)
            .explain(format_args!("cannot write {}", path.display()))
    }

    fn parse(text: &str) -> Option<Self> {
        let (line, problem) = text.split_once('\n')?;
        let value = |name: &str| find_field(line, name);
        if value("version")? != VERSION {
            return None;
        }
        let mode = match value("stance")? {
            "resting" => Mode::Idle,
            "leading" => Mode::Leading,
            "following" => Mode::Following {
                node: value("node")?.into(),
                term: value("term")?.parse().ok()?,
            },
            _ => Mode::Unknown,
        };
        Some(Self {
            mode,
            has_followed: value("followed")? == "true",
            peers: value("peers").map(split_names),
            active_peers: split_names(value("active")?),
            running_peers: split_names(value("running").or(value("active"))?),
            joined_term: value("joined").and_then(|term| term.parse().ok()),
            short_since_ms: value("short").and_then(|time| time.parse().ok()),
            sample: value("sample").and_then(Sample::parse),
            repair_source: value("repair-source").map(String::from),
            checked_at_ms: value("checked")?.parse().ok()?,
            troubled_since_ms: value("troubled").and_then(|time| time.parse().ok()),
            score: value("score").map(Score::from_attribute),
            shown_problem: (!problem.is_empty()).then(|| problem.into()),
        })
    }

    /// A line of `name=value` words, and then the problem.
    fn to_text(&self) -> String {
        let mode = match &self.mode {
            Mode::Unknown => "unknown".into(),
            Mode::Idle => "resting".into(),
            Mode::Leading => "leading".into(),
            Mode::Following { node, term } => format!("following node={node} term={term}"),
        };
        let mut words = vec![
            format!("version={VERSION}"),
            format!("stance={mode}"),
            format!("followed={}", self.has_followed),
            format!("checked={}", self.checked_at_ms),
            format!("active={}", self.active_peers.join(",")),
            format!("running={}", self.running_peers.join(",")),
        ];
        if let Some(peers) = &self.peers {
            words.push(format!("peers={}", peers.join(",")));
        }
        if let Some(since) = self.troubled_since_ms {
            words.push(format!("troubled={since}"));
        }
        if let Some(term) = self.joined_term {
            words.push(format!("joined={term}"));
        }
        if let Some(since) = self.short_since_ms {
            words.push(format!("short={since}"));
        }
        if let Some(sample) = &self.sample {
            words.push(format!("sample={sample}"));
        }
        if let Some(node) = &self.repair_source {
            words.push(format!("repair-source={node}"));
        }
        if let Some(score) = self.score.and_then(Score::to_attribute) {
            words.push(format!("score={score}"));
        }
        let problem = self.shown_problem.as_deref().unwrap_or_default();
        format!("{}\n{problem}", words.join(" "))
    }
}
