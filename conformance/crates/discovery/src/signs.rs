//! The signs in a script's text that tell an agent from a library or another program.

use std::collections::HashSet;
use std::sync::LazyLock;

use ocfkit_source::text::{compile_regex, file_name};
use regex_lite::Regex;

use crate::script_text::{
    ShellOutline, code_lines, interpreter_line, sourced_file, split_commands,
};

/// Words that may stand alone at the end of a library, and call no function.
const BLOCK_ENDS: [&str; 5] = ["fi", "done", "esac", "true", "return"];

/// What a script's text shows. No one sign makes an agent, since tests, libraries and init scripts
/// have some.
#[derive(Default)]
pub struct ScriptSigns {
    pub holds_metadata: bool,
    /// It compares a word with `meta-data`.
    answers_metadata: bool,
    /// It has branches for start, stop and monitor.
    has_life_cycle: bool,
    /// It reads OCF's variables or loads OCF's library.
    uses_ocf: bool,
    /// It only defines things, so that running it does nothing.
    pub is_library: bool,
    /// It is Python with no part that runs only when it is the main program.
    pub is_importable: bool,
    /// The shell functions that it defines.
    functions: Vec<String>,
    /// The words on its lines that import Python modules.
    pub imports: Vec<String>,
    /// The names of the files that it loads, if it is a shell script.
    pub sourced_files: Vec<String>,
    /// What it does last, if it is a shell script.
    pub last_command: String,
}

impl ScriptSigns {
    /// `name` is the file's, without `.in`.
    pub fn scan(name: &str, text: &str) -> Self {
        let code = code_lines(text);
        let mut signs = if is_shell(text) {
            Self::scan_shell(&code)
        } else {
            Self::scan_other_language(name, &code, text)
        };
        // A test may hold a whole agent as text, so metadata counts only beside a sign in the code.
        signs.holds_metadata = text.contains("<resource-agent") && signs.has_any_agent_sign();
        signs
    }

    fn scan_shell(code: &[&str]) -> Self {
        static READS_OCF_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(r"\$\{?(OCF_(RESKEY_|SUCCESS|NOT_RUNNING|ERR_)|__OCF_ACTION)")
        });
        static COMPARES_WITH_METADATA: LazyLock<Regex> =
            LazyLock::new(|| compile_regex(r#"\s(==?|!=)\s+["']?[xX]?meta-data"#));

        let labels: HashSet<&str> = code.iter().copied().flat_map(case_labels).collect();
        let commands = code.iter().copied().flat_map(split_commands);
        let sourced_files: Vec<String> = commands
            .filter_map(sourced_file)
            .map(|word| file_name(word).trim_matches(['"', '\'', '}']).into())
            .collect();
        let loads_ocf_library = sourced_files
            .iter()
            .any(|name| name.ends_with("ocf-shellfuncs"));
        let outline = ShellOutline::parse(code);
        Self {
            answers_metadata: labels.contains("meta-data")
                || any_line_matches(code, "meta-data", &COMPARES_WITH_METADATA),
            has_life_cycle: ["start", "stop", "monitor"]
                .iter()
                .all(|action| labels.contains(action)),
            uses_ocf: loads_ocf_library || any_line_matches(code, "OCF_", &READS_OCF_VARIABLE),
            is_library: !outline.functions.is_empty() && !has_entry_point(&outline),
            functions: outline.functions.iter().map(ToString::to_string).collect(),
            sourced_files,
            last_command: outline.last_command().into(),
            ..Self::default()
        }
    }

    fn scan_other_language(name: &str, code: &[&str], text: &str) -> Self {
        static HANDLES_METADATA: LazyLock<Regex> = LazyLock::new(|| {
            compile_regex(
                r#"(==|!=|=~|\b(eq|ne|when|case|in)\b)[^=]*meta-data|["']meta-data["']\s*(:|=>|\]\s*=)"#,
            )
        });
        static IMPORTS_OCF: LazyLock<Regex> =
            LazyLock::new(|| compile_regex(r"^\s*(import ocf\b|from ocf import)"));

        if imports_test_framework(code) {
            return Self::default();
        }
        let mentions = |words: &str| code.iter().any(|line| line.contains(words));
        let uses_ocf_py = any_line_matches(code, "ocf", &IMPORTS_OCF)
            && (mentions("Agent(") || mentions("ocf.run("));
        let is_fence_agent =
            name.starts_with("fence_") && (text.contains("<resource-agent") || mentions("fencing"));
        // The libraries of these two write the metadata and pick the action for the script.
        let uses_framework = uses_ocf_py || is_fence_agent;
        let has_main_part = code.iter().any(|line| line.starts_with("if __name__"));
        let imports = code.iter().copied().flat_map(imported_names);
        Self {
            answers_metadata: uses_framework
                || any_line_matches(code, "meta-data", &HANDLES_METADATA),
            uses_ocf: uses_framework || mentions("OCF_RESKEY_") || mentions("OCF_NOT_RUNNING"),
            is_library: name.ends_with(".pm") || name == "ocf.py",
            is_importable: name.ends_with(".py") && !has_main_part,
            imports: imports.map(String::from).collect(),
            ..Self::default()
        }
    }

    fn agent_sign_count(&self) -> usize {
        let signs = [
            self.holds_metadata,
            self.answers_metadata,
            self.has_life_cycle,
            self.uses_ocf,
        ];
        signs.into_iter().map(usize::from).sum()
    }

    pub fn has_any_agent_sign(&self) -> bool {
        self.agent_sign_count() > 0
    }

    /// Whether it holds the code of an agent, be it as a program or as a library.
    pub fn looks_like_agent(&self) -> bool {
        self.agent_sign_count() >= 2
    }

    /// Whether it picks what to do by the action.
    pub fn dispatches(&self) -> bool {
        self.answers_metadata || self.has_life_cycle
    }

    /// Whether it is a library that makes an agent of a script that calls `function`.
    pub fn is_framework_for(&self, function: &str) -> bool {
        let defines_function = self.functions.iter().any(|name| name == function);
        self.is_library && self.looks_like_agent() && self.dispatches() && defines_function
    }
}

/// `substring` must be on the line too. It is much quicker to look for than the regex.
fn any_line_matches(code: &[&str], substring: &str, regex: &Regex) -> bool {
    code.iter()
        .any(|line| line.contains(substring) && regex.is_match(line))
}

fn imports_test_framework(code: &[&str]) -> bool {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"^(import|from|use|require)\W+(unittest|pytest|Test::|minitest|rspec)")
    });
    any_line_matches(code, "est", &IMPORT) || any_line_matches(code, "rspec", &IMPORT)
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
        LazyLock::new(|| compile_regex(r"(?i)[/ @](ba|da|k|z|a)?sh(ell)?(\b|_)"));
    interpreter_line(text).is_none_or(|line| SHELL.is_match(line))
}

/// Whether a text without a `#!` line begins with shell code, and not with prose.
pub fn begins_as_shell(text: &str) -> bool {
    static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"^(\w+=|[\w-]+ ?\(\)|(\.|:|source|function|export|set|case|if) )")
    });
    let first_code_line = text
        .lines()
        .find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    first_code_line.is_some_and(|line| STATEMENT.is_match(line))
}

/// The words before a `)` of `case`, such as `start` and `stop` in `start | stop)`.
fn case_labels(line: &str) -> impl Iterator<Item = &str> {
    line.split(";;")
        .filter_map(branch_patterns)
        .flat_map(|patterns| patterns.split('|'))
        .map(|label| label.trim_matches([' ', '\t', '(', '"', '\'']))
}

fn branch_patterns(branch: &str) -> Option<&str> {
    let (before_bracket, _) = branch.split_once(')')?;
    // The first branch may be on the line of `case WORD in`.
    before_bracket.rsplit(" in ").next()
}

/// Whether running the script does something, and not only defines things.
fn has_entry_point(outline: &ShellOutline) -> bool {
    let functions: HashSet<&str> = outline.functions.iter().copied().collect();
    let mut commands = outline.top_level_commands.iter();
    ends_by_calling_library(outline) || commands.any(|command| starts_work(command, &functions))
}

/// Whether a command looks at the script's arguments, or calls a function that may.
fn starts_work(command: &str, own_functions: &HashSet<&str>) -> bool {
    static USES_ACTION: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"\$\{?([1@*]|__OCF_ACTION)"));
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"^(: |\w+=|(export|readonly|declare|local) )"));
    let is_action_branch = case_labels(command).any(|label| matches!(label, "meta-data" | "start"));
    let uses_action =
        command.contains('$') && USES_ACTION.is_match(command) && !ASSIGNMENT.is_match(command);
    let name = command.split_whitespace().next().unwrap_or_default();
    let calls_function = own_functions.contains(name) || matches!(name, "main" | "ocf_rarun");
    is_action_branch || uses_action || calls_function
}

/// Whether it loads a file, and either that or a call without arguments is the last that it does.
fn ends_by_calling_library(outline: &ShellOutline) -> bool {
    let commands = &outline.top_level_commands;
    let loads_file = commands
        .iter()
        .any(|command| sourced_file(command).is_some());
    let last = outline.last_command();
    let is_one_word = last.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_bare_call = is_one_word && !BLOCK_ENDS.contains(&last);
    commands.len() > 1 && loads_file && (is_bare_call || sourced_file(last).is_some())
}
