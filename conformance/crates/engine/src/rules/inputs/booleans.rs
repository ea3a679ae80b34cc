use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "boolean-spellings",
    level: Level::Should,
    summary: "yes, on, 1 and True mean the same as true",
    source: "Good practice",
    explanation: "People write booleans in all the ways that Pacemaker takes. An agent that knows only one leaves a \
                  setting silently off. A spelling that is refused with an error is advice. A setting that leaves no \
                  trace outside the agent cannot be checked.",
    needs: "start-when-stopped",
    check: Check::Stress(check),
};

const SPELLINGS: [&str; 4] = ["yes", "on", "1", "True"];

fn check(lab: &RuleContext) -> RuleResult {
    let current = lab
        .metadata
        .parameters
        .iter()
        .filter(|it| it.kind == "boolean" && !it.is_deprecated());
    let booleans: Vec<&str> = lab
        .options
        .named
        .within_budget(current.map(|it| &*it.name), |name| name);
    if booleans.is_empty() {
        return NotPassed::inapplicable("it has no boolean parameter");
    }
    lab.need_sandbox()?;
    lab.each(booleans, |name| {
        let matters = |only: &[Marks; 2]| {
            only.iter().any(|marks| !marks.is_empty()) && !is_plainly_true(lab, name, &only[1])
        };
        let Some(contrast) =
            lab.contrast([&[(name, Some("false"))], &[(name, Some("true"))]], matters)?
        else {
            return Ok(());
        };
        lab.each(SPELLINGS, |spelling| {
            // One run can be unlucky, so it takes two.
            let attempt = || judge(lab, name, spelling, &contrast.only);
            if attempt().worked()? {
                Ok(())
            } else {
                attempt()
            }
        })
    })
}

/// Whether true changes an exit code, and every spelling changes it alike. That takes no further rounds to believe.
fn is_plainly_true(lab: &RuleContext, name: &str, when_true: &Marks) -> bool {
    let Some(result) = when_true.iter().find(|mark| mark.aspect == Aspect::Result) else {
        return false;
    };
    let shows_it = |spelling: &str| {
        lab.trail(&[(name, Some(spelling))])
            .is_ok_and(|run| run.marks.contains(result))
    };
    lab.map(SPELLINGS, shows_it)
        .is_ok_and(|shown| !shown.contains(&false))
}

fn judge(
    lab: &RuleContext,
    name: &str,
    spelling: &str,
    [when_false, when_true]: &[Marks; 2],
) -> RuleResult {
    let run = lab.trail(&[(name, Some(spelling))])?;
    let shows = |mark: &Mark, word: &str| {
        run.marks.contains(mark)
            || run.marks.contains(&Mark {
                value: mark.value.replace(word, spelling),
                ..mark.clone()
            })
    };
    // Where the value is merely passed on, whoever gets it decides what it means.
    let is_echo = |mark: &Mark, word: &str| {
        mark.value.contains(word) && shows(mark, word) && !run.marks.contains(mark)
    };
    let of_true: Vec<&Mark> = when_true
        .iter()
        .filter(|mark| !is_echo(mark, "true"))
        .collect();
    let of_false: Vec<&Mark> = when_false
        .iter()
        .filter(|mark| !is_echo(mark, "false"))
        .collect();
    if of_true.iter().any(|mark| run.marks.contains(mark))
        || of_true.is_empty() && of_false.is_empty()
    {
        return Ok(());
    }
    let start = run
        .marks
        .iter()
        .find(|mark| mark.aspect == Aspect::Result && mark.place == "start");
    if let Some(refusal) = start.filter(|mark| {
        [Code::CONFIGURED, Code::ARGS]
            .iter()
            .any(|code| mark.value == code.to_string())
    }) {
        let message = format!("{name}={spelling} is refused");
        let failure = Failure::new(
            &run.transcript,
            message,
            "the same as with true",
            refusal.to_string(),
        );
        return Err(failure.only(Level::Advice).into());
    } else if !of_false.iter().all(|mark| run.marks.contains(mark)) {
        return Ok(());
    }
    let expected = of_true
        .first()
        .map_or("the same as with true".into(), |mark| {
            format!("as with true: {mark}")
        });
    let seen = of_false
        .first()
        .map_or("the same as with false".into(), |mark| {
            format!("as with false: {mark}")
        });
    Err(Failure::new(
        &run.transcript,
        format!("{name}={spelling} is taken for false"),
        expected,
        seen,
    )
    .causing("the setting is silently off")
    .into())
}
