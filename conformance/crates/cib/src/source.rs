//! Reading a configuration from a file in any of the known formats.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use ocfkit_source::document::{Document, Flaw};
use ocfkit_source::files;
use ocfkit_source::xml::{self, Element};

use crate::{Cib, puppet, unknown};

const MAX_BYTES: usize = 128 << 20;
pub const EXPORTS: &str = "`cibadmin --query`, `pcs cluster cib` or `crm configure show xml`";

pub struct Source {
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
    pub conversion: Option<String>,
}

pub enum Format {
    Xml,
    /// A Puppet catalog, whose JSON begins at this offset.
    Catalog(usize),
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
        let offset = notices.map(str::len).sum();
        if offset < text.len() {
            Self::Catalog(offset)
        } else {
            Self::Other
        }
    }
}

fn unpack(source: impl Read) -> Result<Vec<u8>> {
    let mut source = BufReader::new(source);
    match source.fill_buf()? {
        [b'B', b'Z', b'h', ..] => {
            files::read_all(bzip2::read::MultiBzDecoder::new(source), MAX_BYTES)
        }
        [0x1f, 0x8b, ..] => files::read_all(flate2::read::MultiGzDecoder::new(source), MAX_BYTES),
        _ => files::read_all(source, MAX_BYTES),
    }
}

/// The unpacked and decoded text of a file. `-` is standard input.
pub fn read(path: &Path) -> Result<Document> {
    let (name, bytes) = match path == "-" {
        true => ("standard input".into(), unpack(std::io::stdin())),
        false => (
            path.to_string_lossy(),
            std::fs::File::open(path)
                .map_err(Into::into)
                .and_then(unpack),
        ),
    };
    match xml::decode(
        name.to_string(),
        &bytes.with_context(|| format!("cannot read {name}"))?,
    ) {
        (document, None) => Ok(document),
        (document, Some(garbled)) => Err(document.error(&garbled)),
    }
}

/// Reads a CIB or a catalog. `nodes` are added to those that the file lists.
pub fn load(path: &Path, nodes: &[String]) -> Result<Source> {
    Source::parse(&read(path)?, nodes)
}

impl Source {
    pub fn parse(document: &Document, nodes: &[String]) -> Result<Self> {
        let located = |flaw: Flaw| document.error(&flaw);
        match Format::detect(&document.text) {
            Format::Xml => {
                let root = xml::parse(&document.text).map_err(located)?;
                Self::from_xml(document, root, nodes)
            }
            Format::Catalog(offset) => {
                let (configuration, unread) =
                    puppet::convert(&document.text, offset).map_err(located)?;
                let mut source = Self::from_xml(document, configuration, nodes)?;
                source.cib.unread.extend(unread);
                // A catalog is one node's share, and others may add to the cluster.
                source.is_whole = false;
                Ok(source)
            }
            Format::Other => bail!(
                "{} is neither a CIB in XML nor a Puppet catalog in JSON; export the XML with {EXPORTS}",
                document.file
            ),
        }
    }

    /// The spans of `root` point into `document`.
    pub fn from_xml(document: &Document, mut root: Element, nodes: &[String]) -> Result<Self> {
        let [controller, schema] =
            ["dc-uuid", "validate-with"].map(|name| root.get(name).map(String::from));
        let refusal = root.flaw(format!(
            "<{}> is not a <cib> with a <configuration>; export one with {EXPORTS}",
            root.name
        ));
        let unknown = unknown::elements(&root);
        let status = root
            .children
            .extract_if(.., |child| child.name == "status")
            .next();
        let configuration = into_configuration(root).ok_or_else(|| document.error(&refusal))?;
        let is_whole = configuration.child("crm_config").is_some();
        let listed = Element::named("nodes").holding(
            nodes
                .iter()
                .map(|name| Element::named("node").with("uname", name)),
        );
        let configuration = configuration.holding((!nodes.is_empty()).then_some(listed));

        let mut cib = Cib::read(&configuration);
        cib.unread.extend(unknown);
        let is_controller = |node: &&super::Node| node.attributes.get("#id") == controller.as_ref();
        cib.controller = cib
            .nodes
            .iter()
            .find(is_controller)
            .map(|node| node.name.clone());
        let document = Document::new(
            document.file.clone(),
            cib.secrets().blank(&document.text),
            false,
        );
        Ok(Self {
            document,
            configuration,
            status,
            schema,
            cib,
            is_whole,
            conversion: None,
        })
    }
}

/// The `<configuration>` in a whole CIB, or one made around a part.
fn into_configuration(root: Element) -> Option<Element> {
    match root.name.as_str() {
        "cib" => root
            .children
            .into_iter()
            .find(|child| child.name == "configuration"),
        "configuration" => Some(root),
        "resources" => Some(Element::named("configuration").holding([root])),
        "primitive" | "group" | "clone" | "master" | "bundle" => Some(
            Element::named("configuration").holding([Element::named("resources").holding([root])]),
        ),
        _ => None,
    }
}
