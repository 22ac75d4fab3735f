#!/bin/bash
# Usage: fuzz/run.sh TARGET [OPTION or FILE for libFuzzer]...
# Fuzzes one target for a minute, in namespaces of its own. Its corpus and findings stay in target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:?name one of the files in fuzz/fuzz_targets, without its ending}
shift
out=${CARGO_TARGET_DIR:-$PWD/target}/fuzz

# Stable Rust has no sanitizers. Debug assertions and overflow checks stand in for them.
CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo fuzz build --sanitizer none --debug-assertions \
    --codegen-units 8 --features libfuzzer --target-dir "$out" "$target"

isolated() {
    unshare --map-root-user --net --mount --pid --fork --kill-child --mount-proc bash fuzz/machine.sh "$@"
}

if [[ ! -d $out/seeds ]]; then
    isolated bash fuzz/seeds.sh "$out/new-seeds"
    mv "$out/new-seeds" "$out/seeds"
fi
mkdir -p "$out/corpus/$target"
inputs=("$out/corpus/$target" "$out/seeds/$target")
[[ ! -f ${1:-} ]] || inputs=()
TMPDIR=/run RAYON_NUM_THREADS=1 isolated "$out/x86_64-unknown-linux-gnu/release/$target" \
    -max_total_time=60 -timeout=10 -rss_limit_mb=2048 -artifact_prefix="$out/$target-" "$@" "${inputs[@]}"
