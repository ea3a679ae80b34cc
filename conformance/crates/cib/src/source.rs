//! Reading a configuration from a file in any of the known formats.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use ocfkit_source::document::{Document, Flaw, TextOrigin};
use ocfkit_source::files;
use ocfkit_source::xml::{self, Element};

use crate::model::node::ID_ATTRIBUTE;
use crate::{Cib, puppet, unknown_elements};

const MAX_BYTES: usize = 128 << 20;
/// The commands that print a CIB, for error messages.
pub const EXPORT_COMMANDS: &str =
    "`cibadmin --query`, `pcs cluster cib` or `crm configure show xml`";

/// A configuration in each of its forms: the text, the elements and the model.
pub struct LoadedCib {
    /// With its secrets blanked.
    pub document: Document,
    pub configuration: Element,
    pub status: Option<Element>,
    /// What `validate-with` says.
    pub schema: Option<String>,
    pub cib: Cib,
    /// Whether it is all of a cluster's configuration, so that what it lacks does not exist.
    pub is_whole: bool,
    /// How it became a CIB, if another program had to convert it.
    pub conversion_note: Option<String>,
}

pub enum Format {
    Xml,
    PuppetCatalog { json_start: usize },
    Other,
}

impl Format {
    pub fn detect(text: &str) -> Self {
        if text.trim_start().starts_with('<') {
            return Self::Xml;
        }
        // `puppet catalog compile` puts its notices before the JSON.
        let notices = text
            .split_inclusive('\n')
            .take_while(|line| !line.trim_start().starts_with('{'));
        let json_start = notices.map(str::len).sum();
        if json_start < text.len() {
            Self::PuppetCatalog { json_start }
        } else {
            Self::Other
        }
    }
}

/// Reads everything, and decompresses it if it is bzip2 or gzip.
fn read_decompressed(input: impl Read) -> Result<Vec<u8>> {
    let mut input = BufReader::new(input);
    match input.fill_buf()? {
        [b'B', b'Z', b'h', ..] => files::read_all(MultiBzDecoder::new(input), MAX_BYTES),
        [0x1f, 0x8b, ..] => files::read_all(MultiGzDecoder::new(input), MAX_BYTES),
        _ => files::read_all(input, MAX_BYTES),
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    read_decompressed(File::open(path)?)
}

/// The decompressed and decoded text of a file. `-` is standard input.
pub fn read_document(path: &Path) -> Result<Document> {
    let (name, bytes) = if path == Path::new("-") {
        ("standard input".into(), read_decompressed(std::io::stdin()))
    } else {
        (path.to_string_lossy(), read_file(path))
    };
    let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
    match xml::decode(name.into_owned(), &bytes) {
        (document, None) => Ok(document),
        (document, Some(garbled)) => Err(document.error(&garbled)),
    }
}

/// Reads a CIB or a catalog. `extra_nodes` are added to those that the file lists.
pub fn load(path: &Path, extra_nodes: &[String]) -> Result<LoadedCib> {
    LoadedCib::parse(&read_document(path)?, extra_nodes)
}

impl LoadedCib {
    pub fn parse(document: &Document, extra_nodes: &[String]) -> Result<Self> {
        let to_error = |flaw: Flaw| document.error(&flaw);
        match Format::detect(&document.text) {
            Format::Xml => {
                let root = xml::parse(&document.text).map_err(to_error)?;
                Self::from_xml(document, root, extra_nodes)
            }
            Format::PuppetCatalog { json_start } => {
                let converted = puppet::convert(&document.text, json_start).map_err(to_error)?;
                let mut source = Self::from_xml(document, converted.configuration, extra_nodes)?;
                source.cib.unread.extend(converted.unread);
                // A catalog is one node's share, and others may add to the cluster.
                source.is_whole = false;
                Ok(source)
            }
            Format::Other => bail!(
                "{} is neither a CIB in XML nor a Puppet catalog in JSON; export the XML with {EXPORT_COMMANDS}",
                document.file
            ),
        }
    }

    /// The spans of `root` point into `document`.
    pub fn from_xml(
        document: &Document,
        mut root: Element,
        extra_nodes: &[String],
    ) -> Result<Self> {
        let controller_id = root.get("dc-uuid").map(String::from);
        let schema = root.get("validate-with").map(String::from);
        let not_a_cib = root.flaw(format!(
            "<{}> is not a <cib> with a <configuration>; export one with {EXPORT_COMMANDS}",
            root.name
        ));
        let unknown = unknown_elements::find(&root);
        let status = take_child(&mut root, "status");
        let mut configuration =
            into_configuration(root).ok_or_else(|| document.error(&not_a_cib))?;
        let is_whole = configuration.child("crm_config").is_some();
        if !extra_nodes.is_empty() {
            configuration.children.push(nodes_section(extra_nodes));
        }

        let mut cib = Cib::read(&configuration);
        cib.unread.extend(unknown);
        cib.controller = cib
            .nodes
            .iter()
            .find(|node| node.attribute(ID_ATTRIBUTE) == controller_id.as_deref())
            .map(|node| node.name.clone());
        let blanked = cib.secrets().mask_keeping_offsets(&document.text);
        Ok(Self {
            document: Document::new(document.file.clone(), blanked, TextOrigin::FileContent),
            configuration,
            status,
            schema,
            cib,
            is_whole,
            conversion_note: None,
        })
    }
}

fn take_child(parent: &mut Element, tag: &str) -> Option<Element> {
    let position = parent.children.iter().position(|child| child.name == tag)?;
    Some(parent.children.remove(position))
}

fn nodes_section(names: &[String]) -> Element {
    let nodes = names
        .iter()
        .map(|name| Element::from_name("node").with_attribute("uname", name));
    Element::from_name("nodes").with_children(nodes)
}

/// The `<configuration>` in a whole CIB, or one made around a part.
fn into_configuration(mut root: Element) -> Option<Element> {
    let wrap = |tag: &str, child: Element| Element::from_name(tag).with_children([child]);
    match root.name.as_str() {
        "cib" => take_child(&mut root, "configuration"),
        "configuration" => Some(root),
        "resources" => Some(wrap("configuration", root)),
        "primitive" | "group" | "clone" | "master" | "bundle" => {
            Some(wrap("configuration", wrap("resources", root)))
        }
        _ => None,
    }
}
