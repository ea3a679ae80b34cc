//! Finds the values that a script compares a parameter with, and so knows.

use std::sync::LazyLock;

use ocfkit_ocf::parse_boolean;
use ocfkit_script::{literal_text, sole_variable};
use ocfkit_source::text::compile_regex;
use regex_lite::Regex;

use crate::prelude::*;

/// In the order of the script. Booleans are left out, since every boolean is flipped anyway.
pub fn compared_values(agent: AgentInfo, parameter: &Parameter) -> Vec<String> {
    let Some(source) = agent.source() else {
        return Vec::new();
    };
    let found = match &source.shell {
        Some(shell) => in_shell(shell, &parameter.name),
        None => in_python(&source.document.text, &parameter.name),
    };
    let mut values = Vec::new();
    for value in found {
        let is_plain = value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
        // What is left of a pattern such as `127.*` is no value.
        let is_word = is_plain
            && value.starts_with(|first: char| first.is_ascii_alphanumeric())
            && !value.ends_with('.');
        let is_boolean = parse_boolean(&value).is_some() && value.parse::<u8>().is_err();
        if is_word && !is_boolean && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

fn in_shell(shell: &ShellSource, parameter: &str) -> Vec<String> {
    static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r#"^"?[ \t]+(?:==?|!=|-eq|-ne)[ \t]+["']?([\w./-]+)["']?[ \t]"#)
    });
    let variables = shell.variables_holding(parameter);
    let holds_it = |name: &str| variables.iter().any(|variable| variable == name);
    let mut values = Vec::new();
    for script in shell.all_scripts() {
        for branch in &script.case_branches {
            if sole_variable(&branch.subject.text).is_some_and(holds_it) {
                // The patterns of one branch all lead to the same lines.
                let pattern = branch
                    .patterns
                    .first()
                    .and_then(|word| literal_text(&word.text));
                values.extend(pattern.map(|pattern| pattern.replace('*', "")));
            }
        }
        for expansion in script
            .expansions
            .iter()
            .filter(|expansion| holds_it(&expansion.name))
        {
            let Some(comparison) = COMPARISON.captures(&script.text[expansion.span.end..]) else {
                continue;
            };
            // As in `[ x$name = xvalue ]`.
            let guard = script.text[..expansion.span.start]
                .trim_end_matches('"')
                .chars()
                .next_back()
                .filter(char::is_ascii_alphabetic);
            let value = &comparison[1];
            values.push(
                guard
                    .and_then(|guard| value.strip_prefix(guard))
                    .unwrap_or(value)
                    .into(),
            );
        }
    }
    values
}

fn in_python(text: &str, parameter: &str) -> Vec<String> {
    let name = regex_syntax::escape(parameter);
    let comparison = compile_regex(&format!(
        r#"(?i)\b{name}["']?[\])]? *[=!]= *["']([^"'\n]+)["']"#
    ));
    comparison
        .captures_iter(text)
        .map(|found| found[1].into())
        .collect()
}
