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

/// One for each parameter that leaks.
pub fn of(
    call: &Call,
    parameters: &BTreeMap<String, String>,
    sandbox: &mut Sandbox,
) -> Result<Vec<SecretLeak>> {
    let mut sought = Vec::new();
    for (name, value) in parameters {
        let mut secrets = secrets_in(name, value);
        secrets.retain(|secret| is_unmistakable(secret, name, parameters));
        sought.extend((!secrets.is_empty()).then(|| (name, Secrets::of(secrets))));
    }
    if sought.is_empty() {
        return Ok(Vec::new());
    }
    let texts = public_texts(call, sandbox)?;
    let leak = |(name, secrets): (&String, Secrets)| {
        let (place, text) = texts.iter().find(|(_, text)| secrets.shows_in(text))?;
        let masked = secrets.mask(text);
        let line = masked
            .lines()
            .find(|line| !text.contains(line))
            .unwrap_or_default();
        Some(SecretLeak {
            parameter: name.clone(),
            place,
            line: shorten(&printable(line), 200),
        })
    };
    Ok(sought.into_iter().filter_map(leak).collect())
}

/// A short value or a part of another parameter may show for reasons of its own.
fn is_unmistakable(secret: &str, name: &str, parameters: &BTreeMap<String, String>) -> bool {
    let is_elsewhere = parameters
        .iter()
        .any(|(other, value)| other != name && value.contains(secret));
    secret.len() >= SHORTEST_SECRET && !is_elsewhere
}

fn public_texts(call: &Call, sandbox: &mut Sandbox) -> Result<Vec<(&'static str, String)>> {
    let run = call
        .outcome
        .commands
        .iter()
        .map(|(words, _)| words.join(" "));
    let running = call.left.iter().map(|process| process.command.clone());
    let mut texts: Vec<(&str, String)> = run
        .chain(running)
        .map(|command| ("a command line", command))
        .collect();
    texts.extend(
        [call.output(), call.outcome.syslog.clone()].map(|text| ("its output or log", text)),
    );
    for path in call
        .touched
        .iter()
        .filter(|path| is_log(path))
        .take(MAX_LOG_FILES)
    {
        texts.push((
            "a log file",
            sandbox.read_end(path.as_ref(), MAX_LOG_BYTES)?,
        ));
    }
    let tools = call.tool_calls.iter().map(|tool| tool.command.join(" "));
    texts.extend(tools.map(|command| ("a command line", command)));
    Ok(texts)
}
