# shellcheck shell=bash
# Runs the stages of a test run, some in the background, and counts what passed. A stage leaves
# NAME.status in $results, and may leave JUnit files there whose names start with NAME.

results=$PWD/build-results
declare -A background_pids=()

# A script that another one runs as a stage adds to that one's results.
begin_stages() {
  if [[ -z ${SBX_STAGES_BEGUN-} ]]; then
    rm -rf "$results"
    mkdir "$results"
    export SBX_STAGES_BEGUN=1
  fi
  trap stop_background_stages EXIT
}

# Each has a process group of its own.
stop_background_stages() {
  local pid
  for pid in "${background_pids[@]}"; do kill -- "-$pid" 2>/dev/null || true; done
}

# stage NAME COMMAND...: a failure is recorded, and the run goes on.
stage() {
  local stage_name=$1 started=$SECONDS status
  shift
  echo "== $stage_name"
  set +e
  (
    set -e
    "$@"
  )
  status=$?
  set -e
  echo "$status" >"$results/$stage_name.status"
  echo "== $stage_name: exit $status after $((SECONDS - started)) s"
}

background_stage() {
  say "starting in the background: $1"
  set -m
  stage "$@" >"$results/$1.log" 2>&1 </dev/null &
  background_pids[$1]=$!
  set +m
}

# Shows the output of a background stage as it comes, and returns whether it passed.
await_stage() {
  tail -n +1 --follow=name --retry --pid "${background_pids[$1]}" "$results/$1.log" 2>/dev/null
  wait "${background_pids[$1]}" || echo "$?" >"$results/$1.status"
  unset "background_pids[$1]"
  [[ $(<"$results/$1.status") == 0 ]]
}

idly() {
  renice -n 19 -p "$BASHPID" >/dev/null
  "$@"
}

# Prints "N passed, N failed, N skipped" and exits accordingly.
end_stages() {
  local name
  for name in "${!background_pids[@]}"; do await_stage "$name" || true; done
  /usr/bin/python3 scripts/lib/tally.py "$results"
  exit
}
