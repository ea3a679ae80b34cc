//! One call of a mocked command, inside a sandbox.

use std::fs;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ocfkit_sandbox::Exec;
use ocfkit_source::text::{file_name, quote_all};
use serde::{Deserialize, Serialize};

use crate::mock::{Answer, Mock, MockCall};
use crate::table;

/// The program name under which ocfkit interprets a stub.
pub const NAME: &str = "ocfkit-mock";
/// What a shell gives for a command that it does not find.
const NOT_FOUND: u8 = 127;

/// The second line of the file in a command's place. The first names the interpreter.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stub {
    pub work_dir: PathBuf,
    /// Where the command itself is meanwhile, if it is installed.
    pub real_program: Option<PathBuf>,
}

impl Stub {
    fn read(path: &str) -> Result<Self> {
        let text = fs::read_to_string(path)?;
        let json = text.lines().nth(1).unwrap_or_default();
        Ok(serde_json::from_str(json)?)
    }
}

/// The kernel gives it the path of the stub that was called, and then the arguments. Returns the
/// exit code.
pub fn main(line: &[String]) -> Result<u8> {
    let (stub_path, args) = line.split_first().context("it only interprets a stub")?;
    let Stub {
        work_dir,
        real_program,
    } = Stub::read(stub_path)?;
    let name = file_name(stub_path);
    // ocfkit's own calls get the real program, if there is one.
    let bypasses_mocks =
        real_program.is_some() && std::env::var_os(Exec::INTERNAL_VARIABLE).is_some();
    let is_match = |mock: &Mock| !bypasses_mocks && mock.matches_call(name, args);
    let (answered_by, answer) = table::next_answer(&work_dir, is_match)?.unzip();
    if answer.is_none()
        && let Some(real_program) = real_program
    {
        return Err(Command::new(real_program)
            .arg0(stub_path)
            .args(args)
            .exec()
            .into());
    }

    let mut words = vec![name.to_owned()];
    words.extend_from_slice(args);
    let call = MockCall {
        target: name.into(),
        request: quote_all(&words),
        answered_by,
    };
    table::log_call(&work_dir, &call)?;
    match answer {
        Some(answer) => give_answer(&answer, &work_dir, &words),
        None => {
            eprintln!("ocfkit: no mock answers `{}`", call.request);
            Ok(NOT_FOUND)
        }
    }
}

/// `words` are the command's name and arguments.
fn give_answer(answer: &Answer, work_dir: &Path, words: &[String]) -> Result<u8> {
    std::thread::sleep(answer.delay);
    if let Some(script) = &answer.script {
        return Err(table::script_command(work_dir, script)
            .args(words)
            .exec()
            .into());
    }
    print_lines(io::stdout(), &answer.output);
    print_lines(io::stderr(), &answer.stderr);
    Ok(answer.code as u8)
}

fn print_lines(mut stream: impl Write, text: &str) {
    let mut lines = text.to_owned();
    if !lines.is_empty() && !lines.ends_with('\n') {
        lines.push('\n');
    }
    // A reader that has seen enough may have closed the pipe.
    let _ = stream.write_all(lines.as_bytes());
}
