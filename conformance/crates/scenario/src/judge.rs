//! Judges a ledger. All here is pure.

use std::collections::BTreeMap;

use ocfkit_cluster::Errand;
use ocfkit_findings::RuleInfo;
use ocfkit_findings::history::Fate;
use ocfkit_source::text::{count, list};

use crate::data_rules::{
    CONVERGE, FOLLOW, FRESHEST, NO_LOSS, NO_OVERWRITE, ONE_WRITER, PLANNED, TAKES_WRITES,
};
use crate::ledger::{Ledger, Read, Span, Write};

pub struct Breach {
    pub rule: &'static RuleInfo,
    pub message: String,
}

fn some_values(noun: &str, values: &[u32]) -> String {
    match values {
        [first, .., last] => format!("{} (between {first} and {last})", count(values.len(), noun)),
        _ => format!("{} ({})", count(values.len(), noun), list(values)),
    }
}

fn complaint(ledger: &Ledger, node: &str, errand: Errand) -> String {
    let flag = if errand == Errand::Write {
        "--write"
    } else {
        "--read"
    };
    let why = ledger.complaints.get(&(node.into(), errand));
    why.map(|why| format!(": the {flag} command {why}"))
        .unwrap_or_default()
}

/// Whether all copies agree up to a write that began after `since`. If so, returns the writes that are newly missing.
pub fn agreement(
    ledger: &Ledger,
    since: f64,
    primary: &str,
    replicas: &[String],
) -> Result<Vec<u32>, Breach> {
    let breach = |rule: &'static RuleInfo, message: String| Breach { rule, message };
    let is_new = |write: &&Write| write.node == primary && write.began >= since;
    let mark = ledger
        .writes
        .iter()
        .filter(is_new)
        .find_map(|write| Some((write.value, write.acknowledged?)));
    let refusal = || {
        format!(
            "{primary} takes no writes{}",
            complaint(ledger, primary, Errand::Write)
        )
    };
    let (mark, marked_at) = mark.ok_or_else(|| breach(&TAKES_WRITES, refusal()))?;
    let showing = |node: &str| {
        ledger
            .last_read(node, marked_at)
            .filter(|read| read.has(mark))
    };
    let lack = |node: &str| complaint(ledger, node, Errand::Read);
    let hidden = || {
        format!(
            "{primary} acknowledged the value {mark}, and does not show it{}",
            lack(primary)
        )
    };
    let truth = showing(primary).ok_or_else(|| breach(&TAKES_WRITES, hidden()))?;
    let only_in = |one: &Read, other: &Read| -> Vec<u32> {
        one.values
            .iter()
            .copied()
            .filter(|value| *value <= mark && !other.has(*value))
            .collect()
    };
    for replica in replicas {
        let deaf = || {
            format!(
                "{replica} does not show what the primary {primary} now writes{}",
                lack(replica)
            )
        };
        let copy = showing(replica).ok_or_else(|| breach(&FOLLOW, deaf()))?;
        let extra = only_in(copy, truth);
        let missing = only_in(truth, copy);
        let extra = (!extra.is_empty()).then(|| {
            format!(
                "keeps {} that {primary} lacks",
                some_values("value", &extra)
            )
        });
        let missing = (!missing.is_empty()).then(|| {
            format!(
                "lacks {} that {primary} has",
                some_values("value", &missing)
            )
        });
        if extra.is_some() || missing.is_some() {
            let differences = Vec::from_iter(extra.into_iter().chain(missing)).join(", and ");
            return Err(breach(
                &CONVERGE,
                format!("{replica} follows {primary}, but {differences}"),
            ));
        }
    }
    let owed = ledger
        .with_fate(Fate::Acknowledged)
        .map(|write| write.value);
    Ok(owed
        .filter(|value| *value <= mark && !truth.has(*value))
        .collect())
}

/// Why a write was lost.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cause<'a> {
    /// No promotion came between, or each promoted instance had it.
    Vanished,
    Stale {
        heir: &'a str,
        holder: Option<&'a str>,
    },
    Lagging {
        heir: &'a str,
        holder: &'a str,
    },
    Unreplicated {
        writer: &'a str,
        heir: &'a str,
    },
}

fn cause<'a>(ledger: &'a Ledger, write: &'a Write, is_planned: bool) -> Cause<'a> {
    let shown = |span: &Span| {
        ledger
            .reads
            .iter()
            .any(|it| span.holds(&it.node, it.began) && it.has(write.value))
    };
    let mut later = ledger
        .reigns
        .iter()
        .filter(|reign| reign.took_effect && reign.from > write.began);
    let Some(reign) = later.find(|reign| !shown(reign)) else {
        return Cause::Vanished;
    };
    let heir = reign.node.as_str();
    let running = || {
        ledger
            .lives
            .iter()
            .filter(|life| life.holds(&life.node, reign.from))
    };
    let holder = running()
        .find(|life| shown(life))
        .map(|life| life.node.as_str());
    let was_away = running().any(|life| life.node == heir && life.from > write.began);
    match holder {
        Some(holder) if holder == heir => Cause::Vanished,
        Some(holder) if !was_away => Cause::Lagging { heir, holder },
        Some(_) => Cause::Stale { heir, holder },
        None if is_planned && was_away && heir != write.node => Cause::Stale { heir, holder },
        None => Cause::Unreplicated {
            writer: &write.node,
            heir,
        },
    }
}

/// Explains lost writes. What asynchronous replication allows goes under `no-write-lost`.
pub fn losses(ledger: &Ledger, lost: &[u32], is_planned: bool) -> Vec<Breach> {
    let mut by_cause: BTreeMap<Cause, Vec<u32>> = BTreeMap::new();
    for &value in lost {
        by_cause
            .entry(cause(
                ledger,
                &ledger.writes[value as usize - 1],
                is_planned,
            ))
            .or_default()
            .push(value);
    }
    let became = if ledger.has_roles {
        "was promoted"
    } else {
        "started"
    };
    let whose = |writer: &str, heir: &str| {
        if writer == heir {
            "its own".to_owned()
        } else {
            writer.to_owned()
        }
    };
    let explain = |(cause, values): (Cause, Vec<u32>)| {
        let writes = some_values("acknowledged write", &values);
        let (rule, message) = match cause {
            Cause::Vanished => (
                &NO_OVERWRITE,
                format!("the primary had {writes}, and then lost that data"),
            ),
            Cause::Stale { heir, holder } => {
                let which = holder.map_or("made while it was down".into(), |holder| {
                    format!("that {holder} held")
                });
                (
                    &NO_OVERWRITE,
                    format!(
                        "{heir} started without {writes} {which}, was promoted, and overwrote the others"
                    ),
                )
            }
            Cause::Lagging { heir, holder } => (
                &FRESHEST,
                format!("{heir} was promoted without {writes} that {holder} held at that moment"),
            ),
            Cause::Unreplicated { writer, heir } if is_planned => (
                &PLANNED,
                format!(
                    "nothing failed, but {heir} {became} without {writes} of {}",
                    whose(writer, heir)
                ),
            ),
            Cause::Unreplicated { writer, heir } => (
                &NO_LOSS,
                format!(
                    "{heir} {became} without {writes} of {} that no running copy held",
                    whose(writer, heir)
                ),
            ),
        };
        Breach { rule, message }
    };
    by_cause.into_iter().map(explain).collect()
}

/// The writes from `from` up to `to` that an instance took out of turn.
pub fn strays(ledger: &Ledger, from: f64, to: f64) -> Option<Breach> {
    let strays = Vec::from_iter(
        ledger
            .with_fate(Fate::Stray)
            .filter(|write| (from..to).contains(&write.began)),
    );
    let first = strays.first()?;
    let own = Vec::from_iter(
        strays
            .iter()
            .filter(|write| write.node == first.node)
            .map(|write| write.value),
    );
    let rival = ledger
        .reigns
        .iter()
        .find(|reign| reign.holds(&reign.node, first.began));
    let role = if ledger.has_roles {
        "promoted"
    } else {
        "started"
    };
    let meanwhile = rival.map_or(format!("it was not {role}"), |reign| {
        format!("{} was {role}", reign.node)
    });
    let message = format!(
        "{} acknowledged {} from {:.1}s on, while {meanwhile}",
        first.node,
        some_values("write", &own),
        first.began
    );
    Some(Breach {
        rule: &ONE_WRITER,
        message,
    })
}

/// A node on which the write command succeeds every time and stores nothing, so that its success means nothing.
pub fn hollow_writer(ledger: &Ledger) -> Option<&str> {
    let is_stored = |write: &Write| ledger.reads.iter().any(|read| read.has(write.value));
    let was_read_since = |write: &&Write| {
        write
            .acknowledged
            .is_some_and(|at| ledger.last_read(&write.node, at).is_some())
    };
    let strays = Vec::from_iter(ledger.with_fate(Fate::Stray).filter(was_read_since));
    let always_succeeds = |write: &&&Write| {
        !ledger
            .complaints
            .contains_key(&(write.node.clone(), Errand::Write))
    };
    let hollow = strays
        .iter()
        .find(always_succeeds)
        .filter(|_| !strays.iter().any(|write| is_stored(write)));
    hollow.map(|write| write.node.as_str())
}

#[cfg(test)]
mod tests {
    use ocfkit_ocf::Action;

    use super::*;

    /// Plays words such as `start:a`, `write:a` and `read:b=1,2`, a second apart, after `a` was promoted beside `b` and `c`.
    fn ledger(words: &str) -> Ledger {
        let mut ledger = Ledger {
            has_roles: true,
            ..Ledger::default()
        };
        for (time, word) in format!("start:a start:b start:c promote:a {words}")
            .split(' ')
            .enumerate()
        {
            let time = time as f64;
            let (verb, rest) = word.split_once(':').unwrap();
            let (node, values) = rest.split_once('=').unwrap_or((rest, ""));
            match verb {
                "write" => {
                    let value = ledger.begin_write(time, node);
                    ledger.acknowledge(time + 0.1, value);
                }
                "read" => {
                    ledger.note_read(time, node, values.split(',').flat_map(str::parse).collect())
                }
                "off" => ledger.power_lost(time, node),
                action => {
                    ledger.call_began(time, node, &Action::named(action));
                    ledger.call_ended(time + 0.5, node, &Action::named(action), true);
                }
            }
        }
        ledger
    }

    /// As at the end of a story, whose last write is the primary's.
    fn verdict(words: &str, replicas: &[&str], is_planned: bool) -> String {
        let ledger = ledger(words);
        let last = ledger.writes.last().unwrap();
        let replicas = Vec::from_iter(replicas.iter().map(|it| it.to_string()));
        let breaches = match agreement(&ledger, last.began, &last.node, &replicas) {
            Ok(lost) => losses(&ledger, &lost, is_planned),
            Err(breach) => vec![breach],
        };
        let all = strays(&ledger, 0.0, f64::INFINITY)
            .into_iter()
            .chain(breaches);
        Vec::from_iter(all.map(|it| format!("{}: {}", it.rule.name, it.message))).join("; ")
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
        assert_eq!(hollow_writer(&ledger(words)), None);
        assert_eq!(hollow_writer(&ledger("write:b read:b=")), Some("b"));
    }
}
