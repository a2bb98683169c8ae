# A sandbox with Python, Node, Rust and Go: an image for the container backend, or an E2B template.
#
#   docker build --tag pullwright-sandbox --file packaging/sandbox.Dockerfile packaging
#   e2b template create pullwright --path packaging --dockerfile sandbox.Dockerfile --memory-mb 4096
#
# For the vendors' CLIs, add: --build-arg CLIS="@openai/codex @anthropic-ai/claude-code"
#
# It has one stage, because E2B's builder takes no more. Programs are linked into /usr/local/bin and
# need no variable, because E2B does not pass an image's ENV on to commands.
FROM node:22-trixie

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        cmake golang-go python-is-python3 python3-dev python3-pip python3-venv ripgrep rustup \
    && rm -rf /var/lib/apt/lists/*

RUN python3 -m venv /opt/python-tools \
    && /opt/python-tools/bin/pip install --no-cache-dir poetry uv \
    && ln -s /opt/python-tools/bin/poetry /opt/python-tools/bin/uv /opt/python-tools/bin/uvx /usr/local/bin/

RUN RUSTUP_HOME=/opt/rustup rustup toolchain install stable --profile minimal --component clippy,rustfmt --no-self-update \
    && ln -s /opt/rustup/toolchains/*/bin/* /usr/local/bin/

ARG CLIS=""
RUN npm install --global pnpm $CLIS && npm cache clean --force

# E2B has made its own `user` before the first step. The container backend runs as user 1000, whatever its name.
RUN { id user >/dev/null 2>&1 || useradd --create-home --shell /bin/bash user; } \
    && install --directory --owner user --group user /workspace

USER user
WORKDIR /workspace
