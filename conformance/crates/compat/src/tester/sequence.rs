//! The tests of ocf-tester, in the original's order and with its messages.

use ocfkit_ocf::metadata::{Metadata, structure};
use ocfkit_sandbox::Collect;
use ocfkit_source::document::Flaw;
use ocfkit_source::text::printable;
use ocfkit_source::xml;

use super::arguments::Options;
use super::caller::{AgentCaller, Reply, TIMEOUT_VARIABLE};
use crate::output::print_line;

const INTERVAL_VARIABLE: &str = "OCF_RESKEY_CRM_meta_interval";
/// Makes the shell library pretend that no program is installed.
const NO_BINARIES_VARIABLE: &str = "OCF_TESTER_FAIL_HAVE_BINARY";

const SUCCESS: i32 = 0;
const UNIMPLEMENTED: i32 = 3;
const NOT_INSTALLED: i32 = 5;
const NOT_RUNNING: i32 = 7;
const RUNNING_PROMOTED: i32 = 8;

// The original reports the exit code of xmllint.
const XMLLINT_MALFORMED: i32 = 1;
const XMLLINT_INVALID: i32 = 4;

/// Why the sequence ended early.
enum Interruption {
    /// The agent failed a test that the later ones depend on.
    Aborted,
    /// ocfkit itself could not go on.
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Interruption {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

type TestResult<T = ()> = Result<T, Interruption>;

/// A call of the agent, with the line that announces it under `-v`.
#[derive(Clone, Copy)]
struct Step<'a> {
    action: &'a str,
    title: Option<&'a str>,
}

fn step(action: &str) -> Step<'_> {
    Step {
        action,
        title: None,
    }
}

impl<'a> Step<'a> {
    fn titled(self, title: &'a str) -> Self {
        Self {
            title: Some(title),
            ..self
        }
    }
}

/// Runs the tests and prints the verdict. Returns how many failed.
pub fn run(options: Options) -> anyhow::Result<usize> {
    let name = printable(&options.agent.to_string_lossy());
    if !options.quiet {
        print_line(format!("Beginning tests for {name}..."));
    }
    let mut tester = Tester {
        agent: AgentCaller::new(&options.agent, options.variables.clone())?,
        options,
        failures: 0,
    };
    match tester.test_all() {
        Err(Interruption::Error(error)) => return Err(error),
        Err(Interruption::Aborted) => print_line("Aborting tests"),
        Ok(()) if tester.failures > 0 => {
            eprintln!("Tests failed: {name} failed {} tests", tester.failures);
        }
        Ok(()) => print_line(format!("{name} passed all tests")),
    }
    Ok(tester.failures)
}

struct Tester {
    options: Options,
    agent: AgentCaller,
    failures: usize,
}

impl Tester {
    fn test_all(&mut self) -> TestResult {
        self.agent.set(TIMEOUT_VARIABLE, "20000");
        self.agent.set(INTERVAL_VARIABLE, "10000");
        self.test_permissions()?;
        self.test_metadata_document()?;
        self.test_metadata_without_binaries()?;

        self.agent
            .variables
            .append(&mut self.options.resource_variables);
        self.test_validation()?;
        self.ensure_stopped()?;
        self.test_probes_and_start()?;
        self.test_notify()?;
        self.test_roles()?;
        self.test_repeated_start_and_stop()?;
        self.test_optional_actions()
    }

    fn test_permissions(&mut self) -> TestResult {
        if !rustix::process::geteuid().is_root() {
            print_line(
                "WARN: Can't check agent's permissions because we're not root; they should be 755",
            );
            return Ok(());
        }
        self.announce(step("meta-data").titled("Testing permissions with uid nobody"));
        let reply = self.agent.call_as_nobody("meta-data", Collect::Stdout)?;
        if reply.code != SUCCESS {
            self.fail(
                reply.code,
                "Your agent has too restrictive permissions: should be 755",
            );
        }
        Ok(())
    }

    fn test_metadata_document(&mut self) -> TestResult {
        self.announce(step("meta-data"));
        let reply = self.agent.call("meta-data", Collect::Stdout)?;
        let (document, garbled) = xml::decode("-".into(), &reply.output);
        let parsed = match garbled {
            Some(flaw) => Err(flaw),
            None => Metadata::parse(&document.text),
        };
        let (code, flaws) = match parsed {
            Ok(metadata) => {
                self.agent.metadata = metadata;
                (XMLLINT_INVALID, find_schema_flaws(&self.agent.metadata))
            }
            Err(flaw) => (XMLLINT_MALFORMED, vec![flaw]),
        };
        for flaw in &flaws {
            eprintln!("{}", printable(&document.error(flaw).to_string()));
        }
        if !flaws.is_empty() {
            self.fail(
                code,
                "Your agent produces meta-data which does not conform to ra-api-1.dtd",
            );
        }
        Ok(())
    }

    fn test_metadata_without_binaries(&mut self) -> TestResult {
        self.agent.set(NO_BINARIES_VARIABLE, "1");
        match self.call(step("meta-data"))?.code {
            SUCCESS => {}
            UNIMPLEMENTED => self.fail(
                UNIMPLEMENTED,
                "Your agent does not support the meta-data action",
            ),
            code => self.fail(code, "The meta-data action cannot fail and must return 0"),
        }
        self.agent.unset(NO_BINARIES_VARIABLE);
        Ok(())
    }

    fn test_validation(&mut self) -> TestResult {
        let reply = self.call(step("validate-all"))?;
        match reply.code {
            SUCCESS => {}
            UNIMPLEMENTED => self.fail(
                UNIMPLEMENTED,
                "Your agent does not support the validate-all action",
            ),
            _ => {
                return self.abort(
                    &reply,
                    "Validation failed.  Did you supply enough options with -o ?",
                );
            }
        }
        Ok(())
    }

    fn ensure_stopped(&mut self) -> TestResult {
        let reply = self.call(step("monitor").titled("Checking current state"))?;
        match reply.code {
            NOT_RUNNING => {}
            UNIMPLEMENTED => {
                return self.abort(&reply, "Your agent does not support the monitor action");
            }
            RUNNING_PROMOTED => {
                self.require(
                    step("demote").titled("Cleanup, demote"),
                    "Your agent was promoted and could not be demoted",
                )?;
                self.require(
                    step("stop").titled("Cleanup, stop"),
                    "Your agent was promoted and could not be stopped",
                )?;
            }
            _ => self.require(
                step("stop"),
                "Your agent was active and could not be stopped",
            )?,
        }
        self.expect_stopped()
    }

    fn test_probes_and_start(&mut self) -> TestResult {
        self.agent.set(NO_BINARIES_VARIABLE, "1");
        self.probe(
            &[NOT_RUNNING, NOT_INSTALLED],
            "The initial probe for a stopped resource should return 7 or 5 even if all binaries are missing",
        )?;
        self.agent.unset(NO_BINARIES_VARIABLE);
        self.require(
            step("start"),
            "Start failed.  Did you supply enough options with -o ?",
        )?;
        self.expect_active()?;
        self.probe(&[SUCCESS], "Probing an active resource should return 0")
    }

    fn test_notify(&mut self) -> TestResult {
        match self.call(step("notify"))?.code {
            SUCCESS => {}
            UNIMPLEMENTED => self.note_unsupported("notify"),
            code => self.fail(code, "The notify action cannot fail and must return 0"),
        }
        Ok(())
    }

    fn test_roles(&mut self) -> TestResult {
        let can_demote = self.supports(
            step("demote").titled("Checking for demote action"),
            "demote",
        )?;
        let can_promote = self.supports(
            step("promote").titled("Checking for promote action"),
            "promote",
        )?;
        if can_demote && can_promote {
            self.test_role_changes()?;
        } else if can_demote || can_promote {
            print_line("* Your agent partially supports promotable clones");
            self.failures += 1;
        } else {
            self.inform("* Your agent does not support promotable clones (optional)");
        }
        Ok(())
    }

    fn test_role_changes(&mut self) -> TestResult {
        let promote = step("promote");
        let demote = step("demote");
        self.expect_success(
            demote.titled("Testing: demotion of started resource"),
            "Demoting a start resource should not fail",
        )?;
        self.expect_success(promote, "Promote failed")?;
        self.require(demote, "Demote failed")?;
        self.expect_success(
            demote.titled("Testing: demotion of demoted resource"),
            "Demoting a demoted resource should not fail",
        )?;
        self.require(promote.titled("Promoting resource"), "Promote failed")?;
        self.expect_success(
            promote.titled("Testing: promotion of promoted resource"),
            "Promoting a promoted resource should not fail",
        )?;
        self.require(demote.titled("Demoting resource"), "Demote failed")
    }

    fn test_repeated_start_and_stop(&mut self) -> TestResult {
        let start = step("start");
        let stop = step("stop");
        self.require(stop, "Stop failed")?;
        self.expect_stopped()?;
        self.require(start.titled("Restarting resource..."), "Start failed")?;
        self.expect_active()?;
        self.expect_success(
            start.titled("Testing: starting a started resource"),
            "Starting a running resource is required to succeed",
        )?;
        self.expect_active()?;
        self.require(
            stop.titled("Stopping resource"),
            "Stop could not clean up after multiple starts",
        )?;
        self.expect_stopped()?;
        self.expect_success(
            stop.titled("Testing: stopping a stopped resource"),
            "Stopping a stopped resource is required to succeed",
        )?;
        self.expect_stopped()
    }

    fn test_optional_actions(&mut self) -> TestResult {
        // The original says nothing when migrate_to is the one that is missing.
        let migrate_to = step("migrate_to").titled("Checking for migrate_to action");
        if self.call(migrate_to)?.code != UNIMPLEMENTED {
            let migrate_from = step("migrate_from").titled("Checking for migrate_from action");
            self.supports(migrate_from, "migrate")?;
        }
        let reload = step("reload").titled("Checking for reload action");
        self.supports(reload, "reload")?;
        Ok(())
    }

    fn inform(&self, line: &str) {
        if !self.options.quiet {
            print_line(line);
        }
    }

    fn note_unsupported(&self, feature: &str) {
        self.inform(&format!(
            "* Your agent does not support the {feature} action (optional)"
        ));
    }

    fn announce(&self, step: Step) {
        if self.options.verbose {
            match step.title {
                Some(title) => print_line(title),
                None => print_line(format!("Testing: {}", step.action)),
            }
        }
    }

    /// Under `-v` the agent's output goes straight to the user, and is not in the reply.
    fn call(&mut self, step: Step) -> TestResult<Reply> {
        self.announce(step);
        self.agent.set("__OCF_ACTION", step.action);
        let collect = if self.options.verbose {
            Collect::Nothing
        } else {
            Collect::Merged
        };
        Ok(self.agent.call(step.action, collect)?)
    }

    fn fail(&mut self, code: i32, message: &str) {
        self.failures += 1;
        print_line(format!("* rc={code}: {message}"));
    }

    /// Counts a failure, shows what the agent said, and ends the sequence.
    fn abort(&mut self, reply: &Reply, message: &str) -> TestResult {
        self.fail(reply.code, message);
        if !reply.output.trim_ascii().is_empty() {
            let output = String::from_utf8_lossy(&reply.output);
            let masked = self.agent.secrets().mask(&output);
            print_line(printable(masked.trim_end_matches('\n')));
        }
        Err(Interruption::Aborted)
    }

    /// Aborts unless the step succeeds.
    fn require(&mut self, step: Step, message: &str) -> TestResult {
        let reply = self.call(step)?;
        if reply.code != SUCCESS {
            return self.abort(&reply, message);
        }
        Ok(())
    }

    /// Counts a failure unless the step gives one of the codes, and goes on either way.
    fn expect(&mut self, step: Step, codes: &[i32], message: &str) -> TestResult {
        let code = self.call(step)?.code;
        if !codes.contains(&code) {
            self.fail(code, message);
        }
        Ok(())
    }

    fn expect_success(&mut self, step: Step, message: &str) -> TestResult {
        self.expect(step, &[SUCCESS], message)
    }

    fn expect_active(&mut self) -> TestResult {
        let message = "Monitoring an active resource should return 0";
        self.expect(step("monitor"), &[SUCCESS], message)
    }

    fn expect_stopped(&mut self) -> TestResult {
        let message = "Monitoring a stopped resource should return 7";
        self.expect(step("monitor"), &[NOT_RUNNING], message)
    }

    fn probe(&mut self, codes: &[i32], message: &str) -> TestResult {
        self.agent.set(INTERVAL_VARIABLE, "0");
        self.expect(step("monitor"), codes, message)?;
        self.agent.set(INTERVAL_VARIABLE, "20000");
        Ok(())
    }

    /// Calls an optional action, and notes it if the agent does not implement it.
    fn supports(&mut self, step: Step, feature: &str) -> TestResult<bool> {
        let is_supported = self.call(step)?.code != UNIMPLEMENTED;
        if !is_supported {
            self.note_unsupported(feature);
        }
        Ok(is_supported)
    }
}

fn find_schema_flaws(metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = structure::find_flaws(metadata);
    if metadata.version().is_none() {
        flaws.push(metadata.root.flaw("<resource-agent> lacks <version>"));
    }
    flaws
}
