//! A sandbox with an empty CIB in a file, on which crmsh or pcs works.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use ocfkit_sandbox::{Confinement, Exec, Sandbox, SandboxHost, SandboxSpec, Termination};
use ocfkit_source::text::printable;

use super::origins::Origins;

const DIR: &str = "/run/ocfkit-convert";
pub const CIB_FILE: &str = "/run/ocfkit-convert/cib.xml";
const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_CIB_BYTES: u64 = 64 << 20;
const MAX_ERROR_LINES: usize = 10;

/// What a tool made of the text.
pub struct Converted {
    pub xml: String,
    pub origins: Origins,
    /// Whether the text was all of a cluster's configuration.
    pub is_whole: bool,
}

/// A CIB file in a sandbox, and the means to run a tool on it.
pub struct ScratchCib {
    sandbox: Sandbox,
    /// Dropping it would end the sandbox.
    host: SandboxHost,
}

impl ScratchCib {
    /// It is confined even with `--no-sandbox`, which is a choice about the user's agents and not
    /// about pasted text.
    pub fn open(tool: &str) -> Result<Self> {
        for program in [tool, "cibadmin"] {
            let is_installed =
                std::env::split_paths(Exec::PATH).any(|dir| dir.join(program).exists());
            ensure!(
                is_installed,
                "converting it needs {program}, which is not installed"
            );
        }
        let host = SandboxHost::start(Confinement::Confined, &[])
            .map_err(|error| anyhow!("text is converted only in a sandbox: {error:#}"))?;
        let mut sandbox = host.boot(&SandboxSpec {
            hostname: "converter".into(),
            ..SandboxSpec::default()
        })?;
        sandbox.make_dir(DIR.as_ref(), 0o700)?;
        let mut scratch = Self { sandbox, host };
        let empty = scratch.run("cibadmin", &["--empty"])?;
        scratch.write_file("cib.xml", &empty)?;
        Ok(scratch)
    }

    /// Whether programs can become other users, as they can if root made the sandbox.
    pub fn has_many_users(&self) -> bool {
        self.host.facts.can_switch_users
    }

    /// Writes a file into the directory where the tools run.
    pub fn write_file(&mut self, name: &str, text: &str) -> Result<()> {
        self.sandbox
            .write(format!("{DIR}/{name}").as_ref(), text, 0o600)
    }

    /// Returns what the program prints.
    pub fn run(&mut self, program: &str, args: &[&str]) -> Result<String> {
        let mut exec = Exec::new(program, args, TIMEOUT);
        exec.cwd = DIR.into();
        for (name, value) in [
            ("CIB_file", CIB_FILE),
            ("HOME", DIR),
            ("TMPDIR", DIR),
            ("LC_ALL", "C.UTF-8"),
        ] {
            exec.env.insert(name.into(), value.into());
        }
        let result = self.sandbox.exec(exec)?;
        let stdout = String::from_utf8_lossy(&result.stdout).into_owned();
        match result.termination {
            Termination::Exited(0) => Ok(stdout),
            Termination::NotStarted(reason) => {
                bail!("cannot run {program}: {reason}")
            }
            Termination::TimedOut => bail!(
                "{program} did not finish within {} seconds",
                TIMEOUT.as_secs()
            ),
            _ => bail!(
                "{program} refuses it:\n{}",
                error_excerpt(&result.stderr, &stdout)
            ),
        }
    }

    pub fn read_xml(&mut self) -> Result<String> {
        let cib = self.sandbox.read(CIB_FILE.as_ref(), 0, MAX_CIB_BYTES)?;
        ensure!(
            (cib.len() as u64) < MAX_CIB_BYTES,
            "the converted CIB is larger than {} MiB",
            MAX_CIB_BYTES >> 20
        );
        Ok(cib)
    }
}

/// The first whole lines of what a tool said. A line that was cut could show half a secret.
fn error_excerpt(stderr: &str, stdout: &str) -> String {
    let output = if stderr.trim().is_empty() {
        stdout
    } else {
        stderr
    };
    let plain = anstream::adapter::strip_str(output).to_string();
    let lines: Vec<String> = plain
        .lines()
        .filter(|line| !line.trim().is_empty())
        .take(MAX_ERROR_LINES)
        .map(|line| format!("  {}", printable(line)))
        .collect();
    lines.join("\n")
}
