//! Reads text through its escapes and quotes, and remembers where each byte came from.

use std::ops::Range;

/// How many encodings may lie on top of each other.
const MAX_DEPTH: usize = 5;
const MAX_ENTITY_BYTES: usize = 10;

/// One way to read a text.
#[derive(Default)]
pub struct Reading {
    pub bytes: Vec<u8>,
    /// For each byte, the part of the text that it stands for.
    origins: Vec<Range<usize>>,
}

/// The text as it is, and after each round of decoding, without what shells and string literals add.
pub fn readings(text: &str) -> impl Iterator<Item = Reading> {
    let decodings = std::iter::successors(Some(Reading::literal(text)), Reading::decoded);
    let unquoted = decodings
        .take(MAX_DEPTH + 1)
        .map(|reading| reading.unquoted());
    std::iter::once(Reading::literal(text)).chain(unquoted)
}

impl Reading {
    fn literal(text: &str) -> Self {
        Self {
            bytes: text.into(),
            origins: (0..text.len()).map(|at| at..at + 1).collect(),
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
        let mut at = 0;
        while let Some(&byte) = self.bytes.get(at) {
            let (length, meaning) = escape(&self.bytes[at..]).unwrap_or((1, vec![byte]));
            for byte in meaning {
                decoded.push(byte, self.origin(at..at + length));
            }
            at += length;
        }
        (decoded.bytes != self.bytes).then_some(decoded)
    }

    /// Also makes one space of each gap, which a form writes as `+` and an unquoted variable shrinks.
    fn unquoted(&self) -> Self {
        let mut bare = Self::default();
        for (&byte, origin) in self.bytes.iter().zip(&self.origins) {
            let is_gap = byte.is_ascii_whitespace() || byte == b'+';
            let is_dropped =
                b"\\'\"".contains(&byte) || (is_gap && bare.bytes.last() == Some(&b' '));
            if !is_dropped {
                bare.push(if is_gap { b' ' } else { byte }, origin.clone());
            }
        }
        bare
    }
}

/// The length and the meaning of the escape that the bytes begin with.
fn escape(bytes: &[u8]) -> Option<(usize, Vec<u8>)> {
    let number = |digits: Range<usize>, radix: u32| {
        let digits = str::from_utf8(bytes.get(digits)?)
            .ok()
            .filter(|digits| !digits.starts_with('+'))?;
        u32::from_str_radix(digits, radix).ok()
    };
    let byte = |length: usize, code: u32| Some((length, vec![u8::try_from(code).ok()?]));
    let text = |length: usize, text: String| Some((length, text.into_bytes()));
    let up_to = |closer: u8| {
        bytes
            .iter()
            .take(MAX_ENTITY_BYTES)
            .position(|byte| *byte == closer)
    };
    match bytes {
        [b'%', ..] => byte(3, number(1..3, 16)?),
        [b'&', ..] => {
            let entity = str::from_utf8(&bytes[..=up_to(b';')?]).ok()?;
            text(
                entity.len(),
                quick_xml::escape::unescape(entity).ok()?.into(),
            )
        }
        [b'\\', b'x', ..] => byte(4, number(2..4, 16)?),
        [b'\\', b'u', b'{', ..] => {
            let end = up_to(b'}')?;
            text(end + 1, char::from_u32(number(3..end, 16)?)?.into())
        }
        // JSON writes a rare character as two of these.
        [b'\\', b'u', ..] => [6, 12].into_iter().find_map(|length| {
            let literal = format!("\"{}\"", str::from_utf8(bytes.get(..length)?).ok()?);
            text(length, serde_json::from_str(&literal).ok()?)
        }),
        [b'\\', b'0'..=b'3', ..] => byte(4, number(1..4, 8)?),
        [b'\\', b'\\', ..] => Some((2, vec![b'\\'])),
        [b'\\', b'n', ..] => Some((2, vec![b'\n'])),
        [b'\\', b'r', ..] => Some((2, vec![b'\r'])),
        [b'\\', b't', ..] => Some((2, vec![b'\t'])),
        _ => None,
    }
}
