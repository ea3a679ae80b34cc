//! One resource of a catalog as CIB elements, the way its module would write them.

use ocfkit_source::document::Span;
use ocfkit_source::xml::Element;
use serde_json::{Map, Value};

use crate::build::{self, Definition, Pair};

/// The members of a colocation are spelt out as pairs, and so have a limit.
pub const MAX_MEMBERS: usize = 1000;

/// One of Puppet's resources, with the text that it came from.
pub struct Entry<'a> {
    pub name: String,
    /// Whether it is of puppet-pacemaker, whose defaults differ from puppet-corosync's.
    pub is_pacemaker: bool,
    pub parameters: Map<String, Value>,
    pub raw: &'a str,
    pub offset: usize,
}

pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        // A sensitive value carries its type with it.
        Value::Object(rich) if rich.contains_key("__pvalue") => text(&rich["__pvalue"]),
        other => Some(other.to_string()),
    }
}

pub fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        other => other.map(std::slice::from_ref).unwrap_or_default(),
    }
}

impl Entry<'_> {
    /// Where a key or a value is written, or else the title.
    pub fn span_of(&self, word: &str) -> Span {
        let after = self.raw.find("\"parameters\"").unwrap_or(0);
        let quoted = Value::from(word).to_string();
        let found = self.raw[after..]
            .find(&quoted)
            .map(|at| after + at)
            .or_else(|| self.raw.find(&quoted));
        found.map_or(self.offset..self.offset + 1, |at| {
            self.offset + at..self.offset + at + quoted.len()
        })
    }

    pub fn span(&self) -> Span {
        self.span_of(&self.name)
    }

    pub fn get(&self, names: &[&str]) -> Option<String> {
        names
            .iter()
            .find_map(|name| text(self.parameters.get(*name)?))
    }

    fn pairs(&self, hash: Option<&Value>) -> Vec<Pair> {
        let entries = hash.and_then(Value::as_object).into_iter().flatten();
        entries
            .filter_map(|(name, value)| Some((name.clone(), text(value)?, self.span_of(name))))
            .collect()
    }

    pub fn element(&self, tag: &str, attributes: &[(&str, &[&str])]) -> Element {
        let given = attributes
            .iter()
            .filter_map(|(attribute, names)| Some((*attribute, self.get(names)?)));
        Element::new(tag, &self.span())
            .with("id", &self.name)
            .with_all(given)
    }

    /// They come as a hash by name, or by `name:role`, or as a list of either those or flat hashes.
    fn operations(&self) -> Vec<Vec<Pair>> {
        let mut all = Vec::new();
        for hash in items(self.parameters.get("operations")) {
            let by_name = hash
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, value)| value.is_object() || value.is_array());
            let named: Vec<(Option<&str>, &Value)> = by_name
                .flat_map(|(name, value)| {
                    items(Some(value))
                        .iter()
                        .map(move |one| (Some(name.as_str()), one))
                })
                .collect();
            for (key, settings) in if hash.get("name").is_some() {
                vec![(None, hash)]
            } else {
                named
            } {
                let key = key
                    .map(String::from)
                    .or_else(|| text(settings.get("name")?))
                    .unwrap_or_default();
                let pair =
                    |(name, value): (&str, &str)| (name.into(), value.into(), self.span_of(&key));
                let mut pairs: Vec<Pair> = ["name", "role"]
                    .into_iter()
                    .zip(key.split(':'))
                    .map(pair)
                    .collect();
                pairs.extend(
                    self.pairs(Some(settings))
                        .into_iter()
                        .filter(|(name, ..)| name != "name"),
                );
                if self.is_pacemaker && !key.starts_with("monitor") {
                    // The module lets only monitors recur.
                    pairs.retain(|(name, ..)| name != "interval");
                }
                all.push(pairs);
            }
        }
        all
    }

    pub fn primitive(&self) -> Element {
        let class = self.get(&["primitive_class"]).unwrap_or("ocf".into());
        let provider = self
            .get(&["primitive_provider", "provided_by"])
            .or(Some("heartbeat".into()))
            .filter(|_| class == "ocf");
        let parts = [
            Some(class),
            provider,
            Some(self.get(&["primitive_type"]).unwrap_or_default()),
        ];
        let agent = Vec::from_iter(parts.into_iter().flatten()).join(":");
        let parameters = self.pairs(self.parameters.get("parameters"));
        let meta = self.pairs(self.parameters.get("metadata"));
        let id = self.name.clone();
        let operations = self.operations();
        let span = self.span();
        let primitive = Definition {
            id,
            agent,
            parameters,
            meta,
            operations,
            clone: None,
            span,
        }
        .element();
        let (tag, id, meta) = match self.get(&["complex_type"]).as_deref() {
            Some(tag @ ("clone" | "master")) => (
                tag.to_owned(),
                format!("{}-{tag}", self.name),
                "complex_metadata",
            ),
            _ if self.get(&["promotable"]).as_deref() == Some("true") => {
                ("master".into(), format!("ms_{}", self.name), "ms_metadata")
            }
            _ => return primitive,
        };
        let meta = build::set(
            "meta_attributes",
            &id,
            &self.pairs(self.parameters.get(meta)),
        );
        Element::new(&tag, &self.span())
            .with("id", &id)
            .holding([primitive])
            .holding(meta)
    }

    pub fn location(&self) -> Element {
        let with_keys = |tag: &str, hash: &Value| {
            let scalars = hash
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, value)| !value.is_array());
            Element::new(tag, &self.span())
                .with_all(scalars.filter_map(|(name, value)| Some((&**name, text(value)?))))
        };
        let rule = |hash: &Value| {
            let all =
                |tag: &'static str, list| items(list).iter().map(move |item| with_keys(tag, item));
            let rule = with_keys("rule", hash).holding(all(
                "expression",
                hash.get("expressions").or(hash.get("expression")),
            ));
            let rule = rule.holding(all("date_expression", hash.get("date_expressions")));
            if self.is_pacemaker && rule.get("boolean-op").is_none() {
                rule.with("boolean-op", "or")
            } else {
                rule
            }
        };
        let attributes: &[(&str, &[&str])] = &[
            ("rsc", &["primitive"]),
            ("node", &["node", "node_name"]),
            ("score", &["score"]),
        ];
        // puppet-corosync puts each rule under its id.
        let rules =
            items(self.parameters.get("rules"))
                .iter()
                .flat_map(|hash| match hash.as_object() {
                    Some(by_id) if !self.is_pacemaker => by_id.values().collect(),
                    _ => vec![hash],
                });
        let location = self
            .element("rsc_location", attributes)
            .holding(rules.map(rule));
        if location.get("score").is_none() {
            location.with("score", "INFINITY")
        } else {
            location
        }
    }

    /// A constraint whose sides are written `resource` or `resource:detail`.
    fn two_sided(&self, mut element: Element, sides: [(&str, &str, Option<String>); 2]) -> Element {
        for (attribute, detail, written) in sides {
            element = element.with_all(
                [attribute, detail]
                    .into_iter()
                    .zip(written.iter().flat_map(|it| it.split(':'))),
            );
        }
        element
    }

    pub fn colocations(&self) -> Vec<Element> {
        let score = self.get(&["score"]).unwrap_or("INFINITY".into());
        let base = || self.element("rsc_colocation", &[]).with("score", &score);
        let pair = |primary: Option<String>, dependent: Option<String>| {
            self.two_sided(
                base(),
                [
                    ("rsc", "rsc-role", dependent),
                    ("with-rsc", "with-rsc-role", primary),
                ],
            )
        };
        let members = items(self.parameters.get("primitives"));
        if members.is_empty() {
            return vec![pair(self.get(&["first"]), self.get(&["second"]))];
        } else if !members[0].is_string() {
            // A set is a hash of primitives and options, or a list of names with options among them.
            let set = |set: &Value| {
                let parts = items(set.get("primitives").or(Some(set)));
                let (options, ids): (Vec<String>, _) = parts
                    .iter()
                    .filter_map(Value::as_str)
                    .map(String::from)
                    .partition(|part| part.contains('='));
                let hashes = parts
                    .iter()
                    .chain(set.get("options"))
                    .flat_map(|hash| self.pairs(Some(hash)));
                let options = options.iter().filter_map(|option| option.split_once('='));
                hashes
                    .map(|(name, value, _)| (name, value))
                    .chain(options.map(|(name, value)| (name.into(), value.into())))
                    .fold(
                        Element::new("resource_set", &self.span()),
                        |set, (name, value)| set.with(&name, value),
                    )
                    .holding(
                        ids.iter()
                            .map(|id| Element::new("resource_ref", &self.span()).with("id", id)),
                    )
            };
            return vec![base().holding(members.iter().map(set))];
        }
        // Each is placed by those before it.
        let apart = self
            .get(&["score"])
            .is_some_and(|score| score.starts_with('-'));
        let places = (1..members.len().min(MAX_MEMBERS)).flat_map(|later| {
            (if apart { 0 } else { later - 1 }..later).map(move |earlier| (earlier, later))
        });
        places
            .map(|(earlier, later)| pair(text(&members[earlier]), text(&members[later])))
            .collect()
    }

    pub fn order(&self) -> Element {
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
            [
                ("first", "first-action", self.get(&["first"])),
                ("then", "then-action", self.get(&["second"])),
            ],
        )
    }

    pub fn clone_settings(&self) -> Vec<Pair> {
        let known = "clone_max clone_node_max globally_unique promotable promoted_max promoted_node_max notify_clones interleave";
        let meta = |name: &str| name.trim_end_matches("_clones").replace('_', "-");
        known
            .split(' ')
            .filter_map(|name| Some((meta(name), self.get(&[name])?, self.span_of(name))))
            .collect()
    }
}
