//! pcs commands, such as `pcs resource config --output-format=cmd` prints.

use anyhow::{Context, Result, anyhow};
use ocfkit_source::document::{Document, Flaw};
use ocfkit_source::xml;

use super::origins::Origins;
use super::statements::Statement;
use super::workbench::{CIB_FILE, Converted, Workbench};

/// pcs takes about a second for each.
const MAX_COMMANDS: usize = 200;

/// The commands that only edit a CIB, and for which pcs takes `--force` in order to accept a mistake.
const FORCED: [&str; 4] = [
    "resource create",
    "stonith create",
    "stonith level add",
    "property set",
];
/// The other commands that only edit a CIB.
const UNFORCED: [&str; 22] = [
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
const OPTIONS: [&str; 8] = [
    "--",
    "--force",
    "--no-default-ops",
    "--disabled",
    "--group",
    "--before",
    "--after",
    "--future",
];

/// Whether it is the report for people that `pcs config` prints, or a part of that.
pub fn is_report(text: &str) -> bool {
    let headings = [
        "Cluster Name:",
        "Resource:",
        "Location Constraints:",
        "Ordering Constraints:",
        "Colocation Constraints:",
    ];
    text.lines().any(|line| {
        headings
            .iter()
            .any(|heading| line.trim_start().starts_with(heading))
    })
}

pub fn recognises(statement: &Statement) -> bool {
    statement.first_word() == Some("pcs")
}

fn is_one_of(arguments: &[String], commands: &[&str]) -> bool {
    let begins_with = |command: &&str| {
        let words: Vec<&str> = command.split(' ').collect();
        arguments
            .get(..words.len())
            .is_some_and(|given| given == words)
    };
    commands.iter().any(begins_with)
}

/// The arguments with which pcs applies the command to the scratch file, and to nothing else.
fn arguments(statement: &Statement) -> Result<Vec<String>, Flaw> {
    let given = match &statement.command()?[..] {
        [pcs, option, _file, rest @ ..] if pcs == "pcs" && option == "-f" => rest.to_vec(),
        [pcs, rest @ ..] if pcs == "pcs" => rest.to_vec(),
        _ => return Err(statement.flaw("this is no pcs command")),
    };
    let is_forced = is_one_of(&given, &FORCED);
    if !is_forced && !is_one_of(&given, &UNFORCED) {
        return Err(
            statement.flaw("ocfkit converts only the pcs commands that add to a configuration")
        );
    }
    let is_option = |word: &&String| word.starts_with('-') && ocfkit_cib::score(word).is_none();
    if let Some(option) = given
        .iter()
        .filter(is_option)
        .find(|word| !OPTIONS.contains(&word.as_str()))
    {
        return Err(statement.flaw(format!(
            "ocfkit does not pass the option {option:?} on to pcs"
        )));
    }
    // pcs asks an agent for its metadata, and such a name would make any program an agent.
    if given
        .iter()
        .any(|word| word.contains("..") && !word.contains('='))
    {
        return Err(
            statement.flaw("a name in this command is a path that leads out of its directory")
        );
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
        return Err(document.error(&excess.flaw(format!(
            "ocfkit converts at most {MAX_COMMANDS} pcs commands"
        ))));
    }
    let commands: Result<Vec<Vec<String>>, Flaw> = statements.iter().map(arguments).collect();
    let commands = commands.map_err(|flaw| document.error(&flaw))?;

    let mut workbench = Workbench::open("pcs").with_context(|| document.file.clone())?;
    let mut origins = Origins::default();
    for (statement, command) in statements.iter().zip(&commands) {
        let arguments: Vec<&str> = command.iter().map(String::as_str).collect();
        workbench
            .run("pcs", &arguments)
            .map_err(|error| document.error(&statement.flaw(format!("{error:#}"))))?;
        // pcs makes up many ids, so those that are new are this command's.
        let cib = xml::parse(&workbench.cib()?)
            .map_err(|flaw| anyhow!("pcs made no CIB: {}", flaw.message))?;
        origins.record_all(&cib, &statement.span);
    }
    Ok(Converted {
        cib: workbench.cib()?,
        origins,
        is_whole: false,
    })
}
