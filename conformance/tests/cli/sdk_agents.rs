use crate::support::*;

#[test]
fn the_reference_agents_raise_nothing() {
    let check =
        |name: &str, args: &[&str]| ocfkit(&[&["check", &sdk_agent(name), "--deny", "advice"], args].concat()).exits(0);
    check("dummy", &[]);
    check("stateful", &["-o", "state={dir}/state"]).says("with a stop announced, it gives 0 and stays stopped");
    check("daemon", &["-o", "binfile=/bin/sleep", "-o", "cmdline_options=600", "-o", "user=nobody", "--timeout", "5s"]);
}

#[test]
fn the_daemon_agent_supervises_a_real_forking_server() {
    let config = "echo 'pid {dir}/pid; error_log {dir}/error.log; events {} http { access_log off; server { listen 8080; } }' >{dir}/nginx.conf";
    let parameters =
        ["binfile=nginx", "cmdline_options=-c {dir}/nginx.conf", "forking=yes", "pidfile={dir}/pid", "port=8080"]
            .map(|pair| ["-o", pair])
            .concat();
    let agent = sdk_agent("daemon");
    ocfkit(&[&["check", &agent, "--quick", "--deny", "should", "--setup", config], &parameters[..]].concat()).exits(0);
    // Only the master is killed, and its workers keep the port.
    let orphan = [
        "--setup",
        config,
        "--crash",
        "kill -KILL $(cat {dir}/pid)",
        "start",
        "fault:crash",
        "monitor",
        "stop",
        "start",
    ];
    ocfkit(&[&["run", &agent], &parameters[..], &orphan].concat())
        .says("has died and left other processes")
        .says("stop -> 0")
        .never_says("start -> 1");
}

#[test]
fn pacemakers_tools_accept_and_drive_them() {
    let dir = sdk_agent("");
    confined(&format!(
        r#"
        for tool in crm_resource cibadmin crm_mon; do ln -sf {tools}/$tool /usr/sbin/; done
        cibadmin --empty >cib.xml
        try() {{
            name=$1; shift
            install -D {dir}/$name /usr/lib/ocf/resource.d/ocfkit/$name
            pcs -f cib.xml resource create $name ocf:ocfkit:$name "$@" 2>&1 | tee said; [ ! -s said ]
            crm ra info ocf:ocfkit:$name | grep -q Parameters
            for action in validate force-start force-check force-stop; do
                CIB_file=cib.xml crm_resource --resource $name --$action | tee said; grep -q 'returned 0' said
            done
        }}
        try dummy; try stateful; try daemon binfile=/bin/sleep cmdline_options=600
        pcs -f cib.xml resource promotable stateful notify=true"#,
        tools = real_tools()
    ))
    .exits(0);
}
