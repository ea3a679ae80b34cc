//! Tells agents from libraries and other programs by their text, without running anything.

use std::collections::HashSet;
use std::sync::LazyLock;

use ocfkit_source::text::{file_name, pattern};
use regex_lite::Regex;

use crate::code::{self, Outline};

/// Words that may stand alone at the end of a library.
const BLOCK_ENDS: [&str; 5] = ["fi", "done", "esac", "true", "return"];

/// What a script's text shows. No one sign makes an agent, since tests, libraries and init scripts have some.
#[derive(Default)]
pub struct Signs {
    /// It holds metadata.
    describes: bool,
    /// It compares a word with `meta-data`.
    answers_metadata: bool,
    /// It has branches for start, stop and monitor.
    has_life_cycle: bool,
    /// It reads OCF's variables or loads OCF's library.
    speaks_ocf: bool,
    /// It only defines things, so that running it does nothing.
    pub is_library: bool,
    /// It is Python with no part that runs only when it is the main program.
    pub is_importable: bool,
    functions: Vec<String>,
    /// The words on its lines that import Python modules.
    pub imports: Vec<String>,
    /// The names of the files that it loads, if it is a shell script.
    pub loads: Vec<String>,
    /// What it does last, if it is a shell script.
    pub last_command: String,
}

impl Signs {
    /// `name` is the file's, without `.in`.
    pub fn read(name: &str, text: &str) -> Self {
        let code = code::lines(text);
        let mut signs = if is_shell(text) {
            Self::read_shell(&code)
        } else {
            Self::read_other(name, &code, text)
        };
        // A test may hold a whole agent as text, so metadata counts only beside a sign in the code.
        signs.describes |= text.contains("<resource-agent") && signs.count() > 0;
        signs
    }

    fn read_shell(code: &[&str]) -> Self {
        static READS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\$\{?(OCF_(RESKEY_|SUCCESS|NOT_RUNNING|ERR_)|__OCF_ACTION)")
        });
        static COMPARES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"\s(==?|!=)\s+["']?[xX]?meta-data"#));
        let labels: HashSet<&str> = code.iter().flat_map(|line| case_labels(line)).collect();
        let loads = code
            .iter()
            .flat_map(|line| code::commands(line))
            .filter_map(code::loaded_by);
        let loads: Vec<String> = loads
            .map(|word| file_name(word).trim_matches(['"', '\'', '}']).into())
            .collect();
        let outline = Outline::read(code);
        let any_line = |hint: &str, regex: &Regex| {
            code.iter()
                .any(|line| line.contains(hint) && regex.is_match(line))
        };
        Self {
            describes: false,
            answers_metadata: labels.contains("meta-data") || any_line("meta-data", &COMPARES),
            has_life_cycle: ["start", "stop", "monitor"]
                .iter()
                .all(|action| labels.contains(action)),
            speaks_ocf: any_line("OCF_", &READS)
                || loads.iter().any(|name| name.ends_with("ocf-shellfuncs")),
            is_library: !outline.functions.is_empty() && !has_entry_point(&outline),
            is_importable: false,
            imports: Vec::new(),
            functions: outline
                .functions
                .iter()
                .map(|name| name.to_string())
                .collect(),
            loads,
            last_command: last_command(&outline).into(),
        }
    }

    fn read_other(name: &str, code: &[&str], text: &str) -> Self {
        static ANSWERS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(==|!=|=~|\b(eq|ne|when|case|in)\b)[^=]*meta-data|["']meta-data["']\s*(:|=>|\]\s*=)"#,
            )
        });
        static IMPORTS_OCF: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*(import ocf\b|from ocf import)"));
        static IS_TEST: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(import|from|use|require)\W+(unittest|pytest|Test::|minitest|rspec)")
        });
        let any_line = |hint: &str, regex: &Regex| {
            code.iter()
                .any(|line| line.contains(hint) && regex.is_match(line))
        };
        let mentions = |words: &str| code.iter().any(|line| line.contains(words));
        if any_line("est", &IS_TEST) || any_line("rspec", &IS_TEST) {
            return Self::default();
        }
        // These libraries write the metadata and pick the action for the script.
        let uses_ocf_py =
            any_line("ocf", &IMPORTS_OCF) && (mentions("Agent(") || mentions("ocf.run("));
        let is_fence_agent =
            name.starts_with("fence_") && (text.contains("<resource-agent") || mentions("fencing"));
        Self {
            answers_metadata: uses_ocf_py || is_fence_agent || any_line("meta-data", &ANSWERS),
            speaks_ocf: uses_ocf_py
                || is_fence_agent
                || mentions("OCF_RESKEY_")
                || mentions("OCF_NOT_RUNNING"),
            is_library: name.ends_with(".pm") || name == "ocf.py",
            is_importable: name.ends_with(".py")
                && !code.iter().any(|line| line.starts_with("if __name__")),
            imports: code
                .iter()
                .flat_map(|line| imported_names(line))
                .map(String::from)
                .collect(),
            ..Self::default()
        }
    }

    fn count(&self) -> usize {
        [
            self.describes,
            self.answers_metadata,
            self.has_life_cycle,
            self.speaks_ocf,
        ]
        .into_iter()
        .filter(|it| *it)
        .count()
    }

    /// Whether it has the substance of an agent, be it as a program or as a library.
    pub fn are_of_agent(&self) -> bool {
        self.count() >= 2
    }

    pub fn are_absent(&self) -> bool {
        self.count() == 0
    }

    pub fn defines(&self, function: &str) -> bool {
        self.functions.iter().any(|name| name == function)
    }

    pub fn holds_metadata(&self) -> bool {
        self.describes
    }

    /// Whether it picks what to do by the action.
    pub fn dispatches(&self) -> bool {
        self.answers_metadata || self.has_life_cycle
    }
}

fn imported_names(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim_start();
    let names = line
        .strip_prefix("import ")
        .or(line.strip_prefix("from "))
        .unwrap_or_default();
    names.split([' ', ',', '.']).filter(|name| !name.is_empty())
}

/// A file without a `#!` line is run by the shell.
fn is_shell(text: &str) -> bool {
    static SHELL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)[/ @](ba|da|k|z|a)?sh(ell)?(\b|_)"));
    code::interpreter_line(text).is_none_or(|line| SHELL.is_match(line))
}

/// Whether a text without a `#!` line begins with shell code, and not with prose.
pub fn begins_as_shell(text: &str) -> bool {
    static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(\w+=|[\w-]+ ?\(\)|(\.|:|source|function|export|set|case|if) )")
    });
    let first = text
        .lines()
        .find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| STATEMENT.is_match(line))
}

/// The words before a `)` of `case`, such as `start` and `stop` in `start | stop)`.
fn case_labels(line: &str) -> impl Iterator<Item = &str> {
    let branches = line
        .split(";;")
        .filter_map(|branch| Some(branch.split_once(')')?.0));
    let patterns = branches.map(|before| before.rsplit(" in ").next().unwrap_or(before));
    patterns
        .flat_map(|patterns| patterns.split('|'))
        .map(|word| word.trim_matches([' ', '\t', '(', '"', '\'']))
}

/// Whether a script looks at its arguments, calls a function of its own, or ends by handing over to a library.
fn has_entry_point(outline: &Outline) -> bool {
    static USES_ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{?([1@*]|__OCF_ACTION)"));
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(: |\w+=|(export|readonly|declare|local) )"));
    let functions: HashSet<&str> = outline.functions.iter().copied().collect();
    let acts = |command: &&str| {
        let name = command.split_whitespace().next().unwrap_or_default();
        let is_branch = case_labels(command).any(|label| ["meta-data", "start"].contains(&label));
        let uses_action =
            command.contains('$') && USES_ACTION.is_match(command) && !ASSIGNMENT.is_match(command);
        is_branch
            || uses_action
            || functions.contains(name)
            || ["main", "ocf_rarun"].contains(&name)
    };
    let last = last_command(outline);
    let loads_file = outline
        .commands
        .iter()
        .any(|command| code::loaded_by(command).is_some());
    let is_bare_call =
        last.chars().all(|c| c.is_alphanumeric() || c == '_') && !BLOCK_ENDS.contains(&last);
    let hands_over = outline.commands.len() > 1
        && loads_file
        && (is_bare_call || code::loaded_by(last).is_some());
    hands_over || outline.commands.iter().any(acts)
}

fn last_command<'a>(outline: &Outline<'a>) -> &'a str {
    outline
        .commands
        .iter()
        .rfind(|command| !command.starts_with("exit"))
        .copied()
        .unwrap_or_default()
}
