//! Directories as their owners keep them: which files are agents, and agents that bring libraries
//! of their own.

use serde_json::Value;

use crate::own_tests::Watcher;
use crate::support::*;

const METADATA: &str = r#"metadata() {
    cat <<XML
<resource-agent name="web"><version>1.1</version><longdesc lang="en">It</longdesc><parameters>
<parameter name="state" required="1"><longdesc lang="en">It</longdesc><shortdesc lang="en">It</shortdesc>
<content type="string"/></parameter></parameters><actions><action name="start" timeout="20s"/>
<action name="stop" timeout="20s"/><action name="monitor" timeout="20s" interval="10s"/>
<action name="meta-data" timeout="5s"/></actions></resource-agent>
XML
}
"#;
const DISPATCH: &str = r#"case $1 in
    meta-data) metadata; exit 0 ;;
    start) touch "$OCF_RESKEY_state" ;;
    stop) rm -f "$OCF_RESKEY_state" ;;
    monitor) [ -f "$OCF_RESKEY_state" ] || exit 7 ;;
    *) exit 3 ;;
esac
"#;
const PYTHON_AGENT: &str = r#"#!@PYTHON@
import os, sys
sys.path.append(os.environ["OCF_ROOT"] + "/lib/heartbeat")
import ocf
try:
    import shared
except ImportError:
    pass
agent = ocf.Agent("web", "It", "It")
for action in ["start", "stop", "monitor"]:
    agent.add_action(action, timeout=20, handler=lambda: 0)
if __name__ == "__main__":
    agent.run()
"#;
const QUICK_STOP_CHECK: &str = "-o 'state={dir}/state' --only 'metadata-well-formed,stop-when-*ed'";

fn whole_agent() -> String {
    format!("#!/bin/sh\n{METADATA}{DISPATCH}")
}

/// An agent whose metadata comes from what these lines load.
fn agent_loading(lines: &str) -> String {
    format!("#!/bin/bash\n{lines}\n{DISPATCH}")
}

fn checkout() -> Scratch {
    let scratch = Scratch::new();
    scratch.file(".git/HEAD", "");
    scratch
}

fn ocfkit_in(scratch: &Scratch, arguments: &str) -> CommandOutput {
    shell(scratch.dir(), &format!("$OCFKIT {arguments}"))
}

/// Each subject of a report, as in `agents/web conformant`.
fn verdicts(report: &Value) -> Vec<String> {
    list_files_with(&report["subjects"], "name", "verdict")
}

/// Each file that a report has left out, as in `README no-program`.
fn left_out(report: &Value) -> Vec<String> {
    list_files_with(&report["left_out"], "file", "reason")
}

fn list_files_with(items: &Value, path_key: &str, detail_key: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for item in items.as_array().unwrap() {
        let path = item[path_key].as_str().unwrap().trim_start_matches("./");
        let detail = item[detail_key].as_str().unwrap();
        lines.push(format!("{path} {detail}"));
    }
    lines
}

fn add_sound_agents(scratch: &Scratch) {
    scratch.executable("agents/sound", &whole_agent());
    scratch.file("agents/no-mode.ocf", &whole_agent());
    scratch.file(
        "agents/template.in",
        &whole_agent().replace("/bin/sh", "@BASH_SHELL@"),
    );
    scratch.executable("agents/template", "#!/bin/sh\necho stale");
    scratch.file("agents/python.py", PYTHON_AGENT);
    scratch.agent("agents/wrapper", "exec \"${0%/*}/sound\" \"$@\"");
    scratch.agent("agents/framed", ". \"${0%/*}/frame.sh\"\nmain \"$@\"");
    scratch.agent(
        "agents/frame.sh",
        &format!("{METADATA}main() {{\n{DISPATCH}}}"),
    );
    scratch.agent(
        "agents/hooks",
        &format!("{METADATA}. \"${{0%/*}}/runner.sh\"\nstate=$OCF_RESKEY_state\nrun_action"),
    );
    scratch.agent("agents/runner.sh", "action=$1\nrun_action() { metadata; }");
}

fn add_broken_agents(scratch: &Scratch) {
    scratch.file(
        "broken/bad-xml",
        &whole_agent().replace("</parameters>", ""),
    );
    scratch.file("broken/crlf", &whole_agent().replace('\n', "\r\n"));
    scratch.agent(
        "broken/mute",
        &DISPATCH.replace("meta-data) metadata; exit 0 ;;", ""),
    );
    scratch.executable("broken/unclosed", &whole_agent().replace("XML\n}", "XML"));
}

fn add_files_that_are_no_agents(scratch: &Scratch) {
    scratch.executable("README.md", &format!("An example\n\n{}", whole_agent()));
    scratch.executable("lib/functions", "function helper() {\n    :\n}\n");
    scratch.agent("build.sh", "make install");
    scratch.agent("init", "case $1 in start) ;; stop) ;; status) ;; esac");
    scratch.agent(
        "src/half",
        "case $1 in\n  meta-data) cat elsewhere ;;\nesac",
    );
    scratch.file(
        "src/front.py",
        "#!/usr/bin/python3\nimport sys\nfrom agents import python\npython.main(sys.argv)",
    );
    scratch.file(
        "src/shared.py",
        "#!/usr/bin/python3\nif action == 'meta-data': print('<resource-agent/>')",
    );
    scratch.file("src/agent.c", "const char *xml = \"<resource-agent>\";");
    scratch.agent(
        "tests/calls",
        "export OCF_RESKEY_state=/tmp/s\n$(agents/sound meta-data)\nagents/sound start",
    );
    scratch.agent(
        "tests/writes",
        &format!(
            "cat >agent <<'END'\n{}END\nsh agent meta-data",
            whole_agent()
        ),
    );
    scratch.file("tests/cib.xml", "<cib/>");
    scratch.file("doc/book.xml", "<book><![CDATA[<resource-agent/>]]></book>");
    scratch.file("doc/cut-off.xml", "<resource-agent name='web'><parameters>");
    shell(
        scratch.dir(),
        "cp /bin/true src/tool; ln -s / root; ln -s built unbuilt",
    )
    .exits(0);
}

#[test]
fn a_clone_gives_exactly_its_agents_and_names_the_rest() {
    let scratch = checkout();
    add_sound_agents(&scratch);
    add_broken_agents(&scratch);
    add_files_that_are_no_agents(&scratch);

    let report = ocfkit_in(&scratch, "lint . --format json").exits(1).json();
    let subjects = [
        "agents/framed conformant",
        "agents/hooks conformant",
        "agents/no-mode.ocf conformant",
        "agents/python.py conformant",
        "agents/sound conformant",
        "agents/template.in conformant",
        "agents/wrapper conformant",
        "broken/bad-xml nonconformant",
        "broken/crlf nonconformant",
        "broken/mute nonconformant",
        "broken/unclosed nonconformant",
        "doc/cut-off.xml nonconformant",
    ];
    assert_eq!(verdicts(&report), subjects);
    let other_files = [
        "README.md no-program",
        "agents/frame.sh library",
        "agents/runner.sh library",
        "agents/template built",
        "build.sh other-program",
        "doc/book.xml other-xml",
        "init other-program",
        "lib/functions library",
        "root link",
        "src/agent.c source",
        "src/front.py doubtful",
        "src/half doubtful",
        "src/shared.py library",
        "src/tool compiled",
        "tests/calls other-program",
        "tests/cib.xml other-xml",
        "tests/writes other-program",
        "unbuilt link",
    ];
    assert_eq!(left_out(&report), other_files);
    ocfkit_in(&scratch, "lint agents")
        .exits(0)
        .says("Left out libraries: agents/frame.sh and agents/runner.sh.");
    ocfkit_in(&scratch, "lint tests")
        .exits(2)
        .says("tests holds no agent")
        .says("tests/calls and tests/writes");
}

#[test]
fn a_baseline_keeps_a_ruined_agent_in_view_and_forgets_what_was_never_one() {
    let scratch = checkout();
    scratch.executable("agents/web", &whole_agent());
    scratch.agent("agents/install.sh", "exit 1");
    ocfkit_in(
        &scratch,
        "lint agents agents/install.sh --report before.json",
    )
    .exits(1)
    .never_says("Left out");
    ocfkit_in(&scratch, "lint agents --baseline before.json")
        .exits(0)
        .says("Left out scripts that are no agents");
    scratch.executable("resource.d/acme/web", &whole_agent());
    scratch.executable("resource.d/acme/README", "The agents of Acme");
    ocfkit_in(
        &scratch,
        "lint resource.d resource.d/acme/README --report installed.json",
    )
    .exits(1);
    ocfkit_in(&scratch, "lint resource.d --baseline installed.json").exits(0);
    scratch.agent("agents/web", "");
    ocfkit_in(&scratch, "lint agents --baseline before.json")
        .exits(1)
        .says("the document is empty");
}

#[test]
fn a_directory_is_checked_with_the_given_parameters_or_with_recipes() {
    let scratch = checkout();
    scratch.file("agents/web.ocf", &whole_agent());
    scratch.executable("agents/careless", &whole_agent().replace("rm -f", "rm"));
    scratch.executable("agents/README", "Two agents");
    let check = |options: &str, code: i32| {
        let report = ocfkit_in(&scratch, &format!("check agents {options} --format json"))
            .exits(code)
            .json();
        assert_eq!(left_out(&report), ["agents/README no-program"]);
        verdicts(&report)
    };
    assert_eq!(
        check(QUICK_STOP_CHECK, 1),
        ["agents/careless nonconformant", "agents/web.ocf conformant"]
    );
    assert_eq!(
        check("--quick", 0),
        ["agents/careless linted", "agents/web.ocf linted"]
    );

    let recipe =
        |name: &str| format!("[[agent]]\nagent = '{name}'\nparameters.state = '{{dir}}/state'\n");
    scratch.file(
        "recipes.toml",
        &format!("version = 1\n{}", recipe("ocf:acme:web")),
    );
    let with_recipes = "--recipe --recipes-from recipes.toml --only stop-when-stopped";
    assert_eq!(
        check(with_recipes, 0),
        ["agents/careless linted", "agents/web.ocf conformant"]
    );
    ocfkit_in(&scratch, &format!("check agents/web.ocf {with_recipes}"))
        .exits(0)
        .says("its parameters and set-up are from");
    scratch.file(
        "recipes.toml",
        &format!(
            "version = 1\n{}{}",
            recipe("ocf:acme:web"),
            recipe("ocf:other:web")
        ),
    );
    ocfkit_in(&scratch, &format!("check agents/web.ocf {with_recipes}"))
        .exits(2)
        .says("ocf:acme:web and ocf:other:web");
    ocfkit_in(&scratch, "check agents --no-sandbox")
        .exits(2)
        .says("take one agent, and not a directory");
}

#[test]
fn an_agent_in_a_checkout_finds_the_libraries_that_are_not_installed_yet() {
    let scratch = checkout();
    let loads = [
        ("in-root", ". ${OCF_ROOT}/lib/acme/common.sh"),
        ("literal", ". /usr/lib/ocf/lib/acme/common.sh"),
        ("variable", ": ${LIB:=/usr/lib/acme}\nsource \"$LIB/outer\""),
        ("hidden", ". $(dirname $0)/.common.sh"),
        (
            "data",
            "FILE=/usr/share/acme/text\nmetadata() { cat $FILE; }",
        ),
    ];
    for (name, lines) in loads {
        scratch.executable(&format!("agents/{name}"), &agent_loading(lines));
    }
    scratch.file("lib/common.sh.in", METADATA);
    scratch.file("lib/outer", ". /usr/lib/acme/common.sh");
    scratch.file(
        "doc/text",
        &crate::lint::sound_metadata().replace("pidfile", "state"),
    );
    ocfkit_in(&scratch, "lint .")
        .exits(0)
        .says("5 checked: 5 conformant")
        .says("lib/common.sh.in as if installed");
    ocfkit_in(
        &scratch,
        &format!("check agents/variable {QUICK_STOP_CHECK}"),
    )
    .exits(0);
    assert!(!std::path::Path::new("/usr/lib/acme").exists());
}

#[test]
fn watching_finds_a_library_that_is_added_later() {
    let scratch = checkout();
    let agent = agent_loading(". /usr/lib/acme/common.sh");
    scratch.executable("agents/web", &agent);
    let args = [
        "agents/web",
        "-o",
        "state={dir}/state",
        "--only",
        "stop-when-stopped",
    ];
    let watcher = Watcher::start(&scratch, &args);
    let without_library = watcher.output_of_round(1);
    scratch.file("lib/common.sh", METADATA);
    scratch.executable("agents/web", &agent);
    let with_library = watcher.output_of_round(2);
    assert!(without_library.contains("incomplete"), "{without_library}");
    assert!(
        with_library.contains("lib/common.sh as if installed"),
        "{with_library}"
    );
    assert!(!with_library.contains("incomplete"), "{with_library}");
}

#[test]
fn a_dependency_that_a_checkout_lacks_is_neither_a_must_nor_green() {
    let scratch = checkout();
    scratch.executable("web", &agent_loading(". /usr/lib/elsewhere/functions"));
    ocfkit_in(&scratch, "lint .")
        .exits(2)
        .says("/usr/lib/elsewhere/functions: No such file")
        .says("web: incomplete");
    scratch.file(
        "ocfkit.toml",
        "version = 1\n[[waiver]]\nrule = 'metadata-well-formed'\nreason = 'needs its library'",
    );
    ocfkit_in(&scratch, "lint .").exits(0);
}

#[test]
fn the_set_up_runs_before_meta_data() {
    let scratch = Scratch::new();
    scratch.file("functions", METADATA);
    scratch.executable("web", &agent_loading(". /usr/lib/acme/functions"));
    scratch.executable(
        "careless",
        &agent_loading(". /usr/lib/acme/functions").replace("rm -f", "rm"),
    );
    let install = "'install -D -m 644 functions /usr/lib/acme/functions'";
    ocfkit_in(
        &scratch,
        &format!("check ./web {QUICK_STOP_CHECK} --setup {install}"),
    )
    .exits(0);
    ocfkit_in(
        &scratch,
        &format!("check ./careless {QUICK_STOP_CHECK} --setup-each {install}"),
    )
    .exits(1)
    .says("[stop-when-stopped]");
    ocfkit_in(
        &scratch,
        &format!("check ./web {QUICK_STOP_CHECK} --setup 'exit 9'"),
    )
    .exits(2)
    .says("exited with 9");
    ocfkit_in(&scratch, &format!("check ./web {QUICK_STOP_CHECK}"))
        .exits(1)
        .says("| ")
        .says("/usr/lib/acme/functions: No such file");
}

#[test]
fn a_staging_tree_lies_over_the_hosts_and_not_over_other_trees() {
    let scratch = Scratch::new();
    let load_host_library = ". $OCF_ROOT/lib/heartbeat/ocf-shellfuncs && ocf_is_true yes || exit 1";
    let load_by_literal_path = "for file in /usr/lib/ocf/lib/acme/*; do . $file; done";
    let loads = [
        ("in-root", ". $OCF_ROOT/lib/acme/common.sh"),
        ("literal", load_by_literal_path),
        ("outside", ". /usr/share/acme/common.sh"),
    ];
    for (name, line) in loads {
        let agent = agent_loading(&format!("{load_host_library}\n{line}"));
        scratch.executable(&format!("stage/usr/lib/ocf/resource.d/acme/{name}"), &agent);
    }
    scratch.file("stage/usr/lib/ocf/lib/acme/common.sh", METADATA);
    scratch.file("stage/usr/share/acme/common.sh", METADATA);
    ocfkit_in(&scratch, "lint stage")
        .exits(0)
        .says("3 checked: 3 conformant");
    ocfkit_in(&scratch, &format!("check stage {QUICK_STOP_CHECK}"))
        .exits(0)
        .says("3 checked: 3 conformant");
    let as_nobody = "install $OCFKIT .; setpriv --reuid=nobody --regid=nogroup --clear-groups ./ocfkit lint stage";
    shell(scratch.dir(), as_nobody).exits(0);

    shell(
        scratch.dir(),
        "unshare --net $OCFKIT lint --no-sandbox stage",
    )
    .exits(2)
    .says("1 conformant, 2 incomplete");

    // This package has forgotten the library.
    for number in 1..=8 {
        scratch.executable(
            &format!("other/usr/lib/ocf/resource.d/other/{number}"),
            &agent_loading(load_by_literal_path),
        );
    }
    ocfkit_in(&scratch, "lint stage other")
        .exits(1)
        .says("3 conformant, 8 nonconformant");
}
