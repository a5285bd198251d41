"""Prints, as JSON, where `pip install` would look for packages and how it would connect.

It runs in a process of its own, since pip does not support being imported. No pip command prints
the settings after their precedence has been applied, so pip's own option parser is asked.
"""

import json
import sys
from typing import Any
from urllib.parse import quote, urlsplit

_NAMES = (
    *("index_url", "extra_index_urls", "no_index", "find_links", "trusted_hosts", "cert"),
    *("client_cert", "proxy", "timeout", "retries", "resume_retries", "keyring_provider"),
    "no_input",
)


def main() -> None:
    options = _options()
    indexes = [] if options["no_index"] else [options["index_url"], *options["extra_index_urls"]]
    places = {"indexes": indexes, "find_links": options["find_links"]}
    ignored = _insecure([*indexes, *options["find_links"]], options["trusted_hosts"])
    urls = {
        name: [_with_login(each, options) for each in listed if each not in ignored]
        for name, listed in places.items()
    }
    print("\n" + json.dumps(options | urls | {"ignored": ignored}))


def _options() -> dict[str, Any]:
    """`pip install`'s options. The [download] section supplies what [install] does not set."""
    from pip._internal.commands import create_command

    read = {}
    for section in ("global", "download", "install"):
        parser: Any = create_command("install").parser
        parser.name = section
        values, _ = parser.parse_args([])
        read[section] = {name: getattr(values, name) for name in _NAMES} | _derived(values)
    return read["download"] | {
        name: value for name, value in read["install"].items() if value != read["global"][name]
    }


def _derived(values: Any) -> dict[str, Any]:
    """The options that are not plain values in every release of pip."""
    control, cutoff = values.release_control, values.uploaded_prior_to
    return {
        "all_releases": sorted(control.all_releases) + [":all:"] * bool(values.pre),
        "only_final": sorted(control.only_final),
        "uploaded_prior_to": cutoff and cutoff.timestamp(),
        "no_proxy_env": getattr(values, "no_proxy_env", False),  # pip 26.0 lacks it
    }


def _insecure(places: list[str], trusted: list[str]) -> list[str]:
    """The addresses that pip passes over: plain HTTP to a host that is not trusted."""
    if not (plain := [each for each in places if each.lower().startswith("http:")]):
        return []
    from pip._internal.models.link import Link
    from pip._internal.network.session import PipSession

    session = PipSession(trusted_hosts=trusted)
    return [each for each in plain if not session.is_secure_origin(Link(each))]


def _with_login(url: str, options: dict[str, Any]) -> str:
    """The URL with the credentials that pip would find for it in .netrc or in the keyring."""
    if not url.lower().startswith(("http:", "https:")):
        return url
    from pip._internal.models.index import PyPI
    from pip._internal.network.auth import MultiDomainBasicAuth

    auth = MultiDomainBasicAuth(not options["no_input"], [url], options["keyring_provider"])
    keyring = auth.use_keyring and url != PyPI.simple_url
    name, password = auth._get_new_credentials(url, allow_netrc=True, allow_keyring=keyring)
    if password is None:
        return url
    parts = urlsplit(url)
    login = ":".join(quote(each, safe="") for each in (name or "", password))
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


if __name__ == "__main__":
    try:
        main()
    except ValueError:  # its text may quote a password
        sys.exit("An index or a find-links entry is not a valid URL.")
