"""A certificate as an operator would bring one."""

from cqnode.node import tls
from cqnode.node.home import Home


def issue(folder, host="127.0.0.1"):
    """Gives the settings that serve it."""
    (folder / "keys").mkdir(parents=True)
    files = tls.keep_own(Home(folder), host, [])
    return {"tls_certificate": files.certificate, "tls_key": files.key}
