//! What the rules about a script's source share.

use ocfkit_engine::diagnostics::digest_of_line;
use ocfkit_source::document::Span;

use crate::prelude::*;

/// A flaw that has no name of its own, so that its id goes by its kind and the text of its line.
pub fn flaw_in_line(script: &str, span: &Span, kind: &str, message: impl Into<String>) -> Flaw {
    let line_start = script[..span.start]
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    let line = script[line_start..].lines().next().unwrap_or_default();
    Flaw::at(span, message)
        .with_name(kind)
        .with_name(digest_of_line(line))
        .with_kind(kind)
}

/// The parameter that a variable holds, unless it is one of Pacemaker's own or a default.
pub fn parameter_of(variable: &str) -> Option<&str> {
    let name = variable.strip_prefix("OCF_RESKEY_")?;
    let is_pacemakers = ocfkit_ocf::is_reserved_parameter(name);
    (!name.is_empty() && !is_pacemakers && !name.ends_with("_default")).then_some(name)
}
