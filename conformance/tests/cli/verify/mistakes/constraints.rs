//! Mistakes in constraints.

use super::mistake::Mistake;
use crate::verify::builders::*;
use crate::verify::scheduler::*;

pub fn all() -> Vec<Mistake> {
    let mut mistakes = around_promotion();
    mistakes.extend(in_clones_and_bans());
    mistakes
}

fn around_promotion() -> Vec<Mistake> {
    let right = database(&format!("{AFTER_PROMOTION}{WITH_PROMOTED}"));
    let with_clone = together("a", "c");
    vec![
        Mistake {
            rule: "promotion-colocated",
            level: "should",
            message: "a starts after the promotion of c, but is not colocated with it",
            broken: database(AFTER_PROMOTION),
            repaired: right.clone(),
            consequence: Some(a_starts_on_the_standby),
        },
        Mistake {
            rule: "promotion-colocated",
            level: "should",
            message: "ac colocates it with any instance",
            broken: database(&format!("{AFTER_PROMOTION}{with_clone}")),
            repaired: right.clone(),
            consequence: Some(a_starts_on_the_standby),
        },
        Mistake {
            rule: "promotion-ordered",
            level: "should",
            message: "waits only for the clone's start",
            broken: database(&(order("c", "a") + WITH_PROMOTED)),
            repaired: right.clone(),
            consequence: Some(a_starts_before_promotion),
        },
        Mistake {
            rule: "promotion-ordered",
            level: "advice",
            message: "does not wait for the promotion",
            broken: database(WITH_PROMOTED),
            repaired: right.clone(),
            consequence: Some(a_starts_before_promotion),
        },
        Mistake {
            rule: "colocation-direction",
            level: "should",
            message: "ca places the clone c by a",
            broken: database(&together("c", "a")),
            repaired: right,
            consequence: Some(|cib| cold_start(cib).contains("Stopped: [ n2 ]")),
        },
    ]
}

fn in_clones_and_bans() -> Vec<Mistake> {
    let clones = |later: String| {
        let resources = clone("c", &dummies("a")) + &later;
        cib(2, &resources, &(order("c", "d") + &together("d", "c")))
    };
    let banned = |constraint: &str| cib(3, &dummies("a"), constraint);
    vec![
        Mistake {
            rule: "clones-interleaved",
            level: "should",
            message: "d follows c on each node",
            broken: clones(clone("d", &dummies("b"))),
            repaired: clones(with_meta(&clone("d", &dummies("b")), "interleave=true")),
            consequence: Some(|cib| {
                after_changes(cib, &["-i", "a_monitor_10000@n1=7"]).contains("b stop on n2")
            }),
        },
        Mistake {
            rule: "move-cleared",
            level: "advice",
            message: "cli-ban-a-on-n1 is left from a move or a ban of a",
            broken: banned(&ban("a", 1).replace("a-not-n1", "cli-ban-a-on-n1")),
            repaired: banned(""),
            consequence: Some(|cib| {
                after_changes(cib, &["-d", "n2", "-d", "n3"]).ends_with("Stopped")
            }),
        },
    ]
}
