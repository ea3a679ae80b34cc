//! Finds where the commands of a POSIX or bash script begin. It parses only as much as that takes.

use std::ops::Range;

const MAX_NESTING: usize = 100;
/// The keywords that end a list of commands.
const CLOSING_KEYWORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// Each comes before those that it begins with.
const REDIRECTION_OPERATORS: [&str; 12] = [
    "<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">", "&>>", "&>",
];

/// A range of bytes in the script.
type Span = Range<usize>;

/// What joins a pipeline to the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Connector {
    None,
    And,
    Or,
}

/// A pipeline that does something itself, unlike `if` or `{`.
pub struct Pipeline {
    pub start: usize,
    pub connector: Connector,
    /// The words of its first command. A heading such as `case $1` counts as one word.
    words: Vec<Span>,
}

impl Pipeline {
    pub fn word_texts(&self, script: &[u8]) -> Vec<String> {
        self.words
            .iter()
            .map(|span| String::from_utf8_lossy(&script[span.clone()]).into_owned())
            .collect()
    }
}

/// The places in a script where markers belong.
#[derive(Default)]
pub struct Outline {
    pub first_command_start: usize,
    pub pipelines: Vec<Pipeline>,
    /// Each list that runs in the background, with its `&`.
    pub background_jobs: Vec<Span>,
}

/// Fails with the offset of what it cannot read.
pub fn parse(script: &[u8]) -> Result<Outline, usize> {
    let mut parser = Parser {
        script,
        position: 0,
        nesting: 0,
        is_in_substitution: false,
        pending_here_documents: Vec::new(),
        outline: Outline::default(),
    };
    parser.skip_blank_lines();
    parser.outline.first_command_start = parser.position;
    if parser.parse_list().is_some() && parser.is_at_end() {
        Ok(parser.outline)
    } else {
        Err(parser.position)
    }
}

/// A recursive-descent parser. Its methods return `None` for a syntax error.
struct Parser<'a> {
    script: &'a [u8],
    position: usize,
    nesting: usize,
    /// Commands inside a substitution belong to the statement around them.
    is_in_substitution: bool,
    /// Those whose text begins on the next line.
    pending_here_documents: Vec<HereDocument>,
    outline: Outline,
}

struct HereDocument {
    delimiter: Vec<u8>,
    /// Whether tabs may come before the delimiter, as after `<<-`.
    strips_tabs: bool,
    /// Whether a backslash joins two lines, as it does unless the delimiter is quoted.
    joins_lines: bool,
}

enum Command {
    /// It does something itself, and has these words.
    Statement(Vec<Span>),
    /// It only holds other commands, as `if` and a function's definition do.
    Container,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Unquoted,
    DoubleQuoted,
}

fn ends_word(byte: u8) -> bool {
    b" \t\n;&|<>()".contains(&byte)
}

/// Tokens and white space.
impl Parser<'_> {
    fn rest(&self) -> &[u8] {
        self.script.get(self.position..).unwrap_or_default()
    }

    fn is_at_end(&self) -> bool {
        self.rest().is_empty()
    }

    fn is_at(&self, token: &str) -> bool {
        self.rest().starts_with(token.as_bytes())
    }

    fn is_at_keyword(&self, keyword: &str) -> bool {
        let next_byte = self.rest().get(keyword.len());
        self.is_at(keyword) && next_byte.is_none_or(|byte| ends_word(*byte))
    }

    /// Moves past the token if it is next.
    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.is_at(token);
        if is_next {
            self.position += token.len();
        }
        is_next
    }

    /// Moves past the first of the tokens that is next.
    fn eat_any(&mut self, tokens: &[&str]) -> bool {
        tokens.iter().any(|token| self.eat(token))
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.is_at_keyword(keyword) && self.eat(keyword)
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    /// Fails at the end of the script.
    fn advance(&mut self, bytes: usize) -> Option<()> {
        if self.is_at_end() {
            return None;
        }
        self.position += bytes;
        Some(())
    }

    fn rest_of_line(&self) -> &[u8] {
        let mut lines = self.rest().split(|byte| *byte == b'\n');
        lines.next().unwrap_or_default()
    }

    /// Also skips a comment, but not the end of the line.
    fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]) {}
        if self.is_at("#") {
            self.position += self.rest_of_line().len();
        }
    }

    fn skip_blank_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.pending_here_documents) {
                self.skip_here_document(&document);
            }
            self.skip_blanks();
        }
    }

    fn skip_here_document(&mut self, document: &HereDocument) {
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
            is_continued = document.joins_lines && backslashes % 2 == 1;
            self.position += line.len() + 1;
            if is_last {
                break;
            }
        }
    }

    /// Limits the recursion, which a script could otherwise drive beyond the stack.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return None;
        }
        let parsed = parse(self)?;
        self.nesting -= 1;
        Some(parsed)
    }
}

/// Commands.
impl Parser<'_> {
    /// Reads up to whatever closes the list.
    fn parse_list(&mut self) -> Option<()> {
        loop {
            self.skip_blank_lines();
            if self.is_at_end_of_list() {
                return Some(());
            }
            let start = self.position;
            self.parse_pipeline(Connector::None)?;
            while let Some(connector) = self.eat_connector() {
                self.skip_blank_lines();
                self.parse_pipeline(connector)?;
            }
            if self.eat("&") {
                if !self.is_in_substitution {
                    self.outline.background_jobs.push(start..self.position);
                }
            } else if !self.is_at_end_of_case_branch() {
                self.eat(";");
            }
        }
    }

    fn is_at_end_of_list(&self) -> bool {
        self.is_at_end()
            || self.is_at(")")
            || self.is_at_end_of_case_branch()
            || CLOSING_KEYWORDS.iter().any(|word| self.is_at_keyword(word))
    }

    fn is_at_end_of_case_branch(&self) -> bool {
        self.is_at(";;") || self.is_at(";&")
    }

    fn eat_connector(&mut self) -> Option<Connector> {
        if self.eat("&&") {
            Some(Connector::And)
        } else if self.eat("||") {
            Some(Connector::Or)
        } else {
            None
        }
    }

    fn parse_list_until(&mut self, closer: &str) -> Option<()> {
        self.parse_list()?;
        self.expect(closer)
    }

    fn parse_pipeline(&mut self, connector: Connector) -> Option<()> {
        let start = self.position;
        while self.eat_keyword("!") || self.eat_keyword("time") {}
        if self.eat_keyword("coproc") {
            self.skip_coprocess_name();
        }
        if let Command::Statement(words) = self.nested(Self::parse_command)?
            && !self.is_in_substitution
        {
            self.outline.pipelines.push(Pipeline {
                start,
                connector,
                words,
            });
        }
        while !self.is_at("||") && self.eat_any(&["|&", "|"]) {
            self.skip_blank_lines();
            self.nested(Self::parse_command)?;
        }
        Some(())
    }

    /// The word after `coproc` is a name only if a group follows it.
    fn skip_coprocess_name(&mut self) {
        let start = self.position;
        let is_name =
            self.parse_word().is_some() && self.rest().trim_ascii_start().starts_with(b"{");
        if !is_name {
            self.position = start;
        }
    }

    fn parse_command(&mut self) -> Option<Command> {
        self.skip_blanks();
        let start = self.position;
        // The part of a compound command that does something itself.
        let mut heading = None;
        if self.eat_keyword("if") {
            self.parse_if()?;
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            self.parse_list_until("do")?;
            self.parse_list_until("done")?;
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            heading = Some(start..self.parse_for()?);
        } else if self.eat_keyword("case") {
            heading = Some(start..self.parse_case()?);
        } else if self.eat_keyword("{") {
            self.parse_list_until("}")?;
        } else if self.eat_keyword("[[") {
            self.skip_test_expression()?;
            heading = Some(start..self.position);
        } else if self.is_at("((") {
            self.skip_parentheses()?;
            heading = Some(start..self.position);
        } else if self.eat("(") {
            self.skip_blank_lines();
            let body_start = self.position;
            self.parse_list_until(")")?;
            // A shell may let a lone command take the subshell's place, and `$!` may rely on that.
            // So the marker of the first command goes before the subshell.
            heading = self.take_pipeline_at(body_start);
        } else {
            return self.parse_simple_command_or_function();
        }
        while self.eat_redirection()? {}
        Some(match heading {
            Some(heading) => Command::Statement(vec![heading]),
            None => Command::Container,
        })
    }

    /// Removes a pipeline from the outline, and returns the span of its words.
    fn take_pipeline_at(&mut self, start: usize) -> Option<Span> {
        let pipelines = &mut self.outline.pipelines;
        let index = pipelines
            .iter()
            .rposition(|pipeline| pipeline.start == start)?;
        let words = pipelines.remove(index).words;
        let end = words.last().map_or(start, |word| word.end);
        Some(start..end)
    }

    fn parse_if(&mut self) -> Option<()> {
        loop {
            self.parse_list_until("then")?;
            self.parse_list()?;
            if !self.eat("elif") {
                self.eat("else");
                return self.parse_list_until("fi");
            }
        }
    }

    /// Returns where its heading ends.
    fn parse_for(&mut self) -> Option<usize> {
        self.skip_blanks();
        if self.is_at("((") {
            self.skip_parentheses()?;
        } else {
            self.parse_word()?;
        }
        self.skip_blank_lines();
        if self.eat_keyword("in") {
            while self.parse_word().is_some() {}
        }
        let heading_end = self.position;
        self.eat(";");
        self.skip_blank_lines();
        if self.eat_keyword("do") {
            self.parse_list_until("done")?;
        } else if self.eat_keyword("{") {
            self.parse_list_until("}")?;
        } else {
            return None;
        }
        Some(heading_end)
    }

    /// Returns where its heading ends.
    fn parse_case(&mut self) -> Option<usize> {
        let heading_end = self.parse_word()?.end;
        self.skip_blank_lines();
        if !self.eat_keyword("in") {
            return None;
        }
        loop {
            self.skip_blank_lines();
            if self.eat_keyword("esac") {
                return Some(heading_end);
            }
            self.eat("(");
            while self.parse_word().is_some() || self.eat("|") {}
            self.expect(")")?;
            self.parse_list()?;
            self.eat_any(&[";;&", ";;", ";&"]);
        }
    }

    /// The inside of `[[`, where operators are words like any other.
    fn skip_test_expression(&mut self) -> Option<()> {
        while !self.eat_keyword("]]") {
            if self.parse_word().is_none() {
                self.advance(1)?;
            }
        }
        Some(())
    }

    fn parse_simple_command_or_function(&mut self) -> Option<Command> {
        let has_function_keyword = self.eat_keyword("function");
        let start = self.position;
        let mut words = Vec::new();
        loop {
            if self.eat_redirection()? {
                continue;
            }
            let Some(word) = self.parse_word() else {
                let is_empty = self.position == start;
                return (!is_empty).then_some(Command::Statement(words));
            };
            words.push(word);
            self.skip_blanks();
            let has_parentheses =
                words.len() == 1 && self.is_at("(") && self.skip_parentheses().is_some();
            if has_parentheses || has_function_keyword {
                self.skip_blank_lines();
                self.nested(Self::parse_command)?;
                return Some(Command::Container);
            }
        }
    }

    /// Moves past a redirection if one is next, and says whether it did.
    fn eat_redirection(&mut self) -> Option<bool> {
        self.skip_blanks();
        let start = self.position;
        while self.rest().first().is_some_and(u8::is_ascii_digit) {
            self.position += 1;
        }
        let is_process_substitution = self.is_at("<(") || self.is_at(">(");
        let operator_start = self.position;
        if is_process_substitution || !self.eat_any(&REDIRECTION_OPERATORS) {
            self.position = start;
            return Some(false);
        }
        let operator = &self.script[operator_start..self.position];
        let target = self.parse_word()?;
        if operator == b"<<" || operator == b"<<-" {
            let delimiter_as_written = &self.script[target];
            let delimiter = shlex::bytes::split(delimiter_as_written)?.concat();
            self.pending_here_documents.push(HereDocument {
                strips_tabs: operator == b"<<-",
                joins_lines: delimiter == delimiter_as_written,
                delimiter,
            });
        }
        Some(true)
    }
}

/// Words.
impl Parser<'_> {
    /// Also `None` if no word is next.
    fn parse_word(&mut self) -> Option<Span> {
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
    fn skip_parentheses(&mut self) -> Option<()> {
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
        if self.is_at("$((") {
            self.position += 1;
            self.skip_parentheses()
        } else if self.eat("$(") {
            self.skip_substitution()
        } else if self.eat("${") {
            self.skip_word_parts_until("}", quoting)
        } else if is_unquoted && self.eat("$[") {
            // Bash's old arithmetic, in which `<<` begins no here-document.
            self.skip_word_parts_until("]", Quoting::Unquoted)
        } else if self.eat("\"") {
            self.skip_word_parts_until("\"", Quoting::DoubleQuoted)
        } else if self.eat("`") {
            self.skip_escaped_text_until("`")
        } else if is_unquoted && self.eat("$'") {
            self.skip_escaped_text_until("'")
        } else if is_unquoted && self.eat("'") {
            self.skip_literal_text_until("'")
        } else if self.is_at("\\") || self.is_at("$$") {
            self.advance(2)
        } else {
            self.advance(1)
        }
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
