//! Which releases of Pacemaker to answer for.

use std::collections::BTreeSet;

use ocfkit_findings::{Selection, Subject, check_across_releases};
use ocfkit_ocf::pacemaker::{Pacemaker, list_versions};

use crate::definition::Settings;
use crate::installed;

/// The releases that a user has asked for. An empty set stands for the default release.
#[derive(Clone, Default, PartialEq)]
pub struct ReleaseSet(BTreeSet<Pacemaker>);

impl ReleaseSet {
    /// Parses a release, a series, `installed` or `all`.
    pub fn parse(word: &str) -> Result<Self, String> {
        let release = match &*word.trim().to_ascii_lowercase() {
            "all" => return Ok(Self(Pacemaker::all().collect())),
            "installed" => installed::version()
                .map(Pacemaker::nearest)
                .ok_or("no Pacemaker is installed")?,
            name => Pacemaker::from_name(name).ok_or_else(|| explain_unknown(word))?,
        };
        Ok(Self([release].into()))
    }

    pub fn parse_all(words: &[String]) -> Result<Self, String> {
        words.iter().map(|word| Self::parse(word)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn or<'a>(&'a self, fallback: &'a Self) -> &'a Self {
        if self.is_empty() { fallback } else { self }
    }

    /// Only those that the user has asked for, the oldest first.
    pub fn requested(&self) -> impl Iterator<Item = Pacemaker> {
        self.0.iter().copied()
    }

    /// The oldest first, and at least one.
    pub fn releases(&self) -> Vec<Pacemaker> {
        if self.is_empty() {
            vec![installed::default_release()]
        } else {
            self.requested().collect()
        }
    }

    /// The commands that repeat a finding name the release only if the user did.
    pub fn settings_for(&self, release: Pacemaker, shared: &Settings) -> Settings {
        let mut settings = shared.clone();
        settings.merge(Settings {
            pacemaker: (!self.is_empty()).then_some(release),
            ..Settings::default()
        });
        settings
    }

    /// Judges the same subjects for each release, and says where they differ.
    pub fn judge_each(
        &self,
        shared: &Settings,
        selection: &Selection,
        judge: impl Fn(Settings, Selection) -> anyhow::Result<Vec<Subject>>,
    ) -> anyhow::Result<Vec<Subject>> {
        if self.is_empty() {
            // The installed Pacemaker takes a while to give its version, so the work begins first.
            let subjects = judge(shared.clone(), selection.clone())?;
            if subjects.is_empty() {
                return Ok(subjects);
            }
            return check_across_releases(&self.releases(), &|_, _| Ok(subjects.clone()));
        }
        check_across_releases(&self.releases(), &|release, rules| {
            let mut selection = selection.clone();
            if let Some(rules) = rules {
                selection.only = rules.into();
            }
            judge(self.settings_for(release, shared), selection)
        })
    }
}

fn explain_unknown(word: &str) -> String {
    let all = list_versions(Pacemaker::all());
    format!(
        "there is no Pacemaker {word:?} among {all}; a series such as 2.1, `installed` and `all` work too"
    )
}

impl FromIterator<Self> for ReleaseSet {
    fn from_iter<T: IntoIterator<Item = Self>>(parts: T) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}
