//! Publishing this instance's promotion score.

use std::path::Path;
use std::time::Duration;

use crate::{Context, Result, Score, sys};

/// How long an instance that failed to promote lets its peers go first.
const PENALTY: Duration = Duration::from_secs(600);
/// The longest that a slow attribute daemon may hold up an action.
const PATIENCE: Duration = Duration::from_secs(5);

fn is_newer_than(path: &Path, age: Duration) -> bool {
    path.metadata()
        .and_then(|facts| facts.modified())
        .is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed < age))
}

fn brief(cx: &Context) -> Context {
    cx.within(PATIENCE.min(cx.remaining() / 2))
}

pub fn text(score: Score) -> Option<String> {
    match score {
        Score::Preference(number) => Some(number.min(1_000_000).to_string()),
        Score::Never => Some("-INFINITY".into()),
        Score::Unchanged => None,
    }
}

pub fn publish(cx: &Context, mut score: Score, refresh: Duration) -> Result {
    let failure = cx.own_file("promote-failed");
    if cx.action() == "promote" {
        let _ = std::fs::remove_file(&failure);
    } else if matches!(score, Score::Preference(_)) && is_newer_than(&failure, PENALTY) {
        score = Score::Preference(0);
    }
    let (Some(value), published) = (text(score), cx.own_file("score")) else {
        return Ok(());
    };
    let is_routine =
        cx.is_recurring() && std::fs::read_to_string(&published).is_ok_and(|old| old == value);
    if is_routine && is_newer_than(&published, refresh) {
        return Ok(());
    }
    let is_lost = is_routine && is_missing_from_cib(cx);
    brief(cx).set_score(cx.node(), score)?;
    if is_lost {
        restore_lost(cx)?;
    }
    if !refresh.is_zero() {
        sys::replace_file(&published, &value, 0o644)?;
    }
    Ok(())
}

fn is_missing_from_cib(cx: &Context) -> bool {
    matches!(
        brief(cx).attribute(cx.score_scope(cx.node()), &cx.score_name()),
        Ok(None)
    )
}

/// When a partition heals, the CIB can lose scores that the attribute daemon still holds. Setting them again changes
/// nothing, because the daemon writes only what is new to it.
pub fn restore_lost(cx: &Context) -> Result {
    brief(cx).rewrite_attributes()
}

pub fn forget_published(cx: &Context) {
    let _ = std::fs::remove_file(cx.own_file("score"));
}

pub fn clear(cx: &Context) -> Result {
    forget_published(cx);
    brief(cx).delete_attribute(cx.score_scope(cx.node()), &cx.score_name())
}

pub fn note_failed_promotion(cx: &Context) {
    let _ = sys::replace_file(&cx.own_file("promote-failed"), "", 0o644);
}
