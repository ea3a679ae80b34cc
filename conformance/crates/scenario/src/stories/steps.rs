//! The steps of the standard stories.

use std::time::Duration;

use ocfkit_findings::{RuleInfo, Selection};
use ocfkit_ocf::duration;
use ocfkit_settings::Settings;
use serde_json::{Value, json};

use crate::data::checker::DataCheck;
use crate::rules::{
    CRASH, FOUND_STOPPED, LAG, MOVE, NODE_LOSS, PARTITION, REJOIN, START, SWITCHOVER, WRONG_ORDER,
};

const PLANNED: DataCheck = DataCheck::Compare { is_planned: true };
const AFTER_FAULT: DataCheck = DataCheck::Compare { is_planned: false };
const FALL_BEHIND: DataCheck = DataCheck::KeepWriting(Duration::from_secs(1));
const NO_CHECK: DataCheck = DataCheck::Skip;

/// One step of a standard story.
pub struct StoryStep {
    pub story: &'static str,
    /// The `[[step]]` table, as a scenario file would have it.
    pub table: Value,
    pub data_check: DataCheck,
}

/// Each story but the loss of a node ends with the cluster whole, so any can be left out.
pub fn story_steps(
    settings: &Settings,
    is_promotable: bool,
    timeout: Duration,
    selection: &Selection,
) -> Vec<StoryStep> {
    let id = settings.instance();
    let leading_role = if is_promotable { "promoted" } else { "running" };
    let mut builder = StoryBuilder {
        settings,
        id,
        leading_role,
        leader: format!("{leading_role}:{id}"),
        timeout,
        steps: Vec::new(),
    };
    builder.add_start();
    builder.add_crash();
    builder.add_move();
    if is_promotable {
        builder.add_switchover();
        builder.add_found_stopped();
    }
    builder.add_node_loss();
    if is_promotable && settings.data_commands().is_some() {
        builder.add_partition();
        builder.add_lagging_replica();
        builder.add_wrong_order();
    }
    let mut steps = builder.steps;
    steps.retain(|step| is_selected(step.story, selection));
    steps
}

fn is_selected(story: &str, selection: &Selection) -> bool {
    if story == START.name {
        true
    } else if story == REJOIN.name {
        !selection.skips(NODE_LOSS.name)
    } else {
        !selection.skips(story)
    }
}

/// Writes the stories' steps for one resource on three nodes.
struct StoryBuilder<'a> {
    settings: &'a Settings,
    id: &'a str,
    /// The role of the instance that serves: `promoted`, or `running` if there are no roles.
    leading_role: &'static str,
    /// The name by which a step finds that instance's node.
    leader: String,
    timeout: Duration,
    steps: Vec<StoryStep>,
}

impl StoryBuilder<'_> {
    /// Expects the resource to serve on `leader`, which is a node's name or a number of nodes,
    /// with this many `instances` running if it is a clone.
    fn serving(&self, leader: impl Into<Value>, instances: u8) -> Value {
        let mut expect = self.running(instances);
        expect[self.leading_role] = json!({ self.id: leader.into() });
        if let Some(command) = &self.settings.serves {
            expect["command"] = json!(command);
            expect["on"] = json!(self.leader);
        }
        expect
    }

    fn running(&self, instances: u8) -> Value {
        json!({ "within": duration::format(self.timeout), "running": { self.id: instances } })
    }

    fn serving_without_failure(&self, leader: impl Into<Value>, instances: u8) -> Value {
        let mut expect = self.serving(leader, instances);
        expect["fail-counts"] = json!({ self.id: 0 });
        expect
    }

    /// Expects that a monitor has noticed a failure, and that the resource serves again.
    fn recovered(&self) -> Value {
        let has_fail_count = "cibadmin --query \
             --xpath '//nvpair[starts-with(@name, \"fail-count-\")]' >/dev/null 2>&1 \
             || { echo no monitor noticed; exit 1; }";
        let serves = self.settings.serves.as_deref().unwrap_or_default();
        let mut expect = self.serving(1, 3);
        expect["command"] = json!(format!("{has_fail_count}\n{serves}"));
        expect["on"] = json!(self.leader);
        expect
    }

    fn push(&mut self, story: &RuleInfo, table: Value, data_check: DataCheck) {
        self.steps.push(StoryStep {
            story: story.name,
            table,
            data_check,
        });
    }

    /// Adds a step that has an expectation, and the story's name as its title.
    fn push_titled(&mut self, story: &RuleInfo, mut table: Value, expect: Value, check: DataCheck) {
        table["title"] = json!(story.name);
        table["expect"] = expect;
        self.push(story, table, check);
    }

    fn push_cleanup(&mut self, story: &RuleInfo) {
        let expect = self.serving_without_failure(1, 3);
        let cleanup = json!({ "cleanup": self.id, "expect": expect });
        self.push(story, cleanup, NO_CHECK);
    }

    /// Powers on the node that is remembered as `old`.
    fn push_power_on(&mut self, story: &RuleInfo) {
        let power_on = json!({ "power-on": "old" });
        self.push_titled(story, power_on, self.serving(1, 3), PLANNED);
    }

    fn replica(&self) -> String {
        format!("unpromoted:{}", self.id)
    }

    fn add_start(&mut self) {
        let expect = self.serving_without_failure(1, 3);
        self.push_titled(&START, json!({}), expect, PLANNED);
    }

    fn add_crash(&mut self) {
        let crash = match &self.settings.crash {
            Some(command) => json!({ "run": command, "on": self.leader }),
            None => json!({ "kill": self.id }),
        };
        self.push_titled(&CRASH, crash, self.recovered(), AFTER_FAULT);
        self.push_cleanup(&CRASH);
    }

    fn add_move(&mut self) {
        let standby = json!({ "remember": { "old": self.leader }, "standby": "old" });
        let moved = self.serving_without_failure("!old", 2);
        self.push_titled(&MOVE, standby, moved, PLANNED);
        let whole = self.serving_without_failure(1, 3);
        self.push_titled(&MOVE, json!({ "unstandby": "old" }), whole, PLANNED);
    }

    fn add_switchover(&mut self) {
        let relocation = json!({
            "remember": { "new": self.replica() },
            "move": { "resource": self.id, "to": "new" },
        });
        let moved = self.serving_without_failure("new", 3);
        self.push_titled(&SWITCHOVER, relocation, moved, PLANNED);
        let clear = json!({ "clear": self.id, "expect": self.serving_without_failure(1, 3) });
        self.push(&SWITCHOVER, clear, NO_CHECK);
    }

    fn add_found_stopped(&mut self) {
        let stop = json!({ "stop": self.id });
        self.push_titled(&FOUND_STOPPED, stop, self.recovered(), AFTER_FAULT);
        self.push_cleanup(&FOUND_STOPPED);
    }

    fn add_node_loss(&mut self) {
        let loss = json!({ "remember": { "old": self.leader }, "power-off": "old" });
        self.push_titled(&NODE_LOSS, loss, self.serving("!old", 2), AFTER_FAULT);
        self.push_power_on(&REJOIN);
    }

    fn add_partition(&mut self) {
        let cut = json!({ "remember": { "old": self.leader }, "partition": ["old"] });
        let mut replaced = self.serving("!old", 2);
        replaced["fenced"] = json!("old");
        self.push_titled(&PARTITION, cut, replaced, AFTER_FAULT);
        self.push(&PARTITION, json!({ "heal": true }), NO_CHECK);
        self.push_power_on(&PARTITION);
    }

    fn add_lagging_replica(&mut self) {
        let lag_successor = json!({
            "title": LAG.name,
            "remember": { "old": self.leader, "heir": format!("successor:{}", self.id) },
            "lag": "heir",
            "on": "old",
        });
        self.push(&LAG, lag_successor, FALL_BEHIND);
        self.push(&LAG, json!({ "lag": "!old", "on": "old" }), FALL_BEHIND);
        let loss = json!({ "power-off": "old" });
        self.push_titled(&LAG, loss, self.serving("!old", 2), AFTER_FAULT);
        self.push_power_on(&LAG);
    }

    fn add_wrong_order(&mut self) {
        let story = &WRONG_ORDER;
        let stop_first = json!({
            "remember": { "last": self.leader, "first": self.replica() },
            "standby": "first",
        });
        self.push_titled(story, stop_first, self.serving("last", 2), PLANNED);
        let stop_second = json!({ "remember": { "second": self.replica() }, "standby": "second" });
        self.push_titled(story, stop_second, self.serving("last", 1), NO_CHECK);
        let stop_last = json!({ "standby": "last" });
        self.push_titled(story, stop_last, self.running(0), NO_CHECK);
        for node in ["first", "second", "last"] {
            self.push(story, json!({ "unstandby": node }), DataCheck::WaitForQuiet);
        }
        let cleanup = json!({ "cleanup": self.id });
        self.push_titled(story, cleanup, self.serving(1, 3), PLANNED);
    }
}
