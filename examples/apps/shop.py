"""The shop's service, which the Python apps call. Each app's folder has a link to this file."""

import os

import httpx

INSTRUCTIONS = "You help the customers of a shop with their orders."


async def refund(order: str, amount: int, key: str | None = None) -> str:
    """Pays money back. A service that honours idempotency keys pays once for each `key`."""
    return await _post("refund", {"order": order, "amount": amount}, key)


async def lookup(order: str, key: str | None = None) -> str:
    return await _post("lookup", {"order": order}, key)


async def _post(path: str, body: dict[str, object], key: str | None) -> str:
    headers = {} if key is None else {"Idempotency-Key": key}
    async with httpx.AsyncClient(base_url=os.environ["SHOP_URL"], timeout=120) as client:
        reply = await client.post(path, json=body, headers=headers)
    return reply.raise_for_status().text
