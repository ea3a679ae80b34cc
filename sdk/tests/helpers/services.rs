//! What `Unit` and `Container` make of the answers of systemctl and podman.

use std::fs;

use ocf_sdk::testing::{Answer, Harness};
use ocf_sdk::*;

/// A unit or a container.
#[derive(Parameters)]
struct Service {
    /// Its name.
    name: String,
    /// With this, it is a container.
    image: Option<String>,
}

impl Service {
    fn container<'a>(&self, cx: &Context) -> Option<Container<'a>> {
        let container = Container::new(cx, &self.name, self.image.as_ref()?);
        Some(container.env("PASSWORD", "hunter2"))
    }
}

impl Agent for Service {
    fn observe(&self, cx: &Context) -> Result<State> {
        match self.container(cx) {
            Some(container) => container.observe(),
            None => Unit::new(cx, &self.name).observe(),
        }
    }

    fn start(&self, cx: &Context) -> Result {
        match self.container(cx) {
            Some(container) => container.start(),
            None => Unit::new(cx, &self.name).start(),
        }
    }

    fn stop(&self, cx: &Context) -> Result {
        match self.container(cx) {
            Some(container) => container.stop(),
            None => Unit::new(cx, &self.name).stop(),
        }
    }
}

fn service(name: &str) -> Harness<Service> {
    Harness::new(Definition::new("service")).parameter("name", name)
}

#[test]
fn a_unit_is_stopped_only_if_nothing_runs_or_is_about_to() -> Result {
    let unit = service("web.service");
    for (properties, is_stopped) in [
        ("ActiveState=inactive\nJob=", true),
        ("ActiveState=failed", true),
        ("ActiveState=inactive\nJob=17", false),
        ("ActiveState=activating\nSubState=auto-restart", false),
        ("ActiveState=deactivating", false),
        ("ActiveState=active\nLoadState=not-found", false),
        // Every process is in this group.
        ("ActiveState=inactive\nControlGroup=/", false),
    ] {
        unit.fake("systemctl show", Answer::success(properties));
        assert_eq!(
            unit.monitor()? == State::Stopped,
            is_stopped,
            "{properties}"
        );
    }
    unit.fake("systemctl show", Answer::success(""));
    assert!(matches!(unit.probe()?, State::Failed(_)));
    Ok(())
}

#[test]
fn the_drop_in_goes_with_the_stop_even_after_a_crash() -> Result {
    let unit = service("web.service");
    let units = unit.fake_systemd();
    let drop_in = unit.dir().join("web.service.d/50-ocf-sdk.conf");
    unit.run("start")?;
    assert!(fs::read_to_string(&drop_in)?.contains("Restart=no"));

    units.crash("web.service");
    unit.run("stop")?;
    assert!(!drop_in.exists());
    assert_eq!(unit.commands("systemctl daemon-reload").len(), 2);
    Ok(())
}

#[test]
fn a_pattern_is_no_name_and_reaches_no_program() -> Result {
    for service in [service("*"), service("*").parameter("image", "web")] {
        service.fake_systemd();
        service.fake_podman();
        assert_eq!(service.run("start").unwrap_err().reach(), Reach::Everywhere);
        service.run("stop")?;
        assert_eq!(
            [service.commands("systemctl"), service.commands("podman")],
            [[], []]
        );
    }
    Ok(())
}

#[test]
fn a_container_with_a_similar_name_is_another() -> Result {
    let container = service("db.1").parameter("image", "web");
    let containers = container.fake_podman();
    containers.start("db-1");
    assert_eq!(container.probe()?, State::Stopped);
    container.run("start")?;
    container.run("stop")?;
    assert!(containers.is_running("db-1") && !containers.is_running("db.1"));
    assert!(!format!("{:?}", container.commands("podman")).contains("hunter2"));
    Ok(())
}

#[test]
fn without_podman_a_container_is_stopped_only_if_it_was_never_started() -> Result {
    let container = service("web").parameter("image", "web");
    container.fake("podman", Answer::failure(125, "no OCI runtime"));
    assert_eq!(container.probe()?, State::Stopped);

    container.fake_podman();
    container.run("start")?;
    container.fake("podman", Answer::failure(125, "no OCI runtime"));
    assert!(matches!(container.probe()?, State::Failed(_)));
    assert!(container.run("stop").is_err());
    Ok(())
}

#[test]
fn a_container_that_ends_at_once_says_why() {
    let container = service("web").parameter("image", "web");
    container.fake("podman", Answer::success(""));
    container.fake(
        "podman ps",
        Answer::success("web 1f 0 3 Exited (3) 1 second ago\n"),
    );
    container.fake("podman logs", Answer::success("no such table\n"));
    let error = container.run("start").unwrap_err();
    assert_eq!(
        error.to_string(),
        "web ended at once (exit code 3): no such table"
    );
}
