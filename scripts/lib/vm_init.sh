#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest that scripts/test-vm boots. /jobs has a script for each test
# program; those in /jobs/alone share the machine with no other. vm.py reads the "@@" lines.
set -u
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/shm /dev/pts /etc
mount -t devpts pts /dev/pts
ln -s /proc/self/fd /dev/fd
mount -t tmpfs shm /dev/shm
chmod 1777 /tmp
mount -t cgroup2 -o nsdelegate none /sys/fs/cgroup
ip link set lo up
stty -F /dev/ttyS1 -opost
exec >/dev/ttyS1 2>&1
printf 'root:x:0:0::/:/bin/sh\ndelegate:x:1000:1000::/tmp:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\ndelegate:x:1000:\n' >/etc/group
echo "@@ kernel $(uname -r)"

# As systemd has it: services are two levels down, and the groups above them are root's.
slice=/sys/fs/cgroup/system.slice
mkdir $slice
echo +cpu +cpuset >/sys/fs/cgroup/cgroup.subtree_control
echo +cpu +cpuset >$slice/cgroup.subtree_control

# The kernel patches its scheduler's code as the first CPU quota comes and the last one goes. With
# the other CPU in that code, qemu 7.2 freezes about once in a few hundred times. So one quota stays.
mkdir /sys/fs/cgroup/quota.slice
echo 100000 >/sys/fs/cgroup/quota.slice/cpu.max

# run_as USER: run every job in a group that is delegated to that user.
run_as() (
    unit=$slice/$1.service
    mkdir "$unit" "$unit/runner" "/tmp/$1"
    echo +cpu +cpuset >"$unit/cgroup.subtree_control"
    echo 0 >"$unit/runner/cgroup.procs"
    chown "$1" "/tmp/$1" "$unit" "$unit/cgroup.procs" "$unit/cgroup.threads" \
        "$unit/cgroup.subtree_control"
    # The tests of a partial RLIMIT_NICE raise the soft limit themselves.
    # shellcheck disable=SC3045
    ulimit -H -e 40 && ulimit -n 20000
    export RINGQ_TEST_GUEST=1 RINGQ_TEST_CGROUP="$unit" RESULTS="/tmp/$1"
    su "$1" -c 'find /jobs/together -type f | sort | xargs -r -n 1 -P 2 sh
        find /jobs/alone -type f | sort | xargs -r -n 1 sh'
    for status in "$RESULTS"/*.status; do
        echo "@@ result $1 $(basename "$status" .status) $(cat "$status")"
        cat "${status%.status}.output"
        echo
    done
)

run_as root
run_as delegate
echo "@@ end"
stty -F /dev/ttyS1 -opost # waits until the output has left
poweroff -f
