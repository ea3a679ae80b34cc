//! Which shards `merge` takes for those of one run.

use serde_json::Value;

use crate::support::*;

const SUITE: &str = "version = 1
lint = 'metadata.xml'

[[agent]]
agent = 'variant'
parameters = { pidfile = '{dir}/pid', password = 'hunter2' }
setup = 'true -phunter2'
";

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.variant("");
    scratch.file("metadata.xml", &crate::lint::sound_metadata());
    scratch.file("ocfkit.toml", SUITE);
    scratch
}

/// Checks one of two shards, and returns the path of its report.
fn run_shard(scratch: &Scratch, number: usize, options: &str) -> String {
    let command = format!(
        "$OCFKIT check --only metadata-schema --shard {number}/2 --report {number}.json {options}"
    );
    shell(scratch.dir(), &command).exits(0);
    scratch.path(&format!("{number}.json"))
}

#[test]
fn shards_of_different_runs_are_refused() {
    let ours = project();
    let first = run_shard(&ours, 1, "");
    let merge_with =
        |other: &Scratch, options: &str| ocfkit(&["merge", &first, &run_shard(other, 2, options)]);
    for options in [
        "--quick",
        "--only metadata-version",
        "--pacemaker 3.0",
        "-o lifetime=60",
    ] {
        merge_with(&ours, options)
            .exits(2)
            .says("2.json was made with other options than");
    }
    let other = project();
    other.file(
        "ocfkit.toml",
        &SUITE.replace("agent = 'variant'", "agent = 'variant'\nname = 'web'"),
    );
    merge_with(&other, "").exits(2).says("other subjects");
    other.file("ocfkit.toml", &SUITE.replace("{dir}/pid", "/run/pid"));
    merge_with(&other, "").exits(2).says("another suite");
    other.file("ocfkit.toml", SUITE);
    other.variant("stop() { exit 1; }");
    merge_with(&other, "")
        .exits(2)
        .says("other versions of the agents");
    ocfkit(&["merge", &first])
        .exits(2)
        .says("no report is given for shard 2/2");
}

#[test]
fn shards_of_the_same_inputs_merge_wherever_they_were_made() {
    let here = project();
    let there = project();
    let elsewhere = Scratch::new();
    let first = run_shard(&here, 1, "--jobs 1");
    let second = run_shard(
        &elsewhere,
        2,
        &format!("--suite {} --deny should", there.path("ocfkit.toml")),
    );
    ocfkit(&["merge", &first, &second])
        .exits(0)
        .says("2 checked");

    // A stored report may have no fingerprint.
    let mut report: Value = serde_json::from_str(&here.read("1.json")).unwrap();
    report
        .as_object_mut()
        .unwrap()
        .remove("fingerprint")
        .unwrap();
    let old = here.file("old.json", &report.to_string());
    ocfkit(&["merge", &old, &second]).exits(0).says("2 checked");
}

#[test]
fn a_fingerprint_is_the_same_for_every_secret() {
    let fingerprint = |password: &str, token: &str| {
        let scratch = project();
        scratch.file("ocfkit.toml", &SUITE.replace("hunter2", password));
        run_shard(
            &scratch,
            1,
            &format!("--env API_TOKEN={token} --crash 'true {password}'"),
        );
        let mut report: Value = serde_json::from_str(&scratch.read("1.json")).unwrap();
        report["fingerprint"].take()
    };
    let first = fingerprint("hunter2", "first-token");
    assert!(first.is_object());
    assert_eq!(first, fingerprint("xq7", "second-token"));
}
