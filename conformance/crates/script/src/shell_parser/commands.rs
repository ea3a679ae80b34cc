//! The grammar of lists, pipelines and commands.

use ocfkit_source::document::Span;

use super::outline::{BranchSpans, CommandSpans, Connector, FunctionSpans, Pipeline};
use super::tokens::{HereDocument, Parser};

/// The keywords that end a list of commands.
const CLOSING_KEYWORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// Each comes before those that it begins with.
const REDIRECTION_OPERATORS: [&str; 12] = [
    "<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">", "&>>", "&>",
];

enum Command {
    /// It does something itself, and has these words.
    Statement(Vec<Span>),
    /// It only holds other commands, as `if` and a function's definition do.
    Container,
}

impl Parser<'_> {
    /// Reads up to whatever closes the list.
    pub(super) fn parse_list(&mut self) -> Option<()> {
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

    pub(super) fn parse_list_until(&mut self, closer: &str) -> Option<()> {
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
        let subject = self.parse_word()?;
        self.skip_blank_lines();
        if !self.eat_keyword("in") {
            return None;
        }
        loop {
            self.skip_blank_lines();
            if self.eat_keyword("esac") {
                return Some(subject.end);
            }
            self.eat("(");
            let mut patterns = Vec::new();
            loop {
                match self.parse_word() {
                    Some(pattern) => patterns.push(pattern),
                    None if self.eat("|") => {}
                    None => break,
                }
            }
            self.expect(")")?;
            let body_start = self.position;
            self.parse_list()?;
            self.outline.case_branches.push(BranchSpans {
                subject: subject.clone(),
                patterns,
                body: body_start..self.position,
            });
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
        let mut end = start;
        let mut words = Vec::new();
        loop {
            if self.eat_redirection()? {
                end = self.position;
                continue;
            }
            let Some(word) = self.parse_word() else {
                if self.position == start {
                    return None;
                }
                self.outline.commands.push(CommandSpans {
                    whole: start..end,
                    words: words.clone(),
                    is_in_substitution: self.is_in_substitution,
                });
                return Some(Command::Statement(words));
            };
            end = word.end;
            words.push(word.clone());
            self.skip_blanks();
            let has_parentheses =
                words.len() == 1 && self.is_at("(") && self.skip_parentheses().is_some();
            if has_parentheses || has_function_keyword {
                self.skip_blank_lines();
                let body_start = self.position;
                self.nested(Self::parse_command)?;
                self.outline.functions.push(FunctionSpans {
                    name: word,
                    body: body_start..self.position,
                });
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
                expands: delimiter == delimiter_as_written,
                delimiter,
            });
        }
        Some(true)
    }
}
