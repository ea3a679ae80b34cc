//! The id of a finding, which users store in waivers, baselines and tests.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::{self, Display};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An id such as `rule:a:b#2`. It is stored, shown and sorted as that text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FindingId {
    pub rule: String,
    /// What was varied or is concerned. No part holds a colon.
    pub parts: Vec<String>,
    /// Tells apart twins: failures of one subject that would otherwise share an id.
    pub twin: Option<u32>,
}

impl FindingId {
    pub fn new(rule: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            ..Self::default()
        }
    }

    /// Accepts any text, and `Display` gives the same text back.
    pub fn parse(text: &str) -> Self {
        let (unnumbered, twin) = split_twin(text);
        let mut words = unnumbered.split(':').map(String::from);
        Self {
            rule: words.next().unwrap_or_default(),
            parts: words.collect(),
            twin,
        }
    }

    /// Appends a part. One that holds colons becomes several.
    pub fn with_part(mut self, part: impl Display) -> Self {
        let part = part.to_string();
        self.parts.extend(part.split(':').map(String::from));
        self
    }

    /// The parts joined by colons, if there are any.
    pub fn variation(&self) -> Option<String> {
        (!self.parts.is_empty()).then(|| self.parts.join(":"))
    }

    pub fn without_twin(&self) -> Self {
        Self {
            twin: None,
            ..self.clone()
        }
    }
}

/// The text of an id without the number that tells twins apart.
pub fn without_twin_number(id: &str) -> &str {
    let (unnumbered, _) = split_twin(id);
    unnumbered
}

/// Splits `#NUMBER` off the end. `#007` and `#+7` are ordinary text, since no twin is numbered so.
fn split_twin(id: &str) -> (&str, Option<u32>) {
    if let Some((head, digits)) = id.rsplit_once('#')
        && let Ok(number) = digits.parse::<u32>()
        && number.to_string() == digits
    {
        return (head, Some(number));
    }
    (id, None)
}

impl Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rule)?;
        for part in &self.parts {
            write!(f, ":{part}")?;
        }
        if let Some(twin) = self.twin {
            write!(f, "#{twin}")?;
        }
        Ok(())
    }
}

impl Ord for FindingId {
    fn cmp(&self, other: &Self) -> Ordering {
        // A part may end like a twin's number, so equal text does not make equal ids.
        self.to_string()
            .cmp(&other.to_string())
            .then_with(|| self.parts.cmp(&other.parts))
            .then_with(|| self.twin.cmp(&other.twin))
    }
}

impl PartialOrd for FindingId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for FindingId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FindingId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::parse(&String::deserialize(deserializer)?))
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
            let id = FindingId::parse(text);
            assert_eq!(id.to_string(), text);
            let json = serde_json::to_value(&id).unwrap();
            assert_eq!(json, text);
            assert_eq!(serde_json::from_value::<FindingId>(json).unwrap(), id);
        }
    }

    #[test]
    fn an_id_has_a_rule_parts_and_a_twin() {
        let id = FindingId::parse("rule:a:b#2");
        assert_eq!(id.rule, "rule");
        assert_eq!(id.parts, ["a", "b"]);
        assert_eq!(id.twin, Some(2));
        assert_eq!(id.variation().as_deref(), Some("a:b"));
        assert_eq!(id.without_twin(), FindingId::new("rule").with_part("a:b"));
        assert_eq!(FindingId::new("rule").variation(), None);
        assert_eq!(FindingId::parse("rule:a#2:b").twin, None);
    }

    #[test]
    fn ids_sort_as_their_text() {
        assert!(FindingId::parse("stop-twice") < FindingId::parse("stop:a"));
    }
}
