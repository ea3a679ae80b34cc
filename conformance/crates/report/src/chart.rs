//! Lays out roles, faults and writes along one axis of time, for the HTML report.

use std::collections::BTreeSet;
use std::ops::Range;

use ocfkit_findings::history::{History, RolePeriod, StoryWrites, WriteBatch};
use ocfkit_findings::{EventKind, Subject, TimelineEvent};
use ocfkit_source::text::count;
use serde_json::{Value, json};

const MARGIN: f64 = 40.0;
const PLOT_WIDTH: f64 = 1300.0;
const HEADER_HEIGHT: usize = 50;
const LANE_HEIGHT: usize = 46;
/// So that a single write can be seen.
const MIN_BAR_WIDTH: f64 = 2.0;
const SECONDS_PER_TICK: usize = 10;

/// The shapes that the template draws, or `None` if no client wrote to the subject.
pub fn lay_out(subject: &Subject) -> Option<Value> {
    let history = subject.cluster.history.as_ref()?;
    let axes = Axes::new(history)?;
    let nodes: Vec<Value> = axes
        .nodes
        .iter()
        .map(|node| axes.node_label(node))
        .collect();
    let roles: Vec<Value> = history
        .roles
        .iter()
        .map(|period| axes.role_bar(period))
        .collect();
    let writes: Vec<Value> = history
        .writes
        .iter()
        .map(|batch| axes.write_bar(batch))
        .collect();
    let stories: Vec<Value> = history
        .stories
        .iter()
        .map(|story| axes.story_band(story))
        .collect();
    let faults: Vec<Value> = subject
        .cluster
        .timeline
        .iter()
        .filter(|event| matches!(event.kind, EventKind::Step | EventKind::Fencing))
        .map(|event| axes.fault_marker(event))
        .collect();
    Some(json!({
        "width": PLOT_WIDTH + 2.0 * MARGIN,
        "top": HEADER_HEIGHT,
        "bottom": HEADER_HEIGHT + LANE_HEIGHT * nodes.len(),
        "nodes": nodes,
        "roles": roles,
        "writes": writes,
        "stories": stories,
        "faults": faults,
        "ticks": axes.ticks(),
    }))
}

/// Time runs to the right, and each node has a lane.
struct Axes<'a> {
    start: f64,
    end: f64,
    nodes: BTreeSet<&'a str>,
}

impl<'a> Axes<'a> {
    fn new(history: &'a History) -> Option<Self> {
        Some(Self {
            start: history.stories.first()?.from,
            end: history.stories.last()?.to,
            nodes: history
                .roles
                .iter()
                .map(|period| period.node.as_str())
                .collect(),
        })
    }

    /// Rounded to a tenth of a pixel.
    fn x(&self, seconds: f64) -> f64 {
        let elapsed = (seconds - self.start).max(0.0);
        let duration = (self.end - self.start).max(1.0);
        let x = MARGIN + PLOT_WIDTH * elapsed / duration;
        (10.0 * x).round() / 10.0
    }

    fn y(&self, node: &str) -> usize {
        let lane = self.nodes.iter().position(|known| *known == node);
        HEADER_HEIGHT + LANE_HEIGHT * lane.unwrap_or(0)
    }

    fn node_label(&self, node: &str) -> Value {
        json!({ "name": node, "y": self.y(node) })
    }

    fn role_bar(&self, period: &RolePeriod) -> Value {
        self.bar(
            json!(period.role),
            &period.node,
            period.from..period.to,
            period.role.name(),
        )
    }

    fn write_bar(&self, batch: &WriteBatch) -> Value {
        let [lowest, highest] = batch.values;
        let title = format!(
            "{}, values {lowest} to {highest}",
            count(batch.count, "write")
        );
        self.bar(
            json!(batch.outcome),
            &batch.node,
            batch.from..batch.to,
            &title,
        )
    }

    fn bar(&self, class: Value, node: &str, seconds: Range<f64>, title: &str) -> Value {
        let Range { start, end } = seconds;
        json!({
            "class": class,
            "x": self.x(start),
            "y": self.y(node),
            "width": (self.x(end) - self.x(start)).max(MIN_BAR_WIDTH),
            "title": format!("{title}, {start:.1}s to {end:.1}s"),
        })
    }

    fn story_band(&self, story: &StoryWrites) -> Value {
        json!({
            "x": self.x(story.from),
            "width": self.x(story.to) - self.x(story.from),
            "name": story.name.trim_start_matches("cluster-"),
        })
    }

    fn fault_marker(&self, event: &TimelineEvent) -> Value {
        json!({
            "x": self.x(event.seconds),
            "class": event.kind,
            "title": event.to_string().trim(),
        })
    }

    fn ticks(&self) -> Vec<Value> {
        (self.start.ceil() as usize..=self.end as usize)
            .filter(|second| second % SECONDS_PER_TICK == 0)
            .map(|second| json!({ "x": self.x(second as f64), "second": second }))
            .collect()
    }
}
