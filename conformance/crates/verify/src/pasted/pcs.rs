//! pcs commands, such as `pcs resource config --output-format=cmd` prints.

use anyhow::{Context, Result, anyhow};
use ocfkit_source::document::{Document, Flaw};
use ocfkit_source::xml;

use super::origins::Origins;
use super::scratch_cib::{CIB_FILE, Converted, ScratchCib};
use super::statements::Statement;

/// pcs takes about a second for each.
const MAX_COMMANDS: usize = 200;

/// The commands that only edit a CIB, and for which pcs takes `--force` in order to accept a
/// mistake.
const FORCED_COMMANDS: [&str; 4] = [
    "resource create",
    "stonith create",
    "stonith level add",
    "property set",
];
/// The other commands that only edit a CIB.
const UNFORCED_COMMANDS: [&str; 22] = [
    "resource clone",
    "resource promotable",
    "resource group add",
    "resource bundle create",
    "resource bundle update",
    "resource update",
    "resource meta",
    "resource utilization",
    "resource enable",
    "resource disable",
    "resource defaults",
    "resource op add",
    "resource op defaults",
    "stonith update",
    "stonith meta",
    "constraint location",
    "constraint colocation",
    "constraint order",
    "constraint ticket",
    "tag create",
    "node attribute",
    "node utilization",
];
/// Other options could reach a live cluster or another file.
const ALLOWED_OPTIONS: [&str; 8] = [
    "--",
    "--force",
    "--no-default-ops",
    "--disabled",
    "--group",
    "--before",
    "--after",
    "--future",
];

/// The headings of what `pcs config` prints.
const REPORT_HEADINGS: [&str; 5] = [
    "Cluster Name:",
    "Resource:",
    "Location Constraints:",
    "Ordering Constraints:",
    "Colocation Constraints:",
];

/// Whether it is the report for people that `pcs config` prints, or a part of that.
pub fn is_report(text: &str) -> bool {
    let is_heading = |line: &str| {
        REPORT_HEADINGS
            .iter()
            .any(|heading| line.starts_with(heading))
    };
    text.lines().map(str::trim_start).any(is_heading)
}

pub fn recognises(statement: &Statement) -> bool {
    statement.first_word() == Some("pcs")
}

fn is_one_of(arguments: &[String], commands: &[&str]) -> bool {
    commands.iter().any(|command| {
        let words: Vec<&str> = command.split(' ').collect();
        arguments
            .get(..words.len())
            .is_some_and(|given| given == words)
    })
}

/// A negative score is no option.
fn is_refused_option(word: &str) -> bool {
    word.starts_with('-')
        && ocfkit_cib::parse_score(word).is_none()
        && !ALLOWED_OPTIONS.contains(&word)
}

/// pcs asks an agent for its metadata, and such a name would make any program an agent.
fn is_escaping_path(word: &str) -> bool {
    word.contains("..") && !word.contains('=')
}

/// The arguments with which pcs applies the command to the scratch file, and to nothing else.
fn safe_arguments(statement: &Statement) -> Result<Vec<String>, Flaw> {
    let given = match &statement.command()?[..] {
        [pcs, option, _file, rest @ ..] if pcs == "pcs" && option == "-f" => rest.to_vec(),
        [pcs, rest @ ..] if pcs == "pcs" => rest.to_vec(),
        _ => return Err(statement.flaw("this is no pcs command")),
    };
    let is_forced = is_one_of(&given, &FORCED_COMMANDS);
    if !is_forced && !is_one_of(&given, &UNFORCED_COMMANDS) {
        let message = "ocfkit converts only the pcs commands that add to a configuration";
        return Err(statement.flaw(message));
    }
    if let Some(option) = given.iter().find(|word| is_refused_option(word)) {
        let message = format!("ocfkit does not pass the option {option:?} on to pcs");
        return Err(statement.flaw(message));
    }
    if given.iter().any(|word| is_escaping_path(word)) {
        let message = "a name in this command is a path that leads out of its directory";
        return Err(statement.flaw(message));
    }
    let mut arguments = vec!["-f".to_owned(), CIB_FILE.to_owned()];
    if is_forced && !given.iter().any(|word| word == "--force") {
        arguments.push("--force".into());
    }
    arguments.extend(given);
    Ok(arguments)
}

pub fn convert(document: &Document, statements: &[Statement]) -> Result<Converted> {
    if let Some(excess) = statements.get(MAX_COMMANDS) {
        let message = format!("ocfkit converts at most {MAX_COMMANDS} pcs commands");
        return Err(document.error(&excess.flaw(message)));
    }
    let commands: Result<Vec<Vec<String>>, Flaw> = statements.iter().map(safe_arguments).collect();
    let commands = commands.map_err(|flaw| document.error(&flaw))?;

    let mut scratch = ScratchCib::open("pcs").with_context(|| document.file.clone())?;
    let mut origins = Origins::default();
    for (statement, command) in statements.iter().zip(&commands) {
        let arguments: Vec<&str> = command.iter().map(String::as_str).collect();
        if let Err(error) = scratch.run("pcs", &arguments) {
            return Err(document.error(&statement.flaw(format!("{error:#}"))));
        }
        // pcs makes up many ids, so those that are new are this command's.
        let cib = xml::parse(&scratch.read_xml()?)
            .map_err(|flaw| anyhow!("pcs made no CIB: {}", flaw.message))?;
        origins.record_all(&cib, &statement.span);
    }
    Ok(Converted {
        xml: scratch.read_xml()?,
        origins,
        is_whole: false,
    })
}
