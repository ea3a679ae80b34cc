//! Whether a copy holds writes that the primary lacks, for a service with a history.
//!
//! The primary announces its history in each monitor, with a serial number. A replica may well be
//! ahead of the latest announcement. So it keeps a sample of its own history, and holds that against
//! an announcement that is certainly newer.

use std::fmt;

use super::{History, Record};
use crate::election::{LogPosition, VERSION, find_field, is_of_term};

/// The next announcement may have been on its way when the sample was taken.
const ANNOUNCEMENTS_UNTIL_NEWER: u64 = 2;

/// A history, and the announcement that was the latest when it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub term: u64,
    pub serial: u64,
    pub history: History,
}

impl Sample {
    /// The primary's own sample, as its announcement.
    pub fn to_announcement(&self) -> String {
        format!("version={VERSION} term={} sample={self}", self.term)
    }

    pub fn from_announcement(text: &str, term: u64) -> Option<Self> {
        if !is_of_term(text, term) {
            return None;
        }
        Self::parse(find_field(text, "sample")?)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (term, rest) = text.split_once('/')?;
        let (serial, history) = rest.split_once('/')?;
        Some(Self {
            term: term.parse().ok()?,
            serial: serial.parse().ok()?,
            history: History::parse(history)?,
        })
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.term, self.serial, self.history)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lineage {
    /// As far as is known, the primary has all that the copy has.
    Fits,
    /// A later announcement will tell.
    Unknown,
    Diverged,
}

/// Judges a copy's history, and keeps its sample up to date.
pub fn judge(
    own: &History,
    record: &Record,
    announced: Option<&Sample>,
    sample: &mut Option<Sample>,
) -> Lineage {
    let has_joined = own.timeline() == record.timeline;
    // Whatever comes from this primary comes after all that it began with.
    if !has_joined && own.partial_cmp(&record.fork).is_none() {
        return Lineage::Diverged;
    }
    let is_announced = announced.is_some_and(|announced| announced.history.contains(own));
    if record.fork.contains(own) || is_announced {
        *sample = None;
        return Lineage::Fits;
    }
    let so_far = if has_joined {
        Lineage::Fits
    } else {
        Lineage::Unknown
    };
    let Some(announced) = announced else {
        return so_far;
    };

    if let Some(old) = sample
        && old.term == announced.term
        && old.serial <= announced.serial
        && own.contains(&old.history)
        && !announced.history.contains(&old.history)
    {
        let is_newer = announced.serial - old.serial >= ANNOUNCEMENTS_UNTIL_NEWER;
        return if is_newer { Lineage::Diverged } else { so_far };
    }
    *sample = Some(Sample {
        history: own.clone(),
        ..*announced
    });
    so_far
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(text: &str) -> History {
        History::parse(text).unwrap()
    }

    /// `b` took over from `a` at its write 10. Each step has the copy's history, and the serial and
    /// history of the latest announcement.
    fn verdicts(steps: &[(&str, u64, &str)]) -> Vec<Lineage> {
        let record = Record::new_after(None, "b", 0, 2, history("1:{a:1-10}"));
        let mut sample = None;
        let mut judge_step = |&(own, serial, primary): &(&str, u64, &str)| {
            let announced = Sample {
                term: 1,
                serial,
                history: history(primary),
            };
            judge(&history(own), &record, Some(&announced), &mut sample)
        };
        steps.iter().map(&mut judge_step).collect()
    }

    #[test]
    fn the_tail_of_an_old_primary_is_found_by_a_newer_announcement() {
        let steps = [1, 2, 3, 4].map(|serial| ("1:{a:1-11}", serial, "2:{a:1-10,b:1-5}"));
        let (unknown, diverged) = (Lineage::Unknown, Lineage::Diverged);
        assert_eq!(verdicts(&steps), [unknown, unknown, diverged, diverged]);
    }

    #[test]
    fn a_backup_of_the_primary_fits_once_that_has_announced_as_much() {
        let backup = "0:{a:1-10,b:1-7}";
        let steps = [
            (backup, 1, "2:{a:1-10,b:1-5}"),
            (backup, 2, "2:{a:1-10,b:1-9}"),
        ];
        assert_eq!(verdicts(&steps), [Lineage::Unknown, Lineage::Fits]);
    }

    #[test]
    fn a_follower_that_is_always_ahead_of_the_announcement_fits() {
        let steps = [
            ("2:{a:1-10,b:1-7}", 1, "2:{a:1-10,b:1-5}"),
            ("2:{a:1-10,b:1-20}", 4, "2:{a:1-10,b:1-15}"),
            ("2:{a:1-10,b:1-40}", 7, "2:{a:1-10,b:1-35}"),
        ];
        assert_eq!(verdicts(&steps), [Lineage::Fits; 3]);
    }

    #[test]
    fn a_followers_own_write_is_found() {
        let steps = [
            ("2:{a:1-10,b:1-7,c:1-1}", 1, "2:{a:1-10,b:1-5}"),
            ("2:{a:1-10,b:1-20,c:1-1}", 4, "2:{a:1-10,b:1-25}"),
        ];
        assert_eq!(verdicts(&steps), [Lineage::Fits, Lineage::Diverged]);
    }

    #[test]
    fn a_copy_that_left_the_history_before_the_fork_has_diverged() {
        let steps = [("1:{a:1-9,b:1-1}", 1, "2:{a:1-10,b:1-5}")];
        assert_eq!(verdicts(&steps), [Lineage::Diverged]);
    }
}
