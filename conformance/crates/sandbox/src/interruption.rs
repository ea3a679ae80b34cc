//! Lets Ctrl-C and SIGTERM end every wait for a sandbox, so that a report can still be written.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use ocfkit_findings::{Unjudged, UnjudgedCause};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::sockopt::{Timeout, socket_timeout};

use crate::sys;

/// Becomes readable at the first signal, and stays so.
static SIGNALLED: OnceLock<BorrowedFd<'static>> = OnceLock::new();

/// From now on, the first of these signals only interrupts the sandboxes. A second ends ocfkit.
pub fn catch_signals() -> Result<()> {
    let signalled = sys::catch_signals_once().context("cannot catch signals")?;
    SIGNALLED.get_or_init(|| signalled);
    Ok(())
}

pub fn has_happened() -> bool {
    let Some(signalled) = SIGNALLED.get() else {
        return false;
    };
    let mut polled = [PollFd::new(signalled, PollFlags::IN)];
    retry_on_intr(|| poll(&mut polled, Some(&Timespec::default()))) == Ok(1)
}

/// Fails once ocfkit has been interrupted.
pub fn check() -> Result<(), Unjudged> {
    if has_happened() {
        return Err(UnjudgedCause::Interrupted.because("ocfkit was interrupted"));
    }
    Ok(())
}

/// Waits until there is an answer to read, within the socket's timeout, or ocfkit is interrupted.
pub(crate) fn wait_for_answer(socket: BorrowedFd) -> Result<()> {
    let Some(signalled) = SIGNALLED.get() else {
        return Ok(());
    };
    let timeout = socket_timeout(socket, Timeout::Recv)?;
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let mut polled =
        [socket, signalled.as_fd()].map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
    let ready_count = retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    if !polled[1].revents().is_empty() {
        check()?;
    }
    anyhow::ensure!(ready_count > 0, "the sandbox does not answer in time");
    Ok(())
}
