//! The id of a finding, which users store in waivers, baselines and tests.

use std::borrow::Cow;
use std::fmt::{self, Display};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

/// An id such as `rule:a:b#2`: a rule, its parts, and perhaps a number that tells apart twins,
/// which are failures of one subject that would otherwise share an id.
///
/// It is stored, shown, compared and sorted as that text. In an old baseline it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FindingId {
    text: String,
}

impl FindingId {
    /// Accepts any text, such as the bare name of a rule.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into() }
    }

    /// Appends a part. One that holds colons becomes several.
    pub fn with_part(self, part: impl Display) -> Self {
        Self::new(format!("{self}:{part}"))
    }

    pub(crate) fn with_twin(&self, number: usize) -> Self {
        Self::new(format!("{self}#{number}"))
    }

    pub fn without_twin(&self) -> Self {
        Self::new(self.text_before_twin())
    }

    /// Changes all that follows the rule and its colon, including a twin's number.
    pub(crate) fn map_after_rule(&self, change: impl FnOnce(&str) -> String) -> Self {
        match self.text.split_once(':') {
            Some((rule, rest)) => Self::new(rule).with_part(change(rest)),
            None => self.clone(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn rule(&self) -> &str {
        let text = self.text_before_twin();
        text.split_once(':').map_or(text, |(rule, _)| rule)
    }

    /// What was varied or is concerned.
    pub fn parts(&self) -> Vec<&str> {
        self.text_before_twin().split(':').skip(1).collect()
    }

    /// The text up to its second colon.
    pub fn rule_and_first_part(&self) -> &str {
        match self.text.match_indices(':').nth(1) {
            Some((end, _)) => &self.text[..end],
            None => &self.text,
        }
    }

    /// The parts joined by colons, if there are any.
    pub fn variation(&self) -> Option<&str> {
        let (_, variation) = self.text_before_twin().split_once(':')?;
        Some(variation)
    }

    /// `#007` and `#+7` are ordinary text, since no twin is numbered so.
    fn text_before_twin(&self) -> &str {
        if let Some((head, digits)) = self.text.rsplit_once('#')
            && let Ok(number) = digits.parse::<u32>()
            && number.to_string() == digits
        {
            return head;
        }
        &self.text
    }
}

impl Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl AsRef<str> for FindingId {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl JsonSchema for FindingId {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_round_trips() {
        let texts = [
            "",
            "rule",
            "rule#2",
            "rule:",
            "rule::a",
            ":",
            "#",
            "#2",
            "a:b#2#3",
            "a:#x",
            "a#2:b",
            "a#007",
            "a#+7",
            "a#99999999999",
        ];
        for text in texts {
            let id = FindingId::new(text);
            assert_eq!(id.to_string(), text);
            let json = serde_json::to_value(&id).unwrap();
            assert_eq!(json, text);
            assert_eq!(serde_json::from_value::<FindingId>(json).unwrap(), id);
        }
    }

    #[test]
    fn an_id_has_a_rule_parts_and_a_twin() {
        let id = FindingId::new("rule:a:b#2");
        assert_eq!(id.rule(), "rule");
        assert_eq!(id.parts(), ["a", "b"]);
        assert_eq!(id.rule_and_first_part(), "rule:a");
        assert_eq!(id.without_twin().with_twin(2), id);
        assert_eq!(id.variation(), Some("a:b"));
        assert_eq!(id.without_twin(), FindingId::new("rule").with_part("a:b"));
        assert_eq!(FindingId::new("rule").variation(), None);
        assert_eq!(FindingId::new("rule:a#2:b").parts(), ["a#2", "b"]);
    }

    #[test]
    fn ids_sort_as_their_text() {
        assert!(FindingId::new("stop-twice") < FindingId::new("stop:a"));
    }
}
