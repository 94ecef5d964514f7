from faults.conftest import every_host, faulty, host
from oauth.conftest import provider

__all__ = ["every_host", "faulty", "host", "provider"]
