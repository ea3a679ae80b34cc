use crate::support::*;

#[test]
fn one_run_gives_every_format_and_agent_output_stays_text() {
    let scratch = Scratch::new();
    let agent = scratch.variant(r#"stop() { printf '<script>alert(1)</script> ]]> \033[2J \001\n```\n# heading\n'; fail 1 '<img src=x> | [a](b)'; }"#);
    let files = ["r.json", "r.xml", "r.sarif", "r.md", "r.html"]
        .map(|name| format!("--report={}", scratch.path(name)));
    ocfkit(
        &[
            &[
                "check",
                &agent,
                "--only",
                "stop-when-stopped,migration,unknown-action",
            ],
            &PIDFILE[..],
            &files.each_ref().map(String::as_str)[..],
        ]
        .concat(),
    )
    .exits(1)
    .never_says("\x1b");

    shell(
        scratch.dir(),
        "xmllint --xpath 'concat(//testsuite/@failures, count(//skipped), //failure)' r.xml",
    )
    .exits(0)
    .says(&format!("11{agent}:3: stop()"))
    .says("expected: 0 (success)")
    .says("<script>alert(1)</script> ]]>");
    let page = scratch.read("r.html");
    assert!(
        page.contains("&lt;script&gt;")
            && !page.contains("<script")
            && !page.contains("<img")
            && !page.contains("://")
    );
    assert!(
        scratch
            .read("r.md")
            .lines()
            .filter(|line| line.contains("<script")
                || line.contains("```")
                || line.contains("heading"))
            .all(|line| line.starts_with("      "))
    );
    let sarif: serde_json::Value = serde_json::from_str(&scratch.read("r.sarif")).unwrap();
    assert_eq!(
        sarif["runs"][0]["results"][0]["ruleId"],
        "stop-when-stopped"
    );
    assert_eq!(sarif["runs"][0]["results"][0]["level"], "error");
    shell(
        scratch.dir(),
        "/usr/bin/python3 -m jsonschema -i r.json $REPO/docs/report.schema.json",
    )
    .exits(0);
}

#[test]
fn sarif_gives_each_alert_a_line_and_makes_none_of_a_waived_finding() {
    let scratch = Scratch::new();
    scratch.agent("agent", "echo '<resource-agent'");
    let alerts = || {
        let sarif = shell(scratch.dir(), "$OCFKIT lint ./agent --format sarif").json();
        sarif["runs"][0]["results"].as_array().unwrap().clone()
    };
    let found = alerts();
    assert_eq!(
        found[0]["locations"][0]["physicalLocation"]["region"]["startLine"],
        1
    );
    let rule = &found[0]["ruleId"];
    scratch.file(
        "ocfkit.toml",
        &format!("version = 1\n[[waiver]]\nrule = {rule}\nreason = 'known'\n"),
    );
    assert_eq!(alerts().len(), found.len() - 1);
}

#[test]
fn the_published_schema_is_current() {
    assert_eq!(
        ocfkit(&["generate", "schema"]).out,
        std::fs::read_to_string(repo("docs/report.schema.json")).unwrap(),
        "run scripts/update-docs"
    );
}
