//! Settings from flags, and back into flags.

use std::fmt::{self, Display};

use clap::{Arg, ArgAction, ArgMatches, Command};
use ocfkit_ocf::secrets::MASK;
use ocfkit_ocf::{Action, duration, is_secret_name};
use ocfkit_source::text::{quote, suggestion};
use ocfkit_source::toml_file::parse_duration;

use crate::definition::{DEFINITIONS, Definition, Field, Settings};

/// Arguments come in the order of the definitions, except that these flags end a command.
const LAST_FLAGS: [&str; 8] = [
    "pacemaker",
    "plain",
    "no-sandbox",
    "no-lines",
    "no-loss",
    "disk",
    "vm",
    "systemd",
];

/// Flatten this into a command to give it a flag for each setting. A flag's id is its long name.
pub struct SettingFlags(pub Settings);

impl clap::Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(DEFINITIONS.iter().map(clap_arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(Settings::default());
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for Definition { flag, field, .. } in DEFINITIONS {
            if let Field::Switch(switch) = field {
                *switch(&mut self.0) |= matches.get_flag(flag);
                continue;
            }
            for value in matches.get_many::<String>(flag).into_iter().flatten() {
                store(*field, &mut self.0, value)
                    .map_err(|why| clap::Error::raw(clap::error::ErrorKind::InvalidValue, why))?;
            }
        }
        Ok(())
    }
}

fn clap_arg(definition: &Definition) -> Arg {
    let field = definition.field;
    let arg = Arg::new(definition.flag)
        .long(definition.flag)
        .short(definition.short)
        .help(definition.help);
    let action = match field {
        Field::Switch(_) => return arg.action(ArgAction::SetTrue),
        Field::Value(_) | Field::Time(_) => ArgAction::Set,
        Field::List(_) | Field::Pairs(_) | Field::Timeouts(_) | Field::Disks(_) => {
            ArgAction::Append
        }
    };
    // Trying the value while clap parses lets clap name the flag in the error.
    let validate =
        move |value: &str| store(field, &mut Settings::default(), value).map(|()| value.to_owned());
    arg.action(action)
        .value_name(definition.value_name)
        .value_parser(validate)
}

/// Parses one value of a flag into its field.
fn store(field: Field, settings: &mut Settings, value: &str) -> Result<(), String> {
    match field {
        Field::Switch(_) => return Err("it takes no value".into()),
        Field::Value(single) => single(settings).parse(value)?,
        Field::Time(duration) => *duration(settings) = Some(parse_duration(value)?),
        Field::List(list) => list(settings).push(value.into()),
        Field::Pairs(pairs) => {
            let (name, value) = parse_pair(value)?;
            pairs(settings).insert(name, value);
        }
        Field::Timeouts(timeouts) => {
            let (action, duration) = value.split_once('=').unwrap_or(("", value));
            let action = (!action.is_empty()).then(|| Action::from_word(action));
            timeouts(settings).insert(action, parse_duration(duration)?);
        }
        Field::Disks(disks) => disks(settings).push(value.parse()?),
    }
    Ok(())
}

/// Parses `NAME=VALUE`.
pub fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write it as NAME=VALUE"),
    }
}

/// One use of a flag, which is displayed as a shell would read it.
pub struct Argument {
    /// The long name, without the dashes.
    pub flag: &'static str,
    /// The `NAME` of `NAME=VALUE`.
    pub name: Option<String>,
    /// `None` for a switch.
    pub value: Option<String>,
}

impl Argument {
    fn switch(flag: &'static str) -> Self {
        Self {
            flag,
            name: None,
            value: None,
        }
    }

    fn with_value(flag: &'static str, value: impl ToString) -> Self {
        Self {
            value: Some(value.to_string()),
            ..Self::switch(flag)
        }
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.flag {
            "option" => f.write_str("-o")?,
            flag => write!(f, "--{flag}")?,
        }
        match (&self.name, &self.value) {
            (Some(name), Some(value)) => write!(f, " {}", quote(&format!("{name}={value}"))),
            (None, Some(value)) => write!(f, " {}", quote(value)),
            (_, None) => Ok(()),
        }
    }
}

/// The uses of its flag that give a setting its present value.
fn arguments_for(definition: &Definition, settings: &mut Settings) -> Vec<Argument> {
    let flag = definition.flag;
    let argument = |value: String| Argument::with_value(flag, value);
    match definition.field {
        Field::Switch(switch) if *switch(settings) => vec![Argument::switch(flag)],
        Field::Switch(_) => Vec::new(),
        Field::Value(value) => value(settings).text().into_iter().map(argument).collect(),
        Field::Time(time) => time(settings)
            .iter()
            .map(|&time| argument(duration::format(time)))
            .collect(),
        Field::List(list) => list(settings).iter().cloned().map(argument).collect(),
        Field::Pairs(pairs) => pairs(settings)
            .iter()
            .map(|(name, value)| Argument {
                name: Some(name.clone()),
                ..argument(if is_secret_name(name) { MASK } else { value }.into())
            })
            .collect(),
        Field::Timeouts(timeouts) => timeouts(settings)
            .iter()
            .map(|(action, &time)| Argument {
                name: action.as_ref().map(Action::to_string),
                ..argument(duration::format(time))
            })
            .collect(),
        Field::Disks(disks) => disks(settings)
            .iter()
            .map(|size| argument(size.to_string()))
            .collect(),
    }
}

impl Settings {
    /// Does what the flag with this long name does. A switch has no value.
    pub fn apply_flag(&mut self, flag: &str, value: Option<&str>) -> Result<(), String> {
        let Some(definition) = DEFINITIONS.iter().find(|known| known.flag == flag) else {
            let hint = suggestion(flag, DEFINITIONS.iter().map(|known| known.flag));
            return Err(format!("there is no setting {flag:?}{hint}"));
        };
        match (definition.field, value) {
            (Field::Switch(switch), None) => *switch(self) = true,
            (_, None) => return Err(format!("--{flag} needs a value")),
            // The value may hold a secret, so the error leaves it out.
            (field, Some(value)) => store(field, self, value)
                .map_err(|why| format!("invalid value for --{flag}: {why}"))?,
        }
        Ok(())
    }

    /// The arguments that give these settings. A value with a name like `password` is masked.
    pub fn arguments(&self) -> Vec<Argument> {
        let mut settings = self.clone();
        let mut arguments: Vec<Argument> = DEFINITIONS
            .iter()
            .flat_map(|definition| arguments_for(definition, &mut settings))
            .collect();
        if let Some(release) = self.pacemaker {
            arguments.push(Argument::with_value("pacemaker", release));
        }
        if self.no_sandbox {
            arguments.push(Argument::switch("no-sandbox"));
        }
        arguments.sort_by_key(|argument| LAST_FLAGS.iter().position(|&last| last == argument.flag));
        arguments
    }
}
