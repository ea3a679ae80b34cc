//! What one action of a replicated service leaves for the next. A reboot clears it.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::election::{VERSION, field, names};
use crate::{Context, Explain, Result, Score, score, sys};

#[derive(Clone, Default, PartialEq)]
pub enum Stance {
    #[default]
    Unknown,
    Resting,
    Following {
        node: String,
        term: u64,
    },
    Leading,
}

/// Times are milliseconds.
#[derive(Clone, Default, PartialEq)]
pub struct Memo {
    pub stance: Stance,
    /// Whether it has kept up with the last primary, for as long as there was one.
    pub has_followed: bool,
    /// Monitors get no notify lists, so the other nodes are noted whenever an action does.
    pub peers: Option<Vec<String>>,
    pub active: Vec<String>,
    /// When the cluster last confirmed the stance, or was told of it.
    pub checked_at: u64,
    pub troubled_since: Option<u64>,
    pub score: Option<Score>,
    /// The reason that the operator sees.
    pub shown: Option<String>,
}

pub fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis() as u64
}

/// A clock that was set back makes things old, and so has them looked at again.
pub fn age(then: u64) -> u64 {
    now().checked_sub(then).unwrap_or(u64::MAX)
}

impl Memo {
    pub fn load(cx: &Context) -> Self {
        let text = std::fs::read_to_string(cx.own_file("replication")).unwrap_or_default();
        Self::parse(&text).unwrap_or_default()
    }

    fn parse(text: &str) -> Option<Self> {
        let (line, shown) = text.split_once('\n')?;
        let field = |name: &str| field(line, name);
        field("version").filter(|version| *version == VERSION)?;
        let stance = match field("stance")? {
            "resting" => Stance::Resting,
            "leading" => Stance::Leading,
            "following" => Stance::Following {
                node: field("node")?.into(),
                term: field("term")?.parse().ok()?,
            },
            _ => Stance::Unknown,
        };
        Some(Self {
            stance,
            has_followed: field("followed")? == "true",
            peers: field("peers").map(names),
            active: names(field("active")?),
            checked_at: field("checked")?.parse().ok()?,
            troubled_since: field("troubled").and_then(|time| time.parse().ok()),
            score: field("score")
                .map(|score| score.parse().map_or(Score::Never, Score::Preference)),
            shown: Some(shown.into()).filter(|_| !shown.is_empty()),
        })
    }

    pub fn save(&self, cx: &Context) -> Result {
        let stance = match &self.stance {
            Stance::Unknown => "unknown".into(),
            Stance::Resting => "resting".into(),
            Stance::Leading => "leading".into(),
            Stance::Following { node, term } => {
                format!("following node={node} term={term}")
            }
        };
        let Self {
            has_followed,
            checked_at,
            ..
        } = self;
        let optional = [
            ("peers", self.peers.as_ref().map(|peers| peers.join(","))),
            ("troubled", self.troubled_since.map(|time| time.to_string())),
            ("score", self.score.and_then(score::text)),
        ];
        let optional = optional
            .into_iter()
            .filter_map(|(name, value)| Some(format!(" {name}={}", value?)));
        let text = format!(
            "version={VERSION} stance={stance} followed={has_followed} checked={checked_at} active={}{}\n{}",
            self.active.join(","),
            String::from_iter(optional),
            self.shown.as_deref().unwrap_or_default()
        );
        let path = cx.own_file("replication");
        sys::replace_file(&path, &text, 0o644)
            .explain(format_args!("cannot write {}", path.display()))
    }
}
