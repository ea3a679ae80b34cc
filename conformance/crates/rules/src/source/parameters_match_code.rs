use std::collections::HashSet;

use ocfkit_script::{Expansion, ShellScript};
use ocfkit_source::text::suggest_identifier;

use crate::prelude::*;
use crate::support::source_flaws::parameter_of;

pub static RULE: Rule = Rule {
    name: "parameters-match-code",
    level: Level::Should,
    summary: "a script reads the parameters that it advertises, and no others",
    source: "OCF 1.1, Resource Agent Meta-Data",
    explanation: "A parameter that no line reads is silently lost. One that is not advertised \
                  is refused by pcs and crmsh, so its lines never get a value. A former name \
                  does not count where it only stands in for an advertised one, nor does a \
                  parameter that is deprecated. One that has a default in the code, or is only there \
                  to cause a reload, is advice.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

fn check(source: &ShellSource, metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = unadvertised(source, metadata);
    flaws.extend(unread(source, metadata));
    flaws
}

fn unadvertised(source: &ShellSource, metadata: &Metadata) -> Vec<Flaw> {
    let script = &source.script;
    let mut excused = internal_names(source);
    excused.extend(former_names(script, metadata));
    let mut flaws = Vec::new();
    for expansion in script
        .expansions
        .iter()
        .filter(|expansion| is_real_use(script, expansion))
    {
        let Some(name) = parameter_of(&expansion.name) else {
            continue;
        };
        if metadata.parameter(name).is_some() || !excused.insert(name) {
            continue;
        }
        let hint = suggest_identifier(
            name,
            metadata
                .parameters
                .iter()
                .map(|parameter| parameter.name.as_str()),
        );
        let message = format!("it reads the parameter {name}, which it does not advertise{hint}");
        let flaw = Flaw::at(&expansion.span, message)
            .with_name(name)
            .with_kind("unadvertised");
        let mut uses = script
            .expansions
            .iter()
            .filter(|other| other.name == expansion.name);
        let is_hidden_setting = hint.is_empty() && uses.any(|other| other.default().is_some());
        let is_in_message = script
            .command_around(&expansion.span)
            .is_some_and(|command| command.name() == "ocf_log");
        flaws.push(
            flaw.with_consequence("pcs and crmsh refuse that name, so nobody can set it")
                .tolerated_if(is_hidden_setting || is_in_message),
        );
    }
    flaws
}

/// Scripts also keep values of their own in variables that look like parameters.
fn internal_names(source: &ShellSource) -> HashSet<&str> {
    let assignments = source.all_scripts().flat_map(ShellScript::assignments);
    assignments
        .filter_map(|assignment| parameter_of(assignment.name))
        .collect()
}

/// The names whose value goes to an advertised parameter, or is used only in place of one.
fn former_names<'a>(script: &'a ShellScript, metadata: &Metadata) -> HashSet<&'a str> {
    let is_advertised = |variable: &str| {
        parameter_of(variable).is_some_and(|name| metadata.parameter(name).is_some())
    };
    let mut receivers = HashSet::new();
    for assignment in script.assignments() {
        let mut used = script.expansions_in(assignment.span).iter();
        if is_advertised(assignment.name) || used.any(|expansion| is_advertised(&expansion.name)) {
            receivers.insert(assignment.name);
        }
    }
    let mut places = Vec::new();
    places.extend(
        script
            .assignments()
            .filter(|assignment| receivers.contains(assignment.name))
            .map(|assignment| assignment.span),
    );
    places.extend(
        script
            .expansions
            .iter()
            .filter(|expansion| is_advertised(&expansion.name))
            .map(|expansion| &expansion.span),
    );
    let used = places
        .into_iter()
        .flat_map(|span| script.expansions_in(span));
    used.filter_map(|expansion| parameter_of(&expansion.name))
        .collect()
}

/// `: ${name=default}` only sets it.
fn is_real_use(script: &ShellScript, expansion: &Expansion) -> bool {
    let is_in_empty_command = || {
        script
            .command_around(&expansion.span)
            .is_some_and(|command| command.name() == ":")
    };
    !expansion.assigns() || !is_in_empty_command()
}

fn unread(source: &ShellSource, metadata: &Metadata) -> Vec<Flaw> {
    let script = &source.script;
    let mut read = HashSet::new();
    for script in source.all_scripts() {
        let uses = script
            .expansions
            .iter()
            .filter(|expansion| is_real_use(script, expansion));
        read.extend(uses.filter_map(|expansion| parameter_of(&expansion.name)));
    }
    let mut unread: Vec<&Parameter> = metadata.parameters.iter().collect();
    unread.retain(|parameter| !read.contains(parameter.name.as_str()));
    // If most are unread, the script hands its work to another program.
    if source.lacks_library || 2 * unread.len() > metadata.parameters.len() || builds_names(script)
    {
        return Vec::new();
    }

    let bare_names = script.bare_names();
    let mut flaws = Vec::new();
    for parameter in unread {
        let name = &parameter.name;
        // A single word may be in a library by chance.
        let is_read_by_library = name.contains('_')
            && source
                .libraries
                .iter()
                .any(|library| library.bare_names.contains(name) && builds_names(&library.script));
        let description = parameter.description().to_lowercase();
        if parameter.is_deprecated()
            || says_retired(&description)
            || is_read_by_library
            || bare_names.contains(format!("OCF_RESKEY_{name}").as_str())
        {
            continue;
        }
        let declaration = format!("name=\"{name}\"");
        let span = script
            .text
            .find(&declaration)
            .map_or(Flaw::NOWHERE, |start| start..start + declaration.len());
        let flaw = Flaw::at(&span, format!("no line reads the parameter {name}"))
            .with_name(name)
            .with_kind("unread");
        flaws.push(
            flaw.with_consequence("the setting is silently lost")
                .tolerated_if(description.contains("reload")),
        );
    }
    flaws
}

/// As in `eval value=\$OCF_RESKEY_$name`, or where a library makes the names from a list.
fn builds_names(script: &ShellScript) -> bool {
    let mut endings = script.text.split("OCF_RESKEY_").skip(1);
    endings.any(|ending| ending.starts_with(['$', '"', '\'', '*', '@', '}', '/', ' ', '%']))
}

fn says_retired(description: &str) -> bool {
    let words = [
        "deprecated",
        "obsolete",
        "unused",
        "ignored",
        "not used",
        "no longer",
    ];
    words.iter().any(|word| description.contains(word))
}
