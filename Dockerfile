# The server and the workers. docs/install.md says what a sandbox needs inside a container.

FROM node:22-trixie-slim AS node

FROM rust:1.95-trixie AS build
# For the page, which the build embeds.
COPY --from=node /usr/local/ /usr/local/
WORKDIR /source
COPY . .
RUN cargo build --locked --release

FROM debian:trixie-slim
# tini collects the processes that a closed sandbox leaves without a parent.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/pullwright pullwright \
    && install -d -m 700 -o pullwright -g pullwright /var/lib/pullwright
COPY --from=build /source/target/release/pullwright /usr/local/bin/

USER 10001:10001
ENV HOST=0.0.0.0 PULLWRIGHT_HOME=/var/lib/pullwright
WORKDIR /var/lib/pullwright
VOLUME /var/lib/pullwright
EXPOSE 3000
ENTRYPOINT ["tini", "--", "pullwright"]
CMD ["serve"]
