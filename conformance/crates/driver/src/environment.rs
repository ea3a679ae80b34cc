//! The variables that Pacemaker gives each kind of action.

use std::collections::BTreeMap;

use ocfkit_discovery::Agent;
use ocfkit_ocf::{CloneMode, NameScope, Op, Pacemaker, State};
use ocfkit_sandbox::Exec;

/// The other node of the imagined cluster. Its instance is always stopped.
pub const PEER: &str = "n2";

/// What one transition does to one instance.
#[derive(Clone)]
pub struct Plan {
    pub ops: Vec<Op>,
    pub on_peer: bool,
    /// What Pacemaker believed of our instance when it made the plan.
    pub before: State,
}

#[derive(Clone, Default)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    /// What every call gets, meta-data included.
    pub fn basic(agent: &Agent, instance: &str) -> Self {
        let mut all = Self::default();
        all.set_all([
            ("PATH", Exec::PATH),
            ("LANG", "C.UTF-8"),
            ("LC_ALL", "C"),
            ("OCF_RA_VERSION_MAJOR", "1"),
            ("OCF_RA_VERSION_MINOR", "1"),
            ("OCF_EXIT_REASON_PREFIX", ocfkit_ocf::EXIT_REASON_PREFIX),
            ("OCF_OUTPUT_FORMAT", "text"),
            ("OCF_ROOT", &agent.root.to_string_lossy()),
            ("OCF_RESOURCE_INSTANCE", instance),
            ("OCF_RESOURCE_PROVIDER", &agent.provider),
            ("OCF_RESOURCE_TYPE", &agent.kind),
        ]);
        all
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    pub fn set_all<'a>(&mut self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) {
        pairs
            .into_iter()
            .for_each(|(name, value)| self.set(name, value));
    }

    pub fn meta(&mut self, name: &str, value: impl ToString) {
        self.set(&format!("OCF_RESKEY_CRM_meta_{name}"), value);
    }

    /// What the executor inherits from Pacemaker's main daemon, and hands on.
    pub fn add_daemon(&mut self, log: &str, facility: &str, pacemaker: Pacemaker) {
        let both = [
            ("cluster_type", "corosync"),
            ("quorum_type", "corosync"),
            ("debug", "0"),
            ("mcp", "true"),
            ("logfacility", facility),
            ("logfile", log),
            ("LOGFACILITY", facility),
            ("LOGFILE", log),
        ];
        for (name, value) in both {
            self.set(&format!("HA_{name}"), value);
            self.set(&format!("PCMK_{name}"), value);
        }
        self.set("PCMK_service", "pacemaker-execd");
        self.set("PCMK_watchdog", "false");
        self.0
            .retain(|name, _| pacemaker.knows(NameScope::Environment, name));
    }

    pub fn add_clone(&mut self, mode: CloneMode, number: u32, notify: bool) {
        if mode != CloneMode::Plain {
            self.meta("clone", number);
            self.meta("clone_max", 2);
            self.meta("clone_node_max", 1);
            self.meta("globally_unique", false);
            self.meta("notify", notify);
        }
        if mode == CloneMode::Promotable {
            for name in [
                "promoted_max",
                "promoted_node_max",
                "master_max",
                "master_node_max",
            ] {
                self.meta(name, 1);
            }
        }
    }

    /// The notify lists: the state before the transition, and all that it will do.
    pub fn add_lists(
        &mut self,
        plan: &Plan,
        mode: CloneMode,
        instance: &str,
        number: u32,
        node: &str,
    ) {
        let peer_before = plan
            .ops
            .first()
            .filter(|_| plan.on_peer)
            .map_or(State::Stopped, |op| op.origin());
        let members = [
            (number, node, plan.before, false),
            (1 - number, PEER, peer_before, true),
        ];
        let mut list = |name: &str, wanted: &dyn Fn(State, bool) -> bool| {
            let chosen = || {
                members
                    .iter()
                    .filter(|(_, _, state, is_peer)| wanted(*state, *is_peer))
            };
            let spaced = |words: Vec<String>| {
                if words.is_empty() {
                    " ".into()
                } else {
                    words.join(" ")
                }
            };
            self.meta(
                &format!("notify_{name}_resource"),
                spaced(
                    chosen()
                        .map(|member| format!("{instance}:{}", member.0))
                        .collect(),
                ),
            );
            if name != "inactive" {
                self.meta(
                    &format!("notify_{name}_uname"),
                    spaced(chosen().map(|member| member.1.into()).collect()),
                );
            }
        };
        for op in Op::ALL {
            list(op.action().name(), &|_, is_peer| {
                is_peer == plan.on_peer && plan.ops.contains(&op)
            });
        }
        list("active", &|state, _| state != State::Stopped);
        list("inactive", &|state, _| state == State::Stopped);
        for (promoted, unpromoted) in [("promoted", "unpromoted"), ("master", "slave")] {
            list(promoted, &|state, _| state.is_promoted());
            list(unpromoted, &|state, _| {
                mode == CloneMode::Promotable && state != State::Stopped && !state.is_promoted()
            });
        }
        self.meta("notify_all_uname", format!("{node} {PEER}"));
        self.meta("notify_available_uname", format!("{node} {PEER}"));
    }

    pub fn add_notification(&mut self, post: bool, op: Op) {
        let phase = if post { "post" } else { "pre" };
        self.meta("notify_type", phase);
        self.meta("notify_key_type", phase);
        self.meta("notify_operation", op);
        self.meta(
            "notify_key_operation",
            if post {
                ["demoted", "stopped", "running", "promoted"][op as usize]
            } else {
                op.action().name()
            },
        );
    }
}
