//! The files that every node starts with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use ocfkit_cib::build::{self, pair};
use ocfkit_discovery::Agent;
use ocfkit_sandbox::{SHARED_DIR, Sandbox, SandboxHost, SandboxSpec, users};
use ocfkit_source::xml::Element;

use crate::layout::{
    BROKEN_TOOLS, CLIENT_PROGRAM, COROSYNC_CONF, MUTED_TOOLS, TEMPLATE, log_dir, mount_accounts,
    run,
};
use crate::node::Node;
use crate::{fence_agent, spy};

const PROVIDERS: &str = "/usr/lib/ocf/resource.d";

pub fn prepare(
    host: &SandboxHost,
    nodes: &[Node],
    agents: &BTreeMap<String, Agent>,
    token: Duration,
    cwd: &Path,
) -> Result<()> {
    let mut disk = host.boot(&SandboxSpec {
        hostname: "template".into(),
        disk: Some(TEMPLATE.into()),
        shares: true,
        ..SandboxSpec::default()
    })?;
    let members = &nodes[..nodes.len() - 1];
    let open_dirs = [
        "/ocfkit/dir".into(),
        Path::new(SHARED_DIR).join("files"),
        "/ocfkit/jobs".into(),
    ];
    open_dirs
        .into_iter()
        .chain(nodes.iter().map(|node| log_dir(&node.name)))
        .try_for_each(|dir: PathBuf| disk.make_dir(&dir, 0o777))?;
    disk.expose(&cwd.join("."))?;
    if !host.facts.many_users {
        become_hacluster(&mut disk)?;
    }
    disk.write(COROSYNC_CONF.as_ref(), corosync_conf(members, token), 0o644)?;
    for dir in [
        "corosync",
        "pacemaker/cib",
        "pacemaker/pengine",
        "pacemaker/cores",
        "pacemaker/blackbox",
    ] {
        disk.make_dir(&Path::new("/ocfkit/state").join(dir), 0o750)?;
    }
    let empty = run(&mut disk, "cibadmin", &["--empty"])?;
    let options = [pair("dc-deadtime", "1s"), pair("stonith-enabled", false)];
    let first = Element::named("crm_config")
        .holding(build::set("cluster_property_set", "boot", &options))
        .to_xml();
    disk.write(
        "/ocfkit/state/pacemaker/cib/cib.xml".as_ref(),
        empty.replace("<crm_config/>", &first),
        0o600,
    )?;
    run(
        &mut disk,
        "chown",
        &["-R", "hacluster:haclient", "/ocfkit/state/pacemaker"],
    )?;

    let ocfkit = Path::new("/ocfkit/bin/ocfkit");
    disk.symlink(ocfkit, &Path::new("/usr/sbin").join(fence_agent::NAME))?;
    [spy::NAME, CLIENT_PROGRAM]
        .iter()
        .try_for_each(|name| disk.symlink(ocfkit, &ocfkit.with_file_name(name)))?;
    for (dir, script) in [
        (MUTED_TOOLS, "#!/bin/sh\n"),
        (BROKEN_TOOLS, "#!/bin/sh\nexit 102\n"),
    ] {
        disk.make_dir(dir.as_ref(), 0o755)?;
        let tools = ["crm_attribute", "crm_master", "attrd_updater"];
        tools
            .iter()
            .try_for_each(|tool| disk.write(&Path::new(dir).join(tool), script, 0o755))?;
    }
    // An agent may look for all tools in one directory.
    for tool in ["crm_resource", "crm_node", "crm_mon", "cibadmin"] {
        disk.symlink(
            &Path::new("/usr/sbin").join(tool),
            &Path::new(MUTED_TOOLS).join(tool),
        )?;
    }
    install_agents(&mut disk, agents).context("cannot install the agents on the nodes")?;
    disk.close();
    Ok(())
}

/// Puts the spy in each agent's place, in a copy of the providers' directory that nodes mount over the host's.
fn install_agents(disk: &mut Sandbox, agents: &BTreeMap<String, Agent>) -> Result<()> {
    let ours = Path::new("/ocfkit/providers");
    disk.make_dir(ours, 0o755)?;
    if Path::new(PROVIDERS).is_dir() {
        run(
            disk,
            "cp",
            &[
                "-dR",
                "--preserve=mode",
                &format!("{PROVIDERS}/."),
                "/ocfkit/providers",
            ],
        )?;
    }
    for (name, agent) in agents {
        let (provider, kind) = name
            .trim_start_matches("ocf:")
            .split_once(':')
            .context("an agent lacks its provider")?;
        // An installed agent moves to a sibling directory, where its relative paths still lead to its libraries.
        let real = match agent.path.parent().filter(|dir| dir.starts_with(PROVIDERS)) {
            Some(dir) => {
                let aside = format!(".{}", agent.provider);
                if disk.kind(&ours.join(&aside))?.is_none() {
                    let [from, to] = [dir.join("."), ours.join(&aside)]
                        .map(|path| path.to_string_lossy().into_owned());
                    run(disk, "cp", &["-dR", "--preserve=mode", &from, &to])?;
                }
                Path::new(PROVIDERS).join(aside).join(&agent.kind)
            }
            None => disk.expose(&agent.path).map(|()| agent.path.clone())?,
        };
        let place = ours.join(provider).join(kind);
        disk.make_dir(&ours.join(provider), 0o755)?;
        disk.remove(&place)?;
        disk.write(&place, &spy::stub(&real, &agent.root)?, 0o755)?;
    }
    Ok(())
}

/// With one user in the namespace, that one has to be Pacemaker's as well.
fn become_hacluster(disk: &mut Sandbox) -> Result<()> {
    users::user("hacluster").context("Pacemaker's user hacluster does not exist")?;
    for (file, name, entry) in [
        (
            "/etc/passwd",
            "hacluster:",
            "hacluster:x:0:0::/var/lib/pacemaker:/bin/false",
        ),
        ("/etc/group", "haclient:", "haclient:x:0:"),
    ] {
        let text = std::fs::read_to_string(file)?;
        let lines: String = text
            .lines()
            .flat_map(|line| [if line.starts_with(name) { entry } else { line }, "\n"])
            .collect();
        disk.write(&Path::new("/ocfkit").join(&file[5..]), &lines, 0o644)?;
    }
    mount_accounts(disk)
}

fn corosync_conf(members: &[Node], token: Duration) -> String {
    let node = |node @ Node { name, number, .. }: &Node| {
        format!(
            "  node {{\n    name: {name}\n    nodeid: {number}\n    ring0_addr: {}\n  }}\n",
            node.address()
        )
    };
    format!(
        "totem {{
  version: 2
  cluster_name: ocfkit
  token: {}
  interface {{
    knet_ping_interval: 100
    knet_ping_timeout: 1500
    knet_pong_count: 1
  }}
}}
system {{
  sched_rr: no
  move_to_root_cgroup: no
  allow_knet_handle_fallback: yes
  state_dir: /ocfkit/state/corosync
}}
resources {{
  watchdog_device: off
}}
quorum {{
  provider: corosync_votequorum
  two_node: {}
}}
logging {{
  to_stderr: yes
  to_syslog: no
  timestamp: hires
}}
nodelist {{
{}}}
",
        token.as_millis(),
        u8::from(members.len() == 2),
        members.iter().map(node).collect::<String>()
    )
}
