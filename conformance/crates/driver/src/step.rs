//! The steps of `ocfkit run`: everything that can be done to a resource.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use ocfkit_ocf::{Action, Fault, Op};
use ocfkit_sandbox::DiskFault;
use ocfkit_source::text::suggestion;

use crate::sabotage::{CommandFault, Sabotage};
use crate::transition::NotifyPhase;

/// One thing to do to a resource. As text, it is one argument of `ocfkit run`.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Runs the first operation, with the rest announced in the notify lists.
    Ops(Vec<Op>),
    Probe,
    /// A monitor, perhaps at a given depth.
    Monitor(Option<u32>),
    /// A validate-all, perhaps at a given check level.
    Validate(Option<u32>),
    /// A notification about the peer's instance.
    Notify {
        phase: NotifyPhase,
        op: Op,
    },
    /// Any other action.
    Action(Action),
    Fault(Fault),
    /// A fault of a scratch disk, counted from 1.
    Disk {
        number: usize,
        fault: DiskFault,
    },
    /// Gives a parameter a value.
    Set {
        name: String,
        value: String,
    },
    /// Leaves a parameter out.
    Unset(String),
    /// Turns to the resource of this name. A new one is stopped, and begins with the same parameters.
    Resource(String),
    /// Makes the resource an instance of a clone.
    Clone(CloneKind),
    /// A shell command that changes the world around the agent. What it makes is not the agent's.
    Shell(String),
    /// Makes a command go wrong during the next step.
    Sabotage(Sabotage),
}

/// What a clone's meta-attribute `globally-unique` says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CloneKind {
    Anonymous,
    /// Each instance has its number in its name.
    Unique,
}

impl CloneKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Anonymous => "anonymous",
            Self::Unique => "unique",
        }
    }
}

impl Step {
    /// The action that it calls, apart from notifications around it.
    pub fn action(&self) -> Option<&Action> {
        match self {
            Self::Ops(ops) => Some(ops[0].action()),
            Self::Probe => Some(&Action::Probe),
            Self::Monitor(_) => Some(&Action::Monitor),
            Self::Validate(_) => Some(&Action::ValidateAll),
            Self::Notify { .. } => Some(&Action::Notify),
            Self::Action(action) => Some(action),
            Self::Fault(_)
            | Self::Disk { .. }
            | Self::Set { .. }
            | Self::Unset(_)
            | Self::Resource(_)
            | Self::Clone(_)
            | Self::Shell(_)
            | Self::Sabotage(_) => None,
        }
    }

    /// The parameter that it sets, with the value.
    pub fn assignment(&self) -> Option<(String, String)> {
        match self {
            Self::Set { name, value } => Some((name.clone(), value.clone())),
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

    /// The step without values and commands, which may hold secrets.
    pub(crate) fn log_label(&self) -> String {
        match self {
            Self::Set { name, .. } => format!("set:{name}"),
            Self::Shell(_) => "sh".into(),
            Self::Sabotage(sabotage) => sabotage.fault.name().into(),
            Self::Ops(_)
            | Self::Probe
            | Self::Monitor(_)
            | Self::Validate(_)
            | Self::Notify { .. }
            | Self::Action(_)
            | Self::Fault(_)
            | Self::Disk { .. }
            | Self::Resource(_)
            | Self::Clone(_)
            | Self::Unset(_) => self.to_string(),
        }
    }
}

impl From<Op> for Step {
    fn from(op: Op) -> Self {
        Self::Ops(vec![op])
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        if let Some(op) = action.op() {
            return op.into();
        }
        match action {
            Action::Probe => Self::Probe,
            Action::Monitor => Self::Monitor(None),
            Action::ValidateAll => Self::Validate(None),
            Action::Notify => Self::Notify {
                phase: NotifyPhase::Pre,
                op: Op::Start,
            },
            other => Self::Action(other),
        }
    }
}

impl From<Fault> for Step {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl FromStr for Step {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let ops: Option<Vec<Op>> = text.split('+').map(parse_op).collect();
        if let Some(ops) = ops {
            ensure!(
                ops.is_sorted_by(|earlier, later| earlier < later),
                "one transition runs demote, stop, start and promote in that order"
            );
            return Ok(Self::Ops(ops));
        }
        let (keyword, detail) = match text.split_once(':') {
            Some((keyword, detail)) => (keyword, Some(detail)),
            None => (text, None),
        };
        let command_fault = CommandFault::ALL
            .into_iter()
            .find(|fault| fault.name() == keyword);
        if let (Some(fault), Some(command)) = (command_fault, detail) {
            return parse_sabotage(fault, command);
        }
        match (keyword, detail) {
            ("probe", None) => Ok(Self::Probe),
            ("monitor", _) => parse_level(detail, text).map(Self::Monitor),
            ("validate-all", _) => parse_level(detail, text).map(Self::Validate),
            ("notify", _) => parse_notification(detail.unwrap_or_default()),
            ("fault", Some(name)) => parse_fault(name),
            ("set", Some(assignment)) => match assignment.split_once('=') {
                Some((name, value)) => Ok(Self::Set {
                    name: name.into(),
                    value: value.into(),
                }),
                None => bail!("write set:NAME=VALUE"),
            },
            ("unset", Some(name)) => Ok(Self::Unset(name.into())),
            ("resource", Some(name)) if !name.is_empty() => Ok(Self::Resource(name.into())),
            ("clone", Some("anonymous")) => Ok(Self::Clone(CloneKind::Anonymous)),
            ("clone", Some("unique")) => Ok(Self::Clone(CloneKind::Unique)),
            ("clone", Some(_)) => bail!("write clone:anonymous or clone:unique"),
            ("sh", Some(command)) => Ok(Self::Shell(command.into())),
            _ if text.contains('=') => bail!("a parameter is given as -o {text}"),
            _ => Ok(Self::Action(Action::from_name(text))),
        }
    }
}

fn parse_op(name: &str) -> Option<Op> {
    Action::from_name(name).op()
}

fn parse_level(level: Option<&str>, step: &str) -> Result<Option<u32>> {
    level
        .map(str::parse)
        .transpose()
        .map_err(|_| anyhow!("the level in {step} must be a number"))
}

/// Reads text such as `pre-start`.
fn parse_notification(text: &str) -> Result<Step> {
    let (phase, op_name) = text.split_once('-').unwrap_or_default();
    match (phase, parse_op(op_name)) {
        ("pre", Some(op)) => Ok(Step::Notify {
            phase: NotifyPhase::Pre,
            op,
        }),
        ("post", Some(op)) => Ok(Step::Notify {
            phase: NotifyPhase::Post,
            op,
        }),
        _ => bail!("say which notification, as in notify:pre-start or notify:post-promote"),
    }
}

fn parse_fault(name: &str) -> Result<Step> {
    if let Some(rest) = name.strip_prefix("disk") {
        let (number, fault_name) = rest.split_once('-').unwrap_or_default();
        let fault = DiskFault::ALL
            .into_iter()
            .find(|fault| fault.id_word() == fault_name);
        let (Ok(number @ 1..), Some(fault)) = (number.parse(), fault) else {
            bail!(
                "there is no fault {name:?}; a disk has disk1-absent, disk1-read-only and disk1-failing"
            );
        };
        return Ok(Step::Disk { number, fault });
    }
    let Some(fault) = Fault::from_name(name) else {
        let hint = suggestion(name, Fault::NAMES.map(|(name, _)| name));
        bail!("there is no fault {name:?}{hint}");
    };
    Ok(Step::Fault(fault))
}

fn parse_sabotage(fault: CommandFault, command: &str) -> Result<Step> {
    let mut words = command.split_whitespace().map(String::from);
    let Some(program) = words.next() else {
        bail!("say which command, as in {}:mount", fault.name());
    };
    Ok(Step::Sabotage(Sabotage {
        fault,
        program,
        arguments: words.collect(),
    }))
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ops(ops) => {
                let names: Vec<String> = ops.iter().map(Op::to_string).collect();
                f.write_str(&names.join("+"))
            }
            Self::Probe => f.write_str("probe"),
            Self::Monitor(None) => f.write_str("monitor"),
            Self::Monitor(Some(depth)) => write!(f, "monitor:{depth}"),
            Self::Validate(None) => f.write_str("validate-all"),
            Self::Validate(Some(level)) => write!(f, "validate-all:{level}"),
            Self::Notify { phase, op } => {
                write!(f, "notify:{phase}-{op}")
            }
            Self::Action(action) => action.fmt(f),
            Self::Fault(fault) => write!(f, "fault:{}", fault.name()),
            Self::Disk { number, fault } => write!(f, "fault:disk{number}-{}", fault.id_word()),
            Self::Set { name, value } => write!(f, "set:{name}={value}"),
            Self::Unset(name) => write!(f, "unset:{name}"),
            Self::Resource(name) => write!(f, "resource:{name}"),
            Self::Clone(kind) => write!(f, "clone:{}", kind.name()),
            Self::Shell(command) => write!(f, "sh:{command}"),
            Self::Sabotage(sabotage) => {
                write!(f, "{}:{}", sabotage.fault.name(), sabotage.command())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Step {
        text.parse().unwrap()
    }

    #[test]
    fn every_step_reads_back() {
        let steps = [
            "demote+stop",
            "probe",
            "monitor:10",
            "validate-all",
            "notify:post-stop",
            "reload",
            "set:a=b:c=d",
            "unset:a",
            "sh:a=b",
            "fail:ip",
            "slow:nginx -c",
            "resource:other",
            "clone:unique",
            "fault:disk2-read-only",
        ];
        for text in steps {
            assert_eq!(parse(text).to_string(), text);
        }
        for (_, fault) in Fault::NAMES {
            let text = format!("fault:{}", fault.name());
            assert_eq!(parse(&text).to_string(), text);
        }
    }

    #[test]
    fn malformed_steps_are_refused() {
        let malformed = [
            "stop+demote",
            "notify",
            "monitor:x",
            "fault:x",
            "fault:disk0-absent",
            "fault:disk1",
            "a=b",
            "hang:",
            "clone:many",
        ];
        for text in malformed {
            assert!(text.parse::<Step>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_debug_log_gets_no_value_or_command() {
        assert_eq!(parse("set:password=secret").log_label(), "set:password");
        assert_eq!(parse("sh:echo secret").log_label(), "sh");
        assert_eq!(parse("fail:login secret").log_label(), "fail");
    }
}
