"""An issuer put together from its settings, and run."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hushbeat_core.errors import UserError
from hushbeat_core.hosts import is_loopback
from hushbeat_privacy.admission.tokens import ISSUER_NAME, REQUEST_BYTES
from hushbeat_schemas.files import File, load_lock
from hushbeat_services.edge.serving import Limits, serving
from hushbeat_services.edge.token_keys import KEPT_SECONDS, check_periods, upkeep_seconds
from hushbeat_services.edge.upkeep import Service, repeating
from hushbeat_services.issuer.accounts import IdentityProvider
from hushbeat_services.issuer.app import Issuer
from hushbeat_services.issuer.metrics import Metrics
from hushbeat_services.issuer.store import IssuerStore
from hushbeat_services.server import Tls, listen

_JWKS_SECONDS = _ERASE_SECONDS = 60


@dataclass(frozen=True, repr=False)
class Settings:
    """The options of `hushbeat issuer`."""

    plans: Sequence[File]
    store: File
    name: str
    jwks: str
    jwt_issuer: str
    jwt_audience: str
    jwks_ca: Path | None = None
    host: str = "127.0.0.1"
    port: int = 0
    tls: Tls | None = None
    max_connections: int = 1024
    request_seconds: float = 10
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(ISSUER_NAME, self.name):
            raise UserError("--name is not a host's name. Give one such as tokens.example.org.")
        if self.tls is None and not is_loopback(self.host):
            raise UserError(
                f"--host {self.host} lets other machines in. Give --tls-cert and --tls-key."
            )


@contextmanager
def running_issuer(settings: Settings, clock: Callable[[], float] = time.time) -> Iterator[Service]:
    """Serve until the block ends. `clock` decides the periods; JWTs go by the system's."""
    locks, metrics = [load_lock(plan) for plan in settings.plans], Metrics()
    for lock in locks:
        check_periods(lock)
    provider = IdentityProvider(
        settings.jwks, settings.jwks_ca, settings.jwt_issuer, settings.jwt_audience, metrics
    )
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port, backlog=4096))
        stack.enter_context(metrics.exposed(settings.metrics_host, settings.metrics_port))
        store = stack.enter_context(closing(IssuerStore(settings.store, settings.name)))
        issuer = Issuer(settings.name, locks, store, provider, metrics, clock)

        def erase() -> None:
            try:
                store.forget(int(clock()) - KEPT_SECONDS)
            except UserError:
                metrics.store_up.set(0)
                raise
            metrics.store_up.set(1)

        def catch_up() -> None:
            issuer.renew_keys()
            erase()
            provider.refresh()

        issuer.renew_keys()
        metrics.store_up.set(1)
        stack.enter_context(repeating(issuer.renew_keys, upkeep_seconds(locks)))
        stack.enter_context(repeating(erase, _ERASE_SECONDS))
        stack.enter_context(repeating(provider.refresh, _JWKS_SECONDS, now=True))
        limits = Limits(REQUEST_BYTES, settings.max_connections, settings.request_seconds)
        with serving(issuer.answer, listener, settings.tls, limits, metrics) as url:
            yield Service(url, catch_up)
