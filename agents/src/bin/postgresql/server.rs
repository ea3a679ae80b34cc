//! The server's files and processes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::User;
use ocf_sdk::{Command, Context, Error, Result};
use rustix::process::{Pid, Signal, kill_process};

use crate::Postgres;
use crate::history::{Point, Position, parse_lsn};
use crate::host::OLDEST_VERSION;
use crate::limits::LIMITS;

/// What postmaster.pid says of a server that is really there.
pub struct Postmaster {
    pid: i32,
    pub port: Option<u16>,
    pub socket_dir: String,
    /// `starting`, `ready`, `standby` or `stopping`.
    pub status: String,
    pub is_suspended: bool,
}

impl Postmaster {
    pub fn is_ready(&self) -> bool {
        self.status == "ready" && !self.is_suspended
    }
}

/// What pg_controldata says.
pub struct Control {
    pub state: String,
    /// Of the last checkpoint.
    pub position: Position,
    /// The values of [`LIMITS`] on the primary that wrote its WAL.
    pub limits: [u32; 5],
}

fn signal(pid: i32, signal: Signal) {
    let _ = Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
}

impl Postgres {
    pub fn data(&self) -> &Path {
        self.datadir.as_deref().unwrap_or(&self.pgdata)
    }

    pub fn keep_dir(&self) -> PathBuf {
        self.keep_dir.clone().unwrap_or_else(|| self.data().with_added_extension("kept"))
    }

    pub fn owner(&self) -> Result<User> {
        User::from_name(&self.system_user)?
            .ok_or_else(|| Error::host(format!("there is no user {}; set system_user", self.system_user)))
    }

    pub fn data_version(&self) -> Option<u32> {
        fs::read_to_string(self.data().join("PG_VERSION")).ok()?.trim().split('.').next()?.parse().ok()
    }

    /// One of PostgreSQL's programs, run as the server's user.
    pub fn program(&self, cx: &Context, name: &str) -> Command {
        // With no data yet the newest will do, since it can copy from an older server.
        let versions = self.data_version().map_or(OLDEST_VERSION..=OLDEST_VERSION + 30, |version| version..=version);
        let guesses = versions
            .rev()
            .flat_map(|version| [format!("/usr/lib/postgresql/{version}/bin"), format!("/usr/pgsql-{version}/bin")]);
        let guesses = guesses.filter(|_| self.bindir == Path::new("/usr/bin")).map(PathBuf::from);
        let dir = [self.bindir.clone()].into_iter().chain(guesses).find(|dir| dir.join("pg_ctl").exists());
        cx.command(dir.as_ref().unwrap_or(&self.bindir).join(name)).user(&*self.system_user)
    }

    pub fn has_standby_signal(&self) -> bool {
        self.data().join("standby.signal").exists()
    }

    pub fn pid_file(&self) -> PathBuf {
        self.data().join("postmaster.pid")
    }

    /// The state letter of a process, if it belongs to this server. All of those work in the data directory.
    fn process_state(&self, pid: i32) -> Option<char> {
        let identity = |path: &Path| fs::metadata(path).ok().map(|facts| (facts.dev(), facts.ino()));
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (_, rest) = stat.split_once(" (postgres) ").or_else(|| stat.split_once(" (postmaster) "))?;
        rest.chars().next().filter(|_| {
            identity(format!("/proc/{pid}/cwd").as_ref()).is_some_and(|cwd| Some(cwd) == identity(self.data()))
        })
    }

    pub fn processes(&self) -> Vec<i32> {
        let pids = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(|&pid| self.process_state(pid).is_some()).collect()
    }

    /// Ends the session of one client that is doing nothing.
    pub fn evict_idle_client(&self) {
        let is_idle = |pid: &i32| {
            let title = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            let title = String::from_utf8_lossy(&title);
            title.trim_end_matches(['\0', ' ']).ends_with(" idle") && !title.contains(" walsender ")
        };
        self.processes().into_iter().rfind(is_idle).inspect(|&pid| signal(pid, Signal::TERM));
    }

    pub fn postmaster(&self) -> Option<Postmaster> {
        let text = fs::read_to_string(self.pid_file()).ok()?;
        let line = |number: usize| text.lines().nth(number - 1).unwrap_or_default().trim();
        let pid = line(1).parse().ok()?;
        Some(Postmaster {
            pid,
            is_suspended: self.process_state(pid)? == 'T',
            port: line(4).parse().ok(),
            socket_dir: line(5).into(),
            status: line(8).into(),
        })
    }

    pub fn control(&self, cx: &Context) -> Result<Control> {
        let text = self.program(cx, "pg_controldata").arg(self.data()).run()?;
        let get =
            |label: &str| text.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(':')).map(str::trim);
        let read = || {
            let point = Point {
                timeline: get("Latest checkpoint's TimeLineID")?.parse().ok()?,
                lsn: parse_lsn(get("Latest checkpoint location")?)?,
            };
            Some(Control {
                state: get("Database cluster state")?.into(),
                position: Position { system: get("Database system identifier")?.parse().ok()?, point },
                limits: LIMITS.map(|(_, label)| {
                    get(&format!("{label} setting")).and_then(|value| value.parse().ok()).unwrap_or(0)
                }),
            })
        };
        read()
            .filter(|_| !text.contains("CRC checksum does not match"))
            .ok_or_else(|| Error::host("pg_control cannot be read; is bindir of the data's version?"))
    }

    pub fn reload(&self) -> Result {
        self.postmaster()
            .map(|postmaster| signal(postmaster.pid, Signal::HUP))
            .ok_or_else(|| Error::attempt("the server is not running"))
    }

    /// Starts the server as a standby of `source`, or with an empty one of nobody, and waits until it answers.
    pub fn launch(&self, cx: &Context, source: &str) -> Result {
        self.write_owned(&self.data().join("standby.signal"), b"")?;
        let on = || Some("on".to_owned());
        // Hint bits in the WAL are what makes a rewind possible.
        let fixed =
            [("hot_standby", on()), ("wal_log_hints", on()), ("recovery_target_timeline", Some("latest".into()))];
        self.configure(
            &[
                &fixed[..],
                &[
                    ("primary_conninfo", Some(source.into())),
                    ("primary_slot_name", Some(String::new())),
                    ("synchronous_standby_names", self.synchronous_names(&self.other_nodes(cx))),
                ],
            ]
            .concat(),
        )?;
        let usual = Some(Path::new("/var/log/postgresql"))
            .filter(|dir| dir.is_dir())
            .map(|dir| dir.join(format!("postgresql-{}.log", cx.instance())));
        let log = self
            .logfile
            .clone()
            .or(usual)
            .map_or_else(|| self.prepare_keep_dir().map(|dir| dir.join("server.log")), Ok)?;
        let command = self
            .program(cx, "pg_ctl")
            .args(["start", "--silent", "--wait", "--timeout", "86400", "--pgdata"])
            .arg(&self.pgdata)
            .arg("--log")
            .arg(&log);
        let command = command.args(self.start_opts.iter().flat_map(|options| ["--options", options]));
        let (mut raised, mut output) = (Vec::new(), command.clone().output()?);
        // Replay can meet higher limits again after each start.
        while !output.success() {
            let needed = self.control(cx).map(|control| self.configured_shortfalls(cx, &control)).unwrap_or_default();
            if needed.is_empty() || needed == raised {
                break;
            }
            cx.warn(format_args!("starting with {}, as the last primary had", needed.join(", ")));
            let options = needed.iter().flat_map(|setting| ["--options".into(), format!("-c {setting}")]);
            (output, raised) = (command.clone().args(options).output()?, needed);
        }
        if output.success() {
            return Ok(());
        }
        let tail =
            cx.command("tail").args(["-n", "30", "--"]).arg(&log).user(&*self.system_user).run().unwrap_or_default();
        let reason = tail
            .lines()
            .rev()
            // Clients that came too early are no cause.
            .filter(|line| !line.contains("FATAL:  the database system is "))
            .find_map(|line| line.split_once("FATAL:").or(line.split_once("PANIC:")))
            .map(|(_, reason)| reason);
        Err(Error::attempt(format!(
            "the server did not start: {}; see {}",
            reason.or(output.stderr().lines().next()).unwrap_or_default().trim(),
            log.display()
        )))
    }

    /// A fast shutdown, then an immediate one, then SIGKILL. Nothing that was committed is lost by any of them.
    pub fn shut_down(&self, cx: &Context) -> Result {
        if let Some(postmaster) = self.postmaster() {
            for (request, patience) in
                [(Signal::INT, cx.remaining() / 2), (Signal::QUIT, Duration::from_secs(5).min(cx.remaining() / 4))]
            {
                signal(postmaster.pid, request);
                self.processes().into_iter().for_each(|pid| signal(pid, Signal::CONT));
                if cx
                    .within(patience)
                    .wait_until("the shutdown", || Ok(self.process_state(postmaster.pid).is_none()))
                    .is_ok()
                {
                    break;
                }
                cx.warn("the server does not shut down, so more force is used");
            }
        }
        cx.wait_until("the server's processes to end", || {
            Ok(self.processes().into_iter().map(|pid| signal(pid, Signal::KILL)).count() == 0)
        })?;
        // With no process left it is only in the way: a garbled one keeps the server from starting.
        let _ = fs::remove_file(self.pid_file());
        for lock in
            [&*self.pghost, "/run/postgresql"].map(|dir| Path::new(dir).join(format!(".s.PGSQL.{}.lock", self.pgport)))
        {
            if lock.is_file() && fs::read(&lock).is_ok_and(|text| !text.first().is_some_and(u8::is_ascii_digit)) {
                let _ = fs::remove_file(lock);
            }
        }
        Ok(())
    }
}
