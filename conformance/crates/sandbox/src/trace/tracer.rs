//! The thread that gets the traced system calls, and what it records.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::mem::take;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Instant;

use libc::{seccomp_notif, sock_filter};
use ocfkit_source::files::read_head;
use ocfkit_source::text::{file_name, parent};
use rustix::process::{Pid, getpgid, getsid};

use super::syscalls::{Syscall, build_filter};
use crate::packets::Packet;
use crate::process_memory::ProcessMemory;
use crate::processes::BlockingCall;
use crate::protocol::{
    Exec, ExecResult, ForbiddenCalls, InterruptPoint, Invocation, TracedCommand, Tracing,
};
use crate::sleeps::Sleep;
use crate::sys::seccomp::Listener;

const MAX_COMMANDS: usize = 2000;
const MAX_SLEEPS: usize = 2000;
const MAX_PACKETS: usize = 2000;
const MAX_PATHS: usize = 2000;
/// Nothing that is read there belongs to a resource.
const SYSTEM_TREES: [&str; 5] = ["/proc/", "/sys/", "/dev/", "/lib/", "/usr/"];

/// A handle on the tracing thread.
#[derive(Clone)]
pub struct Tracer {
    pub tracing: Tracing,
    listener: Arc<Listener>,
    state: Arc<Mutex<TraceState>>,
}

#[derive(Default)]
struct TraceState {
    invocations: Vec<(Lineage, Invocation)>,
    reads: BTreeSet<String>,
    tested_programs: BTreeSet<String>,
    lookups: BTreeSet<String>,
    commands: BTreeMap<Vec<String>, usize>,
    /// The process group of the supervised program, once that has begun.
    group: Option<Pid>,
    /// How many commands that group has run.
    command_count: usize,
    hold_at: Option<InterruptPoint>,
    held_call: Option<HeldCall>,
    forbidden: ForbiddenCalls,
    refused_programs: BTreeSet<String>,
    /// Those of the supervised group that have yet to be taken.
    sleeps: Vec<Sleep>,
    packets: Vec<Packet>,
}

/// The pids of a process's ancestors and its own. Unlike the order in which the commands of a
/// pipeline get going, the order of these does not depend on the scheduler.
type Lineage = Vec<i32>;

/// A system call that has been left unanswered, so that its caller waits.
struct HeldCall {
    id: u64,
    since: Instant,
}

/// What is to become of a system call.
enum Verdict {
    Allow,
    Refuse,
    Hold,
}

impl Tracer {
    /// Traces all that the calling thread starts afterwards, if the kernel allows.
    pub fn install(tracing: Tracing) -> std::io::Result<Option<Self>> {
        let Some(filter) = build_filter(tracing) else {
            return Ok(None);
        };
        // The thread must exist before the filter, or it would be subject to it.
        let (sender, receiver) = mpsc::channel::<Self>();
        std::thread::Builder::new().spawn(move || {
            if let Ok(tracer) = receiver.recv() {
                tracer.handle_calls();
            }
        })?;
        let Some(listener) = install_listener(&filter) else {
            return Ok(None);
        };
        let tracer = Self {
            tracing,
            listener: Arc::new(listener),
            state: Arc::default(),
        };
        let is_running = sender.send(tracer.clone()).is_ok();
        Ok(is_running.then_some(tracer))
    }

    fn state(&self) -> MutexGuard<'_, TraceState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forbid(&self, calls: ForbiddenCalls) {
        self.state().forbidden = calls;
    }

    /// Follows the next process group to be started.
    pub fn begin(&self, hold_at: Option<InterruptPoint>) {
        let mut state = self.state();
        state.group = None;
        state.command_count = 0;
        state.hold_at = hold_at;
        state.sleeps.clear();
        state.packets.clear();
    }

    pub fn take_sleeps(&self) -> Vec<Sleep> {
        take(&mut self.state().sleeps)
    }

    pub fn take_packets(&self) -> Vec<Packet> {
        take(&mut self.state().packets)
    }

    /// Whether the tracing thread has work in hand.
    pub fn is_busy(&self) -> bool {
        let Ok(threads) = procfs::process::Process::myself().and_then(|process| process.tasks())
        else {
            return false;
        };
        let mut other_threads = threads.flatten().filter(|thread| thread.tid != thread.pid);
        other_threads.any(|thread| thread.stat().is_ok_and(|stat| stat.state != 'S'))
    }

    pub fn held_since(&self) -> Option<Instant> {
        Some(self.state().held_call.as_ref()?.since)
    }

    /// Lets a held call go on, and returns how many commands the program's group has run.
    pub fn release(&self) -> usize {
        let mut state = self.state();
        state.hold_at = None;
        if let Some(call) = state.held_call.take() {
            self.listener.allow(call.id);
        }
        state.command_count
    }

    /// Moves what was recorded into `result`.
    pub fn collect(&self, result: &mut ExecResult) {
        let mut state = self.state();
        result.commands = take(&mut state.commands)
            .into_iter()
            .map(|(words, times)| TracedCommand { words, times })
            .collect();

        let mut invocations = take(&mut state.invocations);
        invocations.sort_by(|(one, _), (other, _)| one.cmp(other));
        result.invocations = invocations
            .into_iter()
            .map(|(_, invocation)| invocation)
            .collect();
        result.reads = take(&mut state.reads).into_iter().collect();
        result.tested_programs = take(&mut state.tested_programs).into_iter().collect();
        result.lookups = take(&mut state.lookups).into_iter().collect();
        result.refused_programs = take(&mut state.refused_programs).into_iter().collect();
    }

    fn handle_calls(&self) -> ! {
        loop {
            let Some(call) = self.listener.receive() else {
                continue;
            };
            match self.record(&call) {
                Verdict::Allow => self.listener.allow(call.id),
                Verdict::Refuse => self.listener.refuse(call.id),
                Verdict::Hold => {}
            }
        }
    }

    fn record(&self, call: &seccomp_notif) -> Verdict {
        let syscall = Syscall::decode(&call.data);
        if let Some(program) = self.forbidden_program(call.pid, syscall) {
            insert_if_room(&mut self.state().refused_programs, program);
            return Verdict::Refuse;
        }
        match syscall {
            Syscall::Open { path, flags } => self.record_open(call.pid, path, flags),
            Syscall::Access { path, mode } => self.record_access(call.pid, path, mode),
            Syscall::Stat { path } => self.record_lookup(call.pid, path),
            Syscall::Send {
                socket,
                names_destination,
            } => self.record_send(call.pid, socket, names_destination),
            _ => return self.record_exec_or_sleep(call, syscall),
        }
        Verdict::Allow
    }

    /// The real command that this call is about to run, if only its stub may.
    fn forbidden_program(&self, pid: u32, syscall: Syscall) -> Option<String> {
        let Syscall::Execve { path, argv, envp } = syscall else {
            return None;
        };
        let state = self.state();
        // The first program is the one that the supervisor itself starts.
        if state.forbidden.calls.is_empty() || state.group.is_none() {
            return None;
        }
        let memory = ProcessMemory::open(pid)?;
        let program = memory.read_string(path)?;
        let words = memory.read_strings(argv)?;
        let args = words.get(1..).unwrap_or_default();
        let is_command = ["bin", "sbin"].contains(&file_name(parent(&program)));
        let is_forbidden = state
            .forbidden
            .calls
            .iter()
            .any(|pattern| pattern.matches(file_name(&program), args));
        if !is_command || !is_forbidden {
            return None;
        }
        let environment = memory.read_strings(envp)?;
        if environment
            .iter()
            .any(|variable| variable.starts_with(Exec::INTERNAL_VARIABLE))
        {
            return None;
        }
        let file = Path::new(&format!("/proc/{pid}/cwd")).join(&program);
        let is_real =
            file.is_file() && !read_head(&file).starts_with(state.forbidden.stub_prefix.as_bytes());
        is_real.then_some(program)
    }

    fn record_open(&self, pid: u32, path_address: u64, flags: libc::c_int) {
        let reads_a_file = flags & (libc::O_ACCMODE | libc::O_DIRECTORY) == libc::O_RDONLY;
        if reads_a_file
            && let Some(path) = read_absolute_path(pid, path_address)
            && !SYSTEM_TREES.iter().any(|tree| path.starts_with(tree))
        {
            insert_if_room(&mut self.state().reads, path);
        }
    }

    fn record_access(&self, pid: u32, path_address: u64, mode: libc::c_int) {
        if mode == libc::X_OK
            && let Some(path) = read_absolute_path(pid, path_address)
        {
            insert_if_room(&mut self.state().tested_programs, path);
        }
        self.record_lookup(pid, path_address);
    }

    fn record_lookup(&self, pid: u32, path_address: u64) {
        if self.tracing == Tracing::Lookups
            && let Some(path) = read_absolute_path(pid, path_address)
        {
            insert_if_room(&mut self.state().lookups, path);
        }
    }

    fn record_send(&self, pid: u32, socket: libc::c_int, names_destination: bool) {
        let packet = Packet::begin(pid.cast_signed(), socket, names_destination);
        let mut state = self.state();
        if state.packets.len() < MAX_PACKETS {
            state.packets.extend(packet);
        }
    }

    fn record_exec_or_sleep(&self, call: &seccomp_notif, syscall: Syscall) -> Verdict {
        let pid = Pid::from_raw(call.pid as i32);
        let group = getpgid(pid).ok();
        let words = syscall
            .argv()
            .and_then(|argv| ProcessMemory::open(call.pid)?.read_strings(argv));
        let invocation = words
            .as_ref()
            .and_then(|words| self.read_invocation(call.pid, syscall, words));

        let mut state = self.state();
        if let Some(invocation) = invocation {
            state.add_invocation(lineage_of(call.pid.cast_signed()), invocation);
        }
        if let Some(words) = words {
            state.add_command(words);
        }
        let is_supervised_program =
            state.group.is_none() && group == pid && getsid(pid) == getsid(None);
        if is_supervised_program {
            state.group = group;
            return Verdict::Allow;
        }
        if group.is_none() || group != state.group {
            return Verdict::Allow;
        }
        let point = if syscall.argv().is_some() {
            state.command_count += 1;
            InterruptPoint::Command(state.command_count)
        } else {
            if self.tracing == Tracing::Usage && state.sleeps.len() < MAX_SLEEPS {
                let sleep_call = BlockingCall {
                    number: call.data.nr.into(),
                    arguments: call.data.args,
                };
                state
                    .sleeps
                    .extend(Sleep::begin(call.pid.cast_signed(), &sleep_call));
            }
            InterruptPoint::FirstPause
        };
        if state.hold_at != Some(point) {
            return Verdict::Allow;
        }
        state.hold_at = None;
        state.held_call = Some(HeldCall {
            id: call.id,
            since: Instant::now(),
        });
        Verdict::Hold
    }

    /// `None` unless invocations are recorded and this is one of the agent's.
    fn read_invocation(&self, pid: u32, syscall: Syscall, words: &[String]) -> Option<Invocation> {
        let Syscall::Execve { path, .. } = syscall else {
            return None;
        };
        if !matches!(self.tracing, Tracing::Usage | Tracing::Lookups) || is_internal(pid) {
            return None;
        }
        Some(Invocation {
            program: ProcessMemory::open(pid)?.read_string(path)?,
            args: words.get(1..)?.into(),
        })
    }
}

impl TraceState {
    fn add_command(&mut self, words: Vec<String>) {
        if self.commands.len() < MAX_COMMANDS {
            *self.commands.entry(words).or_default() += 1;
        }
    }

    fn add_invocation(&mut self, lineage: Lineage, invocation: Invocation) {
        let known = self
            .invocations
            .iter_mut()
            .find(|(_, known)| *known == invocation);
        if let Some((earliest, _)) = known {
            *earliest = lineage.min(take(earliest));
        } else if self.invocations.len() < MAX_COMMANDS {
            self.invocations.push((lineage, invocation));
        }
    }
}

fn lineage_of(pid: i32) -> Lineage {
    let parent_of = |pid: &i32| {
        let stat = procfs::process::Process::new(*pid).ok()?.stat().ok()?;
        Some(stat.ppid)
    };
    let mut lineage: Lineage = successors(Some(pid), parent_of).collect();
    lineage.reverse();
    lineage
}

fn install_listener(filter: &[sock_filter]) -> Option<Listener> {
    if let Some(listener) = Listener::install(filter) {
        return Some(listener);
    }
    // Without privileges, the kernel takes a filter only from a thread that can gain none.
    rustix::thread::set_no_new_privs(true).ok()?;
    Listener::install(filter)
}

fn insert_if_room(paths: &mut BTreeSet<String>, path: String) {
    if paths.len() < MAX_PATHS {
        paths.insert(path);
    }
}

fn read_absolute_path(pid: u32, address: u64) -> Option<String> {
    // What the server itself looks at does not count.
    if pid == std::process::id() {
        return None;
    }
    let path = ProcessMemory::open(pid)?.read_string(address)?;
    path.starts_with('/').then_some(path)
}

/// Whether the process is ocfkit's and not the agent's.
fn is_internal(pid: u32) -> bool {
    let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment
        .split(|byte| *byte == 0)
        .any(|variable| variable.starts_with(Exec::INTERNAL_VARIABLE.as_bytes()))
}
