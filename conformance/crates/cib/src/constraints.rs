//! Constraints, with sets, tags and patterns spelt out as pairs.

use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;
use ocfkit_source::xml::Element;

use crate::names::Names;
use crate::read::Reader;
use crate::{Colocation, INFINITY, Location, Order, Role, rule};

/// Sets multiply, and no real constraint comes near this many pairs.
const MAX_PAIRS: usize = 250_000;

const ROLES: &str = "Started Stopped Promoted Unpromoted Master Slave";
const KINDS: &str = "Mandatory Optional Serialize";
const ATTRIBUTES: &str = "id id-ref score score-attribute score-attribute-mangle rsc rsc-pattern rsc-instance node \
                          resource-discovery with-rsc with-rsc-instance node-attribute influence first first-action \
                          first-instance then then-action then-instance symmetrical require-all sequential ordering \
                          action ticket loss-policy";

/// The resources of one set, or of one side of a plain constraint.
struct Set<'a> {
    members: Vec<usize>,
    sequential: bool,
    /// Its role or action.
    detail: Option<&'a str>,
}

fn role(name: Option<&str>) -> Role {
    match name.map(str::to_ascii_lowercase).as_deref() {
        Some("promoted" | "master") => Role::Promoted,
        Some("unpromoted" | "slave") => Role::Unpromoted,
        _ => Role::Started,
    }
}

fn flag(element: &Element, name: &str) -> Option<bool> {
    element.get(name).and_then(ocfkit_ocf::boolean)
}

impl<'a> Reader<'a> {
    pub(super) fn constraint(&mut self, element: &'a Element) {
        let id = element.get("id").unwrap_or(&element.name);
        self.check_spelling(element);
        let mut roles = element
            .all("resource_set")
            .chain([element])
            .flat_map(|part| &part.attributes);
        if roles.any(|it| it.name.ends_with("role") && it.value.eq_ignore_ascii_case("stopped")) {
            return self.skip(
                element,
                format!("{id} is about the stopped role, and ocfkit does not follow that"),
            );
        }
        match element.name.as_str() {
            "rsc_location" => self.location(element, id),
            "rsc_colocation" => self.colocation(element, id),
            "rsc_order" => self.order(element, id),
            "rsc_ticket" => self.skip(
                element,
                format!("{id} depends on what a running cluster grants"),
            ),
            other => self.cib.mistakes.push(element.flaw(format!(
                "<{other}> is no constraint{}",
                suggestion(
                    other,
                    ["rsc_location", "rsc_colocation", "rsc_order", "rsc_ticket"]
                )
            ))),
        }
    }

    /// A misspelt attribute, role or kind would otherwise be read as its default.
    fn check_spelling(&mut self, element: &Element) {
        for attribute in element
            .all("resource_set")
            .chain([element])
            .flat_map(|part| &part.attributes)
        {
            let (what, word, known) = match attribute.name.as_str() {
                "role" | "rsc-role" | "with-rsc-role" => ("role", &attribute.value, ROLES),
                "kind" => ("kind", &attribute.value, KINDS),
                _ => ("attribute", &attribute.name, ATTRIBUTES),
            };
            if !known
                .split(' ')
                .any(|known| known.eq_ignore_ascii_case(word))
            {
                let message = format!(
                    "a constraint has no {what} {word}{}",
                    suggestion(word, known.split(' '))
                );
                self.cib.mistakes.push(Flaw {
                    span: attribute.span.clone(),
                    ..element.flaw(message).about(word)
                });
            }
        }
    }

    fn skip(&mut self, element: &Element, reason: String) {
        self.cib.unevaluated.push(element.flaw(reason));
    }

    fn score(&mut self, element: &Element) -> Option<i64> {
        let text = element.get("score")?;
        let score = super::score(text);
        self.cib.mistakes.extend(
            score
                .is_none()
                .then(|| element.flaw_at("score", format!("{text:?} is not a score"))),
        );
        score
    }

    /// The constraint's sets, or else its two sides.
    fn sets(&mut self, element: &'a Element, sides: &[(&str, &str)], detail: &str) -> Vec<Set<'a>> {
        if element.child("resource_set").is_none() {
            let side = |&(name, detail)| Set {
                members: self.named(element, name),
                sequential: false,
                detail: element.get(detail),
            };
            return sides.iter().map(side).collect();
        }
        let written: Vec<&Element> = element
            .all("resource_set")
            .filter_map(|set| self.resolve(set))
            .collect();
        let read = |set: &'a Element| Set {
            members: set
                .all("resource_ref")
                .flat_map(|member| self.named(member, "id"))
                .collect(),
            sequential: flag(set, "sequential") != Some(false),
            detail: set.get(detail),
        };
        let sets: Vec<Set> = written.into_iter().map(read).collect();
        if sets
            .iter()
            .map(|set| set.members.len())
            .sum::<usize>()
            .pow(2)
            > 4 * MAX_PAIRS
        {
            let id = element.get("id").unwrap_or_default();
            self.cib
                .unread
                .push(element.flaw(format!("{id} has more than 1000 members")));
            return Vec::new();
        }
        sets
    }

    fn location(&mut self, element: &'a Element, id: &str) {
        let mut sets = match element.get("rsc-pattern") {
            Some(text) => {
                let (inverted, pattern) = text
                    .strip_prefix('!')
                    .map_or((false, text), |rest| (true, rest));
                let Some(compiled) = self.pattern(element, "rsc-pattern", pattern) else {
                    return;
                };
                let resources = &self.cib.resources;
                let names = self.top_level.get_or_init(|| Names::of(&self.cib));
                let candidates = names.candidates(pattern).filter(|_| !inverted);
                let members = candidates
                    .unwrap_or_else(|| (0..resources.len()).collect())
                    .into_iter()
                    .filter(|&it| {
                        resources[it].parent.is_none()
                            && compiled.is_match(&resources[it].id) != inverted
                    });
                vec![Set {
                    members: members.collect(),
                    sequential: false,
                    detail: None,
                }]
            }
            None => self.sets(element, &[("rsc", "role")], "role"),
        };
        sets.iter_mut()
            .for_each(|set| set.detail = set.detail.or(element.get("role")));
        // Each with the role that it is for, and the nodes' scores.
        let mut cases: Vec<(Option<&str>, Vec<_>)> = Vec::new();
        if element.get("node").is_some() {
            cases.push((
                None,
                self.node_named(element, "node")
                    .zip(self.score(element))
                    .into_iter()
                    .collect(),
            ));
        } else if element.child("rule").is_none() {
            self.cib
                .mistakes
                .push(element.flaw(format!("{id} has neither a node nor a rule")));
        }
        for written in element.all("rule") {
            let Some(found) = self.resolve(written) else {
                continue;
            };
            let fixed = self.score(found);
            let compares_name = |it: &&Element| {
                let parts = ["attribute", "operation", "value-source"].map(|name| it.get(name));
                matches!(parts, [Some("#uname"), Some("eq" | "ne"), None])
            };
            found
                .all("expression")
                .filter(compares_name)
                .for_each(|it| _ = self.node_named(it, "value"));
            match rule::matching_nodes(found, &self.cib.nodes) {
                Ok(nodes) => {
                    let stored = |node: usize| {
                        self.cib.nodes[node]
                            .attributes
                            .get(found.get("score-attribute")?)
                    };
                    let score = |node: usize| fixed.or_else(|| super::score(stored(node)?));
                    cases.push((
                        found.get("role"),
                        nodes
                            .into_iter()
                            .filter_map(|node| Some((node, score(node)?)))
                            .collect(),
                    ));
                }
                Err(reason) => {
                    self.skip(found, format!("{id} {reason}"));
                    let members = sets.iter().flat_map(|set| &set.members);
                    let tops: Vec<usize> = members.map(|&member| self.cib.top(member)).collect();
                    self.cib.placed_at_run_time.extend(tops);
                }
            }
        }
        for (set, (rule_role, scores)) in sets
            .iter()
            .flat_map(|set| cases.iter().map(move |case| (set, case)))
        {
            let role = role(rule_role.or(set.detail));
            let span = &element.span;
            let location = |&resource| Location {
                id: id.into(),
                span: span.clone(),
                resource,
                role,
                scores: scores.clone(),
            };
            self.cib.locations.extend(set.members.iter().map(location));
        }
    }

    fn colocation(&mut self, element: &'a Element, id: &str) {
        let score = self
            .score(element)
            .or_else(|| self.score(element.child("resource_set")?))
            .unwrap_or(0);
        let sets = self.sets(
            element,
            &[("rsc", "rsc-role"), ("with-rsc", "with-rsc-role")],
            "role",
        );
        let attribute = element.get("node-attribute").unwrap_or("#uname");
        let mut add = |dependent: (usize, &Set), primary: (usize, &Set)| {
            let [dependent, primary] =
                [dependent, primary].map(|(resource, set)| (resource, role(set.detail)));
            let id = id.into();
            let span = element.span.clone();
            let attribute = attribute.into();
            self.cib.colocations.push(Colocation {
                id,
                span,
                dependent,
                primary,
                score,
                attribute,
            });
        };
        for set in sets.iter().filter(|set| set.sequential) {
            for (place, &later) in set.members.iter().enumerate() {
                // Together, each follows the one before it; apart, it avoids all of them.
                let from = if score < 0 {
                    0
                } else {
                    place.saturating_sub(1)
                };
                set.members[from..place]
                    .iter()
                    .for_each(|&earlier| add((later, set), (earlier, set)));
            }
        }
        for pair in sets.windows(2) {
            let end = |set: &'_ Set, last: bool| match (set.sequential, last) {
                (false, _) => set.members.clone(),
                (true, true) => set.members.last().copied().into_iter().collect(),
                (true, false) => set.members.first().copied().into_iter().collect(),
            };
            for dependent in end(&pair[0], false) {
                end(&pair[1], true)
                    .into_iter()
                    .for_each(|primary| add((dependent, &pair[0]), (primary, &pair[1])));
            }
        }
    }

    fn order(&mut self, element: &'a Element, id: &str) {
        if element
            .all("resource_set")
            .chain([element])
            .any(|part| flag(part, "require-all") == Some(false))
        {
            return self.skip(
                element,
                format!(
                    "{id} needs only one of several resources, and ocfkit does not follow that"
                ),
            );
        }
        let kind = element
            .get("kind")
            .or(element
                .child("resource_set")
                .and_then(|set| set.get("kind")))
            .map(str::to_ascii_lowercase);
        let mandatory = kind.as_ref().map_or_else(
            || self.score(element).unwrap_or(INFINITY) != 0,
            |kind| kind == "mandatory",
        );
        let symmetrical = flag(element, "symmetrical") != Some(false);
        let mut sets = self.sets(
            element,
            &[("first", "first-action"), ("then", "then-action")],
            "action",
        );
        if let (None, [first, then]) = (element.child("resource_set"), &mut sets[..]) {
            then.detail = then.detail.or(first.detail);
        }
        let mut add = |first: (usize, &Set), then: (usize, &Set)| {
            let [first, then] = [first, then].map(|(resource, set)| {
                (
                    resource,
                    ocfkit_ocf::Action::named(&set.detail.unwrap_or("start").to_ascii_lowercase()),
                )
            });
            let id = id.into();
            let span = element.span.clone();
            self.cib.orders.push(Order {
                id,
                span,
                first,
                then,
                mandatory,
                symmetrical,
            });
        };
        for set in sets.iter().filter(|set| set.sequential) {
            set.members
                .windows(2)
                .for_each(|pair| add((pair[0], set), (pair[1], set)));
        }
        for pair in sets.windows(2) {
            let firsts = &pair[0].members[if pair[0].sequential {
                pair[0].members.len().saturating_sub(1)
            } else {
                0
            }..];
            let thens =
                pair[1]
                    .members
                    .iter()
                    .take(if pair[1].sequential { 1 } else { usize::MAX });
            thens.for_each(|&then| {
                firsts
                    .iter()
                    .for_each(|&first| add((first, &pair[0]), (then, &pair[1])))
            });
        }
    }
}
