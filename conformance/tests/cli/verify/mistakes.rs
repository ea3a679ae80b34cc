//! The common mistakes, each beside its repair and, where the scheduler shows it, its real consequence.

use super::*;

/// What the real Pacemaker does with a configuration, and not with its repair.
type Consequence = fn(&str) -> bool;

pub struct Mistake {
    pub rule: &'static str,
    level: &'static str,
    message: &'static str,
    broken: String,
    repaired: String,
    consequence: Option<Consequence>,
}

const ROLE_MONITORS: [&str; 2] = [
    "name='monitor' interval='10s' role='Unpromoted'",
    "name='monitor' interval='9s' role='Promoted'",
];
const AFTER_PROMOTION: &str =
    "<rsc_order id='o' first='c' first-action='promote' then='a' then-action='start'/>";
const WITH_PROMOTED: &str =
    "<rsc_colocation id='l' rsc='a' with-rsc='c' with-rsc-role='Promoted' score='INFINITY'/>";

fn stateful() -> String {
    primitive("s", "pacemaker:Stateful", "", &ROLE_MONITORS)
}

fn clone(id: &str, inner: &str) -> String {
    format!("<clone id='{id}'>{inner}</clone>")
}

fn set(tag: &str, id: &str, setting: &str) -> String {
    let (name, value) = setting.split_once('=').unwrap();
    format!("<{tag} id='{id}'><nvpair id='{id}-value' name='{name}' value='{value}'/></{tag}>")
}

fn with_property(cib: &str, setting: &str) -> String {
    cib.replace(
        "</crm_config>",
        &(set("cluster_property_set", "more", setting) + "</crm_config>"),
    )
}

fn with_node_content(cib: &str, node: usize, content: &str) -> String {
    cib.replace(
        &format!("uname='n{node}'/>"),
        &format!("uname='n{node}'>{content}</node>"),
    )
}

/// Two nodes, on which `s` can be promoted, and best on the second.
fn with_scores(resources: &str, constraints: &str) -> String {
    let score = |node: usize| {
        set(
            "instance_attributes",
            &format!("score{node}"),
            &format!("master-s={node}0"),
        )
    };
    with_node_content(
        &with_node_content(&cib(2, resources, constraints), 1, &score(1)),
        2,
        &score(2),
    )
}

/// The promotable clone `c` and the plain resource `a`.
fn database(constraints: &str) -> String {
    with_scores(&(promotable(&stateful()) + &dummies("a")), constraints)
}

fn device(parameters: &str) -> String {
    primitive(
        "f",
        "fence_ipmilan",
        &format!("ip=192.0.2.9 {parameters}"),
        &[],
    )
}

/// What the scheduler does from a cold start, and then after the changes, with single spaces.
fn transitions(cib: &str, changes: &[&str]) -> [String; 2] {
    let scratch = Scratch::new();
    let cold = scratch.file("cold.xml", cib);
    let warm = scratch.path("warm.xml");
    let first = program("crm_simulate", &["-S", "-x", &cold, "-O", &warm]).exits(0);
    let second = program("crm_simulate", &[&["-S", "-x", &warm], changes].concat()).exits(0);
    [first, second].map(|ran| ran.out.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn cold_start(cib: &str) -> String {
    let [first, _] = transitions(cib, &[]);
    first
}

fn after(cib: &str, changes: &[&str]) -> String {
    let [_, second] = transitions(cib, changes);
    second
}

/// What the scheduler does when the first node of a running cluster goes into standby.
fn after_standby(cib: &str) -> String {
    let scratch = Scratch::new();
    scratch.file("cold.xml", cib);
    let script = "crm_simulate -S -x cold.xml -O warm.xml >cold.log
        CIB_file=warm.xml crm_attribute --node n1 --name standby --update on
        crm_simulate -S -x warm.xml | tr -s ' '";
    shell(scratch.dir(), script).exits(0).out
}

fn crm_verify(cib: &str) -> String {
    program(
        "crm_verify",
        &["-V", "-x", &Scratch::new().file("cib.xml", cib)],
    )
    .err
}

fn a_stays_stopped(cib: &str) -> bool {
    !cold_start(cib).contains("a start on")
}

fn a_starts_before_promotion(cib: &str) -> bool {
    let actions = cold_start(cib);
    actions.find("a start on").unwrap() < actions.find("promote on").unwrap()
}

fn a_starts_on_the_standby(cib: &str) -> bool {
    let actions = cold_start(cib);
    actions.contains("promote on n2") && actions.contains("a start on n1")
}

fn nothing_is_promoted(cib: &str) -> bool {
    !cold_start(cib).contains("promote on")
}

fn in_constraints() -> Vec<Mistake> {
    let right = database(&format!("{AFTER_PROMOTION}{WITH_PROMOTED}"));
    let with_clone = with("a", "c", "");
    let clones = |later: String| {
        cib(
            2,
            &(clone("c", &dummies("a")) + &later),
            &(order("c", "d") + &with("d", "c", "")),
        )
    };
    let banned = |constraint: &str| cib(3, &dummies("a"), constraint);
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
            broken: database(&with("c", "a", "")),
            repaired: right,
            consequence: Some(|cib| cold_start(cib).contains("Stopped: [ n2 ]")),
        },
        Mistake {
            rule: "clones-interleaved",
            level: "should",
            message: "d follows c on each node",
            broken: clones(clone("d", &dummies("b"))),
            repaired: clones(with_meta(&clone("d", &dummies("b")), "interleave=true")),
            consequence: Some(|cib| {
                after(cib, &["-i", "a_monitor_10000@n1=7"]).contains("b stop on n2")
            }),
        },
        Mistake {
            rule: "move-cleared",
            level: "advice",
            message: "cli-ban-a-on-n1 is left from a move or a ban of a",
            broken: banned(&ban("a", 1).replace("a-not-n1", "cli-ban-a-on-n1")),
            repaired: banned(""),
            consequence: Some(|cib| after(cib, &["-d", "n2", "-d", "n3"]).ends_with("Stopped")),
        },
    ]
}

fn in_resources() -> Vec<Mistake> {
    let alone = |resources: &str| with_scores(resources, "");
    let right = alone(&promotable(&stateful()));
    let watched = primitive("s", "pacemaker:Stateful", "", &[MONITOR]);
    let operations = |more: &str| {
        cib(
            2,
            &primitive("a", "pacemaker:Dummy", "", &[MONITOR, more]),
            "",
        )
    };
    let postgresql = |meta: &str| {
        let timeouts = ["start", "stop", "promote", "demote"]
            .map(|name| format!("name='{name}' interval='0' timeout='10min'"));
        let monitors = ROLE_MONITORS.map(|monitor| format!("{monitor} timeout='10min'"));
        let operations = Vec::from_iter(timeouts.iter().chain(&monitors).map(String::as_str));
        alone(&with_meta(
            &promotable(&primitive("s", "heartbeat:pgsqlms", "", &operations)),
            meta,
        ))
    };
    let unit = format!(
        "<primitive id='s' class='systemd' type='web'><operations><op id='m' {MONITOR}/></operations></primitive>"
    );
    let roles_only = primitive("a", "pacemaker:Dummy", "", &ROLE_MONITORS);
    let migrating = |resource: &str| cib(2, &with_meta(resource, "allow-migrate=true"), "");
    let twice = |first: &str| {
        with_meta(&dummies("a"), "target-role=Started").replacen(
            "<nvpair",
            &format!("<nvpair id='first' name='target-role' value='{first}'/><nvpair"),
            1,
        )
    };
    vec![
        Mistake {
            rule: "roles-promotable",
            level: "advice",
            message: "c is not promotable, though ocf:pacemaker:Stateful can promote",
            broken: alone(&clone("c", &watched)),
            repaired: right.clone(),
            consequence: Some(nothing_is_promoted),
        },
        Mistake {
            rule: "roles-promotable",
            level: "should",
            message: "c is not promotable",
            broken: alone(&with_meta(&clone("c", &watched), "promoted-max=1")),
            repaired: right.clone(),
            consequence: Some(nothing_is_promoted),
        },
        Mistake {
            rule: "roles-promotable",
            level: "advice",
            message: "s is in no clone",
            broken: alone(&watched),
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
            broken: alone(&promotable(&format!(
                "<group id='g'>{}{unit}</group>",
                stateful().replace("'s", "'db")
            ))),
            repaired: alone(&clone("c", &unit)),
            consequence: Some(|cib| crm_verify(cib).contains("cannot be used as a promotable")),
        },
        Mistake {
            rule: "option-placement",
            level: "should",
            message: "promotable has no effect as a meta-attribute of s",
            broken: alone(&clone("c", &with_meta(&watched, "promotable=true"))),
            repaired: right.clone(),
            consequence: Some(nothing_is_promoted),
        },
        Mistake {
            rule: "option-placement",
            level: "should",
            message: "notify has no effect as a meta-attribute of s",
            broken: alone(&promotable(&with_meta(&stateful(), "notify=true"))),
            repaired: alone(&with_meta(&promotable(&stateful()), "notify=true")),
            consequence: Some(|cib| !cold_start(cib).contains("notify on")),
        },
        Mistake {
            rule: "option-placement",
            level: "should",
            message: "clone-max has no effect as a parameter of c",
            broken: alone(&clone(
                "c",
                &(dummies("a") + &set("instance_attributes", "i", "clone-max=1")),
            )),
            repaired: alone(&clone(
                "c",
                &(dummies("a") + &set("meta_attributes", "i", "clone-max=1")),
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

fn in_the_cluster() -> Vec<Mistake> {
    let plain = |nodes: usize| cib(nodes, &dummies("a"), "");
    let fenced = |nodes: usize, devices: &str, constraints: &str| {
        with_fencing(&cib(nodes, &(dummies("a") + devices), constraints))
    };
    let needing = |cpus: usize| {
        let demand = set("utilization", "demand", &format!("cpu={cpus}"));
        let resource = dummies("a").replace("</primitive>", &(demand + "</primitive>"));
        with_node_content(
            &cib(2, &resource, ""),
            2,
            &set("utilization", "offer", "cpu=4"),
        )
    };
    let balanced = |cpus: usize| with_property(&needing(cpus), "placement-strategy=balanced");
    let standby = |cib: &str, node: usize| {
        with_node_content(
            cib,
            node,
            &set("instance_attributes", &format!("rest{node}"), "standby=on"),
        )
    };
    let others = primitive(
        "g",
        "fence_ipmilan",
        "ip=192.0.2.8 pcmk_host_list=n2,n3",
        &[],
    );
    let per_node = device("pcmk_host_list=n1") + &others;
    let level = |device: &str| {
        let topology = format!(
            "<fencing-topology><fencing-level id='t' index='1' target='n1' devices='{device}'/></fencing-topology>"
        );
        fenced(3, &per_node, "").replace("</configuration>", &(topology + "</configuration>"))
    };
    vec![
        Mistake {
            rule: "nothing-held-back",
            level: "should",
            message: "fencing is on, and there is no fence device",
            broken: plain(3).replace("name='stonith-enabled'", "name='maintenance-mode'"),
            repaired: fenced(3, &device(""), ""),
            consequence: Some(a_stays_stopped),
        },
        Mistake {
            rule: "cluster-active",
            level: "advice",
            message: "maintenance-mode is on",
            broken: with_property(&plain(2), "maintenance-mode=true"),
            repaired: with_property(&plain(2), "maintenance-mode=false"),
            consequence: Some(a_stays_stopped),
        },
        Mistake {
            rule: "cluster-active",
            level: "advice",
            message: "every node is in standby",
            broken: standby(&standby(&plain(2), 1), 2),
            repaired: standby(&plain(2), 1),
            consequence: Some(a_stays_stopped),
        },
        Mistake {
            rule: "utilization-effective",
            level: "should",
            message: "a needs 5 of cpu, and no node offers more than 4",
            broken: balanced(5),
            repaired: balanced(4),
            consequence: Some(a_stays_stopped),
        },
        Mistake {
            rule: "utilization-effective",
            level: "advice",
            message: "placement-strategy is not set",
            broken: needing(4),
            repaired: balanced(4),
            consequence: Some(|cib| cold_start(cib).contains("a start on n1")),
        },
        Mistake {
            rule: "quorum-respected",
            level: "should",
            message: "ignore in a cluster of 3 nodes",
            broken: with_property(&fenced(3, &device(""), ""), "no-quorum-policy=ignore"),
            repaired: fenced(3, &device(""), ""),
            consequence: Some(|cib| {
                after(cib, &["-f", "n2", "-f", "n3", "-q", "0"]).contains("Fencing n3")
            }),
        },
        Mistake {
            rule: "fencing-on",
            level: "advice",
            message: "the fence device f is never used",
            broken: cib(3, &(dummies("a") + &device("")), ""),
            repaired: fenced(3, &device(""), ""),
            consequence: Some(|cib| !after(cib, &["-f", "n1"]).contains("Fencing n1")),
        },
        Mistake {
            rule: "fencing-on",
            level: "should",
            message: "no-quorum-policy=suicide needs fencing",
            broken: with_property(&plain(3), "no-quorum-policy=suicide"),
            repaired: with_property(&fenced(3, &device(""), ""), "no-quorum-policy=suicide"),
            consequence: Some(|cib| crm_verify(cib).contains("because fencing is disabled")),
        },
        Mistake {
            rule: "fencing-on",
            level: "should",
            message: "a requires fencing, but fencing is off",
            broken: cib(3, &with_meta(&dummies("a"), "requires=fencing"), ""),
            repaired: with_fencing(&cib(
                3,
                &(with_meta(&dummies("a"), "requires=fencing") + &device("")),
                "",
            )),
            consequence: Some(|cib| !after(cib, &["-f", "n1"]).contains("Fencing n1")),
        },
        // The fencer, not the scheduler, chooses devices and delays.
        Mistake {
            rule: "fence-race",
            level: "advice",
            message: "no fence device has a delay",
            broken: fenced(2, &device("pcmk_delay_max=0"), ""),
            repaired: fenced(2, &device("pcmk_delay_base=n1:5s"), ""),
            consequence: None,
        },
        Mistake {
            rule: "fence-device-usable",
            level: "should",
            message: "f is disabled, and no other device can fence n1",
            broken: fenced(3, &with_meta(&per_node, "target-role=Stopped"), ""),
            repaired: fenced(
                3,
                &with_meta(
                    &per_node.replace("n2,n3", "n1,n2,n3"),
                    "target-role=Stopped",
                ),
                "",
            ),
            consequence: None,
        },
        Mistake {
            rule: "fence-device-usable",
            level: "should",
            message: "f fences n1, and may run only there",
            broken: fenced(3, &per_node, &(ban("f", 2) + &ban("f", 3))),
            repaired: fenced(3, &per_node, &ban("f", 1)),
            consequence: None,
        },
        Mistake {
            rule: "fence-device-usable",
            level: "should",
            message: "static-list, but lists no node",
            broken: fenced(3, &device("pcmk_host_check=static-list"), ""),
            repaired: fenced(
                3,
                &device("pcmk_host_check=static-list pcmk_host_map=n1:1;n2:2;n3:3"),
                "",
            ),
            consequence: None,
        },
        Mistake {
            rule: "fence-device-usable",
            level: "should",
            message: "names a, which is no fence device",
            broken: level("a"),
            repaired: level("f"),
            consequence: None,
        },
    ]
}

pub fn all() -> Vec<Mistake> {
    [in_constraints(), in_resources(), in_the_cluster()]
        .into_iter()
        .flatten()
        .collect()
}

/// The report, without the rule that any resource confined to one node trips.
fn findings(cib: &str) -> Value {
    subject(&[
        "verify",
        &Scratch::new().file("cib.xml", cib),
        "--skip",
        "survives-node-loss",
    ])
}

#[test]
fn each_mistake_is_reported_alone_and_its_repair_passes() {
    in_parallel(all(), |mistake| {
        let subject = findings(&mistake.broken);
        assert_eq!(
            failed(&subject, ANY),
            [mistake.rule],
            "{}\n{subject}",
            mistake.message
        );
        let finding = result(&subject, mistake.rule);
        assert_eq!(finding["level"], mistake.level, "{finding}");
        assert!(
            finding["message"]
                .as_str()
                .unwrap()
                .contains(mistake.message),
            "{finding}"
        );
        assert_eq!(
            failed(&verify(&mistake.repaired), ANY),
            [""; 0],
            "{}",
            mistake.repaired
        );
    });
}

#[test]
fn each_mistake_has_its_consequence_in_the_real_pacemaker() {
    in_parallel(all(), |mistake| {
        let Some(happens) = mistake.consequence else {
            return;
        };
        assert!(
            happens(&mistake.broken),
            "{}: nothing goes wrong",
            mistake.message
        );
        assert!(
            !happens(&mistake.repaired),
            "{}: the repair does not help",
            mistake.message
        );
    });
}

#[test]
fn honest_relatives_of_the_mistakes_pass() {
    let address = primitive("ip", "heartbeat:IPaddr2", "ip=192.0.2.1", &[MONITOR]);
    let for_address =
        |constraint: &str| constraint.replace("'a'", "'ip'").replace("id='", "id='ip-");
    let through_address = for_address(AFTER_PROMOTION) + &for_address(WITH_PROMOTED);
    let with_address = |constraints: &str| {
        database(&(through_address.clone() + constraints))
            .replace("</resources>", &(address.clone() + "</resources>"))
    };
    let by_attribute = "<rsc_location id='r' rsc='a'><rule id='q' score='-INFINITY'>\
        <expression id='e' attribute='role' operation='ne' value='primary'/></rule></rsc_location>";
    let single = with_meta(&clone("c", &dummies("b")), "clone-max=1");
    let honest = [
        // A client that connects through the address, and a service that follows the address.
        with_address(AFTER_PROMOTION),
        with_address(&(WITH_PROMOTED.to_owned() + &order("ip", "a"))),
        database(&format!("{AFTER_PROMOTION}{by_attribute}")),
        database(&(AFTER_PROMOTION.to_owned() + &WITH_PROMOTED.replace("Promoted", "Unpromoted"))),
        database(&(AFTER_PROMOTION.to_owned() + &WITH_PROMOTED.replace("INFINITY", "2000"))),
        database(
            &(AFTER_PROMOTION.to_owned()
                + &with("c", "a", "").replace("/>", " rsc-role='Promoted'/>")),
        ),
        database(&(order("a", "c") + WITH_PROMOTED)),
        cib(2, &(single + &dummies("a")), &with("c", "a", "")),
        with_property(&cib(2, &dummies("a"), ""), "no-quorum-policy=ignore"),
        with_property(
            &with_fencing(&cib(3, &dummies("a"), "")),
            "have-watchdog=true",
        ),
        cib(2, &with_meta(&dummies("a"), "allow-migrate=true"), ""),
        // A part of a CIB says nothing about fencing.
        format!("<resources>{}</resources>", dummies("a")),
    ];
    in_parallel(honest.into(), |cib| {
        assert_eq!(failed(&findings(&cib), ANY), [""; 0], "{cib}")
    });
}
