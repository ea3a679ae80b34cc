//! An author's own test: this program has no `main` of ocfkit's, and runs no ocfkit binary.

use ocfkit::{Check, Level, Verdict};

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
    assert_eq!(
        (report.verdict(), report.passes(Level::Must)),
        (Verdict::Nonconformant, false)
    );
    let failures: Vec<_> = report
        .failures()
        .map(|it| (it.id(), it.rule(), it.level()))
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
            .all(|it| report.to_json().contains(it.message()))
    );
}

#[test]
fn what_was_not_judged_does_not_pass_and_a_mistake_is_an_error() {
    let report = agent("sound/shell").quick().setup("exit 3").run().unwrap();
    assert_eq!(
        (report.verdict(), report.passes(Level::Must)),
        (Verdict::Incomplete, false)
    );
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
fn metadata_is_linted() {
    let report = ocfkit::lint(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/agents/broken/default-fits-type"
    ))
    .unwrap();
    assert_eq!(
        Vec::from_iter(report.failures().map(|it| it.id())),
        ["default-fits-type:lifetime"]
    );
    assert_eq!(report.verdict(), Verdict::Warnings);
}
