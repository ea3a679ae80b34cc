//! Waiting for an expectation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use ocfkit_cib::INFINITY;
use ocfkit_cluster::Job;
use ocfkit_ocf::duration;
use ocfkit_source::text::{list, shorten};

use crate::player::{Player, Stop};
use crate::step::{Expectation, FailCounts, Name, Where};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(60);
/// The cluster counts as at rest only after this long without a call: a little more than a monitor's interval.
const QUIET: Duration = Duration::from_millis(1300);

type Nodes = BTreeSet<String>;

fn show(nodes: &Nodes) -> String {
    if nodes.is_empty() {
        "no node".into()
    } else {
        list(nodes)
    }
}

impl Player<'_> {
    pub fn await_expectation(&mut self, expect: &Expectation) -> Result<(), Stop> {
        let began = Instant::now();
        let within = expect.within.map_or(DEFAULT_DEADLINE, |time| time.0);
        let (mut holds_since, mut jobs): (Option<Instant>, Vec<Job>) = (None, Vec::new());
        let mut command_result = expect
            .command
            .as_ref()
            .map(|_| "the command has not ended".to_owned());
        let mut unmet = vec!["the cluster does not answer".to_owned()];
        loop {
            let answered = self.seen.tick()?;
            self.keep_watch()?;
            if answered {
                unmet = self.unmet(expect)?;
                let is_quiet =
                    !self.seen.is_busy() && self.seen.last_activity.max(began).elapsed() >= QUIET;
                let must_rest =
                    unmet.is_empty() && holds_since.is_none() && expect.settled != Some(false);
                if must_rest && !(is_quiet && self.is_at_rest(expect)) {
                    unmet.push("the cluster does not come to rest".into());
                }
                if let Some(command) = expect.command.as_ref().filter(|_| unmet.is_empty()) {
                    let results: anyhow::Result<Option<Vec<_>>> = jobs
                        .iter()
                        .map(|job| self.seen.cluster.result(job))
                        .collect();
                    if jobs.is_empty() {
                        jobs = self.begin(&self.places(expect.on.as_ref())?, command)?;
                    } else if let Some(results) = results? {
                        let outputs: Vec<&str> =
                            results.iter().map(|(_, output)| &**output).collect();
                        self.seen.window.printed = outputs.join("\n").trim().into();
                        command_result = jobs
                            .drain(..)
                            .zip(results)
                            .find_map(|(job, result)| complaint(&job, result, expect));
                    }
                    unmet.extend(command_result.clone());
                }
                let lasting = expect.lasting.map_or(Duration::ZERO, |time| time.0);
                if unmet.is_empty()
                    && holds_since.get_or_insert_with(Instant::now).elapsed() >= lasting
                {
                    return Ok(());
                } else if let Some(held) = holds_since
                    .filter(|_| !unmet.is_empty())
                    .map(|it| it.elapsed().as_secs_f64())
                {
                    return Err(Stop::Step(format!(
                        "it held for only {held:.1}s: {}",
                        unmet.join("; ")
                    )));
                }
            }
            if holds_since.is_none() && began.elapsed() > within {
                return Err(Stop::Step(format!(
                    "after {}, {}",
                    duration::show(within),
                    unmet.join("; ")
                )));
            }
        }
    }

    fn is_at_rest(&mut self, expect: &Expectation) -> bool {
        let status = self.seen.status.clone();
        // A node that lost power is news that has yet to arrive, and one that has power is yet to join.
        let is_known = |node: &String| {
            self.seen.cluster.is_on(node)
                == matches!(status.nodes.get(node), Some(&"online" | &"standby"))
        };
        let all_known = expect.online.is_some() || self.scenario.nodes.iter().all(is_known);
        all_known && (expect.gives_up || self.seen.cluster.is_idle(&status))
    }

    /// How the nodes differ from those wanted. Only exclusions mean any one of the others.
    fn mismatch(&self, wanted: &Where, actual: &Nodes) -> anyhow::Result<Option<String>> {
        let (fits, description) = match wanted {
            Where::Count(count) => (
                actual.len() == *count,
                ocfkit_source::text::count(*count, "node"),
            ),
            Where::Nodes(names) => {
                let named: Nodes = self.nodes(&names.0)?.into_iter().collect();
                match !names.0.is_empty() && names.0.iter().all(|name| name.starts_with('!')) {
                    true => (
                        actual.len() == 1 && actual.is_subset(&named),
                        format!("one of {}", show(&named)),
                    ),
                    false => (*actual == named, show(&named)),
                }
            }
        };
        Ok((!fits).then(|| format!("{}, not {description}", show(actual))))
    }

    fn unmet(&self, expect: &Expectation) -> anyhow::Result<Vec<String>> {
        let status = &self.seen.status;
        let window = &self.seen.window;
        let of = |roles: &BTreeMap<String, Nodes>, id: &Name| {
            roles.get(id.get_ref()).cloned().unwrap_or_default()
        };
        let mut unmet = Vec::new();
        for (wanted, roles, word) in [
            (&expect.running, &status.running, "running"),
            (&expect.promoted, &status.promoted, "promoted"),
        ] {
            for (id, nodes) in wanted {
                unmet.extend(
                    self.mismatch(nodes, &of(roles, id))?
                        .map(|how| format!("{id} is {word} on {how}")),
                );
            }
        }
        let in_state = |states: &[&str]| {
            status
                .nodes
                .iter()
                .filter(|(_, state)| states.contains(state))
                .map(|(node, _)| node.clone())
                .collect()
        };
        for (wanted, actual, word) in [
            (&expect.online, in_state(&["online", "standby"]), "online"),
            (&expect.unclean, in_state(&["unclean"]), "unclean"),
            (&expect.fenced, window.fenced.clone(), "fenced"),
        ] {
            let Some(wanted) = wanted else { continue };
            unmet.extend(
                self.mismatch(wanted.get_ref(), &actual)?
                    .map(|how| format!("{word}: {how}")),
            );
        }
        // A promotable resource is where it is promoted.
        let place = |id: &Name| {
            of(
                if self.scenario.is_promotable(id.get_ref()) {
                    &status.promoted
                } else {
                    &status.running
                },
                id,
            )
        };
        for (ids, together) in [(&expect.together, true), (&expect.apart, false)] {
            let places: Vec<Nodes> = ids.iter().map(place).collect();
            let fits = |a: usize, b: usize| {
                if together {
                    places[a] == places[b]
                } else {
                    places[a].is_disjoint(&places[b])
                }
            };
            if !(0..ids.len()).all(|a| !places[a].is_empty() && (0..a).all(|b| fits(a, b))) {
                let whereabouts = ids
                    .iter()
                    .zip(&places)
                    .map(|(id, nodes)| format!("{} on {}", id.get_ref(), show(nodes)));
                unmet.push(format!(
                    "not {}: {}",
                    if together { "together" } else { "apart" },
                    list(whereabouts)
                ));
            }
        }
        for (name, wanted) in &expect.calls {
            for node in self.nodes(std::slice::from_ref(name.get_ref()))? {
                let actual = window.calls.get(&node).cloned().unwrap_or_default();
                unmet.extend(
                    (!actual.iter().eq(wanted.iter().map(Name::get_ref)))
                        .then(|| format!("the calls on {node} were {actual:?}")),
                );
            }
        }
        for (id, wanted) in &expect.fail_counts {
            let actual = status
                .fail_counts
                .get(id.get_ref())
                .cloned()
                .unwrap_or_default();
            let mut fits = true;
            match wanted {
                FailCounts::Total(total) => {
                    fits = ocfkit_cib::score(&total.0)
                        == Some(actual.values().sum::<i64>().min(INFINITY))
                }
                FailCounts::ByNode(counts) => {
                    for (name, count) in counts {
                        let has_it = |node: &String| {
                            ocfkit_cib::score(&count.0)
                                == Some(actual.get(node).copied().unwrap_or(0))
                        };
                        fits &= self.nodes(std::slice::from_ref(name))?.iter().all(has_it);
                    }
                }
            }
            let counts = actual.iter().map(|(node, count)| {
                format!(
                    "{} on {node}",
                    if *count >= INFINITY {
                        "INFINITY".into()
                    } else {
                        count.to_string()
                    }
                )
            });
            let counts = if actual.is_empty() {
                "0".into()
            } else {
                list(counts)
            };
            unmet.extend((!fits).then(|| format!("the fail count of {id} is {counts}")));
        }
        unmet.extend(
            (expect.gives_up && window.gave_up.is_none())
                .then(|| "the cluster has not given up".into()),
        );
        Ok(unmet)
    }
}

fn complaint(job: &Job, (code, output): (i32, String), expect: &Expectation) -> Option<String> {
    let is_right = code == 0
        && expect
            .output
            .as_ref()
            .is_none_or(|wanted| wanted.trim() == output);
    (!is_right).then(|| {
        format!(
            "on {} the command exited with {code} and printed {:?}",
            job.node,
            shorten(&output, 300)
        )
    })
}
