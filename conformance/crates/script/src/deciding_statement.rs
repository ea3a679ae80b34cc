//! Finds the statement that decided a call's result. The last one is mostly just `exit $rc`.

use crate::statement::{ResultRole, Statement};

/// Follows the exit code back to where it came from. `path` has the statements in the order in
/// which they ran.
pub fn find_deciding_statement<'a>(path: &[&'a Statement]) -> Option<&'a Statement> {
    let mut index = find_exit(path)?;
    while let Some(earlier) = find_source_of_result(path, index) {
        index = earlier;
    }
    Some(path[index])
}

/// The last statement, unless a trap ran after the exit.
fn find_exit(path: &[&Statement]) -> Option<usize> {
    let has_trap = path
        .iter()
        .any(|statement| statement.role == ResultRole::TrapsExit);
    if has_trap && let Some(exit) = path.iter().rposition(|statement| statement.exits) {
        return Some(exit);
    }
    path.len().checked_sub(1)
}

/// The earlier statement whose result the one at `index` only hands on.
fn find_source_of_result(path: &[&Statement], index: usize) -> Option<usize> {
    match &path[index].role {
        ResultRole::PassesStatusOn | ResultRole::StoresStatus(_) => index.checked_sub(1),
        ResultRole::ReturnsVariable(variable) => find_source_of_value(&path[..index], variable),
        ResultRole::Unrelated
        | ResultRole::Assigns(_)
        | ResultRole::StoresCallResult(_)
        | ResultRole::TrapsExit => None,
    }
}

/// The last assignment to a variable, or the last statement of the function that it calls.
fn find_source_of_value(path: &[&Statement], variable: &str) -> Option<usize> {
    let index = path
        .iter()
        .rposition(|statement| statement.role.writes(variable))?;
    let assignment = path[index];
    if !matches!(assignment.role, ResultRole::StoresCallResult(_)) {
        return Some(index);
    }
    let statements_of_callee = path[index + 1..]
        .iter()
        .take_while(|statement| statement.function != assignment.function);
    Some(index + statements_of_callee.count())
}
