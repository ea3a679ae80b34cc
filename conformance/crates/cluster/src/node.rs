//! One machine: its disk, its network link and its cluster software.

use std::time::{Duration, Instant};

use anyhow::Result;
use ocfkit_sandbox::{Exec, Sandbox, SandboxHost, SandboxSpec};

use crate::layout::{COROSYNC_CONF, TEMPLATE_DISK, log_dir, mount_accounts, run};

pub struct Node {
    pub name: String,
    /// Corosync's node id, and the last part of the address.
    pub number: u8,
    /// `None` while it is switched off.
    pub sandbox: Option<Sandbox>,
    pub booted_at: Instant,
    boot_count: usize,
}

pub fn run_ip_batch(sandbox: &mut Sandbox, commands: &str) -> Result<()> {
    sandbox.write("/run/ip-batch".as_ref(), commands, 0o600)?;
    run(sandbox, "ip", &["-batch", "/run/ip-batch"])?;
    Ok(())
}

impl Node {
    pub fn new(name: &str, number: u8) -> Self {
        Self {
            name: name.into(),
            number,
            sandbox: None,
            booted_at: Instant::now(),
            boot_count: 0,
        }
    }

    pub fn is_on(&self) -> bool {
        self.sandbox.is_some()
    }

    pub fn address(&self) -> String {
        format!("10.77.0.{}", self.number)
    }

    /// Each boot has a port of its own, since the previous one may take a moment to go.
    pub fn bridge_port(&self) -> String {
        format!("p{}b{}", self.number, self.boot_count)
    }

    fn mac_address(&self) -> String {
        format!("02:77:00:00:00:{:02x}", self.number)
    }

    /// An address that no interface has. Frames to it vanish without an error.
    fn false_mac_address(&self) -> String {
        format!("02:77:00:00:01:{:02x}", self.number)
    }

    /// The `ip` command that tells another node where this one is.
    pub fn neighbour_command(&self, is_reachable: bool) -> String {
        let address = self.address();
        let mac = if is_reachable {
            self.mac_address()
        } else {
            self.false_mac_address()
        };
        format!("neighbour replace {address} lladdr {mac} nud permanent dev eth0\n")
    }

    pub fn power_on(
        &mut self,
        host: &SandboxHost,
        switch: &mut Sandbox,
        hosts_file: String,
    ) -> Result<()> {
        log::debug!("powering on {}", self.name);
        let mut sandbox = host.boot(&SandboxSpec {
            hostname: self.name.clone(),
            hosts: hosts_file,
            base_volume: Some(TEMPLATE_DISK.into()),
            volume: Some(format!("node-{}", self.number)),
            has_shared_dir: true,
            ..SandboxSpec::default()
        })?;
        self.boot_count += 1;
        self.booted_at = Instant::now();
        sandbox.reset_run_dir()?;
        if !host.facts.can_switch_users {
            mount_accounts(&mut sandbox)?;
        }
        // The host may be a cluster node itself, whose state must stay out of sight.
        let mounts = "mkdir -p /usr/lib/ocf/resource.d; \
                      mount -n --bind /ocfkit/providers /usr/lib/ocf/resource.d; \
                      mount -n --bind /ocfkit/state/pacemaker /var/lib/pacemaker";
        run(&mut sandbox, "sh", &["-ec", mounts])?;
        self.connect(&mut sandbox, switch)?;
        self.sandbox = Some(sandbox);
        Ok(())
    }

    fn connect(&self, sandbox: &mut Sandbox, switch: &mut Sandbox) -> Result<()> {
        let port = self.bridge_port();
        let mac = self.mac_address();
        let netns = sandbox.network_pid();
        let add_link = format!(
            "link add {port} type veth peer name eth0 address {mac} netns {netns}\n\
             link set {port} master br0 up\n"
        );
        run_ip_batch(switch, &add_link)?;
        let address = self.address();
        let add_address = format!("address add {address}/24 dev eth0\nlink set eth0 up\n");
        run_ip_batch(sandbox, &add_address)
    }

    pub fn power_off(&mut self) {
        if let Some(sandbox) = self.sandbox.take() {
            log::debug!("powering off {}", self.name);
            sandbox.close();
        }
    }

    /// Starts Corosync, and then Pacemaker once Corosync sees `min_members` members.
    pub fn start_stack(&mut self, min_members: usize) -> Result<()> {
        let Some(sandbox) = &mut self.sandbox else {
            return Ok(());
        };
        let script = format!(
            "corosync -f -c {COROSYNC_CONF} & \
             until [ \"$(corosync-cmapctl runtime.members 2>/dev/null | grep -c joined)\" \
             -ge {min_members} ]; do sleep 0.05; done; \
             exec pacemakerd"
        );
        let logs = log_dir(&self.name);
        let pacemaker_log = logs.join("pacemaker.log").to_string_lossy().into_owned();
        let mut exec = Exec::new("sh", &["-c", &script], Duration::MAX);
        exec.env.insert("LANG".into(), "C.UTF-8".into());
        for variable in ["PCMK_logfile", "HA_logfile"] {
            exec.env.insert(variable.into(), pacemaker_log.clone());
        }
        sandbox.spawn(exec, &logs.join("console.log"))?;
        Ok(())
    }
}
