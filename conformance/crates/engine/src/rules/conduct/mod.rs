//! Rules that judge every call of every case.

mod exit_codes;
mod exit_reasons;
mod headroom;
mod interpreter;
mod output;
mod pipes;
mod timeouts;
mod tool_use;

family! {
    timeouts, headroom, exit_codes, output, pipes, tool_use, interpreter, exit_reasons
}
