# Gates the losses that ulpgate.toml lists. Copy it to .github/workflows/ulpgate.yml, and fill in the two PLACEHOLDERs.
name: ulpgate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  ULPGATE_REPOSITORY: PLACEHOLDER # the git address of ulpgate's source
  ULPGATE_COMMIT: PLACEHOLDER # a commit's hash, so that the gate changes only when you change it

jobs:
  check:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # ulpgate's build needs Debian 12's packages
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5

      # ulpgate is on no package registry. Its wheel takes minutes to build, so it is kept, even if the check then fails.
      - id: wheel
        uses: actions/cache/restore@v5
        with:
          path: /tmp/ulpgate-wheel
          key: ulpgate-bookworm-${{ env.ULPGATE_COMMIT }}
      - name: Build ulpgate
        if: steps.wheel.outputs.cache-hit != 'true'
        run: |
          git clone "$ULPGATE_REPOSITORY" /tmp/ulpgate
          git -C /tmp/ulpgate checkout "$ULPGATE_COMMIT"
          apt-get update
          xargs apt-get install --yes --no-install-recommends </tmp/ulpgate/cmake/packages.txt
          pip wheel --no-deps --wheel-dir /tmp/ulpgate-wheel /tmp/ulpgate
      - if: steps.wheel.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: /tmp/ulpgate-wheel
          key: ${{ steps.wheel.outputs.cache-primary-key }}

      - name: Install
        run: pip install /tmp/ulpgate-wheel/*.whl torch # or your own pinned requirements in place of torch

      - name: Check
        run: |
          mkdir -p ulpgate-reports
          ulpgate check --annotations --markdown "$GITHUB_STEP_SUMMARY" \
            --html ulpgate-reports/report.html \
            --junit ulpgate-reports/junit.xml \
            --json ulpgate-reports/results.json

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: ulpgate-reports
          path: ulpgate-reports
