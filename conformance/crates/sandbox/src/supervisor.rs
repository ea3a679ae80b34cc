//! The one process supervisor: runs a program until it exits or its time is up, and reaps what it leaves.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use crate::capture::Capture;
use crate::clock::Stopwatch;
use crate::protocol::{ExecResult, Interrupt, Termination, Tracing};
use crate::stillness::{SAMPLE, Stillness};
use crate::trace::Tracer;
use crate::{processes, sys};

/// A program that writes more than this is killed.
const FLOOD_BYTES: usize = 64 << 20;
const KILL_LIMIT: Duration = Duration::from_secs(2);
/// The most time that a program gets back for having waited for a processor.
const MAKE_UP_LIMIT: Duration = Duration::from_secs(2);
pub const TICK: Duration = Duration::from_millis(2);

/// Which of a program's streams are collected. It inherits the others.
#[derive(Clone, Copy)]
pub enum Collect {
    Both,
    /// Both, as if they were its standard output.
    Merged,
    Stdout,
    Stderr,
    Nothing,
}

#[derive(Clone, Copy)]
pub struct SupervisorOptions {
    pub collect: Collect,
    pub timeout: Duration,
    /// Bytes kept from each end of each stream.
    pub keep_bytes: usize,
    pub interrupt: Option<Interrupt>,
}

pub struct Supervisor {
    /// Becomes readable when whoever we work for has left.
    leash: OwnedFd,
    child_events: OwnedFd,
    pub(super) tracer: Option<Tracer>,
    pub(super) syslog: Capture,
    /// The output of the last program, then pipes that earlier programs' children still hold.
    pub(super) streams: Vec<Capture>,
    pub(super) endings: HashMap<i32, Option<Termination>>,
}

impl Supervisor {
    /// From now on, this process must leave the reaping of its children to the supervisor.
    pub(super) fn new(leash: OwnedFd) -> Result<Self> {
        let child_events = sys::signal_events(&[libc::SIGCHLD])?;
        let syslog = Capture::new(None, 0);
        Ok(Self {
            leash,
            child_events,
            tracer: None,
            syslog,
            streams: Vec::new(),
            endings: HashMap::new(),
        })
    }

    /// One for this process itself, which has one thread. A signal to end takes the running program along.
    pub fn here() -> Result<Self> {
        let ignored = procfs::process::Process::myself()?.status()?.sigign;
        let heeded: Vec<i32> = sys::ENDING_SIGNALS
            .into_iter()
            .filter(|it| ignored & (1 << (it - 1)) == 0)
            .collect();
        Self::new(sys::signal_events(&heeded)?)
    }

    /// Waits for something to happen and deals with it. Returns whether the leash was pulled.
    pub(super) fn pump(&mut self, limit: Duration) -> bool {
        let sources = self
            .streams
            .iter()
            .chain([&self.syslog])
            .filter_map(|it| it.source.as_ref().map(AsFd::as_fd));
        let all = [self.leash.as_fd(), self.child_events.as_fd()]
            .into_iter()
            .chain(sources);
        let mut polled: Vec<PollFd> = all
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let _ = poll(&mut polled, Timespec::try_from(limit).ok().as_ref());
        let is_pulled = !polled[0].revents().is_empty();

        let _ = rustix::io::read(&self.child_events, &mut [0; 4096]);
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let signalled = Termination::Signalled(status.terminating_signal().unwrap_or_default());
            let ending = status.exit_status().map_or(signalled, Termination::Exited);
            self.endings
                .entry(pid.as_raw_pid())
                .and_modify(|awaited| *awaited = Some(ending));
        }
        self.streams
            .iter_mut()
            .chain([&mut self.syslog])
            .for_each(Capture::drain);
        is_pulled
    }

    /// Like `pump`, in the middle of a task.
    pub(super) fn pause(&mut self, limit: Duration) -> Result<()> {
        if self.pump(limit) {
            bail!("told to end")
        } else {
            Ok(())
        }
    }

    /// Starts a program, whose ending is then recorded.
    pub(super) fn start(&mut self, mut command: Command) -> io::Result<Pid> {
        sys::unblock_in_child(&mut command);
        let pid = Pid::from_child(&command.spawn()?);
        self.endings.insert(pid.as_raw_pid(), None);
        Ok(pid)
    }

    /// Waits for the program itself to exit, however long its children keep the pipes.
    pub fn run(&mut self, mut command: Command, terms: SupervisorOptions) -> Result<ExecResult> {
        const TROUBLE: &str = "this host cannot start a process";
        let pipes = connect(&mut command, terms.collect).context(TROUBLE)?;
        self.streams.retain(|stream| stream.source.is_some());
        self.streams.splice(
            ..0,
            pipes.map(|pipe| Capture::new(Some(pipe), terms.keep_bytes)),
        );
        self.tracer
            .iter()
            .for_each(|tracer| tracer.begin(terms.interrupt.map(|interrupt| interrupt.at)));
        let began = Stopwatch::start();
        let before_start = Instant::now();
        let mut stillness = None;
        let started = self.start(command);
        let pid = started.as_ref().map_or(0, |pid| pid.as_raw_pid());
        let (ending, starved) = match started {
            Ok(pid) => {
                let is_watched = self
                    .tracer
                    .as_ref()
                    .is_some_and(|tracer| tracer.tracing == Tracing::Use);
                stillness = is_watched.then(|| Stillness::new(pid.as_raw_pid(), before_start));
                self.follow(pid, terms, began, stillness.as_mut())?
            }
            Err(error) if is_shortage(&error) => return Err(error).context(TROUBLE),
            Err(error) => (Termination::NotStarted(error.to_string()), false),
        };
        let traced = self.tracer.as_ref().map(Tracer::finish).unwrap_or_default();
        let idle = stillness.map(Stillness::finish).unwrap_or_default();
        let elapsed = began.elapsed();
        let truncated = self.streams[..2].iter().any(Capture::truncated);
        let stdout = self.streams[0].take();
        let stderr = String::from_utf8_lossy(&self.streams[1].take()).into();
        Ok(ExecResult {
            pid,
            ending,
            starved,
            elapsed,
            stdout,
            stderr,
            truncated,
            idle,
            ..traced
        })
    }

    fn follow(
        &mut self,
        pid: Pid,
        terms: SupervisorOptions,
        began: Stopwatch,
        mut stillness: Option<&mut Stillness>,
    ) -> Result<(Termination, bool)> {
        let raw = pid.as_raw_pid();
        let pace = terms
            .interrupt
            .map(|_| TICK)
            .or(stillness.as_ref().map(|_| SAMPLE))
            .unwrap_or(Duration::MAX);
        let cut_short = loop {
            let left = terms.timeout.saturating_sub(began.elapsed());
            let held = self
                .tracer
                .as_ref()
                .and_then(Tracer::held_since)
                .zip(terms.interrupt);
            if let Some(ending) = self.endings[&raw].clone() {
                self.endings.remove(&raw);
                return Ok((ending, false));
            } else if held.is_some_and(|(since, interrupt)| {
                since.elapsed() >= interrupt.hold || left.is_zero()
            }) {
                break Ok((Termination::Interrupted, false));
            } else if left.is_zero() {
                break self
                    .was_starved(raw, terms.timeout, began)
                    .map(|starved| (Termination::TimedOut, starved));
            } else if self.streams[0].total + self.streams[1].total > FLOOD_BYTES {
                break Ok((Termination::Flooded, false));
            } else if let Err(error) = self.pause(left.min(pace)) {
                break Err(error);
            }
            stillness
                .iter_mut()
                .for_each(|stillness| stillness.sample());
        };
        let _ = kill_process_group(pid, Signal::KILL);
        let _ = kill_process(pid, Signal::KILL);
        let deadline = Instant::now() + KILL_LIMIT;
        while self.endings[&raw].is_none() && Instant::now() < deadline && !self.pump(TICK) {}
        self.endings.remove(&raw);
        cut_short
    }

    /// Whether a program whose time is up might have made it on a host that is less busy.
    fn was_starved(&mut self, pid: i32, timeout: Duration, began: Stopwatch) -> Result<bool> {
        let mut lost = processes::longest_starved(pid);
        if lost <= timeout / 2 {
            return Ok(false);
        }
        // One wait for a processor can eat a short limit. A program that sleeps through the lost time too is just late.
        while self.endings[&pid].is_none()
            && lost < MAKE_UP_LIMIT
            && began.elapsed() < timeout + MAKE_UP_LIMIT
        {
            let has_had_its_time = began.elapsed() >= timeout + lost;
            let processes = processes::list();
            let is_alive = processes.iter().any(|process| process.pid == pid);
            if has_had_its_time && is_alive && !processes.iter().any(|process| process.busy) {
                return Ok(false);
            }
            self.pause(10 * TICK)?;
            lost = lost.max(processes::longest_starved(pid));
        }
        Ok(true)
    }
}

impl Drop for Supervisor {
    /// A signal that was held back now ends this process.
    fn drop(&mut self) {
        sys::unblock();
    }
}

fn connect(command: &mut Command, collect: Collect) -> io::Result<[OwnedFd; 2]> {
    let (stdout, out) = io::pipe()?;
    let (stderr, err) = io::pipe()?;
    match collect {
        Collect::Both => command.stdout(out).stderr(err),
        Collect::Merged => command.stdout(out.try_clone()?).stderr(out),
        Collect::Stdout => command.stdout(out),
        Collect::Stderr => command.stderr(err),
        Collect::Nothing => command,
    };
    Ok([stdout.into(), stderr.into()])
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::WouldBlock | ErrorKind::OutOfMemory | ErrorKind::ExecutableFileBusy
    ) || matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE)
    )
}
