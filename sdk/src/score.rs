//! Publishing promotion scores.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::action::Action;
use crate::{Context, Result, Scope, Score, files};

/// How long an instance that failed to promote lets its peers go first.
const FAILED_PROMOTION_PENALTY: Duration = Duration::from_secs(600);
/// The longest that a slow attribute daemon may hold up an action.
const TOOL_TIMEOUT: Duration = Duration::from_secs(5);

impl Context {
    /// Sets the promotion score of any node. For this node's, implement
    /// [`Promotable::score`](crate::Promotable::score).
    pub fn set_score(&self, node: &str, score: Score) -> Result {
        let Some(value) = score.to_attribute() else {
            return Ok(());
        };
        if node == self.node() {
            forget_published(self);
        }
        self.set_attribute(Scope::Transient(node), &self.score_name(), &value)
    }

    pub(crate) fn read_score(&self, node: &str) -> Result<Option<String>> {
        self.attribute(Scope::Transient(node), &self.score_name())
    }

    pub(crate) fn score_name(&self) -> String {
        format!("master-{}", self.instance())
    }
}

/// Sets this node's score. A recurring monitor skips one that was published less than `refresh`
/// ago.
pub fn publish(cx: &Context, score: Score, refresh: Duration) -> Result {
    let score = apply_penalty(cx, score);
    let Some(value) = score.to_attribute() else {
        return Ok(());
    };
    let published_file = published_file(cx);
    let is_repeat = cx.is_recurring()
        && fs::read_to_string(&published_file).is_ok_and(|published| published == value);
    if is_repeat && is_newer_than(&published_file, refresh) {
        return Ok(());
    }
    let is_lost = is_repeat && is_missing_from_cib(cx);
    limit_time(cx).set_score(cx.node(), score)?;
    if is_lost {
        restore_lost(cx)?;
    }
    if !refresh.is_zero() {
        files::replace(&published_file, &value, 0o644)?;
    }
    Ok(())
}

/// When a partition heals, the CIB can lose scores that the attribute daemon still holds. Setting
/// them again changes nothing, because the daemon writes only what is new to it.
pub fn restore_lost(cx: &Context) -> Result {
    limit_time(cx).rewrite_attributes()
}

pub fn delete(cx: &Context) -> Result {
    forget_published(cx);
    limit_time(cx).delete_attribute(Scope::Transient(cx.node()), &cx.score_name())
}

pub fn note_failed_promotion(cx: &Context) {
    let _ = files::replace(&failed_promotion_file(cx), "", 0o644);
}

/// Lowers the score after a failed promote. One that succeeds ends the penalty.
fn apply_penalty(cx: &Context, score: Score) -> Score {
    let failure_file = failed_promotion_file(cx);
    if cx.action() == Action::Promote {
        let _ = fs::remove_file(&failure_file);
        return score;
    }
    match score {
        Score::Preference(_) if is_newer_than(&failure_file, FAILED_PROMOTION_PENALTY) => {
            Score::Preference(0)
        }
        _ => score,
    }
}

fn is_missing_from_cib(cx: &Context) -> bool {
    matches!(limit_time(cx).read_score(cx.node()), Ok(None))
}

fn forget_published(cx: &Context) {
    let _ = fs::remove_file(published_file(cx));
}

fn published_file(cx: &Context) -> PathBuf {
    cx.sdk_file("score")
}

fn failed_promotion_file(cx: &Context) -> PathBuf {
    cx.sdk_file("promote-failed")
}

fn is_newer_than(path: &Path, age: Duration) -> bool {
    let Ok(modified_at) = path.metadata().and_then(|metadata| metadata.modified()) else {
        return false;
    };
    modified_at.elapsed().is_ok_and(|elapsed| elapsed < age)
}

fn limit_time(cx: &Context) -> Context {
    cx.within(TOOL_TIMEOUT.min(cx.remaining() / 2))
}
