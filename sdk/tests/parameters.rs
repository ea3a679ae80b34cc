use std::time::Duration;

use ocf_sdk::testing::Harness;
use ocf_sdk::*;

#[derive(Choice, Debug)]
enum Mode {
    ReadOnly,
    #[ocf(name = "rw")]
    ReadWrite,
}

/// Short & <sweet>.
///
/// The long text.
#[derive(Parameters, Debug)]
#[allow(dead_code)]
struct Typed {
    /// A port.
    #[ocf(default = 80, range = 1..1024, unique = "listen", formerly = "tcp_port")]
    port: u16,
    /// A switch.
    #[ocf(reloadable)]
    verbose: bool,
    /// A time.
    wait: Option<Duration>,
    /// A choice.
    #[ocf(default = "read-only")]
    mode: Mode,
    /// A label.
    #[ocf(default = "of-{instance}", name = "the-label", deprecated)]
    label: String,
    /// A key.
    key: Secret,
}

impl Agent for Typed {
    fn observe(&self, _: &Context) -> Result<State> {
        Ok(State::Failed(format!("{self:?}")))
    }
    fn start(&self, _: &Context) -> Result {
        Ok(())
    }
    fn stop(&self, _: &Context) -> Result {
        Ok(())
    }
}

fn harness() -> Harness<Typed> {
    Harness::new(Definition::new("typed").reload_agent(|_, _| Ok(()))).parameter("key", "hunter2")
}

#[test]
fn values_are_read_by_type() {
    let cases = [
        (
            "port",
            "",
            r#"port: 80, verbose: false, wait: None, mode: ReadOnly, label: "of-test", key: ********"#,
        ),
        ("tcp_port", " 443 ", "port: 443"),
        ("verbose", "YES", "verbose: true"),
        ("wait", "2min", "Some(120s)"),
        ("wait", "PT1M5S", "Some(65s)"),
        ("mode", "RW", "ReadWrite"),
        (
            "port",
            "1024",
            r#"port must be a whole number from 1 to 1023, not "1024""#,
        ),
        ("verbose", "maybe", "verbose must be true or false"),
        ("wait", "1d", "wait must be a duration"),
        ("mode", "x", "one of read-only, rw"),
        ("key", "", "the parameter key is required"),
        ("key", "hunter\u{fffd}", "key must be UTF-8 text"),
    ];
    for (name, value, expected) in cases {
        let seen = match harness().parameter(name, value).monitor() {
            Ok(State::Failed(fields)) => fields,
            other => other.unwrap_err().to_string(),
        };
        assert!(
            seen.contains(expected) && !seen.contains("hunter"),
            "{name}={value}: {seen}"
        );
    }
}

#[test]
fn metadata_describes_the_struct() {
    let xml: String = harness().metadata().lines().map(str::trim).collect();
    let expected = [
        r#"<shortdesc lang="en">Short &amp; &lt;sweet&gt;</shortdesc>"#,
        r#"<parameter name="port" unique-group="listen">"#,
        r#"<deprecated><replaced-with name="port"/></deprecated>"#,
        r#"<parameter name="verbose" reloadable="1">"#,
        r#"<content type="select" default="read-only">"#,
        r#"<parameter name="key" required="1">"#,
        "The default is of-{instance}",
    ];
    for part in expected {
        assert!(xml.contains(part), "{xml} lacks {part}");
    }
}

#[test]
fn a_misspelt_parameter_is_logged() {
    let harness = harness().parameter("prot", 1);
    harness.run("validate-all").unwrap();
    assert!(harness.log().contains("prot is no parameter"));
}

#[test]
fn macro_errors_point_at_the_mistake() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[test]
fn an_acronym_in_a_choice_is_one_word() {
    #[derive(Choice)]
    enum Transport {
        TLSOnly,
        PlainTCP,
        Ipv4Only,
    }
    for word in ["tls-only", "plain-tcp", "ipv4-only"] {
        assert!(<Transport as Value>::parse(word).is_ok(), "{word}");
    }
}
