//! What a failed rewind or copy means, and what to try next.

use super::SECOND;
use crate::model::{Memo, RepairKind, Trouble};

/// For how long a rewind may fail for an unclear cause before a copy takes its place.
const PATIENCE: u64 = 120 * SECOND;
const LONGEST_PAUSE: u64 = 30 * SECOND;
/// A copy that fails on its way, as for lack of room, costs the primary a checkpoint and much reading each time.
const LONGEST_PAUSE_OF_COPY: u64 = 600 * SECOND;

/// Messages of pg_rewind that no retry changes.
const LASTING: [&str; 8] = [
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
const PASSING: [&str; 6] = [
    "connection to server",
    "could not translate host name",
    "server closed the connection",
    "terminating connection",
    "could not receive data",
    "SSL SYSCALL error",
];

pub fn trouble(said: &str) -> Trouble {
    let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    // After a wrong password libpq tries again without TLS, and then finds no entry.
    let mut refusals = said.split("FATAL:").skip(1).peekable();
    let is_shut_out = refusals.peek().is_some()
        && refusals.all(|refusal| refusal.contains("no pg_hba.conf entry"));
    match () {
        () if says_any(&LASTING) || is_shut_out => Trouble::Lasting,
        () if says_any(&PASSING) => Trouble::Passing,
        () => Trouble::Unclear,
    }
}

pub fn note_failure(memo: &mut Memo, trouble: Trouble, reason: &str, now: u64) {
    let Some(need) = &mut memo.need else { return };
    let is_hopeless = match trouble {
        Trouble::Passing => false,
        Trouble::Unclear => now >= *need.unclear_since.get_or_insert(now) + PATIENCE,
        Trouble::Lasting => true,
    };
    if need.kind == RepairKind::Rewind && is_hopeless {
        return memo.require(
            RepairKind::Copy,
            format!("it has diverged and cannot be rewound: {reason}"),
        );
    }
    let is_costly = need.kind == RepairKind::Copy && trouble != Trouble::Passing;
    let longest = if is_costly {
        LONGEST_PAUSE_OF_COPY
    } else {
        LONGEST_PAUSE
    };
    memo.retry_at = now + ((SECOND / 2) << need.failures.min(12)).min(longest);
    (need.failures, need.last_error) = (need.failures + 1, Some(reason.into()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_failure_turns_a_rewind_into_a_copy() {
        let kind_after = |said: &str, seconds: u64| {
            let mut memo = Memo::default();
            memo.require(RepairKind::Rewind, String::new());
            (0..=seconds)
                .for_each(|second| note_failure(&mut memo, trouble(said), said, second * SECOND));
            memo.need.unwrap().kind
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
