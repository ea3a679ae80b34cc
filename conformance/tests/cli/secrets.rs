//! A secret's value shows nowhere, and an agent that shows it is caught.

use std::os::unix::fs::PermissionsExt;

use crate::own_tests::{project, test};
use crate::support::*;

/// A stop that prints its password in many encodings, and runs it as a command too.
const LEAKY_STOP: &str = r#"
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

struct RandomSecret {
    value: String,
    /// Its parts that occur in no report by chance. Each encoding spells the signs between them in
    /// its own way.
    words: Vec<String>,
}

impl RandomSecret {
    fn generate(random: &mut fastrand::Rng) -> Self {
        let signs: Vec<char> = " #/'\"\\%&<+:$é".chars().collect();
        let words: Vec<String> = (0..3)
            .map(|_| format!("Zq{}x", random.u32(10_000..99_999)))
            .collect();
        let mut value = words[0].clone();
        for word in &words[1..] {
            value.push(signs[random.usize(..signs.len())]);
            value += word;
        }
        Self { value, words }
    }

    fn to_toml(&self) -> String {
        serde_json::to_string(&self.value).unwrap()
    }
}

#[test]
fn no_secret_reaches_any_output() {
    in_parallel((0..6).collect(), |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let first = RandomSecret::generate(&mut random);
        let later = RandomSecret::generate(&mut random);

        let steps = format!(
            "{{ set = {{ password = {} }} }}, {{ call = 'stop' }}",
            later.to_toml()
        );
        let rotation = test("rotated", &steps);
        let mock = "[[agent.mock]]\ncommand = 'vendor'\nargs = 'login'\n";
        let set = format!(
            "[[agent.set]]\nname = 'a'\nparameters.password = {}",
            first.to_toml()
        );
        let scratch = project(LEAKY_STOP, &format!("{mock}{rotation}{set}"));
        scratch.file("later", &later.value);

        let reports: String = ["json", "xml", "sarif", "md", "html", "lcov"]
            .map(|extension| format!(" --report r.{extension}"))
            .concat();
        let script = format!(
            "$OCFKIT check -v --only own-test,stop-when-stopped {reports} || cat r.*
            $OCFKIT run --suite ocfkit.toml 'web [a]' --trace --lines stop stop \"set:password=$(cat later)\" stop"
        );
        let mut output = shell(scratch.dir(), &script)
            .exits(1)
            .says("own-test:rotated")
            .says("********: not found")
            .says("the parameter password becomes");
        for word in first.words.iter().chain(&later.words) {
            output = output.never_says(word);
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
    let unmasked = scratch.read("base.json").replace("********", secret);
    scratch.file("base.json", &unmasked);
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
    let mode_after_saving = |suite: &str, more: &str| {
        let options = format!(
            "-o 'pidfile={{dir}}/pid' {more} --suite {suite} --save unknown-action:stopped"
        );
        shell(
            scratch.dir(),
            &format!("umask 022; $OCFKIT check ./variant {options}"),
        )
        .exits(0)
        .never_says("Numbat");
        let metadata = std::fs::metadata(scratch.path(suite)).unwrap();
        metadata.permissions().mode() & 0o777
    };
    assert_eq!(mode_after_saving("plain.toml", ""), 0o644);
    assert_eq!(
        mode_after_saving("plain.toml", "-o password=Numbat7"),
        0o600
    );
    assert_eq!(mode_after_saving("new.toml", "-o password=Numbat7"), 0o600);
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
    in_parallel(cases.to_vec(), |(changes, options, message)| {
        let command = format!(
            "$OCFKIT check {options} --no-lines --only secrets-kept,unknown-action --deny should"
        );
        shell(project(&changes, "").dir(), &command)
            .exits(1)
            .says("should [secrets-kept]")
            .says(message)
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
