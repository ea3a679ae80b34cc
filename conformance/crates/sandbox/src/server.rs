//! The first process of a sandbox, which answers ocfkit.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use crate::capture::Capture;
use crate::channel::Channel;
use crate::clock::Stopwatch;
use crate::damage::Mark;
use crate::disks::Disk;
use crate::equipment::DiskFault;
use crate::files::{self, Watched};
use crate::host_object::HostObjects;
use crate::inventory::{self, network::NetworkCache};
use crate::protocol::{Booted, Exec, ExecResult, Process, Request, SandboxSpec, Termination};
use crate::supervisor::{Collect, Supervisor, SupervisorOptions, TICK};
use crate::trace::Tracer;
use crate::vm::sweep::Pristine;
use crate::{cover, processes, runtime_dir, stillness, sys, systemd};

/// The longest wait for a busy service to go idle.
const SETTLE_LIMIT: Duration = Duration::from_secs(2);
const TOOL_LIMIT: Duration = Duration::from_secs(60);

pub struct Server {
    supervisor: Supervisor,
    grounds: Grounds,
    /// Of a sandbox that has one of its own.
    network: Option<NetworkCache>,
    /// Of one in a guest: what it held when it had just been made.
    held_at_first: HostObjects,
    mark: Option<Mark>,
    first_pid: u32,
}

/// What a sandbox consists of.
pub struct Grounds {
    pub watched: Watched,
    pub confined: bool,
    pub disks: Vec<Disk>,
    pub has_systemd: bool,
    /// Of one in a guest.
    pub pristine: Option<Pristine>,
}

impl Grounds {
    pub fn shared(dir: &Path) -> Self {
        Self {
            watched: Watched::plain(dir),
            confined: false,
            disks: Vec::new(),
            has_systemd: false,
            pristine: None,
        }
    }
}

impl Server {
    pub fn new(spec: &SandboxSpec, grounds: Grounds, channel: &Channel) -> Result<Self> {
        let confined = grounds.confined;
        // It must live to clean up, so these stay blocked.
        sys::signal_events(&sys::ENDING_SIGNALS)?;
        let mut supervisor = Supervisor::new(channel.socket().try_clone_to_owned()?)?;
        let syslog = confined
            .then(|| UnixDatagram::bind("/dev/log"))
            .transpose()?;
        supervisor.syslog = Capture::new(syslog.map(Into::into), 16 << 10);
        (supervisor.syslog.separator, supervisor.tracer) = (b"\n", Tracer::install(spec.tracing)?);
        let network = (confined && !spec.is_rack).then(NetworkCache::new);
        let mut server = Self {
            supervisor,
            grounds,
            network,
            held_at_first: HostObjects::new(),
            mark: None,
            first_pid: 0,
        };
        if server.grounds.has_systemd {
            server.await_systemd()?;
        }
        if server.grounds.pristine.is_some() {
            server.held_at_first = server.holdings(&[])?;
        }
        Ok(Self {
            first_pid: processes::next_pid(),
            ..server
        })
    }

    fn await_systemd(&mut self) -> Result<()> {
        let began = Stopwatch::start();
        while !Path::new(systemd::SOCKET).exists() && began.elapsed() < TOOL_LIMIT {
            self.supervisor.pause(5 * TICK)?;
        }
        let state = self.print("systemctl is-system-running --wait")?;
        let said = String::from_utf8_lossy(&self.supervisor.syslog.take()).into_owned();
        ensure!(
            ["running", "degraded"].contains(&state.trim()),
            "systemd does not start: {state}{said}"
        );
        Ok(())
    }

    /// Answers requests until ocfkit hangs up, then ends every descendant.
    pub fn serve(mut self, mut channel: Channel, anchor: u32) -> Result<()> {
        let mut result = channel.reply(Ok(Booted {
            traced: self.supervisor.tracer.is_some(),
            anchor,
        }));
        while result.is_ok() {
            if self.supervisor.pump(Duration::MAX) {
                match channel.receive() {
                    Ok(Request::Close) => return self.take_down(),
                    request => {
                        result = request.and_then(|request| self.answer(request, &mut channel))
                    }
                }
            }
        }
        // In a pid namespace the kernel does this when we exit.
        let deadline = Instant::now() + Duration::from_secs(10);
        while !self.grounds.confined && Instant::now() < deadline {
            let left = processes::list();
            if left.is_empty() && !processes::any_ending() {
                break;
            }
            processes::signal(&left, Signal::KILL);
            std::thread::sleep(TICK);
            self.supervisor.pump(Duration::ZERO);
        }
        Ok(())
    }

    fn answer(&mut self, request: Request, channel: &mut Channel) -> Result<()> {
        match request {
            Request::Exec(exec) => channel.reply(self.exec(&exec)),
            Request::Spawn(exec, log) => channel.reply(self.spawn(&exec, &log)),
            Request::Ending(pid) => {
                channel.reply(Ok(self.supervisor.endings.get(&pid).cloned().flatten()))
            }
            Request::Processes => channel.reply(Ok(processes::list())),
            Request::Settle => channel.reply(self.settle()),
            Request::Outlive(wanted, limit) => channel.reply(self.outlive(&wanted, limit)),
            Request::Signal(wanted, number) => {
                let signal = Signal::from_named_raw(number).context("unknown signal");
                channel.reply(signal.map(|signal| processes::signal(&wanted, signal)))
            }
            Request::Files => channel.reply(Ok(self.grounds.watched.list())),
            Request::MarkFiles => {
                self.mark = Some(Mark::now(&self.grounds.watched));
                channel.reply(Ok(()))
            }
            Request::Damage => channel.reply(Ok(self
                .mark
                .as_ref()
                .map(|mark| mark.damage(&self.grounds.watched))
                .unwrap_or_default())),
            Request::Bar(barred) => {
                self.supervisor
                    .tracer
                    .as_ref()
                    .inspect(|tracer| tracer.bar(barred));
                channel.reply(Ok(()))
            }
            Request::Kind(path) => {
                channel.reply(Ok(fs::metadata(path).ok().as_ref().map(files::kind_of)))
            }
            Request::Read {
                path,
                offset,
                limit,
            } => channel.reply(files::read(&path, offset, limit)),
            Request::Drain(path, limit) => channel.reply(files::drain(&path, limit)),
            Request::LinkTarget(path) => {
                channel.reply(Ok(path.canonicalize().ok().filter(|_| path.is_symlink())))
            }
            Request::Write { path, bytes, mode } => {
                channel.reply(files::write(&path, &bytes, mode))
            }
            Request::MakeDir(path, mode) => channel.reply(files::make_dir(&path, mode)),
            Request::Symlink { target, link } => channel.reply(files::symlink(&target, &link)),
            Request::Remove(path) => channel.reply(files::remove(&path)),
            Request::Expose(path) => {
                channel.reply(self.only_confined().and_then(|()| files::expose(&path)))
            }
            Request::Holdings(paths) => channel.reply(self.holdings(&paths)),
            Request::Timer(pid) => channel.reply(Ok(stillness::timer(pid))),
            Request::SetAside { program, shelf } => channel.reply(
                self.only_confined()
                    .and_then(|()| cover::set_aside(&program, &shelf)),
            ),
            Request::Cover { program, stand_in } => channel.reply(
                self.only_confined()
                    .and_then(|()| cover::cover(&program, &stand_in)),
            ),
            Request::Uncover { program, shelf } => channel.reply(
                self.only_confined()
                    .and_then(|()| cover::uncover(&program, &shelf)),
            ),
            Request::EmptyRun => {
                channel.reply(self.only_confined().and_then(|()| self.empty_run()))
            }
            Request::LiveState => channel.reply(self.live_state()),
            Request::DiskFault(number, fault) => channel.reply(self.spoil_disk(number, fault)),
            Request::Close => Ok(()),
        }
    }

    fn spoil_disk(&self, number: usize, fault: DiskFault) -> Result<()> {
        let disk = self
            .grounds
            .disks
            .get(number.wrapping_sub(1))
            .context("there is no such disk")?;
        let is_safe = self.grounds.pristine.is_some() || !disk.would_panic()?;
        ensure!(
            is_safe,
            "disk {number} is mounted to panic at an error, which would halt this host; use --vm"
        );
        disk.suffer(fault)
    }

    /// In a guest, takes away what would outlive the namespaces. The keeper then sees whether that was all.
    fn take_down(&mut self) -> Result<()> {
        // A removal may need a daemon, or fail because of one, and one device may rest on another.
        for _ in 0..3 {
            let mut left = self.holdings(&[])?;
            left.retain(|it| it.sort.is_kernel_state() && !self.held_at_first.contains(it));
            for holding in left.iter().rev() {
                self.run_tool("/bin/sh", &["-c", &holding.removal], SETTLE_LIMIT)?;
            }
            if left.is_empty() {
                break;
            }
            processes::signal(&processes::list(), Signal::KILL);
            self.settle()?;
        }
        Ok(())
    }

    fn empty_run(&mut self) -> Result<()> {
        runtime_dir::empty(self.grounds.has_systemd)?;
        if self.grounds.has_systemd {
            self.print("systemctl daemon-reload")?;
            self.print("systemctl reset-failed")?;
        }
        Ok(())
    }

    fn only_confined(&self) -> Result<()> {
        ensure!(self.grounds.confined, "refusing to change the host");
        Ok(())
    }

    fn spawn(&mut self, exec: &Exec, log: &Path) -> Result<i32> {
        let mut command = command(exec);
        let log = File::options().append(true).create(true).open(log)?;
        command.stdout(log.try_clone()?).stderr(log);
        let pid = self
            .supervisor
            .start(command)
            .with_context(|| format!("cannot run {}", exec.program.display()))?;
        Ok(pid.as_raw_pid())
    }

    fn exec(&mut self, exec: &Exec) -> Result<ExecResult> {
        let Exec {
            timeout,
            keep_bytes,
            interrupt,
            ..
        } = *exec;
        let mut outcome = self.supervisor.run(
            command(exec),
            SupervisorOptions {
                collect: Collect::Both,
                timeout,
                keep_bytes,
                interrupt,
            },
        )?;
        let streams = &mut self.supervisor.streams;
        let held = streams[..2]
            .iter()
            .filter_map(|stream| rustix::fs::fstat(stream.source.as_ref()?).ok());
        let held: Vec<u64> = held.map(|pipe| pipe.st_ino).collect();
        if !exec.spare_children {
            streams.drain(..2);
        }
        if !held.is_empty() {
            // A child that was only just forked may not have redirected its output yet.
            self.settle()?;
            outcome.pipe_holders = processes::holding(&held);
        }
        let syslog = String::from_utf8_lossy(&self.supervisor.syslog.take()).into();
        Ok(ExecResult {
            syslog,
            pids: self.first_pid..processes::next_pid(),
            ..outcome
        })
    }

    fn settle(&mut self) -> Result<Vec<Process>> {
        let began = Stopwatch::start();
        let mut idle: Option<Vec<Process>> = None;
        loop {
            let now = processes::list();
            // A process in a traced call sleeps while the tracer works.
            let quiet = !now.iter().any(|process| process.busy)
                && !processes::any_ending()
                && !processes::init_is_busy()
                && (now.is_empty() || !self.supervisor.tracer.as_ref().is_some_and(Tracer::busy));
            if (quiet && (now.is_empty() || idle.as_ref() == Some(&now)))
                || began.elapsed() > SETTLE_LIMIT
            {
                return Ok(now);
            }
            idle = quiet.then_some(now);
            self.supervisor.pause(TICK)?;
        }
    }

    fn outlive(&mut self, wanted: &[Process], limit: Duration) -> Result<Vec<Process>> {
        let began = Stopwatch::start();
        loop {
            let alive: Vec<Process> = processes::list()
                .into_iter()
                .filter(|process| wanted.contains(process))
                .collect();
            if alive.is_empty() || began.elapsed() >= limit {
                return Ok(alive);
            }
            self.supervisor.pause(25 * TICK)?;
        }
    }

    fn holdings(&mut self, paths: &[String]) -> Result<HostObjects> {
        let files = paths
            .iter()
            .filter_map(|path| inventory::files::read(path.as_ref()));
        let mut all: HostObjects = files.chain(inventory::sockets::list()).collect();
        if let Some(mut network) = self.network.take() {
            let read = network.list(|command| self.print(command));
            self.network = Some(network);
            all.extend(read?.into_iter().chain(inventory::mounts::list()));
        }
        if self.grounds.pristine.is_some() {
            all.extend(inventory::kernel::list(&self.grounds.disks));
        }
        Ok(all)
    }

    /// What one of the system's tools prints; nothing if it is not installed.
    fn print(&mut self, line: &str) -> Result<String> {
        let words: Vec<&str> = line.split(' ').collect();
        let outcome = self.run_tool(words[0], &words[1..], TOOL_LIMIT)?;
        ensure!(
            matches!(
                outcome.ending,
                Termination::Exited(_) | Termination::NotStarted(_)
            ),
            "`{line}` was killed"
        );
        Ok(outcome.printed().into())
    }

    fn run_tool(&mut self, program: &str, args: &[&str], limit: Duration) -> Result<ExecResult> {
        let mut exec = Exec::new(program, args, limit).ours();
        // Without /usr/local, where a set-up would put its mocks.
        exec.env
            .insert("PATH".into(), "/usr/sbin:/usr/bin:/sbin:/bin".into());
        let terms = SupervisorOptions {
            collect: Collect::Both,
            timeout: exec.timeout,
            keep_bytes: 1 << 20,
            interrupt: None,
        };
        self.supervisor.run(command(&exec), terms)
    }

    fn live_state(&mut self) -> Result<u64> {
        let mut digest = DefaultHasher::new();
        processes::list().len().hash(&mut digest);
        // Unconfined, all of these stay on the host from one case to the next.
        if self.grounds.confined {
            format!("{:?}", self.holdings(&[])?).hash(&mut digest);
            let tables =
                "net/route net/fib_trie net/if_inet6 sysvipc/shm sysvipc/sem sys/kernel/hostname";
            for table in tables.split(' ') {
                fs::read(Path::new("/proc").join(table))
                    .ok()
                    .hash(&mut digest);
            }
            for dir in [
                "/proc/sys/net/ipv4/conf",
                "/dev",
                "/dev/shm",
                systemd::ACTIVE_UNITS,
            ] {
                fs::read_dir(dir)
                    .map(Iterator::count)
                    .ok()
                    .hash(&mut digest);
            }
        }
        self.grounds
            .pristine
            .as_ref()
            .map(Pristine::changes)
            .hash(&mut digest);
        Ok(digest.finish())
    }
}

fn command(exec: &Exec) -> Command {
    let mut command = Command::new(&exec.program);
    command
        .args(&exec.args)
        .env_clear()
        .envs(&exec.env)
        .current_dir(&exec.cwd);
    command.stdin(Stdio::null()).process_group(0);
    if let Some((user, group)) = exec.user {
        command.uid(user).gid(group);
    }
    sys::umask_in_child(&mut command, exec.umask);
    command
}
