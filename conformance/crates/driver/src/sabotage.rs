//! Makes one command go wrong for the length of a step, under whatever name or path it is called.
//!
//! The program is covered with a script whose interpreter is ocfkit itself, as the saboteur. That
//! misbehaves for the chosen calls, and passes the others on to the real program.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use ocfkit_findings::UnjudgedCause;
use ocfkit_mocks::{MockCall, MockSpec, is_url};
use ocfkit_sandbox::{Exec, FileKind};
use ocfkit_source::text::file_name;
use ocfkit_source::toml_file::TomlDuration;
use serde::{Deserialize, Serialize};

use crate::machine::Machine;

/// The program name under which ocfkit stands in for the command.
pub const SABOTEUR: &str = "saboteur";
/// The file that the saboteur writes when it misbehaves.
const TRIGGER_FILE: &str = "struck";
/// Real programs do not fail in no time, and an agent that looks just once must not win by luck.
pub(crate) const TIME_TO_FAIL: Duration = Duration::from_millis(100);
const TIME_TO_HANG: Duration = Duration::from_secs(86_400);

/// No agent can be expected to check whether these fail.
const BASIC_UTILITIES: &str = "\
    [ awk basename cat chgrp chmod chown cmp cp cut date dirname echo egrep expr false fgrep find \
    gawk getent grep head hostname id install ln locale ls mawk mkdir mktemp mv printenv printf ps \
    readlink realpath rm rmdir run-parts sed seq sleep sort stat sync tail tee test touch tr tty true \
    uname uniq wc which whoami";

/// A way in which a command goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum CommandFault {
    Fail,
    Hang,
    Hide,
    Warn,
    /// It runs without privileges, and so fails with its own code and in its own words.
    Deny,
    Slow,
    /// It succeeds and says nothing. A service gives an empty JSON object.
    Mute,
}

impl CommandFault {
    pub const ALL: [Self; 7] = [
        Self::Fail,
        Self::Hang,
        Self::Hide,
        Self::Warn,
        Self::Deny,
        Self::Slow,
        Self::Mute,
    ];

    /// Its name in a step, as in `fail:mount`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Hang => "hang",
            Self::Hide => "hide",
            Self::Warn => "warn",
            Self::Deny => "deny",
            Self::Slow => "slow",
            Self::Mute => "mute",
        }
    }

    /// What the command does, for a sentence.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Fail => "fails",
            Self::Hang => "hangs",
            Self::Hide => "is missing",
            Self::Warn => "prints a warning",
            Self::Deny => "is denied permission",
            Self::Slow => "is slow",
            Self::Mute => "gives an empty answer",
        }
    }
}

/// A command, and how it is to go wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sabotage {
    pub fault: CommandFault,
    /// A path, a name on the search path, or the URL of a mocked service.
    pub program: String,
    /// Only calls that have these among their arguments, in this order, go wrong.
    pub arguments: Vec<String>,
}

/// Whether it is a program such as `cat`, whose failure no agent has to handle.
pub fn is_basic_utility(program: &str) -> bool {
    let name = file_name(program);
    BASIC_UTILITIES.split(' ').any(|utility| utility == name)
}

/// What the covering script tells the saboteur, as JSON on its second line.
#[derive(Serialize, Deserialize)]
pub(crate) struct SaboteurConfig {
    pub sabotage: Sabotage,
    /// Where the program itself is meanwhile.
    pub real_program: PathBuf,
    pub trigger_file: PathBuf,
}

/// A sabotage that is in force.
pub(crate) enum ActiveSabotage {
    Program { path: PathBuf, aside_dir: PathBuf },
    SlowProgram,
    Service,
}

impl Sabotage {
    pub fn targets_basic_utility(&self) -> bool {
        is_basic_utility(&self.program)
    }

    /// The program with its arguments.
    pub fn command(&self) -> String {
        let mut words = vec![self.program.clone()];
        words.extend_from_slice(&self.arguments);
        words.join(" ")
    }

    pub(crate) fn matches_arguments(&self, args: &[String]) -> bool {
        let mut remaining = args.iter();
        self.arguments
            .iter()
            .all(|wanted| remaining.any(|arg| arg == wanted))
    }

    pub(crate) fn apply(&self, machine: &mut Machine) -> Result<ActiveSabotage> {
        if is_url(&self.program) {
            self.apply_to_service(machine)
        } else if self.fault == CommandFault::Slow {
            self.slow_down(machine)
        } else {
            self.apply_to_program(machine)
        }
    }

    /// A stand-in would not do, since an agent may look for the process meanwhile.
    fn slow_down(&self, machine: &mut Machine) -> Result<ActiveSabotage> {
        self.find_program(machine)?;
        machine
            .sandbox
            .slow_down(file_name(&self.program), &self.arguments)
            .map_err(|error| UnjudgedCause::Settings.because(format!("{error:#}")))?;
        machine.disown_files()?;
        Ok(ActiveSabotage::SlowProgram)
    }

    fn apply_to_program(&self, machine: &mut Machine) -> Result<ActiveSabotage> {
        if self.fault == CommandFault::Deny && !machine.facts.can_switch_users {
            bail!(
                UnjudgedCause::Settings
                    .because("without root, no command can be denied permission")
            );
        }
        let path = self.find_program(machine)?;
        let saboteur = helper_path(machine, SABOTEUR);
        let script = helper_path(machine, "stand-in");
        let aside_dir = helper_path(machine, "aside");
        let trigger_file = helper_path(machine, TRIGGER_FILE);

        let sandbox = &mut machine.sandbox;
        let real_program = sandbox.preserve_program(&path, &aside_dir)?;
        sandbox.symlink("ocfkit".as_ref(), &saboteur)?;
        sandbox.write(&trigger_file, "", 0o666)?;
        let config = serde_json::to_string(&SaboteurConfig {
            sabotage: self.clone(),
            real_program,
            trigger_file,
        })?;
        sandbox.write(
            &script,
            format!("#!{}\n{config}", saboteur.display()),
            0o755,
        )?;
        let cover = match self.fault {
            // To a shell's search and to `test -x`, a device is no program.
            CommandFault::Hide => Path::new("/dev/null"),
            _ => &script,
        };
        sandbox.replace_program(&path, cover)?;
        Ok(ActiveSabotage::Program { path, aside_dir })
    }

    fn find_program(&self, machine: &mut Machine) -> Result<PathBuf> {
        for dir in Exec::PATH.split(':') {
            let path = Path::new(dir).join(&self.program);
            if machine.sandbox.file_kind(&path)? == Some(FileKind::File) {
                return Ok(path);
            }
        }
        let reason = format!("there is no program {}", self.program);
        Err(UnjudgedCause::Settings.because(reason).into())
    }

    fn apply_to_service(&self, machine: &mut Machine) -> Result<ActiveSabotage> {
        let answer = |status: u16, delay: Duration| MockSpec {
            status: Some(status),
            delay: Some(TomlDuration(delay)),
            ..MockSpec::default()
        };
        let spec = match self.fault {
            CommandFault::Fail => answer(503, TIME_TO_FAIL),
            CommandFault::Hang => answer(503, TIME_TO_HANG),
            CommandFault::Mute => MockSpec {
                body: Some("{}".into()),
                ..answer(200, Duration::ZERO)
            },
            CommandFault::Hide | CommandFault::Warn | CommandFault::Deny | CommandFault::Slow => {
                bail!(UnjudgedCause::Settings.because("a service can only fail, hang or be mute"))
            }
        };
        let mock = spec
            .with_target(&self.program)
            .build()
            .map_err(|reason| UnjudgedCause::Settings.because(reason))?;
        // This mock runs no command, so it needs no real template for one.
        let template = Exec::new("", &[], Duration::ZERO);
        machine
            .mocks
            .add(&mut machine.sandbox, &[mock], &template)?;
        Ok(ActiveSabotage::Service)
    }
}

fn helper_path(machine: &Machine, name: &str) -> PathBuf {
    machine.facts.work_dir.join("bin").join(name)
}

impl ActiveSabotage {
    /// Whether a call, which made these calls of mocks, is known not to have run into it.
    pub(crate) fn was_untriggered(
        &self,
        machine: &mut Machine,
        sabotage: &Sabotage,
        mock_calls: &[MockCall],
    ) -> Result<bool> {
        match self {
            // Looking for a hidden program leaves no trace.
            Self::Program { .. } if sabotage.fault == CommandFault::Hide => Ok(false),
            Self::SlowProgram => Ok(false),
            Self::Program { .. } => {
                let trigger_file = helper_path(machine, TRIGGER_FILE);
                Ok(machine.sandbox.read(&trigger_file, 0, 1)?.is_empty())
            }
            Self::Service => {
                let is_to_service = |call: &MockCall| sabotage.program.starts_with(&call.target);
                Ok(!mock_calls.iter().any(is_to_service))
            }
        }
    }

    pub(crate) fn remove(self, machine: &mut Machine) -> Result<()> {
        match self {
            Self::Program { path, aside_dir } => machine.sandbox.restore_program(&path, &aside_dir),
            Self::SlowProgram => machine.sandbox.end_slowness(),
            Self::Service => machine.mocks.remove_newest(&mut machine.sandbox),
        }
    }
}
