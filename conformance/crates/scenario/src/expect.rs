//! Waits for a step's expectation to come true.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;
use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_cib::{INFINITY, parse_score};
use ocfkit_cluster::{Job, JobResult, NodeState};
use ocfkit_ocf::duration;
use ocfkit_source::text::{count, list, shorten};

use crate::step::{Expectation, ExpectedNodes, FailCounts, Name};
use crate::step_runner::{Abort, StepRunner};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a settled cluster has made no call: a little more than a monitor's interval.
const QUIET_PERIOD: Duration = Duration::from_millis(1300);

type NodeSet = BTreeSet<String>;

/// An expectation's `command`, which is run again and again.
struct CommandCheck<'a> {
    command: &'a str,
    /// The run in progress, if any: a job on each node.
    jobs: Vec<Job>,
    /// What was wrong with the last run.
    problem: Option<String>,
}

impl StepRunner<'_> {
    pub fn await_expectation(&mut self, expect: &Expectation) -> Result<(), Abort> {
        let started_at = Instant::now();
        let timeout = expect.within.map_or(DEFAULT_TIMEOUT, |time| time.0);
        let must_hold_for = expect.lasting.map_or(Duration::ZERO, |time| time.0);
        let mut command_check = expect.command.as_deref().map(|command| CommandCheck {
            command,
            jobs: Vec::new(),
            problem: Some("the command has not ended".into()),
        });
        let mut holds_since: Option<Instant> = None;
        let mut unmet = vec!["the cluster does not answer".to_owned()];
        loop {
            let has_answered = self.observer.poll()?;
            self.check_invariants()?;
            if has_answered {
                unmet = self.unmet_conditions(expect);
                let must_settle = holds_since.is_none() && expect.settled != Some(false);
                if unmet.is_empty() && must_settle && !self.has_settled(expect, started_at) {
                    unmet.push("the cluster does not come to rest".into());
                }
                if unmet.is_empty()
                    && let Some(check) = &mut command_check
                {
                    self.advance_command(check, expect)?;
                    unmet.extend(check.problem.clone());
                }
                if unmet.is_empty() {
                    let since = holds_since.get_or_insert_with(Instant::now);
                    if since.elapsed() >= must_hold_for {
                        return Ok(());
                    }
                } else if let Some(since) = holds_since {
                    let held = since.elapsed().as_secs_f64();
                    let message = format!("it held for only {held:.1}s: {}", unmet.join("; "));
                    return Err(Abort::StepFailed(message));
                }
            }
            if holds_since.is_none() && started_at.elapsed() > timeout {
                let message = format!("after {}, {}", duration::format(timeout), unmet.join("; "));
                return Err(Abort::StepFailed(message));
            }
        }
    }

    /// Starts a run of the command, or judges the one in progress if it has ended everywhere.
    fn advance_command(&mut self, check: &mut CommandCheck, expect: &Expectation) -> Result<()> {
        if check.jobs.is_empty() {
            let nodes = self.command_nodes(expect.on.as_ref())?;
            check.jobs = self.spawn_command(&nodes, check.command)?;
            return Ok(());
        }
        let mut results = Vec::new();
        for job in &check.jobs {
            let Some(result) = self.observer.cluster.poll_job(job)? else {
                return Ok(());
            };
            results.push(result);
        }
        let outputs: Vec<&str> = results.iter().map(|result| &*result.output).collect();
        self.observer.recent.command_output = outputs.join("\n").trim().into();
        let mut finished = check.jobs.drain(..).zip(&results);
        check.problem = finished.find_map(|(job, result)| command_problem(&job, result, expect));
        Ok(())
    }

    fn has_settled(&mut self, expect: &Expectation, waiting_since: Instant) -> bool {
        let observer = &mut self.observer;
        let quiet_since = observer.last_activity.max(waiting_since);
        if observer.is_busy() || quiet_since.elapsed() < QUIET_PERIOD {
            return false;
        }
        // Pacemaker takes a while to notice that a node has lost or got power.
        let is_current =
            |node: &String| observer.cluster.is_on(node) == observer.status.is_member(node);
        let is_membership_current =
            expect.online.is_some() || self.scenario.nodes.iter().all(is_current);
        is_membership_current && (expect.gives_up || observer.cluster.is_idle(&observer.status))
    }

    /// A sentence for each part of the expectation that does not hold, its command aside.
    fn unmet_conditions(&self, expect: &Expectation) -> Vec<String> {
        let mut unmet = self.unmet_roles(expect);
        unmet.extend(self.unmet_node_states(expect));
        unmet.extend(self.unmet_placement(&expect.together, "together", NodeSet::eq));
        unmet.extend(self.unmet_placement(&expect.apart, "apart", NodeSet::is_disjoint));
        unmet.extend(self.unmet_calls(expect));
        for (id, expected) in &expect.fail_counts {
            unmet.extend(self.unmet_fail_counts(id.get_ref(), expected));
        }
        if expect.gives_up && self.observer.recent.give_up_reason.is_none() {
            unmet.push("the cluster has not given up".into());
        }
        unmet
    }

    /// How the nodes differ from those expected. Exclusions alone mean any one of the others.
    fn mismatch(&self, expected: &ExpectedNodes, actual: &NodeSet) -> Option<String> {
        let wanted = match expected {
            ExpectedNodes::Count(number) if actual.len() == *number => return None,
            ExpectedNodes::Count(number) => count(*number, "node"),
            ExpectedNodes::Names(names) => {
                let names = &names.0;
                let named: NodeSet = self.resolve(names).into_iter().collect();
                if !names.is_empty() && names.iter().all(|name| name.starts_with('!')) {
                    if actual.len() == 1 && actual.is_subset(&named) {
                        return None;
                    }
                    format!("one of {}", show_nodes(&named))
                } else if *actual == named {
                    return None;
                } else {
                    show_nodes(&named)
                }
            }
        };
        Some(format!("{}, not {wanted}", show_nodes(actual)))
    }

    fn unmet_roles(&self, expect: &Expectation) -> Vec<String> {
        let status = &self.observer.status;
        let mut unmet = Vec::new();
        for (role, expected, actual) in [
            ("running", &expect.running, &status.running),
            ("promoted", &expect.promoted, &status.promoted),
        ] {
            for (id, nodes) in expected {
                if let Some(mismatch) = self.mismatch(nodes, &nodes_of(actual, id)) {
                    unmet.push(format!("{id} is {role} on {mismatch}"));
                }
            }
        }
        unmet
    }

    fn unmet_node_states(&self, expect: &Expectation) -> Vec<String> {
        let mut online = NodeSet::new();
        let mut unclean = NodeSet::new();
        for (node, state) in &self.observer.status.nodes {
            if state.is_member() {
                online.insert(node.clone());
            } else if *state == NodeState::Unclean {
                unclean.insert(node.clone());
            }
        }
        let mut unmet = Vec::new();
        for (state, expected, actual) in [
            ("online", &expect.online, &online),
            ("unclean", &expect.unclean, &unclean),
            ("fenced", &expect.fenced, &self.observer.recent.fenced),
        ] {
            if let Some(expected) = expected
                && let Some(mismatch) = self.mismatch(expected.get_ref(), actual)
            {
                unmet.push(format!("{state}: {mismatch}"));
            }
        }
        unmet
    }

    /// Where a resource runs, or is promoted if it is promotable.
    fn location(&self, id: &Name) -> NodeSet {
        let status = &self.observer.status;
        if self.scenario.is_promotable(id.get_ref()) {
            nodes_of(&status.promoted, id)
        } else {
            nodes_of(&status.running, id)
        }
    }

    /// All these resources must be somewhere, and the locations of any two must be related.
    fn unmet_placement(
        &self,
        ids: &[Name],
        relation: &str,
        are_related: fn(&NodeSet, &NodeSet) -> bool,
    ) -> Option<String> {
        let locations: Vec<NodeSet> = ids.iter().map(|id| self.location(id)).collect();
        let holds = locations.iter().enumerate().all(|(index, nodes)| {
            let mut earlier = locations[..index].iter();
            !nodes.is_empty() && earlier.all(|other| are_related(nodes, other))
        });
        if holds {
            return None;
        }
        let actual = ids
            .iter()
            .zip(&locations)
            .map(|(id, nodes)| format!("{} on {}", id.get_ref(), show_nodes(nodes)));
        Some(format!("not {relation}: {}", list(actual)))
    }

    fn unmet_calls(&self, expect: &Expectation) -> Vec<String> {
        let mut unmet = Vec::new();
        for (name, expected) in &expect.calls {
            for node in self.resolve(slice::from_ref(name.get_ref())) {
                let calls = &self.observer.recent.calls;
                let actual = calls.get(&node).cloned().unwrap_or_default();
                if !actual.iter().eq(expected.iter().map(Name::get_ref)) {
                    unmet.push(format!("the calls on {node} were {actual:?}"));
                }
            }
        }
        unmet
    }

    fn unmet_fail_counts(&self, id: &str, expected: &FailCounts) -> Option<String> {
        let fail_counts = &self.observer.status.fail_counts;
        let actual = fail_counts.get(id).cloned().unwrap_or_default();
        let holds = match expected {
            FailCounts::Total(total) => {
                let sum: i64 = actual.values().sum();
                parse_score(&total.0) == Some(sum.min(INFINITY))
            }
            FailCounts::ByNode(counts) => counts.iter().all(|(name, count)| {
                self.resolve(slice::from_ref(name))
                    .iter()
                    .map(|node| actual.get(node).copied().unwrap_or(0))
                    .all(|actual| parse_score(&count.0) == Some(actual))
            }),
        };
        (!holds).then(|| format!("the fail count of {id} is {}", show_fail_counts(&actual)))
    }
}

fn nodes_of(by_resource: &BTreeMap<String, NodeSet>, id: &Name) -> NodeSet {
    by_resource.get(id.get_ref()).cloned().unwrap_or_default()
}

fn show_nodes(nodes: &NodeSet) -> String {
    if nodes.is_empty() {
        "no node".into()
    } else {
        list(nodes)
    }
}

fn show_fail_counts(by_node: &BTreeMap<String, i64>) -> String {
    if by_node.is_empty() {
        return "0".into();
    }
    list(by_node.iter().map(|(node, count)| {
        if *count >= INFINITY {
            format!("INFINITY on {node}")
        } else {
            format!("{count} on {node}")
        }
    }))
}

fn command_problem(job: &Job, result: &JobResult, expect: &Expectation) -> Option<String> {
    let JobResult { code, output } = result;
    let expected_output = expect.output.as_deref();
    if *code == 0 && expected_output.is_none_or(|expected| expected.trim() == output) {
        return None;
    }
    Some(format!(
        "on {} the command exited with {code} and printed {:?}",
        job.node,
        shorten(output, 300)
    ))
}
