//! Running Pacemaker's tools.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use duct::Expression;

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(200);

pub fn tool(name: &str, args: &[&str]) -> Expression {
    let path = std::env::var("PATH").unwrap_or_default() + ":/usr/sbin";
    // Without CHARSET the tools refuse arguments that are not ASCII.
    duct::cmd(name, args)
        .env("PATH", path)
        .env("CHARSET", "UTF-8")
}

/// What the command printed. A failure carries its first complaint.
pub fn output(name: &str, command: &Expression) -> Result<String> {
    let command = command
        .stdin_null()
        .stdout_capture()
        .stderr_capture()
        .unchecked();
    let handle = command
        .start()
        .with_context(|| format!("cannot run {name}"))?;
    let Some(output) = handle.wait_timeout(PATIENCE)? else {
        handle.kill()?;
        return Err(anyhow!("{name} does not answer"));
    };
    let stderr = String::from_utf8_lossy(&output.stderr);
    let cause = stderr
        .lines()
        .find_map(|line| line.strip_prefix("ocf-exit-reason:"))
        .or(stderr.lines().next());
    ensure!(
        output.status.success(),
        "{name} failed: {}",
        cause.unwrap_or("it left no message")
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

pub fn run(name: &str, args: &[&str]) -> Result<String> {
    output(name, &tool(name, args))
}

/// Sets or deletes an attribute that lasts until the node leaves the cluster.
pub fn set_attribute(node: &str, name: &str, value: Option<&str>) -> Result<()> {
    let change = value.map_or("--delete".into(), |value| format!("--update={value}"));
    run(
        "crm_attribute",
        &[
            "--node",
            node,
            "--lifetime",
            "reboot",
            "--name",
            name,
            &change,
        ],
    )
    .map(drop)
}

/// Asks until there is an answer, or the time is up.
pub fn poll<T>(limit: Duration, mut ask: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    let began = Instant::now();
    loop {
        match ask()? {
            None if began.elapsed() < limit => {
                std::thread::sleep((began.elapsed() / 20).clamp(POLL, POLL * 10))
            }
            answer => return Ok(answer),
        }
    }
}
