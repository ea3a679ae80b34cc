//! Colours and wrapping for a terminal.

use anstyle::{AnsiColor, Style};
use ocfkit_findings::{Level, Verdict};
use ocfkit_source::text::printable;

const WIDTH: usize = 100;
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub fn level_style(level: Level) -> Style {
    match level {
        Level::Must => BAD,
        Level::Should => WARNING,
        _ => AnsiColor::Cyan.on_default().bold(),
    }
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Conformant => GOOD,
        Verdict::Warnings | Verdict::Incomplete => WARNING,
        Verdict::Nonconformant => BAD,
        _ => DIM,
    }
}

/// The text in a style, with its own control characters made harmless.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// Lines of at most `WIDTH` characters, of which all but the first are indented.
pub fn wrap(text: &str, indent: usize) -> String {
    let options = textwrap::Options::new(WIDTH - indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let line_break = format!("\n{}", " ".repeat(indent));
    textwrap::wrap(&printable(text), options).join(&line_break)
}
