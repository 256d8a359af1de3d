"""Connects to a Dask cluster that the user runs, and checks that it can do the work."""

import logging
import pkgutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from distributed import Client, Security

from alzmodels import __version__
from alzmodels.errors import UserError
from alzmodels.runtime.settings import RuntimeSettings, TlsSettings

logger = logging.getLogger(__name__)

_CONNECT_SECONDS = 10


@contextmanager
def connected(settings: RuntimeSettings) -> Iterator[Client]:
    address = str(settings.scheduler)
    with closing(_connect(address, settings.tls)) as client:
        if not client.scheduler.address.startswith(("tls://", "wss://")):
            logger.warning(
                "The Dask cluster at %s is open to anyone who can reach it. `runtime.tls` closes it.", address
            )
        try:
            client.wait_for_workers(1, timeout=settings.worker_wait_seconds)
        except TimeoutError as error:
            raise UserError(
                f"The Dask scheduler at {address} has no worker. "
                "Start some, or raise `runtime.worker_wait_seconds`."
            ) from error
        _check_versions(client)
        yield client


def _connect(address: str, tls: TlsSettings | None) -> Client:
    security = _credentials(tls)
    if tls and "://" not in address:
        address = f"tls://{address}"
    if address.startswith("tls://") and security.get_connection_args("client")["ssl_context"] is None:
        raise UserError(f"The Dask scheduler at {address} needs credentials. Name them in `runtime.tls`.")
    if tls and not address.startswith(("tls://", "wss://")):
        raise UserError("With `runtime.tls`, the address in `runtime.scheduler` must start with tls://.")
    try:
        return Client(address, timeout=_CONNECT_SECONDS, security=security, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address}{' to these credentials' if tls else ''}. "
            "Start it, or correct `runtime.scheduler` and `runtime.tls`."
        ) from error


def _credentials(tls: TlsSettings | None) -> Security:
    if tls is None:
        return Security()  # whatever Dask's own configuration gives
    security = Security(
        require_encryption=True,
        tls_ca_file=str(tls.ca_file),
        tls_client_cert=str(tls.cert),
        tls_client_key=str(tls.key) if tls.key else None,
    )
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise UserError(
            f"The files in `runtime.tls` are not two PEM certificates and the second one's key: {error}"
        ) from None
    return security


def _check_versions(client: Client) -> None:
    # Only the standard library is sent, because a process without the package dies on unpickling it.
    ask = partial(pkgutil.resolve_name, "alzmodels:__version__")
    found = {f"worker at {place}": answer for place, answer in client.run(ask, on_error="return").items()}
    try:
        found["scheduler"] = client.run_on_scheduler(ask)
    except (ImportError, AttributeError) as error:
        found["scheduler"] = error
    for place, version in found.items():
        if version != __version__:
            has = f"has alzmodels {version}" if isinstance(version, str) else "does not have alzmodels"
            raise UserError(f"The Dask {place} {has}. Install alzmodels {__version__} there and restart it.")
