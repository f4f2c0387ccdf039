# Copy to .github/workflows/. Set SUBJECT, and build it where the comment says. Set the repository
# variables PROOFRAIL_GIT and PROOFRAIL_REV to Proofrail's git URL and the commit to be judged by.
name: Proofrail

on:
  pull_request:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  SEAM: --port # or --agent
  SUBJECT: ./my-port
  PROOFRAIL_GIT: ${{ vars.PROOFRAIL_GIT }}
  PROOFRAIL_REV: ${{ vars.PROOFRAIL_REV }}

jobs:
  judge:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Build the subject here.

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/proofrail
          key: proofrail-${{ runner.os }}-${{ runner.arch }}-${{ env.PROOFRAIL_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$PROOFRAIL_GIT" --rev "$PROOFRAIL_REV" proofrail
      # Without strace, the checks that a sync comes before the reply cannot run, and --require exits 3.
      - run: sudo apt-get update && sudo apt-get install --yes strace

      - if: github.ref_type != 'tag'
        run: proofrail check "$SEAM" "$SUBJECT" --require approval --out "$RUNNER_TEMP/proofrail"
      - if: github.ref_type == 'tag'
        run: |
          proofrail report "$SEAM" "$SUBJECT" --require approval --out "$RUNNER_TEMP/proofrail"
          cat "$RUNNER_TEMP/proofrail/report.md" >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: proofrail
          path: ${{ runner.temp }}/proofrail

  # A job of its own, so that the subject never runs with the right to sign.
  attest:
    if: github.ref_type == 'tag'
    needs: judge
    runs-on: ubuntu-latest
    permissions:
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: proofrail
      - run: |
          jq .predicate statement.intoto.json >predicate.json
          jq -r '.subject[] | "\(.digest.sha256)  \(.name)"' statement.intoto.json >subjects.txt
      - uses: actions/attest@v3
        with:
          subject-checksums: subjects.txt
          predicate-type: https://in-toto.io/attestation/test-result/v0.1
          predicate-path: predicate.json
