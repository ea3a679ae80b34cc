//! Files that the first release read or wrote, in tests/released.
//! The SDK and the agents test their own.

use crate::support::*;

/// Runs a script in the directory of those files.
fn in_version_1(script: &str) -> CommandOutput {
    shell(repo("conformance/tests/released/v1").as_ref(), script)
}

const RULES: &str = "stop-when-stopped,stop-with-bad-parameters,stop-when-frozen,metadata-s*,metadata-comp*,*-actions,\
    action-*,parameter-decl*,default-*,required-*,monitor-interv*,monitor-has*,role-*,reload-decl*,descriptions";

#[test]
fn its_suite_and_its_baseline_still_accept_the_same_failures() {
    let check = |more: &str| {
        in_version_1(&format!(
            "$OCFKIT check --only '{RULES}' --deny advice {more}"
        ))
    };
    check("")
        .exits(1)
        .says("validating [short]: nonconformant")
        .says("waived: conformant")
        .says("(It never demotes)");
    // One of its 16 entries stands for two variations.
    check("--baseline baseline.json")
        .exits(0)
        .says("0 new failures, 17 in the baseline")
        .never_says("fixed");
}

#[test]
fn its_baseline_accepts_nothing_else() {
    let scratch = Scratch::new();
    let script = format!(
        "sed 's/name=\"start\"/name=\"begin\"/' flawed.xml >{0}/flawed.xml; cd {0}
        $OCFKIT lint flawed.xml --only mandatory-actions --deny should --baseline $OLDPWD/baseline.json",
        scratch.path("")
    );
    in_version_1(&script)
        .exits(1)
        .says("the action start is not advertised")
        .says("known mandatory-actions: the action stop");
}

#[test]
fn its_scenarios_are_read() {
    in_version_1("$OCFKIT scenario --dry-run scenario.toml").exits(0);
}

#[test]
fn its_reports_fit_the_published_schema() {
    in_version_1("/usr/bin/python3 -m jsonschema -i baseline.json $REPO/docs/report.schema.json")
        .exits(0);
}

#[test]
fn what_its_ocft_remembered_is_used() {
    let scratch = Scratch::new();
    let home = scratch.path("");
    in_version_1(&format!(
        "mkdir {home}ocfkit; cp -R ocft-1 {home}ocfkit; MENDED=1 XDG_STATE_HOME={home} $OCFKIT ocft test -i"
    ))
    .exits(0)
    .says("failed last time - OK.")
    .never_says("passes");
}
