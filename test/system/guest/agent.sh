#!/bin/bash
# Runs in the guest as root. Unpacks the second disk into /job, then serves the second serial port:
# each NUL-terminated script is answered by its status, standard output and standard error, each NUL-terminated.
exec 3<>/dev/ttyS1
stty raw -echo 115200 <&3
systemctl is-system-running --wait >/dev/null
mkdir -p /job && cd /job && tar -xf /dev/nvme0n2 --no-same-owner
printf '%s\0\0\0' "$?" >&3

# Through a pipe, since `read` would change the settings of a terminal.
cat <&3 | while IFS= read -r -d '' script; do
  (set -eo pipefail; eval "$script") </dev/null >/run/agent.out 2>/run/agent.err 3>&-
  printf '%s\0%s\0%s\0' "$?" "$(</run/agent.out)" "$(</run/agent.err)" >&3
done
