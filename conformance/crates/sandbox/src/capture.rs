//! A bounded amount of what a program writes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;

/// So that a flood cannot keep the caller from its other work.
const MAX_READS_AT_ONCE: usize = 64;

/// The beginning and the end of a stream. The default has no source, and stays empty.
#[derive(Default)]
pub struct Capture {
    /// `None` once every writer has closed it.
    source: Option<File>,
    /// Whether each read gives one message, which has no line end.
    is_datagrams: bool,
    total_bytes: usize,
    /// How much is kept of each end.
    keep_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Capture {
    pub fn new(source: OwnedFd, keep_bytes: usize) -> Self {
        let is_nonblocking = rustix::io::ioctl_fionbio(&source, true).is_ok();
        Self {
            source: is_nonblocking.then(|| File::from(source)),
            keep_bytes,
            ..Self::default()
        }
    }

    /// Each message becomes a line.
    pub fn from_datagrams(socket: UnixDatagram, keep_bytes: usize) -> Self {
        Self {
            is_datagrams: true,
            ..Self::new(socket.into(), keep_bytes)
        }
    }

    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.source.as_ref().map(AsFd::as_fd)
    }

    pub fn source_inode(&self) -> Option<u64> {
        Some(rustix::fs::fstat(self.source()?).ok()?.st_ino)
    }

    /// How much has come since the last `take`, whether or not it was kept.
    pub fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    pub fn read_available(&mut self) {
        let mut buffer = [0; 16 << 10];
        for _ in 0..MAX_READS_AT_ONCE {
            let Some(source) = &mut self.source else {
                return;
            };
            match source.read(&mut buffer) {
                Ok(length) if self.is_datagrams => {
                    self.push(&buffer[..length]);
                    self.push(b"\n");
                }
                Ok(0) => self.source = None,
                Ok(length) => self.push(&buffer[..length]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => return,
            }
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.total_bytes += bytes.len();
        let room_in_head = self.keep_bytes - self.head.len();
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(room_in_head));
        self.head.extend_from_slice(for_head);
        self.tail.extend(for_tail);
        let excess = self.tail.len().saturating_sub(self.keep_bytes);
        self.tail.drain(..excess);
    }

    pub fn is_truncated(&self) -> bool {
        self.total_bytes > 2 * self.keep_bytes
    }

    /// Returns what was kept, and begins anew.
    pub fn take(&mut self) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.head);
        if self.is_truncated() {
            let dropped = self.total_bytes - 2 * self.keep_bytes;
            bytes.extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        bytes.extend(self.tail.drain(..));
        self.total_bytes = 0;
        bytes
    }

    pub fn take_text(&mut self) -> String {
        String::from_utf8_lossy(&self.take()).into_owned()
    }
}
