//! Refuses settings that are incomplete, unsafe or without effect.

use anyhow::{Result, bail, ensure};
use ocfkit_discovery::Agent;
use ocfkit_ocf::metadata::Metadata;
use ocfkit_ocf::{Action, is_reserved_parameter};
use ocfkit_sandbox::Equipment;
use ocfkit_sandbox::scratch::disk_placeholder;
use ocfkit_source::text::{count, list, suggestion};

use crate::definition::{DEFINITIONS, Settings};

impl Settings {
    pub fn refuse_incomplete_data_commands(&self) -> Result<()> {
        match (&self.write, &self.read) {
            (Some(_), None) => {
                bail!("--write needs --read, a command that prints all stored values")
            }
            (None, Some(_)) => bail!("--read needs --write, a command that stores $VALUE"),
            (None, None) if self.no_loss => bail!("--no-loss needs --write and --read"),
            _ => Ok(()),
        }
    }

    pub fn refuse_what_a_cluster_ignores(&self) -> Result<()> {
        let mut settings = self.clone();
        for definition in DEFINITIONS {
            if !definition.works_with_cluster && definition.field.is_set(&mut settings) {
                bail!("--cluster does not take --{}", definition.flag);
            }
        }
        Ok(())
    }

    pub fn refuse_recipe_on_host(&self) -> Result<()> {
        let is_safe = self.recipe.is_none() || !self.no_sandbox || self.equipment.vm;
        ensure!(
            is_safe,
            "a recipe's set-up changes the system, so it needs the sandbox or --vm"
        );
        Ok(())
    }

    /// Refuses a timeout or a parameter that would have no effect.
    /// `called` are actions that the user has named.
    pub fn refuse_unknown(
        &self,
        agent: &Agent,
        metadata: &Metadata,
        called: &[&Action],
    ) -> Result<()> {
        self.refuse_unknown_actions(agent, metadata, called)?;
        self.refuse_unknown_parameters(agent, metadata)
    }

    fn refuse_unknown_actions(
        &self,
        agent: &Agent,
        metadata: &Metadata,
        called: &[&Action],
    ) -> Result<()> {
        let mut known = Vec::from(Action::STANDARD.map(|(name, _)| name));
        known.extend(metadata.actions.iter().map(|action| action.name.name()));
        for action in self.timeouts.keys().flatten() {
            let name = action.name();
            if !known.contains(&name) && !called.contains(&action) {
                bail!(
                    "a timeout is set for {name:?}, which is no action of {}{}",
                    agent.name(),
                    suggestion(name, known)
                );
            }
        }
        Ok(())
    }

    fn refuse_unknown_parameters(&self, agent: &Agent, metadata: &Metadata) -> Result<()> {
        let is_unknown = |name: &&String| {
            metadata.parameter(name).is_none()
                && !is_reserved_parameter(name)
                && !self.recipe_parameters.contains(name)
        };
        let Some(name) = self.parameters.keys().find(is_unknown) else {
            return Ok(());
        };
        let known: Vec<&str> = metadata
            .parameters
            .iter()
            .map(|parameter| parameter.name.as_str())
            .collect();
        let mut hint = suggestion(name, known.iter().copied());
        if hint.is_empty() && !known.is_empty() {
            hint = format!("; it has {}", list(known));
        }
        bail!("{} has no parameter {name:?}{hint}", agent.name())
    }

    /// Refuses a parameter with `{disk2}`, say, if only one disk is given.
    pub fn refuse_absent_disks(&self) -> Result<()> {
        let given = self.equipment.disks.len();
        for absent in (given + 1..=Equipment::MAX_DISKS + 1).map(disk_placeholder) {
            for (name, value) in &self.parameters {
                ensure!(
                    !value.contains(&absent),
                    "the parameter {name} names {absent}, with {} given; each --disk SIZE adds one",
                    count(given, "disk")
                );
            }
        }
        Ok(())
    }
}
