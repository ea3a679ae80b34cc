//! Pure functions that find the violations in a data log.

use std::collections::BTreeMap;
use std::ops::Range;

use ocfkit_cluster::DataOperation;
use ocfkit_findings::history::WriteOutcome;
use ocfkit_source::text::{count, list};

use super::log::{DataLog, Period, Read, Write};
use super::rules::{
    FRESHEST_PROMOTED, NO_LOSS, NO_OVERWRITE, NO_PLANNED_LOSS, ONE_WRITER, REPLICAS_CONVERGE,
    REPLICAS_FOLLOW, TAKES_WRITES,
};
use crate::rules::Violation;

/// As in `3 writes (between 5 and 9)`.
fn describe_values(noun: &str, values: &[u32]) -> String {
    let counted = count(values.len(), noun);
    match values {
        [first, .., last] => format!("{counted} (between {first} and {last})"),
        _ => format!("{counted} ({})", list(values)),
    }
}

/// The end of a message that says why the command last failed; empty if it did not.
fn error_suffix(log: &DataLog, node: &str, operation: DataOperation) -> String {
    let flag = match operation {
        DataOperation::Write => "--write",
        DataOperation::Read => "--read",
    };
    match log.last_error(node, operation) {
        Some(error) => format!(": the {flag} command {error}"),
        None => String::new(),
    }
}

/// Checks that all copies agree up to a marker: the first write that the primary acknowledged of
/// those begun after `since`. If they do, returns the acknowledged values that are newly missing.
pub fn compare_copies(
    log: &DataLog,
    since: f64,
    primary: &str,
    replicas: &[String],
) -> Result<Vec<u32>, Violation> {
    let first_acknowledged = (log.writes.iter())
        .filter(|write| write.node == primary && write.began >= since)
        .find_map(|write| Some((write.value, write.acknowledged?)));
    let Some((marker, acknowledged_at)) = first_acknowledged else {
        let error = error_suffix(log, primary, DataOperation::Write);
        let message = format!("{primary} takes no writes{error}");
        return Err(Violation::new(&TAKES_WRITES, message));
    };
    let read_with_marker = |node: &str| {
        let read = log.last_read(node, acknowledged_at);
        read.filter(|read| read.has(marker))
    };
    let Some(primary_read) = read_with_marker(primary) else {
        let error = error_suffix(log, primary, DataOperation::Read);
        let message =
            format!("{primary} acknowledged the value {marker}, and does not show it{error}");
        return Err(Violation::new(&TAKES_WRITES, message));
    };
    for replica in replicas {
        let Some(replica_read) = read_with_marker(replica) else {
            let error = error_suffix(log, replica, DataOperation::Read);
            let message =
                format!("{replica} does not show what the primary {primary} now writes{error}");
            return Err(Violation::new(&REPLICAS_FOLLOW, message));
        };
        check_convergence(primary_read, replica_read, marker)?;
    }
    Ok(log
        .writes_with_fate(WriteOutcome::Acknowledged)
        .map(|write| write.value)
        .filter(|value| *value <= marker && !primary_read.has(*value))
        .collect())
}

/// Checks that two reads have the same values up to the marker.
fn check_convergence(primary: &Read, replica: &Read, marker: u32) -> Result<(), Violation> {
    let only_in = |one: &Read, other: &Read| -> Vec<u32> {
        let values = one.values.iter().copied();
        values
            .filter(|value| *value <= marker && !other.has(*value))
            .collect()
    };
    let extra = only_in(replica, primary);
    let missing = only_in(primary, replica);
    let mut differences = Vec::new();
    if !extra.is_empty() {
        let values = describe_values("value", &extra);
        differences.push(format!("keeps {values} that {} lacks", primary.node));
    }
    if !missing.is_empty() {
        let values = describe_values("value", &missing);
        differences.push(format!("lacks {values} that {} has", primary.node));
    }
    if differences.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{} follows {}, but {}",
        replica.node,
        primary.node,
        differences.join(", and ")
    );
    Err(Violation::new(&REPLICAS_CONVERGE, message))
}

/// Why a write was lost. The `successor` is the first node that became primary without it, and
/// the `holder` a node that ran at that moment and had it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum LossCause<'a> {
    /// No promotion came between, or each promoted instance had it.
    Vanished,
    /// The successor started only after the write.
    Stale {
        successor: &'a str,
        holder: Option<&'a str>,
    },
    /// The successor ran at the time, but had not received it.
    Lagging { successor: &'a str, holder: &'a str },
    /// No running copy had it.
    Unreplicated { writer: &'a str, successor: &'a str },
}

fn find_loss_cause<'a>(log: &'a DataLog, write: &'a Write, is_planned: bool) -> LossCause<'a> {
    let was_read_in = |period: &Period| {
        log.reads.iter().any(|read| {
            read.node == period.node && period.contains(read.began) && read.has(write.value)
        })
    };
    let promotion = (log.primary_periods.iter())
        .filter(|period| period.took_effect && period.from > write.began)
        .find(|period| !was_read_in(period));
    let Some(promotion) = promotion else {
        return LossCause::Vanished;
    };
    let successor = promotion.node.as_str();
    let running_then: Vec<&Period> = (log.running_periods.iter())
        .filter(|period| period.contains(promotion.from))
        .collect();
    let holder = running_then
        .iter()
        .find(|period| was_read_in(period))
        .map(|period| period.node.as_str());
    let started_later = running_then
        .iter()
        .any(|period| period.node == successor && period.from > write.began);
    match holder {
        Some(holder) if holder == successor => LossCause::Vanished,
        Some(holder) if !started_later => LossCause::Lagging { successor, holder },
        Some(_) => LossCause::Stale { successor, holder },
        None if is_planned && started_later && successor != write.node => {
            LossCause::Stale { successor, holder }
        }
        None => LossCause::Unreplicated {
            writer: &write.node,
            successor,
        },
    }
}

/// Explains lost writes. What asynchronous replication allows goes under `no-write-lost`.
pub fn explain_losses(log: &DataLog, lost: &[u32], is_planned: bool) -> Vec<Violation> {
    let mut by_cause: BTreeMap<LossCause, Vec<u32>> = BTreeMap::new();
    for &value in lost {
        let cause = find_loss_cause(log, log.write_of(value), is_planned);
        by_cause.entry(cause).or_default().push(value);
    }
    by_cause
        .into_iter()
        .map(|(cause, values)| explain_loss(log, cause, &values, is_planned))
        .collect()
}

fn explain_loss(log: &DataLog, cause: LossCause, values: &[u32], is_planned: bool) -> Violation {
    let writes = describe_values("acknowledged write", values);
    match cause {
        LossCause::Vanished => {
            let message = format!("the primary had {writes}, and then lost that data");
            Violation::new(&NO_OVERWRITE, message)
        }
        LossCause::Stale { successor, holder } => {
            let which = match holder {
                Some(holder) => format!("that {holder} held"),
                None => "made while it was down".into(),
            };
            let message = format!(
                "{successor} started without {writes} {which}, was promoted, \
                 and overwrote the others"
            );
            Violation::new(&NO_OVERWRITE, message)
        }
        LossCause::Lagging { successor, holder } => {
            let message = format!(
                "{successor} was promoted without {writes} that {holder} held at that moment"
            );
            Violation::new(&FRESHEST_PROMOTED, message)
        }
        LossCause::Unreplicated { writer, successor } => {
            let took_over = if log.has_roles {
                "was promoted"
            } else {
                "started"
            };
            let whose = if writer == successor {
                "its own"
            } else {
                writer
            };
            let loss = format!("{successor} {took_over} without {writes} of {whose}");
            if is_planned {
                Violation::new(&NO_PLANNED_LOSS, format!("nothing failed, but {loss}"))
            } else {
                Violation::new(&NO_LOSS, format!("{loss} that no running copy held"))
            }
        }
    }
}

/// Reports the first node that acknowledged writes in this time without being the primary.
pub fn check_single_writer(log: &DataLog, time: Range<f64>) -> Option<Violation> {
    let strays: Vec<&Write> = log
        .writes_with_fate(WriteOutcome::Stray)
        .filter(|write| time.contains(&write.began))
        .collect();
    let first = strays.first()?;
    let values: Vec<u32> = strays
        .iter()
        .filter(|write| write.node == first.node)
        .map(|write| write.value)
        .collect();
    let role = if log.has_roles { "promoted" } else { "started" };
    let mut periods = log.primary_periods.iter();
    let meanwhile = match periods.find(|period| period.contains(first.began)) {
        Some(primary) => format!("{} was {role}", primary.node),
        None => format!("it was not {role}"),
    };
    let message = format!(
        "{} acknowledged {} from {:.1}s on, while {meanwhile}",
        first.node,
        describe_values("write", &values),
        first.began
    );
    Some(Violation::new(&ONE_WRITER, message))
}

/// A node on which the write command succeeds and stores nothing, so that its success means
/// nothing.
pub fn find_no_op_writer(log: &DataLog) -> Option<&str> {
    let was_read_since = |write: &&Write| {
        let acknowledged = write.acknowledged;
        acknowledged.is_some_and(|at| log.last_read(&write.node, at).is_some())
    };
    let strays: Vec<&Write> = log
        .writes_with_fate(WriteOutcome::Stray)
        .filter(was_read_since)
        .collect();
    let was_stored = |write: &&Write| log.reads.iter().any(|read| read.has(write.value));
    if strays.iter().any(was_stored) {
        return None;
    }
    strays
        .iter()
        .map(|write| write.node.as_str())
        .find(|node| log.last_error(node, DataOperation::Write).is_none())
}

#[cfg(test)]
mod tests {
    use ocfkit_ocf::Action;

    use super::*;

    /// Logs events such as `start:a`, `write:a` and `read:b=1,2`, a second apart, after `a` was
    /// promoted beside `b` and `c`.
    fn log_from(words: &str) -> DataLog {
        let mut log = DataLog::new(true);
        let words = format!("start:a start:b start:c promote:a {words}");
        for (time, word) in words.split(' ').enumerate() {
            let time = time as f64;
            let (verb, rest) = word.split_once(':').unwrap();
            let (node, values) = rest.split_once('=').unwrap_or((rest, ""));
            match verb {
                "write" => {
                    let value = log.begin_write(time, node);
                    log.acknowledge(time + 0.1, value);
                }
                "read" => {
                    log.record_read(time, node, values.split(',').flat_map(str::parse).collect())
                }
                "off" => log.power_lost(time, node),
                action => {
                    log.call_began(time, node, &Action::from_name(action));
                    log.call_ended(time + 0.5, node, &Action::from_name(action), true);
                }
            }
        }
        log
    }

    /// As at the end of a story, whose last write is the primary's.
    fn verdict(words: &str, replicas: &[&str], is_planned: bool) -> String {
        let log = log_from(words);
        let last = log.writes.last().unwrap();
        let replicas: Vec<String> = replicas.iter().map(|node| node.to_string()).collect();
        let mut violations = Vec::new();
        violations.extend(check_single_writer(&log, 0.0..f64::INFINITY));
        match compare_copies(&log, last.began, &last.node, &replicas) {
            Ok(lost) => violations.extend(explain_losses(&log, &lost, is_planned)),
            Err(violation) => violations.push(violation),
        }
        let lines: Vec<String> = violations
            .iter()
            .map(|violation| format!("{}: {}", violation.rule.name, violation.message))
            .collect();
        lines.join("; ")
    }

    #[test]
    fn a_sound_history_breaks_nothing() {
        assert_eq!(
            verdict(
                "write:a demote:a promote:b write:b read:b=1,2,77 read:a=2,1,1",
                &["a"],
                true
            ),
            ""
        );
    }

    #[test]
    fn each_loss_gets_its_cause() {
        let cases = [
            (
                "write:a off:a promote:b write:b read:b=2",
                false,
                "no-write-lost: b was promoted without 1 acknowledged write (1) of a",
            ),
            (
                "write:a demote:a promote:b write:b read:b=2",
                true,
                "planned-changes-lose-nothing: nothing failed, but b",
            ),
            (
                "write:a read:c=1 off:a promote:b write:b read:b=2",
                false,
                "freshest-promoted: b was promoted without 1 acknowledged write (1) that c held",
            ),
            (
                "write:a read:c=1 off:c off:a promote:b write:b read:b=2",
                false,
                "no-write-lost",
            ),
            (
                "write:a read:a=1 stop:a start:a promote:b write:b read:b=2",
                false,
                "no-write-lost",
            ),
            (
                "write:a read:b=1 stop:a start:a promote:a write:a read:a=2",
                false,
                "stale-never-overwrites: a started without 1 acknowledged write (1) that b held",
            ),
            (
                "stop:c write:a stop:a stop:b start:c promote:c write:c read:c=2",
                true,
                "stale-never-overwrites: c started without",
            ),
            (
                "write:a stop:a stop:b stop:c start:a promote:a write:a read:a=2",
                true,
                "planned-changes-lose-nothing",
            ),
            (
                "write:a read:a=1 write:a read:a=2",
                true,
                "stale-never-overwrites: the primary had",
            ),
            (
                "write:a read:b=1 off:a promote:b write:b read:b=2",
                false,
                "stale-never-overwrites: the primary had",
            ),
        ];
        for (words, is_planned, expected) in cases {
            let verdict = verdict(words, &[], is_planned);
            assert!(
                verdict.starts_with(expected) && !verdict.contains("; "),
                "{words}: {verdict}"
            );
        }
    }

    #[test]
    fn copies_must_follow_and_agree() {
        assert!(
            verdict("write:a read:a=1 read:b=", &["b"], true)
                .starts_with("replicas-follow: b does not show")
        );
        assert!(verdict("read:b=1 write:a read:a=1", &["b"], true).starts_with("replicas-follow"));
        assert!(
            verdict("write:a read:a=", &[], true)
                .starts_with("promoted-takes-writes: a acknowledged the value 1")
        );
        let diverged = verdict(
            "write:a off:a promote:b write:b write:b read:b=2,3 read:c=1,3",
            &["c"],
            false,
        );
        assert_eq!(
            diverged,
            "replicas-converge: c follows b, but keeps 1 value (1) that b lacks, and lacks 1 value (2) that b has"
        );
    }

    #[test]
    fn a_write_out_of_turn_is_stray_unless_nothing_is_ever_stored() {
        let words = "demote:a promote:b write:a read:a=1 write:b read:b=2";
        assert_eq!(
            verdict(words, &[], true),
            "one-writer: a acknowledged 1 write (1) from 6.0s on, while b was promoted"
        );
        assert_eq!(find_no_op_writer(&log_from(words)), None);
        assert_eq!(find_no_op_writer(&log_from("write:b read:b=")), Some("b"));
    }
}
