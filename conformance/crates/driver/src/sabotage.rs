//! Makes one command go wrong for the length of a move, under whatever name or path it is called.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ocfkit_findings::UnjudgedCause;
use ocfkit_mocks::{MockCall, MockSpec, is_url};
use ocfkit_sandbox::{Exec, FileKind};
use ocfkit_source::text::file_name;
use ocfkit_source::toml_file::Time;
use serde::{Deserialize, Serialize};

use crate::Machine;

/// The program name under which ocfkit stands in for the command.
pub const SABOTEUR: &str = "saboteur";
/// The file that the saboteur writes when it strikes.
const STRUCK: &str = "struck";
/// No tool answers "no" with this code, so an agent can tell it from an answer.
const SOFTWARE_ERROR: u8 = 70;
/// Real programs do not fail in no time, and an agent that looks just once must not win by luck.
const TIME_TO_FAIL: Duration = Duration::from_millis(100);

/// No agent can be expected to check on these.
const PLUMBING: &str = "[ awk basename cat chgrp chmod chown cmp cp cut date dirname echo egrep expr false fgrep find \
                        gawk getent grep head hostname id install ln locale ls mawk mkdir mktemp mv printenv printf ps \
                        readlink realpath rm rmdir run-parts sed seq sleep sort stat sync tail tee test touch tr true \
                        uname uniq wc which whoami";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum CommandFault {
    Fail,
    Hang,
    Hide,
    Warn,
}

impl CommandFault {
    pub const ALL: [Self; 4] = [Self::Fail, Self::Hang, Self::Hide, Self::Warn];

    pub fn word(self) -> &'static str {
        ["fail", "hang", "hide", "warn"][self as usize]
    }

    pub fn phrase(self) -> &'static str {
        ["fails", "hangs", "is missing", "prints a warning"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sabotage {
    pub mishap: CommandFault,
    /// A path, a name on the search path, or the URL of a mocked service.
    pub program: String,
    /// Only calls that have these among their arguments, in this order, go wrong.
    pub words: Vec<String>,
}

pub fn is_plumbing(program: &str) -> bool {
    PLUMBING.split(' ').any(|name| file_name(program) == name)
}

/// What the stand-in tells the saboteur.
#[derive(Serialize, Deserialize)]
struct Orders {
    sabotage: Sabotage,
    /// Where the program itself is meanwhile.
    real: PathBuf,
    /// The file to write at a strike.
    struck: PathBuf,
}

/// A sabotage that is in force.
pub(super) enum Cover {
    Program { program: PathBuf, shelf: PathBuf },
    Service,
}

impl Sabotage {
    pub fn is_of_plumbing(&self) -> bool {
        is_plumbing(&self.program)
    }

    pub fn command(&self) -> String {
        [std::slice::from_ref(&self.program), &self.words]
            .concat()
            .join(" ")
    }

    pub(super) fn apply(&self, machine: &mut Machine) -> Result<Cover> {
        if is_url(&self.program) {
            return self.apply_to_service(machine);
        }
        let mut program = None;
        for path in Exec::PATH
            .rsplit(':')
            .map(|dir| Path::new(dir).join(&self.program))
        {
            program = machine
                .sandbox
                .kind(&path)?
                .filter(|kind| *kind == FileKind::File)
                .map(|_| path)
                .or(program);
        }
        let program = program.ok_or_else(|| {
            UnjudgedCause::Settings.because(format!("there is no program {}", self.program))
        })?;
        let [saboteur, script, shelf, struck] = [SABOTEUR, "stand-in", "aside", STRUCK]
            .map(|it| machine.facts.work_dir.join("bin").join(it));
        let real = machine.sandbox.set_aside(&program, &shelf)?;
        machine.sandbox.symlink("ocfkit".as_ref(), &saboteur)?;
        machine.sandbox.write(&struck, "", 0o666)?;
        let orders = serde_json::to_string(&Orders {
            sabotage: self.clone(),
            real,
            struck,
        })?;
        machine.sandbox.write(
            &script,
            format!("#!{}\n{orders}", saboteur.display()),
            0o755,
        )?;
        // To a shell's search and to `test -x`, a device is no program.
        let stand_in = if self.mishap == CommandFault::Hide {
            Path::new("/dev/null")
        } else {
            &script
        };
        machine.sandbox.cover(&program, stand_in)?;
        Ok(Cover::Program { program, shelf })
    }

    fn apply_to_service(&self, machine: &mut Machine) -> Result<Cover> {
        let delay = match self.mishap {
            CommandFault::Fail => TIME_TO_FAIL,
            CommandFault::Hang => Duration::from_secs(86_400),
            CommandFault::Hide | CommandFault::Warn => {
                bail!(UnjudgedCause::Settings.because("a service can only fail or hang"))
            }
        };
        let spec = MockSpec {
            status: Some(503),
            delay: Some(Time(delay)),
            ..MockSpec::default()
        };
        let mock = spec
            .aimed_at(&self.program)
            .build()
            .map_err(|why| UnjudgedCause::Settings.because(why))?;
        machine
            .mocks
            .add(
                &mut machine.sandbox,
                &[mock],
                &Exec::new("", &[], Duration::ZERO),
            )
            .map(|()| Cover::Service)
    }
}

impl Cover {
    /// Whether a call with these uses of mocks is known to have kept clear of it.
    pub(super) fn was_idle(
        &self,
        machine: &mut Machine,
        sabotage: &Sabotage,
        uses: &[MockCall],
    ) -> Result<bool> {
        Ok(match self {
            Self::Program { .. } if sabotage.mishap == CommandFault::Hide => false,
            Self::Program { .. } => machine
                .sandbox
                .read(&machine.facts.work_dir.join("bin").join(STRUCK), 0, 1)?
                .is_empty(),
            Self::Service => uses
                .iter()
                .all(|it| !sabotage.program.starts_with(&it.target)),
        })
    }

    pub(super) fn lift(self, machine: &mut Machine) -> Result<()> {
        match self {
            Self::Program { program, shelf } => machine.sandbox.uncover(&program, &shelf),
            Self::Service => machine.mocks.remove_newest(&mut machine.sandbox),
        }
    }
}

/// The kernel gives the stand-in's interpreter the path that was called, and then the arguments.
pub fn main(args: &[String]) -> Result<u8> {
    let (called, args) = args
        .split_first()
        .context("it only interprets a stand-in")?;
    let script = std::fs::read_to_string(called)?;
    let Orders {
        sabotage,
        real,
        struck,
    } = serde_json::from_str(script.lines().nth(1).unwrap_or_default())?;
    let name = file_name(called);
    let mut rest = args.iter();
    let is_meant = std::env::var_os(Exec::OURS).is_none()
        && sabotage.words.iter().all(|it| rest.any(|arg| arg == it));
    if is_meant {
        let _ = std::fs::write(struck, "1");
    }
    match is_meant.then_some(sabotage.mishap) {
        Some(CommandFault::Fail) => {
            std::thread::sleep(TIME_TO_FAIL);
            eprintln!("{name}: failed, as ocfkit has arranged");
            return Ok(SOFTWARE_ERROR);
        }
        Some(CommandFault::Hang) => loop {
            std::thread::park();
        },
        Some(CommandFault::Warn) => eprintln!("{name}: warning: ocfkit has added this line"),
        Some(CommandFault::Hide) | None => {}
    }
    Err(std::process::Command::new(real)
        .arg0(called)
        .args(args)
        .exec()
        .into())
}
