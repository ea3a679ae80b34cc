//! Files in the encodings that the real tools read, and files that ocfkit writes.

use crate::lint::sound_metadata;
use crate::support::*;

const CIB: &str = "<cib validate-with='pacemaker-3.9' epoch='1' num_updates='0' admin_epoch='0'><configuration>\
    <crm_config/><nodes/><resources><primitive id='a' class='ocf' provider='pacemaker' type='Dummy'>\
    <instance_attributes id='i'><nvpair id='v' name='café' value='x'/></instance_attributes></primitive></resources>\
    <constraints/></configuration><status/></cib>";

#[test]
fn a_cib_is_read_in_every_form_that_libxml2_reads() {
    let scratch = Scratch::new();
    scratch.file("cib", CIB);
    let declared = |name: &str| {
        format!("(echo '<?xml version=\"1.0\" encoding=\"{name}\"?>'; cat cib) | iconv -t {name}")
    };
    let forms = [
        declared("ISO-8859-1"),
        declared("UTF-16BE"),
        "iconv -t UTF-16 cib".into(),
        "gzip <cib".into(),
    ];
    for form in forms {
        let verify = format!("{form} >input; xmllint --noout input; $OCFKIT verify input");
        shell(scratch.dir(), &verify)
            .exits(1)
            .says("a sets café, which");
    }
    for part in ["resources", "primitive"] {
        shell(
            scratch.dir(),
            &format!("xmllint --xpath //{part} cib | $OCFKIT verify -"),
        )
        .exits(1)
        .says("a sets café");
    }
    shell(
        scratch.dir(),
        "iconv -t ISO-8859-1 cib >input; $OCFKIT verify input",
    )
    .exits(2)
    .says("input:1:241: this is not UTF-8");
    shell(
        scratch.dir(),
        "gzip <cib | head -c 60 >input; $OCFKIT verify input",
    )
    .exits(2)
    .says("cannot read input");
}

#[test]
fn the_text_output_of_crmsh_or_pcs_is_refused_with_the_command_for_xml() {
    let scratch = Scratch::new();
    scratch.file("cib.xml", &CIB.replace("café", "fake"));
    confined(&format!(
        "export PATH={}:$PATH CIB_file={}
        crm configure show >crm.txt; grep -q '^primitive a' crm.txt
        $OCFKIT verify crm.txt 2>&1 | grep -F 'crm configure show xml'
        printf 'Cluster Name: debian\\nResources:\\n  Resource: a\\n' | $OCFKIT verify - 2>&1 | grep -F 'pcs cluster cib'
        crm configure show xml | $OCFKIT verify -",
        real_tools(),
        scratch.path("cib.xml")
    ))
    .exits(0);
}

#[test]
fn metadata_is_well_formed_exactly_when_libxml2_says_so() {
    let scratch = Scratch::new();
    let text = sound_metadata().replace("86400", "café");
    scratch.file("bare", &text);
    scratch.file(
        "declared",
        &text.replace("?>", " encoding=\"ISO-8859-1\"?>"),
    );
    scratch.file("unknown", &text.replace("?>", " encoding=\"no-such\"?>"));
    let agent = scratch.agent("agent", &format!("cat {}", scratch.path("agent.xml")));
    let cases = [
        ("declared", "ISO-8859-1", "\"café\""),
        ("bare", "UTF-16", "\"café\""),
        ("bare", "ISO-8859-1", "not UTF-8"),
        ("unknown", "UTF-8", "unknown encoding"),
    ];
    for (source, encoding, message) in cases {
        let xmllint = shell(
            scratch.dir(),
            &format!("iconv -t {encoding} {source} >agent.xml; xmllint --noout agent.xml"),
        );
        let expected_code = i32::from(xmllint.code != 0);
        for subject in [&agent, &scratch.path("agent.xml")] {
            ocfkit(&["lint", subject])
                .exits(expected_code)
                .says(message);
        }
    }
}

#[test]
fn the_bytes_of_an_ocft_file_reach_bash_unchanged() {
    let scratch = Scratch::new();
    for (encoding, bytes) in [("ISO-8859-1", "e0"), ("UTF-8", "c3a0"), ("UTF-16", "c3a0")] {
        let check = format!("Bash [ $(printf %s $WORD | od -An -tx1 | tr -d ' ') = {bytes} ]");
        scratch.file(
            "text",
            &format!("# Für den Test\nCASE x\n Env WORD=à\n {check}\n"),
        );
        shell(
            scratch.dir(),
            &format!(
                "iconv -t {encoding} text >mine; XDG_STATE_HOME=$PWD $OCFKIT ocft test ./mine"
            ),
        )
        .exits(0);
    }
}

#[test]
fn our_own_formats_are_read_with_a_byte_order_mark() {
    let scratch = Scratch::new();
    scratch.file("café.xml", &sound_metadata());
    scratch.file("text", "version = 1\nlint = 'café.xml'\n");
    let lint = |setup: &str, options: &str| {
        shell(scratch.dir(), &format!("{setup}; $OCFKIT lint {options}"))
    };
    lint("iconv -t UTF-16 text >ocfkit.toml", "--report r.json")
        .exits(0)
        .says("café.xml: conformant");
    lint("iconv -t UTF-16 r.json >base.json", "--baseline base.json")
        .exits(0)
        .never_says("does not have");
    lint("iconv -t ISO-8859-1 text >ocfkit.toml", "")
        .exits(2)
        .says("ocfkit.toml:2:12: this is not UTF-8");
}

#[test]
fn a_full_disk_leaves_the_old_report_as_it_was() {
    let scratch = Scratch::new();
    scratch.file("agent.xml", &sound_metadata());
    let script = "mkdir disk; mount -t tmpfs -o size=16k tmpfs disk; echo old >disk/base.json; chmod 640 disk/base.json
        ln -s disk/base.json link.json; cat /dev/zero >disk/filler || true
        if $OCFKIT lint agent.xml --report link.json; then exit 1; fi
        [ $(cat link.json) = old ]; [ $(ls -A disk | wc -l) = 2 ]; rm disk/filler
        $OCFKIT lint agent.xml --report link.json --report json=/dev/stdout | grep -q '\"schema\"'
        [ -L link.json ]; grep -q schema link.json; [ $(stat -c %a disk/base.json) = 640 ]";
    scratch.file("script", script);
    shell(scratch.dir(), "unshare --mount bash -eu script")
        .exits(0)
        .says("cannot write link.json: No space left");
}
