//! Adds to the text of a suite, and leaves every other byte as it is.
//!
//! The new lines are spliced in as text, because `toml_edit` would drop a byte order mark, turn
//! CRLF into LF and reorder dotted keys.

use ocfkit_settings::{ReleaseSet, Settings};
use toml::Value;

/// Where in the file a new test of a subject goes.
#[derive(Clone, Default)]
pub struct TestPosition {
    /// The line of the entry that follows the subject's; `None` for the end of the file.
    pub before_line: Option<usize>,
    pub is_in_set: bool,
}

/// The first lines of a new suite.
pub fn format_header(ocf_root: Option<&str>) -> String {
    let mut text = String::from("version = 1\n");
    if let Some(root) = ocf_root {
        text += &format_key("ocf-root", root);
    }
    text
}

/// Each step is an inline table.
pub fn format_test(position: &TestPosition, name: &str, steps: &[String]) -> String {
    let table = if position.is_in_set {
        "agent.set.test"
    } else {
        "agent.test"
    };
    let name = format_key("name", name);
    let steps: String = steps.iter().map(|step| format!("  {step},\n")).collect();
    format!("[[{table}]]\n{name}steps = [\n{steps}]\n")
}

/// An `[[agent]]` for an agent that was named on the command line.
pub struct NewEntry<'a> {
    pub agent: &'a str,
    pub name: Option<&'a str>,
    pub settings: &'a Settings,
    pub releases: &'a ReleaseSet,
    pub uses_recipe: bool,
}

impl NewEntry<'_> {
    pub fn format(&self) -> String {
        let mut text = String::from("[[agent]]\n");
        text += &format_key("agent", self.agent);
        if let Some(name) = self.name {
            text += &format_key("name", name);
        }
        for (key, value) in self.settings.to_toml() {
            text += &format_key(key, value);
        }
        if !self.releases.is_empty() {
            let releases = self.releases.requested().map(|release| release.to_string());
            text += &format_key("pacemaker", releases.collect::<Vec<_>>());
        }
        if self.uses_recipe {
            text += &format_key("recipe", true);
        }
        text
    }
}

fn format_key(key: &str, value: impl Into<Value>) -> String {
    format!("{key} = {}\n", value.into())
}

/// Puts a block before a line and the comments above it, or else at the end, between empty lines.
pub fn insert_block(text: &str, before_line: Option<usize>, block: &str) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut index = lines.len();
    if let Some(line) = before_line {
        index = line - 1;
        while index > 0 && lines[index - 1].trim_start().starts_with('#') {
            index -= 1;
        }
    }
    let head = lines[..index].concat();
    let rest = lines[index..].concat();

    let trailing = &head[head.trim_end_matches(['\r', '\n']).len()..];
    let missing_breaks = 2_usize.saturating_sub(trailing.matches('\n').count());
    let mut inserted = "\n".repeat(missing_breaks) + block;
    if !rest.is_empty() {
        inserted.push('\n');
    }
    if text.contains("\r\n") {
        inserted = inserted.replace('\n', "\r\n");
    }
    head + &inserted + &rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inserting_keeps_every_other_byte() {
        let head = "\u{feff}p.a = 1\r\nq = 2\r\np.b  = 3\r\n";
        let rest = "# the next\r\n[[agent]]";
        assert_eq!(
            insert_block(&format!("{head}{rest}"), Some(5), "[[new]]\n"),
            format!("{head}\r\n[[new]]\r\n\r\n{rest}")
        );
        assert_eq!(
            insert_block("a = 1", None, "[[new]]\n"),
            "a = 1\n\n[[new]]\n"
        );
    }

    #[test]
    fn an_entry_has_a_line_for_each_setting() {
        let mut settings = Settings::default();
        settings.apply_flag("option", Some("a b=1")).unwrap();
        settings.apply_flag("option", Some("c=")).unwrap();
        settings.apply_flag("no-lines", None).unwrap();
        let entry = NewEntry {
            agent: "x",
            name: None,
            settings: &settings,
            releases: &ReleaseSet::default(),
            uses_recipe: true,
        };
        assert_eq!(
            entry.format(),
            "[[agent]]\nagent = \"x\"\nparameters = { \"a b\" = \"1\", c = \"\" }\n\
             no-lines = true\nrecipe = true\n"
        );
    }
}
