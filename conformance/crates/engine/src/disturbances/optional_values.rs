//! Each optional parameter at a value that its metadata makes plausible, to reach the paths that nobody has run.

use super::prelude::*;

const MAX_VALUES: usize = 3;

/// Each with its part of the id.
fn plausible(usage: &Usage, parameter: &Parameter) -> Vec<(String, String)> {
    let name = &*parameter.name;
    let current = usage.lab.value(parameter);
    let ends_in = |words: &[&str]| words.iter().any(|word| name.ends_with(word));
    let itself = |value: &str| (value.to_owned(), value.to_owned());
    let is_set = current.and_then(ocfkit_ocf::boolean);
    let number = current.and_then(|it| it.parse::<u32>().ok());
    let mut values = match &*parameter.kind {
        "select" => parameter.options.iter().map(|it| itself(it)).collect(),
        "boolean" if is_set.is_none() => vec![itself("true"), itself("false")],
        kind if kind == "boolean" || (is_set.is_some() && number.is_none()) => {
            vec![itself(if is_set == Some(true) {
                "false"
            } else {
                "true"
            })]
        }
        // A smaller number takes less time, if it is a delay.
        kind if kind == "integer" || number.is_some() => {
            vec![(
                "other".into(),
                number
                    .map_or(1, |it| if it > 1 { it - 1 } else { it + 1 })
                    .to_string(),
            )]
        }
        _ if ends_in(&["user", "owner"]) => vec![itself("nobody")],
        _ if current.is_none() && ends_in(&["dir", "directory"]) => {
            vec![("other".into(), DIR.into())]
        }
        _ if current.is_none_or(|it| it == "/dev/null")
            && ends_in(&["logfile", "log", "pidfile", "pid_file"]) =>
        {
            vec![("other".into(), format!("{DIR}/{name}"))]
        }
        _ => Vec::new(),
    };
    values.extend(quoted_words(usage, parameter).into_iter().map(itself));
    values.retain(|(_, value)| Some(&**value) != current);
    values.truncate(MAX_VALUES);
    values
}

/// Descriptions tend to quote the values that a parameter takes.
fn quoted_words<'p>(usage: &Usage, parameter: &'p Parameter) -> Vec<&'p str> {
    let text = parameter
        .element
        .child("longdesc")
        .map_or("", |it| &it.text);
    let words = text.split(|c: char| c.is_whitespace() || ",.:;()/".contains(c));
    let quoted = words.filter_map(|word| {
        ['"', '\'']
            .iter()
            .find_map(|mark| word.strip_prefix(*mark)?.strip_suffix(*mark))
    });
    let is_value = |word: &&str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && ocfkit_ocf::boolean(word).is_none()
            && usage.lab.metadata.parameter(word).is_none()
    };
    quoted.filter(is_value).collect()
}

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for parameter in usage
        .lab
        .metadata
        .parameters
        .iter()
        .filter(|it| !it.required && !it.is_secret() && !it.is_deprecated())
    {
        let name = &parameter.name;
        for (how, value) in plausible(usage, parameter) {
            let disturbance = Disturbance::new(
                Tolerance::Alternative,
                format!("{name}:{how}"),
                format!("with {name}={value}"),
            );
            let odds = if how == "other" {
                Priority::Possible
            } else {
                Priority::Likely
            };
            all.push(usage.whole_life(disturbance.odds(odds).set(name, value)));
        }
        if usage.lab.given(name).is_some()
            && usage
                .lab
                .survey
                .paths
                .iter()
                .all(|input| input.name != *name)
        {
            let disturbance = Disturbance::new(
                Tolerance::Alternative,
                format!("{name}:omitted"),
                format!("without {name}"),
            );
            all.push(disturbance.then([Step::Unset(name.clone())]).short_life());
        }
    }
    all
}
