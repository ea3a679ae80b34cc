//! OCF 1.1 metadata.

use std::io;
use std::time::Duration;

use quick_xml::escape::partial_escape;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::parameters::Spec;
use crate::{Agent, Definition, Kind};

type Writer = quick_xml::Writer<Vec<u8>>;

/// XML cannot hold these at all.
fn clean(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

/// Begins an element, with those of the attributes that have a value.
fn tag<'a>(
    xml: &'a mut Writer,
    name: &'a str,
    attributes: &[(&str, Option<&str>)],
) -> quick_xml::ElementWriter<'a, Vec<u8>> {
    let given = attributes
        .iter()
        .filter_map(|(name, value)| Some((*name, clean((*value)?))));
    given.fold(xml.create_element(name), |tag, (name, value)| {
        tag.with_attribute((name, &*value))
    })
}

fn time(duration: Duration) -> String {
    if duration.subsec_millis() == 0 {
        format!("{}s", duration.as_secs())
    } else {
        format!("{}ms", duration.as_millis())
    }
}

fn descriptions(xml: &mut Writer, doc: &str) -> io::Result<()> {
    let short = doc.lines().next().unwrap_or_default().trim_end_matches('.');
    for (name, text) in [("longdesc", doc), ("shortdesc", short)] {
        tag(xml, name, &[("lang", Some("en"))])
            .write_text_content(BytesText::from_escaped(partial_escape(clean(text))))?;
    }
    Ok(())
}

fn content(xml: &mut Writer, spec: &Spec, with_default: bool) -> io::Result<()> {
    // Tools cache metadata by agent, so a default that depends on the resource is only described.
    let default = spec
        .default
        .filter(|default| with_default && !default.is_empty() && !spec.default_varies());
    let kind = match spec.kind {
        Kind::Select(_) => "select",
        Kind::Integer => "integer",
        Kind::Boolean => "boolean",
        Kind::String | Kind::Secret => "string",
    };
    let content = tag(
        xml,
        "content",
        &[("type", Some(kind)), ("default", default)],
    );
    let Kind::Select(words) = spec.kind else {
        return content.write_empty().map(drop);
    };
    let options = |xml: &mut Writer| {
        words.iter().try_for_each(|word| {
            tag(xml, "option", &[("value", Some(word))])
                .write_empty()
                .map(drop)
        })
    };
    content.write_inner_content(options).map(drop)
}

fn parameter(xml: &mut Writer, spec: &Spec, reloads: bool) -> io::Result<()> {
    let mut doc = spec.doc.to_owned();
    doc.extend(
        spec.has_range
            .then(|| format!("\n\nIt is {}.", spec.range())),
    );
    let varying = spec.default.filter(|_| spec.default_varies());
    doc.extend(varying.map(|default| {
        format!("\n\nThe default is {default}, with the resource's name filled in.")
    }));
    let attributes = [
        ("name", Some(spec.name)),
        ("required", spec.default.is_none().then_some("1")),
        ("unique-group", spec.unique),
        ("reloadable", (spec.reloadable && reloads).then_some("1")),
    ];
    tag(xml, "parameter", &attributes).write_inner_content(|xml| {
        if spec.deprecated {
            tag(xml, "deprecated", &[]).write_empty()?;
        }
        descriptions(xml, &doc).and_then(|()| content(xml, spec, true))
    })?;
    if spec.formerly.is_some() {
        tag(xml, "parameter", &[("name", spec.formerly)]).write_inner_content(|xml| {
            let successor = |xml: &mut Writer| {
                tag(xml, "replaced-with", &attributes[..1])
                    .write_empty()
                    .map(drop)
            };
            tag(xml, "deprecated", &[]).write_inner_content(successor)?;
            descriptions(xml, &format!("The former name of {}.", spec.name))
                .and_then(|()| content(xml, spec, false))
        })?;
    }
    Ok(())
}

fn actions<A: Agent>(xml: &mut Writer, definition: &Definition<A>) -> io::Result<()> {
    let mut action = |name: &str, more: &[(&str, Option<&str>)]| {
        let timeout = time(definition.timeout_of(name));
        tag(
            xml,
            "action",
            &[&[("name", Some(name)), ("timeout", Some(&*timeout))], more].concat(),
        )
        .write_empty()
        .map(drop)
    };
    definition
        .actions()
        .into_iter()
        .filter(|name| *name != "monitor")
        .try_for_each(|name| action(name, &[]))?;
    // Pacemaker tells monitors apart by their intervals, so each gets one of its own.
    let mut taken = Vec::new();
    let roles: &[Option<&str>] = if definition.roles.is_some() {
        &[Some("Promoted"), Some("Unpromoted")]
    } else {
        &[None]
    };
    for (depth, &wanted) in &definition.monitors {
        for &role in roles {
            let mut interval = wanted;
            while taken.contains(&interval) {
                interval += Duration::from_secs(1);
            }
            taken.push(interval);
            action(
                "monitor",
                &[
                    ("interval", Some(&time(interval))),
                    ("depth", Some(&depth.to_string())),
                    ("role", role),
                ],
            )?;
        }
    }
    Ok(())
}

pub fn render<A: Agent>(definition: &Definition<A>) -> crate::Result<String> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    // UTF-8 is XML's default, and crmsh 4.4 cannot read a document that declares it.
    xml.write_event(Event::Decl(BytesDecl::new("1.0", None, None)))?;
    let reloads = definition.actions().contains(&"reload-agent");
    let root = tag(
        &mut xml,
        "resource-agent",
        &[
            ("name", Some(definition.name)),
            ("version", definition.version),
        ],
    );
    root.write_inner_content(|xml| {
        tag(xml, "version", &[]).write_text_content(BytesText::new("1.1"))?;
        descriptions(xml, A::DESCRIPTION)?;
        let parameters = |xml: &mut Writer| {
            A::SPECS
                .iter()
                .try_for_each(|spec| parameter(xml, spec, reloads))
        };
        tag(xml, "parameters", &[]).write_inner_content(parameters)?;
        tag(xml, "actions", &[])
            .write_inner_content(|xml| actions(xml, definition))
            .map(drop)
    })?;
    Ok(String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n")
}
