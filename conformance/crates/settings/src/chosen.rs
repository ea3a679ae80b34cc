//! Which Pacemaker to answer for.

use std::collections::BTreeSet;

use ocfkit_findings::{Selection, Subject, across};
use ocfkit_ocf::pacemaker::{Pacemaker, spans};

use crate::{Settings, installed};

/// The releases that a user has asked for. None stands for the usual one.
#[derive(Clone, Default, PartialEq)]
pub struct ReleaseSet(BTreeSet<Pacemaker>);

impl ReleaseSet {
    pub fn named(word: &str) -> Result<Self, String> {
        let known = || {
            let all = spans(Pacemaker::all());
            format!(
                "there is no Pacemaker {word:?} among {all}; a series such as 2.1, `installed` and `all` work too"
            )
        };
        let releases = match &*word.trim().to_ascii_lowercase() {
            "all" => Pacemaker::all().collect(),
            "installed" => [installed::version()
                .map(Pacemaker::nearest)
                .ok_or("no Pacemaker is installed")?]
            .into(),
            name => [Pacemaker::named(name).ok_or_else(known)?].into(),
        };
        Ok(Self(releases))
    }

    pub fn of(words: &[String]) -> Result<Self, String> {
        words.iter().map(|word| Self::named(word)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn or<'a>(&'a self, fallback: &'a Self) -> &'a Self {
        if self.is_empty() { fallback } else { self }
    }

    /// The oldest first, and at least one.
    pub fn releases(&self) -> Vec<Pacemaker> {
        if self.is_empty() {
            vec![installed::usual()]
        } else {
            self.0.iter().copied().collect()
        }
    }

    /// The settings for one release. The commands that repeat a finding name it, if the user did.
    pub fn settings(&self, shared: &Settings, release: Pacemaker) -> Settings {
        let mut settings = shared.clone();
        settings.extend(Settings {
            pacemaker: (!self.is_empty()).then_some(release),
            ..Settings::default()
        });
        settings
    }

    /// Judges the same subjects for each release, and says where they differ.
    pub fn judge(
        &self,
        shared: &Settings,
        selection: &Selection,
        judge: impl Fn(Settings, Selection) -> anyhow::Result<Vec<Subject>>,
    ) -> anyhow::Result<Vec<Subject>> {
        across(&self.releases(), &|release, rules| {
            let only = rules.map_or_else(|| selection.only.clone(), Vec::from);
            judge(
                self.settings(shared, release),
                Selection {
                    only,
                    ..selection.clone()
                },
            )
        })
    }
}

impl FromIterator<Self> for ReleaseSet {
    fn from_iter<T: IntoIterator<Item = Self>>(parts: T) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}
