use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "awkward-path",
    level: Level::Should,
    summary: "spaces and pattern characters in a path do no harm",
    source: "Good practice",
    explanation: "An unquoted variable splits at spaces and expands patterns, so the agent misreads its state or \
                  touches the wrong file. ocfkit repeats the life cycle with {dir} under such a name. An agent that \
                  refuses the value in validate-all passes.",
    needs: "probe-when-stopped start-when-stopped stop-when-running stop-leaves-nothing probe-when-running \
            promote-when-running demote-when-promoted",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let inputs: Vec<_> = lab
        .survey
        .paths
        .iter()
        .filter(|input| input.path.starts_with(DIR) && input.rest.is_empty())
        .collect();
    if inputs.is_empty() {
        return NotPassed::inapplicable("no parameter is a path in {dir}");
    }
    lab.need_sandbox()?;
    lab.each(["space", "pattern"], |kind| {
        let (what, name) = if kind == "space" {
            ("a space", "two words")
        } else {
            ("pattern characters", "a[1]*+")
        };
        let mut case = lab.troubled_case(State::Stopped)?;
        case.machine
            .sandbox
            .symlink(".".as_ref(), lab.expand(&format!("{DIR}/{name}")).as_ref())?;
        case.disturb(format!("{DIR}/{name} becomes another name for {DIR}"));
        for input in &inputs {
            // A path that is repeated in another value, such as a command line, has to stay as it is there.
            let repeated = lab.parameters.iter().any(|(other, value)| {
                *other != input.name && value.contains(' ') && value.contains(&input.path)
            });
            if !repeated {
                case.set(
                    &input.name,
                    Some(&input.path.replacen(DIR, &format!("{DIR}/{name}"), 1)),
                )?;
            }
        }
        if lab.metadata.advertises(&Action::ValidateAll) {
            let validation = case.call(Step::Validate(None))?;
            let stumbled = [
                "unexpected operator",
                "operator expected",
                "too many arguments",
            ]
            .iter()
            .any(|complaint| validation.outcome.stderr.contains(complaint));
            if validation.gave(Code::CONFIGURED) && !stumbled {
                return Ok(());
            }
        }
        case.whole_life()
            .given(&format!("with {what} in its paths"))
    })
}
