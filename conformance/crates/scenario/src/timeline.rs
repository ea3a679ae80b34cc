//! What happened in a scenario, in order of time.

use std::time::Instant;

use ocfkit_findings::{EventKind, TimelineEvent};

const MAX_EVENTS: usize = 50_000;
/// In the place of a node, for an event that concerns the whole cluster.
pub const NO_NODE: &str = "";

/// The seconds from `start` to `time`, in whole milliseconds.
pub fn seconds_between(start: Instant, time: Instant) -> f64 {
    time.saturating_duration_since(start).as_millis() as f64 / 1000.0
}

/// Keeps the events for the report, and shows each to the caller as it comes.
pub struct Timeline<'a> {
    pub events: Vec<TimelineEvent>,
    started_at: Instant,
    on_event: &'a dyn Fn(&TimelineEvent),
}

impl<'a> Timeline<'a> {
    pub fn new(started_at: Instant, on_event: &'a dyn Fn(&TimelineEvent)) -> Self {
        Self {
            events: Vec::new(),
            started_at,
            on_event,
        }
    }

    pub fn record(&mut self, at: Instant, node: &str, kind: EventKind, text: String) {
        self.insert(self.event(at, node, kind, text));
    }

    pub fn record_failure(&mut self, at: Instant, node: &str, kind: EventKind, text: String) {
        self.insert(TimelineEvent {
            is_failure: true,
            ..self.event(at, node, kind, text)
        });
    }

    fn event(&self, at: Instant, node: &str, kind: EventKind, text: String) -> TimelineEvent {
        TimelineEvent {
            seconds: seconds_between(self.started_at, at),
            node: node.into(),
            kind,
            text,
            is_failure: false,
        }
    }

    fn insert(&mut self, event: TimelineEvent) {
        (self.on_event)(&event);
        if self.events.len() < MAX_EVENTS {
            let position = self
                .events
                .partition_point(|earlier| earlier.seconds <= event.seconds);
            self.events.insert(position, event);
        }
    }
}
