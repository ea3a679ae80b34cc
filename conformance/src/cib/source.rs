//! Reading a configuration from a file in any of the known formats.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Cib, puppet};
use crate::document::Document;
use crate::files;
use crate::xml::{self, Element};

const MAX_BYTES: usize = 128 << 20;
const EXPORTS: &str = "`cibadmin --query`, `pcs cluster cib` or `crm configure show xml`";

pub struct Source {
    /// With its secrets blanked.
    pub document: Document,
    pub configuration: Element,
    pub status: Option<Element>,
    /// What `validate-with` says.
    pub schema: Option<String>,
    pub cib: Cib,
}

fn unpack(source: impl Read) -> Result<Vec<u8>> {
    let mut source = BufReader::new(source);
    match source.fill_buf()? {
        [b'B', b'Z', b'h', ..] => files::read_all(bzip2::read::MultiBzDecoder::new(source), MAX_BYTES),
        [0x1f, 0x8b, ..] => files::read_all(flate2::read::MultiGzDecoder::new(source), MAX_BYTES),
        _ => files::read_all(source, MAX_BYTES),
    }
}

/// `-` is standard input. `nodes` are added to those that the file lists.
pub fn load(path: &Path, nodes: &[String]) -> Result<Source> {
    let (name, bytes) = match path == "-" {
        true => ("standard input".into(), unpack(std::io::stdin())),
        false => (path.to_string_lossy(), std::fs::File::open(path).map_err(Into::into).and_then(unpack)),
    };
    let (document, garbled) = xml::decode(name.to_string(), &bytes.with_context(|| format!("cannot read {name}"))?);
    let text = &document.text;
    // `puppet catalog compile` puts its notices before the JSON.
    let notices = text.split_inclusive('\n').take_while(|line| !line.trim_start().starts_with('{'));
    let parsed = match notices.map(str::len).sum::<usize>() {
        _ if let Some(flaw) = garbled => Err(flaw),
        _ if text.trim_start().starts_with('<') => xml::parse(text).map(|root| (root, Vec::new())),
        json if json < text.len() => puppet::convert(text, json),
        _ => bail!("{name} is neither a CIB in XML nor a Puppet catalog in JSON; export the XML with {EXPORTS}"),
    };
    let (mut root, unread) = parsed.map_err(|flaw| document.error(&flaw))?;
    let [controller, schema] = ["dc-uuid", "validate-with"].map(|name| root.get(name).map(String::from));
    let refusal =
        root.flaw(format!("<{}> is not a <cib> with a <configuration>; export one with {EXPORTS}", root.name));
    let status = root.children.extract_if(.., |child| child.name == "status").next();
    let configuration = match root.name.as_str() {
        "cib" => root.children.into_iter().find(|child| child.name == "configuration"),
        "configuration" => Some(root),
        "resources" => Some(Element::named("configuration").holding([root])),
        "primitive" | "group" | "clone" | "master" | "bundle" => {
            Some(Element::named("configuration").holding([Element::named("resources").holding([root])]))
        }
        _ => None,
    };
    let listed = Element::named("nodes").holding(nodes.iter().map(|name| Element::named("node").with("uname", name)));
    let configuration =
        configuration.ok_or_else(|| document.error(&refusal))?.holding((!nodes.is_empty()).then_some(listed));
    let mut cib = Cib::read(&configuration);
    cib.unevaluated.extend(unread);
    let is_controller = |node: &&super::Node| node.attributes.get("#id") == controller.as_ref();
    cib.controller = cib.nodes.iter().find(is_controller).map(|node| node.name.clone());
    let document = Document::new(name.into(), cib.secrets().blank(text), false);
    Ok(Source { document, configuration, status, schema, cib })
}
