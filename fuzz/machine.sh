#!/bin/bash
# Gives new namespaces some links, routes, queues and rules for the inspectors to find, and runs a command there.
set -e
PATH=$PATH:/usr/sbin:/sbin
mount -t tmpfs tmpfs /run
# shellcheck source=/dev/null
source tests/cases/tc/include/shapers.sh
# shellcheck source=/dev/null
source tests/cases/iptables/include/firewalls.sh
home_router
docker_rules xtables-nft-multi
docker_rules xtables-legacy-multi
ip -batch - <<'BATCH'
link set lan0 up
address add 192.168.178.2/24 dev wan0
address add 2001:db8::2/64 dev wan0 nodad
route add default via 192.168.178.1
route add 10.50.0.0/16 dev wan0 table 51820
BATCH
# As the first process of its PID namespace, the command could not abort.
"$@"
exit
