//! Real Corosync and Pacemaker nodes, each in a sandbox, joined by a bridge with no route out.

pub mod client;
mod disk;
pub mod fence_agent;
mod job;
mod layout;
mod node;
pub mod spy;
mod status;
mod switchboard;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
pub use client::Client;
pub use job::Job;
use layout::{COROSYNC_CONF, log_dir, run};
use node::Node;
use ocfkit_discovery::Agent;
use ocfkit_ocf::secrets::Secrets;
use ocfkit_sandbox::{Exec, Sandbox, SandboxHost, SandboxSpec};
use ocfkit_source::text::list;
pub use status::Status;
pub use switchboard::{Ending as CallEnding, Errand, Force, Invocation, Message, Switchboard};

pub const MAX_NODES: usize = 9;
/// A machine on the same network that is no member of the cluster.
pub const CLIENT: &str = "client";
const BOOT_LIMIT: Duration = Duration::from_secs(90);
const MAX_SERVICE_LOGS: usize = 100;
const MAX_SERVICE_LOG_BYTES: usize = 4 << 20;
const NEEDED: [(&str, &str); 4] = [
    ("corosync", "corosync"),
    ("pacemakerd", "pacemaker"),
    ("crm_mon", "pacemaker-cli-utils"),
    ("ip", "iproute2"),
];

pub struct Cluster {
    /// The members, then the client.
    nodes: Vec<Node>,
    rack: Sandbox,
    pub switchboard: Switchboard,
    /// Which side of a partition each member is on.
    sides: Vec<usize>,
    jobs_started: usize,
    /// Where commands run.
    cwd: PathBuf,
    host: SandboxHost,
}

impl Cluster {
    /// Switches the machines on, without the cluster software. `agents` are by `ocf:PROVIDER:TYPE`.
    pub fn power_up(
        names: &[String],
        agents: &BTreeMap<String, Agent>,
        token: Duration,
        cwd: &Path,
    ) -> Result<Self> {
        let is_installed = |program: &str| {
            Exec::PATH
                .split(':')
                .any(|dir| Path::new(dir).join(program).exists())
        };
        let missing: Vec<&str> = NEEDED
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
        let paths = agents
            .values()
            .flat_map(|agent| [agent.path.clone(), agent.root.clone()]);
        let host = SandboxHost::start(true, &paths.chain([cwd.into()]).collect::<Vec<_>>())?;
        let nodes: Vec<Node> = (1..)
            .zip(names)
            .map(|(number, name)| Node::new(name, number))
            .chain([Node::new(CLIENT, 100)])
            .collect();
        disk::prepare(&host, &nodes, agents, token, cwd)?;
        let mut rack = host.boot(&SandboxSpec {
            hostname: "rack".into(),
            is_rack: true,
            ..SandboxSpec::default()
        })?;
        run(
            &mut rack,
            "ip",
            &["link", "add", "br0", "up", "type", "bridge"],
        )
        .context("cannot make a network bridge; the kernel needs the modules bridge and veth")?;
        let switchboard = Switchboard::open(&host.shared_dir())?;
        let mut cluster = Self {
            sides: vec![0; names.len()],
            nodes,
            rack,
            switchboard,
            jobs_started: 0,
            cwd: cwd.into(),
            host,
        };
        (0..cluster.nodes.len()).try_for_each(|index| cluster.plug_in(index))?;
        Ok(cluster)
    }

    pub fn members(&self) -> Vec<String> {
        self.nodes[..self.sides.len()]
            .iter()
            .map(|node| node.name.clone())
            .collect()
    }

    fn index(&self, name: &str) -> Result<usize> {
        self.nodes
            .iter()
            .position(|node| node.name == name)
            .with_context(|| format!("there is no node {name}"))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.index(name)
            .is_ok_and(|index| self.nodes[index].sandbox.is_some())
    }

    pub fn sandbox(&mut self, name: &str) -> Result<&mut Sandbox> {
        let index = self.index(name)?;
        self.nodes[index]
            .sandbox
            .as_mut()
            .with_context(|| format!("{name} is switched off"))
    }

    fn plug_in(&mut self, index: usize) -> Result<()> {
        let hosts = self
            .nodes
            .iter()
            .map(|node| format!("{} {}\n", node.address(), node.name))
            .collect();
        self.nodes[index].power_on(&self.host, &mut self.rack, hosts)?;
        if self.sides.iter().any(|side| *side != 0) {
            self.route(index)
        } else {
            Ok(())
        }
    }

    /// Starts the cluster software everywhere, waits for all to join, and then gives it the configuration.
    pub fn start(&mut self, configuration: &str) -> Result<()> {
        let members = self.members();
        let deadline = Instant::now() + BOOT_LIMIT;
        self.nodes[..members.len()]
            .iter_mut()
            .try_for_each(|node| node.start_stack(members.len()))?;
        // A first transition that saw a node still joining would fence it.
        let joined = |status: String| status.matches(" join=\"member\"").count();
        while self
            .tool(&["cibadmin", "--query", "--scope", "status"])
            .map_or(0, joined)
            < members.len()
        {
            if Instant::now() > deadline {
                let console = self
                    .sandbox(&members[0])?
                    .read_end(&log_dir(&members[0]).join("console.log"), 1500)?;
                bail!(
                    "the nodes did not form a cluster; {} said:\n{console}",
                    members[0]
                );
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        let first = self.sandbox(&members[0])?;
        let file = "/run/configuration.xml";
        first.write(file.as_ref(), configuration, 0o600)?;
        // After its one line of reason, cibadmin prints the whole CIB.
        let reason = |error: anyhow::Error| {
            error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let replaced = run(
            first,
            "cibadmin",
            &["--replace", "--scope", "configuration", "--xml-file", file],
        );
        replaced.map(drop).map_err(|error| {
            anyhow::anyhow!("Pacemaker refuses the configuration: {}", reason(error))
        })
    }

    pub fn power_on(&mut self, name: &str) -> Result<()> {
        let index = self.index(name)?;
        if !self.is_on(name) {
            self.plug_in(index)?;
            if name != CLIENT {
                self.nodes[index].start_stack(1)?;
            }
        }
        Ok(())
    }

    /// All at the same moment, as far as the others can tell.
    pub fn power_off(&mut self, names: &[String]) -> Result<()> {
        let mut lost: Vec<&mut Node> = self
            .nodes
            .iter_mut()
            .filter(|node| names.contains(&node.name) && node.sandbox.is_some())
            .collect();
        // Unplugged first, or the kernel would close their connections politely.
        let unplug: String = lost
            .iter()
            .map(|node| format!("link set {} nomaster\n", node.port()))
            .collect();
        node::ip_batch(&mut self.rack, &unplug)?;
        lost.iter_mut()
            .filter_map(|node| node.sandbox.take())
            .for_each(Sandbox::close);
        Ok(())
    }

    /// Lets members talk only within their group; those in none form one more. The client reaches all.
    pub fn partition(&mut self, groups: &[Vec<String>]) -> Result<()> {
        let side = |name: &String| {
            groups
                .iter()
                .position(|group| group.contains(name))
                .map_or(0, |side| side + 1)
        };
        self.sides = self.members().iter().map(side).collect();
        (0..self.sides.len()).try_for_each(|index| self.route(index))
    }

    fn route(&mut self, index: usize) -> Result<()> {
        let Some(side) = self.sides.get(index) else {
            return Ok(());
        };
        let entry = |(other, its_side): (&Node, &usize)| other.neighbour_entry(its_side == side);
        let others = self
            .nodes
            .iter()
            .zip(&self.sides)
            .filter(|(other, _)| other.name != self.nodes[index].name);
        let entries: String = others.map(entry).collect();
        self.nodes[index]
            .sandbox
            .as_mut()
            .map_or(Ok(()), |sandbox| node::ip_batch(sandbox, &entries))
    }

    /// Drops what one member sends to others, but for Corosync's traffic, until it loses power or the lag is lifted.
    pub fn lag(&mut self, from: &str, to: &[String]) -> Result<()> {
        let lagging = self.nodes.iter().filter(|node| to.contains(&node.name));
        let drops = lagging.map(|node| format!("add 'pref 20 to {}' blackhole\n", node.address()));
        let script = "add() { [ \"$(ip rule list $1)\" ] || ip rule add $1 $2; }\n\
                      add 'pref 10' 'ipproto udp dport 5405 lookup main'\n";
        let script = script.to_owned() + &String::from_iter(drops);
        run(self.sandbox(from)?, "sh", &["-ec", &script]).map(drop)
    }

    pub fn lift_lag(&mut self, from: &str) -> Result<()> {
        let script =
            "while ip rule delete pref 20 || ip rule delete pref 10; do :; done 2>/dev/null";
        run(self.sandbox(from)?, "sh", &["-c", script]).map(drop)
    }

    /// A member in the largest part of the cluster: of those, the one that has been up longest.
    fn spokesman(&self) -> Option<String> {
        let live = || {
            self.nodes
                .iter()
                .zip(&self.sides)
                .filter(|(node, _)| node.sandbox.is_some())
        };
        let size = |side: &usize| live().filter(|(_, other)| *other == side).count();
        live()
            .min_by_key(|(node, side)| (std::cmp::Reverse(size(side)), node.since))
            .map(|(node, _)| node.name.clone())
    }

    /// Runs one of Pacemaker's tools on a member.
    pub fn tool(&mut self, command: &[&str]) -> Result<String> {
        let name = self.spokesman().context("every node is switched off")?;
        run(self.sandbox(&name)?, command[0], &command[1..])
    }

    /// What the cluster believes; `None` while it cannot say.
    pub fn status(&mut self) -> Option<Status> {
        if self.spokesman().is_none() {
            return Some(Status::default());
        }
        Status::parse(
            &self
                .tool(&["crm_mon", "--output-as=xml", "--inactive"])
                .ok()?,
        )
    }

    /// Whether the controller has nothing left to do.
    pub fn is_idle(&mut self, status: &Status) -> bool {
        let Some(controller) = &status.controller else {
            return self.spokesman().is_none();
        };
        self.tool(&["crmadmin", "--timeout", "2000", "--status", controller])
            .is_ok_and(|said| said.contains("S_IDLE"))
    }

    /// How many times the controllers have given up fencing a node.
    pub fn fencing_surrenders(&self) -> usize {
        let log = |name: &String| {
            std::fs::read(
                self.host
                    .shared_dir()
                    .join("logs")
                    .join(name)
                    .join("pacemaker.log"),
            )
            .unwrap_or_default()
        };
        let gives_up = |line: &&str| line.contains("to fence") && line.contains("giving up");
        self.members()
            .iter()
            .map(|name| {
                String::from_utf8_lossy(&log(name))
                    .lines()
                    .filter(gives_up)
                    .count()
            })
            .sum()
    }

    /// Puts the ends of the log files that services have written on a node beside the cluster's, also if it has no power.
    fn collect_service_logs(&mut self, name: &str) -> Result<()> {
        let script = format!(
            "find /var/log /var/lib {} -type f -newer {} \\( -name '*.log' -o -path '*/log/*' \\) 2>/dev/null | head -n \
             {MAX_SERVICE_LOGS} | while read -r log; do tail -c {MAX_SERVICE_LOG_BYTES} \"$log\" >\"$0/$(printf %s \
             \"${{log#/}}\" | tr / _)\"; done",
            Self::expand("{dir}"),
            COROSYNC_CONF
        );
        let was_on = self.is_on(name);
        if !was_on {
            self.plug_in(self.index(name)?)?;
        }
        let collected = run(
            self.sandbox(name)?,
            "sh",
            &["-c", &script, &log_dir(name).to_string_lossy()],
        );
        if !was_on {
            self.power_off(&[name.into()])?;
        }
        collected.map(drop)
    }

    /// Copies every node's logs to a new directory.
    pub fn save_logs(&mut self, to: &Path, secrets: &Secrets) -> Result<()> {
        for name in self.members() {
            // A node that is too broken for this must not cost the cluster's logs too.
            let _ = self.collect_service_logs(&name);
            std::fs::create_dir_all(to.join(&name))?;
            let logs = self.host.shared_dir().join("logs").join(&name);
            for file in logs
                .read_dir()?
                .flatten()
                .filter(|file| file.file_type().is_ok_and(|kind| kind.is_file()))
            {
                copy_masked(
                    &file.path(),
                    &to.join(&name).join(file.file_name()),
                    secrets,
                )?;
            }
        }
        Ok(())
    }
}

/// Pacemaker logs the whole CIB, with its passwords. The copy is private too, for those that ocfkit does not know.
fn copy_masked(from: &Path, to: &Path, secrets: &Secrets) -> Result<()> {
    let mut copy = BufWriter::new(
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(to)?,
    );
    for line in BufReader::new(File::open(from)?).split(b'\n') {
        writeln!(copy, "{}", secrets.mask(&String::from_utf8_lossy(&line?)))?;
    }
    Ok(copy.flush()?)
}
