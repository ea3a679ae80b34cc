//! Text in the languages of crmsh and pcs.

use serde_json::Value;

use super::builders::verify;
use crate::support::*;

/// What `crm configure show` prints.
const SHOWN: &str = "node 1: n1
node 2: n2
primitive db ocf:pacemaker:Stateful \\
\top monitor interval=10s role=Promoted \\
\top monitor interval=11s role=Unpromoted
primitive address IPaddr2 \\
\tparams ip=192.0.2.1 cidr_netmsk=24 password=\"open \\\"sesame\" \\
\top monitor interval=10s
clone db-clone db \\
\tmeta promotable=true
order later Mandatory: db-clone:promote address:start
property cib-bootstrap-options: \\
\tcluster-name=shop
";

/// The id and line of each failure.
fn failures(subject: &Value) -> Vec<String> {
    let mut failures = Vec::new();
    for finding in subject["results"].as_array().unwrap() {
        if finding["outcome"] == "fail" {
            let id = finding["id"].as_str().unwrap();
            failures.push(format!("{id} {}", finding["place"]["line"]));
        }
    }
    failures
}

fn refused(text: &str) -> CommandOutput {
    ocfkit(&["verify", &Scratch::new().file("pasted", text)]).exits(2)
}

#[test]
fn what_crmsh_shows_is_judged_at_its_own_lines_however_it_was_pasted() {
    let pasted = format!("\u{feff}[root@n1 ~]# crm configure show\n{SHOWN}\n[root@n1 ~]# ");
    let subject = verify(&pasted.replace('\t', "\u{a0} ").replace('\n', " \r\n"));
    let expected = [
        "parameter-known:address:cidr_netmsk 8",
        "parameter-known:address:password 8",
        "nothing-held-back:no-fence-device 7",
        "promotion-colocated:address:db-clone 12",
    ];
    assert_eq!(failures(&subject), expected);
    assert!(!subject.to_string().contains("sesame"), "{subject}");
}

#[test]
fn an_ordinary_user_can_verify_an_excerpt_with_commands_rules_and_xml() {
    let excerpt =
        "$ sudo crm configure primitive a ocf:pacemaker:Dummy params stat=x op monitor interval=5s
        xml <primitive id=\"b\" class=\"systemd\" type=\"web\"/>
        location nowhere a rule -inf: #uname eq n1 or #uname eq n2";
    let scratch = Scratch::new();
    scratch.file("pasted", excerpt);
    let script = "install $OCFKIT .
        setpriv --reuid 65534 --regid 65534 --clear-groups ./ocfkit verify pasted --node n1,n2 --format json";
    let report = shell(scratch.dir(), script).json();
    let expected = [
        "parameter-known:a:stat 1",
        "roles-monitored:b 2",
        "placement-feasible:nowhere 3",
    ];
    assert_eq!(failures(&report["subjects"][0]), expected);
}

#[test]
fn pcs_commands_are_applied_to_a_scratch_file() {
    let scratch = Scratch::new();
    let own = scratch.file("own.xml", "untouched");
    let commands = format!(
        "pcs resource create --no-default-ops --force -- a ocf:pacemaker:Dummy \\\n  'stat=$(x; y)' \\\n  op monitor interval=5s;\n\
         \n# The next one fails back.\nroot@n1:~# pcs -f {own} constraint location a prefers n1=50\n"
    );
    let subject = subject(&[
        "verify",
        &scratch.file("pasted", &commands),
        "--node",
        "n1,n2",
    ]);
    assert_eq!(
        failures(&subject),
        ["parameter-known:a:stat 2", "failback:a 6"]
    );
    assert_eq!(scratch.read("own.xml"), "untouched");
}

#[test]
fn only_plain_configuration_reaches_a_tool() {
    let cases = [
        (
            "node n1\nprimitive a 'ocf:heartbeat:Dummy;id'",
            "pasted:2:1: primitive must be followed by a plain id",
        ),
        ("rsc_template t $(id)", "the plain name of an agent"),
        (
            "primitive a ocf:..:../../bin/id",
            "the plain name of an agent",
        ),
        (
            "node n1\nxml <primitive id='a' class='ocf' type='`id`'/>",
            "the plain name of an agent",
        ),
        ("node n1\n!id", "no statement of a crmsh configuration"),
        ("crm node standby n1", "converts only `crm configure`"),
        (
            "primitive a Dummy\n  op monitor interval=5s",
            "lack its backslash?",
        ),
        ("primitive a Dummy params a='b", "never closed"),
        (
            "pcs resource create a ocf:..:../../bin/id",
            "leads out of its directory",
        ),
        (
            "pcs resource debug-start a",
            "only the pcs commands that add to a configuration",
        ),
        (
            "pcs resource enable a\nreboot",
            "pasted:2:1: this is no pcs command",
        ),
        (
            "pcs resource enable a -f other.xml",
            "does not pass the option \"-f\"",
        ),
        (
            "pcs resource create a Dummy fake=\"$HOME\"",
            "needs a shell for its $",
        ),
        ("pcs resource enable a && reboot", "needs a shell for its &"),
    ];
    for (text, reason) in cases {
        refused(text).says(reason).says("export the XML with");
    }
}

#[test]
fn what_cannot_be_converted_names_the_command_that_gives_a_cib() {
    refused("[root@n1 ~]# pcs config\r\nCluster Name: shop\r\nResources:\r\n")
        .says("not even pcs")
        .says("`pcs cluster cib`");
    refused("primitive a Dummy password=hunter22 op\n")
        .says("crm refuses it")
        .says("`crm configure show xml`")
        .never_says("hunter22");
    confined(
        "rm /usr/sbin/crm; echo 'primitive a Dummy' | $OCFKIT verify - 2>&1 || echo \"exit $?\"",
    )
    .says("needs crm, which is not installed")
    .says("`crm configure show xml`")
    .says("exit 2");
}
