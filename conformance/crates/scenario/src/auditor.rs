//! Follows the data through the standard stories.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ocfkit_cluster::Errand;
use ocfkit_findings::history::{Chapter, Fate, History};
use ocfkit_findings::{Finding, Subject, UnjudgedCause};
use ocfkit_ocf::duration;
use ocfkit_settings::DataCommands;

use crate::clients::Clients;
use crate::data_rules::{DATA, NEEDED_STORIES, NO_LOSS, OF_REPLICAS, ONE_WRITER, TAKES_WRITES};
use crate::judge::{self, Breach};
use crate::player::{Player, Stop};

/// What is done about the data after a step.
#[derive(Clone, Copy)]
pub enum Sequel {
    Nothing,
    /// Wait for the copies to agree, and look for lost writes. Only a fault excuses any.
    Audit {
        is_planned: bool,
    },
    /// Let the writes go on for this long, and then see what each copy holds.
    Flow(Duration),
    /// Give the cluster time to do something or nothing. An instance that refuses to start is no failure.
    Linger,
}

/// Enough for a start, a few monitors, and a promotion that follows from their scores.
const LINGERING: Duration = Duration::from_secs(4);

pub struct Auditor<'a> {
    data: &'a DataCommands,
    resource: &'a str,
    within: Duration,
    clients: Clients,
    /// The nodes whose clients run.
    staffed: BTreeSet<String>,
    chapters: Vec<Chapter>,
    /// With the story of each.
    breaches: Vec<(String, Breach)>,
    /// Whether the commands have shown that they work.
    is_proven: bool,
}

impl<'a> Auditor<'a> {
    pub fn new(
        data: &'a DataCommands,
        resource: &'a str,
        within: Duration,
        clients: Clients,
    ) -> Self {
        let staffed = Default::default();
        let chapters = Default::default();
        let breaches = Default::default();
        Self {
            data,
            resource,
            within,
            clients,
            staffed,
            chapters,
            breaches,
            is_proven: false,
        }
    }

    pub fn before_step(&mut self, story: &str, player: &mut Player) -> Result<(), Stop> {
        let now = self.clients.now();
        if self.chapters.last().is_none_or(|last| last.name != story) {
            self.chapters
                .iter_mut()
                .last()
                .into_iter()
                .for_each(|last| last.to = now);
            self.chapters.push(Chapter {
                name: story.into(),
                from: now,
                to: now,
                acknowledged: 0,
                lost: None,
                outage: 0.0,
            });
        }
        self.staff(player)
    }

    /// Starts the clients on each node that has got power.
    pub fn staff(&mut self, player: &mut Player) -> Result<(), Stop> {
        let scenario = player.scenario;
        let cluster = &mut player.seen.cluster;
        self.staffed.retain(|node| cluster.is_on(node));
        for node in &scenario.nodes {
            if cluster.is_on(node) && self.staffed.insert(node.clone()) {
                cluster.begin_client(node, Errand::Write, &self.data.write, &scenario.variables)?;
                cluster.begin_client(node, Errand::Read, &self.data.read, &scenario.variables)?;
            }
        }
        Ok(())
    }

    pub fn after_step(&mut self, sequel: Sequel, player: &mut Player) -> Result<(), Stop> {
        let began = Instant::now();
        match sequel {
            Sequel::Nothing => {}
            Sequel::Audit { is_planned } => self.audit(is_planned, player)?,
            Sequel::Flow(time) => {
                let since = self.clients.now() + time.as_secs_f64();
                let is_read =
                    |node: &String| self.clients.ledger().last_read(node, since).is_some();
                while !self.staffed.iter().all(is_read) && began.elapsed() < time + LINGERING {
                    player.seen.tick()?;
                    player.keep_watch()?;
                }
            }
            Sequel::Linger => {
                let is_astir = |player: &Player| {
                    player.seen.is_busy() || player.seen.last_activity.elapsed() < LINGERING / 2
                };
                while began.elapsed() < LINGERING
                    || (is_astir(player) && began.elapsed() < self.within)
                {
                    player.seen.tick()?;
                    player.seen.window.gave_up = None;
                    player.keep_watch()?;
                }
            }
        }
        Ok(())
    }

    fn agreement(&self, since: f64, player: &Player) -> Result<Vec<u32>, Breach> {
        let status = &player.seen.status;
        let ledger = self.clients.ledger();
        let leading = if ledger.has_roles {
            &status.promoted
        } else {
            &status.running
        };
        let primary = leading.get(self.resource).and_then(BTreeSet::first);
        let primary = primary.ok_or(Breach {
            rule: &TAKES_WRITES,
            message: "no instance is promoted".into(),
        })?;
        let running = status.running.get(self.resource).into_iter().flatten();
        judge::agreement(
            &ledger,
            since,
            primary,
            &Vec::from_iter(running.filter(|node| *node != primary).cloned()),
        )
    }

    fn audit(&mut self, is_planned: bool, player: &mut Player) -> Result<(), Stop> {
        let began = Instant::now();
        let since = self.clients.now();
        let story = self
            .chapters
            .last()
            .map(|chapter| chapter.name.clone())
            .unwrap_or_default();
        let lost = loop {
            player.seen.tick()?;
            player.keep_watch()?;
            match self.agreement(since, player) {
                Ok(lost) => break lost,
                Err(_) if began.elapsed() < self.within => {}
                Err(breach) if !self.is_proven && breach.rule.name == TAKES_WRITES.name => {
                    return Err(Stop::Unjudged(
                        UnjudgedCause::Settings.because(breach.message),
                    ));
                }
                Err(Breach { rule, message }) => {
                    let message = format!("after {}, {message}", duration::show(self.within));
                    self.breaches.push((
                        story,
                        Breach {
                            rule,
                            message: message.clone(),
                        },
                    ));
                    return Err(Stop::Watch(rule, message));
                }
            }
        };
        let mut ledger = self.clients.ledger();
        if !self.is_proven
            && let Some(node) = judge::hollow_writer(&ledger)
        {
            return Err(Stop::Unjudged(
                UnjudgedCause::Settings.because(DataCommands::hollow_write(node)),
            ));
        }
        self.is_proven = true;
        for breach in judge::losses(&ledger, &lost, is_planned) {
            player
                .seen
                .record(Instant::now(), "", "data", breach.message.clone(), true);
            self.breaches.push((story.clone(), breach));
        }
        let counted = self
            .chapters
            .last_mut()
            .map(|chapter| chapter.lost.get_or_insert(0));
        counted
            .into_iter()
            .for_each(|counted| *counted += lost.len());
        ledger.lost.extend(lost);
        Ok(())
    }

    /// Adds the history, and a result for each rule.
    pub fn conclude(mut self, subject: &mut Subject, stopped: Option<&Stop>) {
        let end = self.clients.now();
        let ledger = self.clients.ledger();
        self.chapters
            .iter_mut()
            .last()
            .into_iter()
            .for_each(|last| last.to = end);
        let in_turn = ledger
            .writes
            .iter()
            .filter(|write| ledger.fate(write) != Some(Fate::Stray));
        let mut times = Vec::from_iter(in_turn.filter_map(|write| write.acknowledged));
        times.sort_by(f64::total_cmp);
        for chapter in &mut self.chapters {
            let [first, after] =
                [chapter.from, chapter.to].map(|edge| times.partition_point(|time| *time < edge));
            let marks = Vec::from_iter(
                times[first.saturating_sub(1)..after]
                    .iter()
                    .copied()
                    .chain([chapter.to]),
            );
            let longest = marks
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .fold(0.0, f64::max);
            (chapter.acknowledged, chapter.outage) =
                (after - first, (longest * 1000.0).round() / 1000.0);
            let stray = judge::strays(&ledger, chapter.from, chapter.to)
                .filter(|_| self.is_proven || !matches!(stopped, Some(Stop::Unjudged(_))));
            self.breaches
                .extend(stray.map(|breach| (chapter.name.clone(), breach)));
        }
        let is_untested = |rule: &str| {
            let is_played = |story: &str| self.chapters.iter().any(|chapter| chapter.name == story);
            ledger.has_roles
                && NEEDED_STORIES
                    .iter()
                    .any(|(needy, story)| *needy == rule && !is_played(story))
        };
        for rule in &DATA {
            let is_excused = rule.name == NO_LOSS.name && !self.data.promises_no_loss;
            let own = self
                .breaches
                .iter()
                .filter(|(_, breach)| breach.rule.name == rule.name && !is_excused);
            let failure = |(story, breach): &(String, Breach)| Finding {
                key: story.clone(),
                ..rule
                    .fail(format!("in {story}, {}", breach.message))
                    .about([story])
            };
            let mut failures = Vec::from_iter(own.map(failure));
            // An instance that takes writes out of turn does so in story after story.
            if let (true, [first, later @ ..]) = (rule.name == ONE_WRITER.name, &mut failures[..]) {
                later
                    .iter_mut()
                    .for_each(|failure| failure.like = Some(first.id.clone()));
            }
            let otherwise = match stopped {
                _ if is_excused => rule.inapplicable("--no-loss is not given"),
                _ if !ledger.has_roles && OF_REPLICAS.contains(&rule.name) => {
                    rule.inapplicable("it has no roles")
                }
                None if is_untested(rule.name) => rule.skip("the story that tests it is left out"),
                None => rule.pass(),
                Some(Stop::Unjudged(why)) => rule.unjudged(why.clone()),
                Some(_) => rule.skip("an earlier step failed"),
            };
            subject.results.extend(if failures.is_empty() {
                vec![otherwise]
            } else {
                failures
            });
        }
        if !ledger.lost.is_empty() {
            let is_allowed = !self.data.promises_no_loss
                && self
                    .breaches
                    .iter()
                    .all(|(_, it)| it.rule.name == NO_LOSS.name);
            let excuse = if is_allowed {
                ", as asynchronous replication allows"
            } else {
                ""
            };
            subject.notes.push(format!(
                "it lost {} of {} acknowledged writes{excuse}",
                ledger.lost.len(),
                times.len()
            ));
        }
        subject.history = Some(History {
            stories: self.chapters,
            roles: ledger.tenures(end),
            writes: ledger.bursts(),
        });
    }
}
