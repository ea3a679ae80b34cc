//! The parser's place in a script, and how it moves over tokens and white space.

use super::outline::Outline;

const MAX_NESTING: usize = 100;

/// A recursive-descent parser. Its methods return `None` for a syntax error.
pub struct Parser<'a> {
    pub script: &'a [u8],
    pub position: usize,
    pub nesting: usize,
    /// Commands inside a substitution belong to the statement around them.
    pub is_in_substitution: bool,
    /// Those whose text begins on the next line.
    pub pending_here_documents: Vec<HereDocument>,
    pub outline: Outline,
}

pub struct HereDocument {
    pub delimiter: Vec<u8>,
    /// Whether tabs may come before the delimiter, as after `<<-`.
    pub strips_tabs: bool,
    /// Whether variables are replaced and a backslash joins two lines, as unless the delimiter is quoted.
    pub expands: bool,
}

pub fn ends_word(byte: u8) -> bool {
    b" \t\n;&|<>()".contains(&byte)
}

impl<'a> Parser<'a> {
    pub(super) fn new(script: &'a [u8]) -> Self {
        Self {
            script,
            position: 0,
            nesting: 0,
            is_in_substitution: false,
            pending_here_documents: Vec::new(),
            outline: Outline::default(),
        }
    }

    pub(super) fn rest(&self) -> &[u8] {
        self.script.get(self.position..).unwrap_or_default()
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.rest().is_empty()
    }

    pub(super) fn is_at(&self, token: &str) -> bool {
        self.rest().starts_with(token.as_bytes())
    }

    pub(super) fn is_at_keyword(&self, keyword: &str) -> bool {
        let next_byte = self.rest().get(keyword.len());
        self.is_at(keyword) && next_byte.is_none_or(|byte| ends_word(*byte))
    }

    /// Moves past the token if it is next.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let is_next = self.is_at(token);
        if is_next {
            self.position += token.len();
        }
        is_next
    }

    /// Moves past the first of the tokens that is next.
    pub(super) fn eat_any(&mut self, tokens: &[&str]) -> bool {
        tokens.iter().any(|token| self.eat(token))
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.is_at_keyword(keyword) && self.eat(keyword)
    }

    pub(super) fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    /// Fails at the end of the script.
    pub(super) fn advance(&mut self, bytes: usize) -> Option<()> {
        if self.is_at_end() {
            return None;
        }
        self.position += bytes;
        Some(())
    }

    pub(super) fn rest_of_line(&self) -> &[u8] {
        let mut lines = self.rest().split(|byte| *byte == b'\n');
        lines.next().unwrap_or_default()
    }

    /// Also skips a comment, but not the end of the line.
    pub(super) fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]) {}
        if self.is_at("#") {
            self.position += self.rest_of_line().len();
        }
    }

    pub(super) fn skip_blank_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.pending_here_documents) {
                self.skip_here_document(&document);
            }
            self.skip_blanks();
        }
    }

    fn skip_here_document(&mut self, document: &HereDocument) {
        let start = self.position;
        let mut is_continued = false;
        while !self.is_at_end() {
            let line = self.rest_of_line();
            let tabs = if document.strips_tabs {
                line.iter().take_while(|byte| **byte == b'\t').count()
            } else {
                0
            };
            let is_last = !is_continued && line[tabs..] == document.delimiter;
            let backslashes = line.iter().rev().take_while(|byte| **byte == b'\\').count();
            is_continued = document.expands && backslashes % 2 == 1;
            self.position += line.len() + 1;
            if is_last {
                break;
            }
        }
        if document.expands {
            let end = self.position.min(self.script.len());
            self.outline.here_documents.push(start.min(end)..end);
        }
    }

    /// Limits the recursion, which a script could otherwise drive beyond the stack.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return None;
        }
        let parsed = parse(self)?;
        self.nesting -= 1;
        Some(parsed)
    }
}
