//! Small helpers for text that people read.

use std::borrow::Cow;

use regex_lite::Regex;

/// Compiles a regular expression that is written in the code.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

/// The last character boundary at or before `index`.
pub fn floor_char_boundary(text: &str, index: usize) -> usize {
    let mut index = index.min(text.len());
    while !text.is_char_boundary(index) {
        index -= 1;
    }
    index
}

/// The first character boundary at or after `index`, or the end of the text.
pub fn ceil_char_boundary(text: &str, index: usize) -> usize {
    let mut index = index.min(text.len());
    while !text.is_char_boundary(index) {
        index += 1;
    }
    index
}

/// Makes control characters visible, so that an agent's output cannot steer a terminal or break XML.
pub fn printable(text: &str) -> String {
    let is_hidden = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    shown
}

/// One word for a POSIX shell.
pub fn quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-+=:@%".contains(c))
    {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// A command line for a POSIX shell.
pub fn quote_all(words: &[String]) -> String {
    words
        .iter()
        .map(|word| quote(word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// `; did you mean "x"?` if one of the names is close to `wrong`, and otherwise nothing.
pub fn suggestion<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    let scored = names
        .into_iter()
        .map(|name| (strsim::jaro(&wrong, &name.to_lowercase()), name));
    let best = scored
        .filter(|(score, _)| *score > 0.78)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean \"{name}\"?"))
        .unwrap_or_default()
}

/// The name that `word` misses by one slip of the keyboard, unless it is one of them.
pub fn misspelt<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    let is_near =
        |name: &&str| strsim::damerau_levenshtein(&word.to_lowercase(), &name.to_lowercase()) <= 1;
    names
        .iter()
        .copied()
        .find(is_near)
        .filter(|_| !names.contains(&word))
}

/// At most `limit` characters, with an ellipsis if some were cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// "a", "a and b", "a, b and c", or with many, "a, b, c and 7 more".
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > 6 {
        let more = items.split_off(3).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The lines that are a number and nothing else, but for spaces and quotes.
pub fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.lines().filter_map(|line| {
        line.trim_matches(|c: char| c.is_whitespace() || c == '"')
            .parse()
            .ok()
    })
}

/// "1 call" or "3 calls".
pub fn count(number: usize, noun: &str) -> String {
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { ending })
}

/// Whether the path is named like a log.
pub fn is_log(path: &str) -> bool {
    path.split(['/', '.', '_', '-'])
        .any(|word| matches!(word, "log" | "logs" | "logfile"))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(
        path,
        |(parent, _)| if parent.is_empty() { "/" } else { parent },
    )
}

/// Whether the name fits a pattern in which `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((head, rest)) => name.strip_prefix(head).is_some_and(|tail| {
            (0..=tail.len()).any(|at| tail.get(at..).is_some_and(|tail| matches(rest, tail)))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_survive_a_shell() {
        for word in ["", "a b", "it's", "$(x) `y` \\ \"z\"", "{dir}/*", "a\nb"] {
            assert_eq!(
                duct::cmd!("sh", "-c", format!("printf '%s.' {}", quote(word)))
                    .read()
                    .unwrap(),
                format!("{word}.")
            );
        }
    }

    #[test]
    fn escapes_are_shown_not_obeyed() {
        assert_eq!(printable("a\x1b[2J\rb\r\n\0"), "a\\u{1b}[2J\\rb\n\\u{0}");
    }
}
