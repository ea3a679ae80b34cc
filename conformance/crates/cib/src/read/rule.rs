//! Evaluates rules about node attributes.

use std::cmp::Ordering;

use ocfkit_source::xml::Element;

use crate::{Node, NodeIndex};

/// The `operation` of an `<expression>`.
#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Defined,
    NotDefined,
}

impl Operator {
    fn parse(word: &str) -> Option<Self> {
        match word {
            "eq" => Some(Self::Equal),
            "ne" => Some(Self::NotEqual),
            "lt" => Some(Self::Less),
            "lte" => Some(Self::LessOrEqual),
            "gt" => Some(Self::Greater),
            "gte" => Some(Self::GreaterOrEqual),
            "defined" => Some(Self::Defined),
            "not_defined" => Some(Self::NotDefined),
            _ => None,
        }
    }
}

/// The nodes for which a rule holds, or why that cannot be known from the configuration.
pub fn matching_nodes(rule: &Element, nodes: &[Node]) -> Result<Vec<NodeIndex>, String> {
    let holds = evaluate(rule, nodes)?;
    Ok((0..nodes.len()).filter(|&node| holds[node]).collect())
}

/// For each node, whether a rule or one of its conditions holds.
fn evaluate(element: &Element, nodes: &[Node]) -> Result<Vec<bool>, String> {
    let is_literal = matches!(element.get("value-source"), None | Some("literal"));
    match element.name.as_str() {
        "rule" if element.get("id-ref").is_none() => evaluate_rule(element, nodes),
        "expression" if is_literal => evaluate_expression(element, nodes),
        "date_expression" => Err("depends on the time".into()),
        other => Err(format!(
            "holds a kind of <{other}> that ocfkit does not evaluate"
        )),
    }
}

fn evaluate_rule(rule: &Element, nodes: &[Node]) -> Result<Vec<bool>, String> {
    let mut conditions = Vec::new();
    for child in &rule.children {
        conditions.push(evaluate(child, nodes)?);
    }
    let one_is_enough = rule.get("boolean-op") == Some("or");
    let holds_on = |node: NodeIndex| {
        if one_is_enough {
            conditions.iter().any(|holds| holds[node])
        } else {
            conditions.iter().all(|holds| holds[node])
        }
    };
    Ok((0..nodes.len()).map(holds_on).collect())
}

fn evaluate_expression(expression: &Element, nodes: &[Node]) -> Result<Vec<bool>, String> {
    let name = expression.get("attribute").unwrap_or_default();
    if nodes.iter().all(|node| node.attribute(name).is_none()) {
        return Err(format!(
            "depends on the attribute {name}, which only a running cluster may have"
        ));
    }
    let holds_on = |node: &Node| is_satisfied(expression, node.attribute(name));
    Ok(nodes.iter().map(holds_on).collect())
}

/// `actual` is the node's value of the attribute.
fn is_satisfied(expression: &Element, actual: Option<&str>) -> bool {
    let Some(operator) = expression.get("operation").and_then(Operator::parse) else {
        return false;
    };
    let Some(actual) = actual else {
        return matches!(operator, Operator::NotDefined | Operator::NotEqual);
    };
    let ordering = compare(actual, expression, operator);
    match operator {
        Operator::Equal => ordering.is_eq(),
        Operator::NotEqual => ordering.is_ne(),
        Operator::Less => ordering.is_lt(),
        Operator::LessOrEqual => ordering.is_le(),
        Operator::Greater => ordering.is_gt(),
        Operator::GreaterOrEqual => ordering.is_ge(),
        Operator::Defined => true,
        Operator::NotDefined => false,
    }
}

/// Compares a value with that of the expression, as a version, a number or a string.
fn compare(actual: &str, expression: &Element, operator: Operator) -> Ordering {
    let wanted = expression.get("value").unwrap_or_default();
    let is_numeric = match expression.get("type") {
        Some("version") => return version_parts(actual).cmp(&version_parts(wanted)),
        Some(value_type) => matches!(value_type, "integer" | "number"),
        None => !matches!(operator, Operator::Equal | Operator::NotEqual),
    };
    if is_numeric
        && let Ok(actual) = actual.trim().parse::<f64>()
        && let Ok(wanted) = wanted.trim().parse::<f64>()
    {
        return actual.total_cmp(&wanted);
    }
    actual.to_lowercase().cmp(&wanted.to_lowercase())
}

fn version_parts(version: &str) -> Vec<u64> {
    version
        .split('.')
        .map(|part| part.parse().unwrap_or(0))
        .collect()
}
