//! Bundles, formats of output and traces.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ocf_sdk::testing::Answer;
use ocf_sdk::{Result, Scope, Score};

use crate::support::{lamp, set_states};

#[test]
fn the_attributes_of_a_container_are_kept_with_its_host() -> Result {
    let in_bundle = lamp()
        .meta("on_node", "box-0")
        .meta("physical_host", "n1")
        .meta("container_attribute_target", "host")
        .meta("notify_all_uname", "n1 n2 box-0 box-1 box-2")
        .meta("notify_all_hosts", "n1 n2 n1 n2 NA");
    set_states(&in_bundle, &["on"]);
    in_bundle.run("start")?;

    // A monitor has no notify lists.
    let monitor = in_bundle.meta("notify_all_hosts", "");
    let cx = monitor.context();
    assert_eq!(
        ["box-0", "box-1", "box-2"].map(|node| cx.host_of(node)),
        ["n1", "n2", "box-2"]
    );
    cx.set_score("box-1", Score::Preference(7))?;
    cx.set_attribute(Scope::Permanent("box-0"), "rack", "left")?;
    cx.set_attribute(Scope::Private("box-0"), "note", "mine")?;

    let on_host = monitor.meta("container_attribute_target", "");
    let read = |scope, name| on_host.context().attribute(scope, name).unwrap();
    assert_eq!(
        read(Scope::Transient("n2"), "master-test").as_deref(),
        Some("7")
    );
    assert_eq!(
        read(Scope::Permanent("n1"), "rack").as_deref(),
        Some("left")
    );
    assert_eq!(read(Scope::Permanent("box-0"), "rack"), None);
    assert_eq!(
        read(Scope::Private("box-0"), "note").as_deref(),
        Some("mine")
    );
    set_states(&on_host, &["off"]);
    Ok(())
}

#[test]
fn output_has_the_format_that_is_asked_for_and_metadata_is_always_xml() -> Result {
    let escaped = "&lt;red &amp; &quot;blue&quot;&gt; ";
    for (format, expected) in [
        ("text", "colour: <red & \"blue\"> \n".into()),
        ("none", "colour: <red & \"blue\"> \n".into()),
        (
            "XML",
            format!("<agent-output>\n  <fact name=\"colour\">{escaped}</fact>\n</agent-output>\n"),
        ),
        (
            "html",
            format!("<dl>\n  <dt>colour</dt><dd>{escaped}</dd>\n</dl>\n"),
        ),
    ] {
        let lamp = lamp().variable("OCF_OUTPUT_FORMAT", format);
        assert_eq!(lamp.output("describe")?, expected);
        assert!(lamp.metadata().starts_with("<?xml"));
    }
    Ok(())
}

#[test]
fn a_trace_has_each_command_and_no_secret() -> Result {
    let lamp = lamp()
        .parameter("token", "hunter2")
        .parameter("trace_dir", "{dir}/traces");
    set_states(&lamp, &["off"]);
    lamp.probe()?;
    assert!(!lamp.dir().join("traces").exists());

    let lamp = lamp.parameter("trace_ra", 1);
    lamp.fake("switch on", Answer::failure(3, "hunter2 is wrong\n\x1b[2J"));
    lamp.run("start").unwrap_err();
    let file = fs::read_dir(lamp.dir().join("traces/lamp"))?
        .next()
        .unwrap()?;
    assert!(
        file.file_name()
            .to_string_lossy()
            .starts_with("test.start.2")
    );
    assert_eq!(file.metadata()?.permissions().mode() & 0o777, 0o600);
    let trace = fs::read_to_string(file.path())?;
    for entry in [
        "OCF_RESKEY_token=********",
        "observed stopped",
        "running switch on /",
        "switch ended with exit status: 3",
        "stderr: ******** is wrong\n",
        "exit 1",
    ] {
        assert!(trace.contains(entry), "no {entry:?} in:\n{trace}");
    }
    assert!(
        !trace.contains("hunter2") && !trace.contains('\x1b'),
        "{trace}"
    );
    Ok(())
}
