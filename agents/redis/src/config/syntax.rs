//! The server's rules for quotes and escapes in a line of configuration.

/// The server reads bytes, which need not be UTF-8.
pub type Word = Vec<u8>;

/// The words of a line. `None` if a quote is not closed.
pub fn split_words(line: &[u8]) -> Option<Vec<Word>> {
    let mut words = Vec::new();
    let mut rest = line.trim_ascii_start();
    while !rest.is_empty() {
        words.push(take_word(&mut rest)?);
        rest = rest.trim_ascii_start();
    }
    Some(words)
}

fn take_word(rest: &mut &[u8]) -> Option<Word> {
    let mut word = Word::new();
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'"' => take_double_quoted(rest, &mut word)?,
            b'\'' => take_single_quoted(rest, &mut word)?,
            _ if byte.is_ascii_whitespace() => break,
            _ => word.push(byte),
        }
    }
    Some(word)
}

fn take_double_quoted(rest: &mut &[u8], word: &mut Word) -> Option<()> {
    loop {
        match *rest.split_off_first()? {
            b'"' => return Some(()),
            b'\\' => word.push(take_escape(rest)?),
            byte => word.push(byte),
        }
    }
}

/// Between single quotes, only such a quote can be escaped.
fn take_single_quoted(rest: &mut &[u8], word: &mut Word) -> Option<()> {
    loop {
        match *rest.split_off_first()? {
            b'\'' => return Some(()),
            b'\\' if rest.starts_with(b"'") => word.push(*rest.split_off_first()?),
            byte => word.push(byte),
        }
    }
}

/// The byte that the text after a backslash stands for.
fn take_escape(rest: &mut &[u8]) -> Option<u8> {
    if let [b'x', high, low, after @ ..] = *rest
        && let Some(byte) = parse_hex(&[*high, *low])
    {
        *rest = after;
        return Some(byte);
    }
    Some(match *rest.split_off_first()? {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        byte => byte,
    })
}

fn parse_hex(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// A line that the server reads as exactly these arguments, whatever they hold.
pub fn format_directive(name: &str, arguments: &[impl AsRef<[u8]>]) -> String {
    let mut line = name.to_owned();
    for argument in arguments {
        line.push(' ');
        line.push_str(&quote(argument.as_ref()));
    }
    line + "\n"
}

fn quote(argument: &[u8]) -> String {
    let mut text = String::new();
    for &byte in argument {
        if byte.is_ascii_graphic() && byte != b'"' && byte != b'\\' {
            text.push(byte.into());
        } else {
            text.push_str(&format!("\\x{byte:02x}"));
        }
    }
    format!("\"{text}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_as_the_server_does() {
        let line = br#"a  "b \"c\"\x41\n" 'd\'\n' "" e#f"#;
        let expected = ["a", "b \"c\"A\n", "d'\\n", "", "e#f"];
        assert_eq!(split_words(line).unwrap(), expected.map(str::as_bytes));
        assert_eq!(split_words(b"a \"b"), None);
    }

    #[test]
    fn any_argument_reads_back() {
        let every_byte: Vec<u8> = (0..=u8::MAX).collect();
        let line = format_directive("requirepass", &[&every_byte]);
        assert_eq!(line.lines().count(), 1);
        assert_eq!(
            split_words(line.as_bytes()),
            Some(vec![b"requirepass".into(), every_byte])
        );
    }
}
