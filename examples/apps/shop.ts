/** The shop's service, which the TypeScript apps call. */

export const INSTRUCTIONS = "You help the customers of a shop with their orders.";

/** Pays money back. A service that honours idempotency keys pays once for each `key`. */
export function refund(input: { order: string; amount: number }, key?: string): Promise<string> {
  return post("refund", input, key);
}

export function lookup(input: { order: string }, key?: string): Promise<string> {
  return post("lookup", input, key);
}

async function post(path: string, body: object, key?: string): Promise<string> {
  const reply = await fetch(`${process.env.SHOP_URL}/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(key && { "Idempotency-Key": key }) },
    body: JSON.stringify(body),
  });
  if (!reply.ok) throw new Error(`The shop answered with status ${reply.status}.`);
  return reply.text();
}
