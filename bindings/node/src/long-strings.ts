// A large result comes from the addon in parts, since the core unescapes long text faster than `JSON.parse`.

/** JSON text, or the JSON text of all but the long strings and then each one's path and content. */
export type Reply = string | string[];

type Holder = Record<string | number, unknown>;

/** Makes the value that a reply stands for. */
export function parseReply<T>(reply: Reply): T {
  if (typeof reply === "string") return JSON.parse(reply);
  const value: T = JSON.parse(reply[0] as string);
  for (let at = 1; at < reply.length; at += 2) {
    const path: (string | number)[] = JSON.parse(reply[at] as string);
    const last = path.pop() as string | number;
    const holder = path.reduce<unknown>(member, value);
    // With a repeated key, a later member may have taken the place.
    if (member(holder, last) === null) (holder as Holder)[last] = reply[at + 1];
  }
  return value;
}

function member(holder: unknown, step: string | number): unknown {
  return holder != null && Object.hasOwn(holder, step) ? (holder as Holder)[step] : undefined;
}
