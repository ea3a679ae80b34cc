//! What the user chose about how an agent is run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use ocfkit_discovery::Agent;
use ocfkit_mocks::Mock;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::secrets::{MASK, Secrets};
use ocfkit_ocf::{Action, Pacemaker, duration};
use ocfkit_sandbox::Equipment;
use ocfkit_sandbox::scratch::disk;
use ocfkit_source::text::{count, list, quote, suggestion};

use crate::{SettingsOrigin, installed};

#[derive(Clone, Default)]
pub struct Settings {
    pub parameters: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub instance: Option<String>,
    /// Run once if a copy of the files keeps all that they did, and otherwise for each case.
    pub setup: Vec<String>,
    pub setup_each: Vec<String>,
    pub crash: Option<String>,
    pub serves: Option<String>,
    pub write: Option<String>,
    pub read: Option<String>,
    pub no_loss: bool,
    pub plain: bool,
    /// Replaces the advertised timeouts: by action, or under `None` for all.
    pub timeouts: BTreeMap<Option<Action>, Duration>,
    pub max_wait: Option<Duration>,
    /// `None` for the usual one.
    pub pacemaker: Option<Pacemaker>,
    pub unconfined: bool,
    pub equipment: Equipment,
    /// Where the recipe that these begin with comes from.
    pub recipe: Option<String>,
    /// Where the commands run, if not in the working directory.
    pub cwd: Option<PathBuf>,
    pub mocks: Vec<Mock>,
    /// Whether a script gets no second pass for its lines and coverage.
    pub no_lines: bool,
    /// Whether following a script also records its variables.
    pub shows_values: bool,
    pub origin: Option<SettingsOrigin>,
    /// The values that later steps give to parameters, of which some may be secret.
    pub later_values: Vec<(String, String)>,
}

/// The commands that store and read values.
pub struct DataCommands {
    pub write: String,
    pub read: String,
    pub promises_no_loss: bool,
}

impl DataCommands {
    pub const ABSENT: &str = "--write and --read are not given";

    pub fn hollow_write(place: &str) -> String {
        format!(
            "on {place}, the --write command succeeds and stores nothing; it must fail when the service refuses"
        )
    }
}

impl Settings {
    pub fn instance(&self) -> &str {
        self.instance.as_deref().unwrap_or("test")
    }

    pub fn pacemaker(&self) -> Pacemaker {
        self.pacemaker.unwrap_or_else(installed::usual)
    }

    /// Adds later choices to these, or puts them in their place.
    pub fn extend(&mut self, later: Self) {
        self.origin
            .iter_mut()
            .for_each(|origin| origin.added.extend(later.options()));
        self.mocks.splice(..0, later.mocks);
        self.no_lines |= later.no_lines;
        self.parameters.extend(later.parameters);
        self.env.extend(later.env);
        self.setup.extend(later.setup);
        self.setup_each.extend(later.setup_each);
        self.timeouts.extend(later.timeouts);
        self.instance = later.instance.or(self.instance.take());
        self.crash = later.crash.or(self.crash.take());
        self.serves = later.serves.or(self.serves.take());
        self.write = later.write.or(self.write.take());
        self.read = later.read.or(self.read.take());
        self.no_loss |= later.no_loss;
        self.max_wait = later.max_wait.or(self.max_wait);
        self.pacemaker = later.pacemaker.or(self.pacemaker);
        self.plain |= later.plain;
        self.unconfined |= later.unconfined;
        self.equipment.extend(later.equipment);
    }

    pub fn data(&self) -> Option<DataCommands> {
        Some(DataCommands {
            write: self.write.clone()?,
            read: self.read.clone()?,
            promises_no_loss: self.no_loss,
        })
    }

    pub fn refuse_half_data(&self) -> Result<()> {
        match (&self.write, &self.read) {
            (Some(_), None) => {
                bail!("--write needs --read, a command that prints all stored values")
            }
            (None, Some(_)) => bail!("--read needs --write, a command that stores $VALUE"),
            (None, None) if self.no_loss => bail!("--no-loss needs --write and --read"),
            _ => Ok(()),
        }
    }

    pub fn refuse_recipe_on_host(&self) -> Result<()> {
        let is_safe = self.recipe.is_none() || !self.unconfined || self.equipment.vm;
        anyhow::ensure!(
            is_safe,
            "a recipe's set-up changes the system, so it needs the sandbox or --vm"
        );
        Ok(())
    }

    pub fn has_setup(&self) -> bool {
        !self.setup.is_empty() || !self.setup_each.is_empty()
    }

    pub fn secrets(&self) -> Secrets {
        let later = self.later_values.iter().map(|(name, value)| (name, value));
        Secrets::among(self.parameters.iter().chain(&self.env).chain(later))
    }

    pub fn timeout(&self, action: &Action) -> Option<Duration> {
        [Some(action), Some(action.as_sent()), None]
            .iter()
            .find_map(|key| self.timeouts.get(&key.cloned()))
            .copied()
    }

    /// Refuses a parameter or a timeout that would have no effect. `called` are actions that the user has named.
    pub fn refuse_unknown(
        &self,
        agent: &Agent,
        metadata: &Metadata,
        called: &[&Action],
    ) -> Result<()> {
        let standard = Action::STANDARD.map(|(name, _)| name);
        let actions = || {
            standard
                .into_iter()
                .chain(metadata.actions.iter().map(|it| it.name.name()))
        };
        let is_unknown =
            |action: &&Action| !actions().any(|it| it == action.name()) && !called.contains(action);
        if let Some(action) = self.timeouts.keys().flatten().find(is_unknown) {
            let hint = suggestion(action.name(), actions());
            bail!(
                "a timeout is set for {:?}, which is no action of {}{hint}",
                action.name(),
                agent.name()
            );
        }
        let names = || {
            metadata
                .parameters
                .iter()
                .map(|parameter| parameter.name.as_str())
        };
        if let Some(name) = self.parameters.keys().find(|name| {
            metadata.parameter(name).is_none() && !ocfkit_ocf::is_reserved_parameter(name)
        }) {
            let hint = match suggestion(name, names()) {
                hint if hint.is_empty() && !metadata.parameters.is_empty() => {
                    format!("; it has {}", list(names()))
                }
                hint => hint,
            };
            bail!("{} has no parameter {name:?}{hint}", agent.name());
        }
        Ok(())
    }

    /// Whether nothing says what the resource is, so that an agent's recipe may.
    pub fn is_bare(&self) -> bool {
        self.parameters.is_empty() && !self.has_setup() && self.equipment.disks.is_empty()
    }

    pub fn refuse_absent_disks(&self) -> Result<()> {
        let given = self.equipment.disks.len();
        for absent in (given + 1..=Equipment::MAX_DISKS + 1).map(disk) {
            if let Some((name, _)) = self
                .parameters
                .iter()
                .find(|(_, value)| value.contains(&absent))
            {
                bail!(
                    "the parameter {name} names {absent}, with {} given; each --disk SIZE adds one",
                    count(given, "disk")
                );
            }
        }
        Ok(())
    }

    /// Mocks have no options and a recipe has too many, so commands that need them name where they come from.
    fn needed_origin(&self) -> Option<&SettingsOrigin> {
        self.origin
            .as_ref()
            .filter(|_| !self.mocks.is_empty() || self.recipe.is_some())
    }

    /// The command that checks the agent with these settings.
    pub fn check_command(&self, agent: &Agent) -> String {
        // Its name alone would bring in its recipe.
        let origin = if self.is_bare() && agent.is_installed {
            self.origin.as_ref()
        } else {
            self.needed_origin()
        };
        origin.map_or_else(
            || format!("ocfkit check {}", self.arguments(agent)),
            SettingsOrigin::check_command,
        )
    }

    /// The command that calls it, up to the steps. It can also make the resource `plain`, or leave the set-up out.
    pub fn run_command(&self, agent: &Agent, plain: bool, is_unprepared: bool) -> Option<String> {
        let Some(origin) = self.needed_origin() else {
            let mut settings = Self {
                plain: plain || self.plain,
                write: None,
                read: None,
                no_loss: false,
                ..self.clone()
            };
            if is_unprepared {
                (settings.setup, settings.setup_each) = Default::default();
            }
            return Some(format!("ocfkit run {}", settings.arguments(agent)));
        };
        (!is_unprepared)
            .then(|| origin.run_command() + if plain && !self.plain { " --plain" } else { "" })
    }

    fn arguments(&self, agent: &Agent) -> String {
        let root = agent
            .chosen_root
            .iter()
            .map(|root| format!("--ocf-root {}", quote(&root.to_string_lossy())));
        Vec::from_iter(
            [quote(&agent.given).into_owned()]
                .into_iter()
                .chain(self.options())
                .chain(root),
        )
        .join(" ")
    }

    fn options(&self) -> Vec<String> {
        let mut words = Vec::new();
        let mut add = |flag: &str, value: &str| words.push(format!("{flag} {}", quote(value)));
        for (flag, pairs) in [("-o", &self.parameters), ("--env", &self.env)] {
            for (name, value) in pairs {
                add(
                    flag,
                    &format!(
                        "{name}={}",
                        if ocfkit_ocf::is_secret_name(name) {
                            MASK
                        } else {
                            value
                        }
                    ),
                );
            }
        }
        self.instance
            .iter()
            .for_each(|name| add("--instance", name));
        self.setup
            .iter()
            .for_each(|command| add("--setup", command));
        self.setup_each
            .iter()
            .for_each(|command| add("--setup-each", command));
        self.crash
            .iter()
            .for_each(|command| add("--crash", command));
        self.serves
            .iter()
            .for_each(|command| add("--serves", command));
        self.write
            .iter()
            .for_each(|command| add("--write", command));
        self.read.iter().for_each(|command| add("--read", command));
        for (action, &timeout) in &self.timeouts {
            let prefix = action
                .as_ref()
                .map(|action| format!("{action}="))
                .unwrap_or_default();
            add("--timeout", &(prefix + &duration::show(timeout)));
        }
        self.max_wait
            .iter()
            .for_each(|&wait| add("--max-wait", &duration::show(wait)));
        self.pacemaker
            .iter()
            .for_each(|release| add("--pacemaker", &release.to_string()));
        let switches = [
            (self.plain, "--plain"),
            (self.unconfined, "--no-sandbox"),
            (self.no_lines, "--no-lines"),
            (self.no_loss, "--no-loss"),
        ];
        words.extend(
            switches
                .iter()
                .filter(|(on, _)| *on)
                .map(|(_, flag)| (*flag).into()),
        );
        words.extend(self.equipment.options());
        words
    }
}
