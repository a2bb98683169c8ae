# Runs a repository's code under bubblewrap, inside the workers:
#
#   docker compose -f compose.yaml -f local-sandbox.yaml up --detach
#
# The workers still have no root and no capability, but they see as much of the kernel as a user of the host.
services:
  worker:
    environment:
      PULLWRIGHT_SANDBOX: local
    security_opt:
      # To make namespaces.
      - seccomp=unconfined
      # To mount in them.
      - apparmor=unconfined
      # To mount a new /proc, which the kernel refuses while parts of the old one are covered.
      - systempaths=unconfined
