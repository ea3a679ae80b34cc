//! Lays out roles, faults and writes along one axis of time, for the HTML report.

use std::collections::BTreeSet;

use ocfkit_findings::Subject;
use ocfkit_source::text::count;
use serde_json::{Value, json};

const MARGIN: f64 = 40.0;
const WIDTH: f64 = 1300.0;
const HEAD: usize = 50;
const LANE: usize = 46;
/// So that a single write can be seen.
const THINNEST: f64 = 2.0;

pub fn chart(subject: &Subject) -> Option<Value> {
    let history = subject.history.as_ref()?;
    let start = history.stories.first()?.from;
    let end = history.stories.last()?.to;
    let x = |time: f64| {
        (10.0 * (MARGIN + WIDTH * (time - start).max(0.0) / (end - start).max(1.0))).round() / 10.0
    };
    let nodes = Vec::from_iter(BTreeSet::from_iter(
        history.roles.iter().map(|tenure| &tenure.node),
    ));
    let y =
        |node: &String| HEAD + LANE * nodes.iter().position(|known| *known == node).unwrap_or(0);
    let bar = |class: Value, node: &String, from: f64, to: f64, title: String| {
        let title = format!("{title}, {from:.1}s to {to:.1}s");
        json!({ "class": class, "x": x(from), "y": y(node), "width": (x(to) - x(from)).max(THINNEST), "title": title })
    };
    let roles = history
        .roles
        .iter()
        .map(|it| bar(json!(it.role), &it.node, it.from, it.to, it.role.clone()));
    let writes = history.writes.iter().map(|it| {
        let title = format!(
            "{}, values {} to {}",
            count(it.count, "write"),
            it.values[0],
            it.values[1]
        );
        bar(json!(it.fate), &it.node, it.from, it.to, title)
    });
    let stories = history.stories.iter().map(|it| {
        let name = it.name.trim_start_matches("cluster-");
        json!({ "x": x(it.from), "width": x(it.to) - x(it.from), "name": name })
    });
    let is_fault = |kind: &str| ["step", "fencing"].contains(&kind);
    let faults = subject
        .timeline
        .iter()
        .filter(|event| is_fault(&event.kind))
        .map(|event| json!({ "x": x(event.seconds), "class": event.kind, "title": event.to_string().trim() }));
    let ticks = (start.ceil() as usize..=end as usize).filter(|second| second % 10 == 0);
    Some(json!({
        "width": WIDTH + 2.0 * MARGIN,
        "top": HEAD,
        "bottom": HEAD + LANE * nodes.len(),
        "nodes": Vec::from_iter(nodes.iter().map(|node| json!({ "name": node, "y": y(node) }))),
        "roles": Vec::from_iter(roles),
        "writes": Vec::from_iter(writes),
        "stories": Vec::from_iter(stories),
        "faults": Vec::from_iter(faults),
        "ticks": Vec::from_iter(ticks.map(|second| json!({ "x": x(second as f64), "second": second }))),
    }))
}
