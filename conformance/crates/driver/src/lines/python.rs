//! Has Python list a script's statements, and report each as it runs. The script itself stays as it is.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ocfkit_sandbox::{Exec, Sandbox};
use ocfkit_script::statement::Statement;

const LISTER: &str = include_str!("statements.py");
const FOLLOWER: &str = include_str!("sitecustomize.py");

/// Writes the module that Python loads at its start if `dir` is on its path. `interpreter` is the script's first line.
pub fn prepare(
    sandbox: &mut Sandbox,
    interpreter: &[&str],
    script: &Path,
    [dir, trail]: [&Path; 2],
    with_values: bool,
) -> Result<Vec<Statement>> {
    let ignores_hook = |flags: &&&str| flags.starts_with('-') && flags.contains(['I', 'E', 'S']);
    if let Some(flags) = interpreter
        .iter()
        .skip_while(|it| !it.contains("python"))
        .find(ignores_hook)
    {
        bail!("with {flags}, Python loads no hook");
    }
    let file = script.to_string_lossy();
    let args = [&interpreter[1..], &["-I", "-S", "-c", LISTER, &file]].concat();
    let listed = sandbox.exec(Exec {
        keep_bytes: 8 << 20,
        ..Exec::new(interpreter[0], &args, Duration::from_secs(60))
    })?;
    let (statements, by_line): (Vec<Statement>, BTreeMap<String, [usize; 3]>) =
        serde_json::from_slice(&listed.stdout)
            .ok()
            .context("it does not parse under Python 3.8 or later")?;
    let [file, trail, by_line] = [
        serde_json::json!(file),
        serde_json::json!(trail),
        serde_json::json!(by_line),
    ];
    let module = format!(
        "{FOLLOWER}\n\nfollow({file}, {trail}, {by_line}, {})\n",
        if with_values { "True" } else { "False" }
    );
    sandbox
        .write(&dir.join("sitecustomize.py"), module, 0o644)
        .map(|()| statements)
}
