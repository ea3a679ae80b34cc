//! Configurations name no encoding, and their bytes must reach bash unchanged. So they are held as
//! Latin-1 text, in which each character stands for one byte.

use std::borrow::Cow;
use std::ffi::OsStr;

use encoding_rs::{Encoding, mem};
use ocfkit_source::text::printable;

/// A file with a byte order mark becomes UTF-8 first.
pub fn from_file_bytes(bytes: &[u8]) -> String {
    match Encoding::for_bom(bytes) {
        Some((encoding, _)) => {
            let (text, ..) = encoding.decode(bytes);
            from_os_str(text.as_ref())
        }
        None => mem::decode_latin1(bytes).into(),
    }
}

pub fn from_os_str(text: impl AsRef<OsStr>) -> String {
    mem::decode_latin1(text.as_ref().as_encoded_bytes()).into()
}

pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    mem::encode_latin1_lossy(text)
}

/// The text for people to read, with its bytes taken for UTF-8.
pub fn to_printable(text: &str) -> String {
    printable(&String::from_utf8_lossy(&to_bytes(text)))
}
