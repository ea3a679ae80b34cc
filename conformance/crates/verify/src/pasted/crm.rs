//! What `crm configure show` prints, and `crm configure` commands.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use ocfkit_cib::build::is_id;
use ocfkit_source::document::{Document, Flaw};
use ocfkit_source::text::{compile_regex, quote_all, suggestion};
use ocfkit_source::xml::{self, Element};
use regex_lite::Regex;

use super::origins::Origins;
use super::scratch_cib::{Converted, ScratchCib};
use super::statements::Statement;

const LOG_DIR: &str = "/var/log/crmsh";
const KEYWORDS: [&str; 24] = [
    "node",
    "primitive",
    "rsc_template",
    "group",
    "clone",
    "ms",
    "master",
    "bundle",
    "location",
    "colocation",
    "collocation",
    "order",
    "rsc_ticket",
    "property",
    "rsc_defaults",
    "op_defaults",
    "fencing_topology",
    "fencing-topology",
    "tag",
    "alert",
    "role",
    "user",
    "acl_target",
    "acl_group",
];

/// `Type`, `class:type`, `class:provider:type`, `stonith:external/type` or `@template`.
///
/// crmsh puts the name of an agent into a shell command, unquoted. It does so with no other part
/// of a statement.
static AGENT: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"^(stonith:\w+/|@)?\w[\w.@+-]*(::?\w[\w.@+-]*)*$"));

pub fn recognises(statement: &Statement) -> bool {
    statement
        .first_word()
        .is_some_and(|word| word == "crm" || word == "xml" || KEYWORDS.contains(&word))
}

/// A statement that was checked and written anew, so that crmsh sees nothing else.
struct CheckedStatement {
    keyword: String,
    id: Option<String>,
    line: String,
}

/// Refuses whatever is not plain configuration. `None` is a statement that configures nothing.
fn check(statement: &Statement) -> Result<Option<CheckedStatement>, Flaw> {
    if let Some(markup) = statement.text.strip_prefix("xml ") {
        return check_xml(statement, markup).map(Some);
    }
    let words = configuration_words(statement)?;
    let Some((keyword, rest)) = words.split_first() else {
        return Ok(None);
    };
    match (keyword.as_str(), rest) {
        ("commit" | "verify", []) => return Ok(None),
        ("primitive" | "rsc_template", [id, agent, ..]) if is_id(id) && AGENT.is_match(agent) => {}
        ("primitive" | "rsc_template", _) => {
            return Err(statement.flaw(format!(
                "{keyword} must be followed by a plain id and the plain name of an agent"
            )));
        }
        (known, _) if KEYWORDS.contains(&known) => {}
        (unknown, _) => {
            let hint = if statement.is_indented {
                "; does the line before it lack its backslash?".into()
            } else {
                suggestion(unknown, KEYWORDS)
            };
            return Err(statement.flaw(format!(
                "this is no statement of a crmsh configuration{hint}"
            )));
        }
    }
    let id = rest.first().map(|id| {
        id.trim_start_matches("$id=")
            .trim_end_matches(':')
            .to_owned()
    });
    Ok(Some(CheckedStatement {
        keyword: keyword.clone(),
        id,
        line: quote_all(&words),
    }))
}

/// The words of a statement, without the `crm configure` of a shell command.
fn configuration_words(statement: &Statement) -> Result<Vec<String>, Flaw> {
    if statement.first_word() != Some("crm") {
        return statement.words();
    }
    match &statement.command()?[..] {
        [_, level, rest @ ..] if level == "configure" => Ok(rest.to_vec()),
        _ => Err(statement.flaw("of the crm commands, ocfkit converts only `crm configure`")),
    }
}

/// crmsh shows as XML what its language cannot say.
fn check_xml(statement: &Statement, markup: &str) -> Result<CheckedStatement, Flaw> {
    let element = xml::parse(markup).map_err(|flaw| statement.flaw(flaw.message))?;
    if !has_plain_agents(&element) {
        return Err(statement.flaw("each resource must have the plain name of an agent"));
    }
    let line = format!("xml {}", element.to_xml().replace('\n', " "));
    Ok(CheckedStatement {
        keyword: "xml".into(),
        id: element.get("id").map(String::from),
        line,
    })
}

fn has_plain_agents(element: &Element) -> bool {
    let parts: Vec<&str> = ["class", "provider", "type"]
        .into_iter()
        .filter_map(|name| element.get(name))
        .collect();
    let is_plain = parts.is_empty() || AGENT.is_match(&parts.join(":"));
    is_plain && element.children.iter().all(has_plain_agents)
}

pub fn convert(document: &Document, statements: &[Statement]) -> Result<Converted> {
    let mut script = String::new();
    let mut origins = Origins::default();
    let mut has_nodes = false;
    let mut has_properties = false;
    for statement in statements {
        let Some(checked) = check(statement).map_err(|flaw| document.error(&flaw))? else {
            continue;
        };
        has_nodes |= checked.keyword == "node";
        has_properties |= checked.keyword == "property";
        if let Some(id) = &checked.id {
            origins.record(id, &statement.span);
        }
        script += &checked.line;
        script.push('\n');
    }
    let xml = load(&script).with_context(|| document.file.clone())?;
    // `crm configure show` always prints both, and an excerpt rarely has both.
    Ok(Converted {
        xml,
        origins,
        is_whole: has_nodes && has_properties,
    })
}

/// Has crmsh load the script into an empty CIB, and returns that.
fn load(script: &str) -> Result<String> {
    let mut scratch = ScratchCib::open("crm")?;
    if !scratch.has_many_users() {
        provide_log(&mut scratch)?;
    }
    scratch.write_file("pasted", script)?;
    // Without --force, crmsh would refuse the very mistakes that are to be reported.
    scratch.run("crm", &["--force", "configure", "load", "update", "pasted"])?;
    scratch.read_xml()
}

/// crmsh does not start unless it can write its log and give it to hacluster. An ordinary user's
/// sandbox has only one user, so that one gets a directory for the log and stands for hacluster
/// too.
fn provide_log(scratch: &mut ScratchCib) -> Result<()> {
    if Path::new(LOG_DIR).exists() {
        scratch.run("mount", &["-t", "tmpfs", "tmpfs", LOG_DIR])?;
    }
    scratch.write_file(
        "passwd",
        "root:x:0:0::/:/bin/sh\nhacluster:x:0:0::/:/bin/sh\n",
    )?;
    scratch.write_file("group", "root:x:0:\nhaclient:x:0:\n")?;
    scratch.run("mount", &["--bind", "passwd", "/etc/passwd"])?;
    scratch.run("mount", &["--bind", "group", "/etc/group"])?;
    Ok(())
}
