//! A compiled Puppet catalog as CIB elements: the types of puppet-pacemaker, and the `cs_` types of puppet-corosync.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::Span;
use super::build::{self, Definition, Pair};
use crate::xml::{Element, Flaw};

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

/// One of Puppet's resources, with the text that it came from.
struct Entry<'a> {
    name: String,
    parameters: Map<String, Value>,
    raw: &'a str,
    offset: usize,
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        // A sensitive value carries its type with it.
        Value::Object(rich) if rich.contains_key("__pvalue") => text(&rich["__pvalue"]),
        other => Some(other.to_string()),
    }
}

fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        other => other.map(std::slice::from_ref).unwrap_or_default(),
    }
}

impl Entry<'_> {
    /// Where a key or a value is written, or else the title.
    fn span_of(&self, word: &str) -> Span {
        let after = self.raw.find("\"parameters\"").unwrap_or(0);
        let quoted = Value::from(word).to_string();
        let found = self.raw[after..].find(&quoted).map(|at| after + at).or_else(|| self.raw.find(&quoted));
        found.map_or(self.offset..self.offset + 1, |at| self.offset + at..self.offset + at + quoted.len())
    }

    fn span(&self) -> Span {
        self.span_of(&self.name)
    }

    fn get(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| text(self.parameters.get(*name)?))
    }

    fn pairs(&self, hash: Option<&Value>) -> Vec<Pair> {
        let entries = hash.and_then(Value::as_object).into_iter().flatten();
        entries.filter_map(|(name, value)| Some((name.clone(), text(value)?, self.span_of(name)))).collect()
    }

    fn element(&self, tag: &str, attributes: &[(&str, &[&str])]) -> Element {
        let given = attributes.iter().filter_map(|(attribute, names)| Some((attribute, self.get(names)?)));
        given.fold(Element::new(tag, &self.span()).with("id", &self.name), |element, (attribute, value)| {
            element.with(attribute, value)
        })
    }

    /// They come as a hash by name, or by `name:role`, or as a list of either those or flat hashes.
    fn operations(&self) -> Vec<Vec<Pair>> {
        let mut all = Vec::new();
        for hash in items(self.parameters.get("operations")) {
            let by_name =
                hash.as_object().into_iter().flatten().filter(|(_, value)| value.is_object() || value.is_array());
            let named: Vec<(Option<&str>, &Value)> = by_name
                .flat_map(|(name, value)| items(Some(value)).iter().map(move |one| (Some(name.as_str()), one)))
                .collect();
            for (key, settings) in if hash.get("name").is_some() { vec![(None, hash)] } else { named } {
                let key = key.map(String::from).or_else(|| text(settings.get("name")?)).unwrap_or_default();
                let mut pairs: Vec<Pair> = ["name", "role"]
                    .iter()
                    .zip(key.split(':'))
                    .map(|(name, value)| ((*name).into(), value.into(), self.span_of(&key)))
                    .collect();
                pairs.extend(self.pairs(Some(settings)).into_iter().filter(|(name, ..)| name != "name"));
                all.push(pairs);
            }
        }
        all
    }

    fn primitive(&self) -> Element {
        let class = self.get(&["primitive_class"]).unwrap_or("ocf".into());
        let provider =
            self.get(&["primitive_provider", "provided_by"]).or(Some("heartbeat".into())).filter(|_| class == "ocf");
        let agent: Vec<String> = [Some(class), provider, Some(self.get(&["primitive_type"]).unwrap_or_default())]
            .into_iter()
            .flatten()
            .collect();
        let (parameters, meta) =
            (self.pairs(self.parameters.get("parameters")), self.pairs(self.parameters.get("metadata")));
        let primitive = Definition {
            id: self.name.clone(),
            agent: agent.join(":"),
            parameters,
            meta,
            operations: self.operations(),
            clone: None,
            span: self.span(),
        }
        .element();
        let (tag, id, meta) = match self.get(&["complex_type"]).as_deref() {
            Some(tag @ ("clone" | "master")) => (tag.to_owned(), format!("{}-{tag}", self.name), "complex_metadata"),
            _ if self.get(&["promotable"]).as_deref() == Some("true") => {
                ("master".into(), format!("ms_{}", self.name), "ms_metadata")
            }
            _ => return primitive,
        };
        Element::new(&tag, &self.span()).with("id", &id).holding([primitive]).holding(build::set(
            "meta_attributes",
            &id,
            &self.pairs(self.parameters.get(meta)),
        ))
    }

    fn location(&self) -> Element {
        let with_keys = |tag: &str, hash: &Value| {
            let scalars = hash.as_object().into_iter().flatten().filter(|(_, value)| !value.is_array());
            scalars
                .filter_map(|(name, value)| Some((name, text(value)?)))
                .fold(Element::new(tag, &self.span()), |element, (name, value)| element.with(name, value))
        };
        let rule = |hash: &Value| {
            // puppet-corosync puts each rule under its id.
            let hash = hash
                .as_object()
                .filter(|only| only.len() == 1)
                .and_then(|only| only.values().next())
                .filter(|inner| inner.is_object())
                .unwrap_or(hash);
            let expressions = items(hash.get("expressions").or(hash.get("expression")))
                .iter()
                .map(|expression| with_keys("expression", expression));
            with_keys("rule", hash).holding(
                expressions
                    .chain(items(hash.get("date_expressions")).iter().map(|date| with_keys("date_expression", date))),
            )
        };
        let attributes: &[(&str, &[&str])] =
            &[("rsc", &["primitive"]), ("node", &["node", "node_name"]), ("score", &["score"])];
        let location =
            self.element("rsc_location", attributes).holding(items(self.parameters.get("rules")).iter().map(rule));
        if location.get("score").is_none() { location.with("score", "INFINITY") } else { location }
    }

    /// A constraint whose sides are written `resource` or `resource:detail`.
    fn two_sided(&self, mut element: Element, sides: [(&str, &str, Option<String>); 2]) -> Element {
        for (attribute, detail, written) in sides {
            for (name, value) in
                [attribute, detail].into_iter().zip(written.iter().flat_map(|written| written.split(':')))
            {
                element = element.with(name, value);
            }
        }
        element
    }

    fn colocations(&self) -> Vec<Element> {
        let base = || {
            Element::new("rsc_colocation", &self.span())
                .with("id", &self.name)
                .with("score", self.get(&["score"]).unwrap_or("INFINITY".into()))
        };
        let pair = |primary: Option<String>, dependent: Option<String>| {
            self.two_sided(base(), [("rsc", "rsc-role", dependent), ("with-rsc", "with-rsc-role", primary)])
        };
        let members = items(self.parameters.get("primitives"));
        if members.is_empty() {
            return vec![pair(self.get(&["first"]), self.get(&["second"]))];
        } else if members[0].is_object() {
            let set = |set: &Value| {
                let references = items(set.get("primitives"))
                    .iter()
                    .filter_map(text)
                    .map(|id| Element::new("resource_ref", &self.span()).with("id", id));
                self.pairs(set.get("options"))
                    .into_iter()
                    .fold(Element::new("resource_set", &self.span()), |set, (name, value, _)| set.with(&name, value))
                    .holding(references)
            };
            return vec![base().holding(members.iter().map(set))];
        }
        // Each is placed by those before it.
        let apart = self.get(&["score"]).is_some_and(|score| score.starts_with('-'));
        let places = (1..members.len().min(1000))
            .flat_map(|later| (if apart { 0 } else { later - 1 }..later).map(move |earlier| (earlier, later)));
        places.map(|(earlier, later)| pair(text(&members[earlier]), text(&members[later]))).collect()
    }

    fn order(&self) -> Element {
        let attributes: &[(&str, &[&str])] = &[
            ("first-action", &["first_action"]),
            ("then-action", &["second_action"]),
            ("score", &["score"]),
            ("kind", &["kind"]),
            ("symmetrical", &["symmetrical"]),
            ("require-all", &["require_all"]),
        ];
        self.two_sided(
            self.element("rsc_order", attributes),
            [("first", "first-action", self.get(&["first"])), ("then", "then-action", self.get(&["second"]))],
        )
    }

    fn clone_settings(&self) -> Vec<Pair> {
        let known = [
            "clone_max",
            "clone_node_max",
            "globally_unique",
            "promotable",
            "promoted_max",
            "notify_clones",
            "interleave",
        ];
        known
            .iter()
            .filter_map(|name| {
                Some((name.trim_end_matches("_clones").replace('_', "-"), self.get(&[name])?, self.span_of(name)))
            })
            .collect()
    }
}

/// The JSON begins at `from`.
pub fn convert(text_of_file: &str, from: usize) -> Result<Element, Flaw> {
    let flaw = |base: usize, error: serde_json::Error| {
        let at = base
            + text_of_file[base..]
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum::<usize>()
            + error.column().saturating_sub(1);
        Flaw {
            span: at..at,
            message: format!(
                "this is no Puppet catalog: {}",
                error.to_string().split(" at line ").next().unwrap_or_default()
            ),
        }
    };
    let catalog: Catalog = serde_json::from_str(&text_of_file[from..]).map_err(|error| flaw(from, error))?;
    let listed = catalog.resources.or(catalog.data.and_then(|data| data.resources));
    let mut by_kind: HashMap<String, Vec<Entry>> = HashMap::new();
    for raw in listed.ok_or_else(|| Flaw {
        span: from..from,
        message: "this is no Puppet catalog: it has no \"resources\"".into(),
    })? {
        let (raw, offset) = (raw.get(), raw.get().as_ptr() as usize - text_of_file.as_ptr() as usize);
        let Declared { kind, title, parameters, exported } =
            serde_json::from_str(raw).map_err(|error| flaw(offset, error))?;
        let kind = kind.to_lowercase();
        let name = parameters.get("name").and_then(text).or(text(&title)).unwrap_or_default();
        let is_wanted = !exported
            && parameters.get("ensure").and_then(text).is_none_or(|ensure| !ensure.eq_ignore_ascii_case("absent"));
        if let Some(kind) = kind.strip_prefix("pacemaker_").or(kind.strip_prefix("cs_")).filter(|_| is_wanted) {
            by_kind.entry(kind.into()).or_default().push(Entry { name, parameters, raw, offset });
        }
    }
    let all = |kinds: &'static [&'static str]| kinds.iter().filter_map(|kind| by_kind.get(*kind)).flatten();
    let section = |name: &str, children: Vec<Element>| Element::new(name, &(from..from)).holding(children);
    let settings = |tag: &str, kinds: &'static [&'static str]| {
        let pairs: Vec<Pair> =
            all(kinds).filter_map(|entry| Some((entry.name.clone(), entry.get(&["value"])?, entry.span()))).collect();
        build::set(tag, kinds[0], &pairs).into_iter().collect()
    };

    let mut resources: BTreeMap<usize, Element> =
        all(&["resource", "primitive"]).map(|entry| (entry.offset, entry.primitive())).collect();
    let mut places: HashMap<String, usize> =
        resources.iter().filter_map(|(place, element)| Some((element.get("id")?.into(), *place))).collect();
    for (tag, entry) in
        all(&["group"]).map(|entry| ("group", entry)).chain(all(&["clone"]).map(|entry| ("clone", entry)))
    {
        let names = ["primitives", "primitive", "group"]
            .iter()
            .flat_map(|key| items(entry.parameters.get(*key)))
            .filter_map(text);
        let take = |name: String| {
            places.remove(&name).and_then(|place| resources.remove(&place)).ok_or_else(|| Flaw {
                span: entry.span_of(&name),
                message: format!(
                    "{} holds {name}, which the catalog does not declare, or gives to another",
                    entry.name
                ),
            })
        };
        let members = names.map(take).collect::<Result<Vec<Element>, Flaw>>()?;
        places.insert(entry.name.clone(), entry.offset);
        resources.insert(
            entry.offset,
            entry.element(tag, &[]).holding(members).holding(build::set(
                "meta_attributes",
                &entry.name,
                &entry.clone_settings(),
            )),
        );
    }
    let mut constraints: Vec<Element> = all(&["location"])
        .map(Entry::location)
        .chain(all(&["colocation"]).flat_map(Entry::colocations))
        .chain(all(&["order"]).map(Entry::order))
        .collect();
    // The modules accept a primitive's name for the clone around it, in these spellings.
    let alias = |name: &str| {
        ["clone_", "master_"]
            .iter()
            .find_map(|prefix| Some(format!("{}-{}", name.strip_prefix(prefix)?, prefix.trim_end_matches('_'))))
            .filter(|id| places.contains_key(id) && !places.contains_key(name))
    };
    for attribute in constraints
        .iter_mut()
        .flat_map(|constraint| &mut constraint.attributes)
        .filter(|attribute| attribute.name != "id")
    {
        attribute.value = alias(&attribute.value).unwrap_or(std::mem::take(&mut attribute.value));
    }
    let nodes = all(&["nodes"]).filter_map(|entry| entry.parameters.get("nodes")?.as_object()).flat_map(Map::keys);
    Ok(section(
        "configuration",
        vec![
            section("crm_config", settings("cluster_property_set", &["property"])),
            section("nodes", nodes.map(|name| section("node", Vec::new()).with("uname", name)).collect()),
            section("resources", resources.into_values().collect()),
            section("constraints", constraints),
            section("rsc_defaults", settings("meta_attributes", &["resource_default", "rsc_defaults"])),
            section("op_defaults", settings("meta_attributes", &["operation_default", "op_defaults"])),
        ],
    ))
}
