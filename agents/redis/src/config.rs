//! The server's configuration, as far as the agent must know it.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ocf_sdk::{Error, Explain, Result};

const MAX_BYTES: u64 = 4 << 20;
/// Also ends a file that includes itself.
const MAX_FILES: usize = 256;

type Word = Vec<u8>;

/// Each directive's name, in lower case, and its arguments.
#[derive(Default)]
pub struct Config(Vec<(String, Vec<Word>)>);

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let mut config = Self::default();
        config.include(path, &mut 0).map(|()| config)
    }

    fn include(&mut self, path: &Path, files: &mut usize) -> Result {
        let mut text = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut text));
        *files += 1;
        if read.explain(format_args!("cannot read {}", path.display()))? as u64 > MAX_BYTES {
            return Err(Error::attempt(format!(
                "{} is larger than {} MiB",
                path.display(),
                MAX_BYTES >> 20
            )));
        } else if *files > MAX_FILES {
            return Err(Error::attempt(format!(
                "{} includes itself, or over {MAX_FILES} files",
                path.display()
            )));
        } else if [&b"\xEF\xBB\xBF"[..], b"\xFF\xFE", b"\xFE\xFF"]
            .iter()
            .any(|mark| text.starts_with(mark))
        {
            return Err(Error::attempt(format!(
                "{}:1: the server cannot read a byte order mark",
                path.display()
            )));
        }
        for (line, number) in text
            .split(|byte| *byte == b'\n')
            .map(<[u8]>::trim_ascii)
            .zip(1..)
        {
            if line.is_empty() || line.starts_with(b"#") {
                continue;
            }
            // The line may hold a password, so the error does not quote it.
            let unbalanced = || {
                Error::attempt(format!(
                    "{}:{number}: a quote is not closed",
                    path.display()
                ))
            };
            let mut words = split(line).ok_or_else(unbalanced)?;
            match (
                String::from_utf8_lossy(&words.remove(0)).to_lowercase(),
                &words[..],
            ) {
                (name, [pattern]) if name == "include" => self.include_all(pattern, files)?,
                (name, _) => self.0.push((name, words)),
            }
        }
        Ok(())
    }

    fn include_all(&mut self, pattern: &[u8], files: &mut usize) -> Result {
        if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
            return self.include(OsStr::from_bytes(pattern).as_ref(), files);
        }
        glob::glob(&String::from_utf8_lossy(pattern))?
            .try_for_each(|path| self.include(&path?, files))
    }

    /// The first argument of the last directive of this name.
    pub fn value(&self, name: &str) -> Option<&[u8]> {
        self.0
            .iter()
            .rfind(|(known, _)| known == name)?
            .1
            .first()
            .map(Vec::as_slice)
            .filter(|value| !value.is_empty())
    }

    /// The first argument of each directive of this name.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        let directives = self.0.iter().filter(move |(known, _)| known == name);
        directives
            .filter_map(|(_, arguments)| arguments.first())
            .map(Vec::as_slice)
    }

    /// All directives but those of this name, as one file.
    pub fn text_without(&self, name: &str) -> String {
        let others = self.0.iter().filter(|(known, _)| known != name);
        others
            .map(|(known, arguments)| directive(known, arguments))
            .collect()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        String::from_utf8_lossy(self.value(name)?).parse().ok()
    }

    pub fn path(&self, name: &str) -> Option<&Path> {
        self.value(name)
            .map(|value| OsStr::from_bytes(value).as_ref())
    }

    /// The name of a file in the data directory. The server refuses a path there, and root must not follow one.
    pub fn file_name<'a>(&'a self, name: &str, default: &'a str) -> &'a OsStr {
        self.path(name)
            .and_then(Path::file_name)
            .unwrap_or(default.as_ref())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name)
            .is_some_and(|value| value.eq_ignore_ascii_case(b"yes"))
    }
}

/// The words of a line, by the server's rules for quotes and escapes.
pub fn split(line: &[u8]) -> Option<Vec<Word>> {
    let mut words = Vec::new();
    let mut word = None::<Word>;
    let mut quote = None;
    let mut rest = line;
    while let [byte, after @ ..] = rest {
        let hex = |digits: [u8; 2]| u8::from_str_radix(std::str::from_utf8(&digits).ok()?, 16).ok();
        let (taken, left) = match (quote, *byte, after) {
            (None, byte, _) if byte.is_ascii_whitespace() => {
                words.extend(word.take());
                rest = after;
                continue;
            }
            (None, b'"' | b'\'', _) => (quote.replace(*byte).and(None), after),
            (Some(open), byte, _) if byte == open => (quote.take().and(None), after),
            (Some(b'"'), b'\\', [b'x', high, low, left @ ..]) if hex([*high, *low]).is_some() => {
                (hex([*high, *low]), left)
            }
            (Some(b'"'), b'\\', [escaped, left @ ..]) => {
                let control = b"nrtba"
                    .iter()
                    .position(|letter| letter == escaped)
                    .map(|at| b"\n\r\t\x08\x07"[at]);
                (control.or(Some(*escaped)), left)
            }
            (Some(b'\''), b'\\', [b'\'', left @ ..]) => (Some(b'\''), left),
            (_, byte, _) => (Some(byte), after),
        };
        word.get_or_insert_default().extend(taken);
        rest = left;
    }
    quote
        .is_none()
        .then(|| words.into_iter().chain(word).collect())
}

/// A line that the server reads as exactly these arguments, whatever they hold.
pub fn directive(name: &str, arguments: &[impl AsRef<[u8]>]) -> String {
    let plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let spell = |byte: &u8| {
        if plain(byte) {
            char::from(*byte).into()
        } else {
            format!("\\x{byte:02x}")
        }
    };
    let quoted = arguments
        .iter()
        .map(|it| format!(" \"{}\"", String::from_iter(it.as_ref().iter().map(spell))));
    format!("{name}{}\n", String::from_iter(quoted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_as_the_server_does() {
        let words = |line: &str| {
            Some(Vec::from_iter(
                split(line.as_bytes())?
                    .into_iter()
                    .flat_map(String::from_utf8),
            ))
        };
        assert_eq!(
            words(r#"a  "b \"c\"\x41\n" 'd\'\n' "" e#f"#).unwrap(),
            ["a", "b \"c\"A\n", "d'\\n", "", "e#f"]
        );
        assert_eq!(words("a \"b"), None);
    }

    #[test]
    fn any_argument_reads_back() {
        let all = Vec::from_iter(0..=u8::MAX);
        let line = directive("requirepass", &[&all]);
        assert_eq!(
            (line.lines().count(), split(line.as_bytes())),
            (1, Some(vec![b"requirepass".into(), all]))
        );
    }
}
