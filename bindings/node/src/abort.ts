// Watches AbortSignals with one listener each, however many calls share a signal:
// Node warns of a leak at the eleventh listener.

const watchers = new WeakMap<AbortSignal, Set<() => void>>();

function runWatchers(this: AbortSignal): void {
  for (const watcher of watchers.get(this) ?? []) watcher();
}

/** Runs `watcher` when `signal` aborts, unless the returned function has been called. */
export function onAbort(signal: AbortSignal, watcher: () => void): () => void {
  const group = watchers.get(signal) ?? new Set();
  if (group.size === 0) {
    signal.addEventListener("abort", runWatchers);
    watchers.set(signal, group);
  }
  group.add(watcher);
  return () => {
    if (group.delete(watcher) && group.size === 0) signal.removeEventListener("abort", runWatchers);
  };
}

/** Settles as `work` does, or rejects as soon as `signal` aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason);
    const stopWatching = onAbort(signal, () => reject(signal.reason));
    Promise.resolve(work).finally(stopWatching).then(resolve, reject);
  });
}
