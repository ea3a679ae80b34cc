//! OCF 1.1 metadata.

use std::time::Duration;

use crate::parameters::Spec;
use crate::{Agent, Definition, Kind};

fn escape(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn time(duration: Duration) -> String {
    if duration.subsec_millis() == 0 {
        format!("{}s", duration.as_secs())
    } else {
        format!("{}ms", duration.as_millis())
    }
}

fn descriptions(doc: &str, indent: &str) -> String {
    let short = doc.lines().next().unwrap_or_default().trim_end_matches('.');
    format!(
        "{indent}<longdesc lang=\"en\">{}</longdesc>\n{indent}<shortdesc lang=\"en\">{}</shortdesc>\n",
        escape(doc),
        escape(short)
    )
}

fn content(spec: &Spec, with_default: bool) -> String {
    // Tools cache metadata by agent, so a default that depends on the resource is only described.
    let default = spec.default.filter(|default| with_default && !default.is_empty() && !spec.default_varies());
    let default = default.map(|default| format!(" default=\"{}\"", escape(default))).unwrap_or_default();
    let kind = match spec.kind {
        Kind::Select(words) => {
            let options: String =
                words.iter().map(|word| format!("        <option value=\"{}\"/>\n", escape(word))).collect();
            return format!("      <content type=\"select\"{default}>\n{options}      </content>\n");
        }
        Kind::Integer => "integer",
        Kind::Boolean => "boolean",
        Kind::String | Kind::Secret => "string",
    };
    format!("      <content type=\"{kind}\"{default}/>\n")
}

fn parameter(spec: &Spec, reloads: bool) -> String {
    let mut attributes = spec.unique.map(|group| format!(" unique-group=\"{}\"", escape(group))).unwrap_or_default();
    attributes.extend((spec.reloadable && reloads).then_some(" reloadable=\"1\""));
    let required = if spec.default.is_none() { " required=\"1\"" } else { "" };
    let deprecated = if spec.deprecated { "      <deprecated/>\n" } else { "" };
    let mut doc = spec.doc.to_owned();
    doc.extend(spec.has_range.then(|| format!("\n\nIt is {}.", spec.range())));
    doc.extend(
        spec.default
            .filter(|_| spec.default_varies())
            .map(|default| format!("\n\nThe default is {default}, with the resource's name filled in.")),
    );
    let name = spec.name;
    let mut xml = format!(
        "    <parameter name=\"{name}\"{required}{attributes}>\n{deprecated}{}{}    </parameter>\n",
        descriptions(&doc, "      "),
        content(spec, true)
    );
    if let Some(old) = spec.formerly {
        let inside = descriptions(&format!("The former name of {name}."), "      ") + &content(spec, false);
        xml += &format!(
            "    <parameter name=\"{old}\">\n      <deprecated><replaced-with \
             name=\"{name}\"/></deprecated>\n{inside}    </parameter>\n"
        );
    }
    xml
}

pub fn render<A: Agent>(definition: &Definition<A>) -> String {
    let action = |name: &str, more: String| {
        format!("    <action name=\"{}\" timeout=\"{}\"{more}/>\n", escape(name), time(definition.timeout_of(name)))
    };
    let mut actions: String = definition
        .actions()
        .into_iter()
        .filter(|name| *name != "monitor")
        .map(|name| action(name, String::new()))
        .collect();
    // Pacemaker tells monitors apart by their intervals, so each gets one of its own.
    let mut taken = Vec::new();
    let roles: &[&str] =
        if definition.roles.is_some() { &[" role=\"Promoted\"", " role=\"Unpromoted\""] } else { &[""] };
    for (depth, &wanted) in &definition.monitors {
        for role in roles {
            let mut interval = wanted;
            while taken.contains(&interval) {
                interval += Duration::from_secs(1);
            }
            taken.push(interval);
            actions += &action("monitor", format!(" interval=\"{}\" depth=\"{depth}\"{role}", time(interval)));
        }
    }
    // UTF-8 is XML's default, and crmsh 4.4 cannot read a document that declares it.
    let reloads = definition.actions().contains(&"reload-agent");
    format!(
        "<?xml version=\"1.0\"?>\n<resource-agent name=\"{}\"{}>\n  <version>1.1</version>\n{}  <parameters>\n{}  \
         </parameters>\n  <actions>\n{actions}  </actions>\n</resource-agent>\n",
        escape(definition.name),
        definition.version.map(|version| format!(" version=\"{}\"", escape(version))).unwrap_or_default(),
        descriptions(A::DESCRIPTION, "  "),
        A::SPECS.iter().map(|spec| parameter(spec, reloads)).collect::<String>(),
    )
}
