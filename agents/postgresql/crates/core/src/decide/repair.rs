//! What a failed rewind or copy means, and what to try next.

use crate::model::{FailureKind, Memo, RepairKind};
use crate::time::SECOND;

/// For how long a rewind may fail for an unclear cause before a copy takes its place.
const PATIENCE: u64 = 120 * SECOND;
const LONGEST_PAUSE: u64 = 30 * SECOND;
/// A copy that fails on its way, as for lack of room, costs the primary a checkpoint and much
/// reading each time.
const LONGEST_PAUSE_OF_COPY: u64 = 600 * SECOND;

/// Messages of pg_rewind that no retry changes.
const PERMANENT_MESSAGES: [&str; 8] = [
    "could not find previous WAL record",
    "could not read WAL record",
    "is not a valid end point",
    "could not find common ancestor",
    "needs to use either data checksums",
    "full_page_writes must be enabled",
    "are from different systems",
    "is of different type in source and target",
];
/// Messages of libpq and the server about the way to the source.
const TRANSIENT_MESSAGES: [&str; 6] = [
    "connection to server",
    "could not translate host name",
    "server closed the connection",
    "terminating connection",
    "could not receive data",
    "SSL SYSCALL error",
];

pub fn classify_failure(stderr: &str) -> FailureKind {
    let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    // After a wrong password libpq tries again without TLS, and then finds no entry.
    let mut refusals = stderr.split("FATAL:").skip(1).peekable();
    let is_shut_out = refusals.peek().is_some()
        && refusals.all(|refusal| refusal.contains("no pg_hba.conf entry"));
    if says_any(&PERMANENT_MESSAGES) || is_shut_out {
        FailureKind::Permanent
    } else if says_any(&TRANSIENT_MESSAGES) {
        FailureKind::Transient
    } else {
        FailureKind::Unclear
    }
}

pub fn note_failure(memo: &mut Memo, failure: FailureKind, reason: &str, now: u64) {
    let Some(needed_repair) = &mut memo.needed_repair else {
        return;
    };
    let is_hopeless = match failure {
        FailureKind::Transient => false,
        FailureKind::Unclear => now >= *needed_repair.unclear_since.get_or_insert(now) + PATIENCE,
        FailureKind::Permanent => true,
    };
    if needed_repair.kind == RepairKind::Rewind && is_hopeless {
        return memo.require_repair(
            RepairKind::Copy,
            format!("it has diverged and cannot be rewound: {reason}"),
        );
    }
    let is_costly = needed_repair.kind == RepairKind::Copy && failure != FailureKind::Transient;
    let longest = if is_costly {
        LONGEST_PAUSE_OF_COPY
    } else {
        LONGEST_PAUSE
    };
    let backoff = (SECOND / 2) << needed_repair.failures.min(12);
    memo.retry_at = now + backoff.min(longest);
    needed_repair.failures += 1;
    needed_repair.last_error = Some(reason.into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_failure_turns_a_rewind_into_a_copy() {
        let kind_after = |stderr: &str, seconds: u64| {
            let mut memo = Memo::default();
            memo.require_repair(RepairKind::Rewind, String::new());
            for second in 0..=seconds {
                note_failure(&mut memo, classify_failure(stderr), stderr, second * SECOND);
            }
            memo.needed_repair.unwrap().kind
        };
        assert_eq!(
            kind_after(
                "connection to server at \"n2\" failed: Connection refused",
                999
            ),
            RepairKind::Rewind
        );
        let wrong_password = "connection to server failed: FATAL:  password authentication failed\nFATAL:  no pg_hba.conf entry";
        assert_eq!(kind_after(wrong_password, 999), RepairKind::Rewind);
        assert_eq!(
            kind_after("could not find previous WAL record at 0/2000100", 0),
            RepairKind::Copy
        );
        assert_eq!(
            kind_after(
                "connection to server failed: FATAL:  no pg_hba.conf entry",
                0
            ),
            RepairKind::Copy
        );
        assert_eq!(
            [119, 120].map(|seconds| kind_after("out of memory", seconds)),
            [RepairKind::Rewind, RepairKind::Copy]
        );
    }
}
