use std::collections::HashSet;

use ocfkit_script::{Expansion, ShellScript, sole_variable};
use ocfkit_source::text::suggest_identifier;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "variables-exist",
    level: Level::Should,
    summary: "each variable that a script reads gets a value somewhere",
    source: "Good practice",
    explanation: "A misspelt variable is empty. As an exit code, as in `exit $OCF_ERR_GENRIC`, it \
                  passes on the result of the command before, which is mostly 0. A name in \
                  capitals does not count if the script tests it first, or may get it from a file \
                  of the node's or from `eval`. One that only spoils a message is advice.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

/// What Pacemaker, the system and the shell set.
const INHERITED_PREFIXES: [&str; 10] = [
    "OCF_RESKEY_",
    "OCF_RESOURCE_",
    "OCF_RA_",
    "OCF_TRACE_",
    "HA_",
    "PCMK_",
    "CRM_",
    "LC_",
    "BASH",
    "XDG_",
];
const INHERITED: &str = "\
    OCF_ROOT OCF_CHECK_LEVEL OCF_OUTPUT_FORMAT OCF_EXIT_REASON_PREFIX OCF_FUNCTIONS_DIR PATH HOME \
    USER LOGNAME SHELL LANG TZ TERM TMPDIR PWD OLDPWD IFS PPID UID EUID RANDOM SECONDS LINENO \
    HOSTNAME OSTYPE FUNCNAME PIPESTATUS REPLY OPTARG OPTIND EPOCHSECONDS EPOCHREALTIME \
    LD_LIBRARY_PATH CLASSPATH PYTHONPATH _";
const MESSAGE_COMMANDS: [&str; 5] = [":", "ocf_log", "ocf_exit_reason", "ha_log", "logger"];

fn check(source: &ShellSource, _: &Metadata) -> Vec<Flaw> {
    if source.lacks_library {
        return Vec::new();
    }
    let script = &source.script;
    let own_names = script.bare_names();
    let is_named = |name: &str| {
        let mut libraries = source.libraries.iter();
        own_names.contains(name) || libraries.any(|library| library.bare_names.contains(name))
    };
    // A script that has a default for a variable expects it from outside.
    let optional = optional_variables(source);

    let mut unset: Vec<&Expansion> = script.expansions.iter().collect();
    unset.retain(|expansion| {
        let name = expansion.name.as_str();
        needs_assignment(name) && !optional.contains(name) && !is_named(name)
    });
    unset.sort_by_key(|expansion| is_in_message(script, expansion));

    let mut reported = HashSet::new();
    let mut flaws = Vec::new();
    for expansion in unset {
        let name = &expansion.name;
        if !reported.insert(name) {
            continue;
        }
        if may_come_from_outside(source, name) {
            continue;
        }
        let assignments = source.all_scripts().flat_map(ShellScript::assignments);
        let hint = suggest_identifier(name, assignments.map(|assignment| assignment.name));
        let flaw = Flaw::at(
            &expansion.span,
            format!("nothing sets the variable {name}{hint}"),
        )
        .with_name(name)
        .with_kind(name)
        .with_consequence(consequence(name));
        flaws.push(
            flaw.tolerated_if(is_in_message(script, expansion) || expansion.is_in_here_document),
        );
    }
    flaws
}

fn needs_assignment(name: &str) -> bool {
    let is_inherited = INHERITED_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
        || INHERITED.split(' ').any(|inherited| inherited == name);
    let is_default = name.starts_with("OCF_RESKEY_") && name.ends_with("_default");
    let is_variable = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    is_variable && (is_default || !is_inherited)
}

fn may_come_from_outside(source: &ShellSource, name: &str) -> bool {
    if name != name.to_uppercase() {
        return false;
    }
    let script = &source.script;
    let mut pairs_of_words = script
        .commands
        .iter()
        .flat_map(|command| command.arguments().windows(2));
    let is_tested = pairs_of_words.any(|pair| {
        matches!(pair[0].text.as_str(), "-n" | "-z") && sole_variable(&pair[1].text) == Some(name)
    });
    let evaluates_output = script.commands.iter().any(|command| {
        let first_argument = command
            .arguments()
            .first()
            .map_or("", |word| word.text.trim_start_matches('"'));
        matches!(command.name(), "eval" | "export") && first_argument.starts_with(['$', '`'])
    });
    is_tested || (!name.starts_with("OCF_") && (source.loads_settings || evaluates_output))
}

fn optional_variables(source: &ShellSource) -> HashSet<&str> {
    let mut names = HashSet::new();
    for expansion in source.all_scripts().flat_map(|script| &script.expansions) {
        let modifier = expansion.modifier.trim_start_matches(':');
        if modifier.starts_with(['-', '=', '+', '?']) {
            names.insert(expansion.name.as_str());
        }
    }
    names
}

fn is_in_message(script: &ShellScript, expansion: &Expansion) -> bool {
    let command = script.command_around(&expansion.span);
    command.is_some_and(|command| MESSAGE_COMMANDS.contains(&command.name()))
}

fn consequence(name: &str) -> &'static str {
    if name.starts_with("OCF_") && !name.starts_with("OCF_RESKEY_") {
        "as an exit code, it gives the result of the command before"
    } else {
        "the line runs with an empty value"
    }
}
