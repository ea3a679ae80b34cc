//! Reads ocft's configuration files.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ocfkit_source::files;
use ocfkit_source::text::suggestion;

use super::config::{Case, Config, RemoteStatement, Statement};
use super::latin1;

const MAX_BYTES: usize = 4 << 20;
/// Blocks that include blocks can multiply.
const MAX_STATEMENTS: usize = 100_000;
const SECTIONS: [&str; 6] = [
    "CONFIG",
    "VARIABLE",
    "SETUP-AGENT",
    "CLEANUP-AGENT",
    "CASE-BLOCK",
    "CASE",
];
const SETTINGS: [&str; 4] = ["Agent", "AgentRoot", "InstallPackage", "HangTimeout"];
const STATEMENTS: [&str; 6] = ["Env", "Unenv", "Bash", "BashAtExit", "AgentRun", "Include"];

pub fn read(path: &Path) -> Result<Config> {
    let text = latin1::from_file_bytes(&files::read(path, MAX_BYTES)?);
    let mut parser = Parser::default();
    parser.config.agent = latin1::from_os_str(path.file_name().unwrap_or_default());
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (number, text) in (1..).zip(lines) {
        let text = text.trim_ascii();
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        if let Err(error) = parser.parse_line(Line { text, number }) {
            let reason = latin1::to_printable(&format!("{error:#}"));
            bail!("{}:{number}: {reason}", path.display());
        }
    }
    Ok(parser.config)
}

#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    number: usize,
}

impl<'a> Line<'a> {
    fn keyword(self) -> &'a str {
        self.text.split([' ', '\t']).next().unwrap_or_default()
    }

    /// What follows the keyword.
    fn rest(self) -> &'a str {
        self.text[self.keyword().len()..].trim_ascii_start()
    }

    /// Splits the rest at blanks. Double quotes group, and `#` starts a comment.
    fn arguments(self) -> Result<Vec<String>> {
        let mut words = Vec::new();
        let mut word: Option<String> = None;
        let mut is_quoted = false;
        for character in self.rest().chars() {
            match character {
                '"' => {
                    is_quoted = !is_quoted;
                    // Empty quotes are a word too.
                    word.get_or_insert_default();
                }
                '#' if !is_quoted => break,
                ' ' | '\t' if !is_quoted => words.extend(word.take()),
                _ => word.get_or_insert_default().push(character),
            }
        }
        ensure!(!is_quoted, "a double quote is not closed");
        words.extend(word);
        Ok(words)
    }

    fn first_argument(self) -> Result<String> {
        let first = self.arguments()?.into_iter().next();
        first.with_context(|| format!("{} needs an argument", self.keyword()))
    }
}

enum Section {
    Config,
    Variable,
    Setup,
    Cleanup,
    /// With the name of the block.
    CaseBlock(String),
    Case,
}

#[derive(Default)]
struct Parser<'a> {
    config: Config,
    section: Option<Section>,
    /// The lines of each CASE-BLOCK. They are not parsed yet, since the set-up can include them
    /// too.
    blocks: HashMap<String, Vec<Line<'a>>>,
    statement_count: usize,
}

impl<'a> Parser<'a> {
    fn parse_line(&mut self, line: Line<'a>) -> Result<()> {
        let section = match line.keyword() {
            "CONFIG" => Section::Config,
            "VARIABLE" => Section::Variable,
            "SETUP-AGENT" => Section::Setup,
            "CLEANUP-AGENT" => Section::Cleanup,
            "CASE-BLOCK" => {
                let name = line.first_argument()?;
                self.blocks.entry(name.clone()).or_default();
                Section::CaseBlock(name)
            }
            "CASE" => {
                self.config.cases.push(Case {
                    title: line.arguments()?.join(" "),
                    statements: Vec::new(),
                });
                Section::Case
            }
            "Include" => return self.include(&line.first_argument()?),
            _ => return self.add_to_section(line),
        };
        self.section = Some(section);
        Ok(())
    }

    fn include(&mut self, block: &str) -> Result<()> {
        let Some(lines) = self.blocks.get(block) else {
            let hint = suggestion(block, self.blocks.keys().map(String::as_str));
            bail!("no CASE-BLOCK {block} comes before this line{hint}");
        };
        for line in lines.clone() {
            self.parse_line(line)
                .with_context(|| format!("from line {}", line.number))?;
        }
        Ok(())
    }

    fn add_to_section(&mut self, line: Line<'a>) -> Result<()> {
        self.statement_count += 1;
        ensure!(
            self.statement_count <= MAX_STATEMENTS,
            "the file expands to more than {MAX_STATEMENTS} statements"
        );
        let Some(section) = &self.section else {
            let keyword = line.keyword();
            let hint = suggestion(keyword, SECTIONS);
            bail!("{keyword} stands outside any section{hint}");
        };
        let config = &mut self.config;
        match section {
            Section::Config => apply_setting(config, line)?,
            Section::Variable => config.variables += &format!("declare {}\n", line.text),
            Section::Setup => config.setup += &format!("{}\n", line.text),
            Section::Cleanup => config.cleanup += &format!("{}\n", line.text),
            Section::CaseBlock(name) => self.blocks.entry(name.clone()).or_default().push(line),
            Section::Case => {
                if let Some(case) = config.cases.last_mut() {
                    case.statements.push(parse_statement(line)?);
                }
            }
        }
        Ok(())
    }
}

fn apply_setting(config: &mut Config, line: Line) -> Result<()> {
    match line.keyword() {
        "Agent" => config.agent = line.first_argument()?,
        "AgentRoot" => config.agent_root = Some(line.first_argument()?),
        "InstallPackage" => config.packages.extend(line.arguments()?),
        "HangTimeout" => match line.first_argument()?.parse() {
            Ok(seconds) if seconds > 0 => config.hang_timeout = Some(seconds),
            _ => bail!("HangTimeout is a number of seconds above 0"),
        },
        unknown => {
            let hint = suggestion(unknown, SETTINGS.into_iter().chain(SECTIONS));
            bail!("{unknown} is no setting{hint}");
        }
    }
    Ok(())
}

/// A keyword may be followed by `@host`.
fn parse_statement(line: Line) -> Result<Statement> {
    let (keyword, host) = match line.keyword().split_once('@') {
        Some((keyword, host)) => (keyword, Some(host)),
        None => (line.keyword(), None),
    };
    if !STATEMENTS.contains(&keyword) {
        let hint = suggestion(keyword, STATEMENTS.into_iter().chain(SECTIONS));
        bail!("{keyword} is no statement{hint}");
    }
    let code = line.rest().to_owned();
    ensure!(!code.is_empty(), "{} needs an argument", line.keyword());
    if let Some(host) = host {
        return Ok(Statement::Remote(RemoteStatement {
            host: host.into(),
            line_number: line.number,
        }));
    }
    Ok(match keyword {
        "Env" => Statement::Env(code),
        "Unenv" => Statement::Unenv(code),
        "Bash" => Statement::Bash(code),
        "BashAtExit" => Statement::BashAtExit(code),
        // A local Include never gets here.
        _ => {
            let mut arguments = line.arguments()?.into_iter();
            Statement::AgentRun {
                action: arguments.next().context("AgentRun needs an action")?,
                expected: arguments.next(),
            }
        }
    })
}
