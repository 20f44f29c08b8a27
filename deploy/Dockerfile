# From the top of the repository: docker build -f deploy/Dockerfile -t belay .
# The image has no coding agent; docs/operate/deploy.md shows how to add one.

FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -o /out/belay \
    -ldflags "-s -w -X $(go list -m)/internal/cli.stampedVersion=${VERSION}" ./cmd/belay

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home --home-dir /var/lib/belay belay
COPY --from=build /out/belay /usr/local/bin/belay
USER belay
WORKDIR /var/lib/belay
VOLUME /var/lib/belay
ENV BELAY_ADDR=0.0.0.0:7410
EXPOSE 7410
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:7410/api/health"]
# tini reaps orphans, and passes a stop to Belay alone, which ends its agents itself.
ENTRYPOINT ["tini", "--", "belay"]
CMD ["serve"]
