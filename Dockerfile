# The worker, with Puppet to compile catalogs and OpenTofu. It serves the project in /project.
FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make build VERSION="$VERSION"

FROM ghcr.io/opentofu/opentofu:1.11.5-minimal AS opentofu

FROM debian:bookworm-20261005-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl git openssh-client procps puppet-agent ruby-puppet-resource-api hiera-eyaml \
        puppet-module-puppetlabs-augeas-core puppet-module-puppetlabs-cron-core puppet-module-puppetlabs-host-core \
        puppet-module-puppetlabs-mount-core puppet-module-puppetlabs-selinux-core puppet-module-puppetlabs-sshkeys-core \
    && rm -rf /var/lib/apt/lists/*

# The owner of the mounted project, in which Terraform writes.
ARG UID=1000
RUN useradd --non-unique --uid "$UID" --create-home rivet \
    && install -d -o rivet -g rivet -m 700 /home/rivet/.ssh /project

COPY --from=opentofu /usr/local/bin/tofu /usr/local/bin/
COPY --from=build /src/bin/starter /src/bin/worker /usr/local/bin/

USER rivet
WORKDIR /project
ENV HOME=/home/rivet \
    LANG=C.UTF-8 \
    CHECKPOINT_DISABLE=1 \
    RIVET_STATE_DIR=/home/rivet/state \
    RIVET_LISTEN=:9464
EXPOSE 9464
CMD ["worker", "--project", "/project"]
