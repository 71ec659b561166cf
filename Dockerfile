# The weft program:    docker build -t weft .
# wrk and our scripts: docker build -t weft-load --target load .
# To build your own:   docker build -t weft-sdk --target sdk .
ARG BASE=debian:trixie-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/setup scripts/
RUN scripts/setup build train
COPY . .
# "off" skips profile-guided optimisation, which doubles the build's time and has to run the program.
ARG TRAIN=on
# The symbol table stays, so that profiles and backtraces name their functions.
RUN case "$TRAIN" in \
      on) scripts/train /build ;; \
      off) cmake -S . -B /build -G Ninja -DBUILD_TESTING=OFF \
           && cmake --build /build --parallel "$(nproc)" ;; \
      *) echo "TRAIN is '$TRAIN'. Use on or off." >&2 && false ;; \
    esac \
 && strip --strip-debug /build/weft
# The libraries' packages have other names in each Debian release, so they are looked up.
RUN objdump -p /build/weft | awk '$1 == "NEEDED" { print "*/" $2 }' | xargs dpkg --search >/build/owners \
 && cut -d: -f1 /build/owners | sort -u >/build/packages

# The compiler and the installed libraries, for the first stage of a Dockerfile like examples/starter's.
FROM build AS sdk
RUN cmake --install /build && rm -rf /build /src/*

FROM ${BASE} AS load
RUN apt-get update \
 && apt-get install --yes --no-install-recommends wrk \
 && rm -rf /var/lib/apt/lists/*
COPY deploy/load/ /opt/load/
WORKDIR /opt/load
USER 65532:65532
CMD ["./tour", "http://weft:8080"]

FROM ${BASE}
COPY --from=build /build/packages /usr/share/weft/packages
# ca-certificates is for https upstreams.
RUN apt-get update \
 && xargs apt-get install --yes --no-install-recommends --no-upgrade ca-certificates </usr/share/weft/packages \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/weft /usr/local/bin/weft
# Variables, not flags: they outlast a change of arguments, and `weft health` sees them too.
ENV WEFT_LISTEN=:8080 WEFT_ADMIN_LISTEN=:8081
EXPOSE 8080 8081
# A number, because Kubernetes cannot tell that a name is not root.
USER 65532:65532
HEALTHCHECK --interval=5s --timeout=4s CMD ["weft", "health"]
ENTRYPOINT ["weft"]
