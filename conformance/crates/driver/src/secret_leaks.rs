//! Looks for the secrets among a call's parameters in all that others can see of that call.

use std::collections::BTreeMap;

use anyhow::Result;
use ocfkit_ocf::secrets::{Secrets, secrets_in};
use ocfkit_sandbox::Sandbox;
use ocfkit_source::text::{is_log, printable, shorten};

use crate::call::{Call, SecretLeak};

const SHORTEST_SECRET: usize = 8;
const MAX_LOG_FILES: usize = 20;
const MAX_LOG_BYTES: u64 = 256 << 10;

const COMMAND_LINE: &str = "a command line";
const OUTPUT: &str = "its output or log";
const LOG_FILE: &str = "a log file";

/// Text that other users of the host can read.
struct PublicText {
    place: &'static str,
    text: String,
}

/// Returns the first leak of each parameter that has one.
pub fn find_leaks(
    call: &Call,
    parameters: &BTreeMap<String, String>,
    sandbox: &mut Sandbox,
) -> Result<Vec<SecretLeak>> {
    let mut secret_parameters = Vec::new();
    for (name, value) in parameters {
        let mut secrets = secrets_in(name, value);
        secrets.retain(|secret| is_unmistakable(secret, name, parameters));
        if !secrets.is_empty() {
            secret_parameters.push((name, Secrets::from_values(secrets)));
        }
    }
    if secret_parameters.is_empty() {
        return Ok(Vec::new());
    }
    let texts = collect_public_texts(call, sandbox)?;
    let leaks = secret_parameters
        .iter()
        .filter_map(|(name, secrets)| find_leak(name, secrets, &texts));
    Ok(leaks.collect())
}

fn find_leak(parameter: &str, secrets: &Secrets, texts: &[PublicText]) -> Option<SecretLeak> {
    let leaked = texts.iter().find(|public| secrets.shows_in(&public.text))?;
    let masked = secrets.mask(&leaked.text);
    let first_masked_line = masked
        .lines()
        .find(|line| !leaked.text.contains(line))
        .unwrap_or_default();
    Some(SecretLeak {
        parameter: parameter.into(),
        place: leaked.place,
        line: shorten(&printable(first_masked_line), 200),
    })
}

/// A short value or a part of another parameter may show for reasons of its own.
fn is_unmistakable(secret: &str, name: &str, parameters: &BTreeMap<String, String>) -> bool {
    let is_in_other_parameter = parameters
        .iter()
        .any(|(other_name, value)| other_name != name && value.contains(secret));
    secret.len() >= SHORTEST_SECRET && !is_in_other_parameter
}

fn collect_public_texts(call: &Call, sandbox: &mut Sandbox) -> Result<Vec<PublicText>> {
    let mut texts = Vec::new();
    let mut add = |place, text| texts.push(PublicText { place, text });
    for command in &call.execution.commands {
        add(COMMAND_LINE, command.words.join(" "));
    }
    for process in &call.live_processes {
        add(COMMAND_LINE, process.command.clone());
    }
    add(OUTPUT, call.output());
    add(OUTPUT, call.execution.syslog.clone());
    let log_files = call.touched_paths.iter().filter(|path| is_log(path));
    for path in log_files.take(MAX_LOG_FILES) {
        add(LOG_FILE, sandbox.read_end(path.as_ref(), MAX_LOG_BYTES)?);
    }
    for tool_call in &call.tool_calls {
        add(COMMAND_LINE, tool_call.command.join(" "));
    }
    Ok(texts)
}
