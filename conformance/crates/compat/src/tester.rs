//! The drop-in for ocf-tester. Like the original, it acts on the host.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use ocfkit_ocf::Action;
use ocfkit_ocf::metadata::{Metadata, structure};
use ocfkit_ocf::secrets::Secrets;
use ocfkit_sandbox::{Collect, Supervisor, SupervisorOptions, Termination, users};
use ocfkit_source::text::printable;

use crate::say;

const USAGE: &str =
    "Usage: ocf-tester [-hvqdX] -n resource_name [-o name=value]* /full/path/to/resource/agent

Takes an OCF resource agent through a fixed sequence of actions, on this host.
`ocfkit check` tests far more, in a sandbox.

  -n name         the resource's name
  -o name=value   a parameter of the agent
  -v              show each step, and the agent's output
  -q              hide informational lines
  -d              set HA_debug=1
  -X              set OCF_TRACE_RA=1; implies -v
  -h              this text";
const INTERVAL: &str = "OCF_RESKEY_CRM_meta_interval";
const NO_BINARIES: &str = "OCF_TESTER_FAIL_HAVE_BINARY";
const IS_STOPPED: &str = "Monitoring a stopped resource should return 7";
const IS_ACTIVE: &str = "Monitoring an active resource should return 0";
const UNIMPLEMENTED: i32 = 3;

enum Interruption {
    Aborted,
    Broken(anyhow::Error),
}

impl From<anyhow::Error> for Interruption {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

type Step<T = ()> = std::result::Result<T, Interruption>;

#[derive(Default)]
struct Tester {
    /// Made when the first action is due.
    supervisor: Option<Supervisor>,
    agent: PathBuf,
    verbose: bool,
    quiet: bool,
    variables: BTreeMap<OsString, OsString>,
    metadata: Metadata,
    errors: usize,
    code: i32,
    output: Vec<u8>,
}

pub fn main(args: Vec<OsString>) -> Result<u8> {
    let refuse = |message: &str| {
        eprintln!("{}\n{USAGE}", printable(message));
        Ok(1)
    };
    let (mut tester, mut configured) = (Tester::default(), BTreeMap::<OsString, OsString>::new());
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        match &*arg.to_string_lossy() {
            "-n" => drop(configured.insert(
                "OCF_RESOURCE_INSTANCE".into(),
                args.next().unwrap_or_default(),
            )),
            "-o" => {
                let pair = args.next().unwrap_or_default();
                let mut parts = pair.as_bytes().splitn(2, |&byte| byte == b'=');
                let name = [b"OCF_RESKEY_", parts.next().unwrap_or_default()].concat();
                configured.insert(
                    OsStr::from_bytes(&name).into(),
                    parts.next().map_or(&*pair, OsStr::from_bytes).into(),
                );
            }
            "-v" => tester.verbose = true,
            "-q" => tester.quiet = true,
            "-d" => tester.set("HA_debug", "1"),
            "-X" => {
                tester.set("OCF_TRACE_RA", "1");
                tester.verbose = true;
            }
            option
                if matches!(option, "--version" | "--help")
                    || (option.starts_with('-') && option.len() == 2) =>
            {
                say(if option == "--version" {
                    env!("CARGO_PKG_VERSION")
                } else {
                    USAGE
                });
                return Ok(0);
            }
            option if option.starts_with('-') => {
                return refuse(&format!("unknown option: {option}"));
            }
            _ => {
                tester.agent = arg.into();
                break;
            }
        }
    }
    if std::env::var_os("OCF_ROOT").is_none_or(|root| root.is_empty()) {
        if !Path::new(ocfkit_ocf::DEFAULT_ROOT).is_dir() {
            return refuse(
                "You must supply the location of OCF_ROOT (common location is /usr/lib/ocf)",
            );
        }
        tester.set("OCF_ROOT", ocfkit_ocf::DEFAULT_ROOT);
    }
    let instance = configured
        .get(OsStr::new("OCF_RESOURCE_INSTANCE"))
        .cloned()
        .or_else(|| std::env::var_os("OCF_RESOURCE_INSTANCE"));
    if instance.is_none_or(|name| name.is_empty()) {
        return refuse("You must give your resource a name, set OCF_RESOURCE_INSTANCE");
    } else if !tester.agent.exists() {
        return refuse("You must provide the full path to your resource agent");
    }
    let name = printable(&tester.agent.to_string_lossy());
    tester.inform(&format!("Beginning tests for {name}..."));
    match tester.describe().and_then(|()| tester.exercise(configured)) {
        Err(Interruption::Broken(error)) => return Err(error),
        Err(Interruption::Aborted) => say("Aborting tests"),
        Ok(()) if tester.errors > 0 => {
            eprintln!("Tests failed: {name} failed {} tests", tester.errors)
        }
        Ok(()) => say(format!("{name} passed all tests")),
    }
    Ok(u8::from(tester.errors > 0))
}

impl Tester {
    fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    fn secrets(&self) -> Secrets {
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let variables: BTreeMap<String, String> = self
            .variables
            .iter()
            .map(|(name, value)| (text(name), text(value)))
            .collect();
        Secrets::among(&variables)
    }

    fn inform(&self, line: &str) {
        if !self.quiet {
            say(line);
        }
    }

    fn launch(
        &mut self,
        action: &str,
        title: &str,
        collect: Collect,
        user: Option<(u32, u32)>,
    ) -> Step<i32> {
        if self.verbose {
            say(if title.is_empty() {
                format!("Testing: {action}")
            } else {
                title.into()
            });
        }
        let mut command = Command::new(Path::new(".").join(&self.agent));
        command.arg(action).envs(&self.variables).process_group(0);
        if let Some((user, group)) = user {
            command.uid(user).gid(group);
        }
        // Twice what the agent is told, or advertises, so that only a hang is cut short.
        let told = self
            .variables
            .get(OsStr::new("OCF_RESKEY_CRM_meta_timeout"))
            .and_then(|time| time.to_str()?.parse::<u32>().ok());
        let advertised = self
            .metadata
            .actions
            .iter()
            .filter(|it| it.name == Action::named(action))
            .filter_map(|it| it.timeout);
        let told = told.map(|time| std::time::Duration::from_millis(time.into()));
        let limit = 2 * advertised
            .chain(told)
            .max()
            .unwrap_or(ocfkit_ocf::DEFAULT_TIMEOUT);
        let supervisor = self.supervisor.take().map_or_else(Supervisor::here, Ok)?;
        let terms = SupervisorOptions {
            collect,
            timeout: limit,
            keep_bytes: 1 << 20,
            interrupt: None,
        };
        let outcome = self.supervisor.insert(supervisor).run(command, terms)?;
        // These are the codes that a shell gives.
        (self.code, self.output) = match outcome.ending {
            Termination::Exited(code) => (code, outcome.stdout),
            Termination::Signalled(signal) => (128 + signal, outcome.stdout),
            Termination::NotStarted(reason) => (
                126 + i32::from(reason.starts_with("No such file")),
                reason.into(),
            ),
            _ => {
                let limit = ocfkit_ocf::duration::show(limit);
                say(format!(
                    "* {action} was killed: it did not end within {limit}, or wrote without end"
                ));
                (1, outcome.stdout)
            }
        };
        Ok(self.code)
    }

    fn call(&mut self, action: &str, title: &str) -> Step<i32> {
        self.set("__OCF_ACTION", action);
        self.launch(
            action,
            title,
            if self.verbose {
                Collect::Nothing
            } else {
                Collect::Merged
            },
            None,
        )
    }

    /// Counts a failure of the last call, and says whether there was none.
    fn expect(&mut self, codes: &[i32], message: &str) -> bool {
        let passed = codes.contains(&self.code);
        if !passed {
            self.errors += 1;
            say(format!("* rc={}: {message}", self.code));
        }
        passed
    }

    fn insist(&mut self, code: i32, message: &str) -> Step {
        if self.expect(&[code], message) {
            return Ok(());
        } else if !self.output.trim_ascii().is_empty() {
            let output = self.secrets().mask(&String::from_utf8_lossy(&self.output));
            say(printable(output.trim_end_matches('\n')));
        }
        Err(Interruption::Aborted)
    }

    fn check(&mut self, action: &str, title: &str, code: i32, message: &str) -> Step {
        self.call(action, title)?;
        self.expect(&[code], message);
        Ok(())
    }

    fn require(&mut self, action: &str, title: &str, message: &str) -> Step {
        self.call(action, title)?;
        self.insist(0, message)
    }

    fn lacks(&mut self, action: &str, title: &str, name: &str) -> Step<bool> {
        let lacking = self.call(action, title)? == UNIMPLEMENTED;
        if lacking {
            self.inform(&format!(
                "* Your agent does not support the {name} action (optional)"
            ));
        }
        Ok(lacking)
    }

    fn describe(&mut self) -> Step {
        self.set("OCF_RESKEY_CRM_meta_timeout", "20000");
        self.set(INTERVAL, "10000");
        if rustix::process::geteuid().is_root() {
            self.launch(
                "meta-data",
                "Testing permissions with uid nobody",
                Collect::Stdout,
                Some(users::nobody()),
            )?;
            self.expect(
                &[0],
                "Your agent has too restrictive permissions: should be 755",
            );
        } else {
            say("WARN: Can't check agent's permissions because we're not root; they should be 755");
        }
        self.launch("meta-data", "", Collect::Stdout, None)?;
        let (document, garbled) = ocfkit_source::xml::decode("-".into(), &self.output);
        // These are xmllint's exit codes.
        let (code, flaws) = match garbled.map_or_else(|| Metadata::parse(&document.text), Err) {
            Err(flaw) => (1, vec![flaw]),
            Ok(metadata) => {
                let mut flaws = structure::flaws(&metadata);
                flaws.extend(
                    metadata
                        .version()
                        .is_none()
                        .then(|| metadata.root.flaw("<resource-agent> lacks <version>")),
                );
                self.metadata = metadata;
                (if flaws.is_empty() { 0 } else { 4 }, flaws)
            }
        };
        flaws
            .iter()
            .for_each(|flaw| eprintln!("{}", printable(&document.error(flaw).to_string())));
        self.code = code;
        self.expect(
            &[0],
            "Your agent produces meta-data which does not conform to ra-api-1.dtd",
        );

        self.set(NO_BINARIES, "1");
        let unimplemented = self.call("meta-data", "")? == UNIMPLEMENTED;
        let lack = unimplemented.then_some("Your agent does not support the meta-data action");
        self.expect(
            &[0],
            lack.unwrap_or("The meta-data action cannot fail and must return 0"),
        );
        self.variables.remove(OsStr::new(NO_BINARIES));
        Ok(())
    }

    fn exercise(&mut self, configured: BTreeMap<OsString, OsString>) -> Step {
        self.variables.extend(configured);
        match self.call("validate-all", "")? {
            UNIMPLEMENTED => {
                self.expect(&[0], "Your agent does not support the validate-all action");
            }
            _ => self.insist(
                0,
                "Validation failed.  Did you supply enough options with -o ?",
            )?,
        }
        match self.call("monitor", "Checking current state")? {
            UNIMPLEMENTED => self.insist(7, "Your agent does not support the monitor action")?,
            7 => {}
            8 => {
                self.require(
                    "demote",
                    "Cleanup, demote",
                    "Your agent was promoted and could not be demoted",
                )?;
                self.require(
                    "stop",
                    "Cleanup, stop",
                    "Your agent was promoted and could not be stopped",
                )?;
            }
            _ => self.require("stop", "", "Your agent was active and could not be stopped")?,
        }
        self.check("monitor", "", 7, IS_STOPPED)?;

        self.set(NO_BINARIES, "1");
        self.probe(
            &[7, 5],
            "The initial probe for a stopped resource should return 7 or 5 even if all binaries are missing",
        )?;
        self.variables.remove(OsStr::new(NO_BINARIES));
        self.require(
            "start",
            "",
            "Start failed.  Did you supply enough options with -o ?",
        )?;
        self.check("monitor", "", 0, IS_ACTIVE)?;
        self.probe(&[0], "Probing an active resource should return 0")?;
        if !self.lacks("notify", "", "notify")? {
            self.expect(&[0], "The notify action cannot fail and must return 0");
        }
        self.roles()?;

        self.require("stop", "", "Stop failed")?;
        self.check("monitor", "", 7, IS_STOPPED)?;
        self.require("start", "Restarting resource...", "Start failed")?;
        self.check("monitor", "", 0, IS_ACTIVE)?;
        let message = "Starting a running resource is required to succeed";
        self.check("start", "Testing: starting a started resource", 0, message)?;
        self.check("monitor", "", 0, IS_ACTIVE)?;
        self.require(
            "stop",
            "Stopping resource",
            "Stop could not clean up after multiple starts",
        )?;
        self.check("monitor", "", 7, IS_STOPPED)?;
        let message = "Stopping a stopped resource is required to succeed";
        self.check("stop", "Testing: stopping a stopped resource", 0, message)?;
        self.check("monitor", "", 7, IS_STOPPED)?;

        // The original says nothing when migrate_to is the one that is missing.
        if self.call("migrate_to", "Checking for migrate_to action")? != UNIMPLEMENTED {
            self.lacks(
                "migrate_from",
                "Checking for migrate_from action",
                "migrate",
            )?;
        }
        self.lacks("reload", "Checking for reload action", "reload")
            .map(drop)
    }

    fn probe(&mut self, codes: &[i32], message: &str) -> Step {
        self.set(INTERVAL, "0");
        self.call("monitor", "")?;
        self.expect(codes, message);
        self.set(INTERVAL, "20000");
        Ok(())
    }

    fn roles(&mut self) -> Step {
        match (
            self.lacks("demote", "Checking for demote action", "demote")?,
            self.lacks("promote", "Checking for promote action", "promote")?,
        ) {
            (true, true) => {
                self.inform("* Your agent does not support promotable clones (optional)")
            }
            (false, false) => {
                let message = "Demoting a start resource should not fail";
                self.check(
                    "demote",
                    "Testing: demotion of started resource",
                    0,
                    message,
                )?;
                self.check("promote", "", 0, "Promote failed")?;
                self.require("demote", "", "Demote failed")?;
                let message = "Demoting a demoted resource should not fail";
                self.check(
                    "demote",
                    "Testing: demotion of demoted resource",
                    0,
                    message,
                )?;
                self.require("promote", "Promoting resource", "Promote failed")?;
                let message = "Promoting a promoted resource should not fail";
                self.check(
                    "promote",
                    "Testing: promotion of promoted resource",
                    0,
                    message,
                )?;
                self.require("demote", "Demoting resource", "Demote failed")?;
            }
            _ => {
                say("* Your agent partially supports promotable clones");
                self.errors += 1;
            }
        }
        Ok(())
    }
}
