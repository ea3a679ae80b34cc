use std::collections::HashSet;

use ocfkit_script::{Expansion, ShellScript};
use ocfkit_source::text::suggestion;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "variables-exist",
    level: Level::Should,
    summary: "each variable that a script reads gets a value somewhere",
    source: "Good practice",
    explanation: "A misspelt variable is empty. As an exit code, as in `exit $OCF_ERR_GENRIC`, it \
                  passes on the result of the command before, which is mostly 0. A name in \
                  capitals may come from the environment, so it counts only if it is like one \
                  that exists, or the script loads no file of the node's. One that only spoils a \
                  message is advice.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

/// What Pacemaker, the system and the shell set.
const INHERITED_PREFIXES: [&str; 10] = [
    "OCF_RESKEY_", "OCF_RESOURCE_", "OCF_RA_", "OCF_TRACE_", "HA_", "PCMK_", "CRM_", "LC_", "BASH", "XDG_",
];
const INHERITED: &str = "\
    OCF_ROOT OCF_CHECK_LEVEL OCF_OUTPUT_FORMAT OCF_EXIT_REASON_PREFIX OCF_FUNCTIONS_DIR PATH HOME \
    USER LOGNAME SHELL LANG TZ TERM TMPDIR PWD OLDPWD IFS PPID UID EUID RANDOM SECONDS LINENO \
    HOSTNAME OSTYPE FUNCNAME PIPESTATUS REPLY OPTARG OPTIND EPOCHSECONDS EPOCHREALTIME \
    LD_LIBRARY_PATH CLASSPATH PYTHONPATH _";
const MESSAGE_COMMANDS: [&str; 4] = ["ocf_log", "ocf_exit_reason", "ha_log", "logger"];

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
    // A script that tests a variable, or has a default for it, expects it from outside.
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
        let assignments = source.all_scripts().flat_map(ShellScript::assignments);
        let hint = suggestion(name, assignments.map(|assignment| assignment.name));
        let may_be_setting = !name.starts_with("OCF_") && *name == name.to_uppercase();
        if may_be_setting && (source.loads_settings || hint.is_empty()) {
            continue;
        }
        let flaw = Flaw::at(&expansion.span, format!("nothing sets the variable {name}{hint}"))
            .with_name(name)
            .with_kind(name)
            .with_consequence(consequence(name));
        flaws.push(flaw.tolerated_if(is_in_message(script, expansion) || expansion.is_in_here_document));
    }
    flaws
}

fn needs_assignment(name: &str) -> bool {
    let is_inherited = INHERITED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || INHERITED.split(' ').any(|inherited| inherited == name);
    let is_default = name.starts_with("OCF_RESKEY_") && name.ends_with("_default");
    let is_variable = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    is_variable && (is_default || !is_inherited)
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
