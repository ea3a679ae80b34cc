use std::collections::BTreeSet;

use crate::support::*;

fn broken_agents() -> Vec<(String, String)> {
    let names = std::fs::read_dir(fixture("broken"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .map(|name| {
            (
                fixture(&format!("broken/{name}")),
                name.split('.').next().unwrap().into(),
            )
        })
        .collect()
}

/// The rules under these headings of the reference.
pub fn rules_of(families: &[&str]) -> BTreeSet<String> {
    let reference = ocfkit(&["explain", "--markdown"]).out;
    let sections = reference
        .split("\n## ")
        .filter(|section| families.contains(&section.lines().next().unwrap()));
    sections
        .flat_map(str::lines)
        .filter_map(|line| line.strip_prefix("### "))
        .map(String::from)
        .collect()
}

#[test]
fn every_rule_has_a_broken_agent() {
    let mut paired: BTreeSet<String> = broken_agents().into_iter().map(|(_, rule)| rule).collect();
    // It needs a baseline, and has a test of its own.
    paired.insert("metadata-compatible".into());
    assert_eq!(
        paired,
        rules_of(&[
            "Metadata",
            "Conduct of every call",
            "Life cycle",
            "Data",
            "Faults",
            "Varied input",
            "Invariants"
        ])
    );
}

/// The first reads the calls of all other rules, and nearly every rule comes past a fault of the rest.
const ALWAYS_CHECKED_WHOLE: [&str; 3] = ["exit-reasons", "start-when-stopped", "stop-when-running"];
/// One call of each action, through which another fault would show.
const CORE: &str = "metadata-*,probe-when-stopped,start-when-stopped,promote-when-running,demote-when-promoted,stop-when-running";

/// All agents by all rules is quadratic, so `scripts/soak causes` asks for that. Otherwise most agents meet their own
/// rule and the core of the life cycle.
#[test]
fn one_fault_gives_one_finding() {
    let watches = rules_of(&["Conduct of every call"]);
    let of_data = rules_of(&["Data"]);
    in_parallel(broken_agents(), |(agent, rule)| {
        let only = format!("{rule},{CORE}");
        let data: &[&str] = if of_data.contains(&rule) { &DATA } else { &[] };
        let rules: &[&str] = match rule.as_str() {
            rule if std::env::var_os("WHOLE_CHECKS").is_some()
                || ALWAYS_CHECKED_WHOLE.contains(&rule) =>
            {
                &[]
            }
            rule if watches.contains(rule) => &["--quick"],
            _ => &["--only", &only],
        };
        let subject = subject(&[&["check", &agent], &PIDFILE[..], rules, data].concat());
        assert!(failed(&subject, ANY).contains(&rule), "{agent}: {subject}");
        // What may follow from the fault is shown with it.
        let mut results = subject["results"].as_array().unwrap().clone();
        results.retain(|it| {
            it["outcome"] == "fail" && it["level"] != "advice" && it["like"].is_null()
        });
        assert!(
            results.iter().all(|it| it["rule"] == rule),
            "{agent}: {subject}"
        );
    });
}

#[test]
fn a_rule_finds_its_fault_when_it_runs_alone() {
    // One of each stage.
    for rule in [
        "metadata-schema",
        "unknown-action",
        "stop-when-promoted",
        "junk-pid-file",
        "pipes-released",
    ] {
        let subject = subject(
            &[
                &["check", &fixture(&format!("broken/{rule}")), "--only", rule],
                &PIDFILE[..],
            ]
            .concat(),
        );
        assert_eq!(failed(&subject, ANY), [rule], "{subject}");
    }
}

#[test]
fn sound_agents_trip_nothing_and_skip_nothing() {
    for agent in ["shell", "refusing", "looping", "python"] {
        let subject = subject(
            &[
                &["check", &fixture(&format!("sound/{agent}"))],
                &PIDFILE[..],
            ]
            .concat(),
        );
        assert_eq!(failed(&subject, ANY), [""; 0], "{agent}: {subject}");
        assert!(
            subject["results"]
                .as_array()
                .unwrap()
                .iter()
                .all(|result| result["outcome"] == "pass" || result["inapplicable"] == true),
            "{subject}"
        );
    }
}

#[test]
fn two_resources_may_share_a_file_that_is_not_marked_unique() {
    let scratch = Scratch::new();
    let check = |fault: &str| {
        let agent = scratch.variant(&format!(
            "edit='s/\"program\"/\"config\"/; s|default=\"/bin/sleep\"||'; {fault}"
        ));
        let prepared = [
            "-o",
            "config={dir}/config",
            "--setup",
            "echo >{dir}/config",
            "--only",
            "instances-independent",
        ];
        subject(&[&["check", &agent], &PIDFILE[..], &prepared].concat())
    };
    assert_eq!(
        result(&check(":"), "instances-independent")["outcome"],
        "pass"
    );
    assert_eq!(
        failed(&check("pidfile=/run/subject.pid"), &["should"]),
        ["instances-independent"]
    );
}

#[test]
fn demote_when_stopped_names_the_behaviour_and_its_cost() {
    let judge = |demote: &str| {
        let scratch = Scratch::new();
        let agent = scratch.variant(&format!(
            "demote() {{ if running; then sound_demote; else {demote}; fi; }}"
        ));
        ocfkit(
            &[
                &["check", &agent, "--only", "demote-when-stopped"],
                &PIDFILE[..],
            ]
            .concat(),
        )
    };
    judge("sound_demote")
        .exits(0)
        .says("starts it unpromoted")
        .says("with a stop announced, it gives 0 and stays stopped");
    judge("sound_start")
        .exits(0)
        .says("wasted on the stop that follows");
    judge("return 7")
        .exits(0)
        .says("refuses with 7, which costs a second failure");
    judge("return 1").exits(0).says("refuses with 1");
    judge("return 0")
        .exits(1)
        .says("believes in a running replica");
    judge("return 6").exits(1).says("on every node");
    judge("sound_start; return 1").exits(1);
}

#[test]
fn a_failing_sequence_is_shrunk_and_its_command_repeats_it() {
    let args = [
        &[
            "check",
            &fixture("broken/random-sequences"),
            "--only",
            "random-sequences",
        ],
        &PIDFILE[..],
    ]
    .concat()
    .iter()
    .map(|arg| arg.to_string())
    .collect::<Vec<_>>();
    let repeat = || {
        result(
            &subject(&args.iter().map(String::as_str).collect::<Vec<_>>()),
            "random-sequences",
        )["repeat"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let command = repeat();
    assert_eq!(command.matches(" promote").count(), 3, "{command}");
    assert!(
        command.split("/pid' ").nth(1).unwrap().split(' ').count() <= 10,
        "{command}"
    );
    assert_eq!(command, repeat());
    shell(".".as_ref(), &command.replacen("ocfkit", "$OCFKIT", 1))
        .exits(1)
        .says("promote -> 1 (error)");
}

#[test]
fn the_user_can_say_how_to_crash_and_what_serving_means() {
    let check = |more: &[&str]| {
        ocfkit(
            &[
                &[
                    "check",
                    &fixture("sound/shell"),
                    "--only",
                    "monitor-sees-crash,start-when-stopped",
                ],
                &PIDFILE[..],
                more,
            ]
            .concat(),
        )
    };
    check(&["--crash", "pkill -KILL sleep", "--serves", "pgrep sleep"]).exits(0);
    check(&["--crash", "true"])
        .exits(1)
        .says("monitor-sees-crash");
    check(&["--serves", "false"])
        .exits(1)
        .says("the --serves command fails");
}

#[test]
fn quick_and_skip_show_as_skips() {
    let subject = subject(
        &[
            &[
                "check",
                &fixture("broken/stop-when-promoted"),
                "--quick",
                "--skip",
                "stop-when-prom*",
            ],
            &PIDFILE[..],
        ]
        .concat(),
    );
    assert_eq!(subject["verdict"], "conformant");
    assert!(
        ["stop-when-promoted", "recycled-pid"]
            .iter()
            .all(|rule| result(&subject, rule)["outcome"] == "skip")
    );
}

#[test]
fn the_docs_are_current() {
    for (page, topic) in [
        ("docs/rules.md", &[][..]),
        ("docs/pacemaker-changes.md", &["pacemaker"]),
    ] {
        let current = ocfkit(&[&["explain", "--markdown"], topic].concat()).out;
        assert_eq!(
            current,
            std::fs::read_to_string(repo(page)).unwrap(),
            "run scripts/update-docs"
        );
    }
    let table = std::fs::read_to_string(repo("docs/faults.md")).unwrap();
    let named: Vec<&str> = table
        .split("conformance/tests/agents/broken/")
        .skip(1)
        .map(|rest| rest.split(')').next().unwrap())
        .collect();
    assert!(named.len() >= 44);
    assert!(
        named
            .iter()
            .all(|name| std::path::Path::new(&fixture(&format!("broken/{name}"))).is_file()),
        "{named:?}"
    );
}
