//! `ocfkit new --update-sdk`.

use crate::support::*;

const UPDATE: &str = "$OCFKIT new --update-sdk";

/// Writes what release 53a6b34 wrote for `ocfkit new old --template daemon`, as far as Cargo reads
/// it. `scripts/soak shipping` has that release write its projects itself.
const WRITE_RELEASED_PROJECT: &str = r#"
    render() {
        git -C $REPO show 53a6b34:templates/$1.in |
            sed '/^{%/d; s/{{ name }}/old/; s/{{ version }}/0.1.0/; s|{{ dependency }}|path = "vendor/ocf-sdk"|' >$2
    }
    mkdir -p src vendor/ocf-sdk
    git -C $REPO archive 53a6b34:sdk src derive/src | tar -x -C vendor/ocf-sdk
    git -C $REPO show 53a6b34:LICENSE-MIT >vendor/ocf-sdk/LICENSE-MIT
    render vendor/Cargo.toml vendor/ocf-sdk/Cargo.toml
    render vendor/derive/Cargo.toml vendor/ocf-sdk/derive/Cargo.toml
    render rust/common/Cargo.toml Cargo.toml
    render rust/daemon/main.rs src/main.rs
    render rust/daemon/tests.rs src/tests.rs"#;

/// A scratch directory with the project in `old`, and a new one to compare with in `fresh`.
struct Project(Scratch);

impl Project {
    fn released() -> Self {
        let scratch = Scratch::new();
        shell(scratch.dir(), "$OCFKIT new fresh; mkdir old").exits(0);
        let project = Self(scratch);
        project.run(WRITE_RELEASED_PROJECT).exits(0);
        project
    }

    fn current(options: &str) -> Self {
        let scratch = Scratch::new();
        let script = format!("$OCFKIT new fresh; $OCFKIT new old {options}");
        shell(scratch.dir(), &script).exits(0);
        Self(scratch)
    }

    fn run(&self, script: &str) -> CommandOutput {
        shell(&self.0.dir().join("old"), script)
    }

    /// Names, modes, times and contents of what this expression of `find` does not prune.
    fn snapshot_without(&self, pruned: &str) -> String {
        let script = format!(
            "find . {pruned} -prune -o -type d -printf '%p %m\\n' -o -printf '%p %m %T@\\n' \
             -type f -exec sha256sum {{}} + | sort"
        );
        self.run(&script).exits(0).out
    }

    #[track_caller]
    fn run_without_change(&self, script: &str) -> CommandOutput {
        let before = self.snapshot_without("-false");
        let output = self.run(script);
        assert_eq!(self.snapshot_without("-false"), before);
        output
    }

    #[track_caller]
    fn assert_has_installed_sdk(&self) {
        self.run(
            "diff -r -x ocfkit-sdk.toml vendor/ocf-sdk ../fresh/vendor/ocf-sdk
            record() { sed -n '/^.sdk.$/,$p' $1/vendor/ocf-sdk/ocfkit-sdk.toml; }
            [ -n \"$(record .)\" ]; [ \"$(record .)\" = \"$(record ../fresh)\" ]
            [ $(stat -c %a vendor/ocf-sdk) = $(stat -c %a ../fresh/vendor/ocf-sdk) ]",
        )
        .exits(0);
    }
}

#[test]
fn a_project_of_the_last_release_updates_and_passes_its_tests_unchanged() {
    let project = Project::released();
    project.run("cargo generate-lockfile").exits(0);
    let authors_files = project.snapshot_without("-path ./vendor/ocf-sdk");

    project
        .run(UPDATE)
        .exits(0)
        .says("vendor/ocf-sdk is now ocf-sdk")
        .says("It was ocf-sdk 0.1.0 (")
        .never_says("cargo update");
    project.assert_has_installed_sdk();
    assert_eq!(
        project.snapshot_without("-path ./vendor/ocf-sdk"),
        authors_files
    );
    project
        .run_without_change(UPDATE)
        .exits(0)
        .says("is already");

    let target = format!("{}/scaffolds", env!("CARGO_TARGET_TMPDIR"));
    let script = format!(
        "export CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
        cargo test -q --locked --target-dir {target}"
    );
    project.run(&script).exits(0).says("2 passed");
}

#[test]
fn edits_are_refused_or_kept() {
    for project in [Project::released(), Project::current("")] {
        project
            .run("cd vendor/ocf-sdk; echo '// Mine' >>src/lib.rs; printf '\\377' >notes; ln -s /etc link; cp -a . ../../../edited")
            .exits(0);
        project
            .run_without_change(UPDATE)
            .exits(2)
            .says("see link, notes and src/lib.rs")
            .says("--force");
        project
            .run(&format!("{UPDATE} --force"))
            .exits(0)
            .says("is kept in vendor/ocf-sdk.old-");
        project.assert_has_installed_sdk();
        project
            .run("diff -r --no-dereference ../edited vendor/ocf-sdk.old-*")
            .exits(0);
    }
}

#[test]
fn line_ends_and_build_products_are_no_edits() {
    let save_on_windows = r"find . -type f -exec sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' {} +
        mkdir vendor/ocf-sdk/target; touch vendor/ocf-sdk/{Cargo.lock,target/x}";
    let released = Project::released();
    released.run(save_on_windows).exits(0);
    released.run(UPDATE).exits(0).never_says("cargo update");
    released.assert_has_installed_sdk();

    let current = Project::current("");
    current.run(save_on_windows).exits(0);
    current
        .run_without_change(UPDATE)
        .exits(0)
        .says("is already");
}

#[test]
fn what_is_missing_is_restored() {
    let project = Project::current("");
    for missing in [
        "vendor/ocf-sdk/src/lib.rs",
        "vendor/ocf-sdk/ocfkit-sdk.toml",
        "vendor",
    ] {
        project.run(&format!("rm -r {missing}; {UPDATE}")).exits(0);
        project.assert_has_installed_sdk();
        assert_eq!(project.run("ls vendor").out, "ocf-sdk\n");
    }
}

#[test]
fn a_downgrade_needs_force() {
    let later_version = "sed -i 's/^version = \".*/version = \"99.0.0\"/' $record";
    let later_build = r#"installed=$(sed -n 's/^checksum = //p' $record)
        sed -i "s/^checksum = .*/checksum = 'f00d'/; s/^version = 1$/&\nearlier = [$installed]/" $record"#;
    for change in [later_version, later_build] {
        let project = Project::current("");
        project
            .run(&format!("record=vendor/ocf-sdk/ocfkit-sdk.toml; {change}"))
            .exits(0);
        project
            .run_without_change(UPDATE)
            .exits(2)
            .says("newer than the installed");
        project
            .run(&format!("{UPDATE} --force; diff -r vendor ../fresh/vendor"))
            .exits(0);
    }
}

#[test]
fn the_record_remembers_the_build_that_was_replaced() {
    let project = Project::released();
    project.run(UPDATE).exits(0);
    let record: toml::Table = project
        .0
        .read("old/vendor/ocf-sdk/ocfkit-sdk.toml")
        .parse()
        .unwrap();
    assert_eq!(record["version"].as_integer(), Some(1));
    assert_eq!(record["earlier"].as_array().unwrap().len(), 1);
    assert_ne!(record["earlier"][0], record["sdk"]["checksum"]);
}

#[test]
fn other_dependencies_come_with_the_command_for_the_lock_file() {
    let script = format!(
        "sed -i '/^uzers/d' vendor/ocf-sdk/Cargo.toml; cargo generate-lockfile
        {UPDATE} --force | grep 'cargo update' >../advice
        if cargo tree --locked; then exit 1; fi
        sh ../advice; cargo tree --locked"
    );
    Project::current("").run(&script).exits(0).says("uzers v");
}

#[test]
fn a_failed_write_changes_nothing() {
    let project = Project::released();
    project
        .run_without_change(&format!("trap '' XFSZ; ulimit -f 4; {UPDATE}"))
        .exits(2)
        .says("which is unchanged");
}

#[test]
fn a_record_that_cannot_be_read_is_named() {
    for (text, complaint) in [
        ("version = 2", "reads version 1, not 2"),
        ("<<<<<<< HEAD", "ocfkit-sdk.toml:1:"),
    ] {
        let project = Project::current("");
        project.0.file("old/vendor/ocf-sdk/ocfkit-sdk.toml", text);
        project.run_without_change(UPDATE).exits(2).says(complaint);
    }
}

#[test]
fn it_works_from_a_subdirectory_and_in_a_workspace() {
    let member =
        "mkdir member; printf '[dependencies]\\nocf-sdk.workspace = true' >member/Cargo.toml
        sed -i 's/^.dependencies.$/[workspace.dependencies]/' Cargo.toml; cd member";
    for entry in ["cd src", "cd vendor/ocf-sdk/derive", member] {
        let project = Project::released();
        project.run(&format!("{entry}; {UPDATE}")).exits(0);
        project.assert_has_installed_sdk();
    }
}

#[test]
fn without_a_copy_it_says_what_to_do() {
    for (options, advice) in [
        ("--sdk-git file:///ocfkit", "cargo update ocf-sdk"),
        ("--sdk-path $REPO", "update the SDK there"),
        ("--language shell", "only an agent in Rust has the SDK"),
    ] {
        let project = Project::current(options);
        project.run_without_change(UPDATE).exits(2).says(advice);
    }
    let project = Project::current("");
    project
        .run(&format!(
            "mv vendor/ocf-sdk ../sdk; ln -s ../../sdk vendor/ocf-sdk; {UPDATE} --force"
        ))
        .exits(2)
        .says("update the SDK there");
    project
        .run(&format!("cd ..; {UPDATE}"))
        .exits(2)
        .says("run this in a project");
    project
        .run(&format!("{UPDATE} other"))
        .exits(2)
        .says("cannot be used with");
    project
        .run("$OCFKIT new other --force")
        .exits(2)
        .says("cannot be used with");
}
