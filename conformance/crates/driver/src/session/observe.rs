//! What a session can tell about its host and its cluster without asking the agent.

use anyhow::Result;
use ocfkit_sandbox::{HostObject, HostObjects, ObjectKind, Process};
use ocfkit_stand_ins::Attributes;

use super::Session;
use crate::witness::{HostState, Witness};

impl Session<'_> {
    /// Begins to watch the host, and the files at `paths` too. Returns what the host holds by now,
    /// which is not the agent's.
    pub fn begin_witness(&mut self, paths: Vec<String>) -> Result<&HostObjects> {
        self.witness = Witness::begin(&mut self.machine, paths)?;
        self.foreign_attributes = self.attribute_objects()?;
        Ok(self.witness.foreign_objects())
    }

    /// What the agent has added and harmed since the witness began.
    pub fn observe_host(&mut self) -> Result<HostState> {
        let mut host = self.witness.observe(&mut self.machine)?;
        for attribute in self.attribute_objects()? {
            let is_promotion_score = attribute.name.starts_with("master-");
            if !is_promotion_score && !self.foreign_attributes.contains(&attribute) {
                host.added.insert(attribute);
            }
        }
        Ok(host)
    }

    /// This node's attribute, or else the cluster's property.
    pub fn attribute(&mut self, name: &str) -> Result<Option<String>> {
        let attributes = self.read_attributes()?;
        Ok(attributes.value(&self.fixture.node, name).map(String::from))
    }

    /// The promotion score that counts for this node.
    pub fn score(&mut self) -> Result<Option<String>> {
        let attributes = self.read_attributes()?;
        let instance = &self.instance;
        let score =
            attributes.promotion_score(&self.fixture.node, &instance.name, instance.clone_number);
        Ok(score.map(String::from))
    }

    fn read_attributes(&mut self) -> Result<Attributes> {
        self.stand_ins.attributes(&mut self.machine.sandbox)
    }

    /// The attributes of every node, and the cluster's properties.
    pub(super) fn attribute_objects(&mut self) -> Result<HostObjects> {
        let objects = self
            .read_attributes()?
            .into_name_value_pairs()
            .map(|(name, value)| HostObject::new(ObjectKind::Attribute, name, value));
        Ok(objects.collect())
    }

    /// Tells the stand-ins what the cluster looks like at this moment.
    pub(super) fn publish_cluster(&mut self) -> Result<()> {
        let cluster = self.instance.simulated_cluster();
        self.stand_ins.publish(&mut self.machine.sandbox, cluster)
    }

    /// Notes that the latest changes to the host were not the agent's doing.
    pub(super) fn disown_changes(&mut self, processes_before: &[Process]) -> Result<()> {
        self.machine.take_file_changes()?;
        let started = self.machine.disown_new_processes(processes_before)?;
        self.witness.excuse_changes(&mut self.machine, started)
    }
}
