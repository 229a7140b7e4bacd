# Untested: this workflow has not been run on GitHub.
#
# For .github/workflows/ of a repository that holds job.py and sales.csv. Set the repository
# variable SBX_EXEC_REPOSITORY to the OWNER/NAME of the copy of sbx-exec that you use.
name: sandboxed job
on: push
permissions:
  contents: read

jobs:
  summary:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.SBX_EXEC_REPOSITORY }}
          path: .sbx-exec
          persist-credentials: false
      # Also loads the AppArmor profile without which Ubuntu 24.04 restricts user namespaces.
      - name: Build sbx-exec
        run: |
          .sbx-exec/scripts/quickstart
          echo "$PWD/.sbx-exec/build" >> "$GITHUB_PATH"
      # The runner obeys lines such as ::add-mask:: in a step's output, so suspend that for the job.
      - name: Run the job
        run: |
          token=$(openssl rand -hex 16)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          sbx-exec --profile csv --report report.json -- python job.py
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: summary
          path: |
            out/
            report.json
