/** What an application hands to the gate, and what it gets back. */

/** A call as the framework has it. Arguments compare as JSON values, as text or as an object. */
export interface ToolCall {
  readonly id: string;
  readonly name: string;
  readonly arguments: unknown;
}

/** A person's decision on one call. */
export interface Answer {
  readonly id: string;
  readonly approved: boolean;
  readonly note?: string | undefined;
}

/** Where the calls of a pause stand. */
export interface Review {
  /** What to show the person, by the id that an answer must name. Ids cannot be guessed. */
  readonly asks: Map<string, ToolCall>;
  /** What to resume the framework with, by its own keys; absent while a call is undecided. */
  readonly answers?: Answer[];
  /** The ids in `asks` whose very call has begun before, which the person should be told. */
  readonly begun: ReadonlySet<string>;
}
