//! Questions about settings, with the defaults filled in.

use std::time::Duration;

use ocfkit_ocf::secrets::Secrets;
use ocfkit_ocf::{Action, Pacemaker};
use ocfkit_sandbox::Confinement;

use crate::data_commands::DataCommands;
use crate::definition::Settings;
use crate::installed;

impl Settings {
    pub fn confinement(&self) -> Confinement {
        if self.no_sandbox {
            Confinement::Unconfined
        } else {
            Confinement::Confined
        }
    }

    pub fn instance(&self) -> &str {
        self.instance.as_deref().unwrap_or("test")
    }

    pub fn pacemaker(&self) -> Pacemaker {
        self.pacemaker.unwrap_or_else(installed::default_release)
    }

    pub fn data_commands(&self) -> Option<DataCommands> {
        Some(DataCommands {
            write: self.write.clone()?,
            read: self.read.clone()?,
            promises_no_loss: self.no_loss,
        })
    }

    pub fn has_setup(&self) -> bool {
        !self.setup.is_empty() || !self.setup_each.is_empty()
    }

    /// Whether these say what the resource is. If they do not, the agent's recipe may.
    pub fn describes_resource(&self) -> bool {
        !self.parameters.is_empty() || self.has_setup() || !self.equipment.disks.is_empty()
    }

    pub fn secrets(&self) -> Secrets {
        let later = self
            .values_from_steps
            .iter()
            .map(|(name, value)| (name, value));
        Secrets::from_pairs(self.parameters.iter().chain(&self.env).chain(later))
    }

    /// What replaces the advertised timeout of this action.
    pub fn timeout(&self, action: &Action) -> Option<Duration> {
        [Some(action), Some(action.as_sent()), None]
            .iter()
            .find_map(|key| self.timeouts.get(&key.cloned()))
            .copied()
    }
}
