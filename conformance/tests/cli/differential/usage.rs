//! Finds the options with which a script calls Pacemaker's tools.

use std::collections::BTreeSet;

use regex_lite::Regex;

/// A pattern for the tools' names.
const TOOLS: &str = "crm_(?:attribute|master|node|resource|mon|simulate|failcount|standby|ticket)|\
                     attrd_updater|cibadmin|crmadmin|stonith_admin|pacemakerd";

/// Each tool with each option that follows it, also where the text calls it through a variable.
pub fn options_used(script: &str) -> BTreeSet<(String, String)> {
    let script = expand_tool_variables(flatten_calls(script));
    let call_pattern = Regex::new(&format!(r#"\b({TOOLS})"?( [^|;&()`\n]*)"#)).unwrap();
    let option_pattern = Regex::new(r" (--?[a-zA-Z1$][-a-zA-Z]*)").unwrap();
    let mut used = BTreeSet::new();
    for line in script.lines() {
        if line.trim_start().starts_with('#') || line.contains("ocf_log") {
            continue;
        }
        for call in call_pattern.captures_iter(line) {
            for option in option_pattern.captures_iter(&call[2]) {
                used.insert((call[1].to_owned(), option[1].to_owned()));
            }
        }
    }
    used
}

/// Joins continued lines and lists of strings, and replaces the shell library's wrappers.
fn flatten_calls(script: &str) -> String {
    let script = script
        .replace("\\\n", " ")
        .replace("crm_mon_no_validation", "crm_mon")
        .replace("ocf_promotion_score", "crm_attribute");
    let list_separator = Regex::new(r#"",\s+""#).unwrap();
    list_separator.replace_all(&script, " ").into_owned()
}

fn expand_tool_variables(script: String) -> String {
    let assignment = format!(r#"(?m)^\s*(?:my \$)?([A-Z_]+) *= *"?\S*\b({TOOLS})\b"#);
    let mut expanded = script.clone();
    for captures in Regex::new(&assignment).unwrap().captures_iter(&script) {
        let variable = &captures[1];
        let tool = &captures[2];
        let reference = Regex::new(&format!(r"\$\{{?{variable}\b\}}?")).unwrap();
        expanded = reference.replace_all(&expanded, tool).into_owned();
    }
    expanded
}
