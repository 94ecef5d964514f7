// Keeps prints off the real stdout while a server speaks on it.

/**
 * The core points descriptor 1 at stderr. On Windows, Node has descriptors of its own that the core cannot
 * reach, so there `process.stdout` is diverted as well.
 */
export async function withStdoutDiverted<T>(work: () => Promise<T>): Promise<T> {
  if (process.platform !== "win32") return work();
  const { write } = process.stdout;
  process.stdout.write = process.stderr.write.bind(process.stderr);
  try {
    return await work();
  } finally {
    process.stdout.write = write;
  }
}
