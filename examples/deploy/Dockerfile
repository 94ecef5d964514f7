# The gateway, with the server that mcp.json names. From the top of the checkout:
#
#   docker build -f examples/deploy/Dockerfile -t indusagi-mcp .
#   docker run -p 8080:8080 -v "$PWD/examples/deploy:/etc/indusagi-mcp:ro" -v mcp:/var/lib/indusagi-mcp indusagi-mcp

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package indusagi-mcp-cli

FROM node:22-bookworm-slim
# tini reaps what servers leave behind, and the certificates are for the identity provider.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates tini \
 && rm -rf /var/lib/apt/lists/* \
 && npm install --global @modelcontextprotocol/server-memory@2026.8.31 \
 && install -d -o node -g node /var/lib/indusagi-mcp /var/log/indusagi-mcp
COPY --from=build /src/target/release/indusagi-mcp /usr/local/bin/
USER 1000
EXPOSE 8080
ENTRYPOINT ["tini", "--", "indusagi-mcp"]
CMD ["serve", "--mcp", "/etc/indusagi-mcp/mcp.json", "--watch", "--http", "0.0.0.0:8080"]
