//! Each rule finds the fault of its broken agent, and nothing in a sound one.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

/// An agent in `agents/broken`. Its name is that of a rule, perhaps with a dot and a variant.
struct BrokenAgent {
    path: String,
    rule: String,
}

fn broken_agents() -> Vec<BrokenAgent> {
    let mut agents = Vec::new();
    for entry in std::fs::read_dir(test_agent("broken")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        agents.push(BrokenAgent {
            path: test_agent(&format!("broken/{name}")),
            rule: name.split('.').next().unwrap().into(),
        });
    }
    agents
}

/// The rules under these headings of the reference.
pub fn rules_of(families: &[&str]) -> BTreeSet<String> {
    let reference = ocfkit(&["explain", "--markdown"]).out;
    let mut rules = BTreeSet::new();
    for section in reference.split("\n## ") {
        let heading = section.lines().next().unwrap();
        if families.contains(&heading) {
            let names = section.lines().filter_map(|line| line.strip_prefix("### "));
            rules.extend(names.map(String::from));
        }
    }
    rules
}

fn check_args<'a>(agent: &'a str, options: &[&'a str]) -> Vec<&'a str> {
    [&["check", agent], &PIDFILE[..], options].concat()
}

fn check(agent: &str, options: &[&str]) -> Value {
    subject(&check_args(agent, options))
}

#[test]
fn every_rule_has_a_broken_agent() {
    let mut paired: BTreeSet<String> = broken_agents()
        .into_iter()
        .map(|agent| agent.rule)
        .collect();
    // These need a baseline, a mock or further parameters, and have tests of their own.
    paired.extend(
        [
            "metadata-compatible",
            "remote-faults-pass",
            "siblings-survive",
            "unique-only-if-needed",
        ]
        .map(String::from),
    );
    let rules = rules_of(&[
        "Metadata",
        "Source",
        "Conduct of every call",
        "Life cycle",
        "Data",
        "Faults",
        "Varied input",
        "Invariants",
    ]);
    let unpaired: Vec<&String> = paired.symmetric_difference(&rules).collect();
    assert!(
        unpaired.is_empty(),
        "a rule and its agent in conformance/tests/agents/broken go together: {unpaired:?}"
    );
}

const ALWAYS_CHECKED_WHOLE: [&str; 3] = [
    // It reads the calls of all other rules.
    "exit-reasons",
    // Nearly every rule comes past this fault.
    "stop-when-running",
    // The invariants see this too.
    "junk-pid-file",
];
/// One call of each action, through which another fault would show.
const CORE: &str = "metadata-*,probe-when-stopped,start-when-stopped,promote-when-running,\
                    demote-when-promoted,stop-when-running";

/// All agents by all rules is quadratic, so only `scripts/soak causes` asks for that, with
/// `WHOLE_CHECKS`. Otherwise most agents meet their own rule and the core of the life cycle.
///
/// `scripts/test --rule NAME` sets `ONLY_RULE`.
#[test]
fn one_fault_gives_one_finding() {
    let conduct_rules = rules_of(&["Conduct of every call"]);
    let data_rules = rules_of(&["Data"]);
    let wants_whole_checks = std::env::var_os("WHOLE_CHECKS").is_some();
    let mut agents = broken_agents();
    if let Ok(rule) = std::env::var("ONLY_RULE") {
        agents.retain(|agent| agent.rule == rule);
        assert!(
            !agents.is_empty(),
            "there is no conformance/tests/agents/broken/{rule}"
        );
    }
    in_parallel(agents, |BrokenAgent { path, rule }| {
        let own_and_core = format!("{rule},{CORE}");
        let mut options = if wants_whole_checks || ALWAYS_CHECKED_WHOLE.contains(&rule.as_str()) {
            Vec::new()
        } else if conduct_rules.contains(&rule) {
            vec!["--quick"]
        } else {
            vec!["--only", &own_and_core]
        };
        if data_rules.contains(&rule) {
            options.extend(DATA);
        }
        let subject = check(&path, &options);
        let explain = || {
            format!(
                "\n  target/debug/ocfkit {}\n",
                shlex::try_join(check_args(&path, &options)).unwrap()
            )
        };
        assert!(
            failed_rules(&subject, ALL_LEVELS).contains(&rule),
            "{rule} finds nothing in:{}{}",
            explain(),
            result(&subject, &rule)
        );
        for result in subject["results"].as_array().unwrap() {
            // What may follow from the fault is shown with it.
            let stands_alone = result["outcome"] == "fail"
                && result["level"] != "advice"
                && result["like"].is_null();
            assert!(
                !stands_alone || result["rule"] == rule,
                "another rule fails too in:{}{result}",
                explain()
            );
        }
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
        let subject = check(&test_agent(&format!("broken/{rule}")), &["--only", rule]);
        assert_eq!(failed_rules(&subject, ALL_LEVELS), [rule], "{subject}");
    }
}

#[test]
fn sound_agents_trip_nothing_and_skip_nothing() {
    for agent in ["shell", "refusing", "looping", "python"] {
        let subject = check(&test_agent(&format!("sound/{agent}")), &[]);
        for result in subject["results"].as_array().unwrap() {
            assert!(
                result["outcome"] == "pass" || result["inapplicable"] == true,
                "{agent}: {result}"
            );
        }
    }
}

#[test]
fn two_resources_may_share_a_file_that_is_not_marked_unique() {
    let scratch = Scratch::new();
    let check_with = |fault: &str| {
        let edit = r#"edit='s/"program"/"config"/; s|default="/bin/sleep"||'"#;
        let agent = scratch.variant(&format!("{edit}; {fault}"));
        check(
            &agent,
            &[
                "-o",
                "config={dir}/config",
                "--setup",
                "echo >{dir}/config",
                "--only",
                "instances-independent",
            ],
        )
    };
    let sound = check_with(":");
    assert_eq!(result(&sound, "instances-independent")["outcome"], "pass");
    let broken = check_with("pidfile=/run/subject.pid");
    assert_eq!(
        failed_rules(&broken, &["should"]),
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
        ocfkit(&check_args(&agent, &["--only", "demote-when-stopped"]))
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

fn repeat_command(rule: &str) -> String {
    let subject = check(&test_agent(&format!("broken/{rule}")), &["--only", rule]);
    let mut results = subject["results"].as_array().unwrap().iter();
    let command = results.find_map(|result| result["repeat"].as_str());
    command.unwrap().to_owned()
}

fn run_repeat_command(command: &str) -> CommandOutput {
    shell(".".as_ref(), &command.replacen("ocfkit", "$OCFKIT", 1))
}

#[test]
fn a_failing_sequence_is_shrunk_and_its_command_repeats_it() {
    let command = repeat_command("random-sequences");
    assert_eq!(command.matches(" promote").count(), 3, "{command}");
    let steps = command.split("/pid' ").nth(1).unwrap();
    assert!(steps.split(' ').count() <= 10, "{command}");
    assert_eq!(command, repeat_command("random-sequences"));
    run_repeat_command(&command)
        .exits(1)
        .says("promote -> 1 (error)");
}

#[test]
fn an_awkward_path_is_repeated_by_its_steps() {
    let command = repeat_command("awkward-path");
    assert!(command.starts_with("ocfkit run "), "{command}");
    run_repeat_command(&command).exits(1).says("two words");
}

#[test]
fn the_user_can_say_how_to_crash_and_what_serving_means() {
    let agent = test_agent("sound/shell");
    let check_with = |commands: &[&str]| {
        let mut args = check_args(&agent, &["--only", "monitor-sees-crash,start-when-stopped"]);
        args.extend(commands);
        ocfkit(&args)
    };
    check_with(&["--crash", "pkill -KILL sleep", "--serves", "pgrep sleep"]).exits(0);
    check_with(&["--crash", "true"])
        .exits(1)
        .says("monitor-sees-crash");
    check_with(&["--serves", "false"])
        .exits(1)
        .says("the --serves command fails");
}

#[test]
fn quick_and_skip_show_as_skips() {
    let subject = check(
        &test_agent("broken/stop-when-promoted"),
        &["--quick", "--skip", "stop-when-prom*"],
    );
    assert_eq!(subject["verdict"], "conformant");
    for rule in ["stop-when-promoted", "recycled-pid"] {
        assert_eq!(result(&subject, rule)["outcome"], "skip");
    }
}

#[test]
fn the_docs_are_current() {
    let read = |page: &str| std::fs::read_to_string(repo(page)).unwrap();
    let rules = ocfkit(&["explain", "--markdown"]).out;
    assert!(rules == read("docs/rules.md"), "run scripts/update-docs");
    let changes = ocfkit(&["explain", "--markdown", "pacemaker"]).out;
    assert!(
        changes == read("docs/pacemaker-changes.md"),
        "run scripts/update-docs"
    );

    let faults = read("docs/faults.md");
    let links: Vec<&str> = faults
        .split("conformance/tests/agents/broken/")
        .skip(1)
        .collect();
    assert!(links.len() >= 44);
    for link in links {
        let name = link.split(')').next().unwrap();
        let path = test_agent(&format!("broken/{name}"));
        assert!(std::path::Path::new(&path).is_file(), "{name}");
    }
}
