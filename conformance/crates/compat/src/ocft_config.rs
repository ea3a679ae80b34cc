//! ocft's configuration files.
//!
//! They name no encoding, and their bytes must reach bash unchanged. So each character of their text stands for one byte.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, mem};
use ocfkit_source::files;
use ocfkit_source::text::suggestion;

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

#[derive(Clone)]
pub enum Statement {
    Env(String),
    Unenv(String),
    Bash(String),
    BashAtExit(String),
    /// The action, and the name of the variable that holds the expected code.
    AgentRun(String, Option<String>),
    /// Any statement for another host, with its line.
    Remote(String, usize),
}

pub struct Case {
    pub title: String,
    pub statements: Vec<Statement>,
}

#[derive(Default)]
pub struct Config {
    pub agent: String,
    pub agent_root: Option<String>,
    pub packages: Vec<String>,
    pub hang_timeout: Option<u32>,
    pub variables: String,
    pub setup: String,
    pub cleanup: String,
    pub cases: Vec<Case>,
}

#[derive(Default)]
struct Parser {
    config: Config,
    section: &'static str,
    block: String,
    /// Lines with their numbers. A block is text, which can also stand in the set-up.
    blocks: HashMap<String, Vec<(String, usize)>>,
    total: usize,
}

/// Bytes, as the text of a configuration.
pub fn raw(bytes: impl AsRef<std::ffi::OsStr>) -> String {
    mem::decode_latin1(bytes.as_ref().as_encoded_bytes()).into()
}

/// Such text, for people to read.
pub fn shown(text: &str) -> String {
    ocfkit_source::text::printable(&String::from_utf8_lossy(&mem::encode_latin1_lossy(text)))
}

pub fn read(path: &Path) -> Result<Config> {
    let mut parser = Parser::default();
    parser.config.agent = raw(path.file_name().unwrap_or_default());
    let bytes = files::read(path, MAX_BYTES)?;
    let text = Encoding::for_bom(&bytes).map_or(mem::decode_latin1(&bytes), |(marked, _)| {
        raw(&*marked.decode(&bytes).0).into()
    });
    let lines = (1..).zip(
        text.lines()
            .flat_map(|line| line.split('\r'))
            .map(str::trim_ascii),
    );
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let place = |error| {
            anyhow::anyhow!(
                "{}:{number}: {}",
                path.display(),
                shown(&format!("{error:#}"))
            )
        };
        parser.line(line, number).map_err(place)?;
    }
    Ok(parser.config)
}

/// Splits at blanks. Double quotes group, and `#` starts a comment.
fn words(text: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut quoted = false;
    for c in text.chars() {
        match c {
            '"' => (quoted, word) = (!quoted, word.or(Some(String::new()))),
            '#' if !quoted => break,
            ' ' | '\t' if !quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    ensure!(!quoted, "a double quote is not closed");
    Ok(words.into_iter().chain(word).collect())
}

impl Parser {
    fn line(&mut self, line: &str, number: usize) -> Result<()> {
        let (keyword, rest) = line
            .split_once([' ', '\t'])
            .map_or((line, ""), |(keyword, rest)| {
                (keyword, rest.trim_ascii_start())
            });
        let first = || {
            words(rest)?
                .into_iter()
                .next()
                .with_context(|| format!("{keyword} needs an argument"))
        };
        if let Some(section) = SECTIONS.into_iter().find(|section| *section == keyword) {
            self.section = section;
            match section {
                "CASE" => self.config.cases.push(Case {
                    title: words(rest)?.join(" "),
                    statements: Vec::new(),
                }),
                "CASE-BLOCK" => {
                    self.block = first()?;
                    self.blocks.entry(self.block.clone()).or_default();
                }
                _ => {}
            }
            return Ok(());
        }
        if keyword == "Include" {
            let name = first()?;
            let hint = || suggestion(&name, self.blocks.keys().map(String::as_str));
            let missing = || format!("no CASE-BLOCK {name} comes before this line{}", hint());
            let lines = self.blocks.get(&name).cloned().with_context(missing)?;
            return lines.iter().try_for_each(|(line, number)| {
                self.line(line, *number)
                    .with_context(|| format!("from line {number}"))
            });
        }
        self.total += 1;
        ensure!(
            self.total <= MAX_STATEMENTS,
            "the file expands to more than {MAX_STATEMENTS} statements"
        );
        let config = &mut self.config;
        match (self.section, keyword) {
            ("VARIABLE", _) => config.variables.extend(["declare ", line, "\n"]),
            ("SETUP-AGENT", _) => config.setup.extend([line, "\n"]),
            ("CLEANUP-AGENT", _) => config.cleanup.extend([line, "\n"]),
            ("CONFIG", "Agent") => config.agent = first()?,
            ("CONFIG", "AgentRoot") => config.agent_root = Some(first()?),
            ("CONFIG", "InstallPackage") => config.packages.extend(words(rest)?),
            ("CONFIG", "HangTimeout") => {
                let seconds = first()?.parse().ok().filter(|time| *time > 0);
                config.hang_timeout =
                    Some(seconds.context("HangTimeout is a number of seconds above 0")?);
            }
            ("CONFIG", _) => {
                bail!(
                    "{keyword} is no setting{}",
                    suggestion(keyword, SETTINGS.into_iter().chain(SECTIONS))
                )
            }
            ("", _) => bail!(
                "{keyword} stands outside any section{}",
                suggestion(keyword, SECTIONS)
            ),
            ("CASE-BLOCK", _) => self
                .blocks
                .entry(self.block.clone())
                .or_default()
                .push((line.into(), number)),
            _ if let Some(case) = config.cases.last_mut() => {
                case.statements.push(statement(keyword, rest, number)?)
            }
            _ => {}
        }
        Ok(())
    }
}

fn statement(keyword: &str, rest: &str, number: usize) -> Result<Statement> {
    Ok(
        match keyword
            .split_once('@')
            .map_or((keyword, None), |(keyword, host)| (keyword, Some(host)))
        {
            (keyword, _) if !STATEMENTS.contains(&keyword) => {
                bail!(
                    "{keyword} is no statement{}",
                    suggestion(keyword, STATEMENTS.into_iter().chain(SECTIONS))
                )
            }
            _ if rest.is_empty() => bail!("{keyword} needs an argument"),
            (_, Some(host)) => Statement::Remote(host.into(), number),
            ("Env", _) => Statement::Env(rest.into()),
            ("Unenv", _) => Statement::Unenv(rest.into()),
            ("Bash", _) => Statement::Bash(rest.into()),
            ("BashAtExit", _) => Statement::BashAtExit(rest.into()),
            _ => {
                let mut words = words(rest)?.into_iter();
                Statement::AgentRun(
                    words.next().context("AgentRun needs an action")?,
                    words.next(),
                )
            }
        },
    )
}
