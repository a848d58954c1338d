"""Which addresses go through the proxy that the environment names. Those on this machine never do."""

import ipaddress
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass

from yarl import URL


def is_loopback(url: str) -> bool:
    return is_loopback_host(urlsplit(url).hostname or "")


def is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def proxy_for(url: str) -> str | None:
    """The proxy that HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY choose. Raises ValueError for an unusable one."""
    proxies, parts = getproxies_environment(), urlsplit(url)
    scheme = parts.scheme if parts.scheme in proxies else "all"
    if scheme not in proxies or is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    if any(_in_network(parts.hostname or "", entry.strip()) for entry in proxies.get("no", "").split(",")):
        return None
    proxy = proxies[scheme].strip() if "://" in proxies[scheme] else f"http://{proxies[scheme].strip()}"
    if not is_web_address(proxy):  # not quoted, since it may hold a password
        raise ValueError(f"{scheme.upper()}_PROXY must be an address like http://proxy.example.com:3128.")
    return proxy


def _in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def is_web_address(text: str) -> bool:
    try:
        url = URL(str(text))
        return url.scheme in ("http", "https") and bool(url.host) and url.port != 0 and not any(map(str.isspace, text))
    except ValueError:
        return False
