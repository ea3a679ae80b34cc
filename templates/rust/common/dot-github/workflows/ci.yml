name: CI
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    env:
      OCFKIT_GIT: ${{ vars.OCFKIT_GIT }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo clippy --all-targets -- -D warnings
      - run: cargo test
      - run: cargo install --locked --git "${OCFKIT_GIT:?set the repository variable OCFKIT_GIT}" ocfkit
      # Ubuntu denies user namespaces to unconfined programs, and the sandbox needs them.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: ocfkit check --deny should --report "markdown=$GITHUB_STEP_SUMMARY"
