//! Makes the unoptimised program quicker to start.

fn is_set(name: &str, value: &str) -> bool {
    std::env::var(name).is_ok_and(|found| found == value)
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A check starts this program thousands of times. Unoptimised, it has some 90,000 addresses
    // to relocate each time.
    if is_set("OPT_LEVEL", "0") && is_set("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
