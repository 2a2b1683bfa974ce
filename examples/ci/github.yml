# For .github/workflows/ in your project. A leak fails the job, and appears at its line in the pull
# request. The runner needs a GPU, and gpuleak on its PATH.
name: GPU leaks

on: [pull_request]

permissions:
  contents: read
  security-events: write # only for the last step

jobs:
  leaks:
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
      - run: mkdir reports && gpuleak run --exit-code 1 --json reports/%p.json -- ./run-tests
      - if: ${{ !cancelled() }}
        run: gpuleak report --format github reports
      # With code scanning, the leak is also followed from one commit to the next.
      - if: ${{ !cancelled() }}
        run: gpuleak report --output leaks.sarif reports
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: leaks.sarif
