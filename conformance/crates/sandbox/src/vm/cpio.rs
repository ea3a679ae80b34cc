//! Writes an archive in cpio's "new ASCII" format, which the kernel takes as its initial file
//! system.

use std::fs::File;
use std::io::{Result, Write};

const DIRECTORY_MODE: usize = 0o40755;
const EXECUTABLE_MODE: usize = 0o100755;

pub struct CpioWriter(File);

impl CpioWriter {
    pub fn new(file: File) -> Self {
        Self(file)
    }

    pub fn add_dir(&mut self, name: &str) -> Result<()> {
        self.add(name, DIRECTORY_MODE, &[])
    }

    /// Anyone may read and run it.
    pub fn add_file(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.add(name, EXECUTABLE_MODE, content)
    }

    pub fn finish(mut self) -> Result<File> {
        self.add("TRAILER!!!", 0, &[])?;
        Ok(self.0)
    }

    fn add(&mut self, name: &str, mode: usize, content: &[u8]) -> Result<()> {
        let fields = [
            0, // inode
            mode,
            0, // uid
            0, // gid
            1, // links
            0, // mtime
            content.len(),
            0, // major and
            0, // minor of the file system
            0, // major and
            0, // minor of a device node
            name.len() + 1,
            0, // checksum
        ];
        let fields = fields.map(|field| format!("{field:08x}")).concat();
        self.write_padded(format!("070701{fields}{name}\0").as_bytes())?;
        self.write_padded(content)
    }

    fn write_padded(&mut self, bytes: &[u8]) -> Result<()> {
        let padding = bytes.len().next_multiple_of(4) - bytes.len();
        self.0.write_all(bytes)?;
        self.0.write_all(&[0; 3][..padding])
    }
}
