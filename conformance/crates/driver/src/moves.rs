//! The words of `ocfkit run`: everything that can be done to a resource, one step at a time.

use std::fmt;

use anyhow::{Result, bail, ensure};
use ocfkit_ocf::{Action, Fault, Op};
use ocfkit_sandbox::DiskFault;
use ocfkit_source::text::suggestion;

use crate::{CommandFault, Sabotage};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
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
    Action(Action),
    Fault(Fault),
    /// A fault of a scratch disk, counted from 1.
    Disk(usize, DiskFault),
    Set(String, String),
    Unset(String),
    /// A shell command that changes the world around the agent. What it makes is not the agent's.
    Shell(String),
    /// It lasts for the next move.
    Sabotage(Sabotage),
}

impl From<Op> for Step {
    fn from(op: Op) -> Self {
        Self::Ops(vec![op])
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        match action {
            _ if let Some(op) = action.op() => op.into(),
            Action::Probe => Self::Probe,
            Action::Monitor => Self::Monitor(None),
            Action::ValidateAll => Self::Validate(None),
            Action::Notify => Self::Notify {
                post: false,
                op: Op::Start,
            },
            other => Self::Action(other),
        }
    }
}

impl Step {
    /// The action at its centre.
    pub fn action(&self) -> Option<&Action> {
        match self {
            Self::Ops(ops) => Some(ops[0].action()),
            Self::Probe => Some(&Action::Probe),
            Self::Monitor(_) => Some(&Action::Monitor),
            Self::Validate(_) => Some(&Action::ValidateAll),
            Self::Notify { .. } => Some(&Action::Notify),
            Self::Action(action) => Some(action),
            Self::Fault(_)
            | Self::Disk(..)
            | Self::Set(..)
            | Self::Unset(_)
            | Self::Shell(_)
            | Self::Sabotage(_) => None,
        }
    }

    /// The parameter that it sets, with the value.
    pub fn assignment(&self) -> Option<(String, String)> {
        match self {
            Self::Set(name, value) => Some((name.clone(), value.clone())),
            _ => None,
        }
    }

    /// Whether only a promotable clone meets it.
    pub fn needs_roles(&self) -> bool {
        match self {
            Self::Ops(ops) => ops.iter().any(|op| op.action().changes_role()),
            Self::Notify { op, .. } => op.action().changes_role(),
            _ => false,
        }
    }
}

impl From<Fault> for Step {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl std::str::FromStr for Step {
    type Err = anyhow::Error;

    fn from_str(word: &str) -> Result<Self> {
        let op = |name: &str| Action::named(name).op();
        if let Some(ops) = word.split('+').map(op).collect::<Option<Vec<Op>>>() {
            ensure!(
                ops.is_sorted_by(|a, b| a < b),
                "one transition runs demote, stop, start and promote in that order"
            );
            return Ok(Self::Ops(ops));
        }
        let (head, detail) = word
            .split_once(':')
            .map_or((word, None), |(head, detail)| (head, Some(detail)));
        let level = || {
            detail
                .map(str::parse)
                .transpose()
                .map_err(|_| anyhow::anyhow!("the level in {word} must be a number"))
        };
        Ok(match (head, detail) {
            ("probe", None) => Self::Probe,
            ("monitor", _) => Self::Monitor(level()?),
            ("validate-all", _) => Self::Validate(level()?),
            ("notify", _) => {
                match detail
                    .and_then(|detail| detail.split_once('-'))
                    .map(|(phase, name)| (phase, op(name)))
                {
                    Some((phase @ ("pre" | "post"), Some(op))) => Self::Notify {
                        post: phase == "post",
                        op,
                    },
                    _ => bail!(
                        "say which notification, as in notify:pre-start or notify:post-promote"
                    ),
                }
            }
            ("fault", Some(name)) if let Some(rest) = name.strip_prefix("disk") => {
                let (number, how) = rest.split_once('-').unwrap_or_default();
                match (
                    number.parse(),
                    DiskFault::ALL.into_iter().find(|fault| fault.word() == how),
                ) {
                    (Ok(number @ 1..), Some(fault)) => Self::Disk(number, fault),
                    _ => {
                        bail!(
                            "there is no fault {name:?}; a disk has disk1-absent, disk1-read-only and disk1-failing"
                        )
                    }
                }
            }
            ("fault", Some(name)) => match Fault::named(name) {
                Some(fault) => Self::Fault(fault),
                None => bail!(
                    "there is no fault {name:?}{}",
                    suggestion(name, Fault::NAMES.map(|(name, _)| name))
                ),
            },
            ("set", Some(pair)) => match pair.split_once('=') {
                Some((name, value)) => Self::Set(name.into(), value.into()),
                None => bail!("write set:NAME=VALUE"),
            },
            ("unset", Some(name)) => Self::Unset(name.into()),
            ("sh", Some(command)) => Self::Shell(command.into()),
            (_, Some(command))
                if let Some(mishap) =
                    CommandFault::ALL.into_iter().find(|it| it.word() == head) =>
            {
                let mut words = command.split_whitespace().map(String::from);
                let Some(program) = words.next() else {
                    bail!("say which command, as in {head}:mount")
                };
                Self::Sabotage(Sabotage {
                    mishap,
                    program,
                    words: words.collect(),
                })
            }
            _ if word.contains('=') => bail!("a parameter is given as -o {word}"),
            _ => Self::Action(Action::named(word)),
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level =
            |level: &Option<u32>| level.map(|level| format!(":{level}")).unwrap_or_default();
        match self {
            Self::Ops(ops) => {
                f.write_str(&ops.iter().map(Op::to_string).collect::<Vec<_>>().join("+"))
            }
            Self::Probe => f.write_str("probe"),
            Self::Monitor(depth) => write!(f, "monitor{}", level(depth)),
            Self::Validate(depth) => write!(f, "validate-all{}", level(depth)),
            Self::Notify { post, op } => {
                write!(f, "notify:{}-{op}", if *post { "post" } else { "pre" })
            }
            Self::Action(action) => action.fmt(f),
            Self::Fault(fault) => write!(f, "fault:{}", fault.name()),
            Self::Disk(number, fault) => write!(f, "fault:disk{number}-{}", fault.word()),
            Self::Set(name, value) => write!(f, "set:{name}={value}"),
            Self::Unset(name) => write!(f, "unset:{name}"),
            Self::Shell(command) => write!(f, "sh:{command}"),
            Self::Sabotage(sabotage) => {
                write!(f, "{}:{}", sabotage.mishap.word(), sabotage.command())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_reads_back() {
        let faults = Fault::NAMES
            .map(|(_, fault)| format!("fault:{}", fault.name()))
            .join(" ");
        for word in
            format!("demote+stop probe monitor:10 validate-all notify:post-stop reload set:a=b:c=d unset:a sh:a=b fail:ip fault:disk2-read-only {faults}")
                .split(' ')
        {
            assert_eq!(word.parse::<Step>().unwrap().to_string(), word);
        }
        assert!(
            [
                "stop+demote",
                "notify",
                "monitor:x",
                "fault:x",
                "fault:disk0-absent",
                "fault:disk1",
                "a=b",
                "hang:"
            ]
            .iter()
            .all(|word| word.parse::<Step>().is_err())
        );
    }
}
