//! The agents that are written with the SDK, under the checker and under Pacemaker's own tools.

use crate::support::*;

#[test]
fn the_reference_agents_raise_nothing() {
    let check = |name: &str, args: &[&str]| {
        ocfkit(&[&["check", &sdk_agent(name), "--deny", "advice"], args].concat()).exits(0)
    };
    check("dummy", &[]);
    check("stateful", &["-o", "state={dir}/state"])
        .says("with a stop announced, it gives 0 and stays stopped");
    check(
        "daemon",
        &[
            "-o",
            "binfile=/bin/sleep",
            "-o",
            "cmdline_options=600",
            "-o",
            "user=nobody",
            "--timeout",
            "5s",
        ],
    );
}

#[test]
fn the_address_example_conforms() {
    let link = "ip link add eth0 up type veth peer name peer0; ip link set peer0 up; ip address add 192.0.2.1/24 dev eth0";
    let agent = sdk_agent("example-address");
    let mut args = vec!["check", &agent, "--deny", "should", "--setup", link];
    args.extend(["-o", "ip=192.0.2.50", "-o", "nic=eth0"]);
    args.extend(quick_unless_soaking());
    ocfkit(&args).exits(0);
}

#[test]
fn the_daemon_agent_supervises_a_real_forking_server() {
    let config = "echo 'pid {dir}/pid; error_log {dir}/error.log; events {} http { access_log off; server { listen 8080; } }' >{dir}/nginx.conf";
    let parameters = [
        "binfile=nginx",
        "cmdline_options=-c {dir}/nginx.conf",
        "forking=yes",
        "pidfile={dir}/pid",
        "port=8080",
    ]
    .map(|pair| ["-o", pair])
    .concat();
    let agent = sdk_agent("daemon");
    let check = [
        "check", &agent, "--quick", "--deny", "should", "--setup", config,
    ];
    ocfkit(&[&check, &parameters[..]].concat()).exits(0);
    // Only the master is killed, and its workers keep the port.
    let kill_master = [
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
    ocfkit(&[&["run", &agent], &parameters[..], &kill_master].concat())
        .says("has died and left other processes")
        .says("stop -> 0")
        .never_says("start -> 1");
}

/// Runs a script in which `expect CODE ACTION` calls the daemon agent, for a program that forks.
fn with_forking_daemon(script: &str) {
    confined(&format!(
        r#"
        export OCF_RESOURCE_INSTANCE=t OCF_RESKEY_CRM_meta_timeout=3000 OCF_RESKEY_forking=1 OCF_RESKEY_pidfile=$PWD/pid
        expect() {{ code=0; {} "$2" 2>said || code=$?; [ $code = "$1" ] || {{ echo "$2 gave $code"; cat said; exit 1; }}; }}
        await() {{ timeout 20 sh -c "until $1; do sleep 0.05; done"; }}
        gone() {{ if pgrep -a --runstates R,S,D,T -x "$1"; then exit 1; fi; }}
        {script}"#,
        sdk_agent("daemon")
    ))
    .exits(0);
}

#[test]
fn a_forking_daemon_is_found_although_the_agent_did_not_launch_it() {
    with_forking_daemon(
        r#"
        echo "pid $PWD/pid; error_log $PWD/log; events {} http { access_log off; }" >conf
        export OCF_RESKEY_binfile=/usr/sbin/nginx OCF_RESKEY_cmdline_options="-c $PWD/conf"
        by_hand() { /usr/sbin/nginx -c $PWD/conf; await '[ -s pid ]'; }
        by_hand; expect 0 monitor; expect 0 start; expect 0 stop; gone nginx
        expect 0 start; kill $(cat pid); await '[ ! -e pid ]'; by_hand; expect 0 monitor; expect 0 stop; gone nginx
        # It replaces its main process.
        expect 0 start; old=$(cat pid); kill -USR2 $old; await '[ -s pid.oldbin ] && [ -s pid ]'
        kill -QUIT $old; await '[ ! -e pid.oldbin ]'; expect 0 monitor; expect 0 stop; gone nginx
        # Another program is a stranger, and so is the same one if it is younger than the file.
        sleep 600 & echo $! >pid; expect 7 monitor; expect 0 stop; kill $!
        rm pid; by_hand; touch -d '1 hour ago' pid; expect 7 monitor"#,
    );
}

#[test]
fn a_forking_daemon_that_writes_no_pid_is_not_lost() {
    with_forking_daemon(
        r#"
        export OCF_RESKEY_binfile=sh OCF_RESKEY_logfile=$PWD/log OCF_RESKEY_user=0
        export OCF_RESKEY_cmdline_options="-c 'setsid env -i sleep 600 &'"
        expect 1 start; pgrep -x sleep; expect 0 stop; gone sleep
        export OCF_RESKEY_cmdline_options="-c '(sleep 0.1; echo bad line 3 >&2) &'"
        expect 1 start; grep 'ended at once: bad line 3' said"#,
    );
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
        pcs -f cib.xml resource promotable stateful notify=true

        CIB_file=cib.xml crm_resource --resource dummy --force-start -VV 2>&1 | grep 'calling start'
        pcs -f cib.xml resource update dummy trace_ra=1 --force
        CIB_file=cib.xml crm_resource --resource dummy --force-stop 2>&1 | grep 'observed stopped'
        # pcs asks for XML, and shows the reason only if the agent prints none.
        pcs -f cib.xml resource create bad ocf:ocfkit:dummy state=relative --agent-validation 2>&1 | grep 'must be an absolute path'"#,
        tools = real_tools()
    ))
    .exits(0);
}
