//! Reads the arguments of a system call from the memory of the process that makes it.

use std::fs::File;
use std::os::unix::fs::FileExt;

const MAX_ARGUMENTS: u64 = 256;
const MAX_STRING_BYTES: usize = 4096;
const POINTER_BYTES: usize = size_of::<usize>();

pub struct ProcessMemory(File);

impl ProcessMemory {
    pub fn open(pid: u32) -> Option<Self> {
        File::open(format!("/proc/{pid}/mem")).ok().map(Self)
    }

    /// A C string.
    pub fn read_string(&self, address: u64) -> Option<String> {
        let mut buffer = [0; MAX_STRING_BYTES];
        let length = self.0.read_at(&mut buffer, address).ok()?;
        let bytes = buffer[..length].split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    /// An array of C strings that ends with a null pointer, such as `argv`.
    pub fn read_strings(&self, array: u64) -> Option<Vec<String>> {
        let mut strings = Vec::new();
        for index in 0..MAX_ARGUMENTS {
            let address = self.read_word(array, index)?;
            if address == 0 {
                break;
            }
            strings.push(self.read_string(address)?);
        }
        Some(strings)
    }

    /// One element of an array of pointer-sized numbers.
    pub fn read_word(&self, array: u64, index: u64) -> Option<u64> {
        let address = array.checked_add(index * POINTER_BYTES as u64)?;
        let mut bytes = [0; POINTER_BYTES];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(usize::from_ne_bytes(bytes) as u64)
    }
}
