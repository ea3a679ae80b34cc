pub fn is_sabotaged(_: &str) -> bool {
    false
}
