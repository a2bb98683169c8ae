# shellcheck shell=bash
# Starts a private Podman with one small image, until the calling script ends. Source it after common.sh.

need podman:podman runc:runc /usr/bin/git:git /usr/bin/perl:perl-base /usr/bin/curl:curl
# Without root, Podman maps users with these.
((EUID == 0)) || need newuidmap:uidmap

# Packs this machine's own programs, so that no test has to download an image.
pack_image() {
    local files=$podman_home/files programs libraries
    mkdir -p "$files"/{etc,usr/{bin,sbin,lib,lib64}}
    ln -s usr/{bin,sbin,lib,lib64} "$files"
    mapfile -t programs < <(
        dpkg --listfiles bash dash coreutils diffutils findutils grep gzip sed tar git perl-base curl |
            grep -E '^(/usr)?/(bin|lib)/' | xargs -I {} find {} -maxdepth 0 ! -type d
    )
    mapfile -t libraries < <(ldd "${programs[@]}" 2>/dev/null | grep $'^\t' | grep -o '/[^ ]*' | sort -u)
    cp --parents --no-dereference "${programs[@]}" "$files"
    # One at a time, because some have two names.
    printf '%s\n' "${libraries[@]}" | xargs -n 1 cp --parents --target-directory "$files"
    cp --parents --recursive /usr/lib/locale/C.utf8 /usr/share/git-core "$files"
    echo 'root:x:0:0::/root:/bin/bash' >"$files/etc/passwd"
    echo 'root:x:0:' >"$files/etc/group"
    tar --create --owner=0 --group=0 --file "$1.$$" --directory "$files" .
    mv "$1.$$" "$1"
}

private_podman() {
    "${podman[@]}" "$@" >>"$podman_home/log" 2>&1
}

stop_podman() {
    private_podman rm --all --force --time 0 || true
    kill "$podman_pid" 2>/dev/null || true
    wait "$podman_pid" || true
    # Without root, the layers belong to users that only Podman can act as.
    ((EUID == 0)) || private_podman unshare rm -rf "$podman_home/storage" || true
    rm -rf "$podman_home"
}

# Not under target/, because a socket's path has to be short.
podman_home=$(mktemp -d /tmp/podman.XXXXXX)
cat >"$podman_home/containers.conf" <<END
[containers]
# Podman's own are higher than some machines allow.
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "$podman_home/tmp"
[network]
network_config_dir = "$podman_home/networks"
END
cat >"$podman_home/storage.conf" <<END
[storage]
driver = "overlay"
graphroot = "$podman_home/storage"
rootless_storage_path = "$podman_home/storage"
runroot = "$podman_home/run"
[storage.options.overlay]
skip_mount_home = "true"
END
# Podman leaves a file named oom in its working folder when a container runs out of memory.
# It may copy its proxy variables into containers, and a test looks for this one.
podman=(env --chdir="$podman_home" ftp_proxy=from-the-host
    CONTAINERS_CONF="$podman_home/containers.conf" CONTAINERS_STORAGE_CONF="$podman_home/storage.conf" podman)
export PULLWRIGHT_TEST_ENGINE=unix://$podman_home/socket PULLWRIGHT_TEST_IMAGE=localhost/pullwright-test

"${podman[@]}" system service --time 0 "$PULLWRIGHT_TEST_ENGINE" >>"$podman_home/log" 2>&1 &
podman_pid=$!
at_exit stop_podman
until [[ -S $podman_home/socket ]]; do
    kill -0 $podman_pid 2>/dev/null || fail "Podman did not start: $(cat "$podman_home/log")"
    sleep 0.1
done

podman_image=${target:?}/test-image.tar
mkdir -p "${podman_image%/*}"
[[ $podman_image -nt ${BASH_SOURCE[0]} ]] || pack_image "$podman_image"
# The user, folder and entry point are ones that a sandbox has to override.
private_podman import --change 'ENV PATH=/from-the-image:/usr/bin:/bin' --change 'USER 4321' --change 'WORKDIR /usr' \
    --change 'ENTRYPOINT ["false"]' "$podman_image" "$PULLWRIGHT_TEST_IMAGE" ||
    fail "Podman cannot import the tests' image: $(cat "$podman_home/log")"
