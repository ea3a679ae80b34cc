//! An agent whose statements are followed: what one call ran, and what all calls have reached.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use ocfkit_discovery::Agent;
use ocfkit_findings::Coverage;
use ocfkit_sandbox::{ExecResult, Sandbox, SandboxFacts, Termination};
use ocfkit_script::{Statement, find_deciding_statement};
use ocfkit_settings::Settings;
use ocfkit_source::document::{Document, SourceLocation, TextOrigin};
use ocfkit_source::files;

use super::interpreter::{Interpreter, Language, TraceOptions};
use super::{python, shell};

pub const MAX_SCRIPT_BYTES: usize = 4 << 20;
/// Of a longer trace, only the end is read.
const MAX_TRACE_BYTES: u64 = 1 << 20;
const RECORD_SEPARATOR: char = '\x1e';

/// A shell or Python agent that reports the statements that it runs.
pub struct Script {
    /// The author's file, without secrets.
    source: Document,
    statements: Vec<Statement>,
    /// One for each statement.
    run_counts: Vec<RunCounts>,
    trace_file: PathBuf,
    instrumentation: Instrumentation,
}

/// How a script is made to report its statements.
enum Instrumentation {
    /// The directory that Python needs on its path.
    PythonHook(PathBuf),
    /// The file that takes the place of a shell script.
    ShellMarkers(PathBuf),
}

/// Coverage leaves out the lines that only print help or metadata.
#[derive(Clone, Copy)]
pub enum CallPurpose {
    Action,
    Help,
}

/// How often a statement has run, in all sessions.
#[derive(Default)]
struct RunCounts {
    in_actions: AtomicU64,
    in_help: AtomicU64,
}

impl RunCounts {
    fn add_run(&self, purpose: CallPurpose) {
        let count = match purpose {
            CallPurpose::Action => &self.in_actions,
            CallPurpose::Help => &self.in_help,
        };
        count.fetch_add(1, Ordering::Relaxed);
    }
}

/// One statement as it was about to run.
#[derive(Clone)]
pub struct StatementVisit {
    pub line: usize,
    /// Its variables, if they were asked for.
    pub values: String,
}

/// The way that one call took through the script.
#[derive(Clone, Default)]
pub struct ExecutionPath {
    pub visits: Vec<StatementVisit>,
    /// The line that its result came from, or at which it was killed.
    pub deciding_line: Option<usize>,
}

/// What a script appends to the trace file for one statement.
struct TraceRecord<'a> {
    /// A shell's background job has a `-` after its parent's pid.
    pid: &'a str,
    statement_index: usize,
    values: &'a str,
}

impl<'a> TraceRecord<'a> {
    fn parse(record: &'a str) -> Option<Self> {
        let mut fields = record.splitn(3, ' ');
        Some(Self {
            pid: fields.next()?,
            statement_index: fields.next()?.parse().ok()?,
            values: fields.next().unwrap_or_default(),
        })
    }
}

impl Script {
    /// Prepares a sandbox for following the agent, and leaves the agent itself as it is.
    ///
    /// `None` if it is no shell or Python script. An error says why a script cannot be followed.
    pub(crate) fn install(
        sandbox: &mut Sandbox,
        facts: &SandboxFacts,
        agent: &Agent,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        if settings.no_lines {
            return Ok(None);
        }
        let Some(interpreter) = Interpreter::read(&agent.path) else {
            return Ok(None);
        };
        let dir = facts.work_dir.join("lines");
        let trace_file = dir.join("trail");
        let options = TraceOptions {
            dir: &dir,
            trace_file: &trace_file,
            with_values: settings.shows_values,
        };
        sandbox.make_dir(&dir, 0o755)?;
        let (statements, instrumentation) = match interpreter.language() {
            Some(Language::Python) => {
                let statements =
                    python::install_hook(sandbox, &interpreter, &agent.path, &options)?;
                (statements, Instrumentation::PythonHook(dir))
            }
            Some(Language::Shell) => {
                ensure!(facts.confined, "that takes the sandbox");
                let text = files::read(&agent.path, MAX_SCRIPT_BYTES)?;
                let marked = shell::mark_and_check(sandbox, &interpreter, &text, &options)?;
                (
                    marked.statements,
                    Instrumentation::ShellMarkers(dir.join(shell::MARKED_FILE)),
                )
            }
            None => return Ok(None),
        };
        sandbox.write(&trace_file, "", 0o666)?;

        let source_bytes = files::read(&agent.source, MAX_SCRIPT_BYTES)?;
        let source_text = String::from_utf8_lossy(&source_bytes);
        let without_secrets = settings.secrets().mask_keeping_offsets(&source_text);
        let source_path = agent.source.to_string_lossy().into();
        Ok(Some(Self {
            source: Document::new(source_path, without_secrets, TextOrigin::FileContent),
            run_counts: statements.iter().map(|_| RunCounts::default()).collect(),
            statements,
            trace_file,
            instrumentation,
        }))
    }

    /// Replaces a shell agent with its marked copy, in this sandbox only.
    pub(crate) fn activate(&self, sandbox: &mut Sandbox, agent: &Agent) -> Result<()> {
        let Instrumentation::ShellMarkers(marked_file) = &self.instrumentation else {
            return Ok(());
        };
        let real_path = agent.path.canonicalize()?;
        let mode = real_path.metadata()?.mode() & 0o777;
        sandbox
            .remove(&real_path)
            .context("the sandbox cannot put a copy in its place")?;
        sandbox.copy(marked_file, &real_path, mode)
    }

    /// Adds the variables that a call needs in order to be followed.
    pub(crate) fn add_variables(&self, env: &mut BTreeMap<String, String>) {
        let Instrumentation::PythonHook(hook_dir) = &self.instrumentation else {
            return;
        };
        let python_path = match env.get("PYTHONPATH") {
            Some(other_dirs) => format!("{}:{other_dirs}", hook_dir.display()),
            None => hook_dir.display().to_string(),
        };
        env.insert("PYTHONPATH".into(), python_path);
    }

    /// Empties the trace file and counts its statements. Returns those that the call's own process
    /// ran.
    pub(crate) fn collect_trace(
        &self,
        sandbox: &mut Sandbox,
        execution: &ExecResult,
        purpose: CallPurpose,
    ) -> Result<ExecutionPath> {
        let trace = sandbox.drain(&self.trace_file, MAX_TRACE_BYTES)?;
        let own_pid = execution.pid.to_string();
        let mut own_statements = Vec::new();
        let mut visits = Vec::new();
        for record in trace.split(RECORD_SEPARATOR).filter_map(TraceRecord::parse) {
            let Some(statement) = self.statements.get(record.statement_index) else {
                continue;
            };
            self.run_counts[record.statement_index].add_run(purpose);
            if record.pid == own_pid {
                own_statements.push(statement);
                visits.push(StatementVisit {
                    line: statement.line,
                    values: record.values.into(),
                });
            }
        }

        // Python's hook gives up in a very long loop.
        let is_incomplete = trace.contains(&format!("{RECORD_SEPARATOR}{own_pid} lost"));
        let deciding_statement = match execution.termination {
            _ if is_incomplete => None,
            Termination::Exited(_) => find_deciding_statement(&own_statements),
            _ => own_statements.last().copied(),
        };
        Ok(ExecutionPath {
            deciding_line: deciding_statement.map(|statement| statement.line),
            visits,
        })
    }

    pub fn location(&self, line: usize) -> SourceLocation {
        self.source.locate_line(line)
    }

    /// Lines that only help and metadata reach are left out.
    pub(crate) fn coverage(&self) -> Coverage {
        #[derive(Default)]
        struct LineRuns {
            in_actions: u64,
            ran_for_help: bool,
        }

        let mut lines: BTreeMap<usize, LineRuns> = BTreeMap::new();
        for (statement, counts) in self.statements.iter().zip(&self.run_counts) {
            let runs = lines.entry(statement.line).or_default();
            let in_actions = counts.in_actions.load(Ordering::Relaxed);
            runs.in_actions = runs.in_actions.max(in_actions);
            runs.ran_for_help |= counts.in_help.load(Ordering::Relaxed) > 0;
        }
        let counted_lines = lines
            .into_iter()
            .filter(|(_, runs)| runs.in_actions > 0 || !runs.ran_for_help)
            .map(|(line, runs)| (line, runs.in_actions));
        Coverage::new(&self.source, counted_lines.collect())
    }
}
