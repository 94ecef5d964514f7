"""`anywhere.py DIST`: installs this machine's wheel and npm packages from a release's files, and uses them.

pip and npm choose the files themselves. It runs on every system, with only Node and Python.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SERVER = ROOT / "tests/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
GREETING = (ROOT / "examples/hello.txt").read_text().strip()


def registry(folder: Path) -> ThreadingHTTPServer:
    """An npm registry on loopback that has the tarballs in `folder`."""
    pages = {}

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200 if self.path in pages else 404)
            self.end_headers()
            self.wfile.write(pages.get(self.path, b"{}"))

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Pages)
    for file in folder.glob("*.tgz"):
        with tarfile.open(file) as tarball:
            manifest = json.load(tarball.extractfile("package/package.json"))
        name, version = manifest["name"], manifest["version"]
        manifest["dist"] = {"tarball": f"http://127.0.0.1:{server.server_port}/{file.name}"}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}}
        pages[f"/{name}"], pages[f"/{file.name}"] = json.dumps(listing).encode(), file.read_bytes()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def check(dist: Path, project: Path) -> None:
    def run(program: str | Path, *arguments: str | Path, expecting: str = "") -> None:
        command = [shutil.which(str(program)) or str(program), *map(str, arguments)]
        done = subprocess.run(command, cwd=project, capture_output=True, encoding="utf-8", timeout=600)
        if done.returncode or expecting not in done.stdout:
            sys.exit(f"{command} gave status {done.returncode}:\n{done.stdout}\n{done.stderr}")

    def use(language: str, demo: list[str | Path], command: Path) -> None:
        run(*demo, expecting=GREETING)
        run(command, "--mcp", "examples/mcp.json", "status", expecting="ready")
        print(f"{language}: the library and the command work")

    examples = project / "examples"
    examples.mkdir()
    for name in ("hello.txt", "demo.py", "demo.mjs"):
        shutil.copy(ROOT / "examples" / name, examples)
    server = {"command": "node", "args": [str(SERVER), str(examples)]}
    (examples / "mcp.json").write_text(json.dumps({"servers": {"filesystem": server}}))

    scripts, suffix = ("Scripts", ".exe") if os.name == "nt" else ("bin", "")
    python, command = (project / "venv" / scripts / f"{name}{suffix}" for name in ("python", "indusagi-mcp"))
    run(sys.executable, "-m", "venv", "venv")
    run(python, "-m", "pip", "install", "--no-index", "--only-binary=:all:", "-f", dist, "indusagi-mcp")
    use("Python {}.{}".format(*sys.version_info), [python, "examples/demo.py"], command)

    (project / "package.json").write_text('{"private": true}')
    with registry(dist / "npm") as served:
        source = [f"--registry=http://127.0.0.1:{served.server_port}", "--noproxy=127.0.0.1", "--cache=cache"]
        run("npm", "install", "--no-audit", "--no-fund", "--no-update-notifier", *source, "indusagi-mcp")
        served.shutdown()
    installed = " and ".join(sorted(path.name for path in project.glob("node_modules/indusagi*")))
    command = project / "node_modules/.bin" / ("indusagi-mcp.cmd" if os.name == "nt" else "indusagi-mcp")
    use(f"Node, with {installed}", ["node", "examples/demo.mjs"], command)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(sys.argv[1]).resolve(), Path(folder).resolve())
