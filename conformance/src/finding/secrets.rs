//! Keeps the values of password-like parameters out of everything that is shown.

use aho_corasick::{AhoCorasick, MatchKind};

use super::{Step, Subject};
use crate::ocf;
use crate::text::quote;

pub const MASK: &str = "********";
/// A value shorter than this is masked only where it stands alone, or it would garble other words.
const DISTINCT: usize = 6;

pub struct Secrets(AhoCorasick);

impl Secrets {
    pub fn among<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let forms = |(_, value): (&String, &String)| {
            let (quoted, escaped) = (quote(value).trim_matches('\'').to_owned(), quick_xml::escape::escape(value));
            [value.clone(), quoted, value.escape_debug().to_string(), escaped.into()]
        };
        let values = pairs.into_iter().filter(|(name, _)| ocf::is_secret_name(name)).flat_map(forms);
        let values: std::collections::BTreeSet<String> = values.filter(|form| !form.is_empty()).collect();
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values);
        Self(finder.expect("inputs are far smaller than the 2 GiB that it can hold"))
    }

    fn replace(&self, text: &str, cover: impl Fn(std::ops::Range<usize>) -> Option<String>) -> String {
        let mut masked = String::new();
        self.0.replace_all_with(text, &mut masked, |found, value, masked| {
            masked.push_str(cover(found.range()).as_deref().unwrap_or(value));
            true
        });
        masked
    }

    pub fn mask(&self, text: &str) -> String {
        self.replace(text, |found| {
            let inside_word = text[..found.start].ends_with(char::is_alphanumeric)
                || text[found.end..].starts_with(char::is_alphanumeric);
            (found.len() >= DISTINCT || !inside_word).then(|| MASK.into())
        })
    }

    /// Masks without moving anything, so that an excerpt cannot cut a secret in two and show half.
    pub fn blank(&self, text: &str) -> String {
        self.replace(text, |found| {
            (found.len() >= DISTINCT && !text[found.clone()].contains('\n')).then(|| "*".repeat(found.len()))
        })
    }

    pub fn scrub(&self, subject: &mut Subject) {
        fn of_steps(steps: &mut [Step]) -> impl Iterator<Item = &mut String> {
            steps
                .iter_mut()
                .flat_map(|step| [&mut step.action, &mut step.output].into_iter().chain(&mut step.exit_reason))
        }
        let mut texts: Vec<&mut String> = subject.notes.iter_mut().chain(&mut subject.mocked).collect();
        texts.extend(subject.timeline.iter_mut().map(|event| &mut event.text));
        if let Some(obstacle) = &mut subject.obstacle {
            texts.extend(of_steps(&mut obstacle.calls).chain([&mut obstacle.message]));
        }
        for finding in &mut subject.results {
            texts.extend([&mut finding.message, &mut finding.key]);
            texts.extend([&mut finding.expected, &mut finding.seen, &mut finding.repeat].into_iter().flatten());
            texts.extend(of_steps(&mut finding.calls).chain(finding.place.as_mut().map(|place| &mut place.excerpt)));
        }
        for text in texts {
            *text = self.mask(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_secrets_do_not_garble_words() {
        let secrets = |value: &str| Secrets::among([(&"password".to_owned(), &value.to_owned())]);
        assert_eq!(secrets("to").mask("stop -p to"), format!("stop -p {MASK}"));
        assert_eq!(secrets("it's long").mask(r"-pit's long 'it'\''s long'"), format!("-p{MASK} '{MASK}'"));
    }
}
