"""The service's log, which holds no ids and no locations."""

import logging
import traceback

log = logging.getLogger("wherenext.service")


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    log.setLevel(logging.INFO)


def log_failure(doing: str, error: BaseException) -> None:
    """Its kind and where it arose, but not its message, which may quote the data."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s while %s:\n%s", type(error).__name__, doing, frames.rstrip())
