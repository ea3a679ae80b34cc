//! The packages, the static binary and the CI workflow of a new project.

use serde_json::Value;

use crate::support::*;

const AGENT: &str = "/usr/lib/ocf/resource.d/acme/My_agent";
const MAN_PAGE: &str = "/usr/share/man/man7/ocf_acme_My_agent.7.gz";

/// The project is in `My_agent`, and ocfkit is in `bin`, where any user can run it.
fn new_project(options: &str) -> Scratch {
    let scratch = Scratch::new();
    let script = format!("install -D $OCFKIT bin/ocfkit; bin/ocfkit new My_agent {options}");
    shell(scratch.dir(), &script).exits(0);
    scratch
}

fn in_project(scratch: &Scratch, script: &str) -> CommandOutput {
    let script = format!(
        "set -o pipefail; export PATH=$PWD/bin:$REPO/target/tools/ruff/bin:$PATH; cd My_agent\n{script}"
    );
    shell(scratch.dir(), &script)
}

/// Projects share their build directory, so that the dependencies compile once.
fn share_build_dir(scratch: &Scratch, name: &str) {
    let target = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    in_project(
        scratch,
        &format!("mkdir -p {target}; ln -s {target} target"),
    )
    .exits(0);
}

/// Installs and removes both: the .deb in a sandbox, and the .rpm in a root of its own.
fn assert_packages_install(scratch: &Scratch) {
    let dist = scratch.path("My_agent/dist");
    confined(&format!(
        r#"dpkg --install {dist}/*.deb
        [ "$(stat -c '%U:%G %a' {AGENT})" = 'root:root 755' ]
        dpkg-deb --fsys-tarfile {dist}/*.deb | tar -tv .{MAN_PAGE} | grep '^-rw-r--r-- root/root'
        dpkg-deb --fsys-tarfile {dist}/*.deb | tar -xO .{MAN_PAGE} | zcat | man -l - | grep pidfile
        $OCFKIT lint {AGENT}
        dpkg --purge resource-agent-my-agent; [ ! -e {AGENT} ]

        mkdir root; rpm --root $PWD/root --install --nodeps {dist}/*.rpm
        [ "$(stat -c '%U:%G %a' root{AGENT} root{MAN_PAGE} | xargs)" = 'root:root 755 root:root 644' ]
        root{AGENT} meta-data
        rpm --root $PWD/root --erase resource-agent-my-agent; [ ! -e root/usr/lib/ocf/resource.d/acme ]"#
    ))
    .exits(0);
}

fn describe_packages(scratch: &Scratch) -> CommandOutput {
    let script = "ls dist; dpkg-deb --field dist/*.deb; rpm -qp --info --requires dist/*.rpm";
    in_project(scratch, script).exits(0)
}

#[test]
fn a_user_builds_packages_of_a_script() {
    let cases = vec![
        ("shell", "Depends: resource-agents-base | resource-agents"),
        ("python", "Depends: python3 (>= 3.9), resource-agents-base"),
    ];
    in_parallel(cases, |(language, depends)| {
        let scratch = new_project(&format!("--language {language} --template daemon"));
        in_project(
            &scratch,
            r#"shellcheck package.sh; sed -i 's/version="0.1.0"/version="2.0.0-rc.1"/' My_agent
            chown -R nobody .; umask 077
            HOME=$PWD setpriv --reuid nobody --regid nogroup --clear-groups \
                make -j2 deb rpm PROVIDER=acme MAINTAINER='%{name} `id` <a@example.org>'"#,
        )
        .exits(0);
        describe_packages(&scratch)
            .says("resource-agent-my-agent_2.0.0~rc.1-1_all.deb")
            .says("resource-agent-my-agent-2.0.0~rc.1-1.noarch.rpm")
            .says("Maintainer: %{name} `id` <a@example.org>")
            .says("Packager : %{name} `id` <a@example.org>")
            .says(depends);
        assert_packages_install(&scratch);
    });
}

#[test]
fn what_is_missing_is_named() {
    let scratch = new_project("--language shell");
    for (tool, format) in [("ocfkit", "deb"), ("dpkg-deb", "deb"), ("rpmbuild", "rpm")] {
        let script = format!(
            "mkdir ../no-{tool}; ln -s /usr/bin/* ../no-{tool}; ln -sf $OCFKIT ../no-{tool}; rm ../no-{tool}/{tool}
            PATH=$PWD/../no-{tool} make {format}"
        );
        in_project(&scratch, &script)
            .exits(2)
            .says(&format!("{tool} is not installed"));
    }
    in_project(
        &scratch,
        r#"sed -i 's/ version="0.1.0"//' My_agent; make deb"#,
    )
    .exits(2)
    .says("needs a version");
}

#[test]
fn a_rust_agent_is_packaged_with_its_libraries_or_needs_none() {
    let scratch = new_project("--template daemon");
    share_build_dir(&scratch, "shipping");
    // Optimizing would take most of the time.
    let make = "CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off make PROVIDER=acme";
    let script = format!(
        r#"shellcheck package.sh; sed -i 's/^version = .*/version = "1.2.3"/' Cargo.toml
        sed -i 's/\.arg("infinity")/&.user("service")/' src/main.rs; {make} deb rpm
        ls dist/*_1.2.3-1_$(dpkg --print-architecture).deb dist/*-1.2.3-1.$(uname -m).rpm"#
    );
    in_project(&scratch, &script).exits(0);
    describe_packages(&scratch)
        .says("Depends: libc6 (>= 2.")
        .says("libc.so.6(GLIBC_2.");
    assert_packages_install(&scratch);

    in_project(&scratch, &format!("{make} static deb rpm")).exits(0);
    describe_packages(&scratch).never_says("Depends");
    // This root has no C library, and names a module of NSS that a static glibc would try to load.
    let script = format!(
        r#"mkdir -p ../root/{{bin,dev,etc,proc,run}}; cp /bin/busybox ../root/bin/sleep
        rpm --root $(realpath ../root) --install dist/*.rpm; cd ../root
        echo service:x:900:900::/: >etc/passwd; printf '%s: sss files\n' passwd group >etc/nsswitch.conf
        unshare --mount --pid --net --fork bash -euc '
            mount -t proc proc proc; mknod -m 666 dev/null c 1 3; export OCF_RESOURCE_INSTANCE=a
            strace -e trace=file chroot . {AGENT} start
            chroot . {AGENT} monitor; grep Uid: proc/$(cat run/My_agent/a.pid)/status
            chroot . {AGENT} stop'"#
    );
    in_project(&scratch, &script)
        .exits(0)
        .says("Uid: 900")
        .says("/etc/passwd")
        .never_says("libnss_");
}

fn read_workflow(scratch: &Scratch) -> Value {
    let script = "/usr/bin/python3 -c 'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)' \
                  <.github/workflows/ci.yml";
    in_project(scratch, script).exits(0).json()
}

/// Runs a job's commands, but for those that prepare the runner, and gives its summary too.
fn play_job(scratch: &Scratch, job: &str) -> CommandOutput {
    let workflow = read_workflow(scratch);
    let mut script = format!(
        "export RUNNER_TEMP={} GITHUB_STEP_SUMMARY={}\n",
        scratch.path(""),
        scratch.file("summary.md", "")
    );
    for (index, step) in workflow["jobs"][job]["steps"]
        .as_array()
        .unwrap()
        .iter()
        .enumerate()
    {
        let Some(command) = step["run"].as_str() else {
            continue;
        };
        // The tests are root already.
        let command = command.trim_start_matches("sudo --preserve-env ");
        let preparations = ["sudo ", "pipx install ", "cargo install "];
        if !preparations.iter().any(|start| command.starts_with(start)) {
            let file = scratch.file(&format!("step-{index}"), command);
            // In a network namespace, an agent cannot reach a Pacemaker that runs on this host.
            let calls_agent = command.contains("OCF_ROOT");
            let isolation = if calls_agent { "unshare --net" } else { "" };
            script += &format!("{isolation} bash -e {file}\n");
        }
    }
    script += "sed 's/^/Summary: /' $GITHUB_STEP_SUMMARY";
    in_project(scratch, &script)
}

#[test]
fn without_a_variable_the_workflow_passes_and_says_what_it_left_out() {
    let scratch = new_project("--language shell --template daemon");
    let jobs = &read_workflow(&scratch)["jobs"];
    assert_eq!(jobs["conformance"]["if"], "vars.OCFKIT_GIT != ''");
    play_job(&scratch, "test")
        .exits(0)
        .says("::warning::The conformance check did not run")
        .says("Summary: The conformance check did not run");

    let always_running = "sed -i 's/^monitor) .*/monitor) ;;/' My_agent";
    in_project(&scratch, always_running).exits(0);
    play_job(&scratch, "test").exits(1);
}

#[test]
fn the_workflow_takes_ocfkit_from_the_repository_of_the_sdk() {
    let scratch = new_project(r#"--sdk-git "file:///it's #here""#);
    let job = &read_workflow(&scratch)["jobs"]["conformance"];
    assert_eq!(job["if"], Value::Null);
    assert_eq!(
        job["env"]["OCFKIT_GIT"],
        "${{ vars.OCFKIT_GIT || 'file:///it''s #here' }}"
    );
}

#[test]
#[ignore = "takes minutes; `scripts/soak shipping` runs it"]
fn both_jobs_pass_for_every_template() {
    for language in ["rust", "shell", "python"] {
        for template in templates_of(language) {
            let scratch = new_project(&format!("--language {language} --template {template}"));
            if language == "rust" {
                share_build_dir(&scratch, "workflows");
            }
            play_job(&scratch, "test").exits(0);
            play_job(&scratch, "conformance")
                .exits(0)
                .says("conformant");
            describe_packages(&scratch);
        }
    }
}

fn templates_of(language: &str) -> Vec<String> {
    let script = format!("cd $REPO/templates/{language}; ls -d */ | grep -v common | tr -d /");
    let names = shell("/".as_ref(), &script).exits(0).out;
    assert!(!names.is_empty());
    names.lines().map(String::from).collect()
}
