use ocfkit_ocf::parse_boolean;
use ocfkit_script::{Expansion, ShellScript, SimpleCommand, Word, literal_text, sole_variable};

use crate::prelude::*;

pub static RULE: Rule = Rule {
    name: "defaults-match-code",
    level: Level::Should,
    summary: "the default in a script is the one that it advertises",
    source: "Good practice",
    explanation: "Pacemaker does not fill in defaults, so only the script's own counts, while \
                  people go by the advertised one. This compares the two where the script's is \
                  plain text. It also reports a default that the script keeps in a variable, \
                  and uses for nothing but its metadata. A command that spells out a default path, \
                  in the place of the parameter, is advice.",
    builds_on: &[],
    check: Check::ShellSource(check),
};

const CONSEQUENCE: &str =
    "whoever leaves the parameter out gets another value than the documented one";

/// A shorter path, such as /var/run, is there for many reasons.
const MIN_DEPTH: usize = 3;

fn check(source: &ShellSource, metadata: &Metadata) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for parameter in &metadata.parameters {
        let Some(advertised) = &parameter.default else {
            continue;
        };
        let variable = format!("OCF_RESKEY_{}", parameter.name);
        flaws.extend(path_in_place_of(source, parameter, advertised));
        // Then it works its default out.
        if source
            .all_scripts()
            .flat_map(ShellScript::assignments)
            .any(|assignment| assignment.name == variable)
        {
            continue;
        }
        let flaw = differing_default(source, &variable, advertised)
            .or_else(|| unused_default(source, &variable, advertised));
        if let Some(mut flaw) = flaw
            && !parameter.is_secret()
            && !parameter.is_deprecated()
        {
            flaw.message = format!(
                "{} has the advertised default {advertised:?}, {}",
                parameter.name, flaw.message
            );
            flaws.push(
                flaw.with_name(&parameter.name)
                    .with_kind(&parameter.name)
                    .with_consequence(CONSEQUENCE),
            );
        }
    }
    flaws
}

/// A command that names a file under the parameter's default, whatever its value is.
fn path_in_place_of(source: &ShellSource, parameter: &Parameter, advertised: &str) -> Option<Flaw> {
    if !advertised.starts_with('/') || advertised.matches('/').count() < MIN_DEPTH {
        return None;
    }
    let is_under_default = |word: &&Word| {
        let rest = word.text.trim_matches('"').strip_prefix(advertised);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let acting = source.script.commands.iter().filter(|command| {
        !command.is_declaration() && !matches!(command.name(), "[" | "test" | "echo")
    });
    let word = acting
        .flat_map(SimpleCommand::arguments)
        .find(is_under_default)?;
    let name = &parameter.name;
    let flaw = Flaw::at(
        &word.span,
        format!("this is the default of {name}, in the place of its value"),
    );
    Some(
        flaw.with_name(name)
            .with_name("fixed-path")
            .with_kind("fixed-path")
            .with_consequence("another value has no effect here")
            .tolerated(),
    )
}

/// Of several defaults, any may be the one that takes effect.
fn differing_default(source: &ShellSource, variable: &str, advertised: &str) -> Option<Flaw> {
    let script = &source.script;
    let mut with_default: Vec<&Expansion> = script.expansions.iter().collect();
    with_default.retain(|expansion| {
        expansion.name == variable
            && expansion
                .default()
                .is_some_and(|default| !default.is_empty())
    });
    let mut values = Vec::new();
    for expansion in &with_default {
        values.push(constant_value(source, expansion.default()?)?);
    }
    if values.iter().any(|value| means_the_same(value, advertised)) {
        return None;
    }
    let message = format!("and {:?} in the code", values.first()?);
    Some(Flaw::at(&with_default[0].span, message))
}

/// The text of a word, also by way of a variable that is assigned once.
fn constant_value(source: &ShellSource, word: &str) -> Option<String> {
    let text = match sole_variable(word) {
        None => word,
        Some(name) => {
            let mut assignments = source
                .all_scripts()
                .flat_map(ShellScript::assignments)
                .filter(|assignment| assignment.name == name);
            let only = assignments.next()?;
            assignments.next().is_none().then_some(only.value)?
        }
    };
    // A template has yet to be filled in.
    literal_text(text).filter(|value| !value.contains('@') && !value.is_empty())
}

fn means_the_same(left: &str, right: &str) -> bool {
    let is_same_boolean =
        parse_boolean(left).is_some() && parse_boolean(left) == parse_boolean(right);
    let is_same_time =
        duration::parse(left).is_some() && duration::parse(left) == duration::parse(right);
    is_same_boolean
        || is_same_time
        || file_name(left.trim_end_matches('/')) == right
        || left == file_name(right)
        || left.trim_end_matches('/') == right.trim_end_matches('/')
}

fn unused_default(source: &ShellSource, variable: &str, advertised: &str) -> Option<Flaw> {
    // Leaving it out gives the empty text, which scripts take for false.
    if source.lacks_library || parse_boolean(advertised) == Some(false) {
        return None;
    }
    let name = format!("{variable}_default");
    let definition = source
        .script
        .assignments()
        .find(|assignment| assignment.name == name)?;
    let mut expansions = source.all_scripts().flat_map(|script| &script.expansions);
    let is_applied = expansions.any(|expansion| {
        let has_own_default = expansion.name == variable && expansion.default().is_some();
        has_own_default || (expansion.name == name && !expansion.is_in_here_document)
    });
    let is_read = source
        .script
        .expansions
        .iter()
        .any(|expansion| expansion.name == variable);
    let text = &source.script.text;
    let may_apply_otherwise = text.contains("}_default") || text.matches(advertised).count() > 1;
    (is_read && !is_applied && !may_apply_otherwise)
        .then(|| Flaw::at(definition.span, "which the code never gives it"))
}
