use crate::support::*;

fn check(suite: &str) -> CommandOutput {
    let scratch = Scratch::new();
    scratch.file(
        "ocfkit.toml",
        &suite.replace("BROKEN", &test_agent("broken/stop-when-stopped")),
    );
    shell(
        scratch.dir(),
        "$OCFKIT check --only 'stop-when-*ed,unknown-action'",
    )
}

const SUITE: &str =
    "version = 1\n[[agent]]\nname = 'a'\nagent = 'BROKEN'\nparameters.pidfile = '{dir}/pid'\n";

#[test]
fn each_set_is_a_subject() {
    let sets = "[[agent.set]]\nname = 'short'\nparameters.lifetime = 60\n[[agent.set]]\nname = 'bad'\nparameters.lifetime = 'x'\n[[agent]]\nagent = 'absent'";
    check(&format!("{SUITE}{sets}"))
        .exits(1)
        .says("a [short]: nonconformant")
        .says("lifetime is not a number")
        .says("there is no file absent")
        .says("3 checked");
}

#[test]
fn a_waiver_covers_a_failure_and_is_reported_when_stale() {
    let waiver =
        |rule: &str| format!("[[agent.waiver]]\nrule = '{rule}'\nreason = 'fixed upstream'\n");
    check(&format!("{SUITE}{}", waiver("stop-when-stopped")))
        .exits(0)
        .says("waived stop-when-stopped")
        .never_says("stale-waiver");
    check(&format!("{SUITE}{}", waiver("unknown-action")))
        .exits(1)
        .says("the waiver of unknown-action no longer applies");
}

#[test]
fn a_waiver_for_no_subject_is_reported() {
    check(&format!(
        "{SUITE}[[waiver]]\nrule = 'stop-when-stopped'\nsubject = 'b*'\nreason = 'renamed'"
    ))
    .exits(1)
    .says("[stale-waiver]")
    .says("is for \"b*\", which matches no subject");
}

#[test]
fn mistakes_are_reported_by_line() {
    let cases = [
        (
            "setpu = 'true'",
            "ocfkit.toml:6:1: unknown field `setpu`; did you mean \"setup\"?",
        ),
        (
            "timeout = 'soon'",
            "ocfkit.toml:6:11: \"soon\" is not a duration",
        ),
        (
            "waiver = [{ rule = 'unknown-action' }]",
            "missing field `reason`",
        ),
        (
            "waiver = [{ rule = 'unknown-action', reason = ' ' }]",
            "a waiver needs a reason",
        ),
        (
            "waiver = [{ reason = 'x' }]",
            "a waiver needs either a `rule` or an `id`",
        ),
        (
            "waiver = [{ id = 'unknown-actoin:x', reason = 'x' }]",
            "ocfkit.toml:6:18: there is no rule",
        ),
        (
            "skip = ['unknown-actoin']",
            "ocfkit.toml:6:9: there is no rule",
        ),
    ];
    for (line, message) in cases {
        check(&format!("{SUITE}{line}")).exits(2).says(message);
    }
    check(&SUITE.replace("= 1", "= 2"))
        .exits(2)
        .says("this ocfkit reads version 1, not 2");
    check(&format!("\u{feff}{}", SUITE.replace('\n', "\r\n\r\n")))
        .exits(1)
        .says("stop-when-stopped");
}

#[test]
fn the_shipped_suite_has_waivers_that_apply() {
    ocfkit(&["lint", "--suite", &repo("examples/debian.toml")])
        .exits(0)
        .says("waived")
        .never_says("stale-waiver");
}
