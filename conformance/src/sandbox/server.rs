//! The supervisor inside a sandbox: runs programs, reaps orphans and answers ocfkit.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, kill_process_group, wait};

use super::files::{self, Watched};
use super::protocol::{Booted, Channel, Ending, Exec, Outcome, Process, Request, Spec};
use super::spawn::{Capture, command};
use super::trace::Tracer;
use super::{processes, runtime_dir, sys};

/// A program that writes more than this is killed.
const FLOOD_BYTES: usize = 64 << 20;
/// The longest wait for a busy service to go idle.
const SETTLE_LIMIT: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(2);

pub struct Server {
    watched: Watched,
    confined: bool,
    tracer: Option<Tracer>,
    child_events: OwnedFd,
    syslog_socket: Option<UnixDatagram>,
    syslog: Capture,
    /// The output of the program being run, then pipes that earlier programs' children still hold.
    streams: Vec<Capture>,
    awaited: Option<Pid>,
    status: Option<WaitStatus>,
}

impl Server {
    pub fn new(spec: &Spec, watched: Watched, confined: bool) -> Result<Self> {
        let syslog_socket = confined.then(|| UnixDatagram::bind("/dev/log")).transpose()?;
        syslog_socket.iter().try_for_each(|socket| socket.set_nonblocking(true))?;
        Ok(Self {
            child_events: sys::child_events()?,
            tracer: Tracer::install(spec.tracing),
            syslog: Capture::new(None, 16 << 10),
            streams: Vec::new(),
            awaited: None,
            status: None,
            watched,
            confined,
            syslog_socket,
        })
    }

    /// Answers requests until ocfkit hangs up, then ends every descendant.
    pub fn serve(mut self, mut channel: Channel, anchor: u32) -> Result<()> {
        let mut result = channel.reply(Ok(Booted { traced: self.tracer.is_some(), anchor }));
        while result.is_ok() {
            if self.pump(Some(channel.socket()), Duration::from_secs(3600)) {
                result = channel.receive().and_then(|request| self.answer(request, &mut channel));
            }
        }
        // In a pid namespace the kernel does this when we exit.
        let deadline = Instant::now() + Duration::from_secs(10);
        while !self.confined && Instant::now() < deadline {
            let left = processes::list();
            if left.is_empty() && !processes::any_ending() {
                break;
            }
            processes::signal(&left, Signal::KILL);
            self.pump(None, TICK);
        }
        Ok(())
    }

    fn answer(&mut self, request: Request, channel: &mut Channel) -> Result<()> {
        let client = channel.socket().try_clone()?;
        match request {
            Request::Exec(exec) => channel.reply(self.exec(&exec, &client)),
            Request::Spawn(exec, log) => channel.reply(spawn(&exec, &log)),
            Request::Processes => channel.reply(Ok(processes::list())),
            Request::Settle => channel.reply(self.settle(&client)),
            Request::Outlive(wanted, limit) => channel.reply(self.outlive(&wanted, limit, &client)),
            Request::Signal(wanted, number) => {
                let signal = Signal::from_named_raw(number).context("unknown signal");
                channel.reply(signal.map(|signal| processes::signal(&wanted, signal)))
            }
            Request::Files => channel.reply(Ok(self.watched.list())),
            Request::Kind(path) => channel.reply(Ok(fs::metadata(path).ok().as_ref().map(files::kind_of))),
            Request::Read { path, offset, limit } => channel.reply(files::read(&path, offset, limit)),
            Request::Write { path, text, mode } => channel.reply(files::write(&path, &text, mode)),
            Request::MakeDir(path, mode) => channel.reply(files::make_dir(&path, mode)),
            Request::Symlink { target, link } => channel.reply(files::symlink(&target, &link)),
            Request::Remove(path) => channel.reply(files::remove(&path)),
            Request::Expose(path) => channel.reply(self.only_confined().and_then(|()| files::expose(&path))),
            Request::EmptyRun => channel.reply(self.only_confined().and_then(|()| runtime_dir::empty())),
            Request::LiveState => channel.reply(Ok(self.live_state())),
        }
    }

    fn only_confined(&self) -> Result<()> {
        ensure!(self.confined, "refusing to change the host");
        Ok(())
    }

    /// Waits for something to happen and deals with it. Returns whether the client spoke or left.
    fn pump(&mut self, client: Option<&UnixStream>, limit: Duration) -> bool {
        let others = self.streams.iter().filter_map(|stream| stream.source.as_ref().map(File::as_fd));
        let others = others.chain(self.syslog_socket.as_ref().map(AsFd::as_fd)).chain([self.child_events.as_fd()]);
        let mut polled: Vec<PollFd> = client
            .map(AsFd::as_fd)
            .into_iter()
            .chain(others)
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let _ = poll(&mut polled, Timespec::try_from(limit).ok().as_ref());
        let client_spoke = client.is_some() && !polled[0].revents().is_empty();

        let mut buffer = [0; 4096];
        let _ = rustix::io::read(&self.child_events, &mut buffer);
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if Some(pid) == self.awaited {
                self.status = Some(status);
            }
        }
        self.streams.iter_mut().for_each(Capture::drain);
        for _ in 0..64 {
            let Some(Ok(length)) = self.syslog_socket.as_ref().map(|socket| socket.recv(&mut buffer)) else { break };
            self.syslog.push(&buffer[..length]);
            self.syslog.push(b"\n");
        }
        client_spoke
    }

    /// Like `pump`, in the middle of a request, when the client can only be leaving.
    fn pause(&mut self, client: &UnixStream, limit: Duration) -> Result<()> {
        if self.pump(Some(client), limit) {
            bail!("ocfkit has gone");
        }
        Ok(())
    }

    fn exec(&mut self, exec: &Exec, client: &UnixStream) -> Result<Outcome> {
        if let Some(tracer) = &self.tracer {
            tracer.begin(exec.interrupt.map(|interrupt| interrupt.at));
        }
        let began = Instant::now();
        let mut child = command(exec).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let pipes = match &mut child {
            Ok(child) => [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)],
            Err(_) => [None, None],
        };
        self.streams.retain(|stream| stream.source.is_some());
        self.streams.splice(..0, pipes.map(|pipe| Capture::new(pipe, exec.keep_bytes)));
        let ending = match child {
            Ok(child) => self.supervise(Pid::from_child(&child), exec, began, client)?,
            Err(error) => Ending::NotStarted(error.to_string()),
        };
        let elapsed = began.elapsed();
        let (commands, command_count) = self.tracer.as_ref().map(Tracer::finish).unwrap_or_default();
        let truncated = self.streams[..2].iter().any(Capture::truncated);
        let (stdout, stderr) = (self.streams[0].take(), self.streams[1].take());

        let held = self.streams[..2].iter().filter_map(|stream| rustix::fs::fstat(stream.source.as_ref()?).ok());
        let held: Vec<u64> = held.map(|pipe| pipe.st_ino).collect();
        if !exec.spare_children {
            self.streams.drain(..2);
        }
        let mut pipe_holders = Vec::new();
        if !held.is_empty() {
            // A child that was only just forked may not have redirected its output yet.
            self.settle(client)?;
            pipe_holders = processes::holding(&held);
        }
        let syslog = self.syslog.take();
        Ok(Outcome { ending, elapsed, stdout, stderr, syslog, truncated, pipe_holders, commands, command_count })
    }

    /// Waits for the program itself to exit, however long its children keep the pipes.
    fn supervise(&mut self, pid: Pid, exec: &Exec, began: Instant, client: &UnixStream) -> Result<Ending> {
        (self.awaited, self.status) = (Some(pid), None);
        let cut_short = loop {
            if let Some(status) = self.status {
                let signalled = || Ending::Signalled(status.terminating_signal().unwrap_or_default());
                return Ok(status.exit_status().map_or_else(signalled, Ending::Exited));
            }
            let held = self.tracer.as_ref().and_then(Tracer::held_since);
            let left = exec.timeout.saturating_sub(began.elapsed());
            if held
                .zip(exec.interrupt)
                .is_some_and(|(since, interrupt)| since.elapsed() >= interrupt.hold || left.is_zero())
            {
                break Ending::Interrupted;
            } else if left.is_zero() {
                break Ending::TimedOut;
            } else if self.streams[0].total + self.streams[1].total > FLOOD_BYTES {
                break Ending::Flooded;
            }
            self.pause(client, if exec.interrupt.is_some() { left.min(TICK) } else { left })?;
        };
        let _ = kill_process_group(pid, Signal::KILL);
        let _ = kill_process(pid, Signal::KILL);
        let deadline = Instant::now() + SETTLE_LIMIT;
        while self.status.is_none() && Instant::now() < deadline {
            self.pause(client, TICK)?;
        }
        Ok(cut_short)
    }

    fn settle(&mut self, client: &UnixStream) -> Result<Vec<Process>> {
        let deadline = Instant::now() + SETTLE_LIMIT;
        let mut idle: Option<Vec<Process>> = None;
        loop {
            let now = processes::list();
            // A process in a traced call sleeps while the tracer works.
            let quiet = !now.iter().any(|process| process.busy)
                && !processes::any_ending()
                && (now.is_empty() || !self.tracer.as_ref().is_some_and(Tracer::busy));
            if (quiet && (now.is_empty() || idle.as_ref() == Some(&now))) || Instant::now() > deadline {
                return Ok(now);
            }
            idle = quiet.then_some(now);
            self.pause(client, TICK)?;
        }
    }

    fn outlive(&mut self, wanted: &[Process], limit: Duration, client: &UnixStream) -> Result<Vec<Process>> {
        let deadline = Instant::now() + limit;
        loop {
            let alive: Vec<Process> =
                processes::list().into_iter().filter(|process| wanted.contains(process)).collect();
            if alive.is_empty() || Instant::now() >= deadline {
                return Ok(alive);
            }
            self.pause(client, 25 * TICK)?;
        }
    }

    fn live_state(&self) -> u64 {
        let mut digest = DefaultHasher::new();
        processes::list().len().hash(&mut digest);
        // Unconfined, all of these stay on the host from one case to the next.
        if self.confined {
            let tables = [
                "net/route",
                "net/fib_trie",
                "net/if_inet6",
                "self/mountinfo",
                "sysvipc/shm",
                "sysvipc/sem",
                "sys/kernel/hostname",
            ];
            for table in tables {
                fs::read(Path::new("/proc").join(table)).ok().hash(&mut digest);
            }
            for dir in ["/proc/sys/net/ipv4/conf", "/dev", "/dev/shm"] {
                fs::read_dir(dir).map(Iterator::count).ok().hash(&mut digest);
            }
        }
        digest.finish()
    }
}

fn spawn(exec: &Exec, log: &Path) -> Result<i32> {
    let log = File::options().append(true).create(true).open(log)?;
    let child = command(exec).stdout(log.try_clone()?).stderr(log).spawn();
    Ok(Pid::from_child(&child.with_context(|| format!("cannot run {}", exec.program.display()))?).as_raw_pid())
}
