//! The steps of the standard stories.

use std::time::Duration;

use ocfkit_findings::{RuleInfo, Selection};
use ocfkit_ocf::duration;
use ocfkit_settings::Settings;
use serde_json::{Value, json};

use crate::auditor::Sequel;
use crate::rules::{
    CRASH, FOUND_STOPPED, LAG, MOVE, NODE_LOSS, PARTITION, REJOIN, START, SWITCHOVER, WRONG_ORDER,
};

const PLANNED: Sequel = Sequel::Audit { is_planned: true };
const AFTER_FAULT: Sequel = Sequel::Audit { is_planned: false };
const FALLING_BEHIND: Sequel = Sequel::Flow(Duration::from_secs(1));

pub struct Beat {
    pub story: &'static str,
    pub step: Value,
    pub sequel: Sequel,
}

pub fn merged(mut table: Value, more: Value) -> Value {
    table
        .as_object_mut()
        .into_iter()
        .zip(more.as_object())
        .for_each(|(table, more)| table.extend(more.clone()));
    table
}

struct Plot<'a> {
    settings: &'a Settings,
    id: &'a str,
    /// That of the instance that leads.
    role: &'static str,
    lead: String,
    within: Duration,
    beats: Vec<Beat>,
}

/// Each story but the loss of a node ends with the cluster whole, so any can be left out.
pub fn beats(
    settings: &Settings,
    promotable: bool,
    within: Duration,
    selection: &Selection,
) -> Vec<Beat> {
    let id = settings.instance();
    let role = if promotable { "promoted" } else { "running" };
    let mut plot = Plot {
        settings,
        id,
        role,
        lead: format!("{role}:{id}"),
        within,
        beats: Vec::new(),
    };
    plot.of_any_resource(promotable);
    if promotable && settings.data().is_some() {
        plot.partition();
        plot.lagging_replica();
        plot.wrong_order();
    }
    let is_left_out = |story: &str| {
        selection.skips(if story == REJOIN.name {
            NODE_LOSS.name
        } else {
            story
        })
    };
    plot.beats
        .retain(|beat| beat.story == START.name || !is_left_out(beat.story));
    plot.beats
}

impl Plot<'_> {
    /// `place` is where it leads, and `instances` how many of a clone must run.
    fn expect(&self, place: impl Into<Value>, instances: u8) -> Value {
        let Self { id, role, lead, .. } = self;
        let serving = self
            .settings
            .serves
            .as_ref()
            .map_or(json!({}), |it| json!({ "command": it, "on": lead }));
        let running =
            json!({ "within": duration::show(self.within), "running": { *id: instances } });
        merged(
            merged(running, json!({ *role: { *id: place.into() } })),
            serving,
        )
    }

    fn clean(&self, place: impl Into<Value>, instances: u8) -> Value {
        merged(
            self.expect(place, instances),
            json!({ "fail-counts": { self.id: 0 } }),
        )
    }

    fn noticed(&self) -> Value {
        let has_failed = "cibadmin --query --xpath '//nvpair[starts-with(@name, \"fail-count-\")]' >/dev/null 2>&1 || { \
                          echo no monitor noticed; exit 1; }";
        let command = format!(
            "{has_failed}\n{}",
            self.settings.serves.as_deref().unwrap_or_default()
        );
        merged(
            self.expect(1, 3),
            json!({ "command": command, "on": self.lead }),
        )
    }

    fn tell(&mut self, story: &RuleInfo, step: Value, expect: Value, sequel: Sequel) {
        self.add(
            story,
            merged(step, json!({ "title": story.name, "expect": expect })),
            sequel,
        );
    }

    fn add(&mut self, story: &RuleInfo, step: Value, sequel: Sequel) {
        self.beats.push(Beat {
            story: story.name,
            step,
            sequel,
        });
    }

    fn clean_up(&mut self, story: &RuleInfo) {
        self.add(
            story,
            json!({ "cleanup": self.id, "expect": self.clean(1, 3) }),
            Sequel::Nothing,
        );
    }

    fn of_any_resource(&mut self, promotable: bool) {
        let id = self.id;
        let lead = self.lead.clone();
        let crash = self
            .settings
            .crash
            .as_ref()
            .map_or(json!({ "kill": id }), |it| json!({ "run": it, "on": lead }));
        self.tell(&START, json!({}), self.clean(1, 3), PLANNED);
        self.tell(&CRASH, crash, self.noticed(), AFTER_FAULT);
        self.clean_up(&CRASH);
        self.tell(
            &MOVE,
            json!({ "remember": { "old": lead }, "standby": "old" }),
            self.clean("!old", 2),
            PLANNED,
        );
        self.tell(
            &MOVE,
            json!({ "unstandby": "old" }),
            self.clean(1, 3),
            PLANNED,
        );
        if promotable {
            let relocation = json!({ "remember": { "new": format!("unpromoted:{id}") }, "move": { "resource": id, "to": "new" } });
            self.tell(&SWITCHOVER, relocation, self.clean("new", 3), PLANNED);
            self.add(
                &SWITCHOVER,
                json!({ "clear": id, "expect": self.clean(1, 3) }),
                Sequel::Nothing,
            );
            self.tell(
                &FOUND_STOPPED,
                json!({ "stop": id }),
                self.noticed(),
                AFTER_FAULT,
            );
            self.clean_up(&FOUND_STOPPED);
        }
        let loss = json!({ "remember": { "old": lead }, "power-off": "old" });
        self.tell(&NODE_LOSS, loss, self.expect("!old", 2), AFTER_FAULT);
        self.tell(
            &REJOIN,
            json!({ "power-on": "old" }),
            self.expect(1, 3),
            PLANNED,
        );
    }

    fn partition(&mut self) {
        let cut = json!({ "remember": { "old": self.lead }, "partition": ["old"] });
        self.tell(
            &PARTITION,
            cut,
            merged(self.expect("!old", 2), json!({ "fenced": "old" })),
            AFTER_FAULT,
        );
        self.add(&PARTITION, json!({ "heal": true }), Sequel::Nothing);
        self.tell(
            &PARTITION,
            json!({ "power-on": "old" }),
            self.expect(1, 3),
            PLANNED,
        );
    }

    fn lagging_replica(&mut self) {
        let names = json!({ "old": self.lead, "heir": format!("successor:{}", self.id) });
        self.add(
            &LAG,
            json!({ "title": LAG.name, "remember": names, "lag": "heir", "on": "old" }),
            FALLING_BEHIND,
        );
        self.add(&LAG, json!({ "lag": "!old", "on": "old" }), FALLING_BEHIND);
        self.tell(
            &LAG,
            json!({ "power-off": "old" }),
            self.expect("!old", 2),
            AFTER_FAULT,
        );
        self.tell(
            &LAG,
            json!({ "power-on": "old" }),
            self.expect(1, 3),
            PLANNED,
        );
    }

    fn wrong_order(&mut self) {
        let id = self.id;
        let replica = format!("unpromoted:{}", self.id);
        let first =
            json!({ "remember": { "last": self.lead, "first": replica }, "standby": "first" });
        self.tell(&WRONG_ORDER, first, self.expect("last", 2), PLANNED);
        let second = json!({ "remember": { "second": replica }, "standby": "second" });
        self.tell(
            &WRONG_ORDER,
            second,
            self.expect("last", 1),
            Sequel::Nothing,
        );
        let none = json!({ "within": duration::show(self.within), "running": { id: 0 } });
        self.tell(
            &WRONG_ORDER,
            json!({ "standby": "last" }),
            none,
            Sequel::Nothing,
        );
        for node in ["first", "second", "last"] {
            self.add(&WRONG_ORDER, json!({ "unstandby": node }), Sequel::Linger);
        }
        self.tell(
            &WRONG_ORDER,
            json!({ "cleanup": id }),
            self.expect(1, 3),
            PLANNED,
        );
    }
}
