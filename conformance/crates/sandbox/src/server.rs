//! The first process of a sandbox, which answers ocfkit's requests.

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
use crate::damage::FileSnapshot;
use crate::disks::Disk;
use crate::equipment::DiskFault;
use crate::fast_time::TimeSkipper;
use crate::host_object::HostObjects;
use crate::inventory::{self, network::NetworkCache};
use crate::protocol::{
    BootReply, DamagedFile, Exec, ExecResult, ExitWait, ForbiddenCalls, Process, Request,
    SandboxSpec, Termination,
};
use crate::rootfs::run_dir;
use crate::supervisor::{Collect, Supervisor, SupervisorOptions, TICK};
use crate::trace::Tracer;
use crate::vm::kernel_snapshot::KernelSnapshot;
use crate::write_layers::WriteLayers;
use crate::{files, processes, sleeps, substitution, sys, systemd};

/// The longest wait for a busy service to go idle.
const IDLE_LIMIT: Duration = Duration::from_secs(2);
const REMOVAL_LIMIT: Duration = Duration::from_secs(2);
const TOOL_LIMIT: Duration = Duration::from_secs(60);
const KILL_ALL_LIMIT: Duration = Duration::from_secs(10);
const SYSLOG_KEEP_BYTES: usize = 16 << 10;
/// Without /usr/local, where a set-up would put its mocks.
const TOOL_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";
/// Files whose content is part of the live state.
const LIVE_STATE_FILES: [&str; 6] = [
    "/proc/net/route",
    "/proc/net/fib_trie",
    "/proc/net/if_inet6",
    "/proc/sysvipc/shm",
    "/proc/sysvipc/sem",
    "/proc/sys/kernel/hostname",
];
/// Directories whose number of entries is part of the live state.
const LIVE_STATE_DIRS: [&str; 4] = [
    "/proc/sys/net/ipv4/conf",
    "/dev",
    "/dev/shm",
    systemd::ACTIVE_UNITS,
];

pub struct Server {
    supervisor: Supervisor,
    parts: SandboxParts,
    /// `None` unless the sandbox has a network of its own.
    network: Option<NetworkCache>,
    /// In a guest, what existed when the sandbox had just been made.
    initial_objects: HostObjects,
    file_snapshot: Option<FileSnapshot>,
    first_pid: u32,
}

/// What was set up for a sandbox before its server starts.
pub struct SandboxParts {
    pub write_layers: WriteLayers,
    pub confined: bool,
    pub disks: Vec<Disk>,
    pub has_systemd: bool,
    /// In a guest, its kernel as it was before this sandbox.
    pub guest_kernel: Option<KernelSnapshot>,
}

impl SandboxParts {
    pub fn unconfined(work_dir: &Path) -> Self {
        Self {
            write_layers: WriteLayers::from_plain_dir(work_dir),
            confined: false,
            disks: Vec::new(),
            has_systemd: false,
            guest_kernel: None,
        }
    }

    fn is_in_guest(&self) -> bool {
        self.guest_kernel.is_some()
    }
}

impl Server {
    pub fn start(spec: &SandboxSpec, parts: SandboxParts, channel: &Channel) -> Result<Self> {
        // It must live to clean up, so these stay blocked.
        sys::block_and_watch_signals(&sys::ENDING_SIGNALS)?;
        let mut supervisor = Supervisor::new(channel.socket().try_clone_to_owned()?)?;
        if parts.confined {
            let socket = UnixDatagram::bind("/dev/log")?;
            supervisor.syslog = Capture::from_datagrams(socket, SYSLOG_KEEP_BYTES);
        }
        supervisor.announces_waits = !parts.is_in_guest();
        supervisor.tracer = Tracer::install(spec.tracing)?;
        // A kernel of its own and systemd have timers that no program sees.
        if spec.skips_time && parts.confined && !parts.has_systemd && !parts.is_in_guest() {
            supervisor.time_skipper = TimeSkipper::install()?;
        }
        let has_own_network = parts.confined && !spec.is_network_hub;
        let mut server = Self {
            supervisor,
            parts,
            network: has_own_network.then(NetworkCache::new),
            initial_objects: HostObjects::new(),
            file_snapshot: None,
            first_pid: 0,
        };
        if server.parts.has_systemd {
            server.wait_for_systemd()?;
        }
        if server.parts.is_in_guest() {
            server.initial_objects = server.host_objects(&[])?;
        }
        server.first_pid = processes::next_pid();
        Ok(server)
    }

    fn wait_for_systemd(&mut self) -> Result<()> {
        let stopwatch = Stopwatch::start();
        while !Path::new(systemd::SOCKET).exists() && stopwatch.elapsed() < TOOL_LIMIT {
            self.supervisor.pause(5 * TICK)?;
        }
        let state = self.tool_output("systemctl is-system-running --wait")?;
        let syslog = self.supervisor.syslog.take_text();
        ensure!(
            ["running", "degraded"].contains(&state.trim()),
            "systemd does not start: {state}{syslog}"
        );
        Ok(())
    }

    /// Answers requests until ocfkit hangs up, then ends every descendant.
    pub fn serve(mut self, mut channel: Channel, network_pid: u32) -> Result<()> {
        let reply = BootReply {
            is_traced: self.supervisor.tracer.is_some(),
            skips_time: self.supervisor.time_skipper.is_some(),
            network_pid,
        };
        let mut exchange = channel.reply(Ok(reply));
        while exchange.is_ok() {
            let has_request = self.supervisor.handle_events(Duration::MAX);
            if has_request {
                exchange = match channel.receive() {
                    Ok(Request::Close) => return self.remove_kernel_state(),
                    Ok(request) => self.answer(request, &mut channel),
                    Err(error) => Err(error),
                };
            }
        }
        // In a pid namespace the kernel does this when we exit.
        if !self.parts.confined {
            self.kill_descendants();
        }
        Ok(())
    }

    fn kill_descendants(&mut self) {
        let deadline = Instant::now() + KILL_ALL_LIMIT;
        while Instant::now() < deadline {
            let alive = processes::list();
            if alive.is_empty() && !processes::is_any_exiting() {
                break;
            }
            processes::signal(&alive, Signal::KILL);
            std::thread::sleep(TICK);
            self.supervisor.handle_events(Duration::ZERO);
        }
    }

    fn answer(&mut self, request: Request, channel: &mut Channel) -> Result<()> {
        match request {
            Request::Exec(exec) => channel.reply(self.exec(&exec)),
            Request::Spawn { exec, log } => channel.reply(self.spawn(&exec, &log)),
            Request::Termination { pid } => channel.reply(Ok(self.supervisor.termination_of(pid))),
            Request::ListProcesses => channel.reply(Ok(processes::list())),
            Request::WaitUntilIdle => channel.reply(self.wait_until_idle()),
            Request::WaitForExit { processes, limit } => {
                channel.reply(self.wait_for_exit(&processes, limit))
            }
            Request::Signal { processes, signal } => channel.reply(send_signal(&processes, signal)),
            Request::ListWrittenFiles => channel.reply(Ok(self.parts.write_layers.written_files())),
            Request::SnapshotFiles => {
                self.file_snapshot = Some(FileSnapshot::take(&self.parts.write_layers));
                channel.reply(Ok(()))
            }
            Request::ListDamagedFiles => channel.reply(Ok(self.damaged_files())),
            Request::ForbidCalls(calls) => {
                self.forbid_calls(calls);
                channel.reply(Ok(()))
            }
            Request::FileKind(path) => channel.reply(Ok(files::kind_at(&path))),
            Request::Read {
                path,
                offset,
                limit,
            } => channel.reply(files::read(&path, offset, limit)),
            Request::ReadEnd { path, limit } => channel.reply(files::read_end(&path, limit)),
            Request::Drain { path, limit } => channel.reply(files::drain(&path, limit)),
            Request::LinkTarget(path) => channel.reply(Ok(files::link_target(&path))),
            Request::Write { path, bytes, mode } => {
                channel.reply(files::write(&path, &bytes, mode))
            }
            Request::Copy { from, to, mode } => channel.reply(files::copy(&from, &to, mode)),
            Request::MakeDir { path, mode } => channel.reply(files::make_dir(&path, mode)),
            Request::Symlinks { target, links } => channel.reply(
                links
                    .iter()
                    .try_for_each(|link| files::symlink(&target, link)),
            ),
            Request::Remove(path) => channel.reply(files::remove(&path)),
            Request::MakeReachable(path) => {
                channel.reply(self.only_if_confined(|_| files::make_reachable(&path)))
            }
            Request::ListHostObjects { file_paths } => {
                channel.reply(self.host_objects(&file_paths))
            }
            Request::RequestedSleep { pid } => channel.reply(Ok(self.requested_sleep(pid))),
            Request::PreserveProgram {
                program,
                mirror_dir,
            } => channel
                .reply(self.only_if_confined(|_| substitution::preserve(&program, &mirror_dir))),
            Request::ReplaceProgram {
                program,
                substitute,
            } => channel
                .reply(self.only_if_confined(|_| substitution::replace(&program, &substitute))),
            Request::RestoreProgram {
                program,
                mirror_dir,
            } => channel
                .reply(self.only_if_confined(|_| substitution::restore(&program, &mirror_dir))),
            Request::ResetRunDir => channel.reply(self.only_if_confined(Self::reset_run_dir)),
            Request::LiveStateDigest => channel.reply(self.live_state_digest()),
            Request::InjectDiskFault { number, fault } => {
                channel.reply(self.inject_disk_fault(number, fault))
            }
            Request::Close => Ok(()),
        }
    }

    fn only_if_confined<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.parts.confined, "refusing to change the host");
        change(self)
    }

    fn requested_sleep(&self, pid: i32) -> Option<Duration> {
        let slice = sleeps::requested_by(pid)?;
        let skipper = self.supervisor.time_skipper.as_ref();
        let whole = skipper.and_then(|skipper| skipper.time_left_for(pid));
        Some(whole.unwrap_or(slice))
    }

    fn damaged_files(&self) -> Vec<DamagedFile> {
        match &self.file_snapshot {
            Some(snapshot) => snapshot.damaged_files(&self.parts.write_layers),
            None => Vec::new(),
        }
    }

    fn forbid_calls(&self, calls: ForbiddenCalls) {
        if let Some(tracer) = &self.supervisor.tracer {
            tracer.forbid(calls);
        }
    }

    fn inject_disk_fault(&self, number: usize, fault: DiskFault) -> Result<()> {
        let index = number.wrapping_sub(1);
        let disk = self
            .parts
            .disks
            .get(index)
            .context("there is no such disk")?;
        let is_safe = self.parts.is_in_guest() || !disk.would_panic()?;
        ensure!(
            is_safe,
            "disk {number} is mounted to panic at an error, which would halt this host; use --vm"
        );
        disk.inject(fault)
    }

    /// In a guest, removes what would outlive the namespaces. The namespace owner then sees whether
    /// that was all.
    fn remove_kernel_state(&mut self) -> Result<()> {
        // A removal may need a daemon, or fail because of one, and one device may rest on another.
        for _ in 0..3 {
            let mut leftovers = self.host_objects(&[])?;
            leftovers.retain(|object| {
                object.kind.is_kernel_state() && !self.initial_objects.contains(object)
            });
            if leftovers.is_empty() {
                break;
            }
            for object in leftovers.iter().rev() {
                self.run_tool("/bin/sh", &["-c", &object.removal_command], REMOVAL_LIMIT)?;
            }
            processes::signal(&processes::list(), Signal::KILL);
            self.wait_until_idle()?;
        }
        Ok(())
    }

    fn reset_run_dir(&mut self) -> Result<()> {
        run_dir::reset(self.parts.has_systemd)?;
        if self.parts.has_systemd {
            self.tool_output("systemctl daemon-reload")?;
            self.tool_output("systemctl reset-failed")?;
        }
        Ok(())
    }

    fn spawn(&mut self, exec: &Exec, log: &Path) -> Result<i32> {
        let mut command = build_command(exec);
        let log = File::options().append(true).create(true).open(log)?;
        command.stdout(log.try_clone()?).stderr(log);
        let pid = self
            .supervisor
            .spawn(command)
            .with_context(|| format!("cannot run {}", exec.program.display()))?;
        Ok(pid.as_raw_pid())
    }

    fn exec(&mut self, exec: &Exec) -> Result<ExecResult> {
        let mut result = self.supervise(exec)?;
        let open_pipes = self.supervisor.open_pipe_inodes();
        if !exec.keep_pipes_open {
            self.supervisor.close_pipes();
        }
        if !open_pipes.is_empty() {
            // A child that was only just forked may not have redirected its output yet.
            self.wait_until_idle()?;
            result.pipe_holders = processes::holders_of(&open_pipes);
        }
        // Which call has launched a program in the background must not be a matter of luck.
        if self.supervisor.traces_usage() {
            self.wait_until_idle()?;
        }
        self.supervisor.collect_trace(&mut result);
        result.syslog = self.supervisor.syslog.take_text();
        result.pids = self.first_pid..processes::next_pid();
        Ok(result)
    }

    fn supervise(&mut self, exec: &Exec) -> Result<ExecResult> {
        let options = SupervisorOptions {
            collect: Collect::Both,
            timeout: exec.timeout,
            idle_limit: exec.idle_limit,
            keep_bytes: exec.keep_bytes,
            interrupt: exec.interrupt,
        };
        self.supervisor.run(build_command(exec), options)
    }

    /// Waits until the same processes are idle twice in a row.
    fn wait_until_idle(&mut self) -> Result<Vec<Process>> {
        let stopwatch = Stopwatch::start();
        let mut idle_before: Option<Vec<Process>> = None;
        loop {
            let alive = processes::list();
            let is_idle = self.is_idle(&alive);
            let is_confirmed = alive.is_empty() || idle_before.as_ref() == Some(&alive);
            if (is_idle && is_confirmed) || stopwatch.elapsed() > IDLE_LIMIT {
                return Ok(alive);
            }
            idle_before = is_idle.then_some(alive);
            self.supervisor.pause(TICK)?;
        }
    }

    fn is_idle(&self, alive: &[Process]) -> bool {
        if alive.iter().any(|process| process.busy)
            || processes::is_any_exiting()
            || processes::is_init_busy()
        {
            return false;
        }
        // A process in a traced call sleeps while the tracer works.
        alive.is_empty() || !self.supervisor.tracer.as_ref().is_some_and(Tracer::is_busy)
    }

    fn wait_for_exit(&mut self, awaited: &[Process], limit: Duration) -> Result<ExitWait> {
        let stopwatch = Stopwatch::start();
        let hurried_before = self.supervisor.hurried_count();
        let mut skipped = Duration::ZERO;
        loop {
            let mut alive = processes::list();
            alive.retain(|process| awaited.contains(process));
            let time_left = limit.saturating_sub(stopwatch.elapsed() + skipped);
            if alive.is_empty() || time_left.is_zero() {
                return Ok(ExitWait {
                    survivors: alive,
                    skipped_time: skipped,
                    has_hurried_a_timer: self.supervisor.hurried_count() > hurried_before,
                });
            }
            skipped += self.supervisor.skip_time(time_left);
            let pause = self.supervisor.time_to_next_skip().min(25 * TICK);
            self.supervisor.pause(pause)?;
        }
    }

    fn host_objects(&mut self, file_paths: &[String]) -> Result<HostObjects> {
        let mut objects = HostObjects::new();
        objects.extend(inventory::sockets::list());
        for path in file_paths {
            objects.extend(inventory::files::read(path.as_ref()));
        }
        if let Some(mut network) = self.network.take() {
            let listed = network.list(|line| self.tool_output(line));
            self.network = Some(network);
            objects.extend(listed?);
            objects.extend(inventory::mounts::list());
        }
        if self.parts.is_in_guest() {
            objects.extend(inventory::kernel::list(&self.parts.disks));
        }
        Ok(objects)
    }

    /// What one of the system's tools prints; nothing if it is not installed.
    fn tool_output(&mut self, line: &str) -> Result<String> {
        let words: Vec<&str> = line.split(' ').collect();
        let result = self.run_tool(words[0], &words[1..], TOOL_LIMIT)?;
        let was_killed = !matches!(
            result.termination,
            Termination::Exited(_) | Termination::NotStarted(_)
        );
        ensure!(!was_killed, "`{line}` was killed");
        Ok(result.stdout_text().into())
    }

    fn run_tool(&mut self, program: &str, args: &[&str], limit: Duration) -> Result<ExecResult> {
        let mut exec = Exec::new(program, args, limit).internal();
        exec.env.insert("PATH".into(), TOOL_PATH.into());
        exec.keep_bytes = 1 << 20;
        let mut result = self.supervise(&exec)?;
        self.supervisor.collect_trace(&mut result);
        Ok(result)
    }

    fn live_state_digest(&mut self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        processes::list().len().hash(&mut hasher);
        // Unconfined, all of these stay on the host from one case to the next.
        if self.parts.confined {
            format!("{:?}", self.host_objects(&[])?).hash(&mut hasher);
            for path in LIVE_STATE_FILES {
                fs::read(path).ok().hash(&mut hasher);
            }
            for dir in LIVE_STATE_DIRS {
                let entry_count = fs::read_dir(dir).map(Iterator::count).ok();
                entry_count.hash(&mut hasher);
            }
        }
        let kernel_changes = self
            .parts
            .guest_kernel
            .as_ref()
            .map(KernelSnapshot::changes);
        kernel_changes.hash(&mut hasher);
        Ok(hasher.finish())
    }
}

fn send_signal(targets: &[Process], number: i32) -> Result<()> {
    let signal = Signal::from_named_raw(number).context("unknown signal")?;
    processes::signal(targets, signal);
    Ok(())
}

fn build_command(exec: &Exec) -> Command {
    let mut command = Command::new(&exec.program);
    command
        .args(&exec.args)
        .env_clear()
        .envs(&exec.env)
        .current_dir(&exec.cwd)
        .stdin(Stdio::null())
        .process_group(0);
    if let Some(user) = exec.user {
        command.uid(user.uid).gid(user.gid);
    }
    sys::set_umask_in_child(&mut command, exec.umask);
    command
}
