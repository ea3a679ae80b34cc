//! Network faults: partitions, and replication lag.

use anyhow::Result;

use crate::cluster::Cluster;
use crate::layout::run;
use crate::node::run_ip_batch;

impl Cluster {
    /// Lets members talk only within their group; those in none form one more group.
    /// The client still reaches all.
    pub fn partition(&mut self, groups: &[Vec<String>]) -> Result<()> {
        let partition_of = |name: &String| {
            let group = groups.iter().position(|group| group.contains(name));
            group.map_or(0, |index| index + 1)
        };
        self.partitions = self.member_names().iter().map(partition_of).collect();
        for index in 0..self.partitions.len() {
            self.apply_partition(index)?;
        }
        Ok(())
    }

    pub(crate) fn is_partitioned(&self) -> bool {
        self.partitions.iter().any(|partition| *partition != 0)
    }

    /// Sets a member's neighbour table so that it reaches only its own partition.
    pub(crate) fn apply_partition(&mut self, index: usize) -> Result<()> {
        let Some(own_partition) = self.partitions.get(index) else {
            return Ok(());
        };
        let mut commands = String::new();
        for (other, partition) in self.nodes.iter().zip(&self.partitions) {
            if other.name != self.nodes[index].name {
                commands += &other.neighbour_command(partition == own_partition);
            }
        }
        match &mut self.nodes[index].sandbox {
            Some(sandbox) => run_ip_batch(sandbox, &commands),
            None => Ok(()),
        }
    }

    /// Drops all but Corosync's traffic from one member to others, until the sender loses power
    /// or [`Self::end_lag`] is called.
    pub fn begin_lag(&mut self, sender: &str, receivers: &[String]) -> Result<()> {
        let mut script = String::from(
            "add() { [ \"$(ip rule list $1)\" ] || ip rule add $1 $2; }\n\
             add 'pref 10' 'ipproto udp dport 5405 lookup main'\n",
        );
        for node in &self.nodes {
            if receivers.contains(&node.name) {
                script += &format!("add 'pref 20 to {}' blackhole\n", node.address());
            }
        }
        run(self.sandbox(sender)?, "sh", &["-ec", &script])?;
        Ok(())
    }

    pub fn end_lag(&mut self, sender: &str) -> Result<()> {
        let script =
            "while ip rule delete pref 20 || ip rule delete pref 10; do :; done 2>/dev/null";
        run(self.sandbox(sender)?, "sh", &["-c", script])?;
        Ok(())
    }
}
