//! A copy that the administrator's own command makes, in a data directory that has been emptied for
//! it.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ocf_sdk::Explain;
use ocfkit_pg_core::model::FailureKind;
use uzers::os::unix::UserExt;

use super::job::RepairJob;
use super::outcome::{RepairFailure, RepairResult, report_progress};
use crate::conninfo;
use crate::gather::notes::Layout;
use crate::volumes::{self, entries};

/// So that PostgreSQL's own tools find the primary as the agent would.
const LIBPQ_VARIABLES: [(&str, &str); 8] = [
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("passfile", "PGPASSFILE"),
    ("application_name", "PGAPPNAME"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];
const LINES_KEPT: usize = 20;
const LINE_LENGTH: usize = 200;

pub fn fill(job: &RepairJob, command: &str, layout: &Layout, aside: &Path) -> RepairResult {
    let answer = job.ask_source("replication=true", "SHOW server_version_num")?;
    let version_number: u32 = answer.concat().trim().parse()?;
    let version = (version_number / 10_000).to_string();
    // No link leads to these, as after a command that was interrupted.
    for path in tablespace_contents(layout, &version)? {
        let place = aside
            .join("unlinked")
            .join(path.strip_prefix("/").unwrap_or(&path));
        volumes::relocate(&path, &place)
            .explain(format_args!("cannot move {} aside", path.display()))?;
    }
    // Backup tools want nothing in the directory, not even a link.
    let wal = job.data_dir.join("pg_wal");
    let wal_dir = fs::read_link(&wal)
        .ok()
        .map(|target| job.data_dir.join(target));
    if wal_dir.is_some() {
        fs::remove_file(&wal)?;
    }

    let contents = || -> io::Result<Vec<PathBuf>> {
        let mut listed = Vec::new();
        for dir in wal_dir.iter().chain([&job.data_dir]) {
            listed.extend(entries(dir)?.into_iter().map(|(_, path)| path));
        }
        Ok([tablespace_contents(layout, &version)?, listed].concat())
    };
    let before = contents()?;
    let outcome = run(job, command).and_then(|()| check(job));
    if outcome.is_err() {
        for path in contents()?.iter().filter(|path| !before.contains(path)) {
            remove(path).explain(format_args!(
                "cannot remove {} of the failed copy",
                path.display()
            ))?;
        }
    }
    if let Some(dir) = wal_dir
        && !wal.is_symlink()
    {
        relink(&wal, &dir).explain(format_args!("cannot move the WAL to {}", dir.display()))?;
    }
    outcome?;

    let mut dirs = volumes::tablespace_dirs(&job.data_dir);
    dirs.push(wal);
    for dir in dirs {
        rustix::fs::syncfs(fs::File::open(dir)?)?;
    }
    Ok(())
}

/// What this major version has in the directories of the tablespaces.
fn tablespace_contents(layout: &Layout, version: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for dir in &layout.tablespaces {
        let entries = volumes::version_entries(dir, version)?;
        paths.extend(entries.into_iter().map(|(_, path)| path));
    }
    Ok(paths)
}

fn remove(path: &Path) -> io::Result<()> {
    if path.is_dir() && !path.is_symlink() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    }
}

fn relink(wal: &Path, dir: &Path) -> io::Result<()> {
    volumes::relocate_contents(wal, dir)?;
    volumes::remove_tree(wal).and_then(|()| symlink(dir, wal))
}

/// The shell for the command, with an environment of its own.
fn shell(job: &RepairJob, command: &str) -> Command {
    let options = conninfo::parse(&job.conninfo).unwrap_or_default();
    let inherited_path = std::env::var("PATH").unwrap_or("/usr/bin:/bin".into());
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command])
        .current_dir("/")
        .env_clear()
        .env("PATH", format!("{}:{inherited_path}", job.bindir.display()))
        .env("USER", &job.user)
        .env("LOGNAME", &job.user)
        .env("PGDATA", &job.data_dir);
    if let Some(user) = uzers::get_user_by_name(&job.user) {
        shell.env("HOME", user.home_dir());
    }
    if let Some(host) = options.get("host").or(options.get("hostaddr")) {
        shell.env("SOURCE", host);
    }
    for (option, variable) in LIBPQ_VARIABLES {
        if let Some(value) = options.get(option) {
            shell.env(variable, value);
        }
    }
    shell
}

fn run(job: &RepairJob, command: &str) -> RepairResult {
    let (output, pipe) = io::pipe()?;
    // The `Command` is a temporary, so its ends of the pipe close here. Otherwise the output would
    // never end.
    let mut child = shell(job, command)
        .stdin(Stdio::null())
        .stdout(pipe.try_clone()?)
        .stderr(pipe)
        .spawn()?;
    report_progress("running clone_command");
    let mut last_lines = VecDeque::new();
    let mut reported_at = Instant::now();
    for line in lines(output) {
        if reported_at.elapsed() >= Duration::from_secs(1) {
            report_progress(&line);
            reported_at = Instant::now();
        }
        last_lines.push_back(line);
        if last_lines.len() > LINES_KEPT {
            last_lines.pop_front();
        }
    }
    let status = child.wait()?;
    if status.success() {
        return Ok(());
    }
    let first_error = last_lines
        .iter()
        .find(|line| line.to_lowercase().contains("error"));
    let cause = first_error
        .or(last_lines.back())
        .map_or("it left no message", String::as_str);
    Err(command_failure(format!("failed ({status}): {cause}")))
}

/// The beginning of each line that has any text. A meter of progress ends its lines with a carriage
/// return.
fn lines(output: impl Read) -> impl Iterator<Item = String> {
    let mut bytes = BufReader::new(output)
        .bytes()
        .map_while(io::Result::ok)
        .peekable();
    let next = move || {
        bytes.peek()?;
        let line = bytes
            .by_ref()
            .take_while(|byte| !b"\r\n".contains(byte))
            .enumerate();
        let start: Vec<u8> = line
            .filter(|(place, _)| *place < LINE_LENGTH)
            .map(|(_, byte)| byte)
            .collect();
        Some(String::from_utf8_lossy(&start).trim().to_owned())
    };
    std::iter::from_fn(next).filter(|line| !line.is_empty())
}

/// Its history is judged once it runs, as that of any standby.
fn check(job: &RepairJob) -> RepairResult {
    let output = job.program("pg_controldata").arg(&job.data_dir).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    match text
        .lines()
        .find_map(|line| line.strip_prefix("Database system identifier:"))
        .map(str::trim)
    {
        Some(system) if system != job.system.to_string() => Err(command_failure(format!(
            "brought another database system ({system}) than that of the cluster"
        ))),
        Some(_)
            if job.data_dir.join("PG_VERSION").exists() && job.data_dir.join("base").exists() =>
        {
            Ok(())
        }
        _ => Err(command_failure("left no data directory in $PGDATA".into())),
    }
}

fn command_failure(what: String) -> RepairFailure {
    RepairFailure::new(FailureKind::Unclear, format!("clone_command {what}"))
}
