//! One call of a mocked command.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use ocfkit_sandbox::Exec;
use ocfkit_source::text::{file_name, quote_all};
use serde::{Deserialize, Serialize};

use crate::model::{Mock, MockCall};
use crate::table;

/// The program name under which ocfkit interprets a stub.
pub const NAME: &str = "ocfkit-mock";

/// What stands in the command's place, after a line that names the interpreter.
#[derive(Serialize, Deserialize)]
pub(super) struct Stub {
    pub work_dir: PathBuf,
    /// Where the command itself is meanwhile, if it is installed.
    pub real: Option<PathBuf>,
}

/// The kernel gives it the path that was called, and then the arguments.
pub fn main(line: &[String]) -> Result<u8> {
    let (called, args) = line.split_first().context("it only interprets a stub")?;
    let Stub { work_dir, real } = serde_json::from_str(
        std::fs::read_to_string(called)?
            .lines()
            .nth(1)
            .unwrap_or(""),
    )?;
    let name = file_name(called);
    let is_meant = real.is_none() || std::env::var_os(Exec::OURS).is_none();
    let takes_it =
        |mock: &Mock| is_meant && mock.calls().is_some_and(|calls| calls.takes(name, args));
    let (answered_by, answer) = table::next_answer(&work_dir, takes_it)?.unzip();
    if let (None, Some(real)) = (&answer, real) {
        return Err(Command::new(real).arg0(called).args(args).exec().into());
    }
    let asked = quote_all(&[&[name.into()], args].concat());
    table::record(
        &work_dir,
        &MockCall {
            target: name.into(),
            asked: asked.clone(),
            answered_by,
        },
    )?;
    let Some(answer) = answer else {
        eprintln!("ocfkit: no mock answers `{asked}`");
        return Ok(127);
    };
    std::thread::sleep(answer.delay);
    if let Some(script) = &answer.script {
        return Err(table::script(&work_dir, script)
            .arg(name)
            .args(args)
            .exec()
            .into());
    }
    // A reader that has seen enough may have closed the pipe.
    let as_lines = |text: &str| {
        format!(
            "{text}{}",
            if text.is_empty() || text.ends_with('\n') {
                ""
            } else {
                "\n"
            }
        )
    };
    let _ = std::io::stdout().write_all(as_lines(&answer.output).as_bytes());
    let _ = std::io::stderr().write_all(as_lines(&answer.complaint).as_bytes());
    Ok(answer.code as u8)
}
