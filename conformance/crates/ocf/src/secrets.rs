//! Finds the values of password-like parameters in text, however they are quoted or encoded there.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use ocfkit_source::text::pattern;
use regex_lite::Regex;

use crate::escapes::{Reading, readings};

pub const MASK: &str = "********";
/// A value shorter than this is masked only where it stands alone, or it would garble other words.
const DISTINCT: usize = 6;
/// So much of a secret's beginning is masked before the mark of a shortened text.
const TELLING_BEGINNING: usize = 3;
/// No shortened text is longer.
const MAX_SHORTENED_BYTES: usize = 1200;
const ELLIPSIS: &[u8] = "…".as_bytes();

#[derive(Clone, Default)]
pub struct Secrets {
    /// Each value, in every way that it may read, in order.
    forms: Vec<Vec<u8>>,
    /// Those of the forms that are Base64.
    encoded: BTreeSet<Vec<u8>>,
    /// `None` without any.
    finder: Option<AhoCorasick>,
}

/// The secrets in a named value: all of it, or the passwords in its URLs, connection strings and options.
pub fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    static IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/:@\s]*:([^/\s]+)@"));
    static ASSIGNED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"([\w.-]+)=(?:'([^']*)'|"([^"]*)"|([^\s;&'"]+))"#));
    if crate::is_secret_name(name) {
        return vec![value];
    }
    let in_urls = IN_URL
        .captures_iter(value)
        .map(|found| found.extract::<1>().1[0]);
    let assignments = ASSIGNED
        .captures_iter(value)
        .map(|found| found.extract::<2>().1);
    let assigned = assignments
        .filter(|[name, _]| crate::is_secret_name(name))
        .map(|[_, value]| value);
    // A number or a word such as `no` after such a name is a setting.
    in_urls
        .chain(assigned.filter(|value| value.len() >= DISTINCT))
        .collect()
}

/// What of a value's Base64 does not depend on its neighbours, as after `user:` in an HTTP header.
fn in_base64(value: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for skipped in 0..3 {
        let whole_groups = (value.len() - skipped) / 3;
        let bytes = &value.as_bytes()[skipped..skipped + 3 * whole_groups];
        forms.extend([STANDARD_NO_PAD.encode(bytes), URL_SAFE_NO_PAD.encode(bytes)]);
    }
    forms.extend([STANDARD_NO_PAD.encode(value), URL_SAFE_NO_PAD.encode(value)]);
    forms.retain(|form| form.len() >= DISTINCT);
    forms
}

impl Secrets {
    pub fn among<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let values: Vec<&str> = pairs
            .into_iter()
            .flat_map(|(name, value)| secrets_in(name, value))
            .collect();
        // An unquoted variable falls into words, which may then show one by one.
        let words = values
            .iter()
            .flat_map(|value| value.split_whitespace())
            .filter(|word| word.len() >= DISTINCT);
        Self::of(values.iter().copied().chain(words))
    }

    /// These values, each only as a whole.
    pub fn of<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let ways = |text: &str| {
            Vec::from_iter(readings(text).map(|reading| reading.bytes.trim_ascii().to_vec()))
        };
        let mut forms = BTreeSet::new();
        let mut encoded = BTreeSet::new();
        for value in values {
            forms.extend(ways(value));
            if value.len() >= DISTINCT {
                encoded.extend(in_base64(value).iter().flat_map(|text| ways(text)));
            }
        }
        forms.extend(encoded.iter().cloned());
        let forms: Vec<Vec<u8>> = forms.into_iter().filter(|form| !form.is_empty()).collect();
        let build = || {
            AhoCorasick::new(&forms)
                .expect("inputs are far smaller than the 2 GiB that it can hold")
        };
        Self {
            finder: (!forms.is_empty()).then(build),
            forms,
            encoded,
        }
    }

    /// The parts of the text that show a secret, in order and apart from each other.
    fn find(&self, text: &str, shortest: usize) -> Vec<Range<usize>> {
        let Some(finder) = &self.finder else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for reading in readings(text) {
            let whole = finder
                .find_overlapping_iter(&reading.bytes)
                .map(|it| self.with_edges(&reading.bytes, it.range()));
            let telling =
                whole.filter(|it| it.len() >= DISTINCT || stands_alone(&reading.bytes, it));
            let parts = telling
                .chain(self.beginnings_cut_short(&reading))
                .filter(|it| it.len() >= shortest);
            found.extend(parts.map(|part| reading.origin(part)));
        }
        found.sort_by_key(|part| part.start);

        let mut merged: Vec<Range<usize>> = Vec::new();
        for part in found {
            let part = ocfkit_source::text::floor_char_boundary(text, part.start)
                ..ocfkit_source::text::ceil_char_boundary(text, part.end);
            match merged.last_mut() {
                Some(last) if part.start < last.end => last.end = last.end.max(part.end),
                _ => merged.push(part),
            }
        }
        merged
    }

    /// In Base64, the digits on either side hold the first and last bytes of the secret.
    fn with_edges(&self, bytes: &[u8], part: Range<usize>) -> Range<usize> {
        if !self.encoded.contains(&bytes[part.clone()]) {
            return part;
        }
        let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
        let before = bytes[..part.start]
            .iter()
            .rev()
            .take(3)
            .take_while(is_digit)
            .count();
        let after = bytes[part.end..]
            .iter()
            .take(3)
            .take_while(is_digit)
            .count();
        part.start - before..part.end + after
    }

    fn beginnings_cut_short(&self, reading: &Reading) -> Vec<Range<usize>> {
        let bytes = &reading.bytes;
        let begins_a_form = |part: &[u8]| {
            let next = self.forms.partition_point(|form| form.as_slice() < part);
            self.forms
                .get(next)
                .is_some_and(|form| form.starts_with(part))
        };
        let mut found = Vec::new();
        for cut in (TELLING_BEGINNING..bytes.len()).filter(|at| bytes[*at..].starts_with(ELLIPSIS))
        {
            let mut starts = cut.saturating_sub(MAX_SHORTENED_BYTES)..=cut - TELLING_BEGINNING;
            found.extend(
                starts
                    .find(|start| begins_a_form(&bytes[*start..cut]))
                    .map(|start| start..cut),
            );
        }
        found
    }

    fn replace(&self, text: &str, shortest: usize, cover: impl Fn(&str) -> String) -> String {
        let mut covered = String::new();
        let mut copied = 0;
        for part in self.find(text, shortest) {
            covered += &text[copied..part.start];
            covered += &cover(&text[part.clone()]);
            copied = part.end;
        }
        covered + &text[copied..]
    }

    pub fn is_empty(&self) -> bool {
        self.finder.is_none()
    }

    pub fn shows_in(&self, text: &str) -> bool {
        !self.find(text, 0).is_empty()
    }

    pub fn mask(&self, text: &str) -> String {
        self.replace(text, 0, |_| MASK.into())
    }

    /// Masks only the secrets that are too long to be some other word by chance.
    pub fn mask_distinct(&self, text: &str) -> String {
        self.replace(text, DISTINCT, |_| MASK.into())
    }

    /// Masks without moving anything, so that an excerpt cannot cut a secret in two and show half.
    pub fn blank(&self, text: &str) -> String {
        self.replace(text, DISTINCT, |secret| {
            secret
                .bytes()
                .map(|byte| if byte == b'\n' { '\n' } else { '*' })
                .collect()
        })
    }
}

fn stands_alone(bytes: &[u8], part: &Range<usize>) -> bool {
    let neighbours = [bytes[..part.start].last(), bytes.get(part.end)];
    !neighbours
        .into_iter()
        .flatten()
        .any(u8::is_ascii_alphanumeric)
}

#[cfg(test)]
mod tests {
    use ocfkit_source::text::{printable, quote, shorten};

    use super::*;

    fn secrets(name: &str, value: &str) -> Secrets {
        Secrets::among([(&name.to_owned(), &value.to_owned())])
    }

    #[test]
    fn short_secrets_do_not_garble_words() {
        assert_eq!(
            secrets("password", "to").mask("stop -p to"),
            format!("stop -p {MASK}")
        );
        let masked = secrets("password", "it's long").mask(r"-pit's long 'it'\''s long'");
        assert_eq!(masked, format!("-p{MASK} '{MASK}'"));
    }

    #[test]
    fn a_password_inside_another_value_is_a_secret() {
        for value in [
            "postgres://app:Gecko%235@db/app",
            "host=db password='Gecko#5' user=app",
            "--token=Gecko#5 -v",
        ] {
            assert_eq!(
                secrets("target", value).mask("login Gecko#5 of app"),
                format!("login {MASK} of app"),
                "{value}"
            );
        }
        assert!(
            !secrets("options", "--password-file=/etc/key --use-token=no").shows_in("/etc/key no")
        );
    }

    #[test]
    fn what_is_left_of_a_shortened_secret_is_masked() {
        assert_eq!(
            secrets("token", "Quokka#Numbat").mask(&shorten("use Quokka#Numbat", 12)),
            format!("use {MASK}…")
        );
    }

    #[test]
    fn base64_is_masked_whatever_comes_before() {
        for user in ["a:", "ab:", "abc:"] {
            let header = STANDARD_NO_PAD.encode(format!("{user}Quokka#Numbat"));
            let shown = secrets("password", "Quokka#Numbat")
                .mask(&header)
                .replace(MASK, "");
            assert!(
                STANDARD_NO_PAD.encode(user).starts_with(&shown),
                "{user}: {shown}"
            );
        }
    }

    #[test]
    fn no_stack_of_encodings_hides_a_secret() {
        fn percent(text: &str) -> String {
            let spell = |byte: u8| {
                if byte.is_ascii_alphanumeric() {
                    char::from(byte).into()
                } else {
                    format!("%{byte:02x}")
                }
            };
            text.bytes().map(spell).collect()
        }
        let encodings: [fn(&str) -> String; 7] = [
            percent,
            |text| percent(text).replace("%20", "+"),
            |text| quote(text).into(),
            |text| format!("{text:?}"),
            |text| serde_json::to_string(text).unwrap(),
            |text| quick_xml::escape::escape(text).into(),
            printable,
        ];
        let signs: Vec<char> = " \t\n'\"\\%&<>#/:+=$;*é😀\u{1b}".chars().collect();
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut secret = String::new();
            for part in ["Qz", "Jk", "Wy"] {
                secret += part;
                secret.extend((0..random.usize(0..3)).map(|_| signs[random.usize(..signs.len())]));
            }
            let mut shown = secret.clone();
            for _ in 0..random.usize(0..4) {
                shown = encodings[random.usize(..encodings.len())](&shown);
            }
            let masked = secrets("password", &secret).mask(&format!("before {shown} after"));
            assert!(
                !masked.contains(['Q', 'J', 'W']),
                "{secret:?} as {shown}: {masked}"
            );
            assert!(
                masked.starts_with("before ") && masked.ends_with(" after"),
                "{masked}"
            );
        }
    }
}
