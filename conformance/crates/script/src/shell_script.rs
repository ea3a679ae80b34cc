//! A shell script as those rules read it that do not run it.

use std::collections::HashSet;

use ocfkit_source::document::Span;

use crate::shell_parser::parse;

/// A piece of a script, as it is written.
#[derive(Clone)]
pub struct Word {
    pub span: Span,
    pub text: String,
}

/// A command that is no `if`, loop, `case` or group.
pub struct SimpleCommand {
    /// With its redirections.
    pub span: Span,
    /// The assignments before its name count too.
    pub words: Vec<Word>,
    pub is_in_substitution: bool,
}

/// The use of a variable, as in `$name` or `${name:-default}`.
pub struct Expansion {
    pub span: Span,
    pub name: String,
    /// What follows the name inside the braces.
    pub modifier: String,
    pub is_in_here_document: bool,
}

pub struct Function {
    pub name: String,
    pub body: Span,
}

pub struct CaseBranch {
    pub subject: Word,
    pub patterns: Vec<Word>,
    pub body: Span,
}

/// `name=value`, also after `local`, `export` and the like.
pub struct Assignment<'a> {
    pub name: &'a str,
    /// As it is written.
    pub value: &'a str,
    pub span: &'a Span,
}

/// All lists are in the order of the text.
pub struct ShellScript {
    pub text: String,
    pub commands: Vec<SimpleCommand>,
    pub expansions: Vec<Expansion>,
    pub functions: Vec<Function>,
    pub case_branches: Vec<CaseBranch>,
}

/// The commands whose arguments are assignments.
const DECLARATIONS: [&str; 5] = ["local", "export", "readonly", "declare", "typeset"];

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The text without its quotation marks, if the shell replaces nothing in it.
pub fn literal_text(word: &str) -> Option<String> {
    if word.contains(['$', '`']) {
        return None;
    }
    Some(shlex::split(word)?.join(" "))
}

/// The variable, if the word is nothing but its value, with or without a default.
pub fn sole_variable(word: &str) -> Option<&str> {
    let reference = word.trim_matches('"').strip_prefix('$')?;
    let Some(inside) = reference.strip_prefix('{') else {
        return reference
            .chars()
            .all(is_name_character)
            .then_some(reference);
    };
    let (name, modifier) = split_name(inside.strip_suffix('}')?);
    let is_default = modifier.trim_start_matches(':').starts_with(['-', '=']);
    let is_one_expansion = modifier.matches('}').count() == modifier.matches("${").count();
    (modifier.is_empty() || (is_default && is_one_expansion)).then_some(name)
}

fn split_name(text: &str) -> (&str, &str) {
    let length = text.find(|character| !is_name_character(character));
    text.split_at(length.unwrap_or(text.len()))
}

impl Word {
    fn new(script: &str, span: Span) -> Self {
        let text = script.get(span.clone()).unwrap_or_default().into();
        Self { span, text }
    }

    fn as_assignment(&self) -> Option<Assignment<'_>> {
        let (name, rest) = split_name(&self.text);
        let value = rest.strip_prefix('=')?;
        let span = &self.span;
        (!name.is_empty()).then_some(Assignment { name, value, span })
    }
}

impl SimpleCommand {
    /// Its name and its arguments. Empty if it only assigns.
    pub fn call(&self) -> &[Word] {
        let assignments = self.words.iter().map_while(Word::as_assignment).count();
        &self.words[assignments..]
    }

    /// Empty if it only assigns.
    pub fn name(&self) -> &str {
        self.call().first().map_or("", |word| &word.text)
    }

    pub fn arguments(&self) -> &[Word] {
        self.call().get(1..).unwrap_or_default()
    }

    pub fn is_declaration(&self) -> bool {
        DECLARATIONS.contains(&self.name())
    }

    pub fn assignments(&self) -> impl Iterator<Item = Assignment<'_>> {
        let count = if self.is_declaration() {
            self.words.len()
        } else {
            self.words.len() - self.call().len()
        };
        self.words[..count].iter().filter_map(Word::as_assignment)
    }
}

impl Expansion {
    fn new(script: &str, span: Span, here_documents: &[Span]) -> Self {
        let reference = script.get(span.start + 1..span.end).unwrap_or_default();
        let inside = reference
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'));
        let inside = inside.unwrap_or(reference).trim_start_matches(['#', '!']);
        let (name, modifier) = if inside == "?" {
            ("?", "")
        } else {
            split_name(inside)
        };
        let earlier = here_documents.partition_point(|document| document.start <= span.start);
        let last_document = here_documents[..earlier].last();
        Self {
            name: name.into(),
            modifier: modifier.into(),
            is_in_here_document: last_document
                .is_some_and(|document| document.contains(&span.start)),
            span,
        }
    }

    /// The word that stands in if the variable is not set.
    pub fn default(&self) -> Option<&str> {
        self.modifier
            .trim_start_matches(':')
            .strip_prefix(['-', '='])
    }

    /// Whether it gives the variable its default, as in `${name:=default}`.
    pub fn assigns(&self) -> bool {
        self.modifier.trim_start_matches(':').starts_with('=')
    }
}

impl ShellScript {
    /// `None` if it has a syntax error.
    pub fn parse(text: &str) -> Option<Self> {
        let outline = parse(text.as_bytes()).ok()?;
        let word = |span: Span| Word::new(text, span);
        let words = |spans: Vec<Span>| spans.into_iter().map(word).collect();

        let mut script = Self {
            text: text.into(),
            commands: Vec::new(),
            expansions: Vec::new(),
            functions: Vec::new(),
            case_branches: Vec::new(),
        };
        for command in outline.commands {
            script.commands.push(SimpleCommand {
                span: command.whole,
                words: words(command.words),
                is_in_substitution: command.is_in_substitution,
            });
        }
        for span in outline.expansions {
            script
                .expansions
                .push(Expansion::new(text, span, &outline.here_documents));
        }
        for function in outline.functions {
            script.functions.push(Function {
                name: word(function.name).text,
                body: function.body,
            });
        }
        for branch in outline.case_branches {
            script.case_branches.push(CaseBranch {
                subject: word(branch.subject),
                patterns: words(branch.patterns),
                body: branch.body,
            });
        }
        script.commands.sort_by_key(|command| command.span.start);
        script
            .expansions
            .sort_by_key(|expansion| expansion.span.start);
        script.functions.sort_by_key(|function| function.body.start);
        script.case_branches.sort_by_key(|branch| branch.body.start);
        Some(script)
    }

    pub fn commands_in(&self, span: &Span) -> &[SimpleCommand] {
        let count_before = |offset| {
            self.commands
                .partition_point(|command| command.span.start < offset)
        };
        &self.commands[count_before(span.start)..count_before(span.end)]
    }

    /// The innermost command that the span lies in.
    pub fn command_around(&self, span: &Span) -> Option<&SimpleCommand> {
        for command in self.commands_in(&(0..span.start + 1)).iter().rev() {
            if command.span.contains(&span.start) {
                return Some(command);
            }
            if !command.is_in_substitution {
                break;
            }
        }
        None
    }

    /// Those that have any part on the line, which counts from 1.
    pub fn commands_on_line(&self, number: usize) -> impl Iterator<Item = &SimpleCommand> {
        let mut lengths = self.text.split_inclusive('\n').map(str::len);
        let start: usize = lengths.by_ref().take(number.saturating_sub(1)).sum();
        let end = start + lengths.next().unwrap_or(0);
        self.commands
            .iter()
            .filter(move |command| command.span.start < end && command.span.end > start)
    }

    pub fn expansions_in(&self, span: &Span) -> &[Expansion] {
        let count_before = |offset| {
            self.expansions
                .partition_point(|expansion| expansion.span.start < offset)
        };
        &self.expansions[count_before(span.start)..count_before(span.end)]
    }

    pub fn assignments(&self) -> impl Iterator<Item = Assignment<'_>> {
        self.commands.iter().flat_map(SimpleCommand::assignments)
    }

    /// The last definition, which is the one that holds.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions
            .iter()
            .rfind(|function| function.name == name)
    }

    /// The names that stand anywhere outside comments without a `$`. Whatever gives a variable a
    /// value has to name it so.
    pub fn bare_names(&self) -> HashSet<&str> {
        let mut names = HashSet::new();
        for line in self
            .text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
        {
            let mut rest = line;
            while let Some(start) = rest.find(is_name_character) {
                let (name, after) = split_name(&rest[start..]);
                let before = rest[..start].trim_end_matches(['#', '!']);
                if !before.ends_with('$') && !before.ends_with("${") {
                    names.insert(name);
                }
                rest = after;
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expansions(text: &str) -> Vec<String> {
        let script = ShellScript::parse(text).unwrap();
        script
            .expansions
            .into_iter()
            .map(|expansion| expansion.name)
            .collect()
    }

    #[test]
    fn only_what_the_shell_replaces_is_an_expansion() {
        assert_eq!(
            expansions("a $b '$no' \"${c:-$d}\" \\$no `e $f` $? # $no"),
            ["b", "c", "d", "f", "?"]
        );
        assert_eq!(
            expansions("cat <<E\n\"$a' ${b}\nE\ncat <<'E'\n$no\nE"),
            ["a", "b"]
        );
    }

    #[test]
    fn commands_are_found_wherever_they_stand() {
        let script =
            ShellScript::parse("f() { x=$(a | b) c `d`; }; case $1 in y|z) e;; esac").unwrap();
        let names: Vec<&str> = script.commands.iter().map(SimpleCommand::name).collect();
        assert_eq!(names, ["c", "a", "b", "d", "e"]);
        assert_eq!(
            script
                .commands_in(&script.function("f").unwrap().body)
                .len(),
            4
        );
        assert_eq!(script.case_branches[0].patterns[1].text, "z");
    }

    #[test]
    fn no_prefix_of_a_script_makes_it_panic() {
        let text = "f() { é=`echo \\é ${é} $(x)`; cat <<E\n${a:-\"é\"} \\é $\nE\n}; case é in é) $?;; esac \\";
        for (length, _) in text.char_indices() {
            if let Some(script) = ShellScript::parse(&text[..length]) {
                assert!(
                    script
                        .commands
                        .iter()
                        .all(|command| command.span.start <= length)
                );
            }
        }
    }
}
