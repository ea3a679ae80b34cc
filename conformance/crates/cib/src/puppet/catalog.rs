//! Reads the JSON of a catalog, and remembers where each resource is written.

use ocfkit_source::document::{Flaw, Span};
use ocfkit_source::xml::Element;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::build::Pair;

#[derive(Deserialize)]
struct Catalog<'a> {
    #[serde(borrow)]
    resources: Option<Vec<&'a RawValue>>,
    /// Puppet 3 wraps the catalog in this.
    #[serde(borrow)]
    data: Option<Box<Catalog<'a>>>,
}

/// A resource as the JSON has it.
#[derive(Deserialize)]
struct Declared {
    #[serde(rename = "type")]
    type_name: String,
    title: Value,
    #[serde(default)]
    parameters: Map<String, Value>,
    #[serde(default)]
    exported: bool,
}

impl Declared {
    /// Whether Puppet would create it on the node of this catalog.
    fn is_present(&self) -> bool {
        let ensure = self.parameters.get("ensure").and_then(text);
        !self.exported && ensure.is_none_or(|ensure| !ensure.eq_ignore_ascii_case("absent"))
    }

    fn name(&self) -> String {
        let name = self.parameters.get("name").and_then(text);
        name.or_else(|| text(&self.title)).unwrap_or_default()
    }
}

/// The families of Puppet types that configure a cluster, each known by a prefix.
#[derive(Clone, Copy, PartialEq)]
pub enum PuppetModule {
    /// `pacemaker_`, of puppet-pacemaker.
    Pacemaker,
    /// `cs_`, of puppet-corosync.
    Corosync,
    /// `pcmk_`, which is not read.
    Pcmk,
}

/// One of Puppet's resources, with the text that it came from.
pub struct CatalogResource<'a> {
    /// In lower case.
    pub type_name: String,
    pub name: String,
    parameters: Map<String, Value>,
    json: &'a str,
    /// Where `json` begins in the file.
    pub offset: usize,
}

/// The resources that Puppet would create.
pub fn parse(file_text: &str, json_start: usize) -> Result<Vec<CatalogResource<'_>>, Flaw> {
    let catalog: Catalog = serde_json::from_str(&file_text[json_start..])
        .map_err(|error| json_flaw(file_text, json_start, &error))?;
    let wrapped = catalog.data.and_then(|data| data.resources);
    let Some(listed) = catalog.resources.or(wrapped) else {
        return Err(not_a_catalog(json_start, "it has no \"resources\""));
    };
    let mut resources = Vec::new();
    for raw in listed {
        let json = raw.get();
        // A raw value is a slice of the file.
        let offset = json.as_ptr().addr() - file_text.as_ptr().addr();
        let declared: Declared =
            serde_json::from_str(json).map_err(|error| json_flaw(file_text, offset, &error))?;
        if declared.is_present() {
            resources.push(CatalogResource {
                type_name: declared.type_name.to_lowercase(),
                name: declared.name(),
                parameters: declared.parameters,
                json,
                offset,
            });
        }
    }
    Ok(resources)
}

/// The error's line and column count from `json_start`.
fn json_flaw(file_text: &str, json_start: usize, error: &serde_json::Error) -> Flaw {
    let lines = file_text[json_start..].split_inclusive('\n');
    let line_start: usize = lines
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let offset = json_start + line_start + error.column().saturating_sub(1);
    let message = error.to_string();
    not_a_catalog(
        offset,
        message.split(" at line ").next().unwrap_or_default(),
    )
}

fn not_a_catalog(offset: usize, reason: &str) -> Flaw {
    Flaw::at(
        &(offset..offset),
        format!("this is no Puppet catalog: {reason}"),
    )
}

/// A value as it would reach the CIB.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        // A sensitive value carries its type with it.
        Value::Object(rich) if rich.contains_key("__pvalue") => text(&rich["__pvalue"]),
        other => Some(other.to_string()),
    }
}

/// The items of a list. Puppet takes a single value for a list of one.
pub fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        Some(single) => std::slice::from_ref(single),
        None => &[],
    }
}

/// The keys and values of a hash. Anything else has none.
pub fn hash_entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

impl CatalogResource<'_> {
    /// The module, and the type's name without the module's prefix.
    pub fn module_and_type(&self) -> Option<(PuppetModule, &str)> {
        let (prefix, short_type) = self.type_name.split_once('_')?;
        let module = match prefix {
            "pacemaker" => PuppetModule::Pacemaker,
            "cs" => PuppetModule::Corosync,
            "pcmk" => PuppetModule::Pcmk,
            _ => return None,
        };
        Some((module, short_type))
    }

    /// Whether it is of puppet-pacemaker, whose defaults differ from puppet-corosync's.
    pub fn is_of_puppet_pacemaker(&self) -> bool {
        matches!(self.module_and_type(), Some((PuppetModule::Pacemaker, _)))
    }

    /// Where a key or a value is written, or else where the resource begins.
    pub fn span_of(&self, word: &str) -> Span {
        let quoted = Value::from(word).to_string();
        let parameters_start = self.json.find("\"parameters\"").unwrap_or(0);
        let among_parameters = self.json[parameters_start..]
            .find(&quoted)
            .map(|position| parameters_start + position);
        match among_parameters.or_else(|| self.json.find(&quoted)) {
            Some(position) => {
                let start = self.offset + position;
                start..start + quoted.len()
            }
            None => self.offset..self.offset + 1,
        }
    }

    pub fn span(&self) -> Span {
        self.span_of(&self.name)
    }

    pub fn parameter(&self, name: &str) -> Option<&Value> {
        self.parameters.get(name)
    }

    pub fn text(&self, parameter: &str) -> Option<String> {
        text(self.parameter(parameter)?)
    }

    /// The entries of a hash somewhere in this resource.
    pub fn pairs(&self, hash: &Value) -> Vec<Pair> {
        hash_entries(hash)
            .filter_map(|(name, value)| {
                Some(Pair {
                    name: name.clone(),
                    value: text(value)?,
                    span: self.span_of(name),
                })
            })
            .collect()
    }

    /// The entries of a parameter that is a hash.
    pub fn hash_parameter(&self, name: &str) -> Vec<Pair> {
        self.parameter(name)
            .map(|hash| self.pairs(hash))
            .unwrap_or_default()
    }

    /// An empty element that points at this resource.
    pub fn element(&self, tag: &str) -> Element {
        Element::new(tag, &self.span())
    }

    /// An element whose id is the name of this resource.
    pub fn element_with_id(&self, tag: &str) -> Element {
        self.element(tag).with_attribute("id", &self.name)
    }
}
