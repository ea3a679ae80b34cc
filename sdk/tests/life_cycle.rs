//! The SDK's guarantees, through an agent whose faults are chosen by a parameter.

mod faulty_agent;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use faulty_agent::{FaultyAgent, harness, subject, write_role};
use ocf_sdk::testing::Harness;
use ocf_sdk::*;

#[test]
fn an_effect_that_does_not_show_is_a_failure() {
    assert_eq!(
        subject("start-idles").run("start").unwrap_err().to_string(),
        "start did not take effect: the resource is not running"
    );
    for action in ["stop", "promote"] {
        let subject = subject(&format!("{action}-idles"));
        subject.run("start").unwrap();
        assert!(subject.run(action).is_err());
    }
}

#[test]
fn a_panic_is_a_failure_with_a_reason() {
    assert_eq!(
        subject("start-panics")
            .run("start")
            .unwrap_err()
            .to_string(),
        "the agent panicked: boom"
    );
}

#[test]
fn stop_gets_past_a_failed_demote_and_a_hung_observer() {
    for (role, faults) in [
        ("promoted", "demote-fails"),
        ("promoted", "demote-panics"),
        ("promoted", "demote-idles"),
        ("hung", ""),
        ("broken", ""),
    ] {
        let subject = subject(faults).timeout(Duration::from_secs(3));
        write_role(&subject, role);
        subject.run("stop").unwrap();
        assert_eq!(subject.probe().unwrap(), State::Stopped);
    }
}

#[test]
fn a_node_without_the_software_is_stopped_unless_something_was_started() {
    let bare = subject("blind bare-host");
    assert_eq!(bare.probe().unwrap(), State::Stopped);
    assert_eq!(bare.run("start").unwrap_err().reach(), Reach::Host);
    bare.run("stop").unwrap();

    let started = subject("");
    started.run("start").unwrap();
    let started = started.parameter("faults", "blind bare-host");
    assert!(matches!(started.probe().unwrap(), State::Failed(_)));
    assert_eq!(started.run("stop").unwrap_err().reach(), Reach::Attempt);
    assert!(
        !started.dir().join("file").exists(),
        "stop must still have run"
    );
}

#[test]
fn a_trace_of_the_service_rules_out_stopped() {
    for faults in ["no-token bare-host", "blind bare-host"] {
        let subject = subject(faults);
        assert_eq!(subject.probe().unwrap(), State::Stopped);
        write_role(&subject, "running");
        assert!(
            matches!(subject.probe().unwrap(), State::Failed(reason) if reason.contains("file exists"))
        );
        subject.run("stop").unwrap_err();
        assert!(
            !subject.dir().join("file").exists(),
            "stop must still have run"
        );
    }
}

#[test]
fn a_directory_is_a_trace_only_while_a_process_uses_it() {
    let subject = subject("blind bare-host");
    let data = subject.dir().join("file");
    fs::create_dir(&data).unwrap();
    assert_eq!(subject.probe().unwrap(), State::Stopped);

    let mut user = std::process::Command::new("sleep")
        .arg("60")
        .current_dir(&data)
        .spawn()
        .unwrap();
    let probed = subject.probe().unwrap();
    user.kill().unwrap();
    user.wait().unwrap();
    assert!(
        matches!(probed, State::Failed(reason) if reason.contains(&format!("process {} uses", user.id())))
    );
}

#[test]
fn an_observation_without_an_answer_is_no_evidence() {
    for faults in ["observe-panics bare-host", "observe-times-out bare-host"] {
        assert!(
            matches!(subject(faults).probe().unwrap(), State::Failed(_)),
            "{faults}"
        );
        subject(faults).run("stop").unwrap_err();
    }
}

#[test]
fn an_error_is_no_evidence_where_no_trace_could_be_seen() {
    /// A service that no path identifies.
    #[derive(Parameters)]
    struct Pathless {
        /// Its name.
        #[ocf(unique, default = "service")]
        #[expect(dead_code)]
        name: String,
    }

    impl Agent for Pathless {
        fn observe(&self, _: &Context) -> Result<State> {
            Ok(fs::read("/no/such/token").map(|_| State::Running)?)
        }

        fn start(&self, _: &Context) -> Result {
            Ok(())
        }

        fn stop(&self, _: &Context) -> Result {
            Ok(())
        }

        fn check_host(&self, _: &Context) -> Result {
            Err(Error::host("the token is missing"))
        }
    }

    let pathless = Harness::new(Definition::<Pathless>::new("pathless"));
    assert!(matches!(pathless.probe().unwrap(), State::Failed(_)));
}

#[test]
fn a_missing_parameter_does_not_hide_a_trace() {
    /// A file that cannot be looked at without a token.
    #[derive(Parameters)]
    struct Guarded {
        /// The file.
        #[ocf(unique)]
        file: PathBuf,
        /// The token.
        #[expect(dead_code)]
        token: String,
    }

    impl Agent for Guarded {
        fn observe(&self, _: &Context) -> Result<State> {
            Ok(if self.file.exists() {
                State::Running
            } else {
                State::Stopped
            })
        }

        fn start(&self, _: &Context) -> Result {
            Ok(())
        }

        fn stop(&self, _: &Context) -> Result {
            Ok(())
        }
    }

    let guarded =
        Harness::new(Definition::<Guarded>::new("guarded")).parameter("file", "{dir}/file");
    assert_eq!(guarded.probe().unwrap(), State::Stopped);
    fs::write(guarded.dir().join("file"), "").unwrap();
    assert!(
        guarded
            .run("stop")
            .unwrap_err()
            .to_string()
            .contains("may be running")
    );
}

#[test]
fn a_failed_confirmation_keeps_the_cause_and_its_reach() {
    let error = subject("refused").run("start").unwrap_err();
    assert_eq!(
        error.to_string(),
        "start did not take effect: access denied"
    );
    assert_eq!(error.reach(), Reach::Host);

    let both_fail = subject("stop-fails blind");
    write_role(&both_fail, "running");
    assert_eq!(
        both_fail.run("stop").unwrap_err().to_string(),
        "it went wrong"
    );
}

#[test]
fn a_container_keeps_its_score_where_its_bundle_says() {
    let subject = subject("")
        .meta("container_attribute_target", "host")
        .meta("physical_host", "metal");
    let on_host = || {
        subject
            .context()
            .attribute(Scope::Transient("metal"), "master-test")
            .unwrap()
    };
    subject.run("start").unwrap();
    assert_eq!(on_host().as_deref(), Some("5"));
    subject.run("stop").unwrap();
    assert_eq!(on_host(), None);
}

#[test]
fn bad_parameters_neither_fence_nor_hide_a_service() {
    let never_started = subject("").parameter("file", "");
    assert_eq!(never_started.probe().unwrap(), State::Stopped);
    assert_eq!(
        never_started.run("start").unwrap_err().reach(),
        Reach::Everywhere
    );
    never_started.run("stop").unwrap();

    let started = subject("").parameter("number", 7);
    started.run("start").unwrap();
    let started = started.parameter("file", "").parameter("number", "x");
    assert_eq!(started.probe().unwrap(), State::Running);
    started.run("stop").unwrap();
    assert!(started.log().contains("stop with 7") && !started.dir().join("file").exists());

    let started_by_hand = subject("").parameter("number", "x");
    write_role(&started_by_hand, "running");
    started_by_hand.run("stop").unwrap();
    assert!(!started_by_hand.dir().join("file").exists());
}

#[test]
fn the_record_of_version_1_is_read() {
    let subject = subject("").parameter("file", "");
    write_role(&subject, "running");
    fs::write(
        subject.dir().join("subject-test.started"),
        format!("1\0faults\0\0file\0{}/file\0", subject.dir().display()),
    )
    .unwrap();
    assert_eq!(subject.probe().unwrap(), State::Running);
}

#[test]
fn the_score_is_set_restored_lowered_and_cleared() {
    let subject = subject("promote-fails");
    subject.run("start").unwrap();
    subject
        .context()
        .delete_attribute(Scope::Transient("n1"), "master-test")
        .unwrap();
    write_role(&subject, "slow");
    assert_eq!(subject.monitor().unwrap(), State::Degraded("slow".into()));
    assert_eq!(subject.score(), Some(Score::Preference(5)));
    subject.run("promote").unwrap_err();
    subject.run("stop").unwrap();
    assert_eq!(subject.score(), None);
    subject.run("start").unwrap();
    assert_eq!(subject.score(), Some(Score::Preference(0)));
    let subject = subject.parameter("faults", "");
    subject.run("promote").unwrap();
    assert_eq!(subject.score(), Some(Score::Preference(10)));
}

#[test]
fn a_remembered_score_is_spared_by_monitors_but_not_by_probes() {
    let subject = harness(
        Definition::promotable("subject").refresh_score_every(Duration::from_secs(600)),
        "",
    );
    subject.run("start").unwrap();
    subject
        .context()
        .delete_attribute(Scope::Transient("n1"), "master-test")
        .unwrap();
    subject.monitor().unwrap();
    assert_eq!(subject.score(), None);
    subject.probe().unwrap();
    assert_eq!(subject.score(), Some(Score::Preference(5)));
}

#[test]
fn demote_on_a_stopped_resource() {
    let after_demote =
        |subject: Harness<FaultyAgent>| (subject.run("demote").is_ok(), subject.probe().unwrap());
    assert_eq!(after_demote(subject("")), (true, State::Running));
    assert_eq!(
        after_demote(subject("").announce(Operation::Stop, &["n2", "n11"])),
        (true, State::Running)
    );
    assert_eq!(
        after_demote(subject("").announce(Operation::Stop, &["n2", "n1"])),
        (true, State::Stopped)
    );
    assert_eq!(
        after_demote(harness(
            Definition::promotable("subject").refuse_demote_when_stopped(),
            ""
        )),
        (false, State::Stopped)
    );
}

#[test]
fn the_effective_lists_follow_the_transition_under_either_role_name() {
    let handler = |_: &FaultyAgent, cx: &Context, _| {
        let transition = cx.transition().unwrap();
        Err(Error::attempt(format!(
            "{:?} {:?}",
            transition.promoted(),
            transition.unpromoted()
        )))
    };
    for promoted in ["notify_master_uname", "notify_promoted_uname"] {
        let subject = harness(Definition::promotable("subject").notify(handler), "")
            .meta("notify_active_uname", "n2 n1")
            .meta(promoted, "n1");
        let subject = subject
            .announce(Operation::Demote, &["n1"])
            .announce(Operation::Stop, &["n1"])
            .announce(Operation::Start, &["n3"])
            .announce(Operation::Promote, &["n2"]);
        use {Notification::*, Operation::*};
        let notifications = [
            Before(Demote),
            After(Demote),
            Before(Start),
            Before(Promote),
            After(Promote),
        ];
        for notification in notifications {
            subject.notify(notification);
        }
        let expected = [
            r#"["n1"] ["n2"]"#,
            r#"[] ["n1", "n2"]"#,
            r#"[] ["n2"]"#,
            r#"[] ["n2", "n3"]"#,
            r#"["n2"] ["n3"]"#,
        ];
        assert_eq!(
            subject.log(),
            expected
                .map(|lists| format!("ERROR: notify failed: {lists}\n"))
                .concat()
        );
    }
}

/// A resource without roles.
#[derive(Parameters)]
struct Plain {
    /// It exists while the resource runs.
    file: PathBuf,
}

impl Agent for Plain {
    fn observe(&self, _: &Context) -> Result<State> {
        Ok(if self.file.exists() {
            State::Running
        } else {
            State::Stopped
        })
    }

    fn start(&self, _: &Context) -> Result {
        Ok(fs::write(&self.file, "")?)
    }

    fn stop(&self, _: &Context) -> Result {
        Ok(fs::remove_file(&self.file)?)
    }
}

#[test]
fn a_promotable_type_keeps_its_roles_however_it_is_defined() {
    let defined = harness(Definition::new("subject"), "");
    assert_eq!(defined.metadata(), subject("").metadata());
    defined.run("start").unwrap();
    defined.run("promote").unwrap();
    assert_eq!(defined.monitor().unwrap(), State::Promoted);
}

#[test]
fn a_start_that_the_first_release_recorded_is_stopped() {
    let plain = Harness::new(Definition::<Plain>::new("plain"));
    let file = plain.dir().join("file");
    fs::write(&file, "").unwrap();
    fs::write(
        plain.dir().join("plain-test.started"),
        format!("1\0file\0{}\0", file.display()),
    )
    .unwrap();
    plain.run("stop").unwrap();
    assert!(!file.exists());
}

#[test]
fn only_what_is_implemented_is_advertised() {
    let plain = Harness::new(Definition::<Plain>::new("plain")).parameter("file", "{dir}/file");
    let lacks = |action: &&str| !plain.metadata().contains(action) && plain.run(action).is_err();
    assert!(["promote", "notify", "reload", "migrate"].iter().all(lacks));
    let minute = Duration::from_secs(60);
    let full = harness(
        Definition::promotable("subject")
            .action("flush", |_, _| Ok(()))
            .timeout("flush", minute)
            .monitor(10, minute),
        "",
    );
    full.run("flush").unwrap();
    assert!(
        full.metadata()
            .contains(r#"<action name="flush" timeout="60s"/>"#)
    );
    assert!(
        full.metadata()
            .contains(r#"interval="61s" depth="10" role="Unpromoted""#)
    );
    assert!(
        harness(Definition::new("subject").timeout("strat", minute), "")
            .run("start")
            .unwrap_err()
            .to_string()
            .contains("strat")
    );
}

#[test]
fn only_the_recurring_monitor_of_the_promoted_role_expects_it() {
    /// Tells what is expected of it.
    #[derive(Parameters)]
    struct Mirror {
        /// It is not used.
        #[expect(dead_code)]
        name: Option<String>,
    }

    impl Agent for Mirror {
        fn observe(&self, cx: &Context) -> Result<State> {
            Ok(if cx.expects_promoted() {
                State::Running
            } else {
                State::Stopped
            })
        }

        fn start(&self, _: &Context) -> Result {
            Ok(())
        }

        fn stop(&self, _: &Context) -> Result {
            Ok(())
        }
    }

    for (role, expected) in [
        ("Promoted", State::Running),
        ("Master", State::Running),
        ("Unpromoted", State::Stopped),
    ] {
        let mirror = Harness::new(Definition::<Mirror>::new("mirror")).meta("role", role);
        assert_eq!(mirror.monitor().unwrap(), expected);
        assert_eq!(mirror.probe().unwrap(), State::Stopped);
    }
}
