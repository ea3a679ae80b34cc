//! Makes a copy of a shell script that reports each statement as it runs.

use anyhow::{Result, anyhow, ensure};
use ocfkit_sandbox::{Sandbox, Termination};
use ocfkit_script::{MarkedScript, add_markers};
use ocfkit_source::text::printable;

use super::interpreter::{Interpreter, TraceOptions};

/// The name of the copy, beside the trace file.
pub const MARKED_FILE: &str = "marked";

/// Writes the copy with markers, and fails if the script's own shell cannot read the result.
pub fn mark_and_check(
    sandbox: &mut Sandbox,
    interpreter: &Interpreter,
    text: &[u8],
    options: &TraceOptions,
) -> Result<MarkedScript> {
    let trace_file = options.trace_file.to_string_lossy();
    let marked =
        add_markers(text, &trace_file, options.with_values).map_err(|reason| anyhow!(reason))?;

    let draft = options.dir.join(MARKED_FILE);
    sandbox.write(&draft, &marked.text, 0o644)?;
    let draft = draft.to_string_lossy();
    let syntax_check = if interpreter.is_bash() {
        // A script can switch extglob on, but not while it is only read.
        interpreter.command(&["-O", "extglob", "-n", &draft])
    } else {
        interpreter.command(&["-n", &draft])
    };
    let execution = sandbox.exec(syntax_check)?;
    let first_error = execution.stderr.lines().next().unwrap_or_default();
    ensure!(
        execution.termination == Termination::Exited(0),
        "its shell says: {}",
        printable(&first_error.replace(&*draft, "it"))
    );
    Ok(marked)
}
