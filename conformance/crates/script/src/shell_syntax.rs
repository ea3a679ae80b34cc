//! Finds where the commands of a POSIX or bash script begin. It reads only as much as that takes.

use std::ops::Range;

const MAX_DEPTH: usize = 100;
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

/// What joins a pipeline to the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Joint {
    None,
    And,
    Or,
}

/// A pipeline that does something itself, unlike `if` or `{`.
pub struct Pipeline {
    pub at: usize,
    pub joint: Joint,
    /// Of its first command, or of that command's heading.
    pub words: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct Outline {
    /// Where the first command begins.
    pub begins: usize,
    pub pipelines: Vec<Pipeline>,
    /// Each list that runs in the background, with its `&`.
    pub forks: Vec<Range<usize>>,
}

/// Fails with the offset of what it cannot read.
pub fn outline(text: &[u8]) -> Result<Outline, usize> {
    let mut reader = Reader {
        text,
        at: 0,
        depth: 0,
        is_muted: false,
        documents: Vec::new(),
        found: Outline::default(),
    };
    reader.skip_lines();
    reader.found.begins = reader.at;
    if reader.list().is_some() && reader.at >= text.len() {
        Ok(reader.found)
    } else {
        Err(reader.at)
    }
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    /// Commands inside a substitution belong to the statement around them.
    is_muted: bool,
    /// Those that begin on the next line.
    documents: Vec<HereDocument>,
    found: Outline,
}

struct HereDocument {
    last_line: Vec<u8>,
    allows_tabs: bool,
    /// Whether a backslash joins two lines, as it does unless the delimiter is quoted.
    joins_lines: bool,
}

fn ends_word(byte: u8) -> bool {
    b" \t\n;&|<>()".contains(&byte)
}

impl Reader<'_> {
    fn rest(&self) -> &[u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn sees(&self, token: &str) -> bool {
        self.rest().starts_with(token.as_bytes())
    }

    fn takes(&mut self, token: &str) -> bool {
        let is_there = self.sees(token);
        self.at += if is_there { token.len() } else { 0 };
        is_there
    }

    fn sees_word(&self, word: &str) -> bool {
        self.sees(word)
            && self
                .rest()
                .get(word.len())
                .is_none_or(|next| ends_word(*next))
    }

    fn takes_word(&mut self, word: &str) -> bool {
        self.skip_blanks();
        self.sees_word(word) && self.takes(word)
    }

    fn line_length(&self) -> usize {
        self.rest()
            .iter()
            .position(|byte| *byte == b'\n')
            .unwrap_or(self.rest().len())
    }

    fn skip_blanks(&mut self) {
        while self.takes(" ") || self.takes("\t") || self.takes("\\\n") {}
        if self.sees("#") {
            self.at += self.line_length();
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.takes("\n") {
            for document in std::mem::take(&mut self.documents) {
                self.skip_document(&document);
            }
            self.skip_blanks();
        }
    }

    fn skip_document(&mut self, document: &HereDocument) {
        let mut is_continued = false;
        while !self.rest().is_empty() {
            let line = &self.rest()[..self.line_length()];
            let tabs = line
                .iter()
                .take_while(|byte| document.allows_tabs && **byte == b'\t')
                .count();
            let is_last = !is_continued && line[tabs..] == document.last_line;
            let backslashes = line.iter().rev().take_while(|byte| **byte == b'\\').count();
            is_continued = document.joins_lines && backslashes % 2 == 1;
            self.at += line.len() + 1;
            if is_last {
                break;
            }
        }
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then(|| read(self))??;
        self.depth -= 1;
        Some(())
    }

    /// Reads up to whatever closes it.
    fn list(&mut self) -> Option<()> {
        loop {
            self.skip_lines();
            let is_closed = [")", ";;", ";&"].iter().any(|it| self.sees(it));
            if self.rest().is_empty() || is_closed || CLOSERS.iter().any(|it| self.sees_word(it)) {
                return Some(());
            }
            let begins = self.at;
            self.pipeline(Joint::None)?;
            while let Some((_, joint)) = [("&&", Joint::And), ("||", Joint::Or)]
                .into_iter()
                .find(|it| self.takes(it.0))
            {
                self.skip_lines();
                self.pipeline(joint)?;
            }
            if self.takes("&") {
                self.found
                    .forks
                    .extend((!self.is_muted).then_some(begins..self.at));
            } else if !self.sees(";;") && !self.sees(";&") {
                self.takes(";");
            }
        }
    }

    fn list_until(&mut self, closer: &str) -> Option<()> {
        self.list()?;
        self.takes(closer).then_some(())
    }

    fn pipeline(&mut self, joint: Joint) -> Option<()> {
        let at = self.at;
        while self.takes_word("!") || self.takes_word("time") {}
        if self.takes_word("coproc") {
            let after = self.at;
            // Its name, if a group follows.
            if self
                .word()
                .is_none_or(|_| !self.rest().trim_ascii_start().starts_with(b"{"))
            {
                self.at = after;
            }
        }
        let mut words = None;
        self.nested(|reader| reader.command().map(|found| words = found))?;
        self.found
            .pipelines
            .extend(
                words
                    .filter(|_| !self.is_muted)
                    .map(|words| Pipeline { at, joint, words }),
            );
        while !self.sees("||") && (self.takes("|&") || self.takes("|")) {
            self.skip_lines();
            self.nested(|reader| reader.command().map(drop))?;
        }
        Some(())
    }

    /// Returns its words, unless it only holds other commands.
    fn command(&mut self) -> Option<Option<Vec<Range<usize>>>> {
        self.skip_blanks();
        let begins = self.at;
        let mut heading = None;
        if self.takes_word("if") {
            self.conditional()?;
        } else if self.takes_word("while") || self.takes_word("until") {
            self.list_until("do")?;
            self.list_until("done")?;
        } else if self.takes_word("for") || self.takes_word("select") {
            heading = Some(begins..self.counted_loop()?);
        } else if self.takes_word("case") {
            heading = Some(begins..self.cases()?);
        } else if self.takes_word("{") {
            self.list_until("}")?;
        } else if self.takes_word("[[") {
            self.test()?;
            heading = Some(begins..self.at);
        } else if self.sees("((") {
            self.brackets()?;
            heading = Some(begins..self.at);
        } else if self.takes("(") {
            // A shell may let a lone command take the subshell's place, and `$!` may rely on that.
            self.skip_lines();
            let first = self.at;
            self.list_until(")")?;
            heading = self
                .found
                .pipelines
                .iter()
                .rposition(|it| it.at == first)
                .map(|place| {
                    let words = self.found.pipelines.remove(place).words;
                    first..words.last().map_or(first, |last| last.end)
                });
        } else {
            let is_function = self.takes_word("function");
            return self.simple_command(is_function);
        }
        // All that can follow are redirections.
        while self.redirection()? {}
        Some(heading.map(|heading| vec![heading]))
    }

    fn conditional(&mut self) -> Option<()> {
        loop {
            self.list_until("then")?;
            self.list()?;
            if !self.takes("elif") {
                self.takes("else");
                return self.list_until("fi");
            }
        }
    }

    /// Returns where its heading ends.
    fn counted_loop(&mut self) -> Option<usize> {
        self.skip_blanks();
        if self.sees("((") {
            self.brackets()
        } else {
            self.word().map(drop)
        }?;
        self.skip_lines();
        if self.takes_word("in") {
            while self.word().is_some() {}
        }
        let ends = self.at;
        self.takes(";");
        self.skip_lines();
        let (_, closer) = [("do", "done"), ("{", "}")]
            .into_iter()
            .find(|it| self.takes_word(it.0))?;
        self.list_until(closer).map(|()| ends)
    }

    /// Returns where its heading ends.
    fn cases(&mut self) -> Option<usize> {
        let ends = self.word()?.end;
        self.skip_lines();
        self.takes_word("in").then_some(())?;
        loop {
            self.skip_lines();
            if self.takes_word("esac") {
                return Some(ends);
            }
            self.takes("(");
            while self.word().is_some() || self.takes("|") {}
            self.takes(")").then_some(())?;
            self.list()?;
            let _ = self.takes(";;&") || self.takes(";;") || self.takes(";&");
        }
    }

    /// The inside of `[[`, where operators are words like any other.
    fn test(&mut self) -> Option<()> {
        while !self.takes_word("]]") {
            if self.word().is_none() {
                self.rest().first()?;
                self.at += 1;
            }
        }
        Some(())
    }

    fn simple_command(&mut self, is_function: bool) -> Option<Option<Vec<Range<usize>>>> {
        let begins = self.at;
        let mut words = Vec::new();
        loop {
            if self.redirection()? {
                continue;
            }
            let Some(word) = self.word() else {
                return (self.at > begins).then_some(Some(words));
            };
            words.push(word);
            self.skip_blanks();
            let has_brackets = words.len() == 1 && self.sees("(") && self.brackets().is_some();
            if has_brackets || is_function {
                self.skip_lines();
                return self
                    .nested(|reader| reader.command().map(drop))
                    .map(|()| None);
            }
        }
    }

    /// Reads one if it is next.
    fn redirection(&mut self) -> Option<bool> {
        self.skip_blanks();
        let before = self.at;
        let digits = self
            .rest()
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        self.at += digits;
        let is_substitution = self.sees("<(") || self.sees(">(");
        let operators = [
            "<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">", "&>>", "&>",
        ];
        let Some(operator) = operators
            .into_iter()
            .find(|it| !is_substitution && self.takes(it))
        else {
            self.at = before;
            return Some(false);
        };
        let target = self.word()?;
        if let "<<" | "<<-" = operator {
            let delimiter = &self.text[target];
            let last_line = shlex::bytes::split(delimiter)?.concat();
            let joins_lines = last_line == delimiter;
            self.documents.push(HereDocument {
                last_line,
                allows_tabs: operator == "<<-",
                joins_lines,
            });
        }
        Some(true)
    }

    fn word(&mut self) -> Option<Range<usize>> {
        self.skip_blanks();
        let begins = self.at;
        while let Some(&byte) = self.rest().first() {
            // An array, or a pattern such as `@(a|b)`.
            let is_part =
                byte == b'(' && self.at > begins && b"=?*+@!".contains(&self.text[self.at - 1]);
            if self.takes("<(") || self.takes(">(") {
                self.substitution()?;
            } else if is_part {
                self.brackets()?;
            } else if ends_word(byte) {
                break;
            } else {
                self.piece(false)?;
            }
        }
        (self.at > begins).then_some(begins..self.at.min(self.text.len()))
    }

    fn substitution(&mut self) -> Option<()> {
        let was_muted = std::mem::replace(&mut self.is_muted, true);
        self.nested(|reader| reader.list_until(")"))?;
        self.is_muted = was_muted;
        Some(())
    }

    /// From an opening bracket to its partner.
    fn brackets(&mut self) -> Option<()> {
        self.at += 1;
        self.nested(|reader| {
            while !reader.takes(")") {
                if reader.takes(" ") || reader.takes("\t") || reader.takes("\n") {
                    reader.skip_blanks();
                } else if reader.sees("(") {
                    reader.brackets()?;
                } else {
                    reader.piece(false)?;
                }
            }
            Some(())
        })
    }

    /// One character of a word, or one quotation or expansion.
    fn piece(&mut self, is_quoted: bool) -> Option<()> {
        if self.sees("$((") {
            self.at += 1;
            self.brackets()
        } else if self.takes("$(") {
            self.substitution()
        } else if self.takes("${") {
            self.pieces_until("}", is_quoted)
        } else if !is_quoted && self.takes("$[") {
            // Bash's old arithmetic, in which `<<` begins no here-document.
            self.pieces_until("]", false)
        } else if self.takes("\"") {
            self.pieces_until("\"", true)
        } else if self.takes("`") {
            self.text_until("`", true)
        } else if !is_quoted && self.takes("$'") {
            self.text_until("'", true)
        } else if !is_quoted && self.takes("'") {
            self.text_until("'", false)
        } else {
            self.rest().first()?;
            self.at += if self.sees("\\") || self.sees("$$") {
                2
            } else {
                1
            };
            Some(())
        }
    }

    fn pieces_until(&mut self, closer: &str, is_quoted: bool) -> Option<()> {
        self.nested(|reader| {
            while !reader.takes(closer) {
                reader.piece(is_quoted)?;
            }
            Some(())
        })
    }

    fn text_until(&mut self, closer: &str, has_escapes: bool) -> Option<()> {
        while !self.takes(closer) {
            self.rest().first()?;
            self.at += if has_escapes && self.sees("\\") { 2 } else { 1 };
        }
        Some(())
    }
}
