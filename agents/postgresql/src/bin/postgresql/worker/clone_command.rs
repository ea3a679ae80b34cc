//! A copy that the administrator's own command makes, in a data directory that has been emptied for it.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ocf_sdk::Explain;

use super::volumes::{self, entries};
use super::{Failure, Job, Outcome, tell_progress};
use crate::gather::notes::Layout;
use crate::model::{Trouble, conninfo};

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

pub fn fill(job: &Job, command: &str, layout: &Layout, aside: &Path) -> Outcome {
    let number: u32 = job
        .ask_source("replication=true", "SHOW server_version_num")?
        .concat()
        .trim()
        .parse()?;
    let in_tablespaces = || -> io::Result<Vec<PathBuf>> {
        let parts = layout
            .tablespaces
            .iter()
            .map(|dir| volumes::part_of(dir, &(number / 10_000).to_string()));
        Ok(parts
            .collect::<io::Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .map(|(_, path)| path)
            .collect())
    };
    // No link leads to these, as after a command that was interrupted.
    for path in in_tablespaces()? {
        let place = aside
            .join("unlinked")
            .join(path.strip_prefix("/").unwrap_or(&path));
        volumes::relocate(&path, &place)
            .explain(format_args!("cannot move {} aside", path.display()))?;
    }
    // Backup tools want nothing in the directory, not even a link.
    let wal = job.data.join("pg_wal");
    let wal_dir = fs::read_link(&wal).ok().map(|target| job.data.join(target));
    wal_dir.iter().try_for_each(|_| fs::remove_file(&wal))?;
    let contents = || -> io::Result<Vec<PathBuf>> {
        let listed = wal_dir
            .iter()
            .chain([&job.data])
            .map(|dir| entries(dir))
            .collect::<io::Result<Vec<_>>>()?;
        Ok(in_tablespaces()?
            .into_iter()
            .chain(listed.into_iter().flatten().map(|(_, path)| path))
            .collect())
    };
    let before = contents()?;
    let outcome = run(job, command).and_then(|()| check(job));
    if outcome.is_err() {
        for path in contents()?.iter().filter(|path| !before.contains(path)) {
            let removal = if path.is_dir() && !path.is_symlink() {
                fs::remove_dir_all(path)
            } else {
                fs::remove_file(path)
            };
            removal.explain(format_args!(
                "cannot remove {} of the failed copy",
                path.display()
            ))?;
        }
    }
    if let Some(dir) = wal_dir.filter(|_| !wal.is_symlink()) {
        relink(&wal, &dir).explain(format_args!("cannot move the WAL to {}", dir.display()))?;
    }
    outcome?;
    for dir in volumes::tablespaces(&job.data)
        .into_iter()
        .map(|(_, dir)| dir)
        .chain([wal])
    {
        rustix::fs::syncfs(fs::File::open(dir)?)?;
    }
    Ok(())
}

fn relink(wal: &Path, dir: &Path) -> io::Result<()> {
    volumes::relocate_contents(wal, dir)?;
    volumes::remove_tree(wal).and_then(|()| symlink(dir, wal))
}

fn run(job: &Job, command: &str) -> Outcome {
    let options = conninfo::parse(&job.conninfo).unwrap_or_default();
    let path = format!(
        "{}:{}",
        job.bindir.display(),
        std::env::var("PATH").unwrap_or("/usr/bin:/bin".into())
    );
    let home = uzers::get_user_by_name(&job.user)
        .map(|user| uzers::os::unix::UserExt::home_dir(&user).to_owned());
    let (output, pipe) = io::pipe()?;
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .current_dir("/")
        .env_clear()
        .envs([("PATH", &path), ("USER", &job.user), ("LOGNAME", &job.user)])
        .envs(home.map(|home| ("HOME", home)))
        .env("PGDATA", &job.data)
        .envs(
            options
                .get("host")
                .or(options.get("hostaddr"))
                .map(|host| ("SOURCE", host)),
        )
        .envs(
            LIBPQ_VARIABLES
                .iter()
                .filter_map(|(option, name)| Some((name, options.get(*option)?))),
        )
        .stdin(Stdio::null())
        .stdout(pipe.try_clone()?)
        .stderr(pipe)
        .spawn()?;
    tell_progress("running clone_command");
    let mut said = VecDeque::new();
    let mut told_at = Instant::now();
    for line in lines(output) {
        if told_at.elapsed() >= Duration::from_secs(1) {
            tell_progress(&line);
            told_at = Instant::now();
        }
        said.push_back(line);
        said.drain(..said.len().saturating_sub(LINES_KEPT));
    }
    let status = child.wait()?;
    let cause = said
        .iter()
        .find(|line| line.to_lowercase().contains("error"))
        .or(said.back());
    let cause = cause.map_or("it left no message", String::as_str);
    if status.success() {
        Ok(())
    } else {
        Err(refusal(format!("failed ({status}): {cause}")))
    }
}

/// The beginning of each line that has any text. A meter of progress ends its lines with a carriage return.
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
fn check(job: &Job) -> Outcome {
    let output = job.program("pg_controldata").arg(&job.data).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    match text
        .lines()
        .find_map(|line| line.strip_prefix("Database system identifier:"))
        .map(str::trim)
    {
        Some(system) if system != job.system.to_string() => Err(refusal(format!(
            "brought another database system ({system}) than that of the cluster"
        ))),
        Some(_) if job.data.join("PG_VERSION").exists() && job.data.join("base").exists() => Ok(()),
        _ => Err(refusal("left no data directory in $PGDATA".into())),
    }
}

fn refusal(what: String) -> Failure {
    Failure(Trouble::Unclear, format!("clone_command {what}"))
}
