//! Reading a configuration from a file in any of the known formats.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Cib, puppet};
use crate::finding::Document;
use crate::xml::{self, Element};

const MAX_BYTES: usize = 128 << 20;

/// `-` is standard input. `nodes` are added to those that the file lists.
pub fn load(path: &Path, nodes: &[String]) -> Result<(Document, Cib)> {
    let name = if path == "-" { "standard input".into() } else { path.to_string_lossy().into_owned() };
    let read = || -> Result<String> {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut source = std::io::BufReader::new(source);
        // Pacemaker keeps the scheduler's inputs compressed.
        let is_compressed = std::io::BufRead::fill_buf(&mut source)?.starts_with(b"BZh");
        crate::text::read_all(
            if is_compressed {
                Box::new(bzip2::read::MultiBzDecoder::new(source)) as Box<dyn Read>
            } else {
                Box::new(source)
            },
            MAX_BYTES,
        )
    };
    let document = Document::new(name.clone(), read().with_context(|| format!("cannot read {name}"))?, false);
    let text = &document.text;
    // `puppet catalog compile` puts its notices before the JSON.
    let json = text
        .split_inclusive('\n')
        .take_while(|line| !line.trim_start().starts_with(['{', '<']))
        .map(str::len)
        .sum::<usize>();
    ensure!(json < text.len(), "{name} is neither a CIB in XML nor a Puppet catalog in JSON");
    let parsed = if text[json..].trim_start().starts_with('{') {
        puppet::convert(text, json)
    } else {
        xml::parse(text).map(|root| (root, Vec::new()))
    };
    let (mut root, unread) = parsed.map_err(|flaw| document.error(&flaw))?;
    let listed = Element::new("nodes", &(0..0))
        .holding(nodes.iter().map(|name| Element::new("node", &(0..0)).with("uname", name)));
    match root.children.iter_mut().find(|child| child.name == "configuration") {
        Some(configuration) => configuration.children.push(listed),
        None => root.children.push(listed),
    }
    let mut cib = Cib::read(&root).map_err(|flaw| document.error(&flaw))?;
    cib.unevaluated.extend(unread);
    Ok((Document::new(name, cib.secrets().blank(text), false), cib))
}
