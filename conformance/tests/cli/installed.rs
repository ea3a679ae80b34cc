//! Recipes, `check --installed`, shards and their merged report.

use serde_json::Value;

use crate::support::*;

const RECIPES: &str = "version = 1
[[agent]]
agent = 'ocf:acme:web'
parameters.pidfile = '{dir}/run/pid'
setup = 'mkdir {dir}/run'

[[agent]]
agent = 'ocf:acme:careless'
parameters.pidfile = '{dir}/pid'

[[agent]]
agent = 'ocf:acme:hangs'
parameters.pidfile = '{dir}/pid'
timeouts.start = '1s'

[[agent]]
agent = 'ocf:acme:wrecks'
parameters.pidfile = '{dir}/pid'
systemd = true

[[agent]]
agent = 'ocf:acme:unpackaged'
packages = ['coreutils', 'no-such-package']

[[agent]]
agent = 'ocf:acme:vendor'
lacks = 'a <mainframe>'
";
const RULES: &str = "metadata-schema,start-when-stopped,stop-when-stopped";

fn distribution() -> Scratch {
    let scratch = Scratch::new();
    let agents = [
        ("web", ""),
        ("careless", "stop() { exit 7; }"),
        ("hangs", "start() { sleep 600; }"),
        ("wrecks", "start() { kill -KILL $PPID; }"),
        ("unpackaged", ""),
        ("vendor", ""),
        ("unknown", ""),
    ];
    for (name, changes) in agents {
        scratch.agent(
            &format!("resource.d/acme/{name}"),
            &format!(". {}\n{changes}\nmain", test_agent("base.sh")),
        );
    }
    let dummy = "/usr/lib/ocf/resource.d/pacemaker/Dummy";
    scratch.agent("resource.d/acme/simple", &format!("exec {dummy} \"$@\""));
    scratch.agent(
        "resource.d/acme/needy",
        &format!("[ $1 != start ] || exit 5; exec {dummy} \"$@\""),
    );
    scratch.file("recipes/acme.toml", RECIPES);
    scratch
}

fn run(scratch: &Scratch, arguments: &str) -> CommandOutput {
    shell(
        scratch.dir(),
        &format!("XDG_CONFIG_HOME=$PWD/config $OCFKIT {arguments}"),
    )
}

fn check_all(scratch: &Scratch, more: &str) -> CommandOutput {
    run(
        scratch,
        &format!("check --installed --ocf-root . --recipes-from recipes --only {RULES} {more}"),
    )
}

/// Each subject with its verdict and the rules that failed.
fn findings(scratch: &Scratch, file: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(&scratch.read(file)).unwrap();
    let mut lines = Vec::new();
    for subject in report["subjects"].as_array().unwrap() {
        let name = subject["name"].as_str().unwrap();
        let verdict = subject["verdict"].as_str().unwrap();
        let line = format!(
            "{name} {verdict} {}",
            failed_rules(subject, ALL_LEVELS).join(" ")
        );
        lines.push(line.trim().into());
    }
    lines
}

#[test]
fn every_installed_agent_is_run_or_says_what_it_lacks_and_shards_merge_into_the_same() {
    let scratch = distribution();
    check_all(&scratch, "--report whole.json")
        .exits(1)
        .says("[6/6]")
        .says("lacks the package no-such-package")
        .says("lacks a <mainframe>")
        .says("lacks a recipe with pidfile")
        .says("lacks a recipe (the resource cannot be started: start gave 5")
        .says(
            "repeat ocfkit run ocf:acme:careless --recipe --recipes-from recipes --ocf-root . stop",
        );
    let expected = [
        "careless nonconformant stop-when-stopped",
        "hangs incomplete",
        "needy linted",
        "simple conformant",
        "unknown linted",
        "unpackaged linted",
        "vendor linted",
        "web conformant",
        "wrecks incomplete",
    ];
    assert_eq!(
        findings(&scratch, "whole.json"),
        expected.map(|line| format!("ocf:acme:{line}"))
    );

    for number in 1..=3 {
        check_all(
            &scratch,
            &format!("--shard {number}/3 --report {number}.json"),
        );
    }
    run(&scratch, "merge 3.json 1.json 2.json --report merged.json")
        .exits(1)
        .says("9 checked");
    assert_eq!(
        findings(&scratch, "merged.json"),
        findings(&scratch, "whole.json")
    );
    shell(
        scratch.dir(),
        "/usr/bin/python3 -m jsonschema -i 1.json $REPO/docs/report.schema.json",
    )
    .exits(0);
    run(&scratch, "merge 1.json 2.json 3.json --baseline whole.json")
        .exits(2)
        .says("1.json was made without --baseline");
    run(&scratch, "merge 1.json 2.json 3.json --format lcov")
        .exits(2)
        .says("too little for LCOV");
    run(&scratch, "merge 1.json 3.json")
        .exits(2)
        .says("no report is given for shard 2/3");
    run(&scratch, "merge 1.json 2.json 3.json 2.json")
        .exits(2)
        .says("is in more than one report");
    run(&scratch, "merge 1.json 2.json 3.json --report 1.json")
        .exits(2)
        .says("would overwrite the input");
}

#[test]
fn shards_find_what_is_gone_from_the_baseline() {
    let scratch = distribution();
    shell(
        scratch.dir(),
        "cd resource.d/acme; rm hangs wrecks needy careless",
    )
    .exits(0);
    check_all(&scratch, "--report before.json").exits(0);
    shell(
        scratch.dir(),
        "cd resource.d/acme; rm unknown; cp simple vendor",
    )
    .exits(0);
    for number in 1..=2 {
        check_all(
            &scratch,
            &format!(
                "--only metadata-compatible --baseline before.json --shard {number}/2 --report {number}.json"
            ),
        );
    }
    run(&scratch, "merge 1.json 2.json")
        .exits(2)
        .says("1.json was made with --baseline");
    run(&scratch, "merge 1.json 2.json --baseline before.json")
        .exits(1)
        .says("the parameter pidfile was removed")
        .says("the baseline has this subject, but it is gone");
}

#[test]
fn what_keeps_an_agent_from_running_hides_nothing() {
    let scratch = Scratch::new();
    scratch.agent(
        "resource.d/acme/odd",
        &format!(
            "{} \"$@\" | sed 's/<actions>/<odd\\/>&/'",
            test_agent("sound/shell")
        ),
    );
    let entry = "version = 1\n[[agent]]\nagent = 'ocf:acme:odd'\nparameters.pidfile = '/run/pid'\nsetup = 'exit 9'";
    scratch.file("recipes/acme.toml", entry);
    check_all(&scratch, "")
        .exits(1)
        .says("exited with 9")
        .says("metadata-schema");
    scratch.file(
        "ocfkit.toml",
        &entry.replacen('\n', "\nocf-root = '.'\nlint = 'resource.d'\n", 1),
    );
    run(&scratch, "check")
        .exits(1)
        .says("exited with 9")
        .says("[metadata-schema]");
}

#[test]
fn a_start_that_fails_after_its_recipe_has_worked_is_no_lack() {
    let scratch = Scratch::new();
    let start_with = |body: &str| {
        scratch.agent(
            "resource.d/acme/web",
            &format!(". {}\n{body}\nmain", test_agent("base.sh")),
        );
    };
    let recipe =
        "version = 1\n[[agent]]\nagent = 'ocf:acme:web'\nparameters.pidfile = '{dir}/pid'\n";
    scratch.file(
        "recipes/acme.toml",
        &format!("{recipe}packages = 'coreutils'\nsetup = 'true'"),
    );
    scratch.agent("without-dpkg/dpkg-query", "exit 127");
    let check = |path: &str, more: &str| {
        let options = "--installed --ocf-root . --recipes-from recipes --only start-when-stopped";
        shell(
            scratch.dir(),
            &format!("PATH={path}$PATH $OCFKIT check {options} {more}"),
        )
    };
    start_with("");
    check("", "--report before.json").exits(0);
    start_with("start() { fail 1 'it is broken'; }");
    for path in ["", "$PWD/without-dpkg:"] {
        check(path, "").exits(2).says("it is broken");
        check(path, "--baseline before.json")
            .exits(2)
            .says("it is broken");
    }
    // Only where the packages cannot be known may the agent's word excuse it, and not once it has
    // run.
    start_with("start() { fail 5 'no server is installed'; }");
    check("", "").exits(2);
    check("$PWD/without-dpkg:", "")
        .exits(0)
        .says("lacks perhaps what Debian has");
    check("$PWD/without-dpkg:", "--baseline before.json")
        .exits(2)
        .says("it ran in the baseline");
}

#[test]
fn a_fault_of_the_host_is_not_taken_for_a_lack() {
    let scratch = Scratch::new();
    let dummy = "/usr/lib/ocf/resource.d/pacemaker/Dummy";
    scratch.agent(
        "resource.d/acme/wrecks",
        &format!("[ $1 != start ] || kill -KILL $PPID; exec {dummy} \"$@\""),
    );
    scratch.file("recipes/none.toml", "version = 1");
    check_all(&scratch, "--systemd")
        .exits(2)
        .says("the sandbox does not answer")
        .never_says("lacks");
}

#[test]
fn the_page_shows_what_changed_since_the_baseline() {
    let scratch = distribution();
    shell(scratch.dir(), "cd resource.d/acme; rm hangs wrecks needy").exits(0);
    check_all(&scratch, "--report before.json").exits(1);
    check_all(&scratch, "--baseline before.json").exits(0);
    shell(
        scratch.dir(),
        "cd resource.d/acme; mv web swap; mv careless web; mv swap careless; mv unknown renamed",
    )
    .exits(0);
    scratch.file(
        "recipes/more.toml",
        "version = 1\n[[agent]]\nagent = 'ocf:acme:simple'\npackages = 'no-such-package'",
    );
    check_all(&scratch, "--baseline before.json --report now.html")
        .exits(1)
        .says("ocf:acme:web nonconformant 1 - was conformant, 1 new")
        .says("ocf:acme:careless conformant - - was nonconformant, 1 fixed")
        .says("it ran in the baseline, and now lacks the package no-such-package");
    let page = scratch.read("now.html");
    for words in [
        "5 changed since the baseline",
        "was conformant, 1 new",
        "not in the baseline",
        "a &lt;mainframe&gt;",
    ] {
        assert!(page.contains(words), "no {words:?} in {page}");
    }
    // The row with the new failure is first in the order of changes, and last by name.
    let row = page
        .lines()
        .find(|line| line.contains("--1:") && line.contains("ocf:acme:web"))
        .unwrap();
    assert!(row.contains("--8:1;") && row.contains("--1:7;"), "{row}");
}

#[test]
fn an_agent_with_no_parameters_gets_its_recipe() {
    let scratch = distribution();
    let check = |more: &str| {
        run(
            &scratch,
            &format!("check ocf:acme:web --ocf-root . --only start-when-stopped {more}"),
        )
    };
    check("").exits(2).says("it requires -o for pidfile");
    scratch.file(
        "config/ocfkit/recipes/acme.toml",
        &format!("\u{feff}{}", RECIPES.replace('\n', "\r\n")),
    );
    check("")
        .exits(0)
        .says("recipe its parameters and set-up are from")
        .says("config/ocfkit/recipes/acme.toml");
    check("--no-recipe").exits(2).never_says("recipe ");
    check("-o lifetime=60")
        .exits(2)
        .says("it requires -o for pidfile");
    check("-o lifetime=x --recipe").says("lifetime is not a number");
    check("--recipe --no-sandbox")
        .exits(2)
        .says("it needs the sandbox or --vm");
    run(&scratch, "check ocf:acme:vendor --ocf-root . --recipe")
        .exits(2)
        .says("for lack of a <mainframe>");
    run(&scratch, "recipes --packages")
        .exits(0)
        .says("no-such-package")
        .says("lvm2");

    run(
        &scratch,
        "check ocf:acme:careless --ocf-root . --save stop-when-stopped",
    )
    .exits(0)
    .says("recipe = true");
    run(&scratch, "check --test '*'")
        .exits(1)
        .says("its parameters and set-up are from");
    let by_path =
        |name: &str| format!("[[agent]]\nagent = 'resource.d/acme/{name}'\nrecipe = true\n");
    scratch.file(
        "ocfkit.toml",
        &format!("version = 1\n{}{}", by_path("web"), by_path("careless")),
    );
    run(&scratch, "check --only stop-when-stopped")
        .exits(1)
        .says("its parameters and set-up are from");
}

#[test]
fn a_users_recipe_replaces_ours_and_gives_only_set_up() {
    let scratch = Scratch::new();
    let check = || {
        run(
            &scratch,
            "check ocf:heartbeat:nginx --only start-when-stopped --recipes-from .",
        )
    };
    check()
        .exits(0)
        .says("recipe its parameters and set-up are built in");
    let recipe = "version = 1\n[[agent]]\nagent = 'ocf:heartbeat:nginx'\n";
    let cases = [
        (
            "setup = 'exit 9'\npackages = 'no-such-package'",
            "exited with 9 This host lacks the package no-such-package",
        ),
        (
            "skip = ['start-when-stopped']",
            "own.toml:2:1: a recipe gives only set-up, so `skip` belongs in a suite",
        ),
        ("disks = '64'", "own.toml:4:9: \"64\" is not a size"),
        (
            recipe.trim_start_matches("version = 1\n"),
            "own.toml:4:1: an earlier recipe in this file is for the same agent",
        ),
    ];
    for (lines, message) in cases {
        scratch.file("own.toml", &format!("{recipe}{lines}"));
        check().exits(2).says(message);
    }
}

#[test]
fn every_agent_of_debian_has_a_recipe_or_a_reason() {
    let recipes = ocfkit(&["recipes"]).exits(0).out;
    let listed = "dpkg -L resource-agents pacemaker-resource-agents | sed -nE 's|.*/resource.d/([^/]+)/([^./]+)$|ocf:\\1:\\2 |p'";
    let agents = shell("/".as_ref(), listed).exits(0).out;
    let without: Vec<&str> = agents
        .lines()
        .filter(|agent| !recipes.contains(agent))
        .collect();
    assert!(
        agents.lines().count() > 140 && without.is_empty(),
        "{without:?}"
    );
}
