"""Why a component failed, in an operator's words."""

import math

from station.vision import readings as at
from station.vision.readings import Readings

PLACEMENT = at.OVERHANG, at.RANGE_X, at.RANGE_Y, at.RANGE_TURN, at.RANGE_SCALE, at.SHIFT_X, at.TURN


def reason_for(name: str, check: int, readings: Readings, centres: Readings) -> str:
    away = readings[: at.CHECKS] - centres
    match check:
        case at.FAINTNESS:
            return f"{name} is missing"
        case at.OUT_OF_WORK:
            return f"{name} was not found within the search's work budget"
        case at.OVERHANG:
            return f"{name} is {_amount(readings[check])} px out of the picture"
        case at.RANGE_X | at.RANGE_Y | at.RANGE_TURN | at.RANGE_SCALE:
            return f"{name} is outside its search range in {('x', 'y', 'angle', 'scale')[check - at.RANGE_X]}"
        case at.SHIFT_X if abs(away[at.SHIFT_X]) > abs(away[at.SHIFT_Y]):
            return f"{name} is {_amount(away[at.SHIFT_X])} px too far {'right' if away[at.SHIFT_X] > 0 else 'left'}"
        case at.SHIFT_X:
            return f"{name} is {_amount(away[at.SHIFT_Y])} px too {'low' if away[at.SHIFT_Y] > 0 else 'high'}"
        case at.TURN:
            sense = "anticlockwise" if away[check] > 0 else "clockwise"
            return f"{name} is turned {_amount(math.degrees(away[check]))}° {sense}"
        case at.SHADE | at.BACKDROP | at.BRIGHTNESS:
            return f"{name} is too {'bright' if away[check] > 0 else 'dark'}"
        case at.MISMATCH:
            return f"{name} does not go with the rest of the part"
        case at.FIT | at.ABSENCE:
            return f"{name} does not look like the good ones"
        case _:
            return f"{name} has a mark or damage"


def _amount(value: float) -> str:
    return f"{abs(value):.{0 if abs(value) >= 3 else 1}f}"
