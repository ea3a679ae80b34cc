//! The drop-in for ocft. Each configuration runs in a sandbox of its own.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ocfkit_report::style::{BAD, GOOD, paint};
use ocfkit_sandbox::{Exec, ExecResult, Sandbox, SandboxHost, SandboxSpec, Termination};
use ocfkit_source::files::{self, names_in};
use ocfkit_source::text::{count, list, printable};

use crate::ocft_config::{self, Config, Statement, shown};
use crate::{ocft_script, say};

const CONFIGS: &str = "/usr/share/resource-agents/ocft/configs";
const CASE_LIMIT: Duration = Duration::from_secs(3600);
/// Configurations take these two interfaces for granted.
const LINKS: &str = "for n in 0 1; do ip link add eth$n type veth peer name peer$n && ip link set peer$n up && ip \
                     link set eth$n up; done";

/// Runs the test cases of ocft configurations, in a sandbox
#[derive(Parser)]
#[command(name = "ocft", version)]
enum Arguments {
    /// Check configurations, and remember them for `test`
    Make {
        /// The directory that holds them
        #[arg(short, default_value = CONFIGS)]
        dir: PathBuf,
        /// Their names [default: all]
        agents: Vec<String>,
    },
    /// Run the cases
    Test(Test),
    /// Forget what `make` and `test` remembered
    Clean,
}

#[derive(clap::Args)]
struct Test {
    /// Show every call and its output
    #[arg(short)]
    verbose: bool,
    /// Run only the cases that failed last time
    #[arg(short)]
    incremental: bool,
    /// Have the shell library trace the agent
    #[arg(short = 'X')]
    trace: bool,
    /// Let the cases act on this system
    #[arg(long)]
    no_sandbox: bool,
    /// Names of configurations, or paths [default: all that were made]
    agents: Vec<String>,
}

pub fn main(mut args: Vec<OsString>) -> Result<u8> {
    if args.first().is_some_and(|command| command == "help") {
        args.retain(|arg| arg != "-v");
    }
    let base = std::env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let state = base
        .context("neither XDG_STATE_HOME nor HOME is set")?
        .join("ocfkit/ocft-1");
    let outcome = match Arguments::parse_from(["ocft".into()].into_iter().chain(args)) {
        Arguments::Make { dir, agents } => make(&dir, agents, &state),
        Arguments::Test(test) => test.run(&state),
        Arguments::Clean if state.exists() => fs::remove_dir_all(&state)
            .map(|()| true)
            .map_err(Into::into),
        Arguments::Clean => Ok(true),
    };
    // The original has one code for every failure.
    Ok(u8::from(!outcome.unwrap_or_else(|error| {
        eprintln!("ERROR: {}", printable(&format!("{error:#}")));
        false
    })))
}

fn make(dir: &Path, names: Vec<String>, state: &Path) -> Result<bool> {
    let names = if names.is_empty() {
        names_in(dir)
    } else {
        names
    };
    ensure!(
        !names.is_empty(),
        "{} holds no configuration",
        dir.display()
    );
    fs::create_dir_all(state.join("made"))?;
    for path in names.iter().map(|name| dir.join(name)) {
        let name = path.file_name().unwrap_or_default();
        for (number, case) in ocft_config::read(&path)?.cases.iter().enumerate() {
            say(printable(&format!(
                "Making '{}':  - case {number}: {}",
                name.display(),
                shown(&case.title)
            )));
        }
        files::write(&state.join("made").join(name), fs::read(&path)?)?;
    }
    Ok(true)
}

fn is_installed(package: &str) -> bool {
    let ask = |program: &str, args: &[&str]| {
        duct::cmd(program, [args, &["--", package]].concat())
            .stderr_null()
            .read()
    };
    ask("dpkg-query", &["-W", "-f", "${db:Status-Status}"])
        .is_ok_and(|status| status == "installed")
        || ask("rpm", &["-q"]).is_ok()
}

impl Test {
    fn run(&self, state: &Path) -> Result<bool> {
        let names = if self.agents.is_empty() {
            names_in(&state.join("made"))
        } else {
            self.agents.clone()
        };
        ensure!(
            !names.is_empty(),
            "name a configuration, or run `ocft make` first"
        );
        let mut passed = true;
        for name in &names {
            let places = [
                state.join("made").join(name),
                Path::new(CONFIGS).join(name),
                name.into(),
            ];
            let found = places.iter().find(|path| path.is_file());
            let path =
                found.with_context(|| format!("there is no configuration {name} in {CONFIGS}"))?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let record = state.join("failed").join(&*name);
            let earlier = fs::read_to_string(&record)
                .ok()
                .filter(|_| self.incremental);
            let chosen = |number: usize| {
                earlier
                    .as_ref()
                    .is_none_or(|failed| failed.lines().any(|line| line == number.to_string()))
            };
            match self.test(&printable(&name), &ocft_config::read(path)?, chosen)? {
                Some(failed) => {
                    passed &= failed.is_empty();
                    // Without a home to write to, -i simply runs everything.
                    let _ = fs::create_dir_all(state.join("failed"));
                    let _ = files::write(
                        &record,
                        failed
                            .iter()
                            .map(|number| format!("{number}\n"))
                            .collect::<String>(),
                    );
                }
                None => passed = false,
            }
        }
        Ok(passed)
    }

    /// The numbers of the cases that failed, or `None` if the cases could not run.
    fn test(
        &self,
        name: &str,
        config: &Config,
        chosen: impl Fn(usize) -> bool,
    ) -> Result<Option<Vec<usize>>> {
        say(format!("Initializing '{name}' ..."));
        let missing: Vec<&String> = config
            .packages
            .iter()
            .filter(|package| !is_installed(package))
            .collect();
        if !missing.is_empty() {
            let missing = shown(&list(missing));
            say(format!(
                "ERROR: '{name}' needs packages that are not installed: {missing}. Its cases are skipped."
            ));
            return Ok(None);
        }
        let host = SandboxHost::start(
            !self.no_sandbox,
            &std::env::current_dir().into_iter().collect::<Vec<_>>(),
        )?;
        let hostname = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let mut sandbox = host.boot(&SandboxSpec {
            hosts: format!("127.0.0.1 {hostname}\n"),
            hostname,
            ..SandboxSpec::default()
        })?;
        let work = &host.facts.work_dir;
        sandbox.make_dir(&work.join("stubs"), 0o755)?;
        for tool in ["crm_master", "crm_mon"] {
            sandbox.write(&work.join("stubs").join(tool), "#!/bin/sh\n", 0o755)?;
        }
        let root =
            std::env::var_os("OCF_ROOT").map_or(ocfkit_ocf::DEFAULT_ROOT.into(), PathBuf::from);
        let prelude = ocft_script::prelude(config, &root, work);
        let mut bash = |code: &str| self.bash(&mut sandbox, work, &format!("{prelude}\n{code}"));
        let show = |outcome: &ExecResult| {
            (outcome.printed().lines().chain(outcome.stderr.lines()))
                .for_each(|line| say(printable(line)))
        };

        let links = if host.facts.confined { LINKS } else { "" };
        let setup = bash(&format!(
            "{links}\n:\n{}",
            ocft_script::section("SETUP-AGENT", &config.setup)
        ))?;
        show(&setup);
        if setup.ending != Termination::Exited(0) {
            say(format!(
                "ERROR: the set-up of '{name}' failed, so its cases are skipped."
            ));
            return Ok(None);
        }
        say("Done.\n");
        if config.cases.is_empty() {
            say(format!("WARNING: '{name}' has no CASE."));
        }
        let mut failed = Vec::new();
        for (number, case) in config
            .cases
            .iter()
            .enumerate()
            .filter(|(number, _)| chosen(*number))
        {
            let title = format!("{name}: {}", shown(&case.title));
            if let Some(Statement::Remote(host, line)) = case
                .statements
                .iter()
                .find(|it| matches!(it, Statement::Remote(..)))
            {
                let why = format!(
                    "Line {line} is for the host {}, and ocfkit runs nothing on other hosts",
                    shown(host)
                );
                say(format!(
                    "{title} - {} {why}; see `ocfkit scenario`.",
                    paint(BAD, "FAILED.")
                ));
                failed.push(number);
                continue;
            }
            let outcome = bash(&ocft_script::case(case))?;
            let passed = outcome.ending == Termination::Exited(0);
            say(format!(
                "{title} - {}",
                if passed {
                    paint(GOOD, "OK.")
                } else {
                    paint(BAD, "FAILED.")
                }
            ));
            if !passed || self.verbose {
                show(&outcome);
            }
            failed.extend((!passed).then_some(number));
            if matches!(outcome.ending, Termination::Exited(2 | 3)) {
                failed.extend(number + 1..config.cases.len());
                let rest = count(config.cases.len() - number - 1, "case");
                say(format!(
                    "WARNING: that failure ends '{name}', with {rest} not run."
                ));
                break;
            }
        }
        if !config.cleanup.is_empty() {
            say(format!("Cleaning '{name}' ..."));
            let cleanup = bash(&ocft_script::section("CLEANUP-AGENT", &config.cleanup))?;
            show(&cleanup);
            say(if cleanup.ending == Termination::Exited(0) {
                "Done.\n"
            } else {
                "WARNING: CLEANUP failed.\n"
            });
        }
        Ok(Some(failed))
    }

    fn bash(&self, sandbox: &mut Sandbox, work: &Path, code: &str) -> Result<ExecResult> {
        let script = work.join("case.sh");
        sandbox.write(&script, encoding_rs::mem::encode_latin1_lossy(code), 0o600)?;
        let mut exec = Exec::new("bash", &[&script.to_string_lossy()], CASE_LIMIT);
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        exec.env.extend(inherited.map(|(name, value)| {
            if name == "PATH" {
                (name, format!("{value}:{}", Exec::PATH))
            } else {
                (name, value)
            }
        }));
        exec.env
            .extend(self.verbose.then(|| ("__OCFT__verbose".into(), "1".into())));
        let tracing = [
            ("OCF_RESKEY_trace_ra".into(), "1".into()),
            ("OCF_TRACE_FILE".into(), "/dev/stderr".into()),
        ];
        exec.env.extend(tracing.into_iter().filter(|_| self.trace));
        (exec.cwd, exec.keep_bytes) = (work.into(), 1 << 20);
        sandbox.exec(exec)
    }
}
