//! An author's own test: this program has no `main` of ocfkit's, and runs no ocfkit binary.

use ocfkit::{Check, Failure, Level, Verdict};

fn agent(path: &str) -> Check {
    Check::new(format!(
        "{}/tests/agents/{path}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .parameter("pidfile", "{dir}/pid")
}

#[test]
fn a_sound_agent_passes() {
    // These rules need the stand-ins and the bystander.
    let report = agent("sound/shell")
        .only("score-*")
        .only("recycled-pid")
        .run()
        .unwrap();
    assert!(report.passes(Level::Advice), "{report}");
    assert!(report.to_string().contains("should  4 passed"), "{report}");
}

#[test]
fn a_failure_can_be_read() {
    let report = agent("broken/stop-with-bad-parameters")
        .only("stop-w*")
        .skip("stop-when-frozen")
        .run()
        .unwrap();
    assert_eq!(report.verdict(), Verdict::Nonconformant);
    assert!(!report.passes(Level::Must));
    let failures: Vec<_> = report
        .failures()
        .map(|failure| (failure.id(), failure.rule(), failure.level()))
        .collect();
    let ids = [
        "stop-with-bad-parameters:pidfile:omitted",
        "stop-with-bad-parameters:lifetime:nonsense",
    ];
    assert_eq!(
        failures,
        ids.map(|id| (id, "stop-with-bad-parameters", Level::Must))
    );
    assert!(
        report
            .failures()
            .all(|failure| report.to_json().contains(failure.message()))
    );
}

#[test]
fn what_was_not_judged_does_not_pass_and_a_mistake_is_an_error() {
    let report = agent("sound/shell").quick().setup("exit 3").run().unwrap();
    assert_eq!(report.verdict(), Verdict::Incomplete);
    assert!(!report.passes(Level::Must));
    assert!(
        agent("sound/shell")
            .parameter("pidfiel", 1)
            .run()
            .unwrap_err()
            .to_string()
            .contains("did you mean")
    );
}

#[test]
fn a_setting_is_given_by_the_name_of_its_flag() {
    let report = agent("broken/stop-when-stopped")
        .option("env", "COLOUR=red")
        .option("timeout", "start=90s")
        .switch("no-lines")
        .only("stop-when-stopped")
        .run()
        .unwrap();
    let json = report.to_json();
    assert!(
        json.contains("--env COLOUR=red --timeout start=90s --no-lines"),
        "{json}"
    );
}

#[test]
fn a_mistake_in_a_setting_is_an_error() {
    let check = || agent("sound/shell");
    let cases = [
        (check().option("servs", "true"), "did you mean \"serves\"?"),
        (check().option("disk", 64), "--disk: \"64\" is not a size"),
        (check().option("plain", true), "--plain: it takes no value"),
        (check().switch("crash"), "--crash needs a value"),
        (check().option("write", "true"), "--write needs --read"),
    ];
    for (check, message) in cases {
        let error = check.run().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn metadata_is_linted() {
    let report = ocfkit::lint(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/agents/broken/default-fits-type"
    ))
    .unwrap();
    let ids: Vec<&str> = report.failures().map(Failure::id).collect();
    assert_eq!(ids, ["default-fits-type:lifetime"]);
    assert_eq!(report.verdict(), Verdict::Warnings);
}
