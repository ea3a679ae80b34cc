//! Real clusters. scripts/soak plays every shipped scenario; these are a few, and each way of
//! failing.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use crate::support::*;

/// A scenario without steps: two nodes, and a resource that prefers the first.
const WEB: &str = "version = 1\n\
    nodes = 2\n\
    [[resource]]\n\
    id = 'web'\n\
    agent = 'ocf:ocfkit:dummy'\n\
    [[location]]\n\
    rsc = 'web'\n\
    node = 'n1'\n\
    score = 100\n";

fn run_scenario(text: &str, more: &[&str]) -> CommandOutput {
    sdk_agent("dummy");
    let scratch = Scratch::new();
    let file = scratch.file("story.toml", text);
    let mut command = assert_cmd::Command::new(OCFKIT);
    command
        .args(["scenario", &file])
        .args(more)
        .env("TMPDIR", scratch.dir());
    CommandOutput::capture(&mut command)
}

#[test]
fn every_shipped_scenario_can_be_read() {
    sdk_agent("dummy");
    shell(
        repo("scenarios").as_ref(),
        "$OCFKIT scenario --dry-run *.toml postgresql/*.toml",
    )
    .exits(0);
}

#[test]
fn shipped_scenarios_pass_and_report_their_timeline() {
    sdk_agent("dummy");
    let scratch = Scratch::new();
    let files = ["demote-when-stopped-demote", "partition"]
        .map(|name| repo(&format!("scenarios/{name}.toml")));
    ocfkit(&[
        "scenario",
        &files[0],
        &files[1],
        "--report",
        &scratch.path("r.html"),
        "--report",
        &scratch.path("r.xml"),
    ])
    .exits(0)
    .says("db demote -> 7 (not running), forced")
    .says("db score 10");
    let html = scratch.read("r.html");
    assert!(html.contains("<th>n1</th><th>n2</th><th>n3</th>"));
    assert!(scratch.read("r.xml").contains("fenced by"));
}

#[test]
fn each_kind_of_expectation_fails_when_it_should() {
    let resources = "[[resource]]\n\
        id = 'db'\n\
        agent = 'ocf:ocfkit:stateful'\n\
        promotable = {}\n\
        [[location]]\n\
        rsc = 'db-clone'\n\
        node = 'n2'\n\
        score = 100\n\
        role = 'Promoted'\n";
    let wrong = "within = '1s'\n\
        running.web = 'n2'\n\
        promoted.db = '!n2'\n\
        together = ['web', 'db']\n\
        apart = ['web', 'web']\n\
        calls.n1 = ['web stop 0']\n\
        fail-counts.web = { n1 = 1 }\n\
        fenced = 'n1'\n\
        unclean = 1\n\
        online = 1\n\
        gives-up = true";
    let steps = format!("[[step]]\nexpect.promoted.db = 'n2'\n[[step]]\n[step.expect]\n{wrong}");
    let mut ran = run_scenario(&format!("{WEB}{resources}{steps}"), &[])
        .exits(1)
        .says("story.toml:22:1")
        .says("logs are in");
    let complaints = [
        "web is running on n1, not n2",
        "db is promoted on n2, not one of n1",
        "not together",
        "not apart",
        "the calls on n1 were []",
        "the fail count of web is 0",
        "fenced: no node, not n1",
        "unclean: no node, not 1 node",
        "online: n1 and n2, not 1 node",
        "has not given up",
    ];
    for complaint in complaints {
        ran = ran.says(complaint);
    }

    let one_node = WEB.replace("nodes = 2", "nodes = 1");
    let expect = |table: &str| run_scenario(&format!("{one_node}[[step]]\nexpect = {table}"), &[]);
    expect("{ command = 'echo $NODE', output = 'n2', within = '8s' }")
        .exits(1)
        .says("printed \"n1\"");
    expect("{ command = 'mkdir {dir}/once', for = '20s' }")
        .exits(1)
        .says("it held for only");
}

#[test]
fn each_watch_fails_when_it_should() {
    let start = "[[step]]\nexpect.running.web = 'n1'\n";
    let db = "[[resource]]\n\
        id = 'db'\n\
        agent = 'ocf:ocfkit:stateful'\n\
        promotable = {}\n\
        [[step]]\n\
        expect.promoted.db = 1\n";
    let cases = [
        (
            "too-many-promoted",
            format!(
                "{db}[[step]]\n\
                 on = 'unpromoted:db'\n\
                 run = 'echo Promoted >/run/resource-agents/stateful-db.state'"
            ),
            "db is promoted on n1 and n2",
        ),
        (
            "active-twice",
            format!(
                "{start}[[step]]\n\
                 on = 'n2'\n\
                 run = 'touch /run/resource-agents/dummy-web.state; crm_resource --refresh'"
            ),
            "web is active on n1 and n2",
        ),
        (
            "unexpected-fencing",
            format!(
                "{start}[[step]]\n\
                 force = {{ resource = 'web', action = 'stop', code = 1 }}\n\
                 [[step]]\n\
                 standby = 'n1'"
            ),
            "n1 was fenced",
        ),
        (
            "recovery-ends",
            format!(
                "{start}[[step]]\nforce = {{ resource = 'web', action = 'monitor', code = 7 }}"
            ),
            "recovery loops",
        ),
        (
            "recovery-ends",
            format!(
                "{start}[[step]]\n\
                 force = {{ resource = 'web', action = 'start', code = 1 }}\n\
                 [[step]]\n\
                 stop = 'web'"
            ),
            "web has failed on every node",
        ),
    ];
    in_parallel(cases.into(), |(rule, steps, message)| {
        let scenario = format!("{WEB}{steps}\n[[step]]\nexpect.command = 'false'");
        let report = run_scenario(&scenario, &["--format", "json"])
            .exits(1)
            .says(message)
            .json();
        assert_eq!(failed_rules(&report["subjects"][0], ALL_LEVELS), [rule]);
    });
}

#[test]
fn the_faults_of_run_are_those_of_scenarios() {
    sdk_agent("stateful");
    let expect_score = |negation: &str| {
        format!(
            "expect = {{ settled = false, for = '3s', command = '{negation} attrd_updater -Q -N n1 -n master-db | grep -q \"value=.[0-9]\"' }}"
        )
    };
    let story = format!(
        "version = 1\nnodes = 2\n[[resource]]\nid = 'db'\nagent = 'ocf:ocfkit:stateful'\npromotable = {{}}
        [[location]]\nrsc = 'db-clone'\nnode = 'n1'\nscore = 100\nrole = 'Promoted'
        [[step]]\nexpect = {{ promoted.db = 'n1', running.db = 2 }}
        [[step]]\nbreak-tools = 'db'\nexpect.running.db = 2
        [[step]]\nwipe-score = 'db'\n{}
        [[step]]\nmend-tools = 'db'\non = 'n1'\n{}
        [[step]]\ncrash = 'db'\non = 'n2'\nexpect.fail-counts.db = {{ n1 = 0, n2 = 1 }}
        [[step]]\nreboot = 'db'\non = 'n2'\nexpect = {{ fenced = 'n2', running.db = 2 }}",
        expect_score("!"),
        expect_score("")
    );
    run_scenario(&story, &[])
        .exits(0)
        .says("crash db on n2")
        .says("db monitor -> 7");
}

#[test]
fn a_scenario_that_ends_early_is_not_green_whatever_is_selected() {
    run_scenario(
        "version = 1\nnodes = 1\n[[step]]\nrun = 'exit 9'",
        &["--only", "active-twice"],
    )
    .exits(2)
    .says("ended early")
    .says("exited with 9");
}

#[test]
fn mistakes_are_reported_by_line_before_anything_boots() {
    let cases = [
        (
            "kill = 'wbe'",
            "story.toml:11:8: there is no primitive resource \"wbe\"",
        ),
        (
            "power-off = 'n3'",
            "story.toml:11:13: there is no node \"n3\"",
        ),
        ("power-of = 'n1'", "did you mean \"power-off\"?"),
        ("standby = 'n1'\non = 'n2'", "`on` goes with"),
        ("standby = 'client'", "client is not in the cluster"),
        ("partition = [['n1'], ['n1', 'n2']]", "n1 is in two groups"),
        (
            "set = { resource = 'web', parameters.stat = 'x' }",
            "did you mean \"state\"?",
        ),
        ("expect.promoted.web = 1", "web is not promotable"),
        ("expect.running.web = 5", "the cluster has only 2 nodes"),
        ("expect.together = ['web']", "at least two resources"),
        (
            "heal = true\n[[order]]\nfirst = 'web'\nthen = 'web'\nkind = 'strict'",
            "story.toml:15:1: kind is one of",
        ),
        ("kill = 'web'\nheal = true", "a step does one thing"),
        ("expect.calls.n1 = ['start']", "write a call as"),
        (
            "heal = true\n[[order]]\nfirst = 'web'\nthen = 'db'",
            "story.toml:14:1: there is no resource db",
        ),
    ];
    for (step, message) in cases {
        run_scenario(&format!("{WEB}[[step]]\n{step}"), &[])
            .exits(2)
            .says(message);
    }
    run_scenario("version = 1\nnodes = 10", &[])
        .exits(2)
        .says("1 to 9 nodes");
    let misspelt = WEB.replace("[[location]]", "parameters.stat = 'x'\n[[location]]");
    run_scenario(&format!("{misspelt}[[step]]\nheal = true"), &["--dry-run"])
        .exits(0)
        .says("did you mean \"state\"?");
    confined(&format!(
        "rm /usr/sbin/corosync; $OCFKIT check --cluster {}",
        sdk_agent("dummy")
    ))
    .says("apt install corosync");
}

#[test]
fn an_existing_cib_runs_without_root_and_gives_a_shell() {
    let scratch = Scratch::new();
    let cib = "<cib><configuration><crm_config/><nodes><node id='7' uname='alpha'/></nodes><resources><primitive id='web' class='ocf' provider='acme' type='thing'/>\
        <primitive id='ipmi' class='stonith' type='fence_ipmilan'/></resources><constraints/></configuration></cib>";
    scratch.file("cib.xml", cib);
    scratch.file(
        "story.toml",
        "version = 1\n\
         cib = 'cib.xml'\n\
         agents.'ocf:acme:thing' = 'dummy'\n\
         [[step]]\n\
         expect.running.web = 'alpha'",
    );
    let script = format!(
        "install $OCFKIT {} .; echo 'crm_resource --locate --resource web' | setpriv --reuid 65534 --regid 65534 --clear-groups ./ocfkit scenario story.toml --shell alpha",
        sdk_agent("dummy")
    );
    shell(scratch.dir(), &script)
        .exits(0)
        .says("resource web is running on: alpha");
}

/// It would otherwise come back with the newer CIB, which Pacemaker prefers.
#[test]
fn a_node_that_is_cut_off_finds_no_property_to_add() {
    let scratch = Scratch::new();
    let story = "version = 1
        nodes = 1
        [[step]]
        expect.running.power = 1
        [[step]]
        run = '''for name in cluster-name cluster-infrastructure dc-version have-watchdog
            do crm_attribute --query --name $name || exit; done'''";
    ocfkit(&["scenario", &scratch.file("story.toml", story)]).exits(0);
}

#[test]
fn nothing_of_a_cluster_survives_sigkill() {
    let scratch = Scratch::new();
    let story = scratch.file(
        "story.toml",
        "version = 1\nnodes = 1\n[[step]]\nrun = 'sleep 70005'",
    );
    let mut run = Command::new(OCFKIT)
        .args(["scenario", &story])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the step runs", || is_running("sleep 70005"));
    run.kill().unwrap();
    run.wait().unwrap();
    eventually("the node is gone", || !is_running("sleep 70005"));
}

#[test]
fn check_tells_the_standard_stories() {
    let stateful = subject(&[
        "check",
        "--cluster",
        "ocf:pacemaker:Stateful",
        "-o",
        "state={dir}/state",
    ]);
    assert_eq!(stateful["verdict"], "conformant");
    let message = &result(&stateful, "cluster-found-stopped")["message"];
    let calls = "test monitor 7, test demote 7, test stop 0";
    assert!(message.as_str().unwrap().contains(calls), "{stateful}");
    ocfkit(&[
        "check",
        "--cluster",
        &sdk_agent("daemon"),
        "-o",
        "binfile=sleep",
        "-o",
        "cmdline_options=600",
    ])
    .exits(0);
    let blind = Scratch::new();
    let agent = blind.variant("monitor() { running() { [ -s \"$pidfile\" ]; }; sound_monitor; }");
    let args = ["check", "--cluster", &agent, "--max-wait", "15s"];
    let subject = subject(&[&args, &PIDFILE[..]].concat());
    assert_eq!(
        failed_rules(&subject, ALL_LEVELS),
        ["cluster-crash"],
        "{subject}"
    );
}

/// From the agent's `ENV` lines: a checksum of the environment, for each kind of call.
fn environments(text: &str) -> BTreeMap<&str, &str> {
    text.lines()
        .filter_map(|line| line.split_once("ENV ")?.1.split_once(" = "))
        .map(|(kind, checksum)| (kind, checksum.trim()))
        .collect()
}

#[test]
fn check_gives_what_a_live_cluster_gives() {
    // The agent appends each environment to one file.
    let scratch = Scratch::new();
    let agent = scratch.variant(
        r#"say() { echo "$*" | tee -a /ocfkit/dir/seen 2>/dev/null; }
        kind="$action ${OCF_RESKEY_CRM_meta_role:-} ${OCF_RESKEY_CRM_meta_notify_type:-} ${OCF_RESKEY_CRM_meta_notify_operation:-}"
        [ $action = meta-data ] || say "ENV $kind $(umask) $PWD = $(env | sed 's/_notify_all_uname=.*//; s/_notify_available_uname=.*//; s/\(logfile\|LOGFILE\|interval\|timeout\|^PATH\)=.*/\1/' | sort | tr '\n' ' ' | cksum) $(env | wc -l)""#,
    );
    let simulated = ocfkit(&[
        "run",
        &agent,
        "-o",
        "pidfile=/run/pid",
        "probe",
        "start",
        "monitor",
        "promote",
        "monitor",
        "demote",
        "stop",
    ])
    .exits(0)
    .out;

    let step =
        |action: &str, expect: &str| format!("[[step]]\n{action}\nexpect = {{ {expect} }}\n");
    let set_role = |role: &str| {
        format!(
            "run = 'crm_resource --resource test-clone --meta --set-parameter target-role --parameter-value {role}'"
        )
    };
    let story = [
        format!(
            "version = 1\n\
             nodes = 2\n\
             [[resource]]\n\
             id = 'test'\n\
             agent = '{agent}'\n\
             parameters.pidfile = '/run/pid'\n\
             promotable.target-role = 'Unpromoted'\n\
             [[location]]\n\
             rsc = 'test-clone'\n\
             node = 'n2'\n\
             score = '-INFINITY'\n"
        ),
        step("", "running.test = 'n1'"),
        step(&set_role("Started"), "promoted.test = 'n1'"),
        step(&set_role("Unpromoted"), "promoted.test = 0"),
        step(
            &set_role("Stopped"),
            "running.test = 0, command = 'grep ^ENV {dir}/seen | sort -u'",
        ),
    ];
    let report = run_scenario(&story.concat(), &["--format", "json"])
        .exits(0)
        .json();
    let real: String = report["subjects"][0]["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| format!("{}\n", result["message"].as_str().unwrap()))
        .collect();
    assert_eq!(environments(&simulated).len(), 13);
    assert_eq!(environments(&simulated), environments(&real));
}

#[test]
fn a_failed_scenario_keeps_the_logs_of_services_without_secrets_and_a_waiver_covers_no_later_step()
{
    let steps =
        "[[step]]\nrun = 'echo last words of $NODE to Numbat7 >{dir}/server.log'\non = 'all'
        [[step]]\npower-off = 'n2'
        [[step]]\nexpect = { command = 'false', on = 'n1', within = '1s' }
        [[step]]\nexpect = { command = 'true', on = 'n1' }";
    sdk_agent("dummy");
    let scratch = Scratch::new();
    scratch.file(
        "story.toml",
        &format!("env.password = 'Numbat7'\n{WEB}{steps}"),
    );
    scratch.file(
        "ocfkit.toml",
        "version = 1\n[[waiver]]\nid = '*:step-3'\nreason = 'known'",
    );
    shell(scratch.dir(), "TMPDIR=$PWD $OCFKIT scenario story.toml")
        .exits(2)
        .says("an earlier step failed, and the waiver");
    shell(
        scratch.dir(),
        "cat ocfkit-logs-*/n?/*server.log; find ocfkit-logs-* -type f -perm /077 -printf 'open %p'",
    )
    .says("last words of n1 to ******** last words of n2 to ********")
    .never_says("open");
}
