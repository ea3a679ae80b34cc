//! Who archives the WAL that was outstanding at a change of primary.
//!
//! The new primary answers for all that it has. A standby pushes only what that lacks, and keeps
//! the rest of its spool until the primary vouches for it.

use crate::model::{
    Action, ArchiveBacklog, ArchiveMemo, ArchiveNews, InheritedWal, Timed, WalFile,
};
use crate::seeded::is_seeded;
use crate::time::SECOND;

const CHECK_EVERY: u64 = 10 * SECOND;
/// The attribute daemon may lose what was sent.
const RESEND: u64 = 120 * SECOND;
/// How long a standby waits to hear what the primary answers for. There may be none, or its news
/// may be lost.
const NEWS_PATIENCE: u64 = 30 * SECOND;
/// A push that archives nothing for this long hangs.
const PUSH_TIMEOUT: u64 = 600 * SECOND;
/// An archive that works for the server and refuses a file so often has it already, as `test ! -f`
/// would say.
const MAX_FAILED_PUSHES: u32 = 3;
const FILES_PER_PUSH: usize = 1000;
/// With no sign that the archive works, a few files are enough to find out.
const FILES_PER_TRIAL: usize = 3;

pub struct ArchiveDecision {
    pub actions: Vec<Action>,
    pub memo: ArchiveMemo,
}

pub fn is_due(memo: &ArchiveMemo, now: u64) -> bool {
    memo.checked_at.is_none_or(|at| now >= at + CHECK_EVERY)
}

/// What a node takes over with `timeline`, and the files for its spool. `held` is its finished WAL,
/// sorted.
pub fn inherit(
    news: Option<&ArchiveNews>,
    held: Vec<WalFile>,
    timeline: u32,
) -> (InheritedWal, Vec<WalFile>) {
    let own_first = WalFile::history(timeline);
    // News of a later timeline is of a database that has since been replaced.
    let since = news
        .map(|news| news.next.clone())
        .filter(|next| *next <= own_first)
        .unwrap_or_default();
    let mut owed: Vec<WalFile> = held.into_iter().filter(|file| *file >= since).collect();
    if is_seeded("skips-first-unarchived-file") {
        owed.retain(|file| *file != since);
    }
    // History files are never removed, so they do not show how far back its WAL goes.
    let from = owed
        .iter()
        .find(|file| !file.is_history())
        .cloned()
        .unwrap_or(own_first);
    (InheritedWal { since, from }, owed)
}

pub fn compose_news(backlog: &ArchiveBacklog, memo: &ArchiveMemo, term: u64) -> ArchiveNews {
    let progress = backlog.servers_next.clone();
    let next = backlog
        .spool
        .first()
        .map_or(&progress, |first| first.min(&progress))
        .clone();
    let nothing_inherited = || InheritedWal {
        since: progress.clone(),
        from: progress.clone(),
    };
    ArchiveNews {
        term,
        inheritance: memo.inheritance.clone().unwrap_or_else(nothing_inherited),
        next,
        progress,
    }
}

pub fn decide_as_primary(
    backlog: &ArchiveBacklog,
    memo: &ArchiveMemo,
    term: u64,
    followers: Vec<String>,
    now: u64,
) -> ArchiveDecision {
    let mut decision = ArchiveDecision::new(memo, now);
    let news = compose_news(backlog, memo, term);
    decision.memo.inheritance = Some(news.inheritance.clone());
    decision.plan_push(backlog, backlog.spool.clone(), &news.progress, now);

    let message = format!("{} {followers:?}", news.text());
    let is_sent = memo
        .sent
        .as_ref()
        .is_some_and(|sent| sent.is_current(&message, now, RESEND));
    if !is_sent {
        decision
            .actions
            .push(Action::SendArchiveNews(followers, news));
        decision.memo.sent = Some(Timed::new(message, now));
    }
    decision
}

/// Whether a standby must look for files that the primary lacks.
pub fn may_help(news: &ArchiveNews, memo: &ArchiveMemo) -> bool {
    memo.helped_term != news.term && news.inheritance.since < news.inheritance.from
}

/// `news` is of the present primary. `held` is the finished WAL of this node, if it [`may_help`].
pub fn decide_as_standby(
    backlog: &ArchiveBacklog,
    memo: &ArchiveMemo,
    news: Option<&ArchiveNews>,
    held: Vec<WalFile>,
    now: u64,
) -> ArchiveDecision {
    let mut decision = ArchiveDecision::new(memo, now);
    let Some(news) = news else {
        let since = *decision.memo.unanswered_since.get_or_insert(now);
        let due = if now >= since + NEWS_PATIENCE {
            backlog.spool.clone()
        } else {
            Vec::new()
        };
        decision.plan_push(backlog, due, &WalFile::default(), now);
        return decision;
    };
    decision.memo.unanswered_since = None;
    if decision.memo.helped_term != news.term {
        decision.memo.helped_term = news.term;
        decision.memo.failed_pushes = 0;
    }
    let InheritedWal { since, from } = &news.inheritance;
    // The primary has every history file.
    let is_lacking = |file: &WalFile| since <= file && file < from && !file.is_history();
    let lacking: Vec<WalFile> = held.into_iter().filter(is_lacking).collect();
    if !lacking.is_empty() {
        decision.actions.push(Action::Spool(lacking));
        decision.memo.checked_at = None;
    }
    let archived: Vec<WalFile> = backlog
        .spool
        .iter()
        .filter(|file| news.vouches_for(file))
        .cloned()
        .collect();
    if !archived.is_empty() {
        decision.actions.push(Action::Unspool(archived));
    }
    let due = backlog
        .spool
        .iter()
        .filter(|file| *file < from)
        .cloned()
        .collect();
    decision.plan_push(backlog, due, &news.progress, now);
    decision
}

impl ArchiveDecision {
    fn new(memo: &ArchiveMemo, now: u64) -> Self {
        Self {
            actions: Vec::new(),
            memo: ArchiveMemo {
                checked_at: Some(now),
                ..memo.clone()
            },
        }
    }

    /// Begins, stops or gives up archiving the files that are `due`. `progress` changes whenever
    /// the archive takes a file.
    fn plan_push(
        &mut self,
        backlog: &ArchiveBacklog,
        mut due: Vec<WalFile>,
        progress: &WalFile,
        now: u64,
    ) {
        let memo = &mut self.memo;
        let is_late = memo.due > 0 && !due.is_empty();
        memo.warning = warning(backlog, is_late);
        if due.len() != memo.due {
            memo.due = due.len();
            memo.moved_at = now;
            memo.failed_pushes = 0;
            memo.progress_at_failure = None;
        }
        // The latest are the likeliest to be missing.
        due.reverse();
        due.truncate(FILES_PER_PUSH);
        if backlog.is_pushing {
            if now >= memo.moved_at + PUSH_TIMEOUT {
                self.actions.push(Action::StopPushing);
            }
        } else if memo.failed_pushes >= MAX_FAILED_PUSHES {
            self.actions.push(Action::GiveUpPushing(due));
        } else if !due.is_empty() {
            if memo.progress_at_failure.as_ref() == Some(progress) {
                due.truncate(FILES_PER_TRIAL);
            } else {
                memo.failed_pushes += 1;
                memo.progress_at_failure = Some(progress.clone());
            }
            memo.moved_at = now;
            self.actions.push(Action::Push(due));
        }
    }
}

fn warning(backlog: &ArchiveBacklog, is_late: bool) -> Option<String> {
    match (&backlog.last_error, &backlog.refused_in) {
        (Some(error), _) if is_late => Some(format!(
            "WAL of an earlier primary is yet to be archived: {error}"
        )),
        (_, Some(dir)) => Some(format!(
            "the archive refuses the WAL in {dir}; if it has those files, remove that"
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segment(number: u32) -> WalFile {
        WalFile(format!("00000002{number:016X}"))
    }

    fn segments(numbers: std::ops::Range<u32>) -> Vec<WalFile> {
        numbers.map(segment).collect()
    }

    fn news_of(since: u32, from: u32, next: u32) -> ArchiveNews {
        let inheritance = InheritedWal {
            since: segment(since),
            from: segment(from),
        };
        ArchiveNews {
            term: 2,
            inheritance,
            next: segment(next),
            progress: WalFile::history(3),
        }
    }

    #[test]
    fn a_successor_answers_for_what_it_has_and_a_standby_for_the_rest() {
        let held = [vec![WalFile::history(2)], segments(6..9)].concat();
        let (inheritance, owed) = inherit(Some(&news_of(0, 0, 4)), held.clone(), 3);
        assert_eq!(
            (&inheritance, owed),
            (&news_of(4, 6, 0).inheritance, segments(6..9))
        );
        assert_eq!(inherit(None, held.clone(), 3).1, held);

        let backlog = ArchiveBacklog {
            spool: segments(5..9),
            ..ArchiveBacklog::default()
        };
        let decision = decide_as_standby(
            &backlog,
            &ArchiveMemo::default(),
            Some(&news_of(4, 6, 8)),
            segments(1..9),
            0,
        );
        let expected = [
            Action::Spool(segments(4..6)),
            Action::Unspool(segments(6..8)),
            Action::Push(segments(5..6)),
        ];
        assert_eq!(decision.actions, expected);
    }

    #[test]
    fn a_file_is_given_up_only_while_the_archive_takes_others() {
        let gives_up = |progress: &dyn Fn(u32) -> u32| {
            let mut memo = ArchiveMemo::default();
            (0..100).any(|check| {
                let backlog = ArchiveBacklog {
                    spool: segments(1..2),
                    servers_next: segment(progress(check)),
                    ..ArchiveBacklog::default()
                };
                let decision = decide_as_primary(
                    &backlog,
                    &memo,
                    2,
                    Vec::new(),
                    u64::from(check) * CHECK_EVERY,
                );
                memo = decision.memo;
                decision
                    .actions
                    .contains(&Action::GiveUpPushing(segments(1..2)))
            })
        };
        assert!(!gives_up(&|_| 9));
        assert!(gives_up(&|check| 9 + check / 10));
    }
}
