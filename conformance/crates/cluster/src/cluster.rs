//! The cluster as a whole: booting it, powering its nodes, and asking Pacemaker about it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ocfkit_discovery::Agent;
use ocfkit_sandbox::{Confinement, Exec, Sandbox, SandboxHost, SandboxSpec};
use ocfkit_source::text::list;

use crate::events::EventServer;
use crate::layout::{log_dir, run};
use crate::node::{Node, run_ip_batch};
use crate::status::ClusterStatus;
use crate::template;

pub const MAX_NODES: usize = 9;
/// A machine on the same network that is no member of the cluster.
pub const CLIENT_NODE: &str = "client";
const CLIENT_NODE_NUMBER: u8 = 100;
const BOOT_TIMEOUT: Duration = Duration::from_secs(90);
/// Each program with its Debian package.
const REQUIRED_PROGRAMS: [(&str, &str); 4] = [
    ("corosync", "corosync"),
    ("pacemakerd", "pacemaker"),
    ("crm_mon", "pacemaker-cli-utils"),
    ("ip", "iproute2"),
];

/// The members of a Pacemaker cluster, a client machine, and the network between them.
pub struct Cluster {
    /// The members, then the client.
    pub(crate) nodes: Vec<Node>,
    /// Holds the bridge that the nodes are plugged into.
    switch: Sandbox,
    pub events: EventServer,
    /// The network partition that each member is in. All are in 0 while the network is whole.
    pub(crate) partitions: Vec<usize>,
    pub(crate) jobs_started: usize,
    /// Where commands run.
    pub(crate) cwd: PathBuf,
    pub(crate) host: SandboxHost,
}

impl Cluster {
    /// Switches the machines on, without the cluster software.
    ///
    /// The keys of `agents` have the form `ocf:PROVIDER:TYPE`.
    pub fn boot(
        member_names: &[String],
        agents: &BTreeMap<String, Agent>,
        token_timeout: Duration,
        cwd: &Path,
    ) -> Result<Self> {
        check_required_programs()?;
        log::debug!("booting a cluster of {} nodes", member_names.len());

        let mut visible_paths = Vec::new();
        for agent in agents.values() {
            visible_paths.push(agent.path.clone());
            visible_paths.push(agent.ocf_root.clone());
        }
        visible_paths.push(cwd.into());
        let host = SandboxHost::start(Confinement::Confined, &visible_paths)?;

        let mut nodes: Vec<Node> = (1..)
            .zip(member_names)
            .map(|(number, name)| Node::new(name, number))
            .collect();
        nodes.push(Node::new(CLIENT_NODE, CLIENT_NODE_NUMBER));
        template::prepare(&host, &nodes, agents, token_timeout, cwd)?;

        let switch = boot_switch(&host)?;
        let events = EventServer::listen(&host.shared_dir())?;
        let mut cluster = Self {
            nodes,
            switch,
            events,
            partitions: vec![0; member_names.len()],
            jobs_started: 0,
            cwd: cwd.into(),
            host,
        };
        for index in 0..cluster.nodes.len() {
            cluster.boot_node(index)?;
        }
        Ok(cluster)
    }

    pub(crate) fn member_names(&self) -> Vec<String> {
        let members = &self.nodes[..self.partitions.len()];
        members.iter().map(|node| node.name.clone()).collect()
    }

    pub(crate) fn node_index(&self, name: &str) -> Result<usize> {
        self.nodes
            .iter()
            .position(|node| node.name == name)
            .with_context(|| format!("there is no node {name}"))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.node_index(name)
            .is_ok_and(|index| self.nodes[index].is_on())
    }

    pub(crate) fn sandbox(&mut self, name: &str) -> Result<&mut Sandbox> {
        let index = self.node_index(name)?;
        self.nodes[index]
            .sandbox
            .as_mut()
            .with_context(|| format!("{name} is switched off"))
    }

    /// Switches a machine on and connects it, without the cluster software.
    pub(crate) fn boot_node(&mut self, index: usize) -> Result<()> {
        let hosts_file = self
            .nodes
            .iter()
            .map(|node| format!("{} {}\n", node.address(), node.name))
            .collect();
        self.nodes[index].power_on(&self.host, &mut self.switch, hosts_file)?;
        if self.is_partitioned() {
            self.apply_partition(index)?;
        }
        Ok(())
    }

    /// Starts the cluster software everywhere, waits for all to join, and loads the configuration.
    pub fn start(&mut self, configuration: &str) -> Result<()> {
        let members = self.member_names();
        let started_at = Instant::now();
        log::debug!("starting Corosync and Pacemaker");
        for node in &mut self.nodes[..members.len()] {
            node.start_stack(members.len())?;
        }
        // A first transition that saw a node still joining would fence it.
        while self.count_joined() < members.len() {
            let first = &members[0];
            if started_at.elapsed() > BOOT_TIMEOUT {
                let console_log = log_dir(first).join("console.log");
                let console = self.sandbox(first)?.read_end(&console_log, 1500)?;
                bail!("the nodes did not form a cluster; {first} said:\n{console}");
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        log::debug!("all nodes joined after {:.1?}", started_at.elapsed());
        replace_configuration(self.sandbox(&members[0])?, configuration)
    }

    fn count_joined(&mut self) -> usize {
        self.run_tool(&["cibadmin", "--query", "--scope", "status"])
            .map_or(0, |status| status.matches(" join=\"member\"").count())
    }

    pub fn power_on(&mut self, name: &str) -> Result<()> {
        let index = self.node_index(name)?;
        if self.is_on(name) {
            return Ok(());
        }
        self.boot_node(index)?;
        if name != CLIENT_NODE {
            self.nodes[index].start_stack(1)?;
        }
        Ok(())
    }

    /// Cuts the power of all these nodes at the same moment, as far as the others can tell.
    pub fn power_off(&mut self, names: &[String]) -> Result<()> {
        let targets: Vec<&mut Node> = self
            .nodes
            .iter_mut()
            .filter(|node| names.contains(&node.name) && node.is_on())
            .collect();
        // Unplugged first, or the kernel would close their connections in good order.
        let unplug: String = targets
            .iter()
            .map(|node| format!("link set {} nomaster\n", node.bridge_port()))
            .collect();
        run_ip_batch(&mut self.switch, &unplug)?;
        for node in targets {
            node.power_off();
        }
        Ok(())
    }

    /// The member on which Pacemaker's tools run: the longest up in the largest partition.
    fn admin_node(&self) -> Option<String> {
        let powered: Vec<(&Node, &usize)> = self
            .nodes
            .iter()
            .zip(&self.partitions)
            .filter(|(node, _)| node.is_on())
            .collect();
        let size = |partition: &usize| {
            let peers = powered.iter().filter(|(_, other)| *other == partition);
            peers.count()
        };
        let (node, _) = powered
            .iter()
            .min_by_key(|(node, partition)| (Reverse(size(partition)), node.booted_at))?;
        Some(node.name.clone())
    }

    /// Runs one of Pacemaker's tools on a member, and returns what it printed.
    pub fn run_tool(&mut self, command: &[&str]) -> Result<String> {
        let node = self.admin_node().context("every node is switched off")?;
        run(self.sandbox(&node)?, command[0], &command[1..])
    }

    /// What the cluster believes; `None` while it cannot say.
    pub fn query_status(&mut self) -> Option<ClusterStatus> {
        if self.admin_node().is_none() {
            return Some(ClusterStatus::default());
        }
        let xml = self
            .run_tool(&["crm_mon", "--output-as=xml", "--inactive"])
            .ok()?;
        ClusterStatus::parse(&xml)
    }

    /// Whether the DC has nothing left to do.
    pub fn is_idle(&mut self, status: &ClusterStatus) -> bool {
        let Some(dc) = &status.dc else {
            return self.admin_node().is_none();
        };
        self.run_tool(&["crmadmin", "--timeout", "2000", "--status", dc])
            .is_ok_and(|output| output.contains("S_IDLE"))
    }
}

fn check_required_programs() -> Result<()> {
    let is_installed = |program: &str| {
        Exec::PATH
            .split(':')
            .any(|dir| Path::new(dir).join(program).exists())
    };
    let missing: Vec<&str> = REQUIRED_PROGRAMS
        .iter()
        .filter(|(program, _)| !is_installed(program))
        .map(|(_, package)| *package)
        .collect();
    ensure!(
        missing.is_empty(),
        "a cluster needs {}; on Debian, run: apt install {}",
        list(&missing),
        missing.join(" ")
    );
    Ok(())
}

fn boot_switch(host: &SandboxHost) -> Result<Sandbox> {
    let mut switch = host.boot(&SandboxSpec {
        hostname: "rack".into(),
        is_network_hub: true,
        ..SandboxSpec::default()
    })?;
    let add_bridge = ["link", "add", "br0", "up", "type", "bridge"];
    run(&mut switch, "ip", &add_bridge)
        .context("cannot make a network bridge; the kernel needs the modules bridge and veth")?;
    Ok(switch)
}

fn replace_configuration(member: &mut Sandbox, configuration: &str) -> Result<()> {
    let file = "/run/configuration.xml";
    member.write(file.as_ref(), configuration, 0o600)?;
    let args = ["--replace", "--scope", "configuration", "--xml-file", file];
    if let Err(error) = run(member, "cibadmin", &args) {
        // After its one line of reason, cibadmin prints the whole CIB.
        let message = error.to_string();
        let reason = message.lines().next().unwrap_or_default();
        bail!("Pacemaker refuses the configuration: {reason}");
    }
    Ok(())
}
