//! Keeps the values of password-like parameters out of everything that is shown.

use super::{Step, Subject};
use crate::ocf;
use crate::text::quote;

pub const MASK: &str = "********";
/// A value shorter than this is masked only where it stands alone, or it would garble other words.
const DISTINCT: usize = 6;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn among<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let secret = pairs.into_iter().filter(|(name, value)| ocf::is_secret_name(name) && !value.is_empty());
        let forms = |value: &String| {
            let quoted = quote(value).trim_matches('\'').to_owned();
            [value.clone(), quoted, value.escape_debug().to_string(), crate::xml::escape(value)]
        };
        let mut values: Vec<String> =
            secret.flat_map(|(_, value)| forms(value)).filter(|form| !form.is_empty()).collect();
        values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        values.dedup();
        Self(values)
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, value| {
            let mut masked = String::new();
            let mut done = 0;
            for (at, _) in text.match_indices(value) {
                let end = at + value.len();
                let inside_word =
                    text[..at].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
                if value.len() >= DISTINCT || !inside_word {
                    masked.extend([&text[done..at], MASK]);
                    done = end;
                }
            }
            masked + &text[done..]
        })
    }

    /// Masks without moving anything, so that an excerpt cannot cut a secret in two and show half.
    pub fn blank(&self, text: &str) -> String {
        let distinct = self.0.iter().filter(|value| value.len() >= DISTINCT && !value.contains('\n'));
        distinct.fold(text.into(), |text, value| text.replace(value, &"*".repeat(value.len())))
    }

    pub fn scrub(&self, subject: &mut Subject) {
        fn of_steps(steps: &mut [Step]) -> impl Iterator<Item = &mut String> {
            steps
                .iter_mut()
                .flat_map(|step| [&mut step.action, &mut step.output].into_iter().chain(&mut step.exit_reason))
        }
        let mut texts: Vec<&mut String> = subject.notes.iter_mut().collect();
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
