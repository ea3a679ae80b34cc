//! Has Python list a script's statements, and report each as it runs. The script stays as it is.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use ocfkit_sandbox::Sandbox;
use ocfkit_script::Statement;
use serde_json::json;

use super::interpreter::{Interpreter, TraceOptions};

const STATEMENT_LISTER: &str = include_str!("statements.py");
const HOOK_MODULE: &str = include_str!("sitecustomize.py");
const MAX_LISTING_BYTES: usize = 8 << 20;

/// Goes from the lister to the hook unread; `follow` in sitecustomize.py says what it holds.
type LineTable = BTreeMap<String, [usize; 3]>;

/// Writes the module that Python loads at its start if `options.dir` is on its path, and returns
/// the script's statements.
pub fn install_hook(
    sandbox: &mut Sandbox,
    interpreter: &Interpreter,
    script: &Path,
    options: &TraceOptions,
) -> Result<Vec<Statement>> {
    if let Some(flags) = flags_that_disable_hook(interpreter) {
        bail!("with {flags}, Python loads no hook");
    }
    let script = script.to_string_lossy();
    let mut lister = interpreter.command(&["-I", "-S", "-c", STATEMENT_LISTER, &script]);
    lister.keep_bytes = MAX_LISTING_BYTES;
    let listing = sandbox.exec(lister)?.stdout;
    let (statements, line_table): (Vec<Statement>, LineTable) = serde_json::from_slice(&listing)
        .ok()
        .context("it does not parse under Python 3.8 or later")?;

    let module = format!(
        "{HOOK_MODULE}\n\nfollow({}, {}, {}, {})\n",
        json!(script),
        json!(options.trace_file),
        json!(line_table),
        if options.with_values { "True" } else { "False" }
    );
    sandbox.write(&options.dir.join("sitecustomize.py"), module, 0o644)?;
    Ok(statements)
}

fn flags_that_disable_hook(interpreter: &Interpreter) -> Option<&String> {
    interpreter
        .words
        .iter()
        .skip_while(|word| !word.contains("python"))
        .find(|word| word.starts_with('-') && word.contains(['I', 'E', 'S']))
}
