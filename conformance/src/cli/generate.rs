//! `ocfkit generate`: files that packages ship.

use std::path::PathBuf;

use anyhow::Result;
use clap_mangen::roff::{Roff, bold, roman};
use ocfkit_driver::MetadataCall;
use ocfkit_findings::Report;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_source::files;
use ocfkit_source::xml::Element;

use super::terminal::print;

/// Write man pages, shell completions or the JSON report's schema
#[derive(clap::Subcommand)]
pub enum Generate {
    /// Write ocfkit's man pages into a directory
    Man { dir: PathBuf },
    /// Print an agent's man page, from its metadata in an XML file
    AgentMan { provider: String, file: PathBuf },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the schema of the JSON report
    Schema,
}

impl Generate {
    pub fn run(self, mut ocfkit: clap::Command) -> Result<u8> {
        match self {
            Self::Man { dir } => {
                let drafts = tempfile::tempdir()?;
                std::fs::create_dir_all(&dir)
                    .and_then(|()| clap_mangen::generate_to(ocfkit, &drafts))?;
                for name in files::names_in(drafts.path()) {
                    files::write(&dir.join(&name), std::fs::read(drafts.path().join(name))?)?;
                }
            }
            Self::AgentMan { provider, file } => {
                let description = MetadataCall::of_file(&file)?;
                print(&agent_page(
                    &provider,
                    description
                        .metadata
                        .as_ref()
                        .map_err(|flaw| description.document.error(flaw))?,
                ))?;
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut ocfkit, "ocfkit", &mut script);
                print(&String::from_utf8_lossy(&script))?;
            }
            Self::Schema => {
                print(&(serde_json::to_string_pretty(&schemars::schema_for!(Report))? + "\n"))?
            }
        }
        Ok(0)
    }
}

fn agent_page(provider: &str, metadata: &Metadata) -> String {
    let name = format!(
        "ocf_{provider}_{}",
        metadata.root.get("name").unwrap_or_default()
    );
    let text = |element: &Element, child: &str| {
        element
            .child(child)
            .map(|found| found.text.trim().to_owned())
            .unwrap_or_default()
    };
    let mut page = Roff::new();
    page.control("TH", [&*name.to_uppercase(), "7"])
        .control("SH", ["NAME"])
        .text([roman(format!(
            "{name} - {}",
            text(&metadata.root, "shortdesc")
        ))]);
    page.control("SH", ["DESCRIPTION"])
        .text([roman(text(&metadata.root, "longdesc"))])
        .control("SH", ["PARAMETERS"]);
    for parameter in &metadata.parameters {
        let flags = [
            (parameter.required, "required"),
            (parameter.is_unique(), "unique"),
            (parameter.is_reloadable(), "reloadable"),
            (parameter.is_deprecated(), "deprecated"),
        ];
        let mut facts = vec![if parameter.options.is_empty() {
            parameter.kind.clone()
        } else {
            parameter.options.join("|")
        }];
        facts.extend(
            flags
                .iter()
                .filter(|(is_set, _)| *is_set)
                .map(|(_, word)| (*word).into()),
        );
        facts.extend(
            parameter
                .default
                .iter()
                .map(|default| format!("default {default}")),
        );
        page.control("TP", [])
            .text([
                bold(&parameter.name),
                roman(format!(" ({})", facts.join(", "))),
            ])
            .text([roman(text(&parameter.element, "longdesc"))]);
    }
    page.control("SH", ["ACTIONS"]);
    for action in &metadata.actions {
        let attributes = action
            .element
            .attributes
            .iter()
            .filter(|it| it.name != "name");
        let advice: Vec<String> = attributes
            .map(|it| format!("{} {}", it.name, it.value))
            .collect();
        page.control("TP", [])
            .text([bold(action.name.name())])
            .text([roman(advice.join(", "))]);
    }
    page.render()
}
