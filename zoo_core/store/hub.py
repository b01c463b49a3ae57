"""Pipelines on the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager

from zoo_core.base.environment import variable_set
from zoo_core.base.errors import ZooError, one_line


@contextmanager
def talking_to_hub(what: str) -> Iterator[None]:
    """Wrap calls to the Hugging Face Hub, so that they send no telemetry and fail with one clear line.

    Args:
        what: What is being fetched or sent. The error message begins with it.

    Raises:
        ZooError: In place of any other exception inside the block.

    Examples:
        >>> from zoo_core import talking_to_hub
        >>> from huggingface_hub import hf_hub_download
        >>> with talking_to_hub("the encoder"):
        ...     hf_hub_download("someone/missing", "config.json", cache_dir="cache")
        Traceback (most recent call last):
        zoo_core.base.errors.ZooError: the encoder: no such repository; if it is private, log in with: ...
    """
    from huggingface_hub import constants, errors

    # The transfer library hf_xet reads the variable; huggingface-hub read it when it was imported.
    telemetry_was_disabled, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        with variable_set("HF_HUB_DISABLE_TELEMETRY", "1"):
            yield
    except ZooError:
        raise
    except errors.RepositoryNotFoundError:
        raise ZooError(f"{what}: no such repository; if it is private, log in with: hf auth login") from None
    except errors.RevisionNotFoundError:
        raise ZooError(f"{what}: the repository has no such revision") from None
    except errors.RemoteEntryNotFoundError as error:
        raise ZooError(f"{what}: it has no {error.response.url.path.rpartition('/')[2]}") from None
    except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled):
        cause = "HF_HUB_OFFLINE is set" if constants.is_offline_mode() else "the Hub cannot be reached"
        raise ZooError(f"{what} needs the network, but {cause}") from None
    except Exception as error:  # its HTTP library has errors of its own
        refused = getattr(getattr(error, "response", None), "status_code", None) in (401, 403)
        cause = "the Hub refuses; log in with: hf auth login" if refused else "the transfer failed"
        raise ZooError(f"{what}: {cause} ({one_line(error)[:200]})") from error
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = telemetry_was_disabled
