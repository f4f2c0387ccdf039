/** Asynchronous steps that must not overlap. */

export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  /** Runs `step` once all earlier ones have settled. */
  take<T>(step: () => Promise<T>): Promise<T> {
    const result = this.#last.then(step);
    this.#last = result.catch(() => {});
    return result;
  }
}
