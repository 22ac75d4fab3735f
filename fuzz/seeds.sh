#!/bin/bash
# Usage: seeds.sh FOLDER
# Makes each target's first inputs from the project's own fixtures. run.sh calls it, in throwaway namespaces.
set -e
root=$PWD seeds=$1 count=0
mkdir -p "$seeds"/{elf,code,rules,requests,scene,crashes,bundle,pack,model,profile} /run/work

cp navel-user/crashes/tests/crashes/samples/* tests/formats/1/state/navel/crashes/* "$seeds/crashes"
cp tests/formats/1/{profile.navel,suite/profiles/*} "$seeds/profile"
cp tests/formats/1/model "$seeds/model"
cp tests/formats/1/{maintainer.pub,site/packs/index.json} "$seeds/bundle"
gunzip <tests/formats/1/site/packs/cats-1.navelpack >"$seeds/bundle/cats"
for pack in lynx mpg321; do cp "models/$pack/pack.toml" "$seeds/pack/$pack"; done
cd /run/work

# Binaries, and pieces of their code.
compile() { g++ -O2 -Wl,-z,noseparate-code "$root/navel-user/stubs/tests/sample.cpp" "$@"; }
compile -g1 -gz -o "$seeds/elf/debug"
compile -s -no-pie -fno-pie -o "$seeds/elf/fixed"
compile -shared -fPIC -Wl,-z,pack-relative-relocs -o library
objcopy --only-keep-debug library mini && xz mini
objcopy --strip-all --add-section .gnu_debugdata=mini.xz library "$seeds/elf/library"
as "$root/tests/fixtures/pitfalls/awkward.s" -o awkward
for binary in awkward "$seeds"/elf/*; do
    objcopy -O binary --only-section=.text "$binary" text
    split -b 256 text "$seeds/code/${binary##*/}-"
done

# Prints the bytes that a command sent to the kernel in its last netlink message.
sent() {
    timeout 5 strace -o calls -e trace=sendmsg -e write=all "$@" >stdout 2>stderr || true
    tac calls | sed '/^sendmsg/q' | tac | grep '^ |' | cut -c 10-59 | tr -d ' \n' | tr a-f A-F | basenc -d --base16
}

# Prints a scene: an executable's name and a command, and then the files in the working folder.
scene() {
    printf '%s\n' argv "$@"
    for file in *; do
        [[ $file == calls ]] || { printf '\f%s\n' "$file" && cat "$file"; }
    done
}

fresh() { rm -f /run/work/* && count=$((count + 1)); }

for family in iptables ip6tables; do
    fresh
    rules=$(sed '/^\*nat/,$d' "$root/models/iptables/include/docker.rules" | grep -v @)
    sent xtables-nft-multi $family-restore <<<"$rules" >"$seeds/rules/nft-$family"
    xtables-legacy-multi $family-restore <<<"$rules"
    strace -o calls -xx -s 65536 -e trace=getsockopt xtables-legacy-multi $family -S >stdout
    printf %b "$(grep SO_GET_'[IE]' calls | cut -d '"' -f 2 | tr -d '\n')" >"$seeds/rules/legacy-$family"
done

# The cases that are one plain command. They run on another machine than they were written for, and fail anyhow.
traced() {
    fresh
    cat >stdin
    request=$seeds/requests/$count
    { printf '\x11' && sent "$@" <stdin; } >"$request"
    [[ $1 =~ ^(ip|tc)$ && $(wc -c <"$request") -gt 1 ]] || rm "$request"
    [[ ! -s stderr ]] || scene "$(basename "$(realpath "$(command -v "$1")")")" "$@" >"$seeds/scene/$count"
}
grep -hE '^traced (ip|tc|ip6?tables(-restore)?) [^\\|&;]*(\\n[^\\|&;]*)*$' "$root"/tests/cases/{ip,tc,iptables}/*.sh |
    while read -r case; do eval "$case" </dev/null || true; done

for statement in 'add rule inet filter FORWARD accept' 'add rule filter FORWARD jump DOCKR' \
    'add rule filter FORWARD masquerade' 'delete element filter banned { 192.0.2.1 }'; do
    traced nft "$statement" </dev/null
done

# The mistakes in C and LaTeX that the inspector's own tests hold.
mistakes() {
    local sheet=$1 main=$2 program=$3
    shift 3
    csplit -sz -f /run/mistake- "$root/navel-user/inspect/src/source/tests/$sheet" '/^=== /' '{*}'
    for mistake in /run/mistake-*; do
        fresh
        awk -v file="$main" '/^--- / { file = $2; next } NR > 1 { print > file }' "$mistake"
        rm "$mistake"
        [[ $main != *.tex ]] || sed -i '1i \\\documentclass{article}\\begin{document}' "$main"
        "$@" </dev/null >stdout 2>stderr || true
        rm -f ./*.{log,aux,dvi}
        scene "$program" "$@" >"$seeds/scene/$count"
    done
}
mistakes c.txt main.c cc1 gcc -fsyntax-only main.c
mistakes tex.txt main.tex pdftex latex -halt-on-error main

fresh
head -c 20000 "$seeds/elf/debug" | lame --quiet -r -b 32 --add-id3v2 --tt title - a.mp3
scene mpg321 mpg321 a.mp3 >"$seeds/scene/audio"

fresh
printf '\0\1\x81\x83\0\1\0\0\0\0\0\0\4host\7example\0\0\1\0\1' >dns
scene curl curl host.example >"$seeds/scene/lookup"
