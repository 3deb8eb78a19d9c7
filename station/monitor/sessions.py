"""Who has given the maintenance password.

A session is a bearer token, not a cookie: browsers would send a cookie to every other port of the same host.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from starlette.exceptions import HTTPException

from station.monitor.password import PasswordHash, read_password

IDLE_LIMIT_S = 15 * 60
FREE_GUESSES = 5
LOCKOUT_S = 30
VIEW_ONLY = "The monitor is view-only until a maintenance password is set with: station monitor password --config FILE"


@dataclass
class _Session:
    who: str
    password: PasswordHash
    used_s: float


class Sessions:
    def __init__(self, history: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._history = history
        self._clock = clock
        self._sessions: dict[str, _Session] = {}
        self._one_guess_at_a_time = asyncio.Lock()
        self._wrong_guesses = 0
        self._locked_until_s = 0.0

    @property
    def view_only(self) -> bool:
        return read_password(self._history) is None

    async def sign_in(self, who: str, password: str) -> str:
        """Return a new session's token."""
        async with self._one_guess_at_a_time:
            stored = self._password()
            if self._clock() < self._locked_until_s:
                raise HTTPException(429, f"Too many wrong passwords. Wait {LOCKOUT_S} seconds, then try again.")
            if not await asyncio.to_thread(stored.matches, password):
                self._wrong_guesses += 1
                if self._wrong_guesses >= FREE_GUESSES:
                    self._locked_until_s = self._clock() + LOCKOUT_S
                raise HTTPException(401, "That is not the maintenance password.")
            self._wrong_guesses = 0
            token = secrets.token_urlsafe()
            self._sessions[token] = _Session(who, stored, self._clock())
            return token

    def sign_out(self, token: str) -> None:
        self._sessions.pop(token, None)

    def who(self, token: str) -> str:
        """The holder of the token, as the change log should name them. Counts as activity."""
        stored, session = self._password(), self._sessions.get(token)
        if session is None or session.password != stored or self._clock() - session.used_s > IDLE_LIMIT_S:
            self.sign_out(token)
            raise HTTPException(401, "Sign in with the maintenance password.")
        session.used_s = self._clock()
        return session.who

    def _password(self) -> PasswordHash:
        stored = read_password(self._history)
        if stored is None:
            raise HTTPException(403, VIEW_ONLY)
        return stored
