//! Rules about node attributes.

use std::cmp::Ordering;

use ocfkit_source::xml::Element;

use crate::Node;

/// The nodes for which a rule holds, or why that cannot be known from the configuration.
pub fn matching_nodes(rule: &Element, nodes: &[Node]) -> Result<Vec<usize>, String> {
    Ok(truths(rule, nodes)?
        .into_iter()
        .enumerate()
        .filter(|(_, holds)| *holds)
        .map(|(index, _)| index)
        .collect())
}

fn truths(part: &Element, nodes: &[Node]) -> Result<Vec<bool>, String> {
    match part.name.as_str() {
        "rule" if part.get("id-ref").is_none() => {
            let needs_all = part.get("boolean-op") != Some("or");
            let parts = part
                .children
                .iter()
                .map(|child| truths(child, nodes))
                .collect::<Result<Vec<_>, _>>()?;
            let holding = |node: usize| parts.iter().filter(|part| part[node]).count();
            Ok((0..nodes.len())
                .map(|node| holding(node) >= if needs_all { parts.len() } else { 1 })
                .collect())
        }
        "expression"
            if part
                .get("value-source")
                .is_none_or(|source| source == "literal") =>
        {
            let name = part.get("attribute").unwrap_or_default();
            if !nodes.iter().any(|node| node.attributes.contains_key(name)) {
                return Err(format!(
                    "depends on the attribute {name}, which only a running cluster may have"
                ));
            }
            Ok(nodes
                .iter()
                .map(|node| holds(part, node.attributes.get(name).map(String::as_str)))
                .collect())
        }
        "date_expression" => Err("depends on the time".into()),
        other => Err(format!(
            "holds a kind of <{other}> that ocfkit does not evaluate"
        )),
    }
}

fn holds(expression: &Element, actual: Option<&str>) -> bool {
    let operation = expression.get("operation").unwrap_or_default();
    let wanted = expression.get("value").unwrap_or_default();
    let Some(actual) = actual else {
        return matches!(operation, "not_defined" | "ne");
    };
    let parts = |text: &str| {
        text.split('.')
            .map(|part| part.parse().unwrap_or(0))
            .collect::<Vec<u64>>()
    };
    let numbers = actual
        .trim()
        .parse::<f64>()
        .ok()
        .zip(wanted.trim().parse::<f64>().ok());
    let order = match (expression.get("type"), numbers) {
        (Some("version"), _) => parts(actual).cmp(&parts(wanted)),
        (Some("integer" | "number"), Some((actual, wanted))) => actual.total_cmp(&wanted),
        (None, Some((actual, wanted))) if !matches!(operation, "eq" | "ne") => {
            actual.total_cmp(&wanted)
        }
        _ => actual.to_lowercase().cmp(&wanted.to_lowercase()),
    };
    match operation {
        "eq" => order == Ordering::Equal,
        "ne" => order != Ordering::Equal,
        "lt" => order.is_lt(),
        "lte" => order.is_le(),
        "gt" => order.is_gt(),
        "gte" => order.is_ge(),
        other => other == "defined",
    }
}
