//! All that the clients did and all that the instances were, in seconds since the cluster was switched on.

use std::collections::{BTreeMap, BTreeSet};

use ocfkit_cluster::Errand;
use ocfkit_findings::history::{Burst, Fate, Tenure};
use ocfkit_ocf::Action;

/// Writes that are further apart are drawn apart.
const BURST_GAP: f64 = 0.5;

pub struct Write {
    pub value: u32,
    pub node: String,
    pub began: f64,
    pub acknowledged: Option<f64>,
}

pub struct Read {
    pub node: String,
    pub began: f64,
    /// Sorted.
    pub values: Vec<u32>,
}

impl Read {
    pub fn has(&self, value: u32) -> bool {
        self.values.binary_search(&value).is_ok()
    }
}

pub struct Span {
    pub node: String,
    pub from: f64,
    /// Infinite while it lasts.
    pub to: f64,
    /// Whether the action that began it succeeded.
    pub took_effect: bool,
}

impl Span {
    pub fn holds(&self, node: &str, time: f64) -> bool {
        self.node == node && (self.from..=self.to).contains(&time)
    }
}

#[derive(Default)]
pub struct Ledger {
    /// Without roles, the instance that runs is the one that may take writes.
    pub has_roles: bool,
    /// In the order of their values, which count from 1.
    pub writes: Vec<Write>,
    pub reads: Vec<Read>,
    /// From the end of a start until the instance begins to stop, or dies.
    pub lives: Vec<Span>,
    /// From the beginning of a promote to the end of the demote: all the time in which a write may be acknowledged.
    pub reigns: Vec<Span>,
    pub lost: BTreeSet<u32>,
    /// Why the last run of a command failed, by node.
    pub complaints: BTreeMap<(String, Errand), String>,
    /// The nodes on which a role is changing.
    pub busy: BTreeSet<String>,
}

fn open(spans: &mut Vec<Span>, node: &str, from: f64) {
    if !spans.iter().any(|span| span.holds(node, f64::INFINITY)) {
        spans.push(Span {
            node: node.into(),
            from,
            to: f64::INFINITY,
            took_effect: false,
        });
    }
}

fn close(spans: &mut [Span], node: &str, at: f64) {
    spans
        .iter_mut()
        .filter(|span| span.holds(node, f64::INFINITY))
        .for_each(|span| span.to = at);
}

impl Ledger {
    fn crowning(&self) -> Action {
        if self.has_roles {
            Action::Promote
        } else {
            Action::Start
        }
    }

    pub fn call_began(&mut self, at: f64, node: &str, action: &Action) {
        self.busy.extend(action.op().map(|_| node.into()));
        if *action == self.crowning() {
            open(&mut self.reigns, node, at);
        } else if *action == Action::Stop {
            close(&mut self.lives, node, at);
        }
    }

    pub fn call_ended(&mut self, at: f64, node: &str, action: &Action, succeeded: bool) {
        if action.op().is_some() {
            self.busy.remove(node);
        }
        match action {
            Action::Start if succeeded => open(&mut self.lives, node, at),
            Action::Demote | Action::Stop if succeeded => close(&mut self.reigns, node, at),
            _ => {}
        }
        if succeeded && *action == self.crowning() {
            let current = self
                .reigns
                .iter_mut()
                .filter(|span| span.holds(node, f64::INFINITY));
            current.for_each(|span| span.took_effect = true);
        }
    }

    pub fn service_died(&mut self, at: f64, node: &str) {
        close(&mut self.lives, node, at);
    }

    pub fn power_lost(&mut self, at: f64, node: &str) {
        self.busy.remove(node);
        close(&mut self.lives, node, at);
        close(&mut self.reigns, node, at);
    }

    pub fn reigns_now(&self, node: &str) -> bool {
        self.reigns
            .iter()
            .any(|span| span.holds(node, f64::INFINITY))
    }

    pub fn begin_write(&mut self, began: f64, node: &str) -> u32 {
        let value = self.writes.len() as u32 + 1;
        self.writes.push(Write {
            value,
            node: node.into(),
            began,
            acknowledged: None,
        });
        value
    }

    pub fn acknowledge(&mut self, at: f64, value: u32) {
        self.writes[value as usize - 1].acknowledged = Some(at);
    }

    /// Numbers that no client has written are the user's own data.
    pub fn note_read(&mut self, began: f64, node: &str, mut values: Vec<u32>) {
        values.retain(|value| (1..=self.writes.len()).contains(&(*value as usize)));
        values.sort_unstable();
        values.dedup();
        self.reads.push(Read {
            node: node.into(),
            began,
            values,
        });
    }

    pub fn last_read(&self, node: &str, since: f64) -> Option<&Read> {
        self.reads
            .iter()
            .rfind(|read| read.node == node)
            .filter(|read| read.began >= since)
    }

    /// `None` if it was not acknowledged.
    pub fn fate(&self, write: &Write) -> Option<Fate> {
        let ended = write.acknowledged?;
        let overlaps =
            |span: &Span| span.node == write.node && span.from <= ended && write.began <= span.to;
        Some(match self.reigns.iter().any(overlaps) {
            false => Fate::Stray,
            true if self.lost.contains(&write.value) => Fate::Lost,
            true => Fate::Acknowledged,
        })
    }

    pub fn with_fate(&self, fate: Fate) -> impl Iterator<Item = &Write> {
        self.writes
            .iter()
            .filter(move |write| self.fate(write) == Some(fate))
    }

    pub fn tenures(&self, end: f64) -> Vec<Tenure> {
        let reigns = self
            .reigns
            .iter()
            .filter(|_| self.has_roles)
            .map(|span| ("promoted", span));
        let tenure = |(role, span): (&str, &Span)| Tenure {
            node: span.node.clone(),
            role: role.into(),
            from: span.from,
            to: span.to.min(end),
        };
        self.lives
            .iter()
            .map(|span| ("running", span))
            .chain(reigns)
            .map(tenure)
            .collect()
    }

    pub fn bursts(&self) -> Vec<Burst> {
        let mut bursts: Vec<Burst> = Vec::new();
        for (write, fate, at) in self
            .writes
            .iter()
            .filter_map(|it| Some((it, self.fate(it)?, it.acknowledged?)))
        {
            match bursts.iter_mut().rfind(|burst| burst.node == write.node) {
                Some(last) if last.fate == fate && at - last.to < BURST_GAP => {
                    (last.to, last.count, last.values[1]) = (at, last.count + 1, write.value)
                }
                _ => {
                    let node = write.node.clone();
                    let values = [write.value; 2];
                    bursts.push(Burst {
                        node,
                        fate,
                        from: at,
                        to: at,
                        count: 1,
                        values,
                    })
                }
            }
        }
        bursts
    }
}
