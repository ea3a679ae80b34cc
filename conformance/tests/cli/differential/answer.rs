//! What a tool answered, in a form that can be compared.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A shell function that runs a call, and prints its exit code and its output in hex on one line.
pub const ASK_FUNCTION: &str = r#"ask() { (eval "$1") >/run/out 2>/run/err </dev/null; echo "ANSWER $? x$(basenc --base16 -w0 /run/out) x$(basenc --base16 -w0 /run/err)"; }"#;

/// Patterns with their replacements, for what only a real cluster has, and what differs from one
/// to the next. docs/pacemaker.md lists the same.
const ALLOWED_DIFFERENCES: &[(&str, &str)] = &[
    (
        r"(?s)<(lrm|node_history|bans|operations)[ >].*?</(lrm|node_history|bans|operations)>",
        "",
    ),
    (
        r"<(pacemakerd|last_update|last_change|rsc_defaults|fencing-topology|rsc_location id=.location-1)\b.*",
        "",
    ),
    (
        r"(?m)^(Status of pacemakerd|  \* Last (updated|change)):.*",
        "",
    ),
    (
        r#" (cib-last-written|update-origin|update-client|update-user|crm-debug-origin)="[^"]*""#,
        "",
    ),
    (
        r#" (epoch|num_updates|dc-uuid|is_dc|build|features)="[^"]*""#,
        " $1",
    ),
    (r#"(in_ccm|crmd)="[0-9]{10}""#, "$1=TIME"),
    (r#"(version[^0-9]*[0-9]\.[0-9]\.[0-9]+)-[0-9a-z.]+"#, "$1"),
    (r#"(<current_dc .*) name="n." id=".""#, "$1"),
    (r"Current DC: n.", "Current DC:"),
    (r"(?s)\(Build: .*?(Supporting v[0-9.]+).*", "$1"),
    (r"call=.*?(rc=[0-9]+).*\):", "$1:"),
    // The order of a node's attributes depends on which daemon wrote it last.
    (r#"uname="(n.)" id="(.)""#, r#"id="$2" uname="$1""#),
    (r#"<cluster_property_set id="[^"]*"/>"#, ""),
    (r"(?s)^\s*(Usage: |This command is deprecated).*", ""),
    ("&#x09;", "&#9;"),
    ("&#x0A;", "&#10;"),
    ("&apos;", "'"),
    (r"(?s)<constraints>\s*</constraints>", "<constraints/>"),
];

static REPLACEMENTS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    ALLOWED_DIFFERENCES
        .iter()
        .map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), *replacement))
        .collect()
});

#[derive(Debug, PartialEq)]
pub struct Answer {
    pub code: String,
    /// Sorted, since Pacemaker lists attributes in the order of a hash table.
    pub out: Vec<String>,
    pub err: Vec<String>,
}

impl Answer {
    /// Reads a line that [`ASK_FUNCTION`] printed. `None` for any other line.
    pub fn parse(line: &str) -> Option<Self> {
        let (_, fields) = line.split_once("ANSWER ")?;
        let mut fields = fields.split_whitespace();
        let code = fields.next()?.to_owned();
        let out = normalize(decode(fields.next().unwrap()));
        let err = normalize(decode(fields.next().unwrap()));
        Some(Self { code, out, err })
    }
}

/// The field begins with an `x`, so that it is never empty.
fn decode(field: &str) -> String {
    let hex = &field[1..];
    let bytes: Vec<u8> = (0..hex.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
        .collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn normalize(mut text: String) -> Vec<String> {
    for (pattern, replacement) in REPLACEMENTS.iter() {
        text = pattern.replace_all(&text, *replacement).into_owned();
    }
    let mut lines: Vec<String> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(String::from)
        .collect();
    lines.sort();
    lines
}
