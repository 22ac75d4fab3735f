#!/bin/bash
# Times the commands that read profiles, for docs/performance.md. It needs jq, LLVM 14's llc and GNU time.
#
#   time-commands.sh record    makes the profiles in the current folder, which takes a few minutes
#   time-commands.sh single    prints the table for one profile
#   time-commands.sh sets      prints the table for folders of them
set -eu

export XDG_CACHE_HOME=$PWD/cache NAVEL_JOURNAL=off

filters=(
    'map(.n)|add' 'sort_by(.s)|.[0]' 'group_by(.n%3)|length' '[.[]|tostring]|join(",")' 'map(.s|ascii_upcase)'
    'map(to_entries)|flatten' '[paths]|length' 'map(.s|test("1+"))' 'unique_by(.n%7)' 'map(.s|@base64)'
    "reduce .[] as \$x (0;.+\$x.n)"
)

# Usage: run FOLDER LABEL INPUT COMMAND...
run() {
    mkdir -p "$1"
    navel record -o "$1/$2-$3.navel" --label "$2" --group "$3" -- "${@:4}" >/dev/null 2>&1 || true
}

record() {
    mkdir jq100 llc6
    for input in {0..199}; do
        filter=${filters[input % 11]}
        jq -cn "[range($((3 + input * 13 % 97))) | {n: (. * 7 % 31), s: \"k\\(.)\"}]" >whole.json
        head -c $((10 + input % 20)) whole.json >cut.json
        run jq1000 normal "$input" jq "$filter" whole.json
        run jq1000 syntax "$input" jq "$filter | [" whole.json
        run jq1000 undefined "$input" jq "$filter | nosuch$input" whole.json
        run jq1000 type "$input" jq "$filter | [.] + 1" whole.json
        run jq1000 cut-input "$input" jq "$filter" cut.json
        [ "$input" -ge 20 ] || ln jq1000/*-"$input".navel jq100
    done
    for input in {0..29}; do
        llvm-stress-14 -size 40 -seed "$input" -o input.ll
        run llc60 normal "$input" llc-14 -O2 input.ll -o /dev/null
        run llc60 full "$input" llc-14 -O2 input.ll -o /dev/full
        [ "$input" -ge 3 ] || ln llc60/*-"$input".navel llc6
    done
    llvm-stress-14 -size 300 -seed 1 -o input.ll
    cp jq100/type-0.navel jq.navel
    navel record -o llc.navel -- llc-14 -O2 input.ll -o /dev/null
    navel record -o deep.navel --kinds all --depth 6 -- llc-14 -O2 input.ll -o /dev/null
}

# Prints a row. In the command, @ stands for each input in turn. Each cell is the faster of two runs.
row() {
    printf '| %s |' "$1"
    for input in "${inputs[@]}"; do
        for _ in 1 2; do
            [ "$1" != "\`similar\`, the first time" ] || rm -rf cache/navel/similar
            began=${EPOCHREALTIME/[.,]/}
            eval "/usr/bin/time -f %M -o memory navel ${2//@/$input}" >/dev/null 2>&1
            echo "$((${EPOCHREALTIME/[.,]/} - began)) $(<memory)"
        done | sort -n | awk 'NR == 1 { printf " %.3f s, %d MB |", $1 / 1e6, $2 / 1024 }'
    done
    echo
}

single() {
    inputs=(jq llc deep)
    navel train jq100 -o jq.model >/dev/null
    for command in 'show' 'show --json' 'export --format folded' 'export --format pprof' 'export --format html'; do
        row "\`$command\`" "$command @.navel"
    done
    row "\`diagnose\`" 'diagnose @.navel'
    row "\`diagnose --model\`" 'diagnose @.navel --model jq.model'
}

sets() {
    inputs=(jq100 jq1000 llc6 llc60)
    row "\`train\`" 'train @ -o model'
    row "\`eval\`" 'eval @'
    row "\`cluster\`" 'cluster @'
    row "\`similar\`, the first time" 'similar jq.navel @'
    row "\`similar\`, again" 'similar jq.navel @'
    row "\`diff\`" 'diff --good @/normal-* --bad @/[!n]*'
}

case ${1:-} in
record) record ;;
single) single ;;
sets) sets ;;
*) echo "usage: $0 record|single|sets" >&2 && exit 2 ;;
esac
