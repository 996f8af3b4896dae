"""Retries for the requests that have no work queue behind them."""

import itertools
import logging
import time
from collections.abc import Callable
from typing import TypeVar

from ..runtime.backoff import Backoff
from ..runtime.client import ClientError

log = logging.getLogger(__name__)

T = TypeVar("T")

_RETRY = Backoff(first=0.1, limit=5.0)


def until_granted(attempt: Callable[[], T]) -> T:
    failures = itertools.count(1)
    while True:
        try:
            return attempt()
        except ClientError as error:
            log.warning("retrying: %s", error)
            time.sleep(_RETRY.delay(next(failures)))
