//! What ocfkit does in the place of a sabotaged program.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result};
use ocfkit_sandbox::{Exec, users};
use ocfkit_source::text::file_name;

use crate::sabotage::{CommandFault, SaboteurConfig, TIME_TO_FAIL};

/// No tool answers "no" with this code, so an agent can tell it from an answer.
const SOFTWARE_ERROR: u8 = 70;

/// As a script's interpreter, it gets the path that was called, and then the arguments.
pub fn main(args: &[String]) -> Result<u8> {
    let (called_path, args) = args
        .split_first()
        .context("it only interprets a stand-in")?;
    let script = std::fs::read_to_string(called_path)?;
    let config: SaboteurConfig = serde_json::from_str(script.lines().nth(1).unwrap_or_default())?;
    let real_call = || {
        let mut command = Command::new(&config.real_program);
        command.arg0(called_path).args(args);
        command
    };

    let is_called_by_ocfkit = std::env::var_os(Exec::INTERNAL_VARIABLE).is_some();
    if !is_called_by_ocfkit
        && is_meant(&config, called_path)
        && config.sabotage.matches_arguments(args)
    {
        let _ = std::fs::write(&config.trigger_file, "1");
        let name = file_name(called_path);
        match config.sabotage.fault {
            CommandFault::Fail => {
                std::thread::sleep(TIME_TO_FAIL);
                eprintln!("{name}: failed, as ocfkit has arranged");
                return Ok(SOFTWARE_ERROR);
            }
            CommandFault::Hang => loop {
                std::thread::park();
            },
            CommandFault::Deny => {
                if let Some(code) = run_without_privileges(real_call())? {
                    return Ok(code);
                }
            }
            CommandFault::Mute => return Err(real_call().stdout(Stdio::null()).exec().into()),
            CommandFault::Warn => eprintln!("{name}: warning: ocfkit has added this line"),
            CommandFault::Hide | CommandFault::Slow => {}
        }
    }
    Err(real_call().exec().into())
}

/// One file may be several commands, as `lvm` is `vgs` and `lvs`. A call by the file's own name may
/// be any of them.
fn is_meant(config: &SaboteurConfig, called_path: &str) -> bool {
    let called_name = file_name(called_path);
    let chosen_name = file_name(&config.sabotage.program);
    let file = Path::new(called_path).canonicalize().unwrap_or_default();
    called_name == chosen_name || file.ends_with(called_name) || file.ends_with(chosen_name)
}

/// Passes a complaint on, and returns its code. Any other answer might be false for lack of
/// privileges, so it gives `None`.
fn run_without_privileges(mut command: Command) -> Result<Option<u8>> {
    let nobody = users::nobody();
    command.uid(nobody.uid).gid(nobody.gid).stdin(Stdio::null());
    let Output {
        status,
        stdout,
        stderr,
    } = command.output()?;
    if status.success() || stderr.is_empty() {
        return Ok(None);
    }
    // A reader that has seen enough may have closed the pipe.
    let _ = io::stdout().write_all(&stdout);
    let _ = io::stderr().write_all(&stderr);
    Ok(Some(
        status.code().map_or(SOFTWARE_ERROR, |code| code as u8),
    ))
}
