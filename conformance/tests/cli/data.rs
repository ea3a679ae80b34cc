//! `--write` and `--read`. scripts/seed-replication gives each rule of a cluster a mistake to find.

use crate::support::*;

/// Checks one subject of examples/replicated.toml.
fn check_replicated(subject: &str, more: &[&str]) -> CommandOutput {
    sdk_agent("redis");
    let suite = repo("examples/replicated.toml");
    let args = [
        "check",
        "--suite",
        &suite,
        "--subject",
        subject,
        "--deny",
        "should",
    ];
    ocfkit(&[&args, more].concat())
}

fn check_with_commands(write: &str, read: &str) -> CommandOutput {
    let commands = [
        "--only",
        "data-*,unpromoted-takes-no-write",
        "--write",
        write,
        "--read",
        read,
    ];
    ocfkit(
        &[
            &["check", &test_agent("sound/shell")],
            &PIDFILE[..],
            &commands,
        ]
        .concat(),
    )
}

#[test]
fn commands_that_do_not_work_leave_the_rules_unjudged() {
    let [_, write, _, read] = DATA;
    check_with_commands(
        write,
        &format!("echo heading; {read} | sed 's/.*/ \"&\"\\r/'"),
    )
    .exits(0)
    .says("3 passed");
    check_with_commands("echo no room >&2; false", read)
        .exits(2)
        .says("no room");
    check_with_commands("no-such-client", read)
        .exits(2)
        .says("exited with 127");
    check_with_commands(write, "echo 7")
        .exits(2)
        .says("does not print the value");
    check_with_commands(
        "[ ! -e {dir}/pid.promoted ] || echo $VALUE >>{dir}/pid.data",
        &format!("{read} || true"),
    )
    .exits(2)
    .says("succeeds and stores nothing");
    check_with_commands("(", read)
        .exits(2)
        .says("the --write command");
    ocfkit(&["check", "--demo", "--write", write])
        .exits(2)
        .says("--write needs --read");
    ocfkit(&["check", "--demo", "--no-loss"])
        .exits(2)
        .says("needs --write and --read");
}

#[test]
fn the_redis_agent_conforms() {
    let mut options = vec!["--timeout", "10s"];
    options.extend(quick_unless_soaking());
    check_replicated("redis", &options).exits(0);
}

/// The primary that is cut off has a commit that nobody confirmed, and so must be repaired.
#[test]
fn the_mariadb_example_loses_nothing_in_a_partition() {
    let others = "cluster-crash,cluster-move,cluster-switchover,cluster-found-stopped,cluster-node-loss,\
                  cluster-lagging-replica,cluster-wrong-order";
    check_replicated("mariadb", &["--cluster", "--skip", others])
        .exits(0)
        .says("cluster-partition");
}

#[test]
fn the_redis_agent_loses_only_what_no_replica_had() {
    let scratch = Scratch::new();
    let reports = ["r.json", "r.html"].map(|name| format!("--report={}", scratch.path(name)));
    // The partition and the lag lose the node too.
    let options = [
        "--cluster",
        "--no-loss",
        "--skip",
        "cluster-node-loss,cluster-partition",
        &reports[0],
        &reports[1],
    ];
    check_replicated("redis", &options)
        .exits(1)
        .says("that no running copy held");
    let report: serde_json::Value = serde_json::from_str(&scratch.read("r.json")).unwrap();
    let subject = &report["subjects"][0];
    assert_eq!(
        failed_rules(subject, ALL_LEVELS),
        ["no-write-lost"],
        "{subject}"
    );
    assert_eq!(result(subject, "cluster-wrong-order")["outcome"], "pass");
    let history = |key: &str| subject["history"][key].as_array().unwrap().iter();
    let counted: u64 = history("stories")
        .map(|story| story["lost"].as_u64().unwrap())
        .sum();
    let drawn: u64 = history("writes")
        .filter(|burst| burst["fate"] == "lost")
        .map(|burst| burst["count"].as_u64().unwrap())
        .sum();
    assert!(counted > 0 && counted == drawn, "{counted} and {drawn}");
    assert!(scratch.read("r.html").contains("<rect class=\"lost\""));
    shell(
        scratch.dir(),
        "/usr/bin/python3 -m jsonschema -i r.json $REPO/docs/report.schema.json",
    )
    .exits(0);
}

#[test]
fn debians_redis_agent_overwrites_its_replicas_after_a_crash() {
    let others = "cluster-move,cluster-switchover,cluster-found-stopped,cluster-node-loss,cluster-partition,\
                  cluster-lagging-replica,cluster-wrong-order";
    check_replicated("debian-redis", &["--cluster", "--skip", others])
        .exits(1)
        .says("stale-never-overwrites:cluster-crash")
        .says("must [one-writer]");
}
