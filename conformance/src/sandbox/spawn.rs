//! Starting one program, and collecting a bounded amount of what it writes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::protocol::Exec;
use super::sys;

pub fn command(exec: &Exec) -> Command {
    let mut command = Command::new(&exec.program);
    command.args(&exec.args).env_clear().envs(&exec.env).current_dir(&exec.cwd);
    command.stdin(Stdio::null()).process_group(0);
    if let Some((user, group)) = exec.user {
        command.uid(user).gid(group);
    }
    sys::prepare(&mut command, exec.umask);
    command
}

/// The beginning and the end of a stream.
pub struct Capture {
    /// `None` once every writer has closed it.
    pub source: Option<File>,
    pub total: usize,
    keep: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Capture {
    pub fn new(source: Option<OwnedFd>, keep: usize) -> Self {
        let source = source.filter(|source| rustix::io::ioctl_fionbio(source, true).is_ok());
        Self { source: source.map(File::from), total: 0, keep, head: Vec::new(), tail: VecDeque::new() }
    }

    /// Takes what is waiting, up to about a pipe's capacity, so that a flood cannot starve the caller.
    pub fn drain(&mut self) {
        let mut buffer = [0; 16 << 10];
        for _ in 0..64 {
            match self.source.as_mut().map(|source| source.read(&mut buffer)) {
                Some(Ok(0)) => self.source = None,
                Some(Ok(length)) => self.push(&buffer[..length]),
                Some(Err(error)) if error.kind() == ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (head, tail) = bytes.split_at(bytes.len().min(self.keep - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(self.keep));
    }

    pub fn truncated(&self) -> bool {
        self.total > 2 * self.keep
    }

    pub fn take(&mut self) -> String {
        let mut bytes = std::mem::take(&mut self.head);
        if self.truncated() {
            bytes.extend(format!("\n[{} bytes left out]\n", self.total - 2 * self.keep).bytes());
        }
        bytes.extend(self.tail.drain(..));
        self.total = 0;
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
