//! Recognises the language of pasted text, and has its tool convert it.

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use ocfkit_cib::source::{EXPORT_COMMANDS, LoadedCib};
use ocfkit_source::document::{Document, TextOrigin};
use ocfkit_source::xml;

use super::scratch_cib::Converted;
use super::statements::{self, Statement};
use super::{crm, pcs};

const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
enum Tool {
    Pcs,
    Crmsh,
}

impl Tool {
    fn detect(statements: &[Statement]) -> Option<Self> {
        if statements.iter().any(pcs::recognises) {
            Some(Self::Pcs)
        } else if statements.iter().any(crm::recognises) {
            Some(Self::Crmsh)
        } else {
            None
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Pcs => "pcs",
            Self::Crmsh => "crmsh",
        }
    }

    /// The command with which the tool prints a cluster's CIB.
    fn export_command(self) -> &'static str {
        match self {
            Self::Pcs => "pcs cluster cib",
            Self::Crmsh => "crm configure show xml",
        }
    }

    fn convert(self, document: &Document, statements: &[Statement]) -> Result<Converted> {
        let converted = match self {
            Self::Pcs => pcs::convert(document, statements),
            Self::Crmsh => crm::convert(document, statements),
        };
        converted.map_err(|error| self.explain_failure(&error, statements))
    }

    fn explain_failure(self, error: &Error, statements: &[Statement]) -> Error {
        // The tools quote the statements that they refuse.
        let reason = statements::blank_secrets(&format!("{error:#}"));
        let reason = statements::secrets(statements).mask(&reason);
        let export = self.export_command();
        anyhow!(
            "{reason}\nTo verify the configuration without converting it, export the XML with `{export}`."
        )
    }
}

/// Converts text that is neither XML nor JSON. `extra_nodes` are added to those that it lists.
pub fn convert(document: &Document, extra_nodes: &[String]) -> Result<LoadedCib> {
    let file = &document.file;
    ensure!(
        !pcs::is_report(&document.text),
        "{file} is what `pcs config` prints, which not even pcs can read back; export the XML with `pcs cluster cib`"
    );
    ensure!(
        document.text.len() <= MAX_BYTES,
        "{file} is no XML, and other text may have only 1 MiB; export the XML with {EXPORT_COMMANDS}"
    );
    let statements = statements::split(&document.text);
    let Some(tool) = Tool::detect(&statements) else {
        bail!(
            "{file} is neither a CIB in XML nor a Puppet catalog in JSON, nor in the language of crmsh or pcs; \
             export the XML with {EXPORT_COMMANDS}"
        );
    };
    let converted = tool.convert(document, &statements)?;
    let mut root = xml::parse(&converted.xml)
        .map_err(|flaw| anyhow!(flaw.message))
        .with_context(|| format!("{} made no CIB of {file}", tool.name()))?;
    let blanked_text = statements::blank_secrets(&document.text);
    let blanked = Document::new(file.clone(), blanked_text, TextOrigin::FileContent);
    converted.origins.relocate(&mut root, &blanked.text);

    let mut source = LoadedCib::from_xml(&blanked, root, extra_nodes)?;
    source.is_whole = converted.is_whole;
    source.conversion_note = Some(format!(
        "{} converted it to a CIB; `{}` gives the cluster's own",
        tool.name(),
        tool.export_command()
    ));
    // The schema is that of the scratch file, and says nothing about the cluster.
    source.schema = None;
    Ok(source)
}
