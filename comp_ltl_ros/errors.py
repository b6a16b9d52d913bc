"""Every way a mission can fail, as an error code and a message for the user."""

from enum import IntEnum


class Code(IntEnum):
    """The `error_code` of an action result."""

    OK = 0
    INTERNAL = 1
    BAD_INPUT = 10
    BAD_FORMULA = 11
    UNKNOWN_NAME = 12
    LIMIT = 13
    NO_PLAN = 20
    CANCELLED = 30
    VIOLATED = 31
    STALLED = 32
    CONTACT = 33
    PREEMPTED = 34
    VIOLATED_BY_EVENT = 35
    OUT_OF_PATIENCE = 36
    UNCERTAIN = 37
    ACTION_FAILED = 38
    DEADLINE_MISSED = 39
    NO_POSE = 40
    NO_SCAN = 41
    NO_CLOCK = 42
    WRONG_FRAME = 43
    WRONG_COMMAND_TYPE = 44
    NODE_LOST = 45
    SHUT_DOWN = 46
    BAD_RECORD = 47
    NAV2_MISSING = 48
    NAV2_ABORTED = 49
    NO_ACTION_SERVER = 50
    NO_BATTERY = 51
    BATTERY_EMPTY = 52


NODE_GONE = (Code.NODE_LOST, Code.SHUT_DOWN)  # these end a goal, but only pause its mission


class MissionError(Exception):
    """A failure whose message tells the user what is wrong."""

    exit_status = 1
    default_code = Code.INTERNAL

    def __init__(self, message: str, code: Code | None = None) -> None:
        super().__init__(message)
        self.code = self.default_code if code is None else code


class InputError(MissionError):
    """A file, formula or option that cannot be used."""

    exit_status = 2
    default_code = Code.BAD_INPUT


class LimitError(InputError):
    """Input past one of the stated limits."""

    default_code = Code.LIMIT


class NoPlanError(MissionError):
    """No motion in this arena satisfies the formula."""

    exit_status = 3
    default_code = Code.NO_PLAN
