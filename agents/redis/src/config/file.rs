//! The user's configuration file, as far as the agent must know it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ocf_sdk::{Error, Explain, Result};

use super::syntax::{Word, format_directive, split_words};

const MAX_BYTES: u64 = 4 << 20;
/// Also ends a file that includes itself.
const MAX_FILES: usize = 256;
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"];

struct Directive {
    /// In lower case.
    name: String,
    arguments: Vec<Word>,
}

/// The directives of a file and of those that it includes, in the server's order.
#[derive(Default)]
pub struct Config {
    directives: Vec<Directive>,
    files_read: usize,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let mut config = Self::default();
        config.include(path)?;
        Ok(config)
    }

    fn include(&mut self, path: &Path) -> Result {
        let file = path.display();
        let text = read_limited(path).explain(format_args!("cannot read {file}"))?;
        self.files_read += 1;
        if text.len() as u64 > MAX_BYTES {
            return Err(Error::attempt(format!(
                "{file} is larger than {} MiB",
                MAX_BYTES >> 20
            )));
        }
        if self.files_read > MAX_FILES {
            return Err(Error::attempt(format!(
                "{file} includes itself, or over {MAX_FILES} files"
            )));
        }
        if BYTE_ORDER_MARKS.iter().any(|mark| text.starts_with(mark)) {
            return Err(Error::attempt(format!(
                "{file}:1: the server cannot read a byte order mark"
            )));
        }
        for (line, number) in text.split(|byte| *byte == b'\n').zip(1..) {
            let line = line.trim_ascii();
            if line.is_empty() || line.starts_with(b"#") {
                continue;
            }
            let Some(words) = split_words(line) else {
                // The line may hold a password, so the error does not quote it.
                return Err(Error::attempt(format!(
                    "{file}:{number}: a quote is not closed"
                )));
            };
            self.add_directive(words)?;
        }
        Ok(())
    }

    fn add_directive(&mut self, mut words: Vec<Word>) -> Result {
        let name = String::from_utf8_lossy(&words.remove(0)).to_lowercase();
        if name == "include"
            && let [pattern] = &words[..]
        {
            return self.include_matching(pattern);
        }
        self.directives.push(Directive {
            name,
            arguments: words,
        });
        Ok(())
    }

    fn include_matching(&mut self, pattern: &[u8]) -> Result {
        let has_wildcard = pattern.iter().any(|byte| b"*?[".contains(byte));
        if !has_wildcard {
            return self.include(OsStr::from_bytes(pattern).as_ref());
        }
        for path in glob::glob(&String::from_utf8_lossy(pattern))? {
            self.include(&path?)?;
        }
        Ok(())
    }

    /// The first argument of the last directive of this name, unless that is empty.
    pub fn value(&self, name: &str) -> Option<&[u8]> {
        let directive = self
            .directives
            .iter()
            .rfind(|directive| directive.name == name)?;
        let value = directive.arguments.first()?;
        (!value.is_empty()).then_some(value)
    }

    /// The first argument of each directive of this name.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &Word> {
        self.directives
            .iter()
            .filter(move |directive| directive.name == name)
            .filter_map(|directive| directive.arguments.first())
    }

    /// All directives but those of this name, as one file.
    pub fn text_without(&self, name: &str) -> String {
        self.directives
            .iter()
            .filter(|directive| directive.name != name)
            .map(|directive| format_directive(&directive.name, &directive.arguments))
            .collect()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        String::from_utf8_lossy(self.value(name)?).parse().ok()
    }

    pub fn path(&self, name: &str) -> Option<&Path> {
        self.value(name)
            .map(|value| OsStr::from_bytes(value).as_ref())
    }

    /// The name of a file in the data directory. The server refuses a path there, and root must not
    /// follow one.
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

fn read_limited(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut text = Vec::new();
    File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut text)?;
    Ok(text)
}
