//! What the clients wrote and read, and when each instance ran and was promoted.
//!
//! Times are in seconds since the cluster was switched on.

use std::collections::{BTreeMap, BTreeSet};

use ocfkit_cluster::DataOperation;
use ocfkit_findings::history::{InstanceRole, RolePeriod, WriteBatch, WriteOutcome};
use ocfkit_ocf::Action;

/// Writes that are this far apart are drawn as separate bursts.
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

/// A time during which a node's instance had some role.
pub struct Period {
    pub node: String,
    pub from: f64,
    /// Infinite while it lasts.
    pub to: f64,
    /// Whether the promote, or without roles the start, that began it succeeded.
    pub took_effect: bool,
}

impl Period {
    pub fn contains(&self, time: f64) -> bool {
        (self.from..=self.to).contains(&time)
    }

    fn is_open_on(&self, node: &str) -> bool {
        self.node == node && self.to == f64::INFINITY
    }
}

fn open_period(periods: &mut Vec<Period>, node: &str, from: f64) {
    if !periods.iter().any(|period| period.is_open_on(node)) {
        periods.push(Period {
            node: node.into(),
            from,
            to: f64::INFINITY,
            took_effect: false,
        });
    }
}

fn find_open<'a>(periods: &'a mut [Period], node: &str) -> Option<&'a mut Period> {
    periods.iter_mut().find(|period| period.is_open_on(node))
}

fn close_period(periods: &mut [Period], node: &str, at: f64) {
    if let Some(period) = find_open(periods, node) {
        period.to = at;
    }
}

#[derive(Default)]
pub struct DataLog {
    /// Without roles, the instance that runs counts as the primary.
    pub has_roles: bool,
    /// In the order of their values, which count from 1.
    pub writes: Vec<Write>,
    pub reads: Vec<Read>,
    /// From the end of a start until the instance begins to stop, or dies.
    pub running_periods: Vec<Period>,
    /// From the beginning of a promote to the end of the demote: when writes may be acknowledged.
    pub primary_periods: Vec<Period>,
    /// The acknowledged values that have been found missing.
    pub lost: BTreeSet<u32>,
    /// Why the last run of a command on a node failed.
    last_errors: BTreeMap<(String, DataOperation), String>,
    /// The nodes on which a role is changing.
    in_transition: BTreeSet<String>,
}

impl DataLog {
    pub fn new(has_roles: bool) -> Self {
        Self {
            has_roles,
            ..Self::default()
        }
    }

    fn makes_primary(&self, action: &Action) -> bool {
        if self.has_roles {
            *action == Action::Promote
        } else {
            *action == Action::Start
        }
    }

    pub fn call_began(&mut self, at: f64, node: &str, action: &Action) {
        if action.op().is_some() {
            self.in_transition.insert(node.into());
        }
        if self.makes_primary(action) {
            open_period(&mut self.primary_periods, node, at);
        } else if *action == Action::Stop {
            close_period(&mut self.running_periods, node, at);
        }
    }

    pub fn call_ended(&mut self, at: f64, node: &str, action: &Action, succeeded: bool) {
        if action.op().is_some() {
            self.in_transition.remove(node);
        }
        if !succeeded {
            return;
        }
        match action {
            Action::Start => open_period(&mut self.running_periods, node, at),
            Action::Demote | Action::Stop => close_period(&mut self.primary_periods, node, at),
            _ => {}
        }
        if self.makes_primary(action)
            && let Some(period) = find_open(&mut self.primary_periods, node)
        {
            period.took_effect = true;
        }
    }

    pub fn service_died(&mut self, at: f64, node: &str) {
        close_period(&mut self.running_periods, node, at);
    }

    pub fn power_lost(&mut self, at: f64, node: &str) {
        self.in_transition.remove(node);
        close_period(&mut self.running_periods, node, at);
        close_period(&mut self.primary_periods, node, at);
    }

    pub fn is_primary_or_in_transition(&self, node: &str) -> bool {
        let mut periods = self.primary_periods.iter();
        self.in_transition.contains(node) || periods.any(|period| period.is_open_on(node))
    }

    /// Returns the value to write.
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

    pub fn write_of(&self, value: u32) -> &Write {
        &self.writes[value as usize - 1]
    }

    pub fn acknowledge(&mut self, at: f64, value: u32) {
        self.writes[value as usize - 1].acknowledged = Some(at);
    }

    pub fn record_read(&mut self, began: f64, node: &str, mut values: Vec<u32>) {
        // Numbers that no client has written are the user's own data.
        values.retain(|value| (1..=self.writes.len()).contains(&(*value as usize)));
        values.sort_unstable();
        values.dedup();
        self.reads.push(Read {
            node: node.into(),
            began,
            values,
        });
    }

    /// The node's last read, unless that began before `since`.
    pub fn last_read(&self, node: &str, since: f64) -> Option<&Read> {
        self.reads
            .iter()
            .rfind(|read| read.node == node)
            .filter(|read| read.began >= since)
    }

    pub fn record_error(&mut self, node: &str, operation: DataOperation, error: String) {
        self.last_errors.insert((node.into(), operation), error);
    }

    pub fn clear_error(&mut self, node: &str, operation: DataOperation) {
        self.last_errors.remove(&(node.into(), operation));
    }

    pub fn last_error(&self, node: &str, operation: DataOperation) -> Option<&String> {
        self.last_errors.get(&(node.into(), operation))
    }

    /// `None` if it was not acknowledged.
    pub fn fate(&self, write: &Write) -> Option<WriteOutcome> {
        let ended = write.acknowledged?;
        let went_to_primary = self.primary_periods.iter().any(|period| {
            period.node == write.node && period.from <= ended && write.began <= period.to
        });
        Some(if !went_to_primary {
            WriteOutcome::Stray
        } else if self.lost.contains(&write.value) {
            WriteOutcome::Lost
        } else {
            WriteOutcome::Acknowledged
        })
    }

    pub fn writes_with_fate(&self, fate: WriteOutcome) -> impl Iterator<Item = &Write> {
        self.writes
            .iter()
            .filter(move |write| self.fate(write) == Some(fate))
    }

    /// When a primary acknowledged each write, in order.
    pub fn acknowledgement_times(&self) -> Vec<f64> {
        let mut times: Vec<f64> = (self.writes.iter())
            .filter(|write| self.fate(write) != Some(WriteOutcome::Stray))
            .filter_map(|write| write.acknowledged)
            .collect();
        times.sort_by(f64::total_cmp);
        times
    }

    /// The periods as the report shows them, with those that are open ending at `end`.
    pub fn role_history(&self, end: f64) -> Vec<RolePeriod> {
        let entry = |role: InstanceRole, period: &Period| RolePeriod {
            node: period.node.clone(),
            role,
            from: period.from,
            to: period.to.min(end),
        };
        let mut history = Vec::new();
        for period in &self.running_periods {
            history.push(entry(InstanceRole::Running, period));
        }
        if self.has_roles {
            for period in &self.primary_periods {
                history.push(entry(InstanceRole::Promoted, period));
            }
        }
        history
    }

    /// The acknowledged writes, with neighbours of the same node and fate joined.
    pub fn bursts(&self) -> Vec<WriteBatch> {
        let mut bursts: Vec<WriteBatch> = Vec::new();
        for write in &self.writes {
            let (Some(fate), Some(at)) = (self.fate(write), write.acknowledged) else {
                continue;
            };
            match bursts.iter_mut().rfind(|burst| burst.node == write.node) {
                Some(last) if last.outcome == fate && at - last.to < BURST_GAP => {
                    last.to = at;
                    last.count += 1;
                    last.values[1] = write.value;
                }
                _ => bursts.push(WriteBatch {
                    node: write.node.clone(),
                    outcome: fate,
                    from: at,
                    to: at,
                    count: 1,
                    values: [write.value; 2],
                }),
            }
        }
        bursts
    }
}
