//! Finds and masks the values of password-like parameters, however they are quoted or encoded.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use ocfkit_source::text::{ceil_char_boundary, compile_regex, floor_char_boundary};
use regex_lite::Regex;

use crate::escapes::readings;
use crate::is_secret_name;

pub const MASK: &str = "********";
/// A shorter value is masked only where it stands alone, or it would garble other words.
const MIN_DISTINCT_BYTES: usize = 6;
/// A secret that an ellipsis cuts short is masked if at least this much of it is left.
const MIN_PREFIX_BYTES: usize = 3;
/// No text that was cut short is longer.
const MAX_SHORTENED_BYTES: usize = 1200;
const ELLIPSIS: &[u8] = "…".as_bytes();

/// A set of secret values, ready to be searched for.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Each value in every form in which it may show, sorted.
    forms: Vec<Vec<u8>>,
    /// Those of the forms that are Base64.
    base64_forms: BTreeSet<Vec<u8>>,
    /// `None` if there are no forms.
    finder: Option<AhoCorasick>,
}

/// The secrets in a named value: all of it, or the passwords in its URLs and options.
pub fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    static IN_URL: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"://[^/:@\s]*:([^/\s]+)@"));
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r#"([\w.-]+)=(?:'([^']*)'|"([^"]*)"|([^\s;&'"]+))"#));
    if is_secret_name(name) {
        return vec![value];
    }
    let mut secrets = Vec::new();
    for captures in IN_URL.captures_iter(value) {
        let (_, [password]) = captures.extract();
        secrets.push(password);
    }
    for captures in ASSIGNMENT.captures_iter(value) {
        let (_, [option, assigned]) = captures.extract();
        // A number or a word such as `no` after such a name is a setting.
        if is_secret_name(option) && assigned.len() >= MIN_DISTINCT_BYTES {
            secrets.push(assigned);
        }
    }
    secrets
}

/// The parts of a value's Base64 that do not depend on the text around it, as in an HTTP header.
fn base64_fragments(value: &str) -> Vec<String> {
    let mut fragments = vec![STANDARD_NO_PAD.encode(value), URL_SAFE_NO_PAD.encode(value)];
    // Base64 encodes three bytes at a time, so the value can be aligned in three ways.
    for skipped in 0..3 {
        let whole_groups = (value.len() - skipped) / 3;
        let bytes = &value.as_bytes()[skipped..skipped + 3 * whole_groups];
        fragments.extend([STANDARD_NO_PAD.encode(bytes), URL_SAFE_NO_PAD.encode(bytes)]);
    }
    fragments.retain(|fragment| fragment.len() >= MIN_DISTINCT_BYTES);
    fragments
}

fn forms_of(text: &str) -> impl Iterator<Item = Vec<u8>> {
    readings(text).map(|reading| reading.bytes.trim_ascii().to_vec())
}

impl Secrets {
    /// The secrets in parameters or variables, given as names and values.
    pub fn from_pairs<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in pairs {
            for secret in secrets_in(name, value) {
                values.push(secret);
                // A shell splits an unquoted variable into words, which may then show one by one.
                let words = secret.split_whitespace();
                values.extend(words.filter(|word| word.len() >= MIN_DISTINCT_BYTES));
            }
        }
        Self::from_values(values)
    }

    /// These values, each only as a whole.
    pub fn from_values<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let mut forms = BTreeSet::new();
        let mut base64_forms = BTreeSet::new();
        for value in values {
            forms.extend(forms_of(value));
            if value.len() >= MIN_DISTINCT_BYTES {
                for fragment in base64_fragments(value) {
                    base64_forms.extend(forms_of(&fragment));
                }
            }
        }
        forms.extend(base64_forms.iter().cloned());
        let forms: Vec<Vec<u8>> = forms.into_iter().filter(|form| !form.is_empty()).collect();
        if forms.is_empty() {
            return Self::default();
        }
        let finder = AhoCorasick::new(&forms)
            .expect("inputs are far smaller than the 2 GiB that it can hold");
        Self {
            forms,
            base64_forms,
            finder: Some(finder),
        }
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
        self.replace(text, MIN_DISTINCT_BYTES, |_| MASK.into())
    }

    /// Masks without moving anything, so that an excerpt cannot cut a secret in two and show half.
    pub fn mask_keeping_offsets(&self, text: &str) -> String {
        let cover = |byte: u8| if byte == b'\n' { '\n' } else { '*' };
        self.replace(text, MIN_DISTINCT_BYTES, |secret| {
            secret.bytes().map(cover).collect()
        })
    }

    fn replace(&self, text: &str, min_bytes: usize, cover: impl Fn(&str) -> String) -> String {
        let mut covered = String::new();
        let mut copied = 0;
        for part in self.find(text, min_bytes) {
            covered += &text[copied..part.start];
            covered += &cover(&text[part.clone()]);
            copied = part.end;
        }
        covered + &text[copied..]
    }

    /// The parts of the text that show a secret, in order and without overlaps.
    fn find(&self, text: &str, min_bytes: usize) -> Vec<Range<usize>> {
        let Some(finder) = &self.finder else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for reading in readings(text) {
            let bytes = &reading.bytes;
            let mut parts = self.find_cut_short(bytes);
            for occurrence in finder.find_overlapping_iter(bytes) {
                let part = self.widen_base64(bytes, occurrence.range());
                if part.len() >= MIN_DISTINCT_BYTES || stands_alone(bytes, &part) {
                    parts.push(part);
                }
            }
            parts.retain(|part| part.len() >= min_bytes);
            found.extend(parts.into_iter().map(|part| reading.origin(part)));
        }
        merge_overlapping(text, found)
    }

    /// In Base64, the digits on either side of a fragment hold the secret's first and last bytes.
    fn widen_base64(&self, bytes: &[u8], part: Range<usize>) -> Range<usize> {
        if !self.base64_forms.contains(&bytes[part.clone()]) {
            return part;
        }
        let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
        let before = bytes[..part.start].iter().rev().take(3);
        let after = bytes[part.end..].iter().take(3);
        let start = part.start - before.take_while(is_digit).count();
        let end = part.end + after.take_while(is_digit).count();
        start..end
    }

    /// The beginnings of secrets that an ellipsis follows.
    fn find_cut_short(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for cut in MIN_PREFIX_BYTES..bytes.len() {
            if !bytes[cut..].starts_with(ELLIPSIS) {
                continue;
            }
            let mut starts = cut.saturating_sub(MAX_SHORTENED_BYTES)..=cut - MIN_PREFIX_BYTES;
            if let Some(start) = starts.find(|&start| self.is_prefix_of_a_form(&bytes[start..cut]))
            {
                found.push(start..cut);
            }
        }
        found
    }

    fn is_prefix_of_a_form(&self, prefix: &[u8]) -> bool {
        let next = self.forms.partition_point(|form| form.as_slice() < prefix);
        self.forms
            .get(next)
            .is_some_and(|form| form.starts_with(prefix))
    }
}

/// Also widens each part to whole characters.
fn merge_overlapping(text: &str, mut parts: Vec<Range<usize>>) -> Vec<Range<usize>> {
    parts.sort_by_key(|part| part.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for part in parts {
        let start = floor_char_boundary(text, part.start);
        let end = ceil_char_boundary(text, part.end);
        match merged.last_mut() {
            Some(last) if start < last.end => last.end = last.end.max(end),
            _ => merged.push(start..end),
        }
    }
    merged
}

fn stands_alone(bytes: &[u8], part: &Range<usize>) -> bool {
    let before = bytes[..part.start].last();
    let after = bytes.get(part.end);
    !before.is_some_and(u8::is_ascii_alphanumeric) && !after.is_some_and(u8::is_ascii_alphanumeric)
}

#[cfg(test)]
mod tests {
    use ocfkit_source::text::{printable, quote, shorten};

    use super::*;

    fn secrets(name: &str, value: &str) -> Secrets {
        Secrets::from_pairs([(&name.to_owned(), &value.to_owned())])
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
                for _ in 0..random.usize(0..3) {
                    secret.push(signs[random.usize(..signs.len())]);
                }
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
