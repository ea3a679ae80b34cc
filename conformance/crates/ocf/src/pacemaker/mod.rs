//! The releases of Pacemaker that ocfkit can answer for.

mod releases;

use std::fmt;

pub use releases::{NameScope, ReleaseChange};
use releases::{RELEASES, Release};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pacemaker(usize);

/// Why a release does not know a name that others do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lack {
    Until(Pacemaker),
    Since(Pacemaker),
}

fn numbers(version: &str) -> Vec<u32> {
    version
        .split(['.', '-', '~', '+'])
        .map_while(|part| part.parse().ok())
        .collect()
}

/// Versions in order, with three or more releases in a row as "2.1.5 to 2.1.7".
pub fn spans(versions: impl IntoIterator<Item = impl ToString>) -> String {
    let versions = Vec::from_iter(versions.into_iter().map(|it| it.to_string()));
    let follows = |a: &String, b: &String| {
        RELEASES
            .windows(2)
            .any(|pair| pair[0].version == a && pair[1].version == b)
    };
    ocfkit_source::text::list(versions.chunk_by(follows).flat_map(|row| match row {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        few => few.to_vec(),
    }))
}

impl Pacemaker {
    pub const NEWEST: Self = Self(RELEASES.len() - 1);

    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..RELEASES.len()).map(Self)
    }

    /// That release, or the newest of a series such as `2.1`.
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |rest: &str| rest.is_empty() || rest.starts_with('.');
        Self::all().rfind(|it| it.release().version.strip_prefix(name).is_some_and(is_it))
    }

    /// The last release up to that version, or else the oldest.
    pub fn nearest(version: &str) -> Self {
        Self::all()
            .rfind(|it| numbers(it.release().version) <= numbers(version))
            .unwrap_or(Self(0))
    }

    pub fn release(self) -> &'static Release {
        &RELEASES[self.0]
    }

    /// The release that brought the change.
    pub fn bringing(change: ReleaseChange) -> Self {
        Self::all()
            .find(|it| it.release().changes.iter().any(|(its, _)| *its == change))
            .unwrap_or(Self::NEWEST)
    }

    pub fn has(self, change: ReleaseChange) -> bool {
        self >= Self::bringing(change)
    }

    /// The one before it, or the oldest itself.
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// The names that only other releases have.
    pub fn lacking(self, place: NameScope) -> impl Iterator<Item = (&'static str, Lack)> {
        Self::all().flat_map(move |other| {
            let Release { gains, loses, .. } = other.release();
            let (names, lack) = if other > self {
                (gains, Lack::Until(other))
            } else {
                (loses, Lack::Since(other))
            };
            names
                .iter()
                .filter(move |it| it.0 == place)
                .flat_map(|it| it.1.split(' '))
                .map(move |name| (name, lack))
        })
    }

    /// `None` also for a name that no release has gained or lost.
    pub fn lack(self, place: NameScope, name: &str) -> Option<Lack> {
        self.lacking(place).find(|it| it.0 == name).map(|it| it.1)
    }

    pub fn knows(self, place: NameScope, name: &str) -> bool {
        self.lack(place, name).is_none()
    }

    /// Whether it can read a CIB of this schema, such as `pacemaker-3.9`.
    pub fn reads(self, schema: &str) -> bool {
        numbers(schema.trim_start_matches("pacemaker-")) <= numbers(self.release().schema)
    }

    /// What it changed, in sentences of Markdown.
    pub fn news(self) -> Vec<String> {
        let Release {
            gains,
            loses,
            changes,
            ..
        } = self.release();
        let listed = |verb: &'static str| {
            move |(place, names): &(NameScope, &str)| {
                let names = names.replace(' ', "`, `");
                format!("{place} {verb} `{names}`.")
            }
        };
        let names = gains
            .iter()
            .map(listed("gains"))
            .chain(loses.iter().map(listed("loses")));
        changes
            .iter()
            .map(|(_, text)| (*text).into())
            .chain(names)
            .collect()
    }
}

impl Default for Pacemaker {
    fn default() -> Self {
        Self::NEWEST
    }
}

impl fmt::Display for Pacemaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.release().version)
    }
}

impl fmt::Display for NameScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Environment => f.write_str("The environment"),
            Self::Options(tool) => write!(f, "`{tool}`"),
            Self::Status => f.write_str("The XML of `crm_mon`"),
            Self::Properties => f.write_str("The set of cluster properties"),
            Self::Meta => f.write_str("The set of meta-attributes"),
            Self::Syntax => f.write_str("The CIB"),
        }
    }
}

/// Follows the name that is lacking.
impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Until(release) => write!(f, "came only with Pacemaker {release}"),
            Self::Since(release) => write!(f, "was dropped in Pacemaker {release}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(name: &str) -> Pacemaker {
        Pacemaker::named(name).unwrap()
    }

    #[test]
    fn releases_are_in_order() {
        for pair in RELEASES.windows(2) {
            assert!(numbers(pair[0].version) < numbers(pair[1].version));
            assert!(numbers(pair[0].feature_set) <= numbers(pair[1].feature_set));
        }
    }

    #[test]
    fn a_series_or_a_stranger_finds_its_release() {
        assert_eq!(release("2.1").to_string(), "2.1.11");
        assert_eq!(
            [
                Pacemaker::named("2.1.1"),
                Pacemaker::named(""),
                Pacemaker::named("2.")
            ],
            [None; 3]
        );
        let nearest = ["2.0.5", "2.1.10-1.el9", "2.1.99", "9.0.0"].map(Pacemaker::nearest);
        assert_eq!(
            nearest,
            [
                release("2.1.5"),
                release("2.1.10"),
                release("2.1"),
                Pacemaker::NEWEST
            ]
        );
    }

    #[test]
    fn releases_in_a_row_are_a_span() {
        assert_eq!(
            spans(["2.1.5", "2.1.6", "2.1.9", "2.1.10", "2.1.11"]),
            "2.1.5, 2.1.6 and 2.1.9 to 2.1.11"
        );
    }

    #[test]
    fn a_name_lives_between_two_releases() {
        let lack = |version, name| release(version).lack(NameScope::Options("crm_attribute"), name);
        assert_eq!(
            [lack("2.1.5", "--wait"), lack("2.1.6", "--wait")],
            [Some(Lack::Until(release("2.1.6"))), None]
        );
        assert_eq!(
            [lack("3.0.1", "--attr-id"), lack("3.0.2", "--attr-id")],
            [None, Some(Lack::Since(release("3.0.2")))]
        );
    }
}
