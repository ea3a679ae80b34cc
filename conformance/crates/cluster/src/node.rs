//! One machine: its disk, its cable and its cluster software.

use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_sandbox::{Exec, Sandbox, SandboxHost, SandboxSpec};

use crate::layout::{self, log_dir, run};

pub struct Node {
    pub name: String,
    pub number: u8,
    /// `None` while it is switched off.
    pub sandbox: Option<Sandbox>,
    pub since: Instant,
    boots: usize,
}

pub fn ip_batch(sandbox: &mut Sandbox, commands: &str) -> Result<()> {
    sandbox.write("/run/ip-batch".as_ref(), commands, 0o600)?;
    run(sandbox, "ip", &["-batch", "/run/ip-batch"]).map(drop)
}

impl Node {
    pub fn new(name: &str, number: u8) -> Self {
        Self {
            name: name.into(),
            number,
            sandbox: None,
            since: Instant::now(),
            boots: 0,
        }
    }

    pub fn address(&self) -> String {
        format!("10.77.0.{}", self.number)
    }

    /// Its port on the bridge. That of the last boot may take a moment to go.
    pub fn port(&self) -> String {
        format!("p{}b{}", self.number, self.boots)
    }

    fn hardware_address(&self, real: bool) -> String {
        format!("02:77:00:00:{:02x}:{:02x}", u8::from(!real), self.number)
    }

    /// Tells another node where this one is. Frames to a false address vanish without an error.
    pub fn neighbour_entry(&self, reachable: bool) -> String {
        let address = self.address();
        let hardware = self.hardware_address(reachable);
        format!("neighbour replace {address} lladdr {hardware} nud permanent dev eth0\n")
    }

    pub fn power_on(
        &mut self,
        host: &SandboxHost,
        rack: &mut Sandbox,
        hosts: String,
    ) -> Result<()> {
        let base = Some(layout::TEMPLATE.into());
        let disk = Some(format!("node-{}", self.number));
        let spec = SandboxSpec {
            hostname: self.name.clone(),
            hosts,
            base,
            disk,
            shares: true,
            ..SandboxSpec::default()
        };
        let mut sandbox = host.boot(&spec)?;
        (self.boots, self.since) = (self.boots + 1, Instant::now());
        sandbox.empty_run()?;
        if !host.facts.many_users {
            layout::mount_accounts(&mut sandbox)?;
        }
        // The host may be a cluster node itself, whose state must stay out of sight.
        let mounts = "mkdir -p /usr/lib/ocf/resource.d; mount -n --bind /ocfkit/providers /usr/lib/ocf/resource.d; \
                      mount -n --bind /ocfkit/state/pacemaker /var/lib/pacemaker";
        run(&mut sandbox, "sh", &["-ec", mounts])?;
        let port = self.port();
        let hardware = self.hardware_address(true);
        let cable = format!(
            "link add {port} type veth peer name eth0 address {hardware} netns {}",
            sandbox.anchor()
        );
        ip_batch(rack, &format!("{cable}\nlink set {port} master br0 up\n"))?;
        ip_batch(
            &mut sandbox,
            &format!(
                "address add {}/24 dev eth0\nlink set eth0 up\n",
                self.address()
            ),
        )?;
        self.sandbox = Some(sandbox);
        Ok(())
    }

    /// Starts Corosync, and Pacemaker once that sees so many members.
    pub fn start_stack(&mut self, members: usize) -> Result<()> {
        let script = format!(
            "corosync -f -c {} & until [ \"$(corosync-cmapctl runtime.members 2>/dev/null | grep -c joined)\" -ge \
             {members} ]; do sleep 0.05; done; exec pacemakerd",
            layout::COROSYNC_CONF
        );
        let logs = log_dir(&self.name);
        let mut exec = Exec::new("sh", &["-c", &script], Duration::MAX);
        exec.env.extend([("LANG".into(), "C.UTF-8".into())]);
        exec.env.extend(["PCMK_logfile", "HA_logfile"].map(|name| {
            (
                name.into(),
                logs.join("pacemaker.log").to_string_lossy().into(),
            )
        }));
        self.sandbox
            .as_mut()
            .map(|sandbox| sandbox.spawn(exec, &logs.join("console.log")))
            .transpose()
            .map(drop)
    }
}
