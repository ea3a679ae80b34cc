//! Plays a scenario from power-on to the verdict.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ocfkit_cluster::Cluster;
use ocfkit_findings::{Finding, Obstacle, Outcome, Selection, Subject};
use ocfkit_settings::DataCommands;
use ocfkit_source::text::list;

use crate::auditor::Auditor;
use crate::clients::Clients;
use crate::data_rules::LOSSES;
use crate::model::Scenario;
use crate::observer::{Audience, Holder, Observer, Window};
use crate::player::{Player, Stop};
use crate::plot::Beat;
use crate::rules::{EXPECTATION, WATCHES};
use crate::step::Step;

/// How the data of the standard stories is followed.
pub(super) struct Audit<'a> {
    pub data: &'a DataCommands,
    pub resource: &'a str,
    pub within: Duration,
    /// One for each step.
    pub beats: &'a [Beat],
}

/// The results that the selection keeps. If those do not say why it ended early, it is not green.
pub fn run(scenario: &Scenario, audience: &Audience, selection: &Selection) -> Result<Subject> {
    play(scenario, audience, None).map(|subject| select(subject, selection))
}

pub(super) fn select(mut subject: Subject, selection: &Selection) -> Subject {
    let hidden = subject
        .with(Outcome::Fail)
        .find(|it| !selection.runs(&it.rule) && !LOSSES.contains(&&*it.rule));
    let message = hidden.map(|failure| format!("the scenario ended early: {}", failure.message));
    subject.obstacle = subject.obstacle.take().or(message.map(|message| Obstacle {
        message,
        ..Obstacle::default()
    }));
    selection.apply(&mut subject);
    subject
}

pub(super) fn play(
    scenario: &Scenario,
    audience: &Audience,
    audit: Option<Audit>,
) -> Result<Subject> {
    let began = Instant::now();
    let cluster = Cluster::power_up(
        &scenario.nodes,
        &scenario.agents,
        scenario.token,
        &scenario.dir,
    )?;
    let seen = Observer::new(cluster, began, &scenario.cib, audience);
    let mut player = Player {
        scenario,
        seen,
        remembered: BTreeMap::new(),
        upcoming: None,
    };
    for setup in scenario.parts.iter().flat_map(|part| &part.file.setup) {
        let nodes = setup
            .on
            .as_ref()
            .map_or(Ok(scenario.nodes.clone()), |names| {
                player.nodes(&names.get_ref().0)
            })?;
        let message = match player.run_on(&nodes, &setup.run) {
            Ok(()) => continue,
            Err(Stop::Step(message) | Stop::Watch(_, message)) => message,
            Err(Stop::Unjudged(why)) => why.reason,
        };
        anyhow::bail!(
            "{}: in the set-up, {}",
            scenario.name,
            scenario.secrets().mask(&message)
        );
    }
    let mut auditor = audit.as_ref().map(|audit| {
        let clients = player
            .seen
            .clients
            .insert(Clients::new(scenario.is_promotable(audit.resource), began));
        Auditor::new(audit.data, audit.resource, audit.within, clients.clone())
    });
    player
        .seen
        .cluster
        .start(&scenario.configuration)
        .with_context(|| scenario.name.clone())?;
    let joined = format!(
        "{} joined",
        ocfkit_source::text::count(scenario.nodes.len(), "node")
    );
    player
        .seen
        .record(Instant::now(), "", "membership", joined, false);

    let mut subject = Subject {
        file: Some(scenario.name.clone()),
        notes: scenario
            .description
            .iter()
            .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect(),
        pacemaker: Vec::from_iter(ocfkit_settings::installed::version().map(String::from)),
        ..Subject::named(&scenario.name)
    };
    let steps: Vec<_> = scenario
        .parts
        .iter()
        .flat_map(|part| part.file.step.iter().map(move |step| (part, step)))
        .collect();
    let mut stopped: Option<Stop> = None;
    for (index, (part, written)) in steps.iter().enumerate() {
        let step: &Step = written.get_ref();
        player.upcoming = steps[index..]
            .iter()
            .find_map(|(_, step)| step.get_ref().expect.as_ref())
            .map(|expect| expect.get_ref());
        let title = step.title.clone().unwrap_or(format!("step {}", index + 1));
        let place = part.document.place(
            &step
                .expect
                .as_ref()
                .map_or(written.span(), |expect| expect.span()),
        );
        let beat = audit.as_ref().map(|audit| &audit.beats[index]);
        let finding = match stopped
            .is_none()
            .then(|| player.play(step, auditor.as_mut().zip(beat)))
        {
            Some(Ok(_)) | None if step.expect.is_none() => continue,
            None => EXPECTATION.skip("an earlier step failed"),
            Some(Ok(account)) => EXPECTATION.pass_with(format!("{title}: {account}")),
            Some(Err(stop)) => match stopped.insert(stop) {
                Stop::Step(message) => Finding {
                    place: Some(place),
                    ..EXPECTATION.fail(format!("{title}: {message}"))
                },
                Stop::Watch(rule, _) => {
                    EXPECTATION.skip(format!("{} ended the scenario", rule.name))
                }
                Stop::Unjudged(why) => EXPECTATION.unjudged(why.clone()),
            },
        };
        subject.results.push(Finding {
            key: title.clone(),
            ..finding.about([title.replace(' ', "-")])
        });
    }
    subject.results.extend(WATCHES.map(|rule| match &stopped {
        Some(Stop::Watch(raised, message)) if raised.name == rule.name => rule.fail(message),
        _ => rule.pass(),
    }));
    auditor
        .into_iter()
        .for_each(|auditor| auditor.conclude(&mut subject, stopped.as_ref()));
    if stopped.is_some() {
        subject.blame_skips_on_failures();
    }
    if stopped.is_some() || subject.with(Outcome::Fail).next().is_some() {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let dir = tempfile::Builder::new()
            .prefix("ocfkit-logs-")
            .permissions(private)
            .tempdir()?
            .keep();
        player
            .seen
            .cluster
            .save_logs(&dir, &scenario.secrets())
            .context("cannot keep the logs")?;
        subject
            .notes
            .push(format!("the nodes' logs are in {}", dir.display()));
    }
    subject.seconds = began.elapsed().as_secs_f64();
    if let Some(hold) = audience.hold {
        player.hold(hold)?;
    }
    (subject.calls, subject.timeline) =
        (player.seen.calls, std::mem::take(&mut player.seen.timeline));
    ocfkit_findings::Scrubber(&scenario.secrets()).scrub(&mut subject);
    Ok(subject)
}

impl Player<'_> {
    /// Returns an account of the calls that led to the expectation.
    fn play(&mut self, step: &Step, audit: Option<(&mut Auditor, &Beat)>) -> Result<String, Stop> {
        let Some((auditor, beat)) = audit else {
            return self.act(step).and_then(|()| self.await_step(step));
        };
        auditor.before_step(beat.story, self)?;
        self.act(step)?;
        auditor.staff(self)?;
        let account = self.await_step(step)?;
        auditor.after_step(beat.sequel, self).map(|()| account)
    }

    fn await_step(&mut self, step: &Step) -> Result<String, Stop> {
        let Some(expect) = &step.expect else {
            return Ok(String::new());
        };
        self.await_expectation(expect.get_ref())?;
        let Window {
            calls,
            fenced,
            printed,
            ..
        } = std::mem::take(&mut self.seen.window);
        let parts = calls
            .iter()
            .map(|(node, calls)| format!("{node} ran {}", calls.join(", ")))
            .chain((!fenced.is_empty()).then(|| format!("{} fenced", list(&fenced))));
        let parts =
            parts.chain((!printed.is_empty()).then(|| format!("the command printed: {printed}")));
        Ok(Some(parts.collect::<Vec<_>>().join("; "))
            .filter(|account| !account.is_empty())
            .unwrap_or("the cluster did nothing".into()))
    }

    fn hold(&mut self, hold: Holder) -> Result<()> {
        let nodes = self
            .scenario
            .nodes
            .iter()
            .map(String::as_str)
            .chain([ocfkit_cluster::CLIENT]);
        let shells: Vec<(String, String)> = nodes
            .filter_map(|node| Some((node.into(), self.seen.cluster.shell_command(node).ok()?)))
            .collect();
        std::thread::scope(|scope| {
            let holder = scope.spawn(|| hold(&shells));
            // Agents and fencing go on working only while someone answers them.
            while !holder.is_finished() {
                self.seen.listen(Duration::from_millis(100))?;
            }
            Ok(())
        })
    }
}
