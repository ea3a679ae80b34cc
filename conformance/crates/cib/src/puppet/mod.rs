//! A compiled Puppet catalog as CIB elements: the types of puppet-pacemaker, and the `cs_` types of puppet-corosync.

mod entry;
mod unread;

use std::collections::{BTreeMap, HashMap};

use ocfkit_source::document::Flaw;
use ocfkit_source::xml::Element;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use self::entry::{Entry, items, text};
use crate::build::{self, Pair};

#[derive(Deserialize)]
struct Catalog<'a> {
    #[serde(borrow)]
    resources: Option<Vec<&'a RawValue>>,
    /// Puppet 3 wraps the catalog in this.
    #[serde(borrow)]
    data: Option<Box<Catalog<'a>>>,
}

#[derive(Deserialize)]
struct Declared {
    #[serde(rename = "type")]
    kind: String,
    title: Value,
    #[serde(default)]
    parameters: Map<String, Value>,
    #[serde(default)]
    exported: bool,
}

/// The configuration, and what was left out of it. The JSON begins at `from`.
pub fn convert(text_of_file: &str, from: usize) -> Result<(Element, Vec<Flaw>), Flaw> {
    let flaw = |base: usize, error: serde_json::Error| {
        let lines = text_of_file[base..]
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1));
        let at = base + lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        Flaw::at(
            &(at..at),
            format!(
                "this is no Puppet catalog: {}",
                error
                    .to_string()
                    .split(" at line ")
                    .next()
                    .unwrap_or_default()
            ),
        )
    };
    let catalog: Catalog =
        serde_json::from_str(&text_of_file[from..]).map_err(|error| flaw(from, error))?;
    let listed = catalog
        .resources
        .or(catalog.data.and_then(|data| data.resources));
    let mut by_kind: HashMap<String, Vec<Entry>> = HashMap::new();
    let mut gaps = Vec::new();
    for raw in listed.ok_or_else(|| {
        Flaw::at(
            &(from..from),
            "this is no Puppet catalog: it has no \"resources\"",
        )
    })? {
        let (raw, offset) = (
            raw.get(),
            raw.get().as_ptr() as usize - text_of_file.as_ptr() as usize,
        );
        let Declared {
            kind,
            title,
            parameters,
            exported,
        } = serde_json::from_str(raw).map_err(|error| flaw(offset, error))?;
        let kind = kind.to_lowercase();
        let name = parameters
            .get("name")
            .and_then(text)
            .or(text(&title))
            .unwrap_or_default();
        let is_wanted = !exported
            && parameters
                .get("ensure")
                .and_then(text)
                .is_none_or(|ensure| !ensure.eq_ignore_ascii_case("absent"));
        let entry = Entry {
            name,
            is_pacemaker: kind.starts_with("pacemaker_"),
            parameters,
            raw,
            offset,
        };
        if !is_wanted {
            continue;
        }
        gaps.extend(unread::gap(&kind, &entry));
        if let Some(("pacemaker" | "cs", kind)) = kind.split_once('_') {
            by_kind.entry(kind.into()).or_default().push(entry);
        }
    }
    let all = |kinds: &'static [&'static str]| {
        kinds.iter().filter_map(|kind| by_kind.get(*kind)).flatten()
    };
    let section =
        |name: &str, children: Vec<Element>| Element::new(name, &(from..from)).holding(children);
    let settings = |tag: &str, kinds: &'static [&'static str]| {
        let pairs: Vec<Pair> = all(kinds)
            .filter_map(|entry| Some((entry.name.clone(), entry.get(&["value"])?, entry.span())))
            .collect();
        build::set(tag, kinds[0], &pairs).into_iter().collect()
    };

    let mut resources: BTreeMap<usize, Element> = all(&["resource", "primitive"])
        .map(|entry| (entry.offset, entry.primitive()))
        .collect();
    let mut places: HashMap<String, usize> = resources
        .iter()
        .filter_map(|(place, element)| Some((element.get("id")?.into(), *place)))
        .collect();
    for (tag, entry) in all(&["group"])
        .map(|entry| ("group", entry))
        .chain(all(&["clone"]).map(|entry| ("clone", entry)))
    {
        let names = ["primitives", "primitive", "group"]
            .iter()
            .flat_map(|key| items(entry.parameters.get(*key)))
            .filter_map(text);
        let take = |name: String| {
            let message = format!(
                "{} holds {name}, which the catalog does not declare, or gives to another",
                entry.name
            );
            let found = places
                .remove(&name)
                .and_then(|place| resources.remove(&place));
            found.ok_or_else(|| Flaw::at(&entry.span_of(&name), message))
        };
        let members = names.map(take).collect::<Result<Vec<Element>, Flaw>>()?;
        places.insert(entry.name.clone(), entry.offset);
        let meta = build::set("meta_attributes", &entry.name, &entry.clone_settings());
        resources.insert(
            entry.offset,
            entry.element(tag, &[]).holding(members).holding(meta),
        );
    }
    let placing = all(&["location"])
        .map(Entry::location)
        .chain(all(&["colocation"]).flat_map(Entry::colocations));
    let constraints: Vec<Element> = placing.chain(all(&["order"]).map(Entry::order)).collect();
    // They are listed under their ids.
    let nodes = all(&["nodes"])
        .filter_map(|entry| entry.parameters.get("nodes")?.as_object())
        .flatten();
    let nodes = nodes.map(|(id, node)| {
        section("node", Vec::new()).with("id", id).with(
            "uname",
            node.get("name").and_then(text).unwrap_or(id.clone()),
        )
    });
    let configuration = section(
        "configuration",
        vec![
            section(
                "crm_config",
                settings("cluster_property_set", &["property"]),
            ),
            section("nodes", nodes.collect()),
            section("resources", resources.into_values().collect()),
            section("constraints", constraints),
            section(
                "rsc_defaults",
                settings("meta_attributes", &["resource_default", "rsc_defaults"]),
            ),
            section(
                "op_defaults",
                settings("meta_attributes", &["operation_default", "op_defaults"]),
            ),
        ],
    );
    Ok((configuration, gaps))
}
