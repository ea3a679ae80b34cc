//! A secret's value shows nowhere, and an agent that shows it is caught.

use std::os::unix::fs::PermissionsExt;

use crate::own_tests::{project, test};
use crate::support::*;

/// It shows its password in every way that it can think of, and runs it as a command too.
const TALKATIVE: &str = r#"
password=${OCF_RESKEY_password:-}
stop() {
    vendor login "$password"
    vendor other --token $password
    python3 -c 'import json, sys, urllib.parse as u; p = sys.argv[1]; print(u.quote(p), u.quote_plus(u.quote(p)), json.dumps([p]), repr(p))' "$password"
    printf 'app:%s' "$password" | base64 -w 0
    bash -c 'printf " %q\n" "$(printf %q "$1")"' - "$password"
    $password
    fail 1 "$(printf '%0120d' 0) $password"
}"#;

/// Words that occur in no report by chance, with signs between them that each encoding spells in its own way.
fn invent(random: &mut fastrand::Rng) -> (String, Vec<String>) {
    let signs: Vec<char> = " #/'\"\\%&<+:$é".chars().collect();
    let words: Vec<String> = (0..3)
        .map(|_| format!("Zq{}x", random.u32(10_000..99_999)))
        .collect();
    let mut secret = words[0].clone();
    for word in &words[1..] {
        secret.push(signs[random.usize(..signs.len())]);
        secret += word;
    }
    (secret, words)
}

#[test]
fn no_secret_reaches_any_output() {
    in_parallel((0..6).collect(), |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (first, first_words) = invent(&mut random);
        let (later, later_words) = invent(&mut random);
        let literal = |text: &str| serde_json::to_string(text).unwrap();
        let rotation = test(
            "rotated",
            &format!(
                "{{ set = {{ password = {} }} }}, {{ call = 'stop' }}",
                literal(&later)
            ),
        );
        let set = format!(
            "[[agent.mock]]\ncommand = 'vendor'\nargs = 'login'\n{rotation}[[agent.set]]\nname = 'a'"
        );
        let scratch = project(
            TALKATIVE,
            &format!("{set}\nparameters.password = {}", literal(&first)),
        );
        scratch.file("later", &later);
        let reports: String = ["json", "xml", "sarif", "md", "html", "lcov"]
            .map(|it| format!(" --report r.{it}"))
            .concat();
        let said = shell(
            scratch.dir(),
            &format!(
                "$OCFKIT check -v --only own-test,stop-when-stopped {reports} || cat r.*
                $OCFKIT run --suite ocfkit.toml 'web [a]' --trace --lines stop stop \"set:password=$(cat later)\" stop"
            ),
        );
        let mut said = said
            .exits(1)
            .says("own-test:rotated")
            .says("********: not found")
            .says("the parameter password becomes");
        for word in first_words.iter().chain(&later_words) {
            said = said.never_says(word);
        }
    });
}

#[test]
fn an_id_holds_no_secret_and_an_older_one_that_does_still_covers_its_failure() {
    let secret = "Numbat#Quoll7";
    let scratch = project("start() { $OCF_RESKEY_password; sound_start; }", "");
    let check = |more: &str| {
        let options = format!(
            "-o 'password={secret}' --only interpreter-errors,start-when-stopped --deny should {more}"
        );
        shell(scratch.dir(), &format!("$OCFKIT check {options}")).never_says("Numbat")
    };
    check("--report base.json")
        .exits(1)
        .says("id interpreter-errors:not-found:********:");
    scratch.file(
        "base.json",
        &scratch.read("base.json").replace("********", secret),
    );
    check("--baseline base.json")
        .exits(0)
        .says("1 in the baseline");
    scratch.variant("");
    check("--baseline base.json --format json")
        .exits(0)
        .says("\"fixed\"");
}

#[test]
fn a_suite_that_is_given_a_secret_is_private() {
    let scratch = Scratch::new();
    scratch.variant("unknown() { return 1; }");
    let save = |suite: &str, more: &str| {
        let options = format!(
            "-o 'pidfile={{dir}}/pid' {more} --suite {suite} --save unknown-action:stopped"
        );
        shell(
            scratch.dir(),
            &format!("umask 022; $OCFKIT check ./variant {options}"),
        )
        .exits(0)
        .never_says("Numbat");
        std::fs::metadata(scratch.path(suite))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(save("plain.toml", ""), 0o644);
    assert_eq!(save("plain.toml", "-o password=Numbat7"), 0o600);
    assert_eq!(save("new.toml", "-o password=Numbat7"), 0o600);
}

#[test]
fn a_leak_is_caught_wherever_it_happens() {
    let password = "${OCF_RESKEY_password:-}";
    let cases = [
        (
            format!(
                "check_host() {{ [ -x \"$program\" ] || fail 5 \"no program for {password}\"; }}"
            ),
            "",
            "validate-all puts",
        ),
        (
            format!(
                "stop() {{ running || [ ! -e \"$pidfile\" ] || echo \"dead {password}\"; sound_stop; }}"
            ),
            "",
            "stop puts",
        ),
        (
            format!("reload() {{ env true \"$(printf 'app:%s' \"{password}\" | base64)\"; }}"),
            "",
            "in a command line",
        ),
        (
            format!("unknown() {{ echo \"{password}\" | sed s/#/%23/; return 3; }}"),
            "-o password=Numbat#7",
            "no-such-action puts",
        ),
    ];
    in_parallel(cases.to_vec(), |(changes, options, said)| {
        let command = format!(
            "$OCFKIT check {options} --no-lines --only secrets-kept,unknown-action --deny should"
        );
        shell(project(&changes, "").dir(), &command)
            .exits(1)
            .says("should [secrets-kept]")
            .says(said)
            .never_says("Numbat");
    });
}

#[test]
fn the_drop_in_for_ocf_tester_masks_too() {
    let scratch = Scratch::new();
    let agent = scratch.variant("start() { echo \"using $OCF_RESKEY_password\"; return 1; }");
    confined(&format!(
        "$OCFKIT tester -n a -o pidfile=/run/pid -o 'password=Numbat#7' {agent}"
    ))
    .says("using ********")
    .never_says("Numbat");
}
