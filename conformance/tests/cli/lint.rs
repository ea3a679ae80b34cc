//! `ocfkit lint`, compared where possible with xmllint, pcs and crmsh.

use std::collections::BTreeMap;

use crate::support::*;

/// Metadata that breaks no rule.
pub fn sound_metadata() -> String {
    program(&test_agent("sound/shell"), &["meta-data"]).out
}

#[test]
fn debians_agents_show_their_known_defects_and_no_must() {
    // The packages of the recipes bring further providers.
    let heartbeat = "/usr/lib/ocf/resource.d/heartbeat";
    let pacemaker = "/usr/lib/ocf/resource.d/pacemaker";
    let report = ocfkit(&["lint", heartbeat, pacemaker, "--format", "json"])
        .exits(0)
        .json();
    let about_metadata = crate::rules::rules_of(&["Metadata"]);
    let mut agents_by_rule: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for subject in report["subjects"].as_array().unwrap() {
        let full_name = subject["name"].as_str().unwrap();
        let agent = full_name.rsplit(':').next().unwrap();
        for rule in failed_rules(subject, ALL_LEVELS) {
            if about_metadata.contains(&rule) {
                agents_by_rule.entry(rule).or_default().push(agent.into());
            }
        }
    }
    let expected = [
        (
            "default-fits-type",
            by_debian(
                "jboss pingd rabbitmq-server-ha HealthSMART ping",
                "jboss pingd rabbitmq-server-ha ping",
            ),
        ),
        ("descriptions", "dovecot postfix pound"),
        (
            "metadata-quiet",
            by_debian(
                "gcp-vpc-move-ip nginx",
                "SAPInstance gcp-vpc-move-ip mariadb mysql nginx pgsql",
            ),
        ),
        (
            "monitor-has-interval",
            by_debian("nginx o2cb remote", "nginx remote"),
        ),
        ("monitor-intervals-differ", "pgsqlms"),
        ("parameter-declarations", "Pure-FTPd dhcpd"),
        (
            "required-has-no-default",
            "AoEtarget WinPopup Xen aliyun-vpc-move-ip aws-vpc-move-ip gcp-vpc-move-ip",
        ),
        ("role-monitors", "Stateful"),
        ("role-names", "pgsqlms"),
        (
            "timeouts-fit",
            by_debian("Delay SAPInstance", "SAPInstance"),
        ),
    ];
    let found: Vec<(String, String)> = agents_by_rule
        .into_iter()
        .map(|(rule, agents)| (rule, agents.join(" ")))
        .collect();
    assert_eq!(
        found,
        expected.map(|(rule, agents)| (rule.into(), agents.into()))
    );
    assert!(report["subjects"].as_array().unwrap().len() >= 155);
}

#[test]
fn fence_agents_are_read_by_their_own_rules() {
    ocfkit(&[
        "lint",
        "/usr/sbin/fence_ipmilan",
        "/usr/sbin/fence_dummy",
        "/usr/sbin/fence_scsi",
        "/usr/sbin/fence_virsh",
    ])
    .exits(0)
    .says("4 checked");
}

/// Each replaces the first occurrence of a text in sound metadata.
const METADATA_EDITS: &[(&str, &str)] = &[
    ("", ""),
    ("required=\"1\"", "required=\"true\""),
    ("required=\"1\"", "private=\"1\""),
    ("type=\"integer\"", "type=\"float\""),
    (
        "<content type=\"string\"/>",
        "<content type=\"select\"><option value=\"a\"/></content>",
    ),
    (
        "<content type=\"string\"/>",
        "<content type=\"string\"><option value=\"a\"/></content>",
    ),
    (
        "<parameter name=\"password\" >",
        "<parameter name=\"password\"><deprecated/>",
    ),
    ("<parameter name=\"password\" >", "<parameter>"),
    ("<actions>", "<actions><!-- a comment --><extra/>"),
    ("<actions>", "<actions>stray"),
    (
        "</actions>",
        "</actions><special tag=\"x\"><any/></special>",
    ),
    ("A daemon", "<![CDATA[<é>]]> &amp;"),
    ("depth=", "deep="),
    ("type=\"integer\"", "type=\"time\""),
    (" lang=\"en\"", ""),
    (" lang=\"en\"", " xml:lang=\"en\""),
    (" timeout=\"5s\"", ""),
    (" timeout=\"5s\"", " automatic=\"1\""),
    ("<content type=\"string\"/>", ""),
    ("<content type=\"string\"/>", "<content/>"),
    (
        "<content type=\"string\"/>",
        "<content type=\"string\"/><getopt mixed=\"-p\"/>",
    ),
    (
        "<content type=\"string\"/>",
        "<content type=\"string\"/><longdesc lang=\"de\">Late</longdesc>",
    ),
    (
        "</actions>",
        "</actions><vendor-url>https://example.org</vendor-url>",
    ),
    ("A daemon", "<b>A</b> daemon"),
    ("<parameters>", "<actions/><parameters>"),
    (
        "<?xml version=\"1.0\"?>",
        "\u{feff}<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n<!DOCTYPE resource-agent SYSTEM \"absent.dtd\">",
    ),
];

#[test]
fn the_grammar_agrees_with_xmllint_on_the_schemas_of_pcs() {
    let scratch = Scratch::new();
    let mut disagreements = Vec::new();
    for version in ["1.1", "1.0"] {
        for (old, new) in METADATA_EDITS {
            let mut text = sound_metadata().replacen(old, new, 1);
            if version == "1.0" {
                text = text
                    .replace(">1.1<", ">1.0<")
                    .replace("unique-group=\"pidfile\"", "")
                    .replace("reloadable=\"1\"", "");
            }
            let file = scratch.file("agent.xml", &text);
            let schema = format!("/usr/share/pcs/data/ocf-{version}.rng");
            let xmllint = program(
                "xmllint",
                &["--noout", "--nonet", "--relaxng", &schema, &file],
            );
            let expected_code = i32::from(xmllint.code != 0);
            if ocfkit(&["lint", &file]).code != expected_code {
                disagreements.push(format!("{version} {new}"));
            }
        }
    }
    assert_eq!(disagreements, [""; 0]);
}

/// Prints, for each agent in the directory, whether both pcs and crmsh will configure it.
const ASK_THE_TOOLS: &str = r#"
    mount --bind resource.d /usr/lib/ocf/resource.d
    mount -t tmpfs tmpfs /var/cache; mount -t tmpfs tmpfs /var/log; mkdir /var/log/crmsh; export HOME=$PWD
    pcs -f empty.xml property set stonith-enabled=false
    for name in $(ls resource.d/acme); do
        cp empty.xml pcs.xml; cp empty.xml crm.xml
        pcs -f pcs.xml resource create it "ocf:acme:$name" pidfile=/run/pid >/dev/null 2>&1 &
        CIB_file=crm.xml crm configure primitive it "ocf:acme:$name" params pidfile=/run/pid >/dev/null 2>&1 || true
        wait
        if grep -q '<primitive' pcs.xml && grep -q '<primitive' crm.xml; then echo "$name taken"; else echo "$name refused"; fi
    done"#;

#[test]
fn must_is_what_pcs_or_crmsh_refuses() {
    let edits = [
        ("blank-first-line", "1s/^/\\n/"),
        ("comment-first", "1s/^/<!-- first -->/"),
        (
            "lax",
            "s/ lang=\"en\"//g; /<version>/d; s/ unique-group=\"pidfile\"//; s/ reloadable=\"1\"//",
        ),
        (
            "odd-actions",
            "/name=\"stop\"/d; /name=\"start\"/s/5s/soon/; s/\"Unpromoted\"/\"Started\"/",
        ),
        ("own-version", "s/>1.1</>3.2</"),
        ("role-in-lower-case", "s/\"Promoted\"/\"promoted\"/"),
    ];
    let scratch = Scratch::new();
    let mut ours = String::new();
    for (name, edit) in edits {
        let body = format!(". {}\nedit='{edit}'\nmain", test_agent("base.sh"));
        let agent = scratch.agent(&format!("resource.d/acme/{name}"), &body);
        let subject = subject(&["lint", &agent]);
        assert!(!failed_rules(&subject, ALL_LEVELS).is_empty(), "{subject}");
        let has_must = !failed_rules(&subject, &["must"]).is_empty();
        let answer = if has_must { "refused" } else { "taken" };
        ours += &format!("{name} {answer}\n");
    }
    scratch.file("ask", ASK_THE_TOOLS);
    let theirs = shell(
        scratch.dir(),
        "unshare --net --mount --pid --fork --mount-proc bash -eu ask",
    )
    .exits(0)
    .out;
    assert_eq!(ours, theirs);
}

#[test]
fn what_the_tools_take_is_said_once_for_each_kind_and_keeps_its_ids() {
    let scratch = Scratch::new();
    let text = sound_metadata()
        .replace("<shortdesc lang=\"en\">", "<shortdesc>")
        .replace(" timeout=\"5s\"", "");
    scratch.file("agent.xml", &text);
    let lint = |more: &str| shell(scratch.dir(), &format!("$OCFKIT lint agent.xml {more}"));
    for format in ["text", "markdown"] {
        let report = lint(&format!("--format {format}"))
            .exits(0)
            .says("metadata-schema:pidfile:lang")
            .out;
        assert_eq!(report.matches("lacks the attribute").count(), 2, "{report}");
    }
    let waiver = "version = 1\n[[waiver]]\nreason = 'known'\nid = 'metadata-schema:*:timeout'\n";
    scratch.file(
        "ocfkit.toml",
        &format!("{waiver}[[waiver]]\nreason = 'known'\nid = 'metadata-schema:lang'"),
    );
    // The first of a kind is waived, and the others still count.
    lint("--deny advice")
        .exits(1)
        .says("id metadata-schema:pidfile:lang")
        .never_says("stale-waiver");
}

#[test]
fn an_agent_that_insists_on_root_fails_for_an_ordinary_user_too() {
    let scratch = Scratch::new();
    let copy = format!(
        "install $OCFKIT .; cp -r {} {} .",
        test_agent("base.sh"),
        test_agent("{sound,broken}")
    );
    shell(scratch.dir(), &copy).exits(0);
    let as_nobody = |arguments: &str| {
        shell(
            scratch.dir(),
            &format!(
                "setpriv --reuid=nobody --regid=nogroup --clear-groups ./ocfkit lint {arguments}"
            ),
        )
    };
    as_nobody("broken/metadata-unprivileged")
        .exits(1)
        .says("[metadata-unprivileged]")
        .says("run me as root");
    as_nobody("sound/shell --verbose")
        .exits(0)
        .says("passed metadata-unprivileged");
    // Without a sandbox, root cannot open the way for another user, and so drops its own id.
    shell(
        scratch.dir(),
        "chmod 700 .; unshare --net $OCFKIT lint --no-sandbox broken/metadata-unprivileged",
    )
    .exits(1)
    .says("run me as root");
    // Nor can it drop its id where user namespaces are refused.
    let refusing = "unshare --net --mount sh -c 'mount --bind /bin/false /usr/bin/unshare; $OCFKIT lint --no-sandbox sound/shell'";
    shell(scratch.dir(), refusing)
        .exits(2)
        .says("no ordinary user can run the agent here");
}

#[test]
fn hostile_xml_is_refused() {
    let scratch = Scratch::new();
    let secret = scratch.file("secret", "top secret");
    let cases = [
        (
            format!(
                "<!DOCTYPE a [<!ENTITY x SYSTEM \"file://{secret}\">]><resource-agent name=\"&x;\"/>"
            ),
            2,
            "declares entities",
        ),
        (
            "<resource-agent>".repeat(50_000),
            2,
            "nest more than 100 deep",
        ),
        (" ".repeat(2 << 20), 2, "larger than the limit of 1 MiB"),
    ];
    for (text, code, message) in cases {
        ocfkit(&["lint", &scratch.file("agent.xml", &text)])
            .exits(code)
            .says(message)
            .never_says("top secret");
    }
}

#[test]
fn a_staged_tree_is_linted_with_its_own_library() {
    let scratch = Scratch::new();
    scratch.file(
        "usr/lib/ocf/lib/staged/functions",
        &format!(". {}", test_agent("base.sh")),
    );
    scratch.agent(
        "usr/lib/ocf/resource.d/acme/thing",
        ". $OCF_ROOT/lib/staged/functions; edit='s/86400/x/'; main",
    );
    scratch.agent("usr/bin/not-an-agent", "exit 1");
    ocfkit(&["lint", &scratch.path("")])
        .exits(0)
        .says("ocf:acme:thing: warnings")
        .says("default=\"x\"")
        .says("^^^");
    ocfkit(&[
        "lint",
        "ocf:acme:thing",
        "--ocf-root",
        &scratch.path("usr/lib/ocf"),
        "--deny",
        "should",
    ])
    .exits(1);
    scratch.file("usr/lib/ocf/resource.d/acme/forgotten", "#!/bin/sh");
    ocfkit(&["lint", &scratch.path("")])
        .exits(2)
        .says("[default-fits-type]")
        .says("forgotten is not executable");
}

#[test]
fn a_baseline_accepts_old_failures_lists_fixed_ones_and_catches_breaking_changes() {
    let scratch = Scratch::new();
    let old = sound_metadata().replace("11s", "10s");
    let baseline = scratch.path("baseline.json");
    let lint = |text: &str, more: &[&str]| {
        let file = scratch.file("agent.xml", text);
        let mut args = vec!["lint", &file, "--deny", "should"];
        args.extend(more);
        ocfkit(&args)
    };
    lint(&old, &["--report", &baseline]).exits(1);
    let against = |text: &str| lint(text, &["--baseline", &baseline]);
    against(&old.replace("<actions>", "\n\n<actions>"))
        .exits(0)
        .says("0 new failures, 1 in the baseline");
    against(&sound_metadata())
        .exits(0)
        .says("fixed monitor-intervals-differ");
    let changes = [
        (
            "name=\"password\"",
            "name=\"secret\"",
            "the parameter password was removed",
        ),
        (
            "name=\"password\"",
            "name=\"password\" required=\"1\"",
            "the parameter password is newly required",
        ),
        (
            "86400",
            "60",
            "the default of lifetime changed from \"86400\" to \"60\"",
        ),
        ("integer", "string", "the type of lifetime changed"),
        (
            "name=\"notify\"",
            "name=\"other\"",
            "the action notify was dropped",
        ),
    ];
    for (from, to, message) in changes {
        against(&old.replace(from, to)).exits(1).says(message);
    }
    against(&old.replace("default=\"false\"", "default=\"no\"")).exits(0);
    lint(
        &old,
        &["--baseline", &scratch.file("new.json", "{\"schema\": 2}")],
    )
    .exits(2)
    .says("it has schema 2");
    lint(&old, &["--report", &scratch.path("agent.xml")])
        .exits(2)
        .says("would overwrite the input");
}
