//! Makes a program in a sandbox slow to come up, with the library `preload/slow.rs`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::protocol::PRELOAD_LIST;
use crate::sandbox::Sandbox;
use crate::slowness::{CHOICE_PATH, DELAY_SECONDS, MAX_CHOICE_BYTES};

/// It is empty on an architecture that the library does not know.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/slow.so"));
const LIBRARY_PATH: &str = "/ocfkit/bin/slow.so";

const MAX_LIST_BYTES: u64 = 4096;

/// How long a slow program waits when it begins, and again before it listens.
pub const SLOW_PROGRAM_DELAY: Duration = Duration::from_secs(DELAY_SECONDS as u64);

impl Sandbox {
    /// From now on, the program of this name is slow if it has these among its arguments, in this
    /// order. A static program is not.
    pub fn slow_down(&mut self, name: &str, arguments: &[String]) -> Result<()> {
        ensure!(
            !LIBRARY.is_empty(),
            "no program can be made slow on this architecture"
        );
        let mut words = vec![name];
        words.extend(arguments.iter().map(String::as_str));
        let choice = words.join("\0");
        ensure!(
            choice.len() <= MAX_CHOICE_BYTES,
            "the command has more than {MAX_CHOICE_BYTES} bytes"
        );
        self.write(Path::new(CHOICE_PATH.to_str()?), choice, 0o644)?;

        let others = self.read(PRELOAD_LIST.as_ref(), 0, MAX_LIST_BYTES)?;
        if others.contains(LIBRARY_PATH) {
            return Ok(());
        }
        self.write(LIBRARY_PATH.as_ref(), LIBRARY, 0o755)?;
        self.write(
            PRELOAD_LIST.as_ref(),
            format!("{others}\n{LIBRARY_PATH}\n"),
            0o644,
        )
    }

    /// A process that has begun stays slow.
    pub fn end_slowness(&mut self) -> Result<()> {
        self.write(Path::new(CHOICE_PATH.to_str()?), "", 0o644)
    }
}
