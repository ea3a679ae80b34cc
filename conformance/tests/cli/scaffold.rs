//! `ocfkit new`.

use crate::support::*;

fn read_repo_file(path: &str) -> String {
    std::fs::read_to_string(repo(path)).unwrap()
}

/// All projects share one build directory, so that the dependencies compile once.
fn in_new_project(name: &str, options: &str, script: &str) -> CommandOutput {
    let scratch = Scratch::new();
    let target = format!("{}/scaffolds", env!("CARGO_TARGET_TMPDIR"));
    shell(
        scratch.dir(),
        &format!(
            "unset CARGO_TARGET_DIR; export CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
            $OCFKIT new {name} {options}; cd {name}; mkdir -p {target}; ln -s {target} target\n{script}"
        ),
    )
}

#[test]
fn fresh_scaffolds_pass_everything() {
    for template in ["basic", "daemon", "promotable", "replicated"] {
        let depth = match template {
            "daemon" => "",
            _ => quick_unless_soaking().unwrap_or_default(),
        };
        let script = format!(
            "cargo fmt --check; cargo test -q; cargo clippy -q --all-targets -- -D warnings; $OCFKIT check --deny advice --timeout 5s {depth}"
        );
        in_new_project(
            &format!("my-{template}"),
            &format!("--template {template}"),
            &script,
        )
        .exits(0)
        .says("2 passed");
    }
}

/// Passes the project's own tests and check, and then runs the script.
fn in_checked_project(template: &str, script: &str) -> CommandOutput {
    let depth = quick_unless_soaking().unwrap_or_default();
    let script = format!(
        "cargo fmt --check; cargo test -q; cargo clippy -q --all-targets -- -D warnings
        $OCFKIT check --deny should {depth}\n{script}"
    );
    let options = format!("--template {template}");
    in_new_project(&format!("my-{template}"), &options, &script)
        .exits(0)
        .says("2 passed")
        .says(&format!("my-{template}: conformant"))
}

#[test]
fn the_systemd_template_controls_real_units() {
    // It would restart by itself, and leaves a process that ignores SIGTERM.
    let script = r#"
        cat >stubborn.service <<'END'
[Service]
ExecStart=/bin/sh -c "(trap '' TERM; exec sleep 70011) & exec sleep 70012"
Restart=always
RestartSec=0
KillMode=process
END
        printf '[Service]\nType=notify\nExecStart=/bin/false\n' >broken.service
        run() { $OCFKIT run target/debug/my-systemd --systemd --setup 'cp *.service /etc/systemd/system' "$@" || [ $? = 1 ]; }
        run -o unit=stubborn start 'sh:until pkill -xf "sleep 70012"; do sleep 0.01; done' \
            'sh:while systemctl is-active -q stubborn; do sleep 0.01; done' monitor stop \
            'sh:pgrep -f "^sleep 7001" || ls /run/systemd/system | grep stubborn || echo nothing is left'
        run -o unit=broken start stop set:unit=absent probe start"#;
    in_checked_project("systemd", script)
        .says("monitor -> 1 (error) in")
        .says("stubborn has ended and left processes")
        .says("| nothing is left")
        .says("broken ended at once (exit-code)")
        .says("there is no unit absent")
        .never_says("stop -> 1");
}

#[test]
fn the_container_template_controls_real_containers() {
    // podman would take the resource's name for the beginning of the other container's id.
    let script = r#"
        run() { $OCFKIT run target/debug/my-container --systemd --setup 'sh -e prepare-sandbox.sh {dir}' "$@" || [ $? = 1 ]; }
        other='until podman ps --all --quiet | grep ^a; do podman create localhost/demo; done'
        run -o image=localhost/demo -o name=a --setup "$other" probe start stop \
            'sh:podman ps --all --format "{{.ID}} {{.Names}}." | sed "s/^a.*/the other is left/"'
        run -o image=localhost/failing start stop set:image=localhost/absent start \
            --setup 'tar -C {dir}/image -c . | podman import --change "CMD [\"/busybox\", \"cat\", \"/none\"]" - localhost/failing'"#;
    in_checked_project("container", script)
        .says("| the other is left")
        .never_says(" a.\n")
        .says("ended at once (exit code 1): cat:")
        .says("the image localhost/absent is not on this host")
        .never_says("stop -> 1");
}

#[test]
fn the_examples_are_short() {
    for (path, most_lines) in [
        ("templates/rust/systemd/main.rs.in", 40),
        ("agents/examples/address/main.rs", 80),
        ("agents/examples/mariadb/main.rs", 150),
    ] {
        let source = read_repo_file(path);
        assert!(source.lines().count() <= most_lines, "{path}");
        assert!(source.lines().all(|line| line.len() <= 100), "{path}");
    }
}

#[test]
fn fresh_scripts_pass_their_linters_and_the_check() {
    let mut projects = Vec::new();
    for language in ["shell", "python"] {
        for template in ["basic", "daemon", "promotable"] {
            projects.push((language, template));
        }
    }
    in_parallel(projects, |(language, template)| {
        let depth = match (language, template) {
            ("shell", "daemon") => "",
            _ => quick_unless_soaking().unwrap_or_default(),
        };
        let script = format!(
            "$OCFKIT new my-agent --language {language} --template {template}; cd my-agent
            test -s .github/workflows/ci.yml; PATH=$REPO/target/tools/ruff/bin:$PATH make lint
            $OCFKIT check --deny should {depth}; make install DESTDIR=$PWD/stage; $OCFKIT lint stage --deny advice"
        );
        shell(Scratch::new().dir(), &script)
            .exits(0)
            .says("passed own-test")
            .says("lines reached");
    });
}

#[test]
fn the_tutorial_builds_and_conforms() {
    let script = r#"
        block() { sed -n "/^## A replicated/q; /^\`\`\`$1/,/^\`\`\`\$/p" $REPO/docs/tutorial.md | sed '/^```/d'; }
        block rust >src/main.rs; block toml >ocfkit.toml; rm src/tests.rs
        cargo test -q; $OCFKIT check --deny should --timeout 5s
        mkdir -p target/release; cp target/debug/cache target/release; make install DESTDIR=$PWD/stage; $OCFKIT lint stage"#;
    in_new_project(
        "cache",
        &format!("--template daemon --sdk-path {}", repo("")),
        script,
    )
    .exits(0)
    .says("ocf:local:cache: conformant");
}

#[test]
fn the_daemon_template_is_short_and_free_of_protocol() {
    let source = read_repo_file("templates/rust/daemon/main.rs.in");
    assert!(source.lines().count() <= 40);
    assert!(!source.contains("</") && !source.contains(|c: char| c.is_ascii_digit()));
}

#[test]
fn the_replicated_template_is_short_and_in_rust_only() {
    let source = read_repo_file("templates/rust/replicated/main.rs.in");
    assert!(source.lines().count() <= 80);
    shell(
        Scratch::new().dir(),
        "$OCFKIT new x --template replicated --language shell",
    )
    .exits(2)
    .says("needs Rust");
}

fn outside_dependencies(manifest_path: &str) -> toml::Table {
    let manifest: toml::Table = read_repo_file(manifest_path).parse().unwrap();
    let mut dependencies = manifest["dependencies"].as_table().unwrap().clone();
    dependencies.remove("ocf-sdk-derive");
    dependencies
}

#[test]
fn the_vendored_manifests_have_the_sdks_dependencies() {
    for (real, copy) in [
        ("sdk/Cargo.toml", "templates/vendor/Cargo.toml.in"),
        (
            "sdk/derive/Cargo.toml",
            "templates/vendor/derive/Cargo.toml.in",
        ),
    ] {
        assert_eq!(outside_dependencies(real), outside_dependencies(copy));
    }
}

#[test]
fn new_never_overwrites_and_leaves_nothing_on_failure() {
    let scratch = Scratch::new();
    scratch.file("taken/mine", "kept");
    shell(scratch.dir(), "$OCFKIT new taken")
        .exits(2)
        .says("already exists");
    shell(scratch.dir(), "$OCFKIT new 'two words'")
        .exits(2)
        .says("cannot name an agent");
    shell(scratch.dir(), "$OCFKIT new other --sdk-path /etc")
        .exits(2)
        .says("does not hold the crate");
    assert_eq!(
        shell(scratch.dir(), "find . -mindepth 1 | sort").out,
        "./taken\n./taken/mine\n"
    );
    shell(
        scratch.dir(),
        "$OCFKIT new other --sdk-git 'file:///a\"b'; cat other/Cargo.toml; ls other",
    )
    .says("git = 'file:///a\"b'")
    .never_says("vendor");
}
