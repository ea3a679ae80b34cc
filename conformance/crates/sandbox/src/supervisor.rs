//! The one process supervisor: runs a program until it exits or its time is up, and reaps what it
//! leaves.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use crate::capture::Capture;
use crate::channel::WAIT_NOTICE;
use crate::clock::Stopwatch;
use crate::fast_time::TimeSkipper;
use crate::idle::IdleMeter;
use crate::protocol::{ExecResult, IdleLimit, Interrupt, Termination, Tracing};
use crate::sleeps::Sleep;
use crate::trace::Tracer;
use crate::waiting::WaitMeter;
use crate::{processes, sys};

/// A program that writes more than this is killed.
const FLOOD_BYTES: usize = 64 << 20;
const KILL_LIMIT: Duration = Duration::from_secs(2);
/// The most time that a program gets back for having waited for a processor.
const MAX_EXTRA_TIME: Duration = Duration::from_secs(2);
/// A program that has been idle for this long is likely to stay so.
const NOTABLE_WAIT: Duration = Duration::from_secs(3);
/// The shortest wait between two looks at something that gives no event.
pub const TICK: Duration = Duration::from_millis(2);
/// The indexes of the last program's output in `Supervisor::streams`.
const STDOUT: usize = 0;
const STDERR: usize = 1;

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
    pub idle_limit: Option<IdleLimit>,
    /// Bytes kept from each end of each stream.
    pub keep_bytes: usize,
    pub interrupt: Option<Interrupt>,
}

/// Runs programs one at a time. It reaps every child of this process, so nothing else may wait for
/// one.
pub struct Supervisor {
    /// Becomes readable when whoever we work for has a request, or wants us to end.
    control: OwnedFd,
    child_events: OwnedFd,
    pub(crate) tracer: Option<Tracer>,
    pub(crate) time_skipper: Option<TimeSkipper>,
    /// Whether whoever we work for is told when a program only waits.
    pub(crate) announces_waits: bool,
    pub(crate) syslog: Capture,
    /// The output of the last program, then pipes that earlier programs' children still hold.
    streams: Vec<Capture>,
    /// For the pid of each program that was started, how it ended, if it has.
    terminations: HashMap<i32, Option<Termination>>,
}

/// How a program ended, and whether a busy host or our own impatience may be to blame.
#[derive(Default)]
struct Exit {
    termination: Termination,
    was_starved: bool,
    was_given_up: bool,
}

impl From<Termination> for Exit {
    fn from(termination: Termination) -> Self {
        Self {
            termination,
            ..Self::default()
        }
    }
}

impl Supervisor {
    pub(crate) fn new(control: OwnedFd) -> Result<Self> {
        let child_events = sys::block_and_watch_signals(&[libc::SIGCHLD])?;
        Ok(Self {
            control,
            child_events,
            tracer: None,
            time_skipper: None,
            announces_waits: false,
            syslog: Capture::default(),
            streams: Vec::new(),
            terminations: HashMap::new(),
        })
    }

    /// One outside any sandbox. This process must have one thread. A signal that ends it kills the
    /// program first.
    pub fn for_this_process() -> Result<Self> {
        let ignored_mask = procfs::process::Process::myself()?.status()?.sigign;
        let mut signals = sys::ENDING_SIGNALS.to_vec();
        signals.retain(|signal| ignored_mask & (1 << (signal - 1)) == 0);
        Self::new(sys::block_and_watch_signals(&signals)?)
    }

    /// Waits up to `limit` for an event, then reaps children and reads output.
    /// Returns whether the control descriptor is readable.
    pub(crate) fn handle_events(&mut self, limit: Duration) -> bool {
        let is_control_readable = self.wait_for_event(limit);
        self.reap_children();
        for stream in &mut self.streams {
            stream.read_available();
        }
        self.syslog.read_available();
        is_control_readable
    }

    fn wait_for_event(&self, limit: Duration) -> bool {
        let mut descriptors = vec![self.control.as_fd(), self.child_events.as_fd()];
        descriptors.extend(self.streams.iter().filter_map(Capture::source));
        descriptors.extend(self.syslog.source());
        let mut polled: Vec<PollFd> = descriptors
            .into_iter()
            .map(|descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN))
            .collect();
        let _ = poll(&mut polled, Timespec::try_from(limit).ok().as_ref());
        !polled[0].revents().is_empty()
    }

    fn reap_children(&mut self) {
        let _ = rustix::io::read(&self.child_events, &mut [0; 4096]);
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let termination = match status.exit_status() {
                Some(code) => Termination::Exited(code),
                None => Termination::Signalled(status.terminating_signal().unwrap_or_default()),
            };
            if let Some(awaited) = self.terminations.get_mut(&pid.as_raw_pid()) {
                *awaited = Some(termination);
            }
        }
    }

    /// Like `handle_events`, in the middle of a task, when a readable control descriptor can only
    /// mean the end.
    pub(crate) fn pause(&mut self, limit: Duration) -> Result<()> {
        let is_told_to_end = self.handle_events(limit);
        ensure!(!is_told_to_end, "told to end");
        Ok(())
    }

    pub(crate) fn time_to_next_skip(&self) -> Duration {
        let skipper = self.time_skipper.as_ref();
        skipper.map_or(Duration::MAX, TimeSkipper::time_to_next_look)
    }

    /// Returns the time that was skipped, if the sandbox allows that and everything in it waits.
    pub(crate) fn skip_time(&mut self, time_left: Duration) -> Duration {
        let skipper = self.time_skipper.as_mut();
        skipper.map_or(Duration::ZERO, |skipper| skipper.update(time_left))
    }

    pub(crate) fn hurried_count(&self) -> u64 {
        let skipper = self.time_skipper.as_ref();
        skipper.map_or(0, |skipper| skipper.hurried_count)
    }

    /// Starts a program, whose termination is then recorded.
    pub(crate) fn spawn(&mut self, mut command: Command) -> io::Result<Pid> {
        sys::unblock_signals_in_child(&mut command);
        let pid = Pid::from_child(&command.spawn()?);
        self.terminations.insert(pid.as_raw_pid(), None);
        Ok(pid)
    }

    pub(crate) fn termination_of(&self, pid: i32) -> Option<Termination> {
        self.terminations.get(&pid)?.clone()
    }

    /// The last program's output pipes that some process still holds open.
    pub(crate) fn open_pipe_inodes(&self) -> Vec<u64> {
        self.streams[STDOUT..=STDERR]
            .iter()
            .filter_map(Capture::source_inode)
            .collect()
    }

    /// Closes our ends of the last program's output pipes.
    pub(crate) fn close_pipes(&mut self) {
        self.streams.drain(STDOUT..=STDERR);
    }

    /// Waits for the program itself to exit, however long its children keep the pipes.
    pub fn run(&mut self, mut command: Command, options: SupervisorOptions) -> Result<ExecResult> {
        const CANNOT_START: &str = "this host cannot start a process";
        let pipes = connect_pipes(&mut command, options.collect).context(CANNOT_START)?;
        self.streams.retain(|stream| stream.source().is_some());
        let captures = pipes.map(|pipe| Capture::new(pipe, options.keep_bytes));
        self.streams.splice(..0, captures);
        if let Some(tracer) = &self.tracer {
            tracer.begin(options.interrupt.map(|interrupt| interrupt.at));
        }

        if let Some(skipper) = &mut self.time_skipper {
            skipper.begin();
        }
        let stopwatch = Stopwatch::start();

        let mut result = ExecResult::default();
        let mut wait_meter = WaitMeter::start();
        let mut idle_meter = None;
        let exit = match self.spawn(command) {
            Ok(pid) => {
                result.pid = pid.as_raw_pid();
                if self.traces_usage() {
                    idle_meter = Some(IdleMeter::new(result.pid));
                }
                self.wait_or_kill(
                    pid,
                    options,
                    stopwatch,
                    &mut wait_meter,
                    idle_meter.as_mut(),
                )?
            }
            Err(error) if is_resource_shortage(&error) => return Err(error).context(CANNOT_START),
            Err(error) => Termination::NotStarted(error.to_string()).into(),
        };

        result.termination = exit.termination;
        result.starved = exit.was_starved;
        result.was_given_up = exit.was_given_up;
        result.waited = wait_meter.waited();
        if let Some(skipper) = &self.time_skipper {
            result.clock_is_ahead_since = skipper.first_skipped_at;
        }
        if let Some(tracer) = &self.tracer {
            result.command_count = tracer.release();
        }
        if let (Some(idle_meter), Some(tracer)) = (idle_meter, &self.tracer) {
            result.idle = idle_meter.finish(tracer.take_sleeps(), tracer.take_packets());
        }
        result.elapsed = stopwatch.elapsed() + wait_meter.skipped();
        result.truncated =
            self.streams[STDOUT].is_truncated() || self.streams[STDERR].is_truncated();
        result.stdout = self.streams[STDOUT].take();
        result.stderr = self.streams[STDERR].take_text();
        Ok(result)
    }

    /// Adds what has been traced since this was last called.
    pub(crate) fn collect_trace(&self, result: &mut ExecResult) {
        if let Some(tracer) = &self.tracer {
            tracer.collect(result);
        }
    }

    fn take_sleeps(&self) -> Vec<Sleep> {
        self.tracer
            .as_ref()
            .map(Tracer::take_sleeps)
            .unwrap_or_default()
    }

    pub(crate) fn traces_usage(&self) -> bool {
        self.tracer
            .as_ref()
            .is_some_and(|tracer| tracer.tracing == Tracing::Usage)
    }

    /// Waits for the program to exit. If it has to be cut short instead, this kills its group.
    fn wait_or_kill(
        &mut self,
        pid: Pid,
        options: SupervisorOptions,
        stopwatch: Stopwatch,
        wait_meter: &mut WaitMeter,
        mut idle_meter: Option<&mut IdleMeter>,
    ) -> Result<Exit> {
        let raw_pid = pid.as_raw_pid();
        let mut must_announce_wait = self.announces_waits;
        let cut_short = loop {
            let elapsed = stopwatch.elapsed() + wait_meter.skipped();
            let time_left = options.timeout.saturating_sub(elapsed);
            if let Some(termination) = self.termination_of(raw_pid) {
                self.terminations.remove(&raw_pid);
                return Ok(termination.into());
            }
            if let Some(exit) = self.due_exit(&options, time_left, wait_meter) {
                break Ok(exit);
            }
            if time_left.is_zero() {
                let was_starved = self.was_starved(raw_pid, options.timeout, stopwatch, wait_meter);
                break was_starved.map(|was_starved| Exit {
                    was_starved,
                    ..Termination::TimedOut.into()
                });
            }
            let poll_interval = match &idle_meter {
                _ if options.interrupt.is_some() => TICK,
                Some(idle_meter) => idle_meter.time_to_next_update(),
                None => Duration::MAX,
            };
            let pause = time_left
                .min(poll_interval)
                .min(wait_meter.time_to_next_look())
                .min(self.time_to_next_skip());
            if let Err(error) = self.pause(pause) {
                break Err(error);
            }
            if self.termination_of(raw_pid).is_none() {
                wait_meter.update();
                wait_meter.add_skipped(self.skip_time(time_left));
            }
            if must_announce_wait && wait_meter.really_waited() >= NOTABLE_WAIT {
                must_announce_wait = false;
                let _ = rustix::io::write(&self.control, WAIT_NOTICE.as_bytes());
            }
            if let Some(idle_meter) = &mut idle_meter {
                idle_meter.update(self.take_sleeps());
            }
        };
        self.kill_group(pid);
        cut_short
    }

    /// Why the program is to be cut short now, if for any reason but its timeout.
    fn due_exit(
        &self,
        options: &SupervisorOptions,
        time_left: Duration,
        wait_meter: &WaitMeter,
    ) -> Option<Exit> {
        if self.is_interrupt_due(options.interrupt, time_left) {
            return Some(Termination::Interrupted.into());
        }
        let has_idled_too_long = options
            .idle_limit
            .is_some_and(|limit| wait_meter.has_reached(limit));
        if has_idled_too_long && !time_left.is_zero() {
            return Some(Exit {
                was_given_up: true,
                ..Termination::TimedOut.into()
            });
        }
        let output_bytes = self.streams[STDOUT].total_bytes() + self.streams[STDERR].total_bytes();
        (output_bytes > FLOOD_BYTES).then(|| Termination::Flooded.into())
    }

    /// Whether the tracer has held the program for long enough.
    fn is_interrupt_due(&self, interrupt: Option<Interrupt>, time_left: Duration) -> bool {
        let held_since = self.tracer.as_ref().and_then(Tracer::held_since);
        match (held_since, interrupt) {
            (Some(since), Some(interrupt)) => {
                since.elapsed() >= interrupt.hold || time_left.is_zero()
            }
            _ => false,
        }
    }

    fn kill_group(&mut self, leader: Pid) {
        let _ = kill_process_group(leader, Signal::KILL);
        let _ = kill_process(leader, Signal::KILL);
        let deadline = Instant::now() + KILL_LIMIT;
        while self.termination_of(leader.as_raw_pid()).is_none() && Instant::now() < deadline {
            let is_told_to_end = self.handle_events(TICK);
            if is_told_to_end {
                break;
            }
        }
        self.terminations.remove(&leader.as_raw_pid());
    }

    /// Whether a program whose time is up might have made it on a host that is less busy.
    fn was_starved(
        &mut self,
        pid: i32,
        timeout: Duration,
        stopwatch: Stopwatch,
        wait_meter: &WaitMeter,
    ) -> Result<bool> {
        // The waits of children that have ended show only as time in which it neither slept nor ran.
        let unexplained = timeout.saturating_sub(wait_meter.waited() + processes::processor_time());
        let mut lost_time = processes::longest_wait_for_cpu(pid).max(unexplained);
        if lost_time <= timeout / 2 {
            return Ok(false);
        }
        // One wait for a processor can eat a short limit. A program that sleeps through the lost
        // time too is just late.
        while self.termination_of(pid).is_none()
            && lost_time < MAX_EXTRA_TIME
            && stopwatch.elapsed() < timeout + MAX_EXTRA_TIME
        {
            let has_had_its_time = stopwatch.elapsed() >= timeout + lost_time;
            let alive = processes::list();
            let is_alive = alive.iter().any(|process| process.pid == pid);
            let is_any_busy = alive.iter().any(|process| process.busy);
            if has_had_its_time && is_alive && !is_any_busy {
                return Ok(false);
            }
            self.pause(10 * TICK)?;
            lost_time = lost_time.max(processes::longest_wait_for_cpu(pid));
        }
        Ok(true)
    }
}

impl Drop for Supervisor {
    /// A signal that was held back ends this process here.
    fn drop(&mut self) {
        sys::unblock_signals();
    }
}

/// Returns our ends of the pipes for standard output and standard error.
fn connect_pipes(command: &mut Command, collect: Collect) -> io::Result<[OwnedFd; 2]> {
    let (stdout_reader, stdout) = io::pipe()?;
    let (stderr_reader, stderr) = io::pipe()?;
    match collect {
        Collect::Both => command.stdout(stdout).stderr(stderr),
        Collect::Merged => command.stdout(stdout.try_clone()?).stderr(stdout),
        Collect::Stdout => command.stdout(stdout),
        Collect::Stderr => command.stderr(stderr),
        Collect::Nothing => command,
    };
    Ok([stdout_reader.into(), stderr_reader.into()])
}

/// Whether a program failed to start through no fault of its own.
fn is_resource_shortage(error: &io::Error) -> bool {
    let lacks_descriptors = matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE)
    );
    lacks_descriptors
        || matches!(
            error.kind(),
            ErrorKind::WouldBlock | ErrorKind::OutOfMemory | ErrorKind::ExecutableFileBusy
        )
}
