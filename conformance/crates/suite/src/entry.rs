//! Reads `[[agent]]`, which suites and recipes share.

use std::collections::BTreeMap;

use anyhow::Result;
use ocfkit_engine::own::Test;
use ocfkit_findings::Waiver;
use ocfkit_findings::selection::require_rule;
use ocfkit_mocks::MockSpec;
use ocfkit_ocf::Action;
use ocfkit_sandbox::DiskSize;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_source::document::Document;
use ocfkit_source::toml_file::{OneOrMany, Table, Time, mistake, strings};
use serde::Deserialize;
use toml::Spanned;

use crate::editing::Tail;
use crate::steps::{self, TestEntry};

/// An agent, or one of its parameter sets.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Entry {
    pub agent: Option<String>,
    pub name: Option<String>,
    pub recipe: Option<Spanned<bool>>,
    packages: OneOrMany,
    pub lacks: Option<Spanned<String>>,
    disks: Option<Spanned<OneOrMany>>,
    vm: Option<bool>,
    systemd: Option<bool>,
    parameters: Table,
    env: Table,
    instance: Option<String>,
    setup: OneOrMany,
    setup_each: OneOrMany,
    crash: Option<String>,
    serves: Option<String>,
    write: Option<String>,
    read: Option<String>,
    no_loss: Option<bool>,
    plain: Option<bool>,
    quick: Option<bool>,
    deep: Option<bool>,
    timeout: Option<Time>,
    timeouts: BTreeMap<String, Time>,
    max_wait: Option<Time>,
    no_lines: Option<bool>,
    pacemaker: Option<Spanned<OneOrMany>>,
    skip: Vec<Spanned<String>>,
    mock: Vec<Spanned<MockSpec>>,
    test: Vec<TestEntry>,
    waiver: Vec<WaiverEntry>,
    pub set: Vec<Spanned<Entry>>,
}

impl Entry {
    /// A key that bears on what is judged, and not on how the resource is set up.
    pub fn key_beyond_set_up(&self) -> Option<&'static str> {
        let keys = [
            ("name", self.name.is_some()),
            ("recipe", self.recipe.is_some()),
            ("quick", self.quick.is_some()),
            ("deep", self.deep.is_some()),
            ("pacemaker", self.pacemaker.is_some()),
            ("skip", !self.skip.is_empty()),
            ("test", !self.test.is_empty()),
            ("waiver", !self.waiver.is_empty()),
            ("set", !self.set.is_empty()),
        ];
        keys.into_iter()
            .find(|(_, is_given)| *is_given)
            .map(|(key, _)| key)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaiverEntry {
    rule: Option<Spanned<String>>,
    id: Option<Spanned<String>>,
    reason: Spanned<String>,
    subject: Option<String>,
    containing: Option<String>,
}

#[derive(Clone, Default)]
pub struct SubjectConfig {
    /// A path from the working directory, or `ocf:PROVIDER:TYPE`.
    pub agent: String,
    pub name: Option<String>,
    pub settings: Settings,
    pub chosen: ReleaseSet,
    pub quick: bool,
    pub deep: bool,
    pub skip: Vec<String>,
    pub waivers: Vec<Waiver>,
    pub tests: Vec<Test>,
    pub tail: Tail,
    /// The Debian packages that it needs.
    pub packages: Vec<String>,
}

impl SubjectConfig {
    pub fn name(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.agent)
    }
}

pub struct Reader<'a>(pub &'a Document);

impl Reader<'_> {
    /// The rule that a name or an id begins with.
    fn rule(&self, name: &Spanned<String>) -> Result<String> {
        let rule = name.get_ref().split([':', '#']).next().unwrap_or_default();
        require_rule(rule, &ocfkit_catalogue::all())
            .map_err(|error| mistake(self.0, name.span(), error.to_string()))?;
        Ok(rule.into())
    }

    pub fn chosen(&self, words: Option<&Spanned<OneOrMany>>) -> Result<ReleaseSet> {
        let read = |it: &Spanned<OneOrMany>| {
            ReleaseSet::of(&it.get_ref().0).map_err(|why| mistake(self.0, it.span(), why))
        };
        words.map_or(Ok(ReleaseSet::default()), read)
    }

    pub fn waivers(&self, entries: &[WaiverEntry]) -> Result<Vec<Waiver>> {
        let read = |WaiverEntry {
                        rule,
                        id,
                        reason,
                        subject,
                        containing,
                    }: &WaiverEntry| {
            let refuse = |message: &str| Err(mistake(self.0, reason.span(), message));
            let rule = match (rule, id) {
                _ if reason.get_ref().trim().is_empty() => {
                    return refuse("a waiver needs a reason");
                }
                (Some(rule), None) if rule.get_ref().contains(':') => {
                    return refuse("write `id`, not `rule`, for one failure");
                }
                (Some(name), None) | (None, Some(name)) => self.rule(name)?,
                _ => return refuse("a waiver needs either a `rule` or an `id`"),
            };
            let id = id.as_ref().map(|id| id.get_ref().clone());
            let reason = reason.get_ref().clone();
            Ok(Waiver {
                rule,
                id,
                reason,
                subject: subject.clone(),
                containing: containing.clone(),
            })
        };
        entries.iter().map(read).collect()
    }

    fn disks(&self, sizes: &Spanned<OneOrMany>) -> Result<Vec<DiskSize>> {
        let read = sizes
            .get_ref()
            .0
            .iter()
            .map(|size| size.parse())
            .collect::<Result<_, String>>();
        read.map_err(|why| mistake(self.0, sizes.span(), why))
    }

    pub fn extend(&self, mut run: SubjectConfig, entry: &Entry) -> Result<SubjectConfig> {
        let by_action = entry
            .timeouts
            .iter()
            .map(|(action, time)| (Some(Action::from_word(action)), time.0));
        let timeouts = entry
            .timeout
            .map(|all| (None, all.0))
            .into_iter()
            .chain(by_action);
        let mock = |it: &Spanned<MockSpec>| {
            it.get_ref()
                .build()
                .map_err(|why| mistake(self.0, it.span(), why))
        };
        run.settings.extend(Settings {
            mocks: entry.mock.iter().map(mock).collect::<Result<_>>()?,
            parameters: strings(&entry.parameters).collect(),
            env: strings(&entry.env).collect(),
            instance: entry.instance.clone(),
            setup: entry.setup.0.clone(),
            setup_each: entry.setup_each.0.clone(),
            crash: entry.crash.clone(),
            serves: entry.serves.clone(),
            write: entry.write.clone(),
            read: entry.read.clone(),
            timeouts: timeouts.collect(),
            max_wait: entry.max_wait.map(|time| time.0),
            ..Settings::default()
        });
        let equipment = &mut run.settings.equipment;
        equipment.disks = entry
            .disks
            .as_ref()
            .map_or(Ok(equipment.disks.clone()), |sizes| self.disks(sizes))?;
        equipment.vm = entry.vm.unwrap_or(equipment.vm);
        equipment.systemd = entry.systemd.unwrap_or(equipment.systemd);
        run.packages.extend(entry.packages.0.iter().cloned());
        run.settings.plain = entry.plain.unwrap_or(run.settings.plain);
        run.settings.no_loss = entry.no_loss.unwrap_or(run.settings.no_loss);
        run.settings.no_lines = entry.no_lines.unwrap_or(run.settings.no_lines);
        run.chosen = self
            .chosen(entry.pacemaker.as_ref())?
            .or(&run.chosen)
            .clone();
        run.quick = entry.quick.unwrap_or(run.quick);
        run.deep = entry.deep.unwrap_or(run.deep);
        if let Some(id) = entry.skip.iter().find(|name| name.get_ref().contains(':')) {
            return Err(mistake(
                self.0,
                id.span(),
                "only a whole rule can be skipped; waive the id instead",
            ));
        }
        run.skip.extend(
            entry
                .skip
                .iter()
                .map(|name| self.rule(name))
                .collect::<Result<Vec<_>>>()?,
        );
        run.waivers.extend(self.waivers(&entry.waiver)?);
        steps::read(self.0, &entry.test, &mut run.tests).map(|()| run)
    }
}
