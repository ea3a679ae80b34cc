//! The text of every command's `--help`. After a wanted change, run this test with
//! `INSTA_UPDATE=always`.

use std::process::Command;

fn help(command: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_ocfkit"))
        .args(command)
        .arg("--help")
        .env_clear()
        .env("COLUMNS", "100")
        .env("HOME", "/nonexistent")
        .output()
        .unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// The names under the heading "Commands:".
fn subcommands(help: &str) -> Vec<&str> {
    let Some((_, section)) = help.split_once("\nCommands:\n") else {
        return Vec::new();
    };
    section
        .lines()
        .map_while(|line| line.strip_prefix("  "))
        .filter_map(|line| line.split(' ').next())
        .filter(|name| !name.is_empty() && *name != "help")
        .collect()
}

fn assert_snapshots(command: &[&str]) {
    let text = help(command);
    let name = [&["ocfkit"], command].concat().join("-");
    insta::assert_snapshot!(name, text);
    for subcommand in subcommands(&text) {
        assert_snapshots(&[command, &[subcommand]].concat());
    }
}

#[test]
fn every_command_has_the_recorded_help() {
    assert_snapshots(&[]);
}
