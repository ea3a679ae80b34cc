//! Configurations in the languages of crmsh and pcs, as people paste them. Those tools convert them to a CIB.
//!
//! The text is untrusted. It is split into words here and never run as a script, and only statements that configure
//! are accepted. The tool works on a scratch file in a sandbox, from which no cluster can be reached.

mod crm;
mod origins;
mod pcs;
mod statements;
mod workbench;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ocfkit_cib::source::{EXPORTS, Source};
use ocfkit_source::document::Document;
use ocfkit_source::xml;

const MAX_BYTES: usize = 1 << 20;

/// Converts text that is neither XML nor JSON. `nodes` are added to those that it lists.
pub fn convert(document: &Document, nodes: &[String]) -> Result<Source> {
    let file = &document.file;
    if pcs::is_report(&document.text) {
        bail!(
            "{file} is what `pcs config` prints, which not even pcs can read back; export the XML with `pcs cluster cib`"
        );
    }
    ensure!(
        document.text.len() <= MAX_BYTES,
        "{file} is no XML, and other text may have only 1 MiB; export the XML with {EXPORTS}"
    );

    let statements = statements::split(&document.text);
    let (tool, export, converted) = if statements.iter().any(pcs::recognises) {
        (
            "pcs",
            "pcs cluster cib",
            pcs::convert(document, &statements),
        )
    } else if statements.iter().any(crm::recognises) {
        (
            "crmsh",
            "crm configure show xml",
            crm::convert(document, &statements),
        )
    } else {
        bail!(
            "{file} is neither a CIB in XML nor a Puppet catalog in JSON, nor in the language of crmsh or pcs; \
             export the XML with {EXPORTS}"
        );
    };
    let converted = converted.map_err(|error| {
        // The tools quote the statements that they refuse.
        let reason = statements::blank_secrets(&format!("{error:#}"));
        let reason = statements::secrets(&statements).mask(&reason);
        anyhow!("{reason}\nTo verify the configuration without converting it, export the XML with `{export}`.")
    })?;

    let mut root = xml::parse(&converted.cib)
        .map_err(|flaw| anyhow!(flaw.message))
        .with_context(|| format!("{tool} made no CIB of {file}"))?;
    let masked = Document::new(
        file.clone(),
        statements::blank_secrets(&document.text),
        false,
    );
    converted.origins.relocate(&mut root, &masked.text);
    let source = Source::from_xml(&masked, root, nodes)?;
    let conversion = Some(format!(
        "{tool} converted it to a CIB; `{export}` gives the cluster's own"
    ));
    // The schema is that of the scratch file, and says nothing about the cluster.
    Ok(Source {
        is_whole: converted.is_whole,
        conversion,
        schema: None,
        ..source
    })
}
