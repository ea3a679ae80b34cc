//! A bounded amount of what a program writes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;

/// The beginning and the end of a stream.
pub struct Capture {
    /// `None` once every writer has closed it.
    pub source: Option<File>,
    pub total: usize,
    /// What follows each read, for a source whose messages have no line ends.
    pub separator: &'static [u8],
    keep: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Capture {
    pub fn new(source: Option<OwnedFd>, keep: usize) -> Self {
        let source = source.filter(|source| rustix::io::ioctl_fionbio(source, true).is_ok());
        Self {
            source: source.map(File::from),
            total: 0,
            separator: &[],
            keep,
            head: Vec::new(),
            tail: VecDeque::new(),
        }
    }

    /// Takes what is waiting, up to about a pipe's capacity, so that a flood cannot starve the caller.
    pub fn drain(&mut self) {
        let mut buffer = [0; 16 << 10];
        for _ in 0..64 {
            match self.source.as_mut().map(|source| source.read(&mut buffer)) {
                Some(Ok(0)) if self.separator.is_empty() => self.source = None,
                Some(Ok(length)) => [&buffer[..length], self.separator]
                    .iter()
                    .for_each(|bytes| self.push(bytes)),
                Some(Err(error)) if error.kind() == ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (head, tail) = bytes.split_at(bytes.len().min(self.keep - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(self.keep));
    }

    pub fn truncated(&self) -> bool {
        self.total > 2 * self.keep
    }

    pub fn take(&mut self) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.head);
        if self.truncated() {
            bytes.extend(format!("\n[{} bytes left out]\n", self.total - 2 * self.keep).bytes());
        }
        bytes.extend(self.tail.drain(..));
        self.total = 0;
        bytes
    }
}
