# From the top of the checkout: docker build --file deploy/Dockerfile --tag tally .

FROM gcc:16-trixie AS build
WORKDIR /source
COPY deploy/setup deploy/
RUN deploy/setup build
COPY . .
RUN make --jobs="$(nproc)" deb examples/tmall/data

FROM debian:13-slim AS tally
RUN --mount=from=build,source=/source/build,target=/build \
    apt-get update && \
    apt-get install --yes --no-install-recommends /build/tally_*.deb ca-certificates && \
    rm -r /var/lib/apt/lists/* && \
    useradd --uid 10001 --no-create-home tally && \
    install -d -o tally -m 700 /var/lib/tally
USER 10001
ENV TALLY_STATE=/var/lib/tally
ENTRYPOINT ["tally"]

# With the Tmall example and its sample data, for compose.yaml.
FROM tally AS demo
COPY --from=build /source/examples/tmall /example

# The last stage is the default.
FROM tally
