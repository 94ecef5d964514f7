"""What stands in front of a server in real life: something that ends TLS, compresses, or balances load."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import harness
from gateway.launch import NGINX
from protocol.network import Authority


@contextmanager
def node_front(folder: Path, url: str, **settings: Any) -> Iterator[harness.Config]:
    """peers/front.mjs, which lists the settings. Gives a client's config."""
    authority = Authority(folder / "front.pem")
    program = ["node", "--import", harness.PEERS / "loopback.mjs", harness.PEERS / "front.mjs"]
    with harness.listening([*program, url, authority.issue("127.0.0.1"), json.dumps(settings)]) as front:
        yield {"url": front.replace("http:", "https:"), "caFile": str(authority.file)}


@contextmanager
def nginx_front(folder: Path, shared: str, location: str) -> Iterator[harness.Config]:
    """nginx with HTTP/2, and with these lines in its `http` and `location` blocks. Gives its config."""
    authority, port = Authority(folder / "nginx.pem"), harness.free_port()
    pem = authority.issue("127.0.0.1")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (file := folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{ worker_connections 1000; }}
        http {{
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            log_format short "$connection $server_protocol $sent_http_content_encoding";
            access_log access.log short;
            {shared}
            server {{
                listen 127.0.0.1:{port} ssl http2; ssl_certificate {pem}; ssl_certificate_key {pem};
                location / {{ proxy_http_version 1.1; proxy_buffering off; {location} }}
            }}
        }}
    """)
    with harness.running([str(NGINX), "-p", folder, "-c", file, "-e", folder / "nginx.log"]) as nginx:

        def listens() -> bool:
            assert nginx.poll() is None, (folder / "nginx.log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        harness.wait_for(listens)
        yield {"url": f"https://127.0.0.1:{port}/mcp", "caFile": str(authority.file)}
