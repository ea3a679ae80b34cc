use crate::prelude::*;

pub const RULE: Rule = Rule {
    name: "optional-is-optional",
    level: Level::Should,
    summary: "a parameter that is not marked required can be left out",
    source: "Good practice",
    explanation: "Tools accept a configuration without it, and the resource then stops on every node. Parameters of \
                  which one or another is needed are not reported if another is left to supply.",
    needs: "validate-accepts-good",
    check: Check::Stress(check),
};

fn check(lab: &RuleContext) -> RuleResult {
    let parameters = &lab.metadata.parameters;
    let optional = Vec::from_iter(
        parameters
            .iter()
            .filter(|it| !it.required && it.default.is_none()),
    );
    let given = Vec::from_iter(
        optional
            .iter()
            .copied()
            .filter(|it| lab.given(&it.name).is_some()),
    );
    lab.with_each(
        given.iter().copied().map(Mistake::omission).collect(),
        |case, mistake| {
            // Another optional parameter may be what makes this one necessary.
            for parameter in parameters
                .iter()
                .filter(|it| !it.required && it.kind != "string" && lab.given(&it.name).is_some())
            {
                case.set(&parameter.name, None)?;
            }
            for parameter in given
                .iter()
                .filter(|it| !lab.survey.paths.iter().any(|input| input.name == it.name))
            {
                case.set(&parameter.name, None)?;
            }
            let validates = lab.metadata.advertises(&Action::ValidateAll);
            let call = case.call(if validates {
                Action::ValidateAll
            } else {
                Action::Start
            })?;
            let said = call.output().to_lowercase();
            let has_alternative = optional.iter().any(|other| {
                let is_unset = other.name != mistake.name
                    && !case.instance.parameters.contains_key(&other.name);
                is_unset && said.contains(&other.name.to_lowercase())
            });
            if call.gave(Code::CONFIGURED) && !has_alternative {
                return Err(case
                    .wrong(&call, "success, or required=\"1\" in the metadata")
                    .into());
            }
            Ok(())
        },
    )
}
