//! The variables that Pacemaker gives each kind of action.

use std::collections::BTreeMap;

use ocfkit_discovery::Agent;
use ocfkit_ocf::{CloneMode, EXIT_REASON_PREFIX, NameScope, Op, Pacemaker, State};
use ocfkit_sandbox::Exec;

use crate::transition::{NotifyPhase, Transition};

/// The other node of the simulated cluster.
pub const PEER_NODE: &str = "n2";
/// The umask of Pacemaker's daemons, which agents inherit.
pub const AGENT_UMASK: u32 = 0o026;

/// The variable in which an agent gets a parameter.
pub fn parameter_variable(parameter: &str) -> String {
    format!("OCF_RESKEY_{parameter}")
}

/// One instance of a clone, as the notify lists show it.
pub struct CloneMember<'a> {
    /// As in `db:0`.
    pub id: String,
    pub node: &'a str,
    /// Its state before the transition.
    pub state: State,
    pub is_peer: bool,
}

/// The value of a clone's meta-attribute `notify`.
#[derive(Clone, Copy, PartialEq)]
pub enum Notifications {
    Enabled,
    Disabled,
}

/// The environment variables of one call.
#[derive(Clone, Default)]
pub struct Environment {
    pub variables: BTreeMap<String, String>,
}

impl Environment {
    /// What every call gets, meta-data included.
    pub(crate) fn basic(agent: &Agent, instance: &str) -> Self {
        let mut environment = Self::default();
        environment.set_all([
            ("PATH", Exec::PATH),
            ("LANG", "C.UTF-8"),
            ("LC_ALL", "C"),
            ("OCF_RA_VERSION_MAJOR", "1"),
            ("OCF_RA_VERSION_MINOR", "1"),
            ("OCF_EXIT_REASON_PREFIX", EXIT_REASON_PREFIX),
            ("OCF_OUTPUT_FORMAT", "text"),
            ("OCF_ROOT", &agent.ocf_root.to_string_lossy()),
            ("OCF_RESOURCE_INSTANCE", instance),
            ("OCF_RESOURCE_PROVIDER", &agent.provider),
            ("OCF_RESOURCE_TYPE", &agent.type_name),
        ]);
        environment
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(name.into(), value.to_string());
    }

    pub fn set_all<'a>(&mut self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (name, value) in variables {
            self.set(name, value);
        }
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.variables.remove(name);
    }

    /// Sets the variable of a meta-attribute.
    pub(crate) fn set_meta(&mut self, name: &str, value: impl ToString) {
        self.set(&format!("OCF_RESKEY_CRM_meta_{name}"), value);
    }

    /// Adds what the executor inherits from Pacemaker's main daemon, and hands on.
    pub(crate) fn add_daemon_variables(
        &mut self,
        log_file: &str,
        log_facility: &str,
        pacemaker: Pacemaker,
    ) {
        let with_both_prefixes = [
            ("cluster_type", "corosync"),
            ("quorum_type", "corosync"),
            ("debug", "0"),
            ("mcp", "true"),
            ("logfacility", log_facility),
            ("logfile", log_file),
            ("LOGFACILITY", log_facility),
            ("LOGFILE", log_file),
        ];
        for (name, value) in with_both_prefixes {
            self.set(&format!("HA_{name}"), value);
            self.set(&format!("PCMK_{name}"), value);
        }
        self.set("PCMK_service", "pacemaker-execd");
        self.set("PCMK_watchdog", "false");
        self.variables
            .retain(|name, _| pacemaker.knows(NameScope::Environment, name));
    }

    pub fn add_clone_variables(
        &mut self,
        mode: CloneMode,
        clone_number: u32,
        notifications: Notifications,
    ) {
        if mode != CloneMode::Plain {
            self.set_meta("clone", clone_number);
            self.set_meta("clone_max", 2);
            self.set_meta("clone_node_max", 1);
            self.set_meta("globally_unique", false);
            self.set_meta("notify", notifications == Notifications::Enabled);
        }
        if mode == CloneMode::Promotable {
            self.set_meta("promoted_max", 1);
            self.set_meta("promoted_node_max", 1);
            self.set_meta("master_max", 1);
            self.set_meta("master_node_max", 1);
        }
    }

    /// Adds the notify lists: the state before the transition, and all that it will do.
    pub(crate) fn add_notify_lists(
        &mut self,
        transition: &Transition,
        mode: CloneMode,
        members: &[CloneMember],
    ) {
        for op in Op::ALL {
            let is_affected = |member: &CloneMember| {
                member.is_peer == transition.is_on_peer && transition.ops.contains(&op)
            };
            self.add_notify_list(op.action().name(), members, is_affected);
        }

        let is_active = |member: &CloneMember| member.state != State::Stopped;
        let is_promoted = |member: &CloneMember| member.state.is_promoted();
        let is_unpromoted = |member: &CloneMember| {
            mode == CloneMode::Promotable && is_active(member) && !is_promoted(member)
        };
        self.add_notify_list("active", members, is_active);
        self.add_notify_list("inactive", members, |member| !is_active(member));
        self.add_notify_list("promoted", members, is_promoted);
        self.add_notify_list("master", members, is_promoted);
        self.add_notify_list("unpromoted", members, is_unpromoted);
        self.add_notify_list("slave", members, is_unpromoted);

        let all_nodes = join_list(members.iter().map(|member| member.node));
        self.set_meta("notify_all_uname", &all_nodes);
        self.set_meta("notify_available_uname", &all_nodes);
    }

    fn add_notify_list(
        &mut self,
        name: &str,
        members: &[CloneMember],
        is_listed: impl Fn(&CloneMember) -> bool,
    ) {
        let listed: Vec<&CloneMember> = members.iter().filter(|member| is_listed(member)).collect();
        let ids = join_list(listed.iter().map(|member| member.id.as_str()));
        self.set_meta(&format!("notify_{name}_resource"), ids);
        // An inactive instance is on no node.
        if name != "inactive" {
            let nodes = join_list(listed.iter().map(|member| member.node));
            self.set_meta(&format!("notify_{name}_uname"), nodes);
        }
    }

    pub(crate) fn add_notification(&mut self, phase: NotifyPhase, op: Op) {
        let key_operation = match (phase, op) {
            (NotifyPhase::Pre, _) => op.action().name(),
            (NotifyPhase::Post, Op::Demote) => "demoted",
            (NotifyPhase::Post, Op::Stop) => "stopped",
            (NotifyPhase::Post, Op::Start) => "running",
            (NotifyPhase::Post, Op::Promote) => "promoted",
        };
        self.set_meta("notify_type", phase);
        self.set_meta("notify_key_type", phase);
        self.set_meta("notify_operation", op);
        self.set_meta("notify_key_operation", key_operation);
    }
}

/// Pacemaker gives an empty list as one space.
fn join_list<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let words: Vec<&str> = words.collect();
    if words.is_empty() {
        " ".into()
    } else {
        words.join(" ")
    }
}
