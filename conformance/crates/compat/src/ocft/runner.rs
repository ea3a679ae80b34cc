//! Runs the set-up, the cases and the clean-up of one configuration.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ocfkit_report::style::{BAD, GOOD, paint};
use ocfkit_sandbox::{
    Confinement, Exec, ExecResult, Sandbox, SandboxHost, SandboxSpec, Termination,
};
use ocfkit_source::text::{count, list, printable};

use super::config::{Case, Config};
use super::{latin1, script};
use crate::output::print_line;

const SCRIPT_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Configurations take eth0 and eth1 for granted.
const CREATE_INTERFACES: &str = "for n in 0 1; do ip link add eth$n type veth peer name peer$n && \
                                 ip link set peer$n up && ip link set eth$n up; done";

#[derive(Clone, Copy)]
pub struct RunOptions {
    pub verbose: bool,
    pub trace: bool,
    pub sandboxed: bool,
}

/// Runs the cases with the `selected` numbers, or else all. Returns the numbers of those that
/// failed, or `None` if no case could run.
pub fn run(
    name: &str,
    config: &Config,
    selected: Option<&[usize]>,
    options: RunOptions,
) -> Result<Option<Vec<usize>>> {
    print_line(format!("Initializing '{name}' ..."));
    let missing: Vec<&String> = config
        .packages
        .iter()
        .filter(|package| !is_installed(package))
        .collect();
    if !missing.is_empty() {
        let missing = latin1::to_printable(&list(missing));
        print_line(format!(
            "ERROR: '{name}' needs packages that are not installed: {missing}. Its cases are skipped."
        ));
        return Ok(None);
    }
    let current_dir = std::env::current_dir().ok();
    let confinement = if options.sandboxed {
        Confinement::Confined
    } else {
        Confinement::Unconfined
    };
    let host = SandboxHost::start(confinement, current_dir.as_slice())?;
    let ocf_root =
        std::env::var_os("OCF_ROOT").map_or(ocfkit_ocf::DEFAULT_ROOT.into(), PathBuf::from);
    let mut runner = Runner {
        name,
        config,
        options,
        host: &host,
        sandbox: boot_sandbox(&host)?,
        prelude: script::prelude(config, &ocf_root, &host.facts.work_dir),
    };
    if !runner.set_up()? {
        return Ok(None);
    }
    let failed = runner.run_cases(selected)?;
    runner.clean_up()?;
    Ok(Some(failed))
}

fn is_installed(package: &str) -> bool {
    let query = |program: &str, args: &[&str]| {
        let args = [args, &["--", package]].concat();
        duct::cmd(program, args).stderr_null().read()
    };
    let dpkg_status = query("dpkg-query", &["-W", "-f", "${db:Status-Status}"]);
    dpkg_status.is_ok_and(|status| status == "installed") || query("rpm", &["-q"]).is_ok()
}

/// A sandbox with this host's name, and with Pacemaker tools that do nothing.
fn boot_sandbox(host: &SandboxHost) -> Result<Sandbox> {
    let hostname = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let mut sandbox = host.boot(&SandboxSpec {
        hosts: format!("127.0.0.1 {hostname}\n"),
        hostname,
        ..SandboxSpec::default()
    })?;
    let stubs = host.facts.work_dir.join("stubs");
    sandbox.make_dir(&stubs, 0o755)?;
    for tool in ["crm_master", "crm_mon"] {
        sandbox.write(&stubs.join(tool), "#!/bin/sh\n", 0o755)?;
    }
    Ok(sandbox)
}

enum CaseOutcome {
    Passed,
    Failed,
    /// It failed with an exit code that ends the whole configuration.
    Fatal,
}

struct Runner<'a> {
    name: &'a str,
    config: &'a Config,
    options: RunOptions,
    host: &'a SandboxHost,
    sandbox: Sandbox,
    prelude: String,
}

impl Runner<'_> {
    /// Returns whether it succeeded.
    fn set_up(&mut self) -> Result<bool> {
        let interfaces = if self.host.facts.confined {
            CREATE_INTERFACES
        } else {
            ""
        };
        let setup = script::checked("SETUP-AGENT", &self.config.setup);
        // The colon keeps an empty set-up from inheriting the status of what came before.
        let result = self.run_bash(&format!("{interfaces}\n:\n{setup}"))?;
        print_output(&result);
        if !has_succeeded(&result) {
            print_line(format!(
                "ERROR: the set-up of '{}' failed, so its cases are skipped.",
                self.name
            ));
            return Ok(false);
        }
        print_line("Done.\n");
        Ok(true)
    }

    /// Returns the numbers of the cases that failed, or were not reached.
    fn run_cases(&mut self, selected: Option<&[usize]>) -> Result<Vec<usize>> {
        let name = self.name;
        let cases = &self.config.cases;
        if cases.is_empty() {
            print_line(format!("WARNING: '{name}' has no CASE."));
        }
        let mut failed = Vec::new();
        for (number, case) in cases.iter().enumerate() {
            if selected.is_some_and(|selected| !selected.contains(&number)) {
                continue;
            }
            match self.run_case(case)? {
                CaseOutcome::Passed => {}
                CaseOutcome::Failed => failed.push(number),
                CaseOutcome::Fatal => {
                    failed.extend(number..cases.len());
                    let rest = count(cases.len() - number - 1, "case");
                    print_line(format!(
                        "WARNING: that failure ends '{name}', with {rest} not run."
                    ));
                    break;
                }
            }
        }
        Ok(failed)
    }

    fn run_case(&mut self, case: &Case) -> Result<CaseOutcome> {
        let title = format!("{}: {}", self.name, latin1::to_printable(&case.title));
        if let Some(remote) = case.first_remote_statement() {
            print_line(format!(
                "{title} - {} Line {} is for the host {}, and ocfkit runs nothing on other hosts; \
                 see `ocfkit scenario`.",
                paint(BAD, "FAILED."),
                remote.line_number,
                latin1::to_printable(&remote.host)
            ));
            return Ok(CaseOutcome::Failed);
        }
        let result = self.run_bash(&script::case(case))?;
        let passed = has_succeeded(&result);
        let verdict = if passed {
            paint(GOOD, "OK.")
        } else {
            paint(BAD, "FAILED.")
        };
        print_line(format!("{title} - {verdict}"));
        if !passed || self.options.verbose {
            print_output(&result);
        }
        Ok(match result.termination {
            Termination::Exited(0) => CaseOutcome::Passed,
            Termination::Exited(2 | 3) => CaseOutcome::Fatal,
            _ => CaseOutcome::Failed,
        })
    }

    fn clean_up(&mut self) -> Result<()> {
        if self.config.cleanup.is_empty() {
            return Ok(());
        }
        print_line(format!("Cleaning '{}' ...", self.name));
        let result = self.run_bash(&script::checked("CLEANUP-AGENT", &self.config.cleanup))?;
        print_output(&result);
        if has_succeeded(&result) {
            print_line("Done.\n");
        } else {
            print_line("WARNING: CLEANUP failed.\n");
        }
        Ok(())
    }

    /// Runs code after the prelude, with this process's environment.
    fn run_bash(&mut self, code: &str) -> Result<ExecResult> {
        let work_dir = &self.host.facts.work_dir;
        let path = work_dir.join("case.sh");
        let script = format!("{}\n{code}", self.prelude);
        self.sandbox
            .write(&path, latin1::to_bytes(&script), 0o600)?;

        let mut exec = Exec::new("bash", &[&path.to_string_lossy()], SCRIPT_TIMEOUT);
        exec.cwd = work_dir.clone();
        exec.keep_bytes = MAX_OUTPUT_BYTES;
        for (name, value) in std::env::vars_os() {
            if let Ok(name) = name.into_string()
                && let Ok(mut value) = value.into_string()
            {
                if name == "PATH" {
                    value = format!("{value}:{}", Exec::PATH);
                }
                exec.env.insert(name, value);
            }
        }
        if self.options.verbose {
            exec.env.insert("__OCFT__verbose".into(), "1".into());
        }
        if self.options.trace {
            exec.env.insert("OCF_RESKEY_trace_ra".into(), "1".into());
            exec.env
                .insert("OCF_TRACE_FILE".into(), "/dev/stderr".into());
        }
        self.sandbox.exec(exec)
    }
}

fn has_succeeded(result: &ExecResult) -> bool {
    result.termination == Termination::Exited(0)
}

fn print_output(result: &ExecResult) {
    for line in result.stdout_text().lines().chain(result.stderr.lines()) {
        print_line(printable(line));
    }
}
