//! One release of Pacemaker, and the questions that can be asked of it.

use std::fmt;

use ocfkit_source::text::list;
use serde::{Deserialize, Serialize};

use super::releases::{NameScope, RELEASES, Release, ReleaseChange};

/// A release of Pacemaker that ocfkit knows. Older ones sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pacemaker(usize);

/// Why a release does not know a name that others do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unavailable {
    /// The name comes with this later release.
    Until(Pacemaker),
    /// The name was dropped in this release.
    Since(Pacemaker),
}

/// The leading numbers of a version such as `2.1.10-1.el9`, which compare as versions do.
fn version_numbers(version: &str) -> Vec<u32> {
    version
        .split(['.', '-', '~', '+'])
        .map_while(|part| part.parse().ok())
        .collect()
}

/// Lists versions that are in order, with three or more releases in a row as "2.1.5 to 2.1.7".
pub fn list_versions(versions: impl IntoIterator<Item = impl ToString>) -> String {
    let versions: Vec<String> = versions
        .into_iter()
        .map(|version| version.to_string())
        .collect();
    let mut items = Vec::new();
    for row in versions.chunk_by(|older, newer| are_consecutive(older, newer)) {
        match row {
            [first, _, .., last] => items.push(format!("{first} to {last}")),
            few => items.extend_from_slice(few),
        }
    }
    list(items)
}

fn are_consecutive(older: &str, newer: &str) -> bool {
    RELEASES
        .windows(2)
        .any(|pair| pair[0].version == older && pair[1].version == newer)
}

impl Pacemaker {
    const OLDEST: Self = Self(0);
    pub const NEWEST: Self = Self(RELEASES.len() - 1);

    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..RELEASES.len()).map(Self)
    }

    /// That release, or the newest of a series such as `2.1`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().rfind(|pacemaker| {
            let rest = pacemaker.release().version.strip_prefix(name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }

    /// The last release up to that version, or else the oldest.
    pub fn nearest(version: &str) -> Self {
        let wanted = version_numbers(version);
        Self::all()
            .rfind(|pacemaker| version_numbers(pacemaker.release().version) <= wanted)
            .unwrap_or(Self::OLDEST)
    }

    pub fn release(self) -> &'static Release {
        &RELEASES[self.0]
    }

    /// The release that brought the change.
    pub fn first_with(change: ReleaseChange) -> Self {
        let brings_change = |pacemaker: &Self| {
            let changes = pacemaker.release().changes;
            changes.iter().any(|(brought, _)| *brought == change)
        };
        Self::all().find(brings_change).unwrap_or(Self::NEWEST)
    }

    pub fn has(self, change: ReleaseChange) -> bool {
        self >= Self::first_with(change)
    }

    /// The one before it, or the oldest itself.
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// The names that only other releases have.
    pub fn unavailable_names(
        self,
        scope: NameScope,
    ) -> impl Iterator<Item = (&'static str, Unavailable)> {
        let mut unavailable = Vec::new();
        for other in Self::all() {
            let is_later = other > self;
            let groups = if is_later {
                other.release().gains
            } else {
                other.release().loses
            };
            let reason = if is_later {
                Unavailable::Until(other)
            } else {
                Unavailable::Since(other)
            };
            for (group_scope, names) in groups {
                if *group_scope == scope {
                    unavailable.extend(names.split(' ').map(|name| (name, reason)));
                }
            }
        }
        unavailable.into_iter()
    }

    /// `None` also for a name that no release has gained or lost.
    pub fn why_unavailable(self, scope: NameScope, name: &str) -> Option<Unavailable> {
        let (_, reason) = self
            .unavailable_names(scope)
            .find(|(other, _)| *other == name)?;
        Some(reason)
    }

    pub fn knows(self, scope: NameScope, name: &str) -> bool {
        self.why_unavailable(scope, name).is_none()
    }

    /// Whether it can read a CIB of this schema, such as `pacemaker-3.9`.
    pub fn reads_schema(self, schema: &str) -> bool {
        let needed = version_numbers(schema.trim_start_matches("pacemaker-"));
        needed <= version_numbers(self.release().schema)
    }

    /// What it changed, in sentences of Markdown.
    pub fn describe_changes(self) -> Vec<String> {
        let release = self.release();
        let mut sentences: Vec<String> = release
            .changes
            .iter()
            .map(|(_, sentence)| sentence.to_string())
            .collect();
        for (verb, groups) in [("gains", release.gains), ("loses", release.loses)] {
            for (scope, names) in groups {
                let names = names.replace(' ', "`, `");
                sentences.push(format!("{scope} {verb} `{names}`."));
            }
        }
        sentences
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

/// The words that follow the name in a message.
impl fmt::Display for Unavailable {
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
        Pacemaker::from_name(name).unwrap()
    }

    #[test]
    fn releases_are_in_order() {
        for pair in RELEASES.windows(2) {
            assert!(version_numbers(pair[0].version) < version_numbers(pair[1].version));
            assert!(version_numbers(pair[0].feature_set) <= version_numbers(pair[1].feature_set));
        }
    }

    #[test]
    fn a_series_or_an_unknown_version_finds_its_release() {
        assert_eq!(release("2.1").to_string(), "2.1.11");
        for name in ["2.1.1", "", "2."] {
            assert_eq!(Pacemaker::from_name(name), None, "{name}");
        }
        assert_eq!(Pacemaker::nearest("2.0.5"), release("2.1.5"));
        assert_eq!(Pacemaker::nearest("2.1.10-1.el9"), release("2.1.10"));
        assert_eq!(Pacemaker::nearest("2.1.99"), release("2.1"));
        assert_eq!(Pacemaker::nearest("9.0.0"), Pacemaker::NEWEST);
    }

    #[test]
    fn releases_in_a_row_are_a_span() {
        assert_eq!(
            list_versions(["2.1.5", "2.1.6", "2.1.9", "2.1.10", "2.1.11"]),
            "2.1.5, 2.1.6 and 2.1.9 to 2.1.11"
        );
    }

    #[test]
    fn a_name_lives_between_two_releases() {
        let lack = |version, name| {
            release(version).why_unavailable(NameScope::Options("crm_attribute"), name)
        };
        assert_eq!(
            lack("2.1.5", "--wait"),
            Some(Unavailable::Until(release("2.1.6")))
        );
        assert_eq!(lack("2.1.6", "--wait"), None);
        assert_eq!(lack("3.0.1", "--attr-id"), None);
        assert_eq!(
            lack("3.0.2", "--attr-id"),
            Some(Unavailable::Since(release("3.0.2")))
        );
    }
}
