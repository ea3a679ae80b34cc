//! The words of `ocfkit run`: everything that can be done to a resource, one step at a time.

use std::fmt;

use anyhow::{Result, bail, ensure};

use super::Op;
use crate::text::suggestion;

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Runs the first, with the rest announced in the notify lists.
    Ops(Vec<Op>),
    Probe,
    Monitor(Option<u32>),
    Validate(Option<u32>),
    /// A notification about the peer's instance.
    Notify {
        post: bool,
        op: Op,
    },
    Action(String),
    Fault(Fault),
    Set(String, String),
    Unset(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    Freeze,
    Reboot,
    WipeScore,
    BreakTools,
    MendTools,
}

const FAULTS: [(Fault, &str); 6] = [
    (Fault::Crash, "crash"),
    (Fault::Freeze, "freeze"),
    (Fault::Reboot, "reboot"),
    (Fault::WipeScore, "wipe-score"),
    (Fault::BreakTools, "break-tools"),
    (Fault::MendTools, "mend-tools"),
];

impl From<Op> for Move {
    fn from(op: Op) -> Self {
        Self::Ops(vec![op])
    }
}

impl From<Fault> for Move {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl std::str::FromStr for Move {
    type Err = anyhow::Error;

    fn from_str(word: &str) -> Result<Self> {
        let op = |name: &str| Op::ALL.into_iter().find(|op| op.name() == name);
        if let Some(ops) = word.split('+').map(op).collect::<Option<Vec<Op>>>() {
            ensure!(
                ops.is_sorted_by(|a, b| a < b),
                "one transition runs demote, stop, start and promote in that order"
            );
            return Ok(Self::Ops(ops));
        }
        let (head, detail) = word.split_once(':').map_or((word, None), |(head, detail)| (head, Some(detail)));
        let level = || {
            detail
                .map(|level| level.parse().map_err(|_| anyhow::anyhow!("the level in {word} must be a number")))
                .transpose()
        };
        Ok(match (head, detail) {
            ("probe", None) => Self::Probe,
            ("monitor", _) => Self::Monitor(level()?),
            ("validate-all", _) => Self::Validate(level()?),
            ("notify", _) => {
                match detail.and_then(|detail| detail.split_once('-')).map(|(phase, name)| (phase, op(name))) {
                    Some((phase @ ("pre" | "post"), Some(op))) => Self::Notify { post: phase == "post", op },
                    _ => bail!("say which notification, as in notify:pre-start or notify:post-promote"),
                }
            }
            ("fault", Some(name)) => match FAULTS.iter().find(|(_, known)| *known == name) {
                Some(&(fault, _)) => Self::Fault(fault),
                None => bail!("there is no fault {name:?}{}", suggestion(name, FAULTS.map(|(_, name)| name))),
            },
            ("set", Some(pair)) => match pair.split_once('=') {
                Some((name, value)) => Self::Set(name.into(), value.into()),
                None => bail!("write set:NAME=VALUE"),
            },
            ("unset", Some(name)) => Self::Unset(name.into()),
            _ if word.contains('=') => bail!("a parameter is given as -o {word}"),
            _ => Self::Action(word.into()),
        })
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = |level: &Option<u32>| level.map(|level| format!(":{level}")).unwrap_or_default();
        match self {
            Self::Ops(ops) => f.write_str(&ops.iter().map(|op| op.name()).collect::<Vec<_>>().join("+")),
            Self::Probe => f.write_str("probe"),
            Self::Monitor(depth) => write!(f, "monitor{}", level(depth)),
            Self::Validate(depth) => write!(f, "validate-all{}", level(depth)),
            Self::Notify { post, op } => write!(f, "notify:{}-{}", if *post { "post" } else { "pre" }, op.name()),
            Self::Action(name) => f.write_str(name),
            Self::Fault(fault) => write!(f, "fault:{}", FAULTS[*fault as usize].1),
            Self::Set(name, value) => write!(f, "set:{name}={value}"),
            Self::Unset(name) => write!(f, "unset:{name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_reads_back() {
        let faults = FAULTS.map(|(_, name)| format!("fault:{name}")).join(" ");
        for word in
            format!("demote+stop probe monitor:10 validate-all notify:post-stop reload set:a=b:c=d unset:a {faults}")
                .split(' ')
        {
            assert_eq!(word.parse::<Move>().unwrap().to_string(), word);
        }
        assert!(
            ["stop+demote", "notify", "monitor:x", "fault:x", "a=b"].iter().all(|word| word.parse::<Move>().is_err())
        );
    }
}
