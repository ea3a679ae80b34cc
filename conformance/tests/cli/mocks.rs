//! Mocks of commands and HTTP services.

use crate::own_tests::{play, project, test};
use crate::support::*;

#[test]
fn a_command_answers_by_its_arguments_in_turn_or_by_a_script() {
    let mocks = r#"
        [[agent.mock]]
        command = "vendor"
        args = "get *-state"
        answers = [{ stdout = "pending", exit = 3 }, { stdout = "ready" }]
        [[agent.mock]]
        command = "/opt/acme/bin/counter"
        script = 'echo "$1" >>"$STATE/seen"; cat "$STATE/seen" - | wc -l'
        [[agent.mock]]
        command = "awk"
        args = "mocked"
        stderr = "in {dir}"
        [[agent.mock]]
        command = "crm_node"
        args = "-l"
        stdout = "9 far member""#;
    play(
        "reload() { /bin/mkdir /run/made; }",
        mocks,
        &[
            (
                "{ run = 'vendor -v get disk-state', expect = 3, output = 'pending' }, { run = 'vendor get a-state; vendor get a-state', output = \"ready\\nready\" }",
                "pass",
            ),
            (
                "{ run = 'vendor a-state get', expect = 127, output = 'no mock answers `vendor a-state get`' }",
                "pass",
            ),
            (
                "{ run = '/opt/acme/bin/counter a', output = '1' }, { run = 'echo x | /opt/acme/bin/counter b', output = '3' }",
                "pass",
            ),
            (
                "{ run = 'awk mocked', output = 'in /ocfkit/dir' }, { run = '''awk 'BEGIN { print 6 * 7 }' ''', output = '42' }",
                "pass",
            ),
            (
                "{ run = 'crm_node -l; crm_node -n', output = \"9 far member\\nn1\" }",
                "pass",
            ),
            (
                "{ mock = 'mkdir', args = '/run/*', exit = 32 }, { call = 'reload-agent', expect = 32 }, { call = 'start' }",
                "pass",
            ),
            (
                "{ mock = 'mkdir', script = 'mkdir \"$1.other\"' }, { call = 'reload-agent' }, { run = 'test -d /run/made.other' }",
                "pass",
            ),
            (
                "{ mock = 'mkdir', delay = '1min' }, { call = 'start', within = '200ms' }",
                "an answer within 200ms",
            ),
            (
                "{ mock = 'vendor', stdout = 'newer' }, { run = 'vendor get a-state', output = 'newer' }",
                "pass",
            ),
        ],
    );
}

#[test]
fn a_command_that_is_let_through_finds_its_own_files() {
    let install = r#"{ run = """
        mkdir -p /opt/acme/bin /opt/acme/share
        echo greetings >/opt/acme/share/text
        echo '#!/bin/sh' >/opt/acme/bin/tool
        echo 'cat "$(dirname "$(readlink -f "$0")")/../share/text" && echo "from ${0##*/}"' >>/opt/acme/bin/tool
        chmod +x /opt/acme/bin/tool
        ln -s /opt/acme/bin/tool /usr/bin/acme""" }"#;
    let call =
        r#"{ call = 'reload-agent', output = "greetings\nfrom tool\ngreetings\nfrom acme" }"#;
    let mocked =
        "{ mock = '/opt/acme/bin/tool', args = 'other' }, { run = '/opt/acme/bin/tool other' }";
    let warned = r#"{ warn = 'acme' }, { call = 'reload-agent', output = "greetings\nfrom acme" }"#;
    play(
        "reload() { /opt/acme/bin/tool && acme; }",
        "",
        &[
            (&format!("{install}, {call}"), "pass"),
            (&format!("{install}, {warned}, {warned}, {call}"), "pass"),
            (
                &format!(
                    "{install}, {mocked}, {{ run = '/opt/acme/bin/tool', output = 'greetings' }}"
                ),
                "pass",
            ),
            (
                &format!(
                    "{install}, {mocked}, {{ warn = 'acme' }}, {{ call = 'reload-agent', output = 'greetings' }}"
                ),
                "pass",
            ),
        ],
    );
}

#[test]
fn a_service_answers_in_the_sandboxs_own_network() {
    let mocks = r#"
        [[agent.mock]]
        url = "http://192.0.2.7/state"
        answers = [{ status = 503 }, { body = '{"up": true}', headers = { X-Turn = 2 } }]
        [[agent.mock]]
        url = "https://api.example.test:8443/v1/*?mode=echo"
        method = "put"
        script = 'echo "Status: 201"; echo "$REQUEST_METHOD $REQUEST_URI $HTTP_X_TOKEN $(cat)"'"#;
    let put =
        "curl -sS -X PUT -w %{http_code} -H X-Token:t https://api.example.test:8443/v1/a?mode=echo";
    let upload = |curl_options: &str| {
        format!(
            "{{ run = 'printf body | {put} {curl_options}', output = \"PUT /v1/a?mode=echo t body\\n201\" }}"
        )
    };
    let plain = upload("-d body");
    let chunked = upload("-T - -H Expect:100-continue");
    play(
        "reload() { curl -si -X PUT https://api.example.test:8443/v1/a?mode=echo; }",
        mocks,
        &[
            (
                "{ run = 'curl -f 192.0.2.7/state', expect = 22 }, { run = 'curl -i 192.0.2.7/state?x', output = \"application/json\\r\\nX-Turn: 2\" }",
                "pass",
            ),
            (
                "{ run = 'curl -s https://api.example.test:8443/v1/a?mode=echo', output = 'no mock answers GET' }",
                "pass",
            ),
            (
                r#"{ mock = 'http://a.test', script = 'printf "Status: 302\nLocation: /b\n\nc: d" | tee "$STATE/said"' }, { run = 'curl -si a.test; test -s "$STATE/said"', output = "Location: /b\r\n\r\nc: d" }"#,
                "pass",
            ),
            (&plain, "pass"),
            (&chunked, "pass"),
            (
                "{ mock = 'http://[2001:db8::1]:81', script = 'exit 1' }, { run = 'curl -si http://[2001:db8::1]:81/a', output = ' 500 ' }",
                "pass",
            ),
            (
                "{ fail = 'https://api.example.test:8443' }, { call = 'reload-agent', output = ' 503 ' }, { call = 'reload-agent', output = ' 201 ' }",
                "pass",
            ),
            (
                "{ run = 'printf \"junk\\r\\n\\r\\n\" | curl -s telnet://192.0.2.7:80; curl -si 192.0.2.7/state', output = ' 503 ' }",
                "pass",
            ),
        ],
    );
}

#[test]
fn mocks_work_without_root_and_by_name_without_a_sandbox() {
    let command = "[[agent.mock]]\ncommand = 'mkdir'\nargs = '-p'\nexit = 9\n[[agent.mock]]\ncommand = 'vendor'\n";
    let steps = "{ run = 'vendor' }, { call = 'start', expect = 9 }";
    let scratch = project("", &format!("{command}{}", test("a", steps)));
    let check = format!(
        "$OCFKIT check --suite {} --test a --no-sandbox",
        scratch.path("ocfkit.toml")
    );
    confined(&check).exits(0).says("mocked mkdir, vendor");
    let service = "{ mock = 'https://api.test', body = 'hello' }, { run = 'curl -sS https://api.test', output = 'hello' }";
    let script = format!(
        "install $OCFKIT .; cp {} .; sed -i 's|^\\. .*|. '$PWD'/base.sh|' variant",
        test_agent("base.sh")
    );
    scratch.file(
        "ocfkit.toml",
        &(scratch.read("ocfkit.toml") + &test("b", service)),
    );
    shell(
        scratch.dir(),
        &format!(
            "{script}; setpriv --reuid 65534 --regid 65534 --clear-groups ./ocfkit check --only own-test --format lcov"
        ),
    )
    .exits(0)
    .says("end_of_record");
}

#[test]
fn debians_cloud_agents_live_on_mocks() {
    let suite = repo("examples/cloud.toml");
    let check = |name: &str, rules: &str| {
        subject(&[
            "check",
            "--suite",
            &suite,
            "--subject",
            name,
            "--only",
            rules,
        ])
    };
    let shell_agent = check(
        "awsvip",
        "own-test,st*-when-stopped,stop-when-running,stopped-means-gone",
    );
    assert_eq!(
        shell_agent["mocked"],
        serde_json::json!(["/usr/bin/aws", "http://169.254.169.254"])
    );
    assert_eq!(
        failed_rules(&shell_agent, ALL_LEVELS),
        ["stopped-means-gone"],
        "{shell_agent}"
    );
    // Its stop takes a service or a command that fails for a stopped resource.
    let failing = by_debian(
        "169.254.169.254",
        "aws --profile default describe-instances --instance-id --query",
    );
    let results = shell_agent["results"].as_array().unwrap();
    let id = format!("stopped-means-gone:{failing}:fail-in-stop:stop");
    let finding = results.iter().find(|finding| finding["id"] == id).unwrap();
    assert_eq!(finding["level"], "should");
    let repeat = finding["repeat"]
        .as_str()
        .unwrap()
        .replacen("ocfkit", "$OCFKIT", 1);
    shell("/".as_ref(), &repeat)
        .says("stop -> 0 (success)")
        .says("written: /ocfkit/mock-state/192.0.2.10");

    let python_agent = check("gcp-vpc-move-vip", "own-test");
    assert_eq!(
        result(&python_agent, "own-test")["outcome"],
        "pass",
        "{python_agent}"
    );
    assert!(python_agent["notes"].is_null(), "{python_agent}");
}

#[test]
fn the_real_command_never_runs_in_the_place_of_its_mock() {
    let mock = "[[agent.mock]]\ncommand = 'uname'\nstdout = 'mocked'";
    let run = |start: &str, options: &str, mount_options: &str| {
        let scratch = project(&format!("start() {{ {start}; }}"), mock);
        program(
            "install",
            &["-D", "/usr/bin/uname", &scratch.path("vendor/bin/uname")],
        )
        .exits(0);
        let inside = format!(
            "mount -t tmpfs -o {mount_options} none tmp; TMPDIR=$PWD/tmp $OCFKIT run --suite ocfkit.toml web start {options}"
        );
        shell(
            scratch.dir(),
            &format!("mkdir tmp; unshare -nmpf --mount-proc sh -ec '{inside}'"),
        )
        .never_says("Linux")
    };
    run("uname", "--no-sandbox", "exec")
        .exits(0)
        .says("| mocked");
    run("uname", "--no-sandbox", "noexec")
        .exits(2)
        .says("is mounted noexec");
    run("/usr/bin/uname", "--no-sandbox", "exec")
        .exits(2)
        .says("/usr/bin/uname was called past its mock");
    run("PATH=${0%/*}/vendor/bin uname", "", "exec")
        .exits(2)
        .says("vendor/bin/uname was called past its mock");
}

#[test]
fn a_mock_of_the_suite_that_nothing_asks_is_named_and_a_misspelt_one_is_not_green() {
    let check = |command: &str| {
        let settings = format!(
            "[[agent.mock]]\ncommand = '{command}'\n{}",
            test("a", "{ call = 'start' }")
        );
        shell(project("", &settings).dir(), "$OCFKIT check --test a")
    };
    check("vendor")
        .exits(0)
        .says("nothing asked the mock of vendor");
    check("mkdri")
        .exits(2)
        .says("nothing asked the mock of mkdri, and the real mkdir ran");
}
