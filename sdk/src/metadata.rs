//! OCF 1.1 metadata.

use std::io;
use std::time::Duration;

use quick_xml::escape::partial_escape;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::parameter_spec::ParameterSpec;
use crate::{Agent, Definition, Kind};

type Writer = quick_xml::Writer<Vec<u8>>;
type Element<'a> = quick_xml::ElementWriter<'a, Vec<u8>>;

pub fn render<A: Agent>(definition: &Definition<A>) -> crate::Result<String> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    // UTF-8 is XML's default, and crmsh 4.4 cannot read a document that declares it.
    xml.write_event(Event::Decl(BytesDecl::new("1.0", None, None)))?;
    let attributes = [
        ("name", Some(definition.name)),
        ("version", definition.version),
    ];
    element(&mut xml, "resource-agent", &attributes)
        .write_inner_content(|xml| write_agent(xml, definition))?;
    Ok(String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n")
}

fn write_agent<A: Agent>(xml: &mut Writer, definition: &Definition<A>) -> io::Result<()> {
    element(xml, "version", &[]).write_text_content(BytesText::new("1.1"))?;
    write_descriptions(xml, A::DESCRIPTION)?;
    element(xml, "parameters", &[]).write_inner_content(|xml| write_parameters(xml, definition))?;
    element(xml, "actions", &[]).write_inner_content(|xml| write_actions(xml, definition))?;
    Ok(())
}

fn write_descriptions(xml: &mut Writer, doc: &str) -> io::Result<()> {
    let summary = doc.lines().next().unwrap_or_default().trim_end_matches('.');
    for (name, text) in [("longdesc", doc), ("shortdesc", summary)] {
        let text = BytesText::from_escaped(partial_escape(without_controls(text)));
        element(xml, name, &[("lang", Some("en"))]).write_text_content(text)?;
    }
    Ok(())
}

fn write_parameters<A: Agent>(xml: &mut Writer, definition: &Definition<A>) -> io::Result<()> {
    let can_reload = definition.actions().contains(&"reload-agent");
    for spec in A::SPECS {
        let attributes = [
            ("name", Some(spec.name)),
            ("required", spec.default.is_none().then_some("1")),
            ("unique-group", spec.unique_group),
            (
                "reloadable",
                (spec.is_reloadable && can_reload).then_some("1"),
            ),
        ];
        element(xml, "parameter", &attributes)
            .write_inner_content(|xml| write_parameter(xml, spec))?;
        if spec.former_name.is_some() {
            element(xml, "parameter", &[("name", spec.former_name)])
                .write_inner_content(|xml| write_former_parameter(xml, spec))?;
        }
    }
    Ok(())
}

fn write_parameter(xml: &mut Writer, spec: &ParameterSpec) -> io::Result<()> {
    if spec.is_deprecated {
        element(xml, "deprecated", &[]).write_empty()?;
    }
    let mut doc = spec.doc.to_owned();
    if spec.has_range {
        doc.push_str(&format!("\n\nIt is {}.", spec.describe_range()));
    }
    let mut default = spec.default.filter(|default| !default.is_empty());
    // Tools cache metadata by agent, so a default that depends on the resource is only described.
    if spec.default_depends_on_instance()
        && let Some(pattern) = default.take()
    {
        doc.push_str(&format!(
            "\n\nThe default is {pattern}, with the resource's name filled in."
        ));
    }
    write_descriptions(xml, &doc)?;
    write_content(xml, spec.kind, default)
}

fn write_former_parameter(xml: &mut Writer, spec: &ParameterSpec) -> io::Result<()> {
    element(xml, "deprecated", &[]).write_inner_content(|xml| {
        element(xml, "replaced-with", &[("name", Some(spec.name))]).write_empty()?;
        Ok(())
    })?;
    write_descriptions(xml, &format!("The former name of {}.", spec.name))?;
    write_content(xml, spec.kind, None)
}

fn write_content(xml: &mut Writer, kind: Kind, default: Option<&str>) -> io::Result<()> {
    let type_name = match kind {
        Kind::Select(_) => "select",
        Kind::Integer => "integer",
        Kind::Boolean => "boolean",
        Kind::String | Kind::Secret => "string",
    };
    let content = element(
        xml,
        "content",
        &[("type", Some(type_name)), ("default", default)],
    );
    match kind {
        Kind::Select(options) => content.write_inner_content(|xml| write_options(xml, options))?,
        _ => content.write_empty()?,
    };
    Ok(())
}

fn write_options(xml: &mut Writer, options: &[&str]) -> io::Result<()> {
    for option in options {
        element(xml, "option", &[("value", Some(option))]).write_empty()?;
    }
    Ok(())
}

fn write_actions<A: Agent>(xml: &mut Writer, definition: &Definition<A>) -> io::Result<()> {
    for name in definition.actions() {
        if name != "monitor" {
            let timeout = format_duration(definition.timeout_of(name));
            element(
                xml,
                "action",
                &[("name", Some(name)), ("timeout", Some(&timeout))],
            )
            .write_empty()?;
        }
    }
    write_monitors(xml, definition)
}

fn write_monitors<A: Agent>(xml: &mut Writer, definition: &Definition<A>) -> io::Result<()> {
    let timeout = format_duration(definition.timeout_of("monitor"));
    let roles: &[Option<&str>] = if definition.roles.is_some() {
        &[Some("Promoted"), Some("Unpromoted")]
    } else {
        &[None]
    };
    // Pacemaker tells monitors apart by their intervals, so each gets one of its own.
    let mut taken_intervals = Vec::new();
    for (depth, &wanted_interval) in &definition.monitor_intervals {
        for &role in roles {
            let mut interval = wanted_interval;
            while taken_intervals.contains(&interval) {
                interval += Duration::from_secs(1);
            }
            taken_intervals.push(interval);

            let interval = format_duration(interval);
            let depth = depth.to_string();
            let attributes = [
                ("name", Some("monitor")),
                ("timeout", Some(&timeout)),
                ("interval", Some(&interval)),
                ("depth", Some(&depth)),
                ("role", role),
            ];
            element(xml, "action", &attributes).write_empty()?;
        }
    }
    Ok(())
}

/// Begins an element, with those of the attributes that have a value.
fn element<'a>(
    xml: &'a mut Writer,
    name: &'a str,
    attributes: &[(&str, Option<&str>)],
) -> Element<'a> {
    let mut element = xml.create_element(name);
    for &(attribute, value) in attributes {
        if let Some(value) = value {
            element = element.with_attribute((attribute, without_controls(value).as_str()));
        }
    }
    element
}

/// XML cannot hold control characters at all.
fn without_controls(text: &str) -> String {
    text.replace(
        |character: char| character.is_control() && character != '\n',
        " ",
    )
}

fn format_duration(duration: Duration) -> String {
    if duration.subsec_millis() == 0 {
        format!("{}s", duration.as_secs())
    } else {
        format!("{}ms", duration.as_millis())
    }
}
