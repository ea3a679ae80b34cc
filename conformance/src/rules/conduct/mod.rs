//! Rules that judge every call of every case.

super::family! {
    timeouts,
    headroom,
    exit_codes,
    output,
    pipes,
    tool_use,
    exit_reasons,
}
