"""Devices that speak to a server as a slot does, and sleep through their shards.

A slot is a process with a Celery worker, and a thousand of those don't fit on one machine. These
are tasks of one event loop, with just enough of HTTP that most of the CPU is left to the server.
"""

import asyncio
import json
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from opfarm_models.http_clients import TRANSIENT_STATUSES
from opfarm_models.messages.workers import WORKER_API
from opfarm_ops.catalog import load_catalog
from tests.support.api import WORKER_TOKEN
from tests.support.scripted import cell_report

Json = dict[str, Any]

MODEL = "Simulated1"
# As a worker's client has them.
_TIMEOUT_SECONDS = 30
_PAUSE_SECONDS = 2
_CASES = [f"case {number}" for number in range(20)]


@dataclass
class Tally:
    claims: int = 0
    shards: int = 0
    cells: int = 0
    heartbeat_seconds: list[float] = field(default_factory=list)
    # By route and status.
    errors: Counter[str] = field(default_factory=Counter)


@dataclass
class Fleet:
    port: int
    shard_seconds: float
    # A shard takes up to this share more or less.
    spread: float = 0.5
    registered: int = 0
    tally: Tally = field(default_factory=Tally)
    # The events that wake the idle devices, in the order in which they became idle.
    idle: dict[asyncio.Event, None] = field(default_factory=dict)

    async def run_device(self, number: int) -> None:
        await _Device(self, number).run()


class _Connection:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def post(self, route: str, message: Json, *, once: bool = False) -> tuple[int, Json]:
        """Unless `once`, it is sent again until the server has answered."""
        while True:
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    status, reply = await self._exchange(route, json.dumps(message).encode())
            except TimeoutError:
                status = HTTPStatus.GATEWAY_TIMEOUT
                self.close()
            except (ConnectionError, asyncio.IncompleteReadError):  # It had been idle too long.
                self.close()
                await asyncio.sleep(0.05)
                continue
            if status >= HTTPStatus.BAD_REQUEST:
                self._fleet.tally.errors[f"{route.rpartition('/')[2]} {status}"] += 1
            if status not in TRANSIENT_STATUSES and status < HTTPStatus.INTERNAL_SERVER_ERROR:
                return status, json.loads(reply or "{}")
            if once:
                return status, {}
            await asyncio.sleep(_PAUSE_SECONDS)

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None

    async def _exchange(self, route: str, body: bytes) -> tuple[int, bytes]:
        if not self._streams or self._streams[0].at_eof():
            self.close()
            self._streams = await asyncio.open_connection("127.0.0.1", self._fleet.port)
        reader, writer = self._streams
        head = (
            f"POST {WORKER_API}/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Authorization: Bearer {WORKER_TOKEN}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().splitlines()
        headers = dict(line.split(": ", 1) for line in lines)
        return int(first.split()[1]), await reader.readexactly(
            int(headers.get("content-length", 0))
        )


class _Device:
    def __init__(self, fleet: Fleet, number: int) -> None:
        self._fleet = fleet
        self._host = f"host{number // 8}"
        self._id = f"{self._host}:chip{number % 8}"
        self._random = random.Random(number)
        self._woken = asyncio.Event()
        self._token: str | None = None
        self._for_work, self._for_heartbeats = _Connection(fleet), _Connection(fleet)

    async def run(self) -> None:
        try:
            await asyncio.sleep(self._random.uniform(0, 5))
            await self._register()
            await asyncio.gather(self._beat(), self._work())
        finally:
            self._for_work.close()
            self._for_heartbeats.close()

    async def _register(self) -> None:
        offer = {"runtime": "paddle", "environment": "default", "modes": ["eager"], "versions": {}}
        place = {"id": self._id, "kind": "simulated", "model": MODEL, "host": self._host}
        abilities = {"catalog": load_catalog().fingerprint, "offers": [offer]}
        await self._for_heartbeats.post("register", place | abilities)
        self._fleet.registered += 1

    async def _beat(self) -> None:
        while True:
            token, began = self._token, time.perf_counter()
            beat = {"device": self._id, "health": "healthy", "lease": token}
            _, reply = await self._for_heartbeats.post("heartbeat", beat)
            self._fleet.tally.heartbeat_seconds.append(time.perf_counter() - began)
            if reply.get("work_waiting", True):
                self._woken.set()
            await asyncio.sleep(reply["interval"])

    async def _work(self) -> None:
        while True:
            self._woken.clear()
            _, lease = await self._for_work.post("claim", {"device": self._id}, once=True)
            self._fleet.tally.claims += 1
            if lease:
                await self._run_shard(lease)
                continue
            self._fleet.idle[self._woken] = None
            await self._woken.wait()
            with suppress(KeyError):
                del self._fleet.idle[self._woken]

    async def _run_shard(self, lease: Json) -> None:
        self._token = lease["token"]
        longer = self._random.uniform(-self._fleet.spread, self._fleet.spread)
        await asyncio.sleep(self._fleet.shard_seconds * (1 + longer))
        cells = [cell_report(cell, cases=_CASES) for cell in lease["work"]["cells"]]
        report = {"token": self._token, "versions": {}, "cells": cells}
        status, _ = await self._for_work.post(f"shards/{lease['shard']}/report", report)
        self._token = None
        if status == HTTPStatus.NO_CONTENT:
            self._fleet.tally.shards += 1
            self._fleet.tally.cells += len(cells)
        elif status != HTTPStatus.CONFLICT:
            raise RuntimeError(f"the server answered a report with {status}")
