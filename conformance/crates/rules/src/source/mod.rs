//! Rules that read a script, and so also judge the lines that no run reaches.

rules! {
    variables_exist,
    functions_exist,
    library_usage,
    status_is_fresh,
    codes_fit_actions,
    patterns_match_whole,
    parameters_match_code,
    defaults_match_code,
    shellcheck,
    pyflakes,
}
