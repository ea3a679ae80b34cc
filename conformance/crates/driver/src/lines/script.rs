//! An agent whose statements are followed: what one call ran, and what all calls have reached.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ocfkit_discovery::Agent;
use ocfkit_findings::Coverage;
use ocfkit_sandbox::{Exec, ExecResult, Sandbox, SandboxFacts, Termination};
use ocfkit_script::statement::Statement;
use ocfkit_script::{ending, shell};
use ocfkit_settings::Settings;
use ocfkit_source::document::{Document, SourceLocation};
use ocfkit_source::files;
use ocfkit_source::text::{file_name, printable};

use super::python;

const MAX_SCRIPT_BYTES: usize = 4 << 20;
/// Of a longer trail, the end is read.
const MAX_TRAIL_BYTES: u64 = 1 << 20;

pub struct Script {
    /// The author's file, without secrets.
    source: Document,
    statements: Vec<Statement>,
    /// How often each statement ran: in actions, and for help or metadata.
    visits: Vec<[AtomicU64; 2]>,
    trail: PathBuf,
    means: Means,
}

/// How the statements come to be noted.
enum Means {
    /// The directory that Python needs on its path.
    Hook(PathBuf),
    /// The text that takes the place of a shell script.
    Markers(Vec<u8>),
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
    pub ending: Option<usize>,
}

impl Script {
    /// Prepares a sandbox, and leaves the agent as it is. `None` if it is no shell or Python script; an error says why else not.
    pub fn install(
        sandbox: &mut Sandbox,
        facts: &SandboxFacts,
        agent: &Agent,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        if settings.no_lines {
            return Ok(None);
        }
        let head = String::from_utf8_lossy(&files::head(&agent.path)).into_owned();
        let Some(first_line) = head.strip_prefix("#!").and_then(|it| it.split('\n').next()) else {
            return Ok(None);
        };
        let interpreter = Vec::from_iter(first_line.split([' ', '\t']).filter(|it| !it.is_empty()));
        let name = interpreter
            .iter()
            .map(|it| file_name(it))
            .find(|it| *it != "env" && !it.starts_with('-'));
        let dir = facts.work_dir.join("lines");
        let with_values = settings.shows_values;
        let trail = dir.join("trail");
        sandbox.make_dir(&dir, 0o755)?;
        let (statements, means) = match name.unwrap_or_default() {
            name if name.starts_with("python") => (
                python::prepare(
                    sandbox,
                    &interpreter,
                    &agent.path,
                    [&dir, &trail],
                    with_values,
                )?,
                Means::Hook(dir),
            ),
            "sh" | "dash" | "bash" => {
                ensure!(facts.confined, "that takes the sandbox");
                let text = files::read(&agent.path, MAX_SCRIPT_BYTES)?;
                let marked = shell::mark(&text, &trail.to_string_lossy(), with_values)
                    .map_err(|why| anyhow!(why))?;
                require_readable(sandbox, &interpreter, &marked.text, &dir)?;
                (marked.statements, Means::Markers(marked.text))
            }
            _ => return Ok(None),
        };
        sandbox.write(&trail, "", 0o666)?;
        let text = settings
            .secrets()
            .blank(&String::from_utf8_lossy(&files::read(
                &agent.source,
                MAX_SCRIPT_BYTES,
            )?));
        let source = Document::new(agent.source.to_string_lossy().into(), text, false);
        let visits = statements.iter().map(|_| Default::default()).collect();
        Ok(Some(Self {
            source,
            statements,
            visits,
            trail,
            means,
        }))
    }

    /// From now on, this sandbox runs a shell script with its markers.
    pub fn put_in_place(&self, sandbox: &mut Sandbox, agent: &Agent) -> Result<()> {
        let Means::Markers(text) = &self.means else {
            return Ok(());
        };
        let real = agent.path.canonicalize()?;
        let mode = real.metadata()?.mode() & 0o777;
        sandbox
            .remove(&real)
            .context("the sandbox cannot put a copy in its place")?;
        sandbox.write(&real, text, mode)
    }

    /// Adds what a call needs in order to be followed.
    pub fn attach(&self, env: &mut BTreeMap<String, String>) {
        if let Means::Hook(hook) = &self.means {
            let others = env
                .get("PYTHONPATH")
                .map(|others| format!(":{others}"))
                .unwrap_or_default();
            env.insert("PYTHONPATH".into(), format!("{}{others}", hook.display()));
        }
    }

    /// Counts what has run since this was last asked, and returns the call's own part of it.
    pub fn collect(
        &self,
        sandbox: &mut Sandbox,
        outcome: &ExecResult,
        is_help: bool,
    ) -> Result<ExecutionPath> {
        let text = sandbox.drain(&self.trail, MAX_TRAIL_BYTES)?;
        let own_pid = outcome.pid.to_string();
        let mut path = Vec::new();
        let mut visits = Vec::new();
        for (pid, index, values) in text.split('\x1e').filter_map(parse_record) {
            let Some(statement) = self.statements.get(index) else {
                continue;
            };
            self.visits[index][usize::from(is_help)].fetch_add(1, Ordering::Relaxed);
            if pid == own_pid {
                path.push(statement);
                visits.push(StatementVisit {
                    line: statement.line,
                    values: values.into(),
                });
            }
        }
        let last = match outcome.ending {
            _ if text.contains(&format!("\x1e{own_pid} lost")) => None,
            Termination::Exited(_) => ending::decider(&path),
            _ => path.len().checked_sub(1),
        };
        Ok(ExecutionPath {
            ending: last.map(|at| path[at].line),
            visits,
        })
    }

    pub fn place(&self, line: usize) -> SourceLocation {
        self.source.place_of_line(line)
    }

    /// Lines that only help and metadata reach are left out.
    pub fn coverage(&self) -> Coverage {
        let mut lines: BTreeMap<usize, [u64; 2]> = BTreeMap::new();
        for (statement, visits) in self.statements.iter().zip(&self.visits) {
            let most = lines.entry(statement.line).or_default();
            *most = [0, 1].map(|kind| most[kind].max(visits[kind].load(Ordering::Relaxed)));
        }
        let counted = lines
            .into_iter()
            .filter(|(_, [in_actions, for_help])| *in_actions > 0 || *for_help == 0);
        Coverage::new(
            &self.source,
            counted
                .map(|(line, [in_actions, _])| (line, in_actions))
                .collect(),
        )
    }
}

fn parse_record(record: &str) -> Option<(&str, usize, &str)> {
    let mut fields = record.splitn(3, ' ');
    Some((
        fields.next()?,
        fields.next()?.parse().ok()?,
        fields.next().unwrap_or_default(),
    ))
}

/// Refuses a marked script that its own shell cannot read.
fn require_readable(
    sandbox: &mut Sandbox,
    interpreter: &[&str],
    text: &[u8],
    dir: &Path,
) -> Result<()> {
    let draft = dir.join("marked");
    sandbox.write(&draft, text, 0o644)?;
    let file = draft.to_string_lossy();
    // A script can switch this on, but not while it is only read.
    let extglob: &[&str] = if interpreter.iter().any(|it| file_name(it) == "bash") {
        &["-O", "extglob"]
    } else {
        &[]
    };
    let parse = Exec::new(
        interpreter[0],
        &[&interpreter[1..], extglob, &["-n", &file]].concat(),
        Duration::from_secs(60),
    );
    let parsed = sandbox.exec(parse)?;
    let said = parsed
        .stderr
        .lines()
        .next()
        .unwrap_or_default()
        .replace(&*file, "it");
    ensure!(
        parsed.ending == Termination::Exited(0),
        "its shell says: {}",
        printable(&said)
    );
    Ok(())
}
