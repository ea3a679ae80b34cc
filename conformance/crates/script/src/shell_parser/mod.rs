//! Finds the commands of a POSIX or bash script, and the variables in them. It parses only as much as
//! that takes.

mod commands;
mod outline;
mod tokens;
mod words;

pub use self::outline::{Connector, Outline};
use self::tokens::Parser;

/// Fails with the offset of what it cannot read.
pub fn parse(script: &[u8]) -> Result<Outline, usize> {
    let mut parser = Parser::new(script);
    parser.skip_blank_lines();
    parser.outline.first_command_start = parser.position;
    if parser.parse_list().is_none() || !parser.is_at_end() {
        return Err(parser.position);
    }
    for document in parser.outline.here_documents.clone() {
        parser.read_here_document(document);
    }
    Ok(parser.outline)
}
