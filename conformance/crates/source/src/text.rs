//! Small helpers for text that people read.

use std::borrow::Cow;

use regex_lite::Regex;

/// Compiles a regular expression that is written in the code.
pub fn compile_regex(text: &str) -> Regex {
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

/// Shows control characters, so that an agent's output cannot steer a terminal or break XML.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if needs_escape(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

fn needs_escape(c: char) -> bool {
    match c {
        '\n' | '\t' => false,
        // These change the direction of the text around them.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        // XML forbids these.
        '\u{fffe}' | '\u{ffff}' => true,
        _ => c.is_control(),
    }
}

/// One word for a POSIX shell.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+=:@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// A command line for a POSIX shell.
pub fn quote_all(words: &[String]) -> String {
    let quoted: Vec<Cow<str>> = words.iter().map(|word| quote(word)).collect();
    quoted.join(" ")
}

/// `; did you mean "x"?` if one of the names is close to `wrong`, and otherwise nothing.
pub fn suggestion<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    suggest_closest(wrong, names, strsim::jaro, 0.78)
}

/// The same among the names of a program, many of which begin alike.
pub fn suggest_identifier<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    suggest_closest(wrong, names, strsim::normalized_damerau_levenshtein, 0.75)
}

fn suggest_closest<'a>(
    wrong: &str,
    names: impl IntoIterator<Item = &'a str>,
    similarity: fn(&str, &str) -> f64,
    min_similarity: f64,
) -> String {
    let wrong = wrong.to_lowercase();
    let closest = names
        .into_iter()
        .map(|name| (similarity(&wrong, &name.to_lowercase()), name))
        .filter(|(similarity, _)| *similarity > min_similarity)
        .max_by(|(left, _), (right, _)| left.total_cmp(right));
    match closest {
        Some((_, name)) => format!("; did you mean \"{name}\"?"),
        None => String::new(),
    }
}

/// The name that `word` misses by one typing mistake, unless it is one of the names.
pub fn correct_typo<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    if names.contains(&word) {
        return None;
    }
    let word = word.to_lowercase();
    let is_near = |name: &&str| strsim::damerau_levenshtein(&word, &name.to_lowercase()) <= 1;
    names.iter().copied().find(is_near)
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
pub fn parse_number_lines(text: &str) -> impl Iterator<Item = u32> {
    let is_padding = |c: char| c.is_whitespace() || c == '"';
    text.lines()
        .filter_map(move |line| line.trim_matches(is_padding).parse().ok())
}

/// "1 call" or "3 calls".
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// Whether the path is named like a log.
pub fn is_log(path: &str) -> bool {
    path.split(['/', '.', '_', '-'])
        .any(|word| matches!(word, "log" | "logs" | "logfile"))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The directory of a path. A bare name is returned as it is.
pub fn parent(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some(("", _)) => "/",
        Some((parent, _)) => parent,
        None => path,
    }
}

/// Whether the name fits a pattern in which `*` stands for any text.
pub fn matches_wildcard(pattern: &str, name: &str) -> bool {
    let Some((prefix, later_pattern)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let Some(rest) = name.strip_prefix(prefix) else {
        return false;
    };
    let mut suffixes = (0..=rest.len()).filter_map(|start| rest.get(start..));
    suffixes.any(|suffix| matches_wildcard(later_pattern, suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_survive_a_shell() {
        for word in ["", "a b", "it's", "$(x) `y` \\ \"z\"", "{dir}/*", "a\nb"] {
            let script = format!("printf '%s.' {}", quote(word));
            let printed = duct::cmd!("sh", "-c", script).read().unwrap();
            assert_eq!(printed, format!("{word}."));
        }
    }

    #[test]
    fn escapes_are_shown_not_obeyed() {
        assert_eq!(printable("a\x1b[2J\rb\r\n\0"), "a\\u{1b}[2J\\rb\n\\u{0}");
    }
}
