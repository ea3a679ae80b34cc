//! `ocfkit generate`: files that packages ship.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap_mangen::roff::{Roff, bold, roman};
use ocfkit_driver::MetadataCall;
use ocfkit_findings::Report;
use ocfkit_ocf::metadata::{Metadata, Parameter};
use ocfkit_source::files;
use ocfkit_source::xml::Element;

use super::terminal::print;

/// Write man pages, shell completions or the JSON report's schema
#[derive(clap::Subcommand)]
pub enum GenerateCommand {
    /// Write ocfkit's man pages into a directory
    Man { dir: PathBuf },
    /// Print an agent's man page, from its metadata in an XML file
    AgentMan { provider: String, file: PathBuf },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the schema of the JSON report
    Schema,
}

impl GenerateCommand {
    pub fn run(self, mut ocfkit: clap::Command) -> Result<u8> {
        match self {
            Self::Man { dir } => write_man_pages(ocfkit, &dir)?,
            Self::AgentMan { provider, file } => {
                let call = MetadataCall::read_file(&file)?;
                let metadata = call
                    .metadata
                    .as_ref()
                    .map_err(|flaw| call.document.error(flaw))?;
                print(&agent_man_page(&provider, metadata))?;
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut ocfkit, "ocfkit", &mut script);
                print(&String::from_utf8_lossy(&script))?;
            }
            Self::Schema => {
                let schema = serde_json::to_string_pretty(&schemars::schema_for!(Report))?;
                print(&(schema + "\n"))?;
            }
        }
        Ok(0)
    }
}

/// The pages go through a temporary directory, so that each replaces an older one whole.
fn write_man_pages(ocfkit: clap::Command, dir: &Path) -> Result<()> {
    let drafts = tempfile::tempdir()?;
    std::fs::create_dir_all(dir)?;
    clap_mangen::generate_to(ocfkit, &drafts)?;
    for name in files::list_dir(drafts.path()) {
        let page = std::fs::read(drafts.path().join(&name))?;
        files::write(&dir.join(name), page)?;
    }
    Ok(())
}

fn agent_man_page(provider: &str, metadata: &Metadata) -> String {
    let agent = metadata.root.get("name").unwrap_or_default();
    let name = format!("ocf_{provider}_{agent}");
    let summary = child_text(&metadata.root, "shortdesc");
    let mut page = Roff::new();
    page.control("TH", [&*name.to_uppercase(), "7"]);
    page.control("SH", ["NAME"]);
    page.text([roman(format!("{name} - {summary}"))]);
    page.control("SH", ["DESCRIPTION"]);
    page.text([roman(child_text(&metadata.root, "longdesc"))]);
    page.control("SH", ["PARAMETERS"]);
    for parameter in &metadata.parameters {
        let properties = format!(" ({})", describe_properties(parameter));
        page.control("TP", []);
        page.text([bold(&parameter.name), roman(properties)]);
        page.text([roman(child_text(&parameter.element, "longdesc"))]);
    }
    page.control("SH", ["ACTIONS"]);
    for action in &metadata.actions {
        let attributes = action.element.attributes.iter();
        let advice: Vec<String> = attributes
            .filter(|attribute| attribute.name != "name")
            .map(|attribute| format!("{} {}", attribute.name, attribute.value))
            .collect();
        page.control("TP", []);
        page.text([bold(action.name.name())]);
        page.text([roman(advice.join(", "))]);
    }
    page.render()
}

fn child_text<'a>(element: &'a Element, name: &str) -> &'a str {
    element.child(name).map_or("", |child| child.text.trim())
}

/// As in "integer, required, default 5".
fn describe_properties(parameter: &Parameter) -> String {
    let mut words = Vec::new();
    if parameter.options.is_empty() {
        words.push(parameter.value_type.to_string());
    } else {
        words.push(parameter.options.join("|"));
    }
    let flags = [
        (parameter.required, "required"),
        (parameter.is_unique(), "unique"),
        (parameter.is_reloadable(), "reloadable"),
        (parameter.is_deprecated(), "deprecated"),
    ];
    for (is_set, word) in flags {
        if is_set {
            words.push(word.into());
        }
    }
    if let Some(default) = &parameter.default {
        words.push(format!("default {default}"));
    }
    words.join(", ")
}
