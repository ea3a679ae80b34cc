//! The tests that users write into `ocfkit.toml`, and `--save` and `--watch`.

use std::fs::File;
use std::process::{Child, Command};

use crate::support::*;

/// A project around the sound agent with these changes, and the rest of its suite.
pub fn project(changes: &str, rest: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.variant(changes);
    let entry =
        "[[agent]]\nname = 'web'\nagent = './variant'\nparameters = { pidfile = '{dir}/pid' }";
    scratch.file("ocfkit.toml", &format!("version = 1\n{entry}\n{rest}"));
    scratch
}

/// The TOML for one test.
pub fn test(name: &str, steps: &str) -> String {
    format!("[[agent.test]]\nname = '{name}'\nsteps = [{steps}]\n")
}

/// Each case has the steps of a test, and `pass` or else words that its result must hold.
pub fn play(changes: &str, settings: &str, cases: &[(&str, &str)]) {
    let mut suite = format!("{settings}\n");
    for (index, (steps, _)) in cases.iter().enumerate() {
        suite += &test(&index.to_string(), steps);
    }
    let scratch = project(changes, &suite);
    let report = shell(scratch.dir(), "$OCFKIT check --only own-test --format json").json();
    let results = report["subjects"][0]["results"].as_array().unwrap();
    assert_eq!(results.len(), cases.len(), "{report}");
    for (result, (steps, wanted)) in results.iter().zip(cases) {
        let said = ["outcome", "message", "expected", "seen"]
            .map(|key| result[key].as_str().unwrap_or(""))
            .join(" | ");
        assert_eq!(
            result["outcome"] == "pass",
            *wanted == "pass",
            "{steps}: {result}"
        );
        assert!(said.contains(wanted), "{steps}: {said}");
    }
}

#[test]
fn each_expectation_can_be_met_and_missed() {
    let changes = "reload() { echo reloading; attrd_updater -n load -U 3; }; unknown() { [ $action = idle ] || return 3; sleep 60; }";
    play(
        changes,
        "",
        &[
            (
                "{ call = 'start', score = 5 }, { call = 'promote' }, { call = 'monitor' }",
                "pass",
            ),
            (
                "{ call = 'start', score = 6 }",
                r#""6" as the promotion score | "5""#,
            ),
            ("{ call = 'promote' }", "0 (success) | 7 (not running)"),
            (
                "{ call = 'start' }, { fault = 'crash' }, { call = 'monitor' }",
                "step 3 (ocfkit.toml:",
            ),
            (
                "{ call = 'probe', expect = [1, 7] }, { call = 'promote', expect = 'failure' }",
                "pass",
            ),
            (
                "{ call = 'probe', expect = [0, 8] }",
                "0 (success) or 8 (promoted) | 7",
            ),
            (
                "{ call = 'strat', expect = 'failure' }",
                "an action that it knows",
            ),
            (
                "{ run = 'misspelt', expect = 'failure' }",
                "a command that exists",
            ),
            (
                "{ fail = 'mkdir -x' }, { call = 'start' }",
                "start never ran `mkdir -x`",
            ),
            (
                "{ mock = 'mkdir' }, { call = 'start', asks = 'mkdir -p {dir}' }",
                "pass",
            ),
            (
                "{ mock = 'mkdir' }, { call = 'start', asks = 'mkdir*other' }",
                r#""mkdir -p /ocfkit/dir""#,
            ),
            (
                "{ set = { lifetime = 9 } }, { unset = 'pidfile' }, { run = 'echo =$OCF_RESKEY_lifetime$OCF_RESKEY_pidfile=', output = '=9=' }",
                "pass",
            ),
            ("{ call = 'start', expect = 'failure' }", "a failure | 0"),
            (
                "{ set = { lifetime = 'x' } }, { call = 'start', expect = 6, reason = 'not a number' }",
                "pass",
            ),
            (
                "{ unset = 'pidfile' }, { call = 'start', expect = 6, reason = 'number' }",
                r#""pidfile is required""#,
            ),
            (
                "{ call = 'reload-agent', output = 'reloading', attribute = { load = 3, other = '' } }",
                "pass",
            ),
            (
                "{ call = 'reload-agent', output = 'other' }",
                r#"output with "other" | "reloading""#,
            ),
            (
                "{ call = 'probe', attribute = { load = 3 } }",
                r#""3" as the attribute load | none"#,
            ),
            (
                "{ call = 'idle', expect = 'timeout', within = '100ms' }, { call = 'probe', within = '1min' }",
                "pass",
            ),
            (
                "{ call = 'idle', expect = 'any', within = '100ms' }",
                "an answer within 100ms",
            ),
            (
                "{ call = 'start' }, { run = 'test -s {dir}/pid' }, { run = 'echo a; exit 3', expect = 3, output = 'a' }",
                "pass",
            ),
            (
                "{ run = 'echo oops; false' }",
                r#"exit code 0 | exit code 1, saying "oops""#,
            ),
            (
                "{ fail = 'mkdir' }, { call = 'start', expect = 70 }, { call = 'start' }",
                "pass",
            ),
            (
                "{ set = { lifetim = 1 } }, { call = 'start' }",
                r#"no parameter "lifetim"; did you mean "lifetime""#,
            ),
        ],
    );
}

#[test]
fn a_test_can_use_the_checkers_disturbances_and_rules() {
    play(
        "edit=/migrate/d; unknown() { return 1; }; reload() { misspelt; }",
        "",
        &[
            (
                "{ disturb = 'dir:read-only' }, { call = 'start', expect = 1, reason = 'cannot write' }",
                "pass",
            ),
            (
                "{ disturb = 'dir:read-only-later' }, { call = 'monitor', expect = 0 }, { run = '! touch {dir}/x' }",
                "pass",
            ),
            (
                "{ disturb = 'dir:readonly' }, { call = 'start' }",
                r#"did you mean "dir:read-only""#,
            ),
            (
                "{ rule = 'stop-when-running' }, { rule = 'stopped-means-gone:dir:read-only:stop' }",
                "pass",
            ),
            ("{ rule = 'migration' }", "its rule does not apply"),
            ("{ rule = 'unknown-action' }", "3 (unimplemented)"),
            (
                "{ call = 'start' }, { rule = 'interpreter-errors' }",
                "pass",
            ),
            (
                "{ call = 'reload-agent', expect = 'any' }, { rule = 'interpreter-errors' }",
                "misspelt: not found",
            ),
        ],
    );
}

#[test]
fn the_users_commands_see_the_stand_ins() {
    let commands =
        "setup = 'crm_attribute -N $(crm_node -n) -n site -v north; crm_master -l reboot -v 7'
        crash = 'crm_resource --locate -r test; kill -KILL $(cut -d \" \" -f 1 {dir}/pid)'";
    let steps =
        "{ call = 'validate-all', attribute = { site = 'north' }, score = 7 }, { call = 'start' }, { fault = 'crash' },
        { run = 'crm_attribute -N $(crm_node -n) -n site -G -q', output = 'north' }, { call = 'monitor', expect = 7 }";
    let scratch = project("", &format!("{commands}\n{}", test("a", steps)));
    shell(
        scratch.dir(),
        "$OCFKIT check --only own-test,stopped-means-gone",
    )
    .exits(0);
    confined(&format!(
        "$OCFKIT check --suite {} --test a --no-sandbox",
        scratch.path("ocfkit.toml")
    ))
    .exits(0)
    .says("5 steps");
}

#[test]
fn a_mistake_in_a_test_or_a_mock_names_its_line() {
    let mock = |keys: &str| format!("\n[[agent.mock]]\n{keys}");
    let step = |step: &str| format!("[[agent.test]]\nsteps = [{step}]\nname = 'a'");
    for (rest, message) in [
        (
            step("{ call = 'start', expcet = 1 }"),
            r#"7:28: unknown field `expcet`; did you mean "expect"?"#,
        ),
        (
            step("{ call = 'start', expect = 'ok' }"),
            "7:37: expected an exit code",
        ),
        (
            step("{ call = 'start', run = 'true' }"),
            "7:10: `call` and `run` are steps of their own",
        ),
        (step("{ expect = 1 }"), "7:10: a step needs one of the keys"),
        (
            step("{ call = 'start', exit = 1 }"),
            "7:10: a `call` step takes no `exit`",
        ),
        (
            step("{ fault = 'crash', expect = 1 }"),
            "7:10: a `fault` step takes no `expect`",
        ),
        (
            step("{ fault = 'crsh' }"),
            r#"7:10: there is no fault "crsh"; did you mean "crash"?"#,
        ),
        (
            step("{ call = 'fault:crash' }"),
            r#"7:10: "fault:crash" is no action"#,
        ),
        (
            step("{ rule = 'stop-when-runing' }"),
            r#"did you mean "stop-when-running"?"#,
        ),
        (
            step("{ fail = 'ip' }, { run = 'ip' }"),
            "7:10: this lasts for one step, so a `call` must follow it",
        ),
        (
            step("{ mock = 'a' }, { rule = 'unknown-action' }"),
            "7:10: the `rule` that follows",
        ),
        (
            step("{ fault = 'crash' }"),
            "8:8: a test must end with a step that can fail",
        ),
        (
            test("a", "{ call = 'start' }").repeat(2),
            "10:8: an earlier test has the same name",
        ),
        (
            mock("command = 'a'\nstdot = ''"),
            r#"9:1: unknown field `stdot`; did you mean "stdout"?"#,
        ),
        (
            mock("command = 'a'\nstatus = 200"),
            "7:1: `status` is for the mock of a URL",
        ),
        (mock("command = 'a b'"), "arguments go in `args`"),
        (mock("url = 'ftp://a'"), "is not a URL like"),
        (
            mock("command = 'a'\nexit = 1\nanswers = [{}]"),
            "put `exit` into each of the `answers`",
        ),
        (
            mock("command = 'a'\nexit = 1\nscript = ':'"),
            "takes no `exit`",
        ),
    ] {
        shell(project("", &rest).dir(), "$OCFKIT check")
            .exits(2)
            .says("error: ocfkit.toml:")
            .says(message);
    }
}

#[test]
fn every_report_shows_the_tests() {
    let tests = test("<b>good</b>", "{ call = 'start' }")
        + &test("bad", "{ mock = 'vendor' }, { call = 'start', expect = 5 }");
    let scratch = project("", &tests);
    let formats = ["txt", "json", "xml", "sarif", "md", "html"];
    let reports = formats
        .map(|suffix| format!("--report r.{suffix}"))
        .join(" ");
    shell(scratch.dir(), &format!("$OCFKIT check --quick {reports}"))
        .exits(1)
        .says("repeat ocfkit check --subject web --test bad");
    for suffix in formats {
        let report = scratch.read(&format!("r.{suffix}"));
        for text in ["good", "bad: step 2", "vendor"] {
            assert!(report.contains(text), "{report}");
        }
    }
    assert!(!scratch.read("r.html").contains("<b>"));
    shell(
        scratch.dir(),
        "/usr/bin/python3 -m jsonschema -i r.json $REPO/docs/report.schema.json",
    )
    .exits(0);
    shell(scratch.dir(), "$OCFKIT check --test '*good*'")
        .exits(0)
        .never_says("bad");
    shell(scratch.dir(), "$OCFKIT check --test bsd")
        .exits(2)
        .says("has no test");
}

#[test]
fn a_finding_of_any_kind_becomes_a_test_that_fails_until_it_is_mended() {
    // One rule of each stage, and one whose calls no steps can repeat.
    let rules = [
        ("metadata-schema", "{ rule = "),
        ("stop-when-promoted", r#"{ call = "stop", expect = 0 }"#),
        ("stop-after-crash", r#"{ fault = "crash" }"#),
        ("junk-pid-file", "{ rule = "),
        (
            "pipes-released",
            "{ call = \"start\", expect = \"any\" }, { rule = ",
        ),
        ("stopped-means-gone", "{ rule = "),
    ];
    in_parallel(rules.to_vec(), |(rule, spelling)| {
        let scratch = Scratch::new();
        let broken = test_agent(&format!("broken/{rule}"));
        let found = subject(&[&["check", &broken, "--only", rule], &PIDFILE[..]].concat());
        let id = result(&found, rule)["id"].as_str().unwrap();
        let narrowed = if rule == "pipes-released" {
            "--quick"
        } else {
            ""
        };
        shell(
            scratch.dir(),
            &format!("$OCFKIT check {broken} -o 'pidfile={{dir}}/pid' {narrowed} --save '{id}'"),
        )
        .exits(0)
        .says(spelling);
        shell(scratch.dir(), "$OCFKIT check --only own-test").exits(1);
        let suite = scratch.read("ocfkit.toml");
        scratch.file(
            "ocfkit.toml",
            &suite.replace(&broken, &test_agent("sound/shell")),
        );
        shell(scratch.dir(), "$OCFKIT check --only own-test")
            .exits(0)
            .says("passed own-test");
    });
}

#[test]
fn saving_keeps_the_rest_of_the_suite_and_refuses_what_does_not_fail() {
    let scratch = project(
        "unknown() { return 1; }",
        "[[agent.set]]\nname = 'a'\n\n# The other.\n[[agent.set]]\nname = 'b'",
    );
    let before = format!(
        "\u{feff}{}",
        scratch.read("ocfkit.toml").replace('\n', "\r\n")
    );
    scratch.file("ocfkit.toml", &before);
    let save = |options: &str| shell(scratch.dir(), &format!("$OCFKIT check {options}"));
    save("--save unknown-action")
        .exits(2)
        .says("'web [a]' and 'web [b]'");
    save("--subject 'web [a]' -o lifetime=9 --save unknown-action")
        .exits(2)
        .says("put them into the suite");
    save("--subject 'web [a]' --save stop-when-running")
        .exits(2)
        .says("nothing was saved");
    assert_eq!(scratch.read("ocfkit.toml"), before);
    let agent = scratch.path("variant");
    let checked = subject(&[&["check", &agent, "--only", "unknown-action"], &PIDFILE[..]].concat());
    let id = &result(&checked, "unknown-action")["id"];
    save(&format!("--subject 'web [a]' --save {id}")).exits(0);
    let after = scratch.read("ocfkit.toml");
    let (head, tail) = before.split_at(before.find("# The other").unwrap());
    assert!(after.starts_with(head), "{after}");
    assert!(after.ends_with(tail), "{after}");
    assert!(!after.replace("\r\n", "").contains('\n'), "{after}");
    save("--only own-test --subject 'web [a]'").exits(1);
    save(&format!("--subject 'web [a]' --save {id}"))
        .exits(2)
        .says("already has a test");
}

#[test]
fn an_agent_is_saved_by_its_way_from_the_suite_and_once_for_each_setting() {
    let scratch = Scratch::new();
    scratch.variant("stop() { return 1; }");
    let save = |agent: &str, more: &str, id: &str| {
        let command = format!(
            "$OCFKIT check {agent} -o 'pidfile={{dir}}/pid' {more} --suite tests/a.toml --save {id}"
        );
        shell(scratch.dir(), &format!("mkdir -p tests; {command}")).exits(0)
    };
    save("variant", "", "stop-when-stopped").says(r#"agent = "../variant""#);
    save("./variant", "", "stop-when-running").never_says("[[agent]]");
    save("./variant", "-o lifetime=9", "stop-when-running")
        .says(r#"name = "../variant 2" parameters = { lifetime = "9","#);
    shell(
        scratch.dir(),
        "$OCFKIT check --suite tests/a.toml --only own-test",
    )
    .exits(1)
    .says("0 passed, 3 failed");
}

/// An `ocfkit check --watch` that runs until this is dropped.
pub struct Watcher<'a> {
    process: Child,
    scratch: &'a Scratch,
}

impl<'a> Watcher<'a> {
    pub fn start(scratch: &'a Scratch, args: &[&str]) -> Self {
        let process = Command::new(OCFKIT)
            .args(["check", "--watch"])
            .args(args)
            .current_dir(scratch.dir())
            .stdout(File::create(scratch.path("log")).unwrap())
            .spawn()
            .unwrap();
        Self { process, scratch }
    }

    /// Waits until a round, counted from 1, has ended, and returns what it printed.
    pub fn output_of_round(&self, number: usize) -> String {
        const END_OF_ROUND: &str = "Watching.";
        eventually("the round has ended", || {
            self.scratch.read("log").matches(END_OF_ROUND).count() >= number
        });
        let log = self.scratch.read("log");
        log.split(END_OF_ROUND).nth(number - 1).unwrap().to_owned()
    }
}

impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn watching_reruns_what_failed_and_then_everything() {
    let scratch = project("stop() { return 1; }", "");
    let watcher = Watcher::start(&scratch, &["--only", "stop-when-stopped,unknown-action"]);
    let first = watcher.output_of_round(1);
    scratch.variant("stop() { return 2; }; unknown() { return 0; }");
    let second = watcher.output_of_round(2);
    scratch.variant("unknown() { return 0; }");
    let third = watcher.output_of_round(3);
    assert!(first.contains("must [stop-when-stopped]"), "{first}");
    assert!(second.contains("variant changed"), "{second}");
    assert!(second.contains("stop -> 2"), "{second}");
    assert!(!second.contains("unknown-action"), "{second}");
    assert!(third.contains("now passes"), "{third}");
    assert!(third.contains("[unknown-action]"), "{third}");
}

#[test]
fn a_test_that_cannot_fail_is_not_judged() {
    play(
        "unknown() { [ $action = strat ] || [ $action = dump ] || return 3; }",
        "",
        &[
            (
                "{ rule = 'stop-with-bad-parameters:pidfile:omited' }",
                r#"did you mean "pidfile:omitted""#,
            ),
            (
                "{ rule = 'stop-with-bad-parameters:pidfile:nonsense' }",
                "no failure of this agent can have the id",
            ),
            (
                "{ rule = 'stop-with-bad-parameters:pidfile' }, { rule = 'default-fits-type:lifetime' }",
                "pass",
            ),
            ("{ rule = 'stop-when-stopped:twice' }", "can have the id"),
            (
                "{ rule = 'stopped-means-gone:dir:read-only:stpo' }",
                "can have the id",
            ),
            (
                "{ rule = 'default-fits-type:lifetim' }",
                r#"did you mean "lifetime""#,
            ),
            (
                "{ call = 'start' }, { rule = 'pipes-released:strat' }",
                "can have the id",
            ),
            (
                "{ mock = 'mkdri', exit = 1 }, { call = 'start' }",
                "nothing ever asked this mock",
            ),
            (
                "{ mock = 'mkdir', args = '-x' }, { call = 'start' }",
                "nothing ever asked this mock",
            ),
            ("{ mock = 'vendor' }, { run = 'vendor' }", "pass"),
            (
                "{ call = 'strat' }",
                r#"no action "strat"; did you mean "start""#,
            ),
            (
                "{ call = 'launch', expect = 'any' }, { call = 'probe' }",
                r#"no action "launch""#,
            ),
            ("{ call = 'launch', expect = 3 }, { call = 'dump' }", "pass"),
            ("{ call = 'start', expect = 'any' }", "it cannot fail"),
            (
                "{ run = 'test ! -e {dri}/pid' }",
                "there is no placeholder {dri}",
            ),
            (
                "{ run = 'test ! -e {pidfile}' }",
                "there is no placeholder {pidfile}",
            ),
            (
                "{ set = { pidfile = '{tmp}/pid' } }, { call = 'probe' }",
                "there is no placeholder {tmp}",
            ),
            (
                "{ run = 'test ! -b {disk1}' }",
                "there is no placeholder {disk1}",
            ),
            (
                r#"{ run = 'dir=a; echo ${dir}/b {1}/c | awk "{print}"' }"#,
                "pass",
            ),
        ],
    );
}

#[test]
fn a_test_that_needs_the_sandbox_is_not_judged_without_it() {
    let scratch = project(
        "",
        &test(
            "saved",
            "{ rule = 'stopped-means-gone:dir:read-only:stop' }",
        ),
    );
    confined(&format!(
        "$OCFKIT check --suite {} --test saved --no-sandbox || echo exit $?",
        scratch.path("ocfkit.toml")
    ))
    .says("it is not safe outside")
    .says("exit 2");
}
