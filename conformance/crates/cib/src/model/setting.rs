//! Named values, and the scores that some of them hold.

use std::collections::BTreeMap;

use ocfkit_source::document::{Flaw, Span};

/// The score that makes a constraint mandatory.
pub const INFINITY: i64 = 1_000_000;

/// The value of a property, a parameter or a meta-attribute.
#[derive(Clone)]
pub struct Setting {
    pub value: String,
    /// Where its name is written.
    pub span: Span,
    /// Whether a rule decides when it applies.
    pub conditional: bool,
}

/// Settings by their names.
pub type Settings = BTreeMap<String, Setting>;

impl Setting {
    pub(crate) fn unconditional(value: &str, span: &Span) -> Self {
        Self {
            value: value.into(),
            span: span.clone(),
            conditional: false,
        }
    }

    /// The same setting as a child resource has it, where it is not written.
    pub(crate) fn inherited(&self) -> Self {
        Self {
            span: Flaw::NOWHERE,
            ..self.clone()
        }
    }

    pub fn is_inherited(&self) -> bool {
        self.span == Flaw::NOWHERE
    }

    pub fn as_bool(&self) -> Option<bool> {
        ocfkit_ocf::parse_boolean(&self.value)
    }
}

/// Parses a score, with Pacemaker's infinities.
pub fn parse_score(text: &str) -> Option<i64> {
    match text.trim().to_ascii_uppercase().as_str() {
        "INFINITY" | "+INFINITY" | "INF" => Some(INFINITY),
        "-INFINITY" | "-INF" => Some(-INFINITY),
        number => {
            // Pacemaker drops a fraction.
            let whole: i64 = number.split('.').next()?.parse().ok()?;
            Some(whole.clamp(-INFINITY, INFINITY))
        }
    }
}
