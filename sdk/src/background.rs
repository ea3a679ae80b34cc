//! Work that outlasts the action which begins it. A resource has at most one such job.
//!
//! On a host the job is the agent's own program, called again with another action. In a test it is
//! a thread.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use crate::backend::{CommandBackend, TestJob};
use crate::command::Streams;
use crate::pid_file::Identity;
use crate::process::{self, Process};
use crate::{Context, Explain, Result, files};

/// The timeout of a job, which in effect has none.
const JOB_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
/// What describes the action that begins a job, and not the job.
const VARIABLES_OF_THE_ACTION: [&str; 2] =
    ["OCF_RESKEY_CRM_meta_timeout", "OCF_RESKEY_CRM_meta_notify_"];

/// A job that is yet to begin.
pub struct Job {
    /// The action with which the agent's program is called.
    pub action: &'static str,
    /// `OCF_` variables that it gets besides this action's.
    pub variables: BTreeMap<String, String>,
    /// What that action does.
    pub work: fn(&Context),
}

/// It holds the pid and the start time of the job's process.
fn process_file(cx: &Context) -> PathBuf {
    cx.sdk_file("job")
}

/// The job's process, as it was when it began. It leads a session of its own.
fn read_leader(cx: &Context) -> Option<Identity> {
    let text = fs::read_to_string(process_file(cx)).ok()?;
    let (pid, start_ticks) = text.split_once(' ')?;
    Some(Identity {
        pid: pid.parse().ok()?,
        start_ticks: start_ticks.parse().ok()?,
    })
}

pub fn start(cx: &Context, job: Job) -> Result {
    let mut invocation = cx.invocation().clone();
    invocation.action_name = job.action.into();
    invocation.advertised_timeout = JOB_TIMEOUT;
    invocation.variables.retain(|name, _| {
        let mut prefixes = VARIABLES_OF_THE_ACTION.iter();
        !prefixes.any(|prefix| name.starts_with(prefix))
    });
    invocation.variables.extend(job.variables);

    let CommandBackend::Test { job: slot, .. } = cx.command_backend() else {
        return start_process(cx, job.action, invocation.variables);
    };
    let job_cx = Context::new(invocation);
    let cancellation = job_cx.cancellation();
    let thread = thread::Builder::new().spawn(move || (job.work)(&job_cx))?;
    *slot.lock() = Some(TestJob {
        thread,
        cancellation,
    });
    Ok(())
}

fn start_process(cx: &Context, action: &str, variables: BTreeMap<String, String>) -> Result {
    let mut command = cx.command(std::env::current_exe()?).arg(action);
    for (name, value) in variables {
        command = command.env(name, value);
    }
    // Pacemaker waits until the streams of an action are closed.
    let child = command.spawn_detached(Streams {
        stdin: Stdio::null(),
        stdout: Stdio::null(),
        stderr: Stdio::null(),
    })?;
    let Some(process) = Process::find(child.id().cast_signed()) else {
        return Ok(());
    };
    let text = format!("{} {}", process.pid, process.start_ticks);
    let recorded = files::replace(&process_file(cx), &text, 0o644);
    if recorded.is_err() {
        // No stop could find it.
        process.signal(Signal::KILL);
    }
    recorded.explain("cannot record the background job")
}

/// In the job's own process, a context without a deadline.
pub fn without_deadline(cx: &Context) -> Context {
    cx.with_new_timeout(JOB_TIMEOUT)
}

pub fn is_running(cx: &Context) -> bool {
    match cx.command_backend() {
        CommandBackend::Host => {
            read_leader(cx).is_some_and(|leader| leader.find_process().is_some())
        }
        CommandBackend::Test { job, .. } => job.lock().as_ref().is_some_and(TestJob::is_running),
    }
}

/// Ends the job and all that it has begun, and waits until they are gone.
pub fn cancel(cx: &Context) -> Result {
    let what = "the background job to end";
    if let CommandBackend::Test { job, .. } = cx.command_backend() {
        if let Some(job) = &*job.lock() {
            job.cancellation.cancel();
        }
        return cx.wait_until(what, || Ok(!is_running(cx)));
    }
    // A session keeps its leader's pid from being reused, so a recycled pid means that all is gone.
    if let Some(leader) = read_leader(cx)
        && !leader.is_pid_recycled()
    {
        process::kill_tree(cx, what, Vec::new(), |known| {
            process::find_with_descendants(|process| {
                process.session == leader.pid || known.contains(process)
            })
        })?;
    }
    forget(cx);
    Ok(())
}

/// For a job that is about to end, and whose processes are meant to outlive it.
pub fn forget(cx: &Context) {
    let _ = fs::remove_file(process_file(cx));
}
