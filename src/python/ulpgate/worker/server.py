"""Answers the program's messages."""

import contextlib
import warnings
from typing import TYPE_CHECKING, Any

from .._errors import Unsupported
from .causes import cause_of
from .channel import Channel, Message
from .errors import DeviceFaultError, NoGradientError, RefusedError, UnavailableError, require, shown
from .load_request import LoadRequest, signature
from .vendors import VENDORS

if TYPE_CHECKING:
    from .session import Session  # which needs NumPy

_OK, _UNSUPPORTED, _ERROR = range(3)


def serve(channel: Channel, memory_descriptor: int, function: Any = None) -> None:
    """Returns when the program hangs up. Serves `function` if there is one, and else what the program names."""
    with contextlib.closing(channel.messages()) as messages:
        first = next(messages, None)
        if first is None:
            return
        load_request = LoadRequest(**first)
        try:
            if load_request.listing:
                channel.answer(_listing(load_request.target))
                return
            require("numpy")
            from .session import Session

            session = Session(load_request, memory_descriptor, function)
        except (RefusedError, UnavailableError) as error:
            channel.answer(_obstacle(error))
            return
        with contextlib.closing(session):
            channel.answer(session.untried_offer())
            for message in messages:
                channel.answer(_answer(session, message))


def _answer(session: "Session", message: Message) -> Message:
    # Hostile inputs make warnings by the thousand, and a test runner may turn them into errors.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            if "trial" in message:
                return session.tried_offer()
            session.call(message)
        except Unsupported as error:
            return _reply(_UNSUPPORTED, str(error))
        except DeviceFaultError as fault:
            if fault.kind == "unsupported":
                return _reply(_UNSUPPORTED, str(fault)) | {"is_not_emulated": True}
            return _reply(_ERROR, str(fault)) | {"cause": fault.cause, "misuse": fault.kind}
        except (Exception, SystemExit) as error:
            if "trial" in message:
                return _obstacle(error)
            details = {"cause": cause_of(error), "of_gradient": isinstance(error, NoGradientError)}
            return _reply(_ERROR, shown(error, 2)) | {"fatal": session.is_spoilt(), **details}
    return _reply(_OK, "")


def _reply(status: int, message: str) -> Message:
    return {"status": status, "message": message}


def _obstacle(error: BaseException) -> Message:
    return {"unavailable": str(error)} if isinstance(error, UnavailableError) else {"error": shown(error)}


def _listing(name: str) -> Message:
    vendor = VENDORS[name]
    return {
        "version": vendor.version(),
        "instruction_sets": vendor.instruction_sets.on_this_machine(),
        "signatures": [signature(op, x) for op in vendor.ops for x in vendor.formats],
    }
