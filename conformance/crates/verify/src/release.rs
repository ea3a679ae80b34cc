//! What a configuration has that the chosen release of Pacemaker does not know.

use std::collections::HashMap;

use ocfkit_cib::{Kind, Setting};
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::{Lack, NameScope, Pacemaker, ReleaseChange};
use ocfkit_source::document::Flaw;
use ocfkit_source::xml::Element;

use crate::input::{Input, RENAMED};

pub const SUPPORTED: RuleInfo = RuleInfo {
    name: "release-supports",
    level: Level::Must,
    summary: "the chosen release of Pacemaker knows every setting and element",
    source: "Pacemaker's change log",
    explanation: "A release ignores a property that came after it, such as fencing-enabled before 3.0.2; during an \
                  upgrade, set both names. Pacemaker 3 refuses a CIB of schema 4 that has what it dropped. From an \
                  older schema it converts some of that, which is reported as advice. It discards the rest: a setting \
                  is reported as should, and a whole resource as must. Where the chosen releases lie on both sides of 2.1.8, \
                  an apostrophe in any value, also of the status, is reported: the two sides compute different digests \
                  of such a CIB.",
};

/// What Pacemaker turns into something that means the same.
const CONVERTED: [(&str, &str); 3] = [
    ("<master>", "a <clone> with promotable=true"),
    ("@masters", "promoted-max"),
    ("stonith-action=poweroff", "stonith-action=off"),
];
const RESOURCES: [&str; 3] = ["<rkt>", "class=nagios", "class=upstart"];

fn lacking(input: &Input, name: &str, lack: Lack, flaw: impl Fn(String) -> Flaw) -> Finding {
    let successor = CONVERTED.iter().find(|it| it.0 == name).map(|it| it.1);
    let predecessor = RENAMED.iter().find(|it| it.0 == name).map(|it| it.1);
    let is_refused = matches!(lack, Lack::Since(since) if input.schema.is_some_and(|it| !since.previous().reads(it)));
    let (level, effect) = match lack {
        Lack::Until(_) if predecessor.is_some() || name.contains('=') => {
            (Level::Must, "ignores it")
        }
        Lack::Until(_) => (Level::Should, "ignores it"),
        _ if is_refused => (Level::Must, "refuses the whole configuration"),
        _ if successor.is_some() => (Level::Advice, "converts it, but only from an older schema"),
        _ if RESOURCES.contains(&name) => (Level::Must, "discards the resource"),
        _ => (Level::Should, "discards it"),
    };
    let name = name.trim_start_matches('@');
    let flaw = flaw(format!("{name} {lack}")).about(name.trim_matches(['<', '>']));
    let consequence = format!("Pacemaker {} {effect}", input.pacemaker);
    let expected = successor.or(predecessor);
    Finding {
        level,
        consequence: Some(consequence),
        expected: expected.map(String::from),
        ..input.fail(&SUPPORTED, flaw)
    }
}

fn property(input: &Input, name: &str, setting: &Setting) -> Option<Finding> {
    let flaw = |message: String| Flaw::at(&setting.span, message).about("cluster");
    let older = RENAMED
        .iter()
        .find(|it| it.0 == name)
        .and_then(|it| Some((it.1, input.cib.property(it.1)?)));
    let is_alike = |value: &str| {
        let truths = ocfkit_ocf::boolean(value).zip(ocfkit_ocf::boolean(&setting.value));
        truths.map_or(value == setting.value, |(old, new)| old == new)
    };
    let with_value = format!("{name}={}", setting.value.to_ascii_lowercase());
    let lack = [name, &with_value]
        .into_iter()
        .find_map(|it| Some((it, input.pacemaker.lack(NameScope::Properties, it)?)));
    match (lack, older) {
        (_, Some((_, value))) if is_alike(value) => None,
        (Some((name, lack)), _) => Some(lacking(input, name, lack, flaw)),
        (None, Some((old, value))) => {
            let message = format!(
                "{name}={} overrides {old}={value}, by which older releases go",
                setting.value
            );
            Some(Finding {
                level: Level::Should,
                ..input.fail(&SUPPORTED, flaw(message).about(name))
            })
        }
        (None, None) => None,
    }
}

fn walk(input: &Input, element: &Element, gone: &HashMap<&str, Lack>, results: &mut Vec<Finding>) {
    let attributes = element
        .attributes
        .iter()
        .flat_map(|it| match (&*element.name, &*it.name) {
            ("nvpair", "name") => [Some((it.value.clone(), &*it.name)), None],
            (_, "class") => [Some((format!("class={}", it.value), &*it.name)), None],
            (_, name) => [
                Some((format!("@{name}"), name)),
                (element.name == "op").then(|| (name.into(), name)),
            ],
        });
    for (name, attribute) in [(format!("<{}>", element.name), "")]
        .into_iter()
        .chain(attributes.flatten())
    {
        let flaw = |message: String| element.flaw_at(attribute, message);
        results.extend(
            gone.get(&*name)
                .map(|lack| lacking(input, &name, *lack, flaw)),
        );
    }
    // An agent's parameters may have any name.
    let children = element
        .children
        .iter()
        .filter(|it| it.name != "nvpair" || element.name == "meta_attributes");
    children.for_each(|child| walk(input, child, gone, results));
}

fn anonymous_twins(input: &Input, clone: usize) -> Option<Finding> {
    let cib = input.cib;
    let resource = &input.cib.resources[clone];
    let setting = resource
        .meta
        .get("clone-node-max")
        .filter(|it| ocfkit_cib::score(&it.value) > Some(1))?;
    let release = Pacemaker::bringing(ReleaseChange::UniqueByDefault);
    let message = format!(
        "clone-node-max of {} has no effect before Pacemaker {release}, unless globally-unique is true",
        resource.id
    );
    let flaw = Flaw::at(&setting.span, message)
        .about(&resource.id)
        .about("clone-node-max");
    let consequence = Some(format!(
        "from {release} the clone is unique, so that its instances get other names"
    ));
    (cib.meta(clone, "globally-unique").is_none() && input.pacemaker < release).then(|| Finding {
        level: Level::Should,
        consequence,
        ..input.fail(&SUPPORTED, flaw)
    })
}

fn apostrophes(input: &Input, element: &Element, results: &mut Vec<Finding>) {
    for attribute in element
        .attributes
        .iter()
        .filter(|it| it.value.contains('\''))
    {
        let owner = element.get("id").unwrap_or(&element.name);
        let message = format!(
            "the {} of {owner} has an apostrophe, which an upgrade stumbles over",
            attribute.name
        );
        let flaw = element
            .flaw_at(&attribute.name, message)
            .about(&attribute.name)
            .about("apostrophe");
        let effect = "an upgraded node computes another digest, and refuses this CIB from its peers and from its disk";
        let remedy = if attribute.name == "exit-reason" {
            "none, after crm_resource --cleanup"
        } else {
            "none"
        };
        let consequence = Some(effect.into());
        let expected = Some(remedy.into());
        results.push(Finding {
            consequence,
            expected,
            ..input.fail(&SUPPORTED, flaw)
        });
    }
    element
        .children
        .iter()
        .for_each(|child| apostrophes(input, child, results));
}

pub fn check(input: &Input, results: &mut Vec<Finding>) {
    results.extend(
        input
            .cib
            .properties
            .iter()
            .filter_map(|(name, setting)| property(input, name, setting)),
    );
    let gone = HashMap::from_iter(
        [NameScope::Syntax, NameScope::Meta]
            .into_iter()
            .flat_map(|it| input.pacemaker.lacking(it)),
    );
    input
        .configuration
        .filter(|_| !gone.is_empty())
        .inspect(|it| walk(input, it, &gone, results));
    if input.goal.has(ReleaseChange::PlainApostrophes)
        && !input.pacemaker.has(ReleaseChange::PlainApostrophes)
    {
        input
            .configuration
            .into_iter()
            .chain(input.status)
            .for_each(|part| apostrophes(input, part, results));
    }
    let clones =
        (0..input.cib.resources.len()).filter(|it| input.cib.resources[*it].kind == Kind::Clone);
    results.extend(clones.filter_map(|clone| anonymous_twins(input, clone)));
}
