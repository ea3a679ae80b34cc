//! Mistakes in the definitions of resources.

use super::mistake::Mistake;
use crate::verify::builders::*;
use crate::verify::scheduler::*;

pub fn all() -> Vec<Mistake> {
    let mut mistakes = in_roles();
    mistakes.extend(in_options());
    mistakes.extend(in_operations());
    mistakes
}

fn unconstrained(resources: &str) -> String {
    with_promotion_scores(resources, "")
}

fn stateful_without_role_monitors() -> String {
    primitive("s", "pacemaker:Stateful", "", &[MONITOR])
}

fn systemd_unit() -> String {
    format!(
        "<primitive id='s' class='systemd' type='web'>\
         <operations><op id='m' {MONITOR}/></operations></primitive>"
    )
}

/// A promotable clone with this meta-attribute, whose agent reads notifications.
fn postgresql(meta: &str) -> String {
    let timeouts = ["start", "stop", "promote", "demote"]
        .map(|name| format!("name='{name}' interval='0' timeout='10min'"));
    let monitors = ROLE_MONITORS.map(|monitor| format!("{monitor} timeout='10min'"));
    let operations: Vec<&str> = timeouts
        .iter()
        .chain(&monitors)
        .map(String::as_str)
        .collect();
    let clone = promotable(&primitive("s", "heartbeat:pgsqlms", "", &operations));
    unconstrained(&with_meta(&clone, meta))
}

fn in_roles() -> Vec<Mistake> {
    let right = unconstrained(&promotable(&stateful()));
    let watched = stateful_without_role_monitors();
    let unit = systemd_unit();
    vec![
        Mistake {
            rule: "roles-promotable",
            level: "advice",
            message: "c is not promotable, though ocf:pacemaker:Stateful can promote",
            broken: unconstrained(&clone("c", &watched)),
            repaired: right.clone(),
            consequence: Some(nothing_is_promoted),
        },
        Mistake {
            rule: "roles-promotable",
            level: "should",
            message: "c is not promotable",
            broken: unconstrained(&with_meta(&clone("c", &watched), "promoted-max=1")),
            repaired: right.clone(),
            consequence: Some(nothing_is_promoted),
        },
        Mistake {
            rule: "roles-promotable",
            level: "advice",
            message: "s is in no clone",
            broken: unconstrained(&watched),
            repaired: right.clone(),
            consequence: Some(nothing_is_promoted),
        },
        Mistake {
            rule: "notify-enabled",
            level: "should",
            message: "c lacks notify=true",
            broken: postgresql("priority=1"),
            repaired: postgresql("notify=true"),
            consequence: Some(|cib| !cold_start(cib).contains("notify on")),
        },
        Mistake {
            rule: "promotable-supported",
            level: "must",
            message: "systemd:web cannot promote",
            broken: unconstrained(&promotable(&format!(
                "<group id='g'>{}{unit}</group>",
                stateful().replace("'s", "'db")
            ))),
            repaired: unconstrained(&clone("c", &unit)),
            consequence: Some(|cib| crm_verify(cib).contains("cannot be used as a promotable")),
        },
    ]
}

fn in_options() -> Vec<Mistake> {
    let right = unconstrained(&promotable(&stateful()));
    let watched = stateful_without_role_monitors();
    let twice = |first: &str| {
        let nvpairs = format!("<nvpair id='first' name='target-role' value='{first}'/><nvpair");
        with_meta(&dummies("a"), "target-role=Started").replacen("<nvpair", &nvpairs, 1)
    };
    vec![
        Mistake {
            rule: "option-placement",
            level: "should",
            message: "promotable has no effect as a meta-attribute of s",
            broken: unconstrained(&clone("c", &with_meta(&watched, "promotable=true"))),
            repaired: right.clone(),
            consequence: Some(nothing_is_promoted),
        },
        Mistake {
            rule: "option-placement",
            level: "should",
            message: "notify has no effect as a meta-attribute of s",
            broken: unconstrained(&promotable(&with_meta(&stateful(), "notify=true"))),
            repaired: unconstrained(&with_meta(&promotable(&stateful()), "notify=true")),
            consequence: Some(|cib| !cold_start(cib).contains("notify on")),
        },
        Mistake {
            rule: "option-placement",
            level: "should",
            message: "clone-max has no effect as a parameter of c",
            broken: unconstrained(&clone(
                "c",
                &(dummies("a") + &attribute_set("instance_attributes", "i", "clone-max=1")),
            )),
            repaired: unconstrained(&clone(
                "c",
                &(dummies("a") + &attribute_set("meta_attributes", "i", "clone-max=1")),
            )),
            consequence: Some(|cib| cold_start(cib).contains("Started: [ n1 n2 ]")),
        },
        Mistake {
            rule: "option-placement",
            level: "should",
            message: "target-role has no effect as a property of the cluster",
            broken: with_property(&cib(2, &dummies("a"), ""), "target-role=Stopped"),
            repaired: cib(2, &with_meta(&dummies("a"), "target-role=Stopped"), ""),
            consequence: Some(|cib| !a_stays_stopped(cib)),
        },
        Mistake {
            rule: "setting-once",
            level: "should",
            message: "a sets target-role twice",
            broken: cib(2, &twice("Stopped"), ""),
            repaired: cib(2, &twice("started"), ""),
            consequence: Some(a_stays_stopped),
        },
    ]
}

fn in_operations() -> Vec<Mistake> {
    let operations = |more: &str| {
        let resource = primitive("a", "pacemaker:Dummy", "", &[MONITOR, more]);
        cib(2, &resource, "")
    };
    let unit = systemd_unit();
    let roles_only = primitive("a", "pacemaker:Dummy", "", &ROLE_MONITORS);
    let migrating = |resource: &str| cib(2, &with_meta(resource, "allow-migrate=true"), "");
    vec![
        Mistake {
            rule: "operation-recurs",
            level: "should",
            message: "a gives start an interval",
            broken: operations("name='start' interval='10s' timeout='60s'"),
            repaired: operations("name='start' interval='0' timeout='60s'"),
            consequence: Some(|cib| crm_verify(cib).contains("cannot be recurring")),
        },
        Mistake {
            rule: "roles-monitored",
            level: "should",
            message: "a has monitors only for roles",
            broken: cib(2, &roles_only, ""),
            repaired: operations("name='monitor' interval='9s' role='Unpromoted'"),
            consequence: Some(|cib| !cold_start(cib).contains("a monitor=")),
        },
        Mistake {
            rule: "migration-supported",
            level: "should",
            message: "s has allow-migrate, but systemd:web cannot migrate",
            broken: migrating(&unit),
            repaired: cib(2, &unit, ""),
            consequence: Some(|cib| after_standby(cib).contains("s migrate_to on n1")),
        },
    ]
}
