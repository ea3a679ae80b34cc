//! Finds the statement that decided a call's result. The last one is mostly just `exit $rc`.

use crate::statement::{Role, Statement};

/// The place in `path` of the statement that the exit code came from.
pub fn decider(path: &[&Statement]) -> Option<usize> {
    let has_trap = path.iter().any(|it| it.role == Role::Traps);
    let mut at = path
        .iter()
        .rposition(|it| has_trap && it.exits)
        .or(path.len().checked_sub(1))?;
    loop {
        let earlier = match &path[at].role {
            Role::Relays | Role::Keeps(_) => at.checked_sub(1),
            Role::Returns(name) => {
                path[..at]
                    .iter()
                    .rposition(|it| it.role.stores(name))
                    .map(|set| {
                        let callee = path[set + 1..at]
                            .iter()
                            .take_while(|it| it.function != path[set].function)
                            .count();
                        if matches!(path[set].role, Role::Receives(_)) {
                            set + callee
                        } else {
                            set
                        }
                    })
            }
            Role::Plain | Role::Sets(_) | Role::Receives(_) | Role::Traps => None,
        };
        let Some(earlier) = earlier else {
            return Some(at);
        };
        at = earlier;
    }
}
