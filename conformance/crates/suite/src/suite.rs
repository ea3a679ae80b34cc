//! `ocfkit.toml` as a whole.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ocfkit_discovery::Agent;
use ocfkit_engine::own_tests::Test;
use ocfkit_findings::Waiver;
use ocfkit_settings::{ReleaseSet, SettingsOrigin};
use ocfkit_source::document::Document;
use ocfkit_source::text::{list, suggestion};
use ocfkit_source::toml_file::{self, OneOrMany, error_at};
use serde::Deserialize;
use toml::Spanned;

use crate::editing::{TestPosition, format_header, format_test};
use crate::entry::Entry;
use crate::recipes::Recipes;
use crate::subject_config::{SubjectConfig, read_releases};
use crate::waivers::{WaiverEntry, read_waivers};

pub const FILE_NAME: &str = SettingsOrigin::DEFAULT_SUITE;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct SuiteFile {
    #[serde(rename = "version")]
    _version: i64,
    build: Option<String>,
    ocf_root: Option<PathBuf>,
    pacemaker: Option<Spanned<OneOrMany>>,
    #[serde(default)]
    lint: OneOrMany,
    #[serde(default)]
    recipes: OneOrMany,
    #[serde(default)]
    agent: Vec<Spanned<Entry>>,
    #[serde(default)]
    waiver: Vec<WaiverEntry>,
}

/// The agents of a project, how to check each, and which failures are waived.
#[derive(Default)]
pub struct Suite {
    pub dir: PathBuf,
    /// A shell command that runs before the check.
    pub build: Option<String>,
    pub ocf_root: Option<PathBuf>,
    pub releases: ReleaseSet,
    /// Agents, files and directories that are only linted.
    pub lint: Vec<String>,
    /// Files and directories with recipes of its own.
    pub recipes: Vec<PathBuf>,
    pub subjects: Vec<SubjectConfig>,
    pub waivers: Vec<Waiver>,
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse_document(path, &toml_file::read(path)?)
    }

    /// Reads the text as if it were at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        Self::parse_document(path, &toml_file::to_document(path, text))
    }

    fn parse_document(path: &Path, document: &Document) -> Result<Self> {
        let file: SuiteFile = toml_file::parse(document)?;
        let dir = path.parent().unwrap_or("".as_ref());
        let mut suite = Self {
            dir: dir.into(),
            build: file.build,
            ocf_root: file.ocf_root.map(|root| dir.join(root)),
            lint: file.lint.0.iter().map(|given| locate(dir, given)).collect(),
            recipes: file.recipes.0.iter().map(|path| dir.join(path)).collect(),
            ..Self::default()
        };
        let mut reader = AgentReader {
            path,
            document,
            suite: &mut suite,
            recipes: None,
        };
        for (index, entry) in file.agent.iter().enumerate() {
            reader.add_agent(entry, file.agent.get(index + 1))?;
        }
        suite.releases = read_releases(document, file.pacemaker.as_ref())?;
        suite.waivers = read_waivers(document, &file.waiver)?;
        Ok(suite)
    }

    pub fn subject(&self, name: &str) -> Result<&SubjectConfig> {
        if let Some(config) = self.subjects.iter().find(|config| config.name() == name) {
            return Ok(config);
        }
        let names = self.subjects.iter().map(SubjectConfig::name);
        let mut hint = suggestion(name, names.clone());
        if hint.is_empty() {
            hint = format!("; it has {}", list(names));
        }
        bail!("the suite has no subject {name:?}{hint}")
    }

    pub fn has_subject(&self, name: &str) -> bool {
        self.subjects.iter().any(|config| config.name() == name)
    }

    /// Leaves out all else, and the waivers that name other subjects.
    pub fn keep_only(&mut self, subjects: Vec<SubjectConfig>) {
        self.waivers
            .retain(|waiver| subjects.iter().any(|config| waiver.is_for(config.name())));
        self.subjects = subjects;
        self.lint.clear();
    }
}

/// A test that is in no file, from steps in TOML.
pub fn parse_test(name: &str, steps: &[String]) -> Result<Vec<Test>> {
    let header = format_header(None);
    let test = format_test(&TestPosition::default(), name, steps);
    let suite = Suite::parse(
        "".as_ref(),
        &format!("{header}[[agent]]\nagent = ''\n{test}"),
    )?;
    Ok(suite
        .subjects
        .into_iter()
        .flat_map(|config| config.tests)
        .collect())
}

/// A path in a suite is relative to the suite's directory.
fn locate(dir: &Path, agent: &str) -> String {
    if agent.starts_with("ocf:") {
        agent.into()
    } else {
        dir.join(agent).to_string_lossy().into_owned()
    }
}

/// Turns each `[[agent]]` into subjects of the suite.
struct AgentReader<'a> {
    path: &'a Path,
    document: &'a Document,
    suite: &'a mut Suite,
    /// Loaded when the first entry asks for its recipe.
    recipes: Option<Recipes>,
}

impl AgentReader<'_> {
    /// Adds a subject for each parameter set, or one for the agent if it has none.
    fn add_agent(&mut self, entry: &Spanned<Entry>, next: Option<&Spanned<Entry>>) -> Result<()> {
        let mut shared = self.read_agent(entry)?;
        shared.test_position.before_line = self.line(next);
        let sets = &entry.get_ref().sets;
        if sets.is_empty() {
            return self.add_subject(entry, shared);
        }
        let mut configs = Vec::new();
        for (index, set) in sets.iter().enumerate() {
            let mut config = self.read_set(set, &shared)?;
            let next_set = self.line(sets.get(index + 1));
            config.test_position = TestPosition {
                before_line: next_set.or(shared.test_position.before_line),
                is_in_set: true,
            };
            configs.push(config);
        }
        for (set, config) in sets.iter().zip(configs) {
            self.add_subject(set, config)?;
        }
        Ok(())
    }

    fn read_agent(&mut self, spanned: &Spanned<Entry>) -> Result<SubjectConfig> {
        let entry = spanned.get_ref();
        let Some(given) = &entry.agent else {
            let message = "this entry needs `agent`: a path or ocf:PROVIDER:TYPE";
            return Err(self.mistake(spanned, message));
        };
        if let Some(lacks) = &entry.lacks {
            return Err(self.mistake(lacks, "only a recipe takes `lacks`; a suite has `lint`"));
        }
        let mut config = match &entry.recipe {
            Some(key) if *key.get_ref() => self.find_recipe(given, key)?,
            _ => SubjectConfig::default(),
        };
        config.agent = locate(&self.suite.dir, given);
        config.name = Some(entry.name.as_ref().unwrap_or(given).clone());
        config.settings.cwd = Some(std::path::absolute(self.suite.dir.join("."))?);
        config.merge(self.document, entry)?;
        Ok(config)
    }

    fn find_recipe(&mut self, given: &str, key: &Spanned<bool>) -> Result<SubjectConfig> {
        let recipes = match &self.recipes {
            Some(recipes) => recipes,
            None => self.recipes.insert(Recipes::load(&self.suite.recipes)?),
        };
        let located = locate(&self.suite.dir, given);
        let name = match Agent::find(&located, self.suite.ocf_root.as_deref()) {
            Ok(agent) => recipes.name_for(&agent),
            Err(_) => Ok(given.to_owned()),
        };
        let recipe = name.and_then(|name| recipes.require(&name).cloned());
        recipe.map_err(|why| self.mistake(key, &why.to_string()))
    }

    fn read_set(&self, spanned: &Spanned<Entry>, shared: &SubjectConfig) -> Result<SubjectConfig> {
        let set = spanned.get_ref();
        let Some(label) = &set.name else {
            return Err(self.mistake(spanned, "a set needs a `name`"));
        };
        if set.agent.is_some() || !set.sets.is_empty() {
            return Err(self.mistake(spanned, "a set has no `agent` or `set` of its own"));
        }
        if set.recipe.is_some() || set.lacks.is_some() {
            return Err(self.mistake(spanned, "a set takes no `recipe` or `lacks`"));
        }
        let mut config = shared.clone();
        config.name = Some(format!("{} [{label}]", shared.name()));
        config.merge(self.document, set)?;
        Ok(config)
    }

    fn add_subject(&mut self, entry: &Spanned<Entry>, mut config: SubjectConfig) -> Result<()> {
        if self.suite.has_subject(config.name()) {
            let message = "an earlier entry has the same name; give this one another `name`";
            return Err(self.mistake(entry, message));
        }
        config.settings.origin = Some(SettingsOrigin {
            suite: Some(self.path.into()),
            subject: config.name().into(),
            added: Vec::new(),
        });
        self.suite.subjects.push(config);
        Ok(())
    }

    fn line(&self, entry: Option<&Spanned<Entry>>) -> Option<usize> {
        Some(self.document.locate(&entry?.span()).line)
    }

    fn mistake<T>(&self, at: &Spanned<T>, message: &str) -> anyhow::Error {
        error_at(self.document, at.span(), message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGENT: &str = "version = 1\n[[agent]]\nagent = 'a'\n";

    fn parse(lines: &str) -> Result<Suite> {
        Suite::parse(FILE_NAME.as_ref(), &format!("{AGENT}{lines}"))
    }

    #[test]
    fn a_mistake_in_a_setting_has_its_line_and_column() {
        let cases = [
            (
                "setpu = 'x'",
                "4:1: unknown field `setpu`; did you mean \"setup\"?",
            ),
            (
                "plain = 'yes'",
                "4:9: invalid type: string \"yes\", expected a boolean",
            ),
            ("disks = ['64']", "4:9: \"64\" is not a size"),
            (
                "[agent.parameters]\na = 1\nb = 1.5",
                "6:5: expected text in quotes",
            ),
            (
                "[[agent.set]]\ntimeouts.stop = 'soon'",
                "5:17: \"soon\" is not a duration",
            ),
            ("no-sandbox = true", "4:1: unknown field `no-sandbox`"),
        ];
        for (lines, message) in cases {
            let error = parse(lines).err().unwrap().to_string();
            assert!(
                error.starts_with(&format!("{FILE_NAME}:{message}")),
                "{error}"
            );
        }
    }

    #[test]
    fn a_set_overrides_its_agent_and_its_mocks_come_first() {
        let suite = parse(
            "plain = true\nquick = true\nvm = true\nmock = [{ command = 'earlier' }]\n\
             [[agent.set]]\nname = 's'\nplain = false\nquick = false\nmock = [{ command = 'later' }]",
        )
        .unwrap();
        let config = suite.subject("a [s]").unwrap();
        assert!(!config.settings.plain && !config.quick && config.settings.equipment.vm);
        let mocks: Vec<String> = config
            .settings
            .mocks
            .iter()
            .map(|mock| mock.name())
            .collect();
        assert_eq!(mocks, ["later", "earlier"]);
    }
}
