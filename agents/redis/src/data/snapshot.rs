//! What the header of a snapshot, the server's RDB file, says of its data.

use std::path::Path;
use std::time::SystemTime;

use crate::files;

const HEADER_BYTES: u64 = 4096;
/// The product's name and the format's version, as in REDIS0010.
const SIGNATURE_BYTES: usize = 9;
/// It precedes each name and value in the header.
const FIELD_OPCODE: u8 = 0xFA;

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub saved_at: SystemTime,
    /// A primary that has never had a replica saves no id, and no offset.
    pub replication_id: Option<String>,
    pub offset: u64,
}

impl Snapshot {
    pub fn read(path: &Path) -> Option<Self> {
        let saved_at = path.metadata().ok()?.modified().ok()?;
        let header = files::read_head(path, HEADER_BYTES).unwrap_or_default();
        Some(Self::parse(&header, saved_at))
    }

    fn parse(header: &[u8], saved_at: SystemTime) -> Self {
        let mut snapshot = Self {
            saved_at,
            replication_id: None,
            offset: 0,
        };
        let mut rest = header.get(SIGNATURE_BYTES..).unwrap_or_default();
        while let Some((name, value)) = take_field(&mut rest) {
            match name.as_str() {
                "repl-id" => snapshot.replication_id = Some(value),
                "repl-offset" => snapshot.offset = value.parse().unwrap_or(0),
                _ => {}
            }
        }
        snapshot
    }
}

fn take_field(rest: &mut &[u8]) -> Option<(String, String)> {
    let [opcode] = take(rest)?;
    if opcode != FIELD_OPCODE {
        return None;
    }
    let name = take_string(rest)?;
    let value = take_string(rest)?;
    Some((name, value))
}

/// The first byte is a short string's length, or says that a number follows. The fields of interest
/// need no other form.
fn take_string(rest: &mut &[u8]) -> Option<String> {
    match take(rest)? {
        [length @ 0..0x40] => {
            let bytes = rest.split_off(..usize::from(length))?;
            Some(String::from_utf8_lossy(bytes).into_owned())
        }
        [0xC0] => Some(i8::from_le_bytes(take(rest)?).to_string()),
        [0xC1] => Some(i16::from_le_bytes(take(rest)?).to_string()),
        [0xC2] => Some(i32::from_le_bytes(take(rest)?).to_string()),
        _ => None,
    }
}

fn take<const COUNT: usize>(rest: &mut &[u8]) -> Option<[u8; COUNT]> {
    rest.split_off(..COUNT)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(offset: &[u8]) -> Vec<u8> {
        [
            b"REDIS0010\xFA\x0Aredis-bits\xC0\x40\xFA\x07repl-id\x03abc\xFA\x0Brepl-offset",
            offset,
        ]
        .concat()
    }

    #[test]
    fn an_offset_is_read_in_each_of_its_forms() {
        let forms: [(&[u8], u64); 4] = [
            (b"\xC0\x07", 7),
            (b"\xC1\x00\x01", 256),
            (b"\xC2\x00\x00\x01\x00", 65536),
            (b"\x0A5000000000", 5_000_000_000),
        ];
        for (form, offset) in forms {
            let snapshot = Snapshot::parse(&header(form), SystemTime::UNIX_EPOCH);
            assert_eq!(
                (snapshot.replication_id.as_deref(), snapshot.offset),
                (Some("abc"), offset)
            );
        }
    }

    #[test]
    fn a_header_that_is_cut_short_has_no_offset() {
        let whole = header(b"\xC1\x00\x01");
        for length in 0..whole.len() {
            assert_eq!(
                Snapshot::parse(&whole[..length], SystemTime::UNIX_EPOCH).offset,
                0
            );
        }
    }
}
