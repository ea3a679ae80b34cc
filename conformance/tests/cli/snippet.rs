use crate::support::*;

#[test]
fn each_tool_stores_the_value_that_was_given() {
    let scratch = Scratch::new();
    let value = scratch.file("value", r#"/run/it's a "$b" \c <d>&;#e=f"#);
    confined(&format!(
        r#"
        for tool in crm_resource cibadmin crm_mon; do ln -sf {tools}/$tool /usr/sbin/; done
        snippet() {{ $OCFKIT snippet ocf:pacemaker:Stateful --no-sandbox -n demo -o "state=$(cat {value})" --for $1; }}
        export CIB_file=$PWD/cib.xml
        for tool in pcs crm cib; do
            cibadmin --empty >cib.xml
            pcs -f cib.xml property set stonith-enabled=false
            case $tool in
                pcs) snippet pcs | sed '1s/^pcs/pcs -f cib.xml/' | sh ;;
                crm) snippet crm >script; crm configure load update script ;;
                cib) snippet cib | cibadmin --create --scope resources --xml-pipe ;;
            esac
            crm_verify --xml-file cib.xml
            [ "$(crm_resource -r demo -g state)" = "$(cat {value})" ] || {{ echo $tool; cat cib.xml; exit 1; }}
            [ "$(crm_resource -r demo-clone --meta -g promotable)" = true ]
            [ "$(grep -c 'name="monitor"' cib.xml)" = 2 ]
        done
        snippet puppet >site.pp; puppet parser validate site.pp"#,
        tools = real_tools()
    ))
    .exits(0);
}

#[test]
fn a_definition_that_would_be_wrong_is_refused() {
    let snippet = |more: &[&str]| ocfkit(&[&["snippet", "ocf:heartbeat:IPaddr2", "--for", "pcs"], more].concat());
    snippet(&[]).exits(2).says("requires -o for ip");
    snippet(&["-o", "ip=192.0.2.1", "-o", "arp_count=x"]).exits(2).says("arp_count must be an integer");
    snippet(&["-o", "ip=192.0.2.1", "-n", "a b"]).exits(2).says("cannot name a resource");
    for (tool, value) in [("pcs", "fake="), ("crm", "fake=é"), ("crm", r"fake=end\")] {
        ocfkit(&["snippet", "ocf:pacemaker:Dummy", "--for", tool, "-o", value]).exits(2).says("use --for cib");
    }
    ocfkit(&["snippet", "ocf:heartbeat:pgsqlms", "--for", "crm"]).exits(0).says("interval=15s").says("interval=16s");
}
