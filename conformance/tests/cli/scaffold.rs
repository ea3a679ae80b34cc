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
        // `scripts/soak sound` checks the last one whole.
        let depth = if template == "replicated" {
            "--quick"
        } else {
            ""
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

/// Whole checks of all six take minutes, so `scripts/soak causes` asks for those.
#[test]
fn fresh_scripts_pass_their_linters_and_the_check() {
    let mut projects = Vec::new();
    for language in ["shell", "python"] {
        for template in ["basic", "daemon", "promotable"] {
            projects.push((language, template));
        }
    }
    in_parallel(projects, |(language, template)| {
        let is_whole = (language == "shell" && template != "promotable")
            || std::env::var_os("WHOLE_CHECKS").is_some();
        let script = format!(
            "$OCFKIT new my-agent --language {language} --template {template}; cd my-agent
            test -s .github/workflows/ci.yml; PATH=$REPO/target/tools/ruff/bin:$PATH make lint
            $OCFKIT check --deny should {}; make install DESTDIR=$PWD/stage; $OCFKIT lint stage --deny advice",
            if is_whole { "" } else { "--quick" }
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
