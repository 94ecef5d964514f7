// A signal for a function that may never look at it. Node takes 5 µs to make an AbortSignal, a quarter of
// a small call, so the function gets a proxy that makes the real one when it is first touched.

export type Controller = Pick<AbortController, "signal" | "abort">;

// `%o` and `showProxy` inspect a proxy's bare target, on which the real `aborted` would throw.
const STAND_IN: object = Object.create(AbortSignal.prototype, { aborted: { value: undefined } });

class LazyController implements Controller, ProxyHandler<AbortSignal> {
  readonly signal: AbortSignal = new Proxy(Object.create(STAND_IN), this);
  #made: AbortController | undefined;

  abort(): void {
    this.#real().abort();
  }

  get(target: AbortSignal, key: PropertyKey): unknown {
    return Reflect.get(Object.hasOwn(target, key) ? target : this.#real().signal, key);
  }

  set(target: AbortSignal, key: PropertyKey, value: unknown): boolean {
    const isAdded = Object.hasOwn(target, key) || (typeof key === "string" && !(key in STAND_IN));
    return Reflect.set(isAdded ? target : this.#real().signal, key, value);
  }

  #real(): AbortController {
    if (!this.#made) {
      this.#made = new AbortController();
      // A listener's `this` and its event's `target` must be the signal that it was added to.
      this.#made.signal.dispatchEvent = EventTarget.prototype.dispatchEvent.bind(this.signal);
    }
    return this.#made;
  }
}

/** Whether this runtime takes the proxy for a signal. One whose signals are native, as Bun's are, does not. */
function passesForReal(): boolean {
  try {
    const controller = new LazyController();
    const { signal } = controller;
    const follower = AbortSignal.any([signal]);
    let target: unknown;
    signal.addEventListener("abort", (event) => {
      target = event.target;
    });
    controller.abort();
    return target === signal && signal.aborted && follower.aborted;
  } catch {
    return false;
  }
}

let canBeLazy: boolean | undefined;

export function lazyController(): Controller {
  canBeLazy ??= passesForReal();
  return canBeLazy ? new LazyController() : new AbortController();
}
