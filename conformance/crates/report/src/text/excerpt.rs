//! A line of source, with the part that a finding means underlined.

use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};
use ocfkit_findings::Level;
use ocfkit_source::document::SourceLocation;
use ocfkit_source::text::printable;

use crate::style::{self, DIM, paint};
use crate::wording::display_path;

/// Wide enough that the renderer never cuts an excerpt, which is short already.
const UNLIMITED_WIDTH: usize = 10_000;

pub fn render_excerpt(location: &SourceLocation, level: Level) -> String {
    // The renderer would count the column in the excerpt, which may be only part of the line.
    let mut lines = vec![paint(DIM, &format!("  at {}", describe_origin(location)))];
    // Its first line is an empty gutter.
    for line in underline(location, level).lines().skip(1) {
        lines.push(format!("  {line}"));
    }
    lines.join("\n")
}

fn describe_origin(location: &SourceLocation) -> String {
    let SourceLocation { line, column, .. } = location;
    if location.generated {
        format!("line {line} of the metadata")
    } else {
        format!("{}:{line}:{column}", display_path(&location.file))
    }
}

fn underline(location: &SourceLocation, level: Level) -> String {
    let mark = location.mark;
    let before_mark = location.excerpt.chars().take(mark.start);
    let indent = before_mark.take_while(|c| *c == ' ').count();
    let source = printable(location.excerpt[indent..].trim_end());
    let start = byte_offset(&source, mark.start - indent);
    let end = byte_offset(&source, mark.end.max(mark.start) - indent);

    let remark = location.remark.as_deref().map(printable);
    let annotation = AnnotationKind::Primary.span(start..end).label(remark);
    let snippet = Snippet::source(&source)
        .line_start(location.line)
        .annotation(annotation);
    let group = Group::with_level(annotate_snippets::Level::ERROR).element(snippet);
    Renderer::styled()
        .term_width(UNLIMITED_WIDTH)
        .line_num(DIM)
        .error(style::level_style(level))
        .render(&[group])
}

/// Stops at the end of the text, since masking a secret can shorten an excerpt under its mark.
fn byte_offset(text: &str, characters: usize) -> usize {
    text.chars().take(characters).map(char::len_utf8).sum()
}
