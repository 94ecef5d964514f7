// A large result comes from the addon in parts. The core unescapes long text faster than `JSON.parse` does,
// and a long list comes in slices, between which the event loop can have a turn.

/** The JSON text of all but the parts. Then, for each part, its path and a string's content or a list's slices. */
export type Parts = [string, ...(string | string[])[]];

type Holder = Record<string | number, unknown>;

/** Makes the value that the parts stand for. It stops before each slice, where the loop may have a turn. */
export function* assemble(parts: Parts): Generator<void, unknown> {
  const root = [JSON.parse(parts[0])];
  for (let at = 1; at < parts.length; at += 2) {
    const path: (string | number)[] = [0, ...JSON.parse(parts[at] as string)];
    const last = path.pop() as string | number;
    const holder = path.reduce<unknown>(member, root) as Holder;
    // With a repeated key, a later member may have taken the place.
    if (member(holder, last) !== parts[at]) continue;
    const part = parts[at + 1] as string | string[];
    if (typeof part === "string") {
      holder[last] = part;
      continue;
    }
    const list: unknown[] = [];
    for (const slice of part) {
      yield;
      for (const element of JSON.parse(slice)) list.push(element);
    }
    holder[last] = list;
  }
  return root[0];
}

function member(holder: unknown, step: string | number): unknown {
  return holder != null && Object.hasOwn(holder, step) ? (holder as Holder)[step] : undefined;
}
