use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "error-reach",
    level: Level::Should,
    summary: "an error says whether it concerns this node or all of them",
    source: "OCF 1.1, Exit Status Codes",
    explanation: "6 stops the resource on every node, so it is for a configuration that is wrong anywhere. A file or \
                  program that this node lacks is 5 or 2. Nonsense that is called \"not installed\" sends the resource \
                  from node to node in vain.",
    needs: "validate-accepts-good",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let validates = lab.metadata.advertises(&Action::ValidateAll);
    let local = lab.with_each(lab.absences(), |case, _| {
        for made in validates
            .then_some(Step::Validate(Some(10)))
            .into_iter()
            .chain([Op::Start.into()])
        {
            // A start that waits in vain for a missing file says nothing about codes.
            case.terms.patience = case
                .terms
                .patience
                .min(Some(std::time::Duration::from_secs(3)));
            if let Some(call) = case
                .try_call(made)?
                .filter(|call| call.gave(Code::CONFIGURED))
            {
                let reaction =
                    ocfkit_ocf::reaction::to(&Action::Start, call.code(), State::Stopped);
                let failure = case.wrong(&call, "5 (not installed) or 2 (invalid parameter)");
                return Err(failure.causing(format!("Pacemaker {reaction}")).into());
            }
        }
        Ok(())
    });
    let everywhere = lab.with_each(
        lab.omissions()
            .into_iter()
            .chain(lab.nonsense())
            .filter(|_| validates)
            .collect(),
        |case, mistake| {
            let call = case.call(Step::Validate(None))?;
            if call.gave(Code::INSTALLED) || call.gave(Code::ARGS) {
                // OCF admits 2 for this, and without a path there may really be nothing installed.
                return Err(case
                    .wrong(&call, Code::CONFIGURED.to_string())
                    .only_if(
                        call.gave(Code::ARGS) || mistake.value.is_none(),
                        Level::Advice,
                    )
                    .into());
            }
            Ok(())
        },
    );
    NotPassed::gravest([local, everywhere])
}
