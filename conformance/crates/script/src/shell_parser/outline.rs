//! What the parser finds in a script, by its place there.

use ocfkit_source::document::Span;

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
    pub(super) words: Vec<Span>,
}

impl Pipeline {
    pub fn word_texts(&self, script: &[u8]) -> Vec<String> {
        self.words
            .iter()
            .map(|span| String::from_utf8_lossy(&script[span.clone()]).into_owned())
            .collect()
    }
}

/// The parts of a script. The first three fields say where markers belong.
#[derive(Default)]
pub struct Outline {
    pub first_command_start: usize,
    pub pipelines: Vec<Pipeline>,
    /// Each list that runs in the background, with its `&`.
    pub background_jobs: Vec<Span>,
    /// Also those after a pipe and in substitutions.
    pub commands: Vec<CommandSpans>,
    /// Each `$name`, `${...}` and `$?` that the shell replaces.
    pub expansions: Vec<Span>,
    /// The text of each here-document in which the shell replaces variables.
    pub here_documents: Vec<Span>,
    pub functions: Vec<FunctionSpans>,
    pub case_branches: Vec<BranchSpans>,
}

pub struct CommandSpans {
    /// With its redirections.
    pub whole: Span,
    pub words: Vec<Span>,
    pub is_in_substitution: bool,
}

pub struct FunctionSpans {
    pub name: Span,
    pub body: Span,
}

pub struct BranchSpans {
    pub subject: Span,
    pub patterns: Vec<Span>,
    pub body: Span,
}
