//! Sees every command that runs in a sandbox, however short. It can refuse one, or hold a program mid-action.
//!
//! A seccomp filter hands the chosen system calls to a thread, which notes them and lets them go.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Instant;

use libc::{c_long, seccomp_notif, sock_filter};
use ocfkit_source::text::{file_name, parent};
use rustix::process::{Pid, getpgid, getsid};

use crate::protocol::{Exec, ExecResult, ForbiddenCalls, InterruptPoint, Launch, Tracing};
use crate::sys::seccomp::{self, decide, load, unless_equal_skip};

const MAX_COMMANDS: usize = 2000;
const MAX_PATHS: usize = 2000;
const MAX_ARGUMENTS: u64 = 256;
const MAX_ARGUMENT_BYTES: usize = 4096;
const SLEEPS: [c_long; 2] = [libc::SYS_nanosleep, libc::SYS_clock_nanosleep];
/// These are sleeps when they watch no descriptor.
const SELECTS: &[c_long] = &[
    libc::SYS_pselect6,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_select,
];

/// Each with the place of its path among the arguments, which the flags follow.
const OPENS: &[(c_long, usize)] = &[
    (libc::SYS_openat, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 0),
];
/// The same for the calls that ask for permission, as `test -x` and `which` do.
const ACCESSES: &[(c_long, usize)] = &[
    (libc::SYS_faccessat, 1),
    (libc::SYS_faccessat2, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, 0),
];
/// Nothing that is read there belongs to a resource.
const SYSTEM_TREES: [&str; 5] = ["/proc/", "/sys/", "/dev/", "/lib/", "/usr/"];

#[derive(Default)]
struct Record {
    launches: Vec<Launch>,
    reads: BTreeSet<String>,
    sought: BTreeSet<String>,
    commands: BTreeMap<Vec<String>, usize>,
    group: Option<Pid>,
    count: usize,
    hold_at: Option<InterruptPoint>,
    held: Option<(u64, Instant)>,
    barred: ForbiddenCalls,
    /// The programs that were kept from running.
    refused: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Tracer {
    pub tracing: Tracing,
    listener: Arc<OwnedFd>,
    record: Arc<Mutex<Record>>,
}

impl Tracer {
    /// Traces all that the calling thread starts from now on, if the kernel allows.
    pub fn install(tracing: Tracing) -> std::io::Result<Option<Self>> {
        let Some(filter) = filter(tracing).filter(|_| tracing != Tracing::Off) else {
            return Ok(None);
        };
        // The thread must exist before the filter, or it would be subject to it.
        let (send, receive) = mpsc::channel::<Self>();
        std::thread::Builder::new().spawn(move || receive.recv().map(|tracer| tracer.run()))?;
        let listener = listen(&filter).or_else(|| {
            rustix::thread::set_no_new_privs(true)
                .ok()
                .and_then(|()| listen(&filter))
        });
        let tracer = listener.map(|listener| Self {
            tracing,
            listener: Arc::new(listener),
            record: Arc::default(),
        });
        Ok(tracer.filter(|tracer| send.send(tracer.clone()).is_ok()))
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn bar(&self, barred: ForbiddenCalls) {
        self.record().barred = barred;
    }

    /// Follows the next process group to be started.
    pub fn begin(&self, hold_at: Option<InterruptPoint>) {
        let mut record = self.record();
        (record.group, record.count, record.hold_at) = (None, 0, hold_at);
    }

    /// Whether the tracing thread has work in hand.
    pub fn busy(&self) -> bool {
        let threads = procfs::process::Process::myself().and_then(|us| us.tasks());
        let mut others = threads
            .into_iter()
            .flatten()
            .flatten()
            .filter(|thread| thread.tid != thread.pid);
        others.any(|thread| thread.stat().is_ok_and(|stat| stat.state != 'S'))
    }

    pub fn held_since(&self) -> Option<Instant> {
        self.record().held.map(|(_, since)| since)
    }

    /// Releases what is held, and returns an outcome with nothing in it but what was seen.
    pub fn finish(&self) -> ExecResult {
        let mut record = self.record();
        record.hold_at = None;
        if let Some((id, _)) = record.held.take() {
            self.release(id);
        }
        ExecResult {
            commands: std::mem::take(&mut record.commands).into_iter().collect(),
            command_count: record.count,
            launches: std::mem::take(&mut record.launches),
            reads: std::mem::take(&mut record.reads).into_iter().collect(),
            sought: std::mem::take(&mut record.sought).into_iter().collect(),
            barred: std::mem::take(&mut record.refused).into_iter().collect(),
            ..ExecResult::default()
        }
    }

    fn run(&self) {
        loop {
            // SAFETY: the structure is plain data, zeroed as the ioctl requires, which fills it.
            let (status, call) = unsafe {
                let mut call: seccomp_notif = std::mem::zeroed();
                (
                    libc::ioctl(
                        self.listener.as_raw_fd(),
                        libc::SECCOMP_IOCTL_NOTIF_RECV,
                        &mut call,
                    ),
                    call,
                )
            };
            // A failure means that the caller was killed in the meantime.
            if status != 0 {
                continue;
            } else if let Some(program) = self.barred_program(&call) {
                keep(&mut self.record().refused, Some(program));
                self.respond(libc::seccomp_notif_resp {
                    id: call.id,
                    val: 0,
                    error: -libc::EPERM,
                    flags: 0,
                });
            } else if !self.note(&call) {
                self.release(call.id);
            }
        }
    }

    /// The real command that this call is about to run, if only its stub may.
    fn barred_program(&self, call: &seccomp_notif) -> Option<String> {
        let record = self.record();
        // The first program is the one that the supervisor itself starts.
        if record.barred.calls.is_empty()
            || record.group.is_none()
            || c_long::from(call.data.nr) != libc::SYS_execve
        {
            return None;
        }
        let [path, argv, envp, ..] = call.data.args;
        let program = read_text(&memory_of(call.pid)?, path)?;
        let words = read_arguments(call.pid, argv)?;
        let is_command = ["bin", "sbin"].contains(&file_name(parent(&program)));
        let is_taken = record
            .barred
            .calls
            .iter()
            .any(|it| it.takes(file_name(&program), words.get(1..).unwrap_or_default()));
        if !is_command
            || !is_taken
            || read_arguments(call.pid, envp)?
                .iter()
                .any(|it| it.starts_with(Exec::OURS))
        {
            return None;
        }
        let file = Path::new(&format!("/proc/{}/cwd", call.pid)).join(&program);
        let is_real = file.is_file()
            && !ocfkit_source::files::head(&file)
                .starts_with(record.barred.stub_heading.as_bytes());
        is_real.then_some(program)
    }

    /// Records one system call, and says whether it is to be held.
    fn note(&self, call: &seccomp_notif) -> bool {
        let path_and_flags = |calls: &[(c_long, usize)]| {
            let &(_, place) = calls
                .iter()
                .find(|(number, _)| *number == c_long::from(call.data.nr))?;
            Some((
                call.data.args[place],
                call.data.args[place + 1] as libc::c_int,
            ))
        };
        if let Some((path, flags)) = path_and_flags(OPENS) {
            let is_read = flags & (libc::O_ACCMODE | libc::O_DIRECTORY) == libc::O_RDONLY;
            let path = is_read.then(|| absolute_path(call.pid, path)).flatten();
            keep(
                &mut self.record().reads,
                path.filter(|path| !SYSTEM_TREES.iter().any(|it| path.starts_with(it))),
            );
            return false;
        } else if let Some((path, mode)) = path_and_flags(ACCESSES) {
            let path = (mode == libc::X_OK)
                .then(|| absolute_path(call.pid, path))
                .flatten();
            keep(&mut self.record().sought, path);
            return false;
        }
        let pid = Pid::from_raw(call.pid as i32);
        let group = getpgid(pid).ok();
        let argv = match c_long::from(call.data.nr) {
            libc::SYS_execve => Some(call.data.args[1]),
            libc::SYS_execveat => Some(call.data.args[2]),
            _ => None,
        };
        let command = argv.and_then(|argv| read_arguments(call.pid, argv));
        let is_wanted =
            self.tracing == Tracing::Use && c_long::from(call.data.nr) == libc::SYS_execve;
        let launch = command
            .as_ref()
            .filter(|_| is_wanted && !is_ours(call.pid))
            .and_then(|words| {
                Some(Launch {
                    program: read_text(&memory_of(call.pid)?, call.data.args[0])?,
                    args: words.get(1..)?.into(),
                })
            });
        let mut record = self.record();
        if record.commands.len() < MAX_COMMANDS {
            let launch = launch.filter(|launch| !record.launches.contains(launch));
            record.launches.extend(launch);
            command
                .into_iter()
                .for_each(|command| *record.commands.entry(command).or_default() += 1);
        }
        if record.group.is_none() && group == pid && getsid(pid) == getsid(None) {
            record.group = group;
            return false;
        }
        if group.is_none() || group != record.group {
            return false;
        }
        record.count += usize::from(argv.is_some());
        let here = if argv.is_some() {
            InterruptPoint::Command(record.count)
        } else {
            InterruptPoint::FirstPause
        };
        let hold = record.hold_at.take_if(|point| *point == here).is_some();
        if hold {
            record.held = Some((call.id, Instant::now()));
        }
        hold
    }

    fn release(&self, id: u64) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        self.respond(libc::seccomp_notif_resp {
            id,
            val: 0,
            error: 0,
            flags,
        });
    }

    fn respond(&self, response: libc::seccomp_notif_resp) {
        // SAFETY: the ioctl reads only the structure passed.
        unsafe {
            libc::ioctl(
                self.listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &response,
            )
        };
    }
}

fn keep(paths: &mut BTreeSet<String>, path: Option<String>) {
    paths.extend(path.filter(|_| paths.len() < MAX_PATHS));
}

/// What the supervisor itself looks at does not count.
fn absolute_path(pid: u32, address: u64) -> Option<String> {
    let memory = (pid != std::process::id()).then(|| memory_of(pid))??;
    read_text(&memory, address).filter(|path| path.starts_with('/'))
}

fn is_ours(pid: u32) -> bool {
    let variables = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    variables
        .split(|byte| *byte == 0)
        .any(|it| it.starts_with(Exec::OURS.as_bytes()))
}

fn memory_of(pid: u32) -> Option<File> {
    File::open(format!("/proc/{pid}/mem")).ok()
}

fn read_text(memory: &File, address: u64) -> Option<String> {
    let mut text = [0; MAX_ARGUMENT_BYTES];
    let length = memory.read_at(&mut text, address).ok()?;
    Some(String::from_utf8_lossy(text[..length].split(|&byte| byte == 0).next()?).into_owned())
}

fn read_arguments(pid: u32, argv: u64) -> Option<Vec<String>> {
    let memory = memory_of(pid)?;
    let mut arguments = Vec::new();
    for index in 0..MAX_ARGUMENTS {
        let mut pointer = [0; size_of::<usize>()];
        memory
            .read_exact_at(
                &mut pointer,
                argv.checked_add(index * size_of::<usize>() as u64)?,
            )
            .ok()?;
        let address = usize::from_ne_bytes(pointer);
        if address == 0 {
            break;
        }
        arguments.push(read_text(&memory, address as u64)?);
    }
    Some(arguments)
}

fn filter(tracing: Tracing) -> Option<Vec<sock_filter>> {
    let notify = decide(libc::SECCOMP_RET_USER_NOTIF);
    let allow = decide(libc::SECCOMP_RET_ALLOW);
    let first_argument =
        offset_of!(libc::seccomp_data, args) + if cfg!(target_endian = "little") { 0 } else { 4 };
    let mut program = seccomp::opening()?;
    for call in [libc::SYS_execve, libc::SYS_execveat] {
        program.extend([unless_equal_skip(call, 1), notify]);
    }
    if tracing == Tracing::Use {
        program.extend(
            OPENS
                .iter()
                .chain(ACCESSES)
                .flat_map(|(call, _)| [unless_equal_skip(*call, 1), notify]),
        );
    }
    if tracing == Tracing::CommandsAndPauses {
        for call in SLEEPS {
            program.extend([unless_equal_skip(call, 1), notify]);
        }
        for &call in SELECTS {
            program.extend([
                unless_equal_skip(call, 4),
                load(first_argument),
                unless_equal_skip(0, 1),
                notify,
                allow,
            ]);
        }
    }
    program.push(allow);
    Some(program)
}

fn listen(filter: &[sock_filter]) -> Option<OwnedFd> {
    let basic = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // Linux 5.19 added the flag that keeps signals from interrupting a call while we look at it.
    let mut choices = [basic | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, basic].into_iter();
    let descriptor = choices.find_map(|flags| seccomp::install(filter, flags).ok())?;
    // SAFETY: the descriptor is new, and has no other owner.
    Some(unsafe { OwnedFd::from_raw_fd(descriptor) })
}
