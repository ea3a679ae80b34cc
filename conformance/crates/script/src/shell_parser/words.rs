//! Words, with their quotations and expansions.

use ocfkit_source::document::Span;

use super::tokens::{Parser, ends_word};

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Unquoted,
    DoubleQuoted,
}

impl Parser<'_> {
    /// Also `None` if no word is next.
    pub(super) fn parse_word(&mut self) -> Option<Span> {
        self.skip_blanks();
        let start = self.position;
        while let Some(&byte) = self.rest().first() {
            // As in `a=(1 2)` and `@(a|b)`.
            let opens_array_or_pattern = byte == b'('
                && self.position > start
                && b"=?*+@!".contains(&self.script[self.position - 1]);
            if self.eat_any(&["<(", ">("]) {
                self.skip_substitution()?;
            } else if opens_array_or_pattern {
                self.skip_parentheses()?;
            } else if ends_word(byte) {
                break;
            } else {
                self.skip_word_part(Quoting::Unquoted)?;
            }
        }
        // A backslash at the very end leads beyond the script.
        let end = self.position.min(self.script.len());
        (self.position > start).then_some(start..end)
    }

    fn skip_substitution(&mut self) -> Option<()> {
        let was_in_substitution = std::mem::replace(&mut self.is_in_substitution, true);
        self.nested(|parser| parser.parse_list_until(")"))?;
        self.is_in_substitution = was_in_substitution;
        Some(())
    }

    /// From an opening parenthesis to its partner.
    pub(super) fn skip_parentheses(&mut self) -> Option<()> {
        self.position += 1;
        self.nested(|parser| {
            while !parser.eat(")") {
                if parser.eat_any(&[" ", "\t", "\n"]) {
                    parser.skip_blanks();
                } else if parser.is_at("(") {
                    parser.skip_parentheses()?;
                } else {
                    parser.skip_word_part(Quoting::Unquoted)?;
                }
            }
            Some(())
        })
    }

    /// One character of a word, or one quotation or expansion.
    fn skip_word_part(&mut self, quoting: Quoting) -> Option<()> {
        let is_unquoted = quoting == Quoting::Unquoted;
        let start = self.position;
        if !self
            .rest()
            .first()
            .is_some_and(|byte| b"$\"`'\\".contains(byte))
        {
            self.advance(1)
        } else if self.is_at("$((") {
            self.position += 1;
            self.skip_parentheses()
        } else if self.eat("$(") {
            self.skip_substitution()
        } else if self.eat("${") {
            self.skip_word_parts_until("}", quoting)?;
            self.outline.expansions.push(start..self.position);
            Some(())
        } else if is_unquoted && self.eat("$[") {
            // Bash's old arithmetic, in which `<<` begins no here-document.
            self.skip_word_parts_until("]", Quoting::Unquoted)
        } else if self.eat("\"") {
            self.skip_word_parts_until("\"", Quoting::DoubleQuoted)
        } else if self.eat("`") {
            self.skip_escaped_text_until("`")?;
            self.read_backquoted(start + 1..self.position - 1);
            Some(())
        } else if is_unquoted && self.eat("$'") {
            self.skip_escaped_text_until("'")
        } else if is_unquoted && self.eat("'") {
            self.skip_literal_text_until("'")
        } else if self.is_at("\\") || self.is_at("$$") {
            self.advance(2)
        } else if self.eat("$") {
            self.read_variable_name(start);
            Some(())
        } else {
            self.advance(1)
        }
    }

    /// After the `$` at `start`.
    fn read_variable_name(&mut self, start: usize) {
        let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        if !self.eat("?") {
            self.position += self.rest().iter().take_while(is_name_byte).count();
        }
        if self.position > start + 1 {
            self.outline.expansions.push(start..self.position);
        }
    }

    /// A shell reads this text only when it runs, so a mistake in it spoils nothing else.
    fn read_backquoted(&mut self, text: Span) {
        self.read_apart(text, |parser| parser.nested(Parser::parse_list));
    }

    pub(super) fn read_here_document(&mut self, text: Span) {
        self.read_apart(text, |parser| {
            while !parser.is_at_end() {
                if !parser.eat("\"") {
                    parser.skip_word_part(Quoting::DoubleQuoted)?;
                }
            }
            Some(())
        });
    }

    /// Takes the commands and expansions of a piece of the script, as far as `read` gets.
    fn read_apart(&mut self, text: Span, read: impl FnOnce(&mut Parser) -> Option<()>) {
        let mut inner = Parser::new(&self.script[..text.end]);
        inner.position = text.start;
        inner.nesting = self.nesting;
        inner.is_in_substitution = true;
        read(&mut inner);
        self.outline.commands.append(&mut inner.outline.commands);
        self.outline
            .expansions
            .append(&mut inner.outline.expansions);
    }

    fn skip_word_parts_until(&mut self, closer: &str, quoting: Quoting) -> Option<()> {
        self.nested(|parser| {
            while !parser.eat(closer) {
                parser.skip_word_part(quoting)?;
            }
            Some(())
        })
    }

    /// A backslash keeps the next character from closing the text.
    fn skip_escaped_text_until(&mut self, closer: &str) -> Option<()> {
        while !self.eat(closer) {
            let length = if self.is_at("\\") { 2 } else { 1 };
            self.advance(length)?;
        }
        Some(())
    }

    fn skip_literal_text_until(&mut self, closer: &str) -> Option<()> {
        while !self.eat(closer) {
            self.advance(1)?;
        }
        Some(())
    }
}
