//! The template disk: the files that every node starts with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use ocfkit_cib::build::{self, pair};
use ocfkit_cib::builtin_fence_agent;
use ocfkit_discovery::Agent;
use ocfkit_sandbox::{SHARED_DIR, Sandbox, SandboxHost, SandboxSpec, users};
use ocfkit_source::xml::Element;

use crate::agent_wrapper;
use crate::layout::{
    BROKEN_TOOLS_DIR, CLIENT_PROGRAM, COROSYNC_CONF, MUTED_TOOLS_DIR, NODE_DIR, TEMPLATE_DISK,
    log_dir, mount_accounts, run,
};
use crate::node::Node;

pub const CLUSTER_NAME: &str = "ocfkit";
const PROVIDERS_DIR: &str = "/usr/lib/ocf/resource.d";
/// The copy of the providers' directory that nodes mount over the host's.
const PROVIDERS_COPY: &str = "/ocfkit/providers";

/// `nodes` has the members, then the client.
pub fn prepare(
    host: &SandboxHost,
    nodes: &[Node],
    agents: &BTreeMap<String, Agent>,
    token_timeout: Duration,
    cwd: &Path,
) -> Result<()> {
    let mut disk = host.boot(&SandboxSpec {
        hostname: "template".into(),
        volume: Some(TEMPLATE_DISK.into()),
        has_shared_dir: true,
        ..SandboxSpec::default()
    })?;
    disk.make_dir(NODE_DIR.as_ref(), 0o777)?;
    disk.make_dir(&Path::new(SHARED_DIR).join("files"), 0o777)?;
    disk.make_dir("/ocfkit/jobs".as_ref(), 0o777)?;
    for node in nodes {
        disk.make_dir(&log_dir(&node.name), 0o777)?;
    }
    disk.make_reachable(&cwd.join("."))?;
    if !host.facts.can_switch_users {
        make_root_hacluster(&mut disk)?;
    }
    let members = &nodes[..nodes.len() - 1];
    let conf = corosync_conf(members, token_timeout);
    disk.write(COROSYNC_CONF.as_ref(), conf, 0o644)?;
    create_cluster_state(&mut disk)?;
    install_helper_programs(&mut disk)?;
    install_substitute_tools(&mut disk)?;
    install_agents(&mut disk, agents).context("cannot install the agents on the nodes")?;
    disk.close();
    Ok(())
}

/// Makes the directories of Corosync and Pacemaker, and the CIB with which the nodes first join.
fn create_cluster_state(disk: &mut Sandbox) -> Result<()> {
    for dir in [
        "corosync",
        "pacemaker/cib",
        "pacemaker/pengine",
        "pacemaker/cores",
        "pacemaker/blackbox",
    ] {
        disk.make_dir(&Path::new("/ocfkit/state").join(dir), 0o750)?;
    }
    let empty_cib = run(disk, "cibadmin", &["--empty"])?;
    let properties = [pair("dc-deadtime", "1s"), pair("stonith-enabled", false)];
    let crm_config = Element::from_name("crm_config")
        .with_children(build::attribute_set(
            "cluster_property_set",
            "boot",
            &properties,
        ))
        .to_xml();
    let cib = empty_cib.replace("<crm_config/>", &crm_config);
    disk.write("/ocfkit/state/pacemaker/cib/cib.xml".as_ref(), cib, 0o600)?;
    let args = ["-R", "hacluster:haclient", "/ocfkit/state/pacemaker"];
    run(disk, "chown", &args)?;
    Ok(())
}

fn install_helper_programs(disk: &mut Sandbox) -> Result<()> {
    let ocfkit = Path::new("/ocfkit/bin/ocfkit");
    disk.symlink(
        ocfkit,
        &Path::new("/usr/sbin").join(builtin_fence_agent::NAME),
    )?;
    for name in [agent_wrapper::NAME, CLIENT_PROGRAM] {
        disk.symlink(ocfkit, &ocfkit.with_file_name(name))?;
    }
    Ok(())
}

/// Installs the muted and the broken versions of the tools that set attributes.
fn install_substitute_tools(disk: &mut Sandbox) -> Result<()> {
    for (dir, script) in [
        (MUTED_TOOLS_DIR, "#!/bin/sh\n"),
        (BROKEN_TOOLS_DIR, "#!/bin/sh\nexit 102\n"),
    ] {
        disk.make_dir(dir.as_ref(), 0o755)?;
        for tool in ["crm_attribute", "crm_master", "attrd_updater"] {
            disk.write(&Path::new(dir).join(tool), script, 0o755)?;
        }
    }
    // An agent may look for all tools in one directory.
    for tool in ["crm_resource", "crm_node", "crm_mon", "cibadmin"] {
        disk.symlink(
            &Path::new("/usr/sbin").join(tool),
            &Path::new(MUTED_TOOLS_DIR).join(tool),
        )?;
    }
    Ok(())
}

/// Copies the host's providers, and puts the agent wrapper in the place of each agent.
fn install_agents(disk: &mut Sandbox, agents: &BTreeMap<String, Agent>) -> Result<()> {
    let providers = Path::new(PROVIDERS_COPY);
    disk.make_dir(providers, 0o755)?;
    if Path::new(PROVIDERS_DIR).is_dir() {
        copy_contents(disk, PROVIDERS_DIR.as_ref(), providers)?;
    }
    for (name, agent) in agents {
        let (provider, agent_type) = name
            .trim_start_matches("ocf:")
            .split_once(':')
            .context("an agent lacks its provider")?;
        let real_path = install_real_agent(disk, agent)?;
        let provider_dir = providers.join(provider);
        let stub_path = provider_dir.join(agent_type);
        disk.make_dir(&provider_dir, 0o755)?;
        disk.remove(&stub_path)?;
        let stub = agent_wrapper::stub_script(&real_path, &agent.ocf_root)?;
        disk.write(&stub_path, &stub, 0o755)?;
    }
    Ok(())
}

/// Makes the unchanged agent available on the nodes, and returns its path there.
fn install_real_agent(disk: &mut Sandbox, agent: &Agent) -> Result<PathBuf> {
    let agent_dir = agent.path.parent();
    let Some(provider_dir) = agent_dir.filter(|dir| dir.starts_with(PROVIDERS_DIR)) else {
        disk.make_reachable(&agent.path)?;
        return Ok(agent.path.clone());
    };
    // From a sibling of its directory, an installed agent's relative paths still find its
    // libraries.
    let sibling = format!(".{}", agent.provider);
    let copy = Path::new(PROVIDERS_COPY).join(&sibling);
    if disk.file_kind(&copy)?.is_none() {
        copy_contents(disk, provider_dir, &copy)?;
    }
    Ok(Path::new(PROVIDERS_DIR)
        .join(sibling)
        .join(&agent.type_name))
}

fn copy_contents(disk: &mut Sandbox, from: &Path, to: &Path) -> Result<()> {
    let contents = from.join(".").to_string_lossy().into_owned();
    let args = ["-dR", "--preserve=mode", &contents, &to.to_string_lossy()];
    run(disk, "cp", &args)?;
    Ok(())
}

/// With only one user in the namespace, that one has to be Pacemaker's as well.
fn make_root_hacluster(disk: &mut Sandbox) -> Result<()> {
    users::find_user("hacluster").context("Pacemaker's user hacluster does not exist")?;
    for (file, prefix, replacement) in [
        (
            "passwd",
            "hacluster:",
            "hacluster:x:0:0::/var/lib/pacemaker:/bin/false",
        ),
        ("group", "haclient:", "haclient:x:0:"),
    ] {
        let original = std::fs::read_to_string(Path::new("/etc").join(file))?;
        let mut edited = String::new();
        for line in original.lines() {
            edited += if line.starts_with(prefix) {
                replacement
            } else {
                line
            };
            edited.push('\n');
        }
        disk.write(&Path::new("/ocfkit").join(file), &edited, 0o644)?;
    }
    mount_accounts(disk)
}

fn nodelist_entry(node: &Node) -> String {
    format!(
        "  node {{\n    name: {}\n    nodeid: {}\n    ring0_addr: {}\n  }}\n",
        node.name,
        node.number,
        node.address()
    )
}

fn corosync_conf(members: &[Node], token_timeout: Duration) -> String {
    let token = token_timeout.as_millis();
    let two_node = u8::from(members.len() == 2);
    let nodelist: String = members.iter().map(nodelist_entry).collect();
    format!(
        "totem {{
  version: 2
  cluster_name: {CLUSTER_NAME}
  token: {token}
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
  two_node: {two_node}
}}
logging {{
  to_stderr: yes
  to_syslog: no
  timestamp: hires
}}
nodelist {{
{nodelist}}}
",
    )
}
