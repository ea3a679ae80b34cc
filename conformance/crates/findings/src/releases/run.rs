//! What one release gave for one subject.

use std::collections::HashMap;

use anyhow::Result;
use ocfkit_ocf::Pacemaker;

use crate::Subject;

/// Checks the subjects for one release, always in the same order.
/// If it is given rules, it may leave the others out.
pub type CheckRelease<'a> = &'a dyn Fn(Pacemaker, Option<&[String]>) -> Result<Vec<Subject>>;

/// The results of one subject on one release.
#[derive(Clone, Copy)]
pub struct ReleaseRun<'a> {
    pub release: Pacemaker,
    pub subject: &'a Subject,
}

/// A text, with the releases whose runs have it.
pub struct TextOnReleases {
    pub text: String,
    pub releases: Vec<Pacemaker>,
}

/// Each distinct text that `texts_of` gives for the runs, in the order met.
pub fn distinct_texts(
    runs: &[ReleaseRun],
    texts_of: impl Fn(&Subject) -> Vec<String>,
) -> Vec<TextOnReleases> {
    let mut distinct: Vec<TextOnReleases> = Vec::new();
    let mut index_by_text = HashMap::new();
    for run in runs {
        for text in texts_of(run.subject) {
            let index = *index_by_text.entry(text.clone()).or_insert(distinct.len());
            if index == distinct.len() {
                distinct.push(TextOnReleases {
                    text,
                    releases: Vec::new(),
                });
            }
            distinct[index].releases.push(run.release);
        }
    }
    distinct
}
