//! `ocfkit snippet`.

use crate::support::*;

#[test]
fn each_tool_stores_the_value_that_was_given() {
    let scratch = Scratch::new();
    let value = scratch.file("value", r#"/run/it's a "$b" \c <d>&;#e=f"#);
    confined(&format!(
        r#"
        ln -sf {tools}/* /usr/sbin/
        snippet() {{ $OCFKIT snippet ocf:pacemaker:Stateful --no-sandbox -n demo -o "state=$(cat {value})" --for $1; }}
        export CIB_file=$PWD/cib.xml
        for tool in pcs pcs-for-all crm cib; do
            cibadmin --empty >cib.xml
            pcs -f cib.xml property set stonith-enabled=false
            case $tool in
                pcs) snippet pcs | sed 's/^pcs/pcs -f cib.xml/' | sh -e 2>said ;;
                pcs-for-all) snippet 'pcs --pacemaker all' | sed 's/^pcs/pcs -f cib.xml/' | sh -e 2>said ;;
                crm) snippet crm >script; crm configure load update script ;;
                cib) snippet cib | cibadmin --create --scope resources --xml-pipe ;;
            esac
            crm_verify --xml-file cib.xml
            [ "$(crm_resource -r demo -g state)" = "$(cat {value})" ] || {{ echo $tool; cat cib.xml; exit 1; }}
            [ "$(crm_resource -r demo-clone --meta -g promotable)" = true ]
            [ "$(crm_resource -r demo-clone --meta -g notify)" = true ]
            if grep -i -e deprecat -e target-role said cib.xml; then exit 1; fi
            [ "$(grep -c 'name="monitor"' cib.xml)" = 2 ]
        done
        snippet puppet >site.pp; puppet parser validate site.pp"#,
        tools = real_tools()
    ))
    .exits(0);
}

#[test]
fn a_definition_that_would_be_wrong_is_refused() {
    let snippet = |more: &[&str]| {
        ocfkit(&[&["snippet", "ocf:heartbeat:IPaddr2", "--for", "pcs"], more].concat())
    };
    snippet(&[]).exits(2).says("requires -o for ip");
    snippet(&["-o", "ip=192.0.2.1", "-o", "arp_count=x"])
        .exits(2)
        .says("arp_count must be an integer");
    snippet(&["-o", "ip=192.0.2.1", "-n", "a b"])
        .exits(2)
        .says("cannot name a resource");
    for (tool, value) in [("pcs", "fake="), ("crm", "fake=é"), ("crm", r"fake=end\")] {
        ocfkit(&["snippet", "ocf:pacemaker:Dummy", "--for", tool, "-o", value])
            .exits(2)
            .says("use --for cib");
    }
    ocfkit(&["snippet", "ocf:heartbeat:pgsqlms", "--for", "crm"])
        .exits(0)
        .says("interval=15s")
        .says("interval=16s");
}
