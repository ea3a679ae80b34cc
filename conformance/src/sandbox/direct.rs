//! Running a program straight on the host, for the drop-in that promises to.

use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

const KEPT_BYTES: u64 = 2 << 20;
const FLOOD_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Capture {
    Nothing,
    Stdout,
    Both,
}

/// Returns the exit code as a shell gives it, or `None` if the program had to be killed, and what it wrote.
///
/// What the program leaves running is left alone.
pub fn run_directly(mut command: Command, capture: Capture, limit: Duration) -> Result<(Option<i32>, String)> {
    // A file, unlike a pipe, may stay open in a daemon without holding anyone up.
    let mut file = tempfile::tempfile()?;
    if capture != Capture::Nothing {
        command.stdout(file.try_clone()?);
    }
    if capture == Capture::Both {
        command.stderr(file.try_clone()?);
    }
    let mut child = match command.process_group(0).spawn() {
        Ok(child) => child,
        Err(error) => {
            return Ok((
                Some(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }),
                format!("{error}\n"),
            ));
        }
    };
    let (pid, deadline) = (Pid::from_child(&child), Instant::now() + limit);
    let exit = pidfd_open(pid, PidfdFlags::empty())?;
    let code = loop {
        if let Some(status) = child.try_wait()? {
            break status.code().or(status.signal().map(|signal| 128 + signal));
        } else if Instant::now() > deadline || file.metadata()?.len() > FLOOD_BYTES {
            let _ = kill_process_group(pid, Signal::KILL);
            break None;
        }
        let _ =
            poll(&mut [PollFd::new(&exit, PollFlags::IN)], Timespec::try_from(Duration::from_millis(50)).ok().as_ref());
    };
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(KEPT_BYTES).read_to_end(&mut bytes)?;
    Ok((code, String::from_utf8_lossy(&bytes).into_owned()))
}
