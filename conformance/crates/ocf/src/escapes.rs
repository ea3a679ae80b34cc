//! Reads text through its escapes and quotes, and remembers where each byte came from.

use std::iter;
use std::ops::Range;

/// How many encodings may lie on top of each other.
const MAX_DEPTH: usize = 5;
const MAX_ENTITY_BYTES: usize = 10;

/// A text with some of its layers of escapes undone.
#[derive(Default)]
pub struct Reading {
    pub bytes: Vec<u8>,
    /// For each byte, the part of the text that it stands for.
    origins: Vec<Range<usize>>,
}

/// The text as it is, and then without quotes after each round of decoding.
pub fn readings(text: &str) -> impl Iterator<Item = Reading> {
    let decodings = iter::successors(Some(Reading::literal(text)), Reading::decoded);
    let unquoted = decodings
        .take(MAX_DEPTH + 1)
        .map(|reading| reading.unquoted());
    iter::once(Reading::literal(text)).chain(unquoted)
}

impl Reading {
    fn literal(text: &str) -> Self {
        Self {
            bytes: text.into(),
            origins: (0..text.len()).map(|index| index..index + 1).collect(),
        }
    }

    /// The part of the text that some of the bytes stand for.
    pub fn origin(&self, bytes: Range<usize>) -> Range<usize> {
        self.origins[bytes.start].start..self.origins[bytes.end - 1].end
    }

    fn push(&mut self, byte: u8, origin: Range<usize>) {
        self.bytes.push(byte);
        self.origins.push(origin);
    }

    /// `None` if it has no escape left.
    fn decoded(&self) -> Option<Self> {
        let mut decoded = Self::default();
        let mut index = 0;
        while let Some(&byte) = self.bytes.get(index) {
            let Some(escape) = Escape::parse(&self.bytes[index..]) else {
                decoded.push(byte, self.origins[index].clone());
                index += 1;
                continue;
            };
            let origin = self.origin(index..index + escape.length);
            for byte in escape.meaning {
                decoded.push(byte, origin.clone());
            }
            index += escape.length;
        }
        (decoded.bytes != self.bytes).then_some(decoded)
    }

    /// Drops quotes and backslashes, and makes one space of each gap.
    /// An HTML form writes a space as `+`, and an unquoted shell variable shrinks its gaps.
    fn unquoted(&self) -> Self {
        let mut bare = Self::default();
        for (&byte, origin) in self.bytes.iter().zip(&self.origins) {
            let is_gap = byte.is_ascii_whitespace() || byte == b'+';
            if is_gap {
                if bare.bytes.last() != Some(&b' ') {
                    bare.push(b' ', origin.clone());
                }
            } else if !matches!(byte, b'\\' | b'\'' | b'"') {
                bare.push(byte, origin.clone());
            }
        }
        bare
    }
}

/// An escape sequence of a URL, XML, JSON, a shell or a programming language.
struct Escape {
    /// How many bytes it takes up in the text.
    length: usize,
    meaning: Vec<u8>,
}

impl Escape {
    /// The escape that the bytes begin with.
    fn parse(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [b'%', ..] => Self::parse_byte(bytes, 1..3, 16),
            [b'&', ..] => Self::parse_entity(bytes),
            [b'\\', b'x', ..] => Self::parse_byte(bytes, 2..4, 16),
            [b'\\', b'0'..=b'3', ..] => Self::parse_byte(bytes, 1..4, 8),
            [b'\\', b'u', b'{', ..] => Self::parse_braced_unicode(bytes),
            // JSON writes a rare character as two of these.
            [b'\\', b'u', ..] => Self::parse_json(bytes, 6).or_else(|| Self::parse_json(bytes, 12)),
            [b'\\', b'\\', ..] => Some(Self::new(2, "\\")),
            [b'\\', b'n', ..] => Some(Self::new(2, "\n")),
            [b'\\', b'r', ..] => Some(Self::new(2, "\r")),
            [b'\\', b't', ..] => Some(Self::new(2, "\t")),
            _ => None,
        }
    }

    fn new(length: usize, meaning: impl Into<Vec<u8>>) -> Self {
        Self {
            length,
            meaning: meaning.into(),
        }
    }

    /// An escape that ends with the digits of one byte.
    fn parse_byte(bytes: &[u8], digits: Range<usize>, radix: u32) -> Option<Self> {
        let length = digits.end;
        let number = parse_number(bytes.get(digits)?, radix)?;
        Some(Self::new(length, [u8::try_from(number).ok()?]))
    }

    /// `&amp;` or `&#38;`.
    fn parse_entity(bytes: &[u8]) -> Option<Self> {
        let end = find_closer(bytes, b';')?;
        let entity = str::from_utf8(&bytes[..=end]).ok()?;
        let meaning = quick_xml::escape::unescape(entity).ok()?;
        Some(Self::new(entity.len(), meaning.as_bytes()))
    }

    /// `\u{1b}`.
    fn parse_braced_unicode(bytes: &[u8]) -> Option<Self> {
        let end = find_closer(bytes, b'}')?;
        let number = parse_number(bytes.get(3..end)?, 16)?;
        Some(Self::new(end + 1, char::from_u32(number)?.to_string()))
    }

    fn parse_json(bytes: &[u8], length: usize) -> Option<Self> {
        let escaped = str::from_utf8(bytes.get(..length)?).ok()?;
        let meaning: String = serde_json::from_str(&format!("\"{escaped}\"")).ok()?;
        Some(Self::new(length, meaning))
    }
}

fn parse_number(digits: &[u8], radix: u32) -> Option<u32> {
    let digits = str::from_utf8(digits).ok()?;
    // `from_str_radix` would take a sign.
    if digits.starts_with('+') {
        return None;
    }
    u32::from_str_radix(digits, radix).ok()
}

fn find_closer(bytes: &[u8], closer: u8) -> Option<usize> {
    bytes
        .iter()
        .take(MAX_ENTITY_BYTES)
        .position(|byte| *byte == closer)
}
